"""Regress soft labels on the features, and measure on left-out rows what that is worth."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._utils.arrays import Array, by_column, softmax_with_normaliser
from .space import Space

_NEWTON_STEPS = 10
_SETTLED = 0.01  # What one more step may promise, as a share of what the steps have gained.


@dataclass(frozen=True, eq=False)
class Regression:
    """Each class's log-likelihood ratio, as `points @ slopes + intercept`."""

    slopes: Array
    intercept: Array
    left_out: Array  # Its value on each row, had that row not been learned from.
    significance: float  # How well those predict the labels, in standard errors.

    @classmethod
    def none(cls, space: Space, n_classes: int) -> Regression:
        slopes, left_out = (np.zeros((size, n_classes)) for size in space.points.matrix.shape[::-1])
        return cls(slopes, np.zeros(n_classes), left_out, 0.0)

    def scaled(self, factor: float) -> Regression:
        scaled = factor * self.slopes, factor * self.intercept, factor * self.left_out
        return Regression(*scaled, self.significance)


def regress(
    space: Space, probs: Array, weights: Array, targets: tuple[Array, Array] | None = None
) -> Regression:
    """Linear discriminant analysis of weighted soft labels, calibrated on left-out rows.

    `targets` are other labels and weights to calibrate against.
    """
    share, shares = weights / weights.sum(), shares_of(probs, weights)
    coefficients = (probs - share @ probs) / shares * share[:, None]  # In each class's centroid.
    slopes = space.precision.times(space.total(coefficients))
    scores = by_column(space.times(slopes)) - space.leverage[:, None] * coefficients
    # A score test. Each pair of rows is in the sum twice, which doubles its variance.
    terms = share * _dots(probs - share @ probs, scores)
    significance = float(terms.sum() / np.sqrt(2 * terms @ terms + 1e-300))
    if len(shares) > 2:
        mixing = _reweighting(scores, coefficients, share, np.sqrt(shares))
        slopes, scores = slopes @ mixing.astype(np.float32), by_column(scores @ mixing)
    scale, intercept = calibrate(scores, *targets or (probs, weights))
    intercept -= np.log(shares_of(*targets) if targets else shares)
    return Regression(scale * slopes, intercept, scale * scores + intercept, significance)


def _reweighting(scores: Array, coefficients: Array, share: Array, root: Array) -> Array:
    """(classes, classes): weighs each contrast of classes by its signal over its noise.

    Classes that lie on a line, as ratings do, have one contrast that is not noise.
    """
    between = coefficients.T @ scores * root * root[:, None]
    signal, contrasts = np.linalg.eigh((between + between.T) / 2)
    covariance = (scores.T * share) @ scores * root * root[:, None]
    total = np.einsum("ij,ij->j", contrasts, covariance @ contrasts)
    signal = np.maximum(signal, 0)
    within = np.maximum(total - signal**2, total / 10) + 1e-6 * total.max() + 1e-300
    return (contrasts * (signal / within)) @ contrasts.T * root[:, None] / root


def shares_of(probs: Array, weights: Array) -> Array:
    """The classes' shares, with half a row more of each."""
    counts = weights @ probs * (np.count_nonzero(weights) / max(weights.sum(), 1e-300)) + 0.5
    return counts / counts.sum()


def calibrate(scores: Array, probs: Array, weights: Array) -> tuple[float, Array]:
    """Fit one scale for the scores and an intercept for each class, by Newton's method."""
    shares, share = shares_of(probs, weights), weights / weights.sum()
    unit = np.sqrt(share @ _dots(scores, scores) / len(shares)) + 1e-30
    scores, pull = scores / unit, 0.5 / np.count_nonzero(weights)
    observed = np.append(share @ probs, share @ _dots(probs, scores))
    start = np.append(np.log(shares), 0.0)
    point, step, values = start, 0 * start, [np.inf]
    for _ in range(_NEWTON_STEPS):
        trial = point + step
        guess, normaliser = softmax_with_normaliser(trial[-1] * scores + trial[:-1])
        value = share @ normaliser - observed @ trial + pull * np.sum((trial - start) ** 2) / 2
        if value > values[-1]:
            step = step / 3
            continue
        point = trial
        values.append(value)
        mean = _dots(guess, scores)
        tilted, expected = guess * (scores - mean[:, None]), share @ guess
        gradient = np.append(expected, share @ mean) - observed + pull * (point - start)
        hessian = np.diag(np.append(expected, share @ _dots(tilted, scores)) + pull)
        hessian[:-1, :-1] -= (guess.T * share) @ guess
        hessian[-1, :-1] = hessian[:-1, -1] = share @ tilted
        step = -np.linalg.solve(hessian, gradient)
        if -step @ gradient <= _SETTLED * (values[1] - value):
            point = point + step
            break
    return (float(point[-1] / unit), point[:-1]) if point[-1] > 0 else (0.0, start[:-1])


def _dots(first: Array, second: Array) -> Array:
    return np.einsum("rc,rc->r", first, second)
