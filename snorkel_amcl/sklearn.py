"""`LabelModelClassifier`, the label model as a scikit-learn classifier."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from ._data.layout import Layout
from ._data.reader import Reader
from ._inputs.classes import ABSTAIN, Classes, abstains
from ._inputs.container import Sources, as_sources
from ._inputs.inference import count_words, infer_classes
from ._inputs.labels import read_labels, read_weights
from ._inputs.tables import as_column
from ._predict.decisions import best_classes, probabilities, reader_for
from ._predict.results import class_array
from ._utils.arrays import Array
from ._utils.checks import is_number
from ._utils.optional import backend_of, is_frame
from .label_model import AMCLLabelModel

__all__ = ["LabelModelClassifier"]

_SETTINGS = AMCLLabelModel().get_params().keys() - {"device"}


class LabelModelClassifier(ClassifierMixin, BaseEstimator):
    """`AMCLLabelModel` with scikit-learn's conventions, for pipelines, searches and ensembles.

    `X` holds the votes, and `y` labels some or all of its rows. The classes are sorted, results are
    arrays, `predict` never abstains, and `score` is a number.

    Parameters
    ----------
    class_balance
        As for `AMCLLabelModel.fit`.
    cardinality, classes, ordinal, predictor, constraints, intervals, reference, solver, delta, tol
        As for `AMCLLabelModel`.
    max_iter, lp_solver, lp_options, verbose
        As for `AMCLLabelModel`, but that no progress bar is shown by default.

    Attributes
    ----------
    classes_
        The classes as `y` writes them, sorted. They are the columns of `predict_proba`.
    model_
        The fitted `AMCLLabelModel`, for its reports and guarantees, and to save.
    n_features_in_, feature_names_in_
        The number of sources and their names, unless `X` is `Sources`.
    n_iter_
        The rounds of the game. It is 1 if the estimate already respects the intervals.

    Examples
    --------
    >>> X = [["spam", "spam"], ["ham", None], [None, "spam"], ["ham", "ham"]]
    >>> LabelModelClassifier().fit(X, ["spam", None, None, "ham"]).predict(X).tolist()
    ['spam', 'ham', 'spam', 'ham']
    """

    def __init__(
        self,
        cardinality: int | None = None,
        *,
        classes: Sequence[Hashable] | None = None,
        class_balance: Any = None,
        ordinal: bool = False,
        predictor: str = "softmax",
        constraints: str = "cells",
        intervals: Any = "auto",
        reference: str | None = "estimate",
        solver: str = "auto",
        delta: float = 0.1,
        tol: float = 1e-3,
        max_iter: int | None = None,
        lp_solver: str | None = None,
        lp_options: Mapping[str, Any] | None = None,
        verbose: bool = False,
    ) -> None:
        self.cardinality, self.classes, self.class_balance = cardinality, classes, class_balance
        self.ordinal, self.predictor, self.constraints = ordinal, predictor, constraints
        self.intervals, self.reference, self.solver = intervals, reference, solver
        self.delta, self.tol, self.max_iter = delta, tol, max_iter
        self.lp_solver, self.lp_options, self.verbose = lp_solver, lp_options, verbose

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        picked: Any = None,
        L_dev: Any = None,
        Y_dev: Any = None,
    ) -> Self:
        """Fit afresh. `y` is `Y_train`, and the rest is as for `AMCLLabelModel.fit`.

        If every row has a label then none was picked, and `picked` is "random" by default.
        """
        sources = self._votes(X, reset=True)
        y, sample_weight, picked = (_beside(X, column) for column in (y, sample_weight, picked))
        y = self._labels(y)
        model = AMCLLabelModel(**{name: getattr(self, name) for name in _SETTINGS})
        labels, complete = _distinct(y), _labels_every_row(y, sources)
        in_numbers = bool(labels) and all(map(is_number, labels))
        if in_numbers and self.cardinality is None and self.classes is None:
            model.set_params(classes=_numbered_classes(labels, sources, complete))
        if picked is None and complete:
            picked = {"Y_train": "random"}
        values = None
        if in_numbers:
            y, values = _decoded(y, labels, complete, sources, model)
        model.fit(
            sources,
            Y_train=y,
            L_dev=L_dev,
            Y_dev=Y_dev,
            picked=picked,
            class_balance=self.class_balance,
            sample_weight=sample_weight,
        )
        values = _as_written(labels, model._labeling.layout.classes) if values is None else values
        self._order = np.argsort(values)
        self.model_, self.classes_ = model, values[self._order]
        self.n_iter_ = max(len(model._fitted.fit.solution.gaps), 1)
        return self

    def predict_proba(self, X: Any) -> Array:
        """Each row's probability of each of `classes_`."""
        return self._probabilities(X)[:, self._order]

    def predict(self, X: Any) -> Array:
        """Each row's most probable class, or its median rating. A tie goes to the first."""
        probs = self._probabilities(X)
        best = best_classes(probs, self.model_.ordinal)
        return self.classes_[best[:, self._order].argmax(axis=1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows that have a label."""
        predicted = np.searchsorted(self.classes_, self.predict(X))
        _, reader = reader_for(self.model_._labeling, X, "X")
        as_in_y = Classes(len(self.classes_), tuple(self.classes_.tolist()))
        gold = read_labels(_beside(X, y), as_in_y, "y", reader)
        weights = read_weights(_beside(X, sample_weight), reader)
        weights = (gold != ABSTAIN) * (1.0 if weights is None else weights)
        if not weights.any():
            raise ValueError("y has no labels, so there is nothing to score. Label some rows.")
        return float(np.average(predicted == gold, weights=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def _votes(self, X: Any, *, reset: bool) -> Sources:
        """`X` after scikit-learn's checks. `Sources` matches its own columns."""
        if isinstance(X, Sources):
            return X
        if not is_frame(X) and not backend_of(X):
            X = check_array(X, dtype=None, ensure_all_finite=False, allow_nd=True, estimator=self)
        return as_sources(validate_data(self, X, reset=reset, skip_check_array=True), "X")

    def _probabilities(self, X: Any) -> Array:
        check_is_fitted(self, "model_")
        return probabilities(*reader_for(self.model_._labeling, self._votes(X, reset=False), "X"))

    def _labels(self, y: Any) -> Any:
        """`y` after scikit-learn's checks. An index and the order of categories are kept."""
        if y is None or isinstance(y, Mapping | pd.Series | pd.Categorical):
            return y
        column = column_or_1d(y, warn=True)
        if column.dtype.kind == "f" and self.classes is None and not self.ordinal:
            check_classification_targets(column[np.isfinite(column)])
        return column


def _beside(X: Any, column: Any) -> Any:
    """scikit-learn pairs rows by position. Only `Sources`, as of a long table, go by index."""
    by_position = isinstance(column, pd.Series) and not isinstance(X, Sources)
    return column.array if by_position else column


def _distinct(y: Any) -> set[Any]:
    labels = () if y is None else set(as_column(y, "y")[0].tolist())
    return {label for label in labels if not abstains(label)}


def _as_written(labels: set[Any], classes: Classes) -> Array:
    """The classes as `y` spells them, if it has each of them. Scorers compare them with `y`."""
    spelling = {classes.position(label): label for label in labels}
    if not len(labels) == len(spelling.keys() & range(classes.count)) == classes.count:
        return class_array(classes.labels)
    return class_array([spelling[position] for position in range(classes.count)])


def _numbered_classes(labels: set[float], sources: Sources, complete: bool) -> list[int] | None:
    """The whole numbers that the votes and the labels use, unless a vote may be a stray value.

    `complete` says that every row has a label, as it does if an ensemble has encoded `y`.
    """
    if not all(part.kind == "vote" for part in sources.parts) or sources.classes:
        return None
    counts = count_words(sources, numbers=True).values()
    voted = {vote for votes in counts for vote in votes if not abstains(vote)}
    used = labels | voted
    if len(used) < 2 or not all(is_number(value) and value % 1 == 0 for value in used):
        return None
    if min(used) < 0:  # Then -1 may be a class too, which only `classes` can say.
        return None
    if complete and len(voted) > 1 and labels == set(range(len(voted))):
        return sorted(map(int, voted))  # The labels count these classes from 0.
    no_gap = max(used) - min(used) < len(used)
    return sorted(map(int, used)) if no_gap or used == labels else None


def _decoded(
    y: Any, numbers: set[float], complete: bool, sources: Sources, model: AMCLLabelModel
) -> tuple[Any, Array | None]:
    """A `y` of `numbers` as `Y_train`, and the number for each class unless that is its name.

    Numbers that are no names are positions. An ensemble or `cross_val_predict` counts them among
    the sorted names, and a person in `classes`. Nothing says which wrote a complete `y`, so it is
    read in the way that more votes agree with. Results are numbered as `y` is in either case.
    """
    classes = infer_classes(model._given_classes(), sources, {"y": y}, ordinal=model.ordinal)
    if not classes.names or _are_names(numbers, classes):
        return y, None
    names = class_array(classes.names)
    readings = [np.arange(classes.count)] if classes.positional else []
    if complete and numbers <= set(range(classes.count)) and max(numbers) == classes.count - 1:
        readings.append(np.argsort(names))
    if not readings:
        return y, None
    reader = Reader(sources, Layout.of(sources, classes), "X")
    codes = read_labels(y, Classes(classes.count), "y", reader)
    rows = np.flatnonzero(codes != ABSTAIN)
    support = reader.support(rows)
    meant = max(readings, key=lambda own: support[np.arange(len(rows)), own[codes[rows]]].sum())
    labels = np.array([*names[meant], None], object)[codes]
    return labels if reader.index is None else pd.Series(labels, reader.index), np.argsort(meant)


def _are_names(numbers: set[float], classes: Classes) -> bool:
    by_value = not classes.positional or numbers <= set(classes.labels)
    return by_value and all(classes.position(number) is not None for number in numbers)


def _labels_every_row(y: Any, sources: Sources) -> bool:
    if y is None or isinstance(y, Mapping) or len(y) != len(sources):
        return False
    return not any(map(abstains, set(y.tolist())))
