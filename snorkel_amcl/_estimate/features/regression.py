"""Learn soft labels from the features, and measure on left-out rows what that is worth."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._utils.arrays import Array, by_column, softmax_with_normaliser
from . import constants

_NEWTON_STEPS = 8


def shares_of(probs: Array, weights: Array) -> Array:
    """The classes' shares, with half a row more of each."""
    counts = weights @ probs * (np.count_nonzero(weights) / max(weights.sum(), 1e-300)) + 0.5
    return counts / counts.sum()


def residuals(probs: Array, weights: Array) -> Array:
    """Each row's coefficient in the classes' centroids. Rare classes count more."""
    mean = weights @ probs / weights.sum()
    emphasis = shares_of(probs, weights) ** -constants.EVEN
    return (probs - mean) * emphasis * (weights / weights.sum())[:, None]


@dataclass(frozen=True, eq=False)
class Calibration:
    """`scale * scores + intercept` is each class's log-likelihood ratio."""

    scale: float
    intercept: Array
    gain: float  # The mean log-likelihood that the scores add to the classes' shares.


def calibrate(scores: Array, probs: Array, weights: Array) -> Calibration:
    """The multinomial regression of soft labels on one score for each class, by Newton's method."""
    seen = np.flatnonzero(weights)
    scores, probs, weights = by_column(scores[seen]), probs[seen], weights[seen] / weights.sum()
    shares, pull = shares_of(probs, weights), 0.5 / len(seen)
    unit = np.sqrt(weights @ np.einsum("rc,rc->r", scores, scores) / len(shares)) + 1e-30
    scores = scores / unit
    target = np.append(weights @ probs, weights @ np.einsum("rc,rc->r", probs, scores))
    start = np.append(np.log(shares), 0.0)
    point, step, best, first = start, 0 * start, np.inf, 0.0
    for number in range(_NEWTON_STEPS):
        trial = point + step
        guess, normaliser = softmax_with_normaliser(trial[-1] * scores + trial[:-1])
        value = weights @ normaliser - target @ trial + pull * (trial - start) @ (trial - start) / 2
        if value > best:
            step = step / 3
            continue
        point, best, first = trial, value, first if number else value
        mean = np.einsum("rc,rc->r", guess, scores)
        tilted, weighted = guess * (scores - mean[:, None]), guess.T * weights
        gradient = np.append(weights @ guess, weights @ mean) - target + pull * (point - start)
        hessian = np.diag(
            np.append(weights @ guess, weights @ np.einsum("rc,rc->r", tilted, scores)) + pull
        )
        hessian[:-1, :-1] -= weighted @ guess
        hessian[-1, :-1] = hessian[:-1, -1] = weights @ tilted
        step = -np.linalg.solve(hessian, gradient)
        if -step @ gradient < 2e-3 * (first - best):
            point = point + step
            break
    if point[-1] <= 0:
        return Calibration(0.0, 0 * shares, 0.0)
    return Calibration(point[-1] / unit, point[:-1] - start[:-1], first - best)
