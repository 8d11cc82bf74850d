"""Move a predictor's intercept to match what is known of the classes' shares."""

from __future__ import annotations

from itertools import islice

import numpy as np

from .._data.design import Design
from .._utils.arrays import Array, by_column, softmax, softmax_with_normaliser
from .._utils.descent import descend

_MOST_STEPS = 60
_CLOSE = 1e-5  # Relative to each share. `meet_exactly` mends what is left.
_SHIFT_SPREAD = 0.7  # The prior standard deviation of a shift that class counts ask for.


def shift_to_balance(rows: Design, weights: Array, balance: Array) -> Array:
    """The same weights, with the intercept at which the mean probabilities are `balance`."""
    return _shifted(rows, weights, balance, np.zeros(len(balance)))


def shift_toward_counts(rows: Design, weights: Array, counts: Array) -> Array:
    """The likeliest intercept, given the counts of the classes in a random sample.

    The shares of a confident predictor hardly depend on its intercept, so a sample's noise must
    not be matched by a large shift.
    """
    probs = softmax(rows.spread(weights))
    shares = (counts + 0.5) / (counts + 0.5).sum()
    response = rows.share @ (probs * (1 - probs)) + 1e-9
    noise = shares * (1 - shares) / counts.sum()
    return _shifted(rows, weights, shares, noise / (response * _SHIFT_SPREAD**2))


def meet_exactly(rows: Design, probs: Array, balance: Array) -> Array:
    """Mix every row with one distribution, as little as it takes for the shares to be `balance`."""
    shares = rows.share @ probs
    kept = (balance / np.maximum(shares, balance)).min()
    return kept * probs + np.maximum(balance - kept * shares, 0)


def _shifted(rows: Design, weights: Array, shares: Array, stiffness: Array) -> Array:
    """Shift until each class's share falls short of `shares` by `stiffness` times its shift."""
    logits = by_column(rows.spread(weights))

    def objective(shift: Array) -> tuple[float, Array]:
        probs, normaliser = softmax_with_normaliser(logits + shift)
        value = rows.share @ normaliser - shares @ shift + stiffness @ shift**2 / 2
        return value, rows.share @ probs - shares + stiffness * shift

    start = np.log(shares / (rows.share @ softmax(logits) + 1e-6 * shares)) * (stiffness == 0)
    for here in islice(descend(objective, start, shares / 2 + stiffness), _MOST_STEPS):
        if (np.abs(here.gradient) < _CLOSE * shares).all():
            break
    shifted = weights.copy()
    shifted[rows.cells.balance] += here.point
    return shifted
