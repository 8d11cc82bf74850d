"""What every label model here does once it is fitted: Snorkel's prediction interface."""

from __future__ import annotations

import inspect
from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np

from .._data.reader import Reader
from .._inputs.classes import Classes
from .._inputs.labels import read_labels
from .._predict.decisions import decide, probabilities
from .._predict.outputs import labels_like, probs_like
from .._predict.predictor import Labeling
from .._utils.optional import is_dask
from ..errors import NotFittedError


class Labeler:
    """A subclass fits, and then gives its fitted `Labeling` from `_fitted_labeling`.

    Its constructor stores each argument under the same name, as scikit-learn expects.
    """

    def __init__(
        self, cardinality: int | None = None, classes: Sequence[Hashable] | None = None
    ) -> None:
        self._cardinality, self.classes = cardinality, classes
        self._given_classes()

    def _fitted_labeling(self) -> Labeling | None:
        raise NotImplementedError

    def _given_classes(self) -> Classes | None:
        return Classes.given(self._cardinality, self.classes)

    def _not_fitted(self) -> NotFittedError:
        return NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")

    @property
    def _labeling(self) -> Labeling:
        if (labeling := self._fitted_labeling()) is None:
            raise self._not_fitted()
        return labeling

    @property
    def cardinality(self) -> int:
        """The number of classes: as fitted, else as given, else 2."""
        fitted = self._fitted_labeling()
        return (fitted.layout.classes if fitted else self._given_classes() or Classes(2)).count

    @cardinality.setter
    def cardinality(self, cardinality: int | None) -> None:
        self._cardinality = cardinality

    @property
    def classes_(self) -> Any:
        """The classes, in the order of the probabilities' columns."""
        classes = self._labeling.layout.classes
        return np.array(classes.labels, None if classes.names is None else object)

    @property
    def source_names_(self) -> list[Hashable]:
        """The sources, in the order of the weights."""
        return list(self._labeling.layout.names)

    def predict_proba(self, L: Any) -> Any:
        """Each row's probability of each class: a frame if `L` has an index, lazy for Dask."""
        labeling = self._labeling
        if is_dask(L):
            from .._dask.predicting import lazy_probabilities

            return lazy_probabilities(labeling, L)
        reader = Reader(L, labeling.layout)
        return probs_like(probabilities(labeling, reader), reader)

    def predict(self, L: Any, return_probs: bool = False, tie_break_policy: str = "abstain") -> Any:
        """Each row's most probable class, and with `return_probs` the probabilities too.

        Ties give -1 (a missing value, with named classes) under the policy "abstain". "random"
        picks by a hash of the row's position, and "true-random" with NumPy's global generator.
        """
        labeling = self._labeling
        if is_dask(L):
            from .._dask.predicting import lazy_labels

            lazy = lazy_labels(labeling, L, tie_break_policy)
            return (lazy, self.predict_proba(L)) if return_probs else lazy
        reader = Reader(L, labeling.layout)
        labels, probs = decide(labeling, reader, tie_break_policy, return_probs)
        shaped = labels_like(labels, reader)
        return shaped if probs is None else (shaped, probs_like(probs, reader))

    def score(
        self,
        L: Any,
        Y: Any,
        metrics: Sequence[str] | None = ("accuracy",),
        tie_break_policy: str = "abstain",
    ) -> dict[str, float]:
        """Snorkel's metrics. All but coverage leave out rows whose label or prediction is -1."""
        from snorkel.analysis import Scorer

        names = [metrics] if isinstance(metrics, str) else list(metrics or [])
        scorer, labeling = Scorer(metrics=names), self._labeling
        reader = Reader(L, labeling.layout)
        gold = read_labels(Y, labeling.layout.classes, "Y", reader)
        labels, probs = decide(labeling, reader, tie_break_policy, "roc_auc" in names)
        if set(names) - {"coverage"} and not ((gold >= 0) & (labels >= 0)).any():
            raise ValueError(
                "No row has both a label in Y and a prediction, so there is nothing to score. "
                "Label some rows, or pass tie_break_policy='random'."
            )
        return scorer.score(gold, labels, probs)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, as they were given."""
        names = list(inspect.signature(type(self).__init__).parameters)[1:]
        return {n: getattr(self, "_cardinality" if n == "cardinality" else n) for n in names}

    def set_params(self, **params: Any) -> Self:
        """Change arguments of the constructor. They take effect at the next fit."""
        known = self.get_params()
        if unknown := sorted(set(params) - set(known)):
            raise ValueError(f"Invalid parameters {unknown}. Choose from {list(known)}.")
        type(self)(**{**known, **params})  # Checks them before anything changes.
        for name, value in params.items():
            setattr(self, name, value)
        return self
