"""`AMCLClassifier`, the paper's AMCL-LR: an end model trained on the sources directly."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn import exceptions
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metadata_routing import UNUSED

from . import errors
from ._game.classifier import Hypotheses, fit_rows
from ._game.intervals.build import feasible_set
from ._game.options import Options
from ._game.training import (
    Training,
    checked_features,
    gather_training,
    holds_sources,
    is_flat,
    one_source,
    paired,
    read_matrix,
)
from ._inputs.alignment import aligned, check_length, match_rows
from ._inputs.classes import Classes
from ._inputs.frames import index_of
from ._inputs.labels import read_labels, read_weights
from ._model.fitting import fit_game
from ._predict.decisions import probabilities, reader_for
from ._predict.predictor import Predictor
from ._tasks.features.reader import FeatureColumns, Features
from ._utils.arrays import Array, softmax
from ._utils.checks import check_between
from ._utils.progress import showing_progress
from ._utils.threads import one_blas_thread

if TYPE_CHECKING:
    from ._game.theorem8 import RiskTerms

_RIDGE = 0.5  # The default: a row's logits then have a prior variance of about 2.


class NotFittedError(errors.NotFittedError, exceptions.NotFittedError):
    """Caught as either this package's error or scikit-learn's."""


class FeatureClassifier(ClassifierMixin, BaseEstimator):
    """A linear classifier that learns from sources, and then predicts from features alone."""

    cardinality: int | None
    classes: Sequence[Hashable] | None
    classes_: Array
    coef_: Array
    intercept_: Array
    _classes: Classes  # In the order of the votes,
    _order: Array  # and the position among those of each of `classes_`.
    _columns: FeatureColumns

    def decision_function(self, X: Any) -> Array:
        """The logits, (rows, classes). With two classes, the second one's log odds, (rows,)."""
        self._check_fitted()
        features = Features.of(checked_features(X), "X")
        if not features.columns.names and features.columns.width != self.n_features_in_:
            raise ValueError(
                f"X has {features.columns.width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. Use the same fitted transformers."
            )
        scores = read_matrix(features, self._columns, "X") @ self.coef_.T + self.intercept_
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
        best, gold = self._best(X), read_labels(y, self._classes, "y")
        positions = match_rows(index_of(y), "y", index_of(X), "X", partial=True)
        gold = gold if positions is None else np.append(gold, -1)[positions]
        check_length(len(gold), "y", len(best), "X")
        weights = np.ones(len(best))
        if sample_weight is not None:
            weights = np.asarray(aligned(sample_weight, "sample_weight", X, "X"), float)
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

    def _best(self, X: Any) -> Array:
        """Each row's most probable class, as the votes number it."""
        best = self._logits(X).argmax(axis=1)
        return self._order[best]

    def _read(self, X: Any, L_train: Any, **arguments: Any) -> Training:
        return gather_training(
            Classes.given(self.cardinality, self.classes), X, L_train, **arguments
        )

    def _adopt(
        self, training: Training, classes: Classes, coef: Array, intercept: Array, **fitted: Any
    ) -> Self:
        """Replace the last fit in one step. `coef` is (features, classes)."""
        columns, mixed = training.columns, len(set(map(type, classes.labels))) > 1
        names = np.array(classes.labels, object if mixed else None)
        # scikit-learn's metrics and ensembles take the columns to be in sorted order.
        order = np.arange(classes.count) if mixed else np.argsort(names)
        coef, intercept = coef[:, order], intercept[order]
        if classes.count == 2:
            coef, intercept = np.diff(coef), np.diff(intercept)
        fitted |= {
            "_classes": classes,
            "_columns": columns,
            "_order": order,
            "classes_": names[order],
            "coef_": np.ascontiguousarray(coef.T),
            "intercept_": intercept,
            "n_features_in_": len(coef),
        }
        if columns.names and all(isinstance(name, str) for name in columns.names):
            fitted["feature_names_in_"] = np.array(columns.names, object)
        kept = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        self.__dict__ = kept | fitted
        return self


