"""The model for rows that no source has seen: a logistic regression on the estimate's labels."""

from __future__ import annotations

from itertools import islice

import numpy as np

from ..._utils.arrays import Array, softmax_with_normaliser
from ..._utils.descent import descend
from . import constants
from .regression import regress, shares_of
from .space import Space


def fit_end_model(space: Space, probs: Array, weights: Array) -> tuple[Array, Array]:
    """Slopes and an intercept. They start from the discriminant, and stop early."""
    start, shares = regress(space, probs, weights), shares_of(probs, weights)
    intercept = start.intercept + np.log(shares)
    if start.significance < constants.SIGNIFICANCE[0]:
        return start.slopes, intercept
    share = weights / weights.sum()
    offset = space.times(start.slopes) + intercept

    def split(point: Array) -> tuple[Array, Array]:
        table = point.reshape(-1, len(shares))
        return space.precision.times(table[:-1], 0.5), table[-1]

    def objective(point: Array) -> tuple[float, Array]:
        slopes, shift = split(point)
        logits = offset + space.times(slopes) + shift
        guess, normaliser = softmax_with_normaliser(logits)
        errors = (guess - probs) * share[:, None]
        gradient = np.vstack([space.precision.times(space.total(errors), 0.5), errors.sum(axis=0)])
        value = share @ (normaliser - np.einsum("rc,rc->r", logits, probs))
        pull = constants.END_RIDGE / len(share) * point
        return value + pull @ point / 2, gradient.ravel() + pull

    curvature = np.outer(
        np.append(np.full(len(start.slopes), constants.RIDGE), 1), shares / 2
    ).ravel()
    steps = descend(
        objective, np.zeros(len(curvature)), curvature + constants.END_RIDGE / len(share)
    )
    *_, here = islice(steps, constants.END_STEPS + 1)
    slopes, shift = split(here.point)
    return start.slopes + slopes, intercept + shift
