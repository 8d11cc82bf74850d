"""What every label model here has in common: it reads `fit`'s arguments, predicts and scores."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np

from .._data.evidence import Evidence, gather_evidence
from .._data.labeled import follow_the_votes
from .._inputs.alignment import n_rows_of
from .._inputs.classes import Classes
from .._inputs.container import Sources, as_sources
from .._inputs.frames import index_of
from .._predict import results
from .._predict.predictor import Labeling
from .._snorkel.scoring import metric_names, scores
from .._utils.optional import is_dask
from .sklearn import Estimator, Learned, asked_by_a_scorer, asked_by_sklearn


class Labeler(Estimator[Learned]):
    """A subclass fits, and then gives its fitted `Labeling` from `_fitted_labeling`."""

    _y_in_words = False  # Whether scikit-learn's `y`, or else the votes, were words.

    def __init__(
        self, cardinality: int | None = None, classes: Sequence[Hashable] | None = None
    ) -> None:
        self._cardinality, self.classes = cardinality, classes
        self._given_classes()

    def _fitted_labeling(self) -> Labeling | None:
        raise NotImplementedError

    def _given_classes(self) -> Classes | None:
        return Classes.given(self._cardinality, self.classes)

    def _input(self, L: Any) -> Any:
        """What this model reads of `L`."""
        return L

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
        classes = results.class_array(self._labeling.layout.classes.labels)
        return classes[self._sorted_order()] if asked_by_a_scorer() else classes

    def _sorted_order(self) -> Any:
        """The classes in the order of the values that stand for them in scikit-learn's `y`."""
        classes = self._labeling.layout.classes
        if classes.positional and not self._y_in_words:
            return slice(None)
        return np.argsort(np.array(classes.labels))

    @property
    def source_names_(self) -> list[Hashable]:
        """The sources, in the order of the weights."""
        return list(self._labeling.layout.names)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, as they were given."""
        return super().get_params() | {"cardinality": self._cardinality}

    def _gather(self, L: Any, y: Any, by_sklearn: bool, **data: Any) -> Evidence:
        """Read the arguments of `fit`. `y` is scikit-learn's, or else Snorkel's `Y_dev`."""
        L = self._input(L if is_dask(L) else as_sources(L, "L_train"))
        data["L_dev"] = self._input(data["L_dev"])
        if by_sklearn and y is not None and not is_dask(y):
            self._y_in_words = np.asarray(y).dtype.kind not in "biuf"
        elif isinstance(L, Sources):
            self._y_in_words = not all(part.numeric for part in L.parts)
        if y is None:
            return self._evidence(L, **data)
        if by_sklearn or data["Y_dev"] is not None or is_dask(y):
            if data["Y_train"] is not None:
                raise TypeError("The labels of L_train are given both as y and as Y_train.")
            return self._evidence(L, **data | {"Y_train": y})
        if data["L_dev"] is None and data["Y_train"] is None and _on_the_same_rows(y, L):
            found = self._evidence(L, **data | {"Y_train": y})
            if found.layout.features or follow_the_votes(found.labeled, found.layout):
                return found
        return self._evidence(L, **data | {"Y_dev": y})

    def _evidence(self, L: Any, **data: Any) -> Evidence:
        if is_dask(L):
            from .._dask.fitting import DaskRows

            L = DaskRows(L, data["Y_train"], data["sample_weight"])
        return gather_evidence(self._given_classes(), L, **data)

    def _predicted(self, work: Callable[..., Any], L: Any, Y: Any) -> Any:
        labeling, L = self._labeling, self._input(L)
        if not is_dask(L):
            return work(labeling, L, Y)
        from .._dask.predicting import lazy_prediction

        return lazy_prediction(partial(work, labeling), labeling.layout, L, Y)

    def predict_proba(self, L: Any, *, Y: Any = None) -> Any:
        """Each row's probability of each class, in the form of `L`: lazily for Dask.

        A row that has a label in `Y` keeps it, with probability 1.
        """
        plain = asked_by_sklearn()
        probs = self._predicted(partial(results.probabilities_of, plain=plain), L, Y)
        return probs[:, self._sorted_order()] if plain and asked_by_a_scorer() else probs

    def predict(
        self,
        L: Any,
        return_probs: bool = False,
        tie_break_policy: str = "abstain",
        *,
        Y: Any = None,
    ) -> Any:
        """Each row's most probable class, and with `return_probs` the probabilities too.

        Of ratings (`ordinal=True`) it is the median. A row that has a label in `Y` keeps it.
        Ties give -1 (a missing value, with named classes) under the policy "abstain". "random"
        picks by a hash of the row's position, and "true-random" with NumPy's global generator.
        """
        work = partial(results.labels_of, policy=tie_break_policy)
        if not is_dask(L):
            return self._predicted(partial(work, both=return_probs), L, Y)
        by_position = tie_break_policy == "random"
        lazy = self._predicted(
            results.TiedLabels.of if by_position else partial(work, both=False), L, Y
        )
        return (lazy, self.predict_proba(L, Y=Y)) if return_probs else lazy

    def score(
        self,
        L: Any,
        Y: Any,
        metrics: Sequence[str] | None = ("accuracy",),
        tie_break_policy: str = "abstain",
    ) -> Any:
        """A dict of Snorkel's metrics. All but coverage leave out unlabeled rows and abstentions.

        scikit-learn's tools get one number instead: the accuracy on all the labeled rows, with
        ties broken at random, so that a model gains nothing by abstaining.
        """
        labeling, L = self._labeling, self._input(L)
        if asked_by_sklearn():
            return scores(["accuracy"], *results.beside_gold(labeling, L, Y, "random"))["accuracy"]
        names = metric_names(metrics, self.cardinality)
        found = results.beside_gold(labeling, L, Y, tie_break_policy, "roc_auc" in names)
        return scores(names, *found)


def _on_the_same_rows(y: Any, L: Any) -> bool:
    """Whether `y` is as long as `L` and, if both have an index, has the same one."""
    n_rows = getattr(L, "shape", [None])[0]
    if not isinstance(n_rows, int) or not np.iterable(y) or n_rows_of(y) != n_rows:
        return False
    own, wanted = index_of(y), index_of(L)
    return own is None or wanted is None or own.equals(wanted) or bool(own.isin(wanted).all())
