"""The label model's methods that give guarantees. Each imports its work on first use."""

from __future__ import annotations

import copy
from collections.abc import Hashable
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, Self

from .._game.options import Options
from .._model.fitting import Fit
from .._model.state import HasState, State
from .._predict.decisions import probabilities
from .._predict.results import read_rows
from .._utils.checks import check_between

if TYPE_CHECKING:
    from ..audit import Audit
    from .certificate import Certificate
    from .pool import Pool
    from .triage import Triage


class GuaranteeMethods(HasState):
    def audit(
        self,
        L: Any,
        n: int = 200,
        *,
        Y: Any = None,
        by: Any = None,
        focus: str = "error",
        seed: int = 0,
    ) -> Audit:
        """An `Audit` of `predict(L, Y=Y)`, which draws `n` rows for people to label.

        Rows with a label in `Y` count as right, and are not drawn.
        """
        from .._tasks.classes.units import ClassUnits
        from ..audit import Audit
        from .pool import fitted_labels

        labeling, reader, known = read_rows(self._labeling, L, Y)
        units = ClassUnits.predicted(reader.classes, probabilities(labeling, reader, known), reader)
        units = units if known is None else replace(units, known=known >= 0)
        return Audit._of(units, n, by, focus, seed, fitted_labels(self._fitted))

    def certify(
        self,
        L: Any,
        L_dev: Any = None,
        Y_dev: Any = None,
        delta: float = 0.1,
        *,
        Y: Any = None,
        confidence: float | None = None,
        picked: Any = None,
        held_out: bool = False,
        sample_weight: Any = None,
    ) -> Certificate:
        """Bound the share of the unlabeled rows of `L` that are wrong, with probability 1 - delta.

        The labeled rows come as `L_dev` with `Y_dev`, or as `Y` on some rows of `L`. They may be
        those used in `fit`. Only those that `picked` does not rule out are tested. They must be a
        random sample, and neither the sources nor the features may have been made from them. A row
        of `L_dev` without a label counts as a mistake. `sample_weight` says how many rows each row
        of `L` stands for.

        A model cannot be tested on labels that it has seen, so a refit on part of them is tested on
        the rest. The bounds are for the result's `model` and `labels`, and `own_error_bound` is for
        this model. `held_out=True` states that no fit has seen these labels, and tests this model.
        With `confidence`, the rows at least that sure get a bound of their own.
        """
        from .refit import certify

        if confidence is not None:
            check_between("confidence", confidence, 0, 1)
        pool = self._pool(delta, L, L_dev, Y_dev, Y, picked, sample_weight, held_out)
        return certify(pool, delta, confidence, Options.of(self), self._with_fit)

    def triage(
        self,
        L: Any,
        L_dev: Any = None,
        Y_dev: Any = None,
        precision: float = 0.95,
        delta: float = 0.1,
        *,
        Y: Any = None,
        label: Hashable | None = None,
        picked: Any = None,
        held_out: bool = False,
        sample_weight: Any = None,
    ) -> Triage:
        """Accept as many unlabeled rows of `L` as can be vouched for at this `precision`.

        With probability 1 - delta, at least that share of the result's `labels` are right on its
        `accepted` rows. With `label`, only rows of that class are accepted. The other arguments
        are as for `certify`.
        """
        from .refit import refit_triage

        pool = self._pool(delta, L, L_dev, Y_dev, Y, picked, sample_weight, held_out)
        return refit_triage(pool, precision, delta, label)

    def class_shares(
        self,
        L: Any,
        L_dev: Any = None,
        Y_dev: Any = None,
        delta: float = 0.1,
        *,
        Y: Any = None,
        picked: Any = None,
        held_out: bool = False,
        sample_weight: Any = None,
    ) -> Any:
        """A frame of each class's share of all the rows, labeled or not: estimate, lower, upper.

        Each interval holds with probability 1 - delta. The arguments are as for `certify`.
        """
        from .refit import class_shares

        return class_shares(
            self._pool(delta, L, L_dev, Y_dev, Y, picked, sample_weight, held_out), delta
        )

    def class_report(
        self,
        L: Any,
        L_dev: Any = None,
        Y_dev: Any = None,
        delta: float = 0.1,
        *,
        Y: Any = None,
        picked: Any = None,
        held_out: bool = False,
        sample_weight: Any = None,
    ) -> Any:
        """A frame of the precision and recall of `predict` by class, on the unlabeled rows of `L`.

        Each interval holds with probability 1 - delta. The arguments are as for `certify`.
        """
        from .refit import class_report

        return class_report(
            self._pool(delta, L, L_dev, Y_dev, Y, picked, sample_weight, held_out), delta
        )

    def win_rates(
        self, L: Any, first: Any, second: Any, *, Y: Any, delta: float = 0.1, picked: Any = None
    ) -> Any:
        """A frame of each system's win rate on the pairs of `L`, with an interval and its ranks.

        `first` and `second` name each pair's systems. The classes are, in order, a win for the
        first, a win for the second, and any tie, which is half a win. `Y` has people's verdicts on
        a random sample of the pairs. Each interval holds with probability 1 - delta.
        """
        from .win_rates import win_rates

        return win_rates(
            self._pool(delta, L, None, None, Y, picked, None, False), first, second, delta
        )

    def _pool(self, delta: float, *arguments: Any) -> Pool:
        from .pool import Pool

        check_between("delta", delta, 0, 1)
        return Pool.read(self._fitted, self._given_classes() is not None, *arguments)

    def _with_fit(self, fit: Fit) -> Self:
        """A copy of this model that holds `fit`. A refit has the default settings."""
        twin, state = copy.copy(self), self._fitted
        if fit is state.fit:
            return twin
        twin._state = State(fit, state.mu_eps)
        return twin.set_params(**asdict(Options()))
