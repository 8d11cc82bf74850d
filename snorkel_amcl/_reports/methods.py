"""The label model's methods that give reports. Each imports its work on first use."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .._game.options import Options
from .._model.state import HasState
from .._utils.arrays import Array
from .._utils.progress import showing_progress

if TYPE_CHECKING:
    from ..audit import Audit
    from .report import Report


class ReportMethods(HasState):
    def summary(self, L: Any, Y: Any = None, *, picked: Any = None) -> Any:
        """A frame with a row for each source: how it does, and whether it is worth keeping."""
        from .summary import summary

        return summary(self._fitted, L, Y, picked)

    def drift(self, L: Any) -> Any:
        """A frame with a row for each source: whether it behaves on `L` as it did in the fit.

        `changed` marks those whose coverage, outputs or agreement with the others have moved, by
        more than chance, by enough to matter, and by more than a new class balance explains.
        """
        from .drift import drift

        return drift(self._fitted, L)

    def report(
        self,
        L: Any,
        Y: Any = None,
        *,
        picked: Any = None,
        audit: Audit | None = None,
        gold: Any = None,
        delta: float = 0.1,
        text: Any = None,
        title: str = "Label report",
    ) -> Report:
        """One HTML page about the labels of `L`, for a reader who runs no Python.

        Parameters
        ----------
        Y, picked
            Known labels on some rows of `L`, and how those rows were chosen.
        audit, gold, delta
            An audit of these rows, the labels of its `rows`, and the chance that a bound may fail.
        text
            What each row says, to show beside the rows to look at.
        """
        from .report import report

        return report(self, L, Y, picked, audit, gold, delta, text, title)

    def ablate(
        self,
        L: Any,
        Y: Any = None,
        costs: Any = None,
        *,
        L_dev: Any = None,
        Y_dev: Any = None,
        picked: Any = None,
    ) -> Any:
        """A frame of what dropping each source does to the error, in the order to drop them in.

        The model is fitted again without them, so pass the rows and the labels of its fit. `costs`
        holds each source's cost, by name or in the order of `L`; by default all cost 1.
        """
        from .ablation import ablate

        with showing_progress(self.get_params()["verbose"]):
            return ablate(self._fitted.fit, Options.of(self), L, Y, costs, L_dev, Y_dev, picked)

    def explain(self, L: Any) -> Any:
        """Each source's share in each row's logits. The shares add up to the logits."""
        from .rows import explain

        return explain(self._fitted.fit, L)

    def disputed_labels(self, L: Any, Y: Any, n: int | None = 20) -> Any:
        """A frame of the labeled rows that the model most disagrees with, worst first."""
        from .rows import disputed_labels

        return disputed_labels(self._fitted.fit, L, Y, n)

    def suggest_rows(self, L: Any, n: int = 10, Y: Any = None) -> Array:
        """Positions of the `n` rows most worth labeling next. `Y` holds the labels so far."""
        from .suggestions import suggest_rows

        return suggest_rows(self._fitted.fit, L, n, Y)
