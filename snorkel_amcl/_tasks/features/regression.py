"""Regress soft labels on the features, and score each row as if it had been left out."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._estimate.optimiser import minimise
from ..._utils.arrays import Array, by_column, softmax_with_normaliser
from .space import Space

SIGNIFICANT = 3.0  # In standard errors. Noise passes it in under 1% of fits.
_MOST_CALIBRATED = 2000  # Rows that a scale and the intercepts are fitted on.


@dataclass(frozen=True, eq=False)
class Evidence:
    """Each class's log-likelihood ratio, as `points @ slopes + intercept`."""

    slopes: Array
    intercept: Array
    left_out: Array  # Its value on each row, had that row not been learned from.

    @classmethod
    def none(cls, space: Space, n_classes: int) -> Evidence:
        left_out, slopes = (np.zeros((size, n_classes)) for size in space.points.matrix.shape)
        return cls(slopes, np.zeros(n_classes), left_out)

    @property
    def size(self) -> float:
        """The standard deviation of a class's logit from row to row."""
        centred = self.left_out - self.left_out.mean(axis=1, keepdims=True)
        return float(np.sqrt(centred.var(axis=0).mean()))

    def __add__(self, other: Evidence) -> Evidence:
        return Evidence(
            self.slopes + other.slopes,
            self.intercept + other.intercept,
            self.left_out + other.left_out,
        )

    def __mul__(self, factor: float) -> Evidence:
        factor = float(factor)  # A NumPy scalar would turn float32 into float64.
        return Evidence(self.slopes * factor, self.intercept * factor, self.left_out * factor)


@dataclass(frozen=True, eq=False)
class Labels:
    """Probabilities for the points of a space, and how much each point counts."""

    probs: Array
    weights: Array

    @property
    def share(self) -> Array:
        return self.weights / self.weights.sum()

    @property
    def class_shares(self) -> Array:
        """With half a row more of each class."""
        counts = self.share @ self.probs * np.count_nonzero(self.weights) + 0.5
        return counts / counts.sum()


def regress(space: Space, labels: Labels, targets: Labels | None = None) -> tuple[Evidence, float]:
    """Linear discriminant analysis, and by how many standard errors it beats chance.

    Its left-out scores are calibrated against the `targets`, which are the labels by default.
    """
    share, shares = labels.share, labels.class_shares
    centred = labels.probs - share @ labels.probs
    in_centroids = centred / shares * share[:, None]
    slopes = space.precision.times(space.total(in_centroids))
    scores = by_column(space.times(slopes)) - space.leverage[:, None] * in_centroids
    # A score test. Each pair of rows is in the sum twice, which doubles its variance.
    terms = share * np.einsum("rc,rc->r", centred, scores)
    significance = float(terms.sum() / np.sqrt(2 * terms @ terms + 1e-300))
    if len(shares) > 2:
        mixing = _reweighting(scores, in_centroids, share, np.sqrt(shares))
        slopes, scores = slopes @ mixing.astype(np.float32), by_column(scores @ mixing)
    scale, intercept = _calibrate(scores, targets or labels)
    return Evidence(scale * slopes, intercept, scale * scores + intercept), significance


def _reweighting(scores: Array, in_centroids: Array, share: Array, root: Array) -> Array:
    """(classes, classes): weighs each contrast of classes by its signal over its noise.

    Classes that lie on a line, as ratings do, have one contrast that is not noise.
    """
    between = in_centroids.T @ scores * root * root[:, None]
    signal, contrasts = np.linalg.eigh((between + between.T) / 2)
    covariance = (scores.T * share) @ scores * root * root[:, None]
    total = np.einsum("ij,ij->j", contrasts, covariance @ contrasts)
    signal = np.maximum(signal, 0)
    # The floor keeps a contrast that seems free of noise from taking all the weight.
    within = np.maximum(total - signal**2, total / 10) + 1e-6 * total.max() + 1e-300
    return (contrasts * (signal / within)) @ contrasts.T * root[:, None] / root


def _calibrate(scores: Array, targets: Labels) -> tuple[float, Array]:
    """The scale and the intercepts that make the scores log-likelihood ratios (Platt, 1999)."""
    rows = np.flatnonzero(targets.weights)
    pull = 0.5 / len(rows)  # A weak prior, for classes that are separated or never seen.
    rows = rows[:: -(-len(rows) // _MOST_CALIBRATED)]
    some = Labels(by_column(targets.probs[rows]), targets.weights[rows])
    share, shares, centre = some.share, some.class_shares, some.share @ scores[rows]
    scores = by_column(scores[rows] - centre)
    unit = np.sqrt(share @ scores**2 @ shares) + 1e-30
    scores, prior = scores / unit, np.log(shares)
    observed = np.append(share @ some.probs, share @ np.einsum("rc,rc->r", some.probs, scores))

    def objective(point: Array) -> tuple[float, Array]:
        probs, normaliser = softmax_with_normaliser(point[-1] * scores + (prior + point[:-1]))
        expected = np.append(share @ probs, share @ np.einsum("rc,rc->r", probs, scores))
        value = share @ normaliser - observed @ point + pull * point @ point / 2
        return value, expected - observed + pull * point

    curvature = np.append(shares, 1) + pull
    lower = np.append(np.full(len(shares), -np.inf), 0)
    point = minimise(objective, np.zeros(len(lower)), curvature, tolerance=3e-3, lower=lower)
    scale = float(point[-1] / unit)
    return scale, point[:-1] - scale * centre
