"""`AMCLClassifier`, the paper's AMCL-LR: an end model trained on the sources directly."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn import exceptions
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_array, validate_data

from . import errors
from ._data.distinct import distinct_rows, row_keys
from ._data.evidence import gather_evidence
from ._data.reader import Reader
from ._game.classifier.row_game import Hypotheses, Training, fit_rows
from ._game.intervals.build import feasible_set
from ._game.options import Options
from ._inputs.classes import Classes
from ._inputs.container import Sources, as_sources
from ._inputs.labels import by_index, labels_of, read_labels, read_weights
from ._utils.arrays import Array, Matrix, dense, softmax
from ._utils.checks import check_between
from ._utils.optional import is_dask, is_frame, is_series
from ._utils.progress import showing_progress
from ._utils.threads import one_blas_thread

if TYPE_CHECKING:
    from ._game.theorem8 import RiskTerms

_RIDGE = 0.5


class NotFittedError(errors.NotFittedError, exceptions.NotFittedError):
    """Caught as either this package's error or scikit-learn's."""


class FeatureClassifier(ClassifierMixin, BaseEstimator):
    """A linear classifier that learns from sources, and then predicts from features alone."""

    cardinality: int | None
    classes: Sequence[Hashable] | None
    classes_: Array
    coef_: Array
    intercept_: Array
    _classes: Classes

    def decision_function(self, X: Any) -> Array:
        """The logits, (rows, classes). With two classes, the second one's log odds, (rows,)."""
        self._check_fitted()
        validate_data(self, X, reset=False, skip_check_array=True)
        scores = _read_features(X, "X") @ self.coef_.T + self.intercept_
        return scores.ravel() if len(self.coef_) == 1 else scores

    def predict_proba(self, X: Any) -> Array:
        """Each row's probability of each of `classes_`."""
        return np.ascontiguousarray(softmax(self._logits(X)))

    def predict(self, X: Any) -> Array:
        """Each row's most probable class. A tie goes to the first."""
        best = self._logits(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows whose label is not -1 or missing."""
        best, gold = self._logits(X).argmax(axis=1), read_labels(y, self._classes, "y")
        if is_frame(X) and is_series(y):
            gold = by_index(gold, y.index, "y", X.index, "X", -1)
        weights = np.ones(len(best)) if sample_weight is None else np.asarray(sample_weight, float)
        for name, values in (("y", gold), ("sample_weight", weights)):
            _check_length(name, len(values), "X", len(best))
        if not weights[gold >= 0].sum():
            raise ValueError("y has no labels, so there is nothing to score. Label some rows.")
        return float(np.average(best == gold, weights=weights * (gold >= 0)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _check_fitted(self) -> None:
        if not hasattr(self, "coef_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")

    def _logits(self, X: Any) -> Array:
        scores = self.decision_function(X)
        return scores if scores.ndim == 2 else np.column_stack([np.zeros(len(scores)), scores])

    def _read(
        self, X: Any, L_train: Any, X_dev: Any = None, sample_weight: Any = None, **labels: Any
    ) -> Training:
        """Check the arguments of `fit`. `labels` go on to `gather_evidence`."""
        if is_dask(X) or is_dask(L_train):
            raise ValueError(
                f"{type(self).__name__} needs X and L_train in memory, but it was given a Dask "
                "collection. Compute a sample of the rows, or use AMCLLabelModel."
            )
        if L_train is None:
            raise ValueError("L_train is None. Pass the sources' outputs on the rows of X.")
        matrix, given = _read_features(X, "X"), Classes.given(self.cardinality, self.classes)
        L_train = _under_index(L_train, X, "L_train")
        if X_dev is not None and labels.get("L_dev") is not None:
            labels["L_dev"] = _under_index(labels["L_dev"], X_dev, "L_dev")
        evidence = gather_evidence(given, L_train, sample_weight=sample_weight, **labels)
        reader = Reader(L_train, evidence.layout, "L_train")
        _check_same_rows(X, matrix, "X", reader)
        weights = read_weights(sample_weight, reader)
        weights = np.ones(reader.n_rows) if weights is None else weights
        gold = labels_of(reader, labels.get("Y_train"), "Y_train")
        if X_dev is not None:
            if labels.get("L_dev") is None:
                raise ValueError("X_dev is given without L_dev and Y_dev. Pass all three.")
            dev, extra = (
                Reader(labels["L_dev"], evidence.layout, "L_dev"),
                _read_dev(X_dev, X, matrix),
            )
            _check_same_rows(X_dev, extra, "X_dev", dev)
            dev_gold = labels_of(dev, labels["Y_dev"], "Y_dev")
            stack = sp.vstack if sp.issparse(matrix) else np.vstack
            matrix, gold = stack([matrix, extra]), np.append(gold, dev_gold)
            weights = np.append(weights, dev_gold >= 0)
        free, known = (np.flatnonzero(kind & (weights > 0)) for kind in (gold < 0, gold >= 0))
        keys = row_keys(reader, free)
        evidence = replace(evidence, held=distinct_rows(reader, free, weights[free], keys=keys))
        order = np.append(free, known)
        return Training(evidence, matrix[order], weights[order], keys, gold[known])

    def _adopt(
        self, X: Any, classes: Classes, coef: Array, intercept: Array, **fitted: Any
    ) -> Self:
        """Replace the last fit in one step. `coef` is (features, classes)."""
        if classes.count == 2:
            coef, intercept = np.diff(coef), np.diff(intercept)
        mixed = len(set(map(type, classes.labels))) > 1
        fitted |= {
            "_classes": classes,
            "classes_": np.array(classes.labels, object if mixed else None),
            "coef_": np.ascontiguousarray(coef.T),
            "intercept_": intercept,
            "n_features_in_": len(coef),
        }
        if is_frame(X) and all(isinstance(name, str) for name in X.columns):
            fitted["feature_names_in_"] = np.array(X.columns, object)
        kept = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        self.__dict__ = kept | fitted
        return self


class AMCLClassifier(FeatureClassifier):
    """Logistic regression whose worst log loss is least, over all labelings the sources allow.

    This is AMCL-LR (Mazzetto, Cousins, Sam, Bach and Upfal, ICML 2021). It follows scikit-learn's
    conventions, with the sources' outputs in place of `y`, and predicts from features alone.

    Parameters
    ----------
    cardinality, classes, constraints, intervals, delta, lp_solver, lp_options, verbose
        As for `AMCLLabelModel`.
    ridge
        Adds ridge x norm^2 x |weights|^2 / 2 to the loss summed over the rows. `norm` is a typical
        row's, so the features' common unit does not matter. By default it is 0.5, or 0 if there is
        a `norm_bound`.
    norm_bound
        The most that the Euclidean norm of each class's weights may be: the paper's B_w.
    fit_intercept
        Whether to centre the features and add a constant one, as large as a typical row. Its
        weight counts in the ridge and in the norm bound.
    freedom
        With estimated intervals, the part of each row's label that the adversary may move away
        from the pilot's guess, above 0 and up to 1. With other intervals it moves all of it, as in
        the paper. It can then aim the sources' mistakes at the features: if the votes are wrong on
        a quarter of the rows, the minimax classifier may be a constant.
    solver
        "dual" (which "auto" takes) optimises the weights and the LP's multipliers together. "lp"
        and "subgradient" (Algorithm 1) solve an LP at each step, and are for small problems.
    tol
        The duality gap to stop at, in nats a row.
    max_iter
        The most rounds, or LPs. Each solver has its own default.

    Attributes
    ----------
    classes_, coef_, intercept_, n_features_in_, feature_names_in_, n_iter_
        As for scikit-learn's `LogisticRegression`.
    minimax_value_
        The most that the classifier can lose on a feasible labeling, with the ridge's penalty.
    duality_gap_
        How much lower any classifier's value could be: at most `tol`, or `fit` warned.

    Examples
    --------
    >>> X = np.array([[-2.0], [-1.5], [-1.0], [1.0], [1.5], [2.0]])
    >>> L = np.array([[0, 0], [0, -1], [0, 0], [1, 1], [-1, 1], [1, 1]])
    >>> AMCLClassifier().fit(X, L).predict([[-3.0], [3.0]])
    array([0, 1])
    """

    def __init__(
        self,
        cardinality: int | None = None,
        *,
        classes: Sequence[Hashable] | None = None,
        ridge: float | None = None,
        norm_bound: float | None = None,
        fit_intercept: bool = True,
        freedom: float = 0.05,
        constraints: str = "cells",
        intervals: Any = "estimated",
        solver: str = "auto",
        delta: float = 0.1,
        tol: float = 1e-3,
        max_iter: int | None = None,
        lp_solver: str | None = None,
        lp_options: Mapping[str, Any] | None = None,
        verbose: bool = True,
    ) -> None:
        self.cardinality, self.classes = cardinality, classes
        self.ridge, self.norm_bound, self.fit_intercept = ridge, norm_bound, fit_intercept
        self.freedom, self.constraints, self.intervals = freedom, constraints, intervals
        self.solver, self.delta, self.tol, self.max_iter = solver, delta, tol, max_iter
        self.lp_solver, self.lp_options, self.verbose = lp_solver, lp_options, verbose

    @one_blas_thread
    def fit(
        self,
        X: Any,
        L_train: Any,
        *,
        L_dev: Any = None,
        Y_dev: Any = None,
        X_dev: Any = None,
        Y_train: Any = None,
        class_balance: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Fit afresh. Labels are optional; the arguments not listed are as for the label model.

        Labeled rows that have features join the loss with their own labels. Rows with no vote
        are left out of it, unless labels or a `class_balance` say something about them.

        Parameters
        ----------
        X
            (rows, features): an array, a sparse matrix or a frame, on the rows of `L_train`.
        X_dev
            The features of the rows of `L_dev`.
        """
        options = Options.of(self)
        own = self._hypotheses(options)
        given = {"L_dev": L_dev, "Y_dev": Y_dev, "Y_train": Y_train, "class_balance": class_balance}
        with showing_progress(self.verbose):
            training = self._read(X, L_train, X_dev, sample_weight, scale=options.scale, **given)
            solution, centring = fit_rows(training, options, own)
        return self._adopt(
            X,
            training.evidence.layout.classes,
            *centring.linear(solution.parameters),
            minimax_value_=solution.upper,
            duality_gap_=solution.gap,
            n_iter_=len(solution.gaps),
        )

    @one_blas_thread
    def risk_terms(
        self, X: Any, L_train: Any, *, L_dev: Any = None, Y_dev: Any = None
    ) -> RiskTerms:
        """The terms of Theorem 8, for the game on these unlabeled rows and this labeled sample."""
        from ._game.theorem8 import softmax_terms

        options = Options.of(self)
        own = self._hypotheses(options)
        if own.ridge or math.isinf(own.norm_bound) or own.intercept or options.estimated:
            raise ValueError(
                "Theorem 8 covers the classifier as published: with a norm_bound, no ridge, "
                f"fit_intercept=False and intervals such as 'exact'. This is {self!r}."
            )
        training = self._read(X, L_train, L_dev=L_dev, Y_dev=Y_dev, scale=options.scale)
        feasible = feasible_set(training.evidence, options)
        return softmax_terms(feasible, training.matrix, own.norm_bound, options.lp)

    def _hypotheses(self, options: Options) -> Hypotheses:
        if self.norm_bound is not None:
            check_between("norm_bound", self.norm_bound, 0, math.inf)
        if self.ridge not in (None, 0):
            check_between("ridge", self.ridge, 0, math.inf)
        if self.freedom != 1:
            check_between("freedom", self.freedom, 0, 1)
        ridge = _RIDGE * (self.norm_bound is None) if self.ridge is None else self.ridge
        freedom = self.freedom if options.estimated else 1.0
        return Hypotheses(ridge, self.norm_bound or math.inf, self.fit_intercept, freedom)


def _read_features(X: Any, argument: str) -> Matrix:
    matrix = check_array(X, accept_sparse="csr", dtype=np.float64, input_name=argument)
    return sp.csr_array(matrix) if sp.issparse(matrix) else matrix


def _read_dev(X_dev: Any, X: Any, matrix: Matrix) -> Matrix:
    """The labeled sample's features, in the form of `matrix`."""
    extra = _read_features(X_dev, "X_dev")
    renamed = is_frame(X) and is_frame(X_dev) and not X.columns.equals(X_dev.columns)
    if renamed or extra.shape[1] != matrix.shape[1]:
        raise ValueError(
            f"The {extra.shape[1]} columns of X_dev are not the {matrix.shape[1]} of X. Give the "
            "same features in the same order; a Pipeline does not transform X_dev."
        )
    if sp.issparse(matrix):
        return sp.csr_array(extra)
    return dense(extra)


def _check_length(name: str, length: int, other: str, expected: int) -> None:
    if length != expected:
        raise ValueError(
            f"{name} has {length} rows, but {other} has {expected}. Give the same rows."
        )


def _under_index(L: Any, X: Any, argument: str) -> Sources:
    """The sources under the index of `X` if they have none, so that labels are matched by it."""
    sources = as_sources(L, argument)
    if sources.index is not None or not is_frame(X) or len(X) != len(sources):
        return sources
    return Sources.of_parts([replace(part, index=X.index) for part in sources.parts])


def _check_same_rows(X: Any, matrix: Matrix, argument: str, reader: Reader) -> None:
    _check_length(argument, matrix.shape[0], reader.argument, reader.n_rows)
    if is_frame(X) and reader.index is not None and not X.index.equals(reader.index):
        raise ValueError(
            f"{argument} and {reader.argument} have different indexes. Put their rows in the same "
            f"order, or pass {argument}.to_numpy() to match by position."
        )
