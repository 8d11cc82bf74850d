"""Adversarial label learning (Arachie and Huang, AAAI 2019)."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
from scipy.special import expit

from .._data.evidence import Evidence
from .._game.features import Centring, Features
from .._game.options import Options
from .._utils.arrays import Array
from .._utils.threads import one_blas_thread
from ..classifier import FeatureClassifier
from .base import check_labeled
from .binary import BinaryVotes, check_binary, measured_errors

_STEPS = 2000
_STIFFNESS = 2.5  # Of the augmented Lagrangian: the authors' rho.
_WEIGHT_STEP = 3.0  # Adagrad's, in units of a typical row's norm.


class ALL(FeatureClassifier):
    """A logistic model on features, trained against the worst labels. Two classes.

    The loss is the expected error, and the labels must keep each source's error within a bound.
    The problem is not convex, so there is no duality gap: it takes `max_iter` primal-dual steps.

    Parameters
    ----------
    cardinality, classes
        As for `AMCLLabelModel`.
    error_bounds
        The most that a source errs where it votes: one number, or one for each source. By default
        these are the errors on the labeled rows.
    max_iter
        The number of steps, 2,000 by default.
    verbose
        Accepted like the other baselines'.
    """

    def __init__(
        self,
        cardinality: int | None = None,
        *,
        classes: Sequence[Hashable] | None = None,
        error_bounds: Any = None,
        max_iter: int | None = None,
        verbose: bool = True,
    ) -> None:
        self.cardinality, self.classes, self.verbose = cardinality, classes, verbose
        self.error_bounds, self.max_iter = error_bounds, max_iter

    @one_blas_thread
    def fit(
        self,
        X: Any,
        L_train: Any,
        *,
        L_dev: Any = None,
        Y_dev: Any = None,
        Y_train: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Fit on the unlabeled rows. The arguments are those of `AMCLClassifier.fit`."""
        n_steps = Options(max_iter=self.max_iter).max_iter or _STEPS
        labels = {"L_dev": L_dev, "Y_dev": Y_dev, "Y_train": Y_train}
        training = self._read(X, L_train, sample_weight=sample_weight, **labels)
        evidence, n_open = training.evidence, len(training.keys)
        check_binary(evidence.layout, "ALL")
        if not n_open:
            raise ValueError("ALL trains on unlabeled rows, but Y_train labels them all.")
        distinct = BinaryVotes.of(evidence.layout, evidence.unlabeled)
        bounds = distinct.with_tosses(self._bounds(evidence))
        bounds = np.maximum(bounds, distinct.nearest_errors(bounds, at_most=True))

        at = np.searchsorted(evidence.unlabeled.keys, training.keys)
        matrix, counts = training.matrix[:n_open], training.weights[:n_open]
        share = counts / counts.sum()
        centring = Centring.of(matrix, share, intercept=True)
        votes = BinaryVotes(distinct.leanings[at], share, distinct.coverage)
        step = _WEIGHT_STEP / centring.norm
        weights = _train(centring.features(matrix), votes, bounds, step, n_steps)
        return self._adopt(training, evidence.layout.classes, *centring.linear(weights * [0, 1]))

    def _bounds(self, evidence: Evidence) -> Array:
        if self.error_bounds is None:
            check_labeled(evidence, "ALL without error_bounds")
            return measured_errors(evidence)
        bounds, n_sources = np.asarray(self.error_bounds), evidence.layout.n_sources
        shaped = bounds.dtype.kind in "iuf" and bounds.shape in ((), (n_sources,))
        if not (shaped and ((bounds >= 0) & (bounds <= 1)).all()):
            raise ValueError(
                f"error_bounds={self.error_bounds!r}, but it must be a share from 0 to 1, or a "
                f"list with one for each of the {n_sources} sources."
            )
        return bounds


def _train(features: Features, votes: BinaryVotes, bounds: Array, step: float, count: int) -> Array:
    """Descend in the (features, 1) weights, ascend in the labels, and update the multipliers.

    The steps circle the saddle point, so the answer is the mean of their second half. Where the
    bounds allow labels on which no model beats a coin, that mean is near 0 with either sign, and
    the sign that agrees with the sources is taken.
    """
    weights = np.zeros((len(features.offset), 1))
    labeling, multipliers = np.full(len(votes.share), 0.5), np.zeros(len(bounds))
    travelled, total = 1e-300, np.zeros_like(weights)
    for done in range(1, count + 1):
        probs = expit(features.times(weights)[:, 0])
        excess = votes.errors(labeling) - bounds
        pressure = multipliers + _STIFFNESS * np.maximum(excess, 0)
        ascent = 1 - 2 * probs + votes.leanings @ pressure
        labeling = np.clip(labeling + ascent / math.sqrt(done), 0, 1)
        multipliers = np.maximum(multipliers + _STIFFNESS * (votes.errors(labeling) - bounds), 0)
        slopes = votes.share * (1 - 2 * labeling) * probs * (1 - probs)
        gradient = features.total(slopes[:, None])
        travelled += np.vdot(gradient, gradient)
        weights -= step * gradient / math.sqrt(travelled)
        total += weights * (done > count // 2)
    agreement = (votes.share * features.times(total)[:, 0]) @ (votes.leanings @ (1 - 2 * bounds))
    return math.copysign(1, agreement) * total / (count - count // 2)
