"""Move an estimate's intercept toward what is known of the classes' shares."""

from __future__ import annotations

import numpy as np

from .._data.design import Design
from .._utils.arrays import Array, by_column, softmax, softmax_with_normaliser
from .optimiser import minimise

_CLASS_SPREAD = 0.5  # The prior standard deviation of a class's shift, in logits.
_SILENT_SHIFT = 2.0  # Rows with no vote move this many times as far as the others.


def shift_to_balance(
    rows: Design, weights: Array, balance: Array, offset: Array | float = 0.0
) -> Array:
    """The weights with the likeliest intercept, if the rows are drawn with these class shares.

    `offset` is whatever else the rows' logits hold.
    """
    return _shifted(rows, weights, balance, rows.size, offset)


def shift_toward_counts(
    rows: Design, weights: Array, counts: Array, offset: Array | float = 0.0
) -> Array:
    """The same, given how many rows of each class a random sample has."""
    shares = (counts + 0.5) / (counts + 0.5).sum()
    return _shifted(rows, weights, shares, 1 / (1 / counts.sum() + 1 / rows.size), offset)


def _shifted(
    rows: Design, weights: Array, shares: Array, size: float, offset: Array | float
) -> Array:
    """Shift until the mean probabilities are as near to `shares` as `size` rows would come.

    The shares of a confident estimate hardly depend on its intercept, so sampling noise must not
    be met by a large shift. Least is known of the rows with no vote, so they move most.
    """
    logits = by_column(rows.spread(weights) + offset)
    pliancy = 1 + (_SILENT_SHIFT - 1) * rows.silent
    probs = softmax(logits)
    response = (rows.share * pliancy) @ (probs * (1 - probs)) + 1e-9
    stiffness = shares * (1 - shares) / size / (response * _CLASS_SPREAD**2)

    def objective(shift: Array) -> tuple[float, Array]:
        probs, normaliser = softmax_with_normaliser(logits + np.outer(shift, pliancy).T)
        value = rows.share @ (normaliser / pliancy) - shares @ shift + stiffness @ shift**2 / 2
        return value, rows.share @ probs - shares + stiffness * shift

    curvature = response + shares / 4 + stiffness
    shift = minimise(
        objective, np.zeros(len(shares)), curvature, tolerance=1e-4 * shares.min() ** 0.5
    )
    shifted = weights.copy()
    shifted[rows.cells.balance] += shift
    shifted[rows.cells.silence] += (_SILENT_SHIFT - 1) * shift
    return shifted
