"""What every label model here has in common: it predicts and scores as Snorkel's does."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

from .._inputs.classes import Classes
from .._predict import results
from .._predict.predictor import Labeling
from .._snorkel.scoring import metric_names, scores
from .._utils.optional import is_dask
from .estimator import Estimator, Learned


class Labeler(Estimator[Learned]):
    """A subclass fits, and then gives its fitted `Labeling` from `_fitted_labeling`."""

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
        return results.class_array(self._labeling.layout.classes.labels)

    @property
    def source_names_(self) -> list[Hashable]:
        """The sources, in the order of the weights."""
        return list(self._labeling.layout.names)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, as they were given."""
        return super().get_params() | {"cardinality": self._cardinality}

    def __sklearn_tags__(self) -> Any:
        """scikit-learn's tools ask for these first. Their `y` would be taken for `Y_dev`."""
        raise TypeError(
            f"{type(self).__name__} keeps Snorkel's interface, in which the second argument of fit "
            "does not label the rows. In scikit-learn's tools, use "
            "snorkel_amcl.sklearn.LabelModelClassifier."
        )

    def _predicted(self, work: Callable[..., Any], L: Any, Y: Any) -> Any:
        labeling, L = self._labeling, self._input(L)
        if not is_dask(L):
            return work(labeling, L, Y)
        from .._dask.predicting import lazy_prediction

        return lazy_prediction(work, labeling, L, Y)

    def predict_proba(self, L: Any, *, Y: Any = None) -> Any:
        """Each row's probability of each class, in the form of `L`: lazily for Dask.

        A row that has a label in `Y` keeps it, with probability 1.
        """
        return self._predicted(results.probabilities_of, L, Y)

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
        if tie_break_policy == "random":
            from .._dask.predicting import lazy_labels_by_position

            lazy = lazy_labels_by_position(self._labeling, self._input(L), Y)
        else:
            lazy = self._predicted(partial(work, both=False), L, Y)
        return (lazy, self.predict_proba(L, Y=Y)) if return_probs else lazy

    def score(
        self,
        L: Any,
        Y: Any,
        metrics: Sequence[str] | None = ("accuracy",),
        tie_break_policy: str = "abstain",
    ) -> dict[str, float]:
        """Snorkel's metrics. All but coverage leave out unlabeled rows and abstentions."""
        labeling, L = self._labeling, self._input(L)
        names = metric_names(metrics, self.cardinality)
        found = results.beside_gold(labeling, L, Y, tie_break_policy, "roc_auc" in names)
        return scores(names, *found)
