"""Move an estimate's intercept toward what is known of the classes' shares."""

from __future__ import annotations

from itertools import islice

import numpy as np

from .._data.columns import SILENT
from .._data.design import Design
from .._utils.arrays import Array, by_column, softmax, softmax_with_normaliser
from .._utils.descent import descend
from . import constants

_MOST_STEPS = 60
_CLOSE = 1e-4  # Relative to each share.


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


def silent_shares(rows: Design, weights: Array, labeled: Design) -> Array:
    """The classes' shares among the rows with no vote, from labeled rows that were picked by class.

    Those show how many silent rows a class has for each that has a vote, if the votes find the
    class. The other classes share what is left.
    """
    n_classes, spoke = rows.cells.n_classes, 1 - labeled.silent
    found = labeled.spread(weights).argmax(axis=1) == labeled.labels
    right, voted, every = (
        np.bincount(labeled.labels, labeled.weights * part, n_classes)
        for part in (spoke * found, spoke, 1)
    )
    known = 2 * right > voted + constants.RULE_VOTES
    with_votes = (rows.share * (1 - rows.silent)) @ softmax(rows.spread(weights))
    silent, heard = every - voted + 0.5, voted + 0.5
    # Rounded up by a standard error, so that noise does not hand the rows to a class with no label.
    odds = silent / heard * np.exp(np.sqrt(1 / silent + 1 / heard))
    shares = known * with_votes * odds / rows.mass[SILENT]
    left = max(1 - shares.sum(), constants.NEGLIGIBLE) / max(int((~known).sum()), 1)
    shares = np.where(known, shares, left) + 1e-12
    return shares / shares.sum()


def _shifted(
    rows: Design, weights: Array, shares: Array, size: float, offset: Array | float
) -> Array:
    """Shift until the mean probabilities are as near to `shares` as `size` rows would come.

    The shares of a confident estimate hardly depend on its intercept, so sampling noise must not
    be met by a large shift. Least is known of the rows with no vote, so they move most.
    """
    logits = by_column(rows.spread(weights) + offset)
    pliancy = 1 + (constants.SILENT_SHIFT - 1) * rows.silent
    probs = softmax(logits)
    response = (rows.share * pliancy) @ (probs * (1 - probs)) + 1e-9
    stiffness = shares * (1 - shares) / size / (response * constants.CLASS_SPREAD**2)

    def objective(shift: Array) -> tuple[float, Array]:
        probs, normaliser = softmax_with_normaliser(logits + np.outer(shift, pliancy).T)
        value = rows.share @ (normaliser / pliancy) - shares @ shift + stiffness @ shift**2 / 2
        return value, rows.share @ probs - shares + stiffness * shift

    steps = descend(objective, np.zeros(len(shares)), response + shares / 4 + stiffness)
    for here in islice(steps, _MOST_STEPS):
        if (np.abs(here.gradient) < _CLOSE * shares).all():
            break
    shifted = weights.copy()
    shifted[rows.cells.balance] += here.point
    shifted[rows.cells.silence] += (constants.SILENT_SHIFT - 1) * here.point
    return shifted
