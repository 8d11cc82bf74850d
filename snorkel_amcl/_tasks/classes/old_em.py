"""Expectation maximisation, for both models of the votes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..._data.design import Design
from ..._estimate import constants
from ..._utils.arrays import Array, softmax
from ..._utils.progress import tick

_MOST_PASSES = 12


@dataclass(frozen=True, eq=False)
class Fitted:
    weights: Array  # On the cells.
    probs: Array  # The posterior of the rows.
    seen: Array  # On the cells: the counts that those imply.


def maximise(
    rows: Design,
    counts: Array,
    logits: Array,
    step: Callable[[Array], Array],
    most: int = _MOST_PASSES,
) -> Fitted:
    """Alternate from `logits`, with a `step` from the cells' counts to their weights.

    It stops once the rows of each class change by less than sampling error. Going on would fit
    noise, and drift from the votes along what they cannot tell apart.
    """
    settled, rows = constants.SETTLED / np.sqrt(rows.size), rows.quick
    probs, counts = softmax(logits.astype(rows.matrix.dtype)), counts.astype(rows.matrix.dtype)
    seen = rows.total(probs * counts[:, None])
    for _ in range(most):
        tick("estimating")
        weights = step(seen)
        probs, before = softmax(rows.spread(weights)), probs
        seen = rows.total(probs * counts[:, None])
        before -= probs
        moved = counts @ np.abs(before, out=before) / (seen[rows.cells.balance] + 1)
        if moved.sum() / len(moved) < settled:
            break
    return Fitted(weights, probs, seen)