class AMCLClassifier(FeatureClassifier):
    """Logistic regression whose worst log loss is least, over all labelings the sources allow.

    This is AMCL-LR (Mazzetto, Cousins, Sam, Bach and Upfal, ICML 2021). It follows scikit-learn's
    conventions, with the sources' outputs in place of `y`, and predicts from features alone.

    Parameters
    ----------
    cardinality, classes, constraints, intervals, reference, delta, lp_solver, lp_options, verbose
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
        With the estimate as reference, the part of each row's label that the adversary may move
        away from the label model's, above 0 and up to 1. With no reference it moves all of it, as
        in the paper. It can then aim the sources' mistakes at the features: if the votes are wrong
        on a quarter of the rows, the minimax classifier may be a constant.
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
        As for scikit-learn's `LogisticRegression`, so the classes are sorted.
    minimax_value_
        The most that the classifier can lose on a feasible labeling, with the ridge's penalty.
        Against the estimate it is the regret: the loss beyond the label model's own.
    duality_gap_
        How much lower any classifier's value could be: at most `tol`, or `fit` warned.

    Examples
    --------
    >>> X = np.array([[-2.0], [-1.5], [-1.0], [1.0], [1.5], [2.0]])
    >>> L = np.array([[0, 0], [0, -1], [0, 0], [1, 1], [-1, 1], [1, 1]])
    >>> AMCLClassifier().fit(X, L).predict([[-3.0], [3.0]])
    array([0, 1])
    """

    _label_model: Predictor
    _silence_counts: bool
    __metadata_request__fit = {"L_train": UNUSED}  # It is the target, so nothing routes it.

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
        intervals: Any = "auto",
        reference: str | None = "estimate",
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
        self.reference = reference
        self.solver, self.delta, self.tol, self.max_iter = solver, delta, tol, max_iter
        self.lp_solver, self.lp_options, self.verbose = lp_solver, lp_options, verbose

    @one_blas_thread
    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        L_train: Any = None,
        L_dev: Any = None,
        Y_dev: Any = None,
        X_dev: Any = None,
        Y_train: Any = None,
        picked: Any = None,
        class_balance: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Fit afresh. Labels are optional; the arguments not listed are as for the label model.

        Labeled rows that have features join the loss with their own labels. Rows with no vote
        are left out of it, unless labels or a `class_balance` say something about them.

        Parameters
        ----------
        X
            (rows, features): an array, a sparse matrix or a frame, on the rows of `y`.
        y, L_train
            The sources' outputs, under either name. A flat `y` holds the votes of one source.
        X_dev
            The features of the rows of `L_dev`. In a Pipeline, pass labels as `Y_train`, or name
            X_dev in its `transform_input`: a Pipeline transforms no other fit parameter.
        """
        options, own = Options.of(self), self._hypotheses()
        if (y is None) == (L_train is None):
            raise ValueError(
                "AMCLClassifier requires y to be passed, but the target y is None, or L_train is "
                "given too. Pass the sources' outputs once, and gold labels as Y_train."
            )
        classes, L = Classes.given(self.cardinality, self.classes), L_train if y is None else y
        if sample_weight is not None and not np.asarray(sample_weight).any():
            raise ValueError("Every sample_weight is zero. Give some row a weight above zero.")
        if is_flat(L):
            classes, L = one_source(classes, L)
        with showing_progress(self.verbose):
            training = gather_training(
                classes,
                checked_features(X),
                L,
                X_dev=X_dev,
                L_dev=L_dev,
                Y_dev=Y_dev,
                Y_train=Y_train,
                picked=picked,
                class_balance=class_balance,
                sample_weight=sample_weight,
                scale=options.scale,
            )
            solution, centring = fit_rows(training, options, own)
            label_model = fit_game(training.evidence, Options(), check_alignment=False)
        return self._adopt(
            training,
            training.evidence.layout.classes,
            *centring.linear(solution.parameters),
            minimax_value_=solution.upper,
            duality_gap_=solution.gap,
            n_iter_=len(solution.gaps),
            _label_model=label_model.predictor,
            _silence_counts=label_model.informed,
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. `y` is a column of labels, in which -1 or a missing value is left out.

        Or `y` is the sources' outputs, as `cross_val_score` and `GridSearchCV` pass them. The score
        is then the accuracy that the default label model of the training data expects, so it needs
        no gold. Rows with no vote count only if `fit` had labels or a `class_balance`.
        """
        if not holds_sources(y):
            return super().score(X, y, sample_weight)
        self._check_fitted()
        features, sources = paired(X, "X", y, "y")
        best = self._best(features)
        label_model, reader = reader_for(self._label_model, sources)
        weights = read_weights(sample_weight, reader)
        weights = (reader.voted() | self._silence_counts) * (1.0 if weights is None else weights)
        if not weights.any():
            raise ValueError("No row of y has a vote, so there is nothing to score. Use more rows.")
        right = probabilities(label_model, reader)[np.arange(len(best)), best]
        return float(np.average(right, weights=weights))

    @one_blas_thread
    def risk_terms(
        self,
        X: Any,
        L_train: Any,
        *,
        L_dev: Any = None,
        Y_dev: Any = None,
        class_balance: Any = None,
    ) -> RiskTerms:
        """The terms of Theorem 8, for the game on these unlabeled rows and this labeled sample."""
        from ._game.theorem8 import softmax_terms

        options, own = Options.of(self), self._hypotheses()
        bounded = own.norm_bound < math.inf and not (own.ridge or own.intercept)
        if not bounded or options.estimated or options.regret:
            raise ValueError(
                "Theorem 8 covers the classifier as published: with a norm_bound, no ridge, "
                "reference=None, fit_intercept=False and intervals such as 'exact'. "
                f"This is {self!r}."
            )
        given = {"L_dev": L_dev, "Y_dev": Y_dev, "class_balance": class_balance}
        training = self._read(X, L_train, scale=options.scale, **given)
        feasible = feasible_set(training.evidence, options)
        return softmax_terms(feasible, training.matrix, own.norm_bound, options)

    def _hypotheses(self) -> Hypotheses:
        if self.norm_bound is not None:
            check_between("norm_bound", self.norm_bound, 0, math.inf)
        if self.ridge not in (None, 0):
            check_between("ridge", self.ridge, 0, math.inf)
        if self.freedom != 1:
            check_between("freedom", self.freedom, 0, 1)
        ridge = _RIDGE * (self.norm_bound is None) if self.ridge is None else self.ridge
        return Hypotheses(ridge, self.norm_bound or math.inf, self.fit_intercept, self.freedom)
