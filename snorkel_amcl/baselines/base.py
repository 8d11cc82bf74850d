"""What the baselines that label from the sources alone have in common."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, Self, TypeVar

from .._data.evidence import Evidence, gather_evidence
from .._data.layout import Layout
from .._game.intervals.statistics import has_meaning
from .._inputs.container import Sources
from .._model.labeler import Labeler
from .._predict.predictor import Labeling
from .._snorkel.keywords import checks_second_argument
from .._utils.optional import LazySources
from .._utils.progress import showing_progress
from .._utils.threads import one_blas_thread

Fitted = TypeVar("Fitted", bound=Labeling)


class Baseline(Labeler[Fitted]):
    """A subclass turns evidence into a `Labeling`, in `_learn`."""

    def __init__(
        self,
        cardinality: int | None = None,
        *,
        classes: Sequence[Hashable] | None = None,
        verbose: bool = True,
    ) -> None:
        super().__init__(cardinality, classes)
        self.verbose = verbose

    @checks_second_argument
    def fit(
        self,
        L_train: Any,
        Y_dev: Any = None,
        class_balance: Any = None,
        progress_bar: bool = True,
        *,
        L_dev: Any = None,
        Y_train: Any = None,
        picked: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Fit afresh. The arguments are those of `AMCLLabelModel.fit`."""
        with one_blas_thread, showing_progress(progress_bar and self.verbose):
            evidence = gather_evidence(
                self._given_classes(),
                self._input(L_train),
                Y_train=Y_train,
                L_dev=self._input(L_dev),
                Y_dev=Y_dev,
                picked=picked,
                class_balance=class_balance,
                sample_weight=sample_weight,
            )
            self._state = self._learn(evidence)
        return self

    def _input(self, L: Any) -> Any:
        """The sources without the rows' features, which a baseline does not use."""
        if isinstance(L, LazySources):
            return replace(L, tables={k: table for k, table in L.tables.items() if k != "features"})
        if isinstance(L, Sources) and L.features is not None:
            if not L.parts:
                raise ValueError(
                    f"{type(self).__name__} labels rows by their votes, but L has none."
                )
            return Sources.of_parts([replace(part, index=L.index) for part in L.parts])
        return L

    def _learn(self, evidence: Evidence) -> Fitted:
        raise NotImplementedError

    def _fitted_labeling(self) -> Fitted | None:
        return self._state

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.get_params().items())
        return f"{type(self).__name__}({settings})"


def check_labeled(evidence: Evidence, method: str) -> None:
    if not len(evidence.labeled):
        raise ValueError(
            f"{method} measures the sources on labeled rows, but there are none. Pass L_dev with "
            "Y_dev, or Y_train."
        )


def check_meaningful(layout: Layout, method: str) -> None:
    if not has_meaning(layout).any():
        raise ValueError(
            f"{method} needs sources that say which classes their outputs mean, but none does. "
            "Give the attributes signatures, or use AMCLLabelModel with labels."
        )
