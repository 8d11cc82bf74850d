"""Whether the features know anything that the votes do not."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from ..._data.columns import SILENT
from ..._data.design import Design
from ..._utils.arrays import Array
from . import constants
from .regression import Regression
from .space import Space

_LEAST_REPEATS = 20  # Fewer rows than this give no variance to judge by.


def worth_of(found: Regression, rows: Design, space: Space) -> float:
    """From 0 to 1: the weight that a regression earns. Noise and copies of the votes get 0."""
    beyond_chance = rise(found.significance, constants.SIGNIFICANCE)
    if not beyond_chance:
        return 0.0
    return beyond_chance * rise(_novelty(rows, space.times(found.slopes)), constants.NOVELTY)


def rise(value: float, between: tuple[float, float]) -> float:
    """0 up to the first number, 1 from the second, and linear between them."""
    return float(np.interp(value, between, (0, 1)))


def silent_rows(rows: Design) -> Array:
    picked = np.zeros(rows.matrix.shape[1])
    picked[SILENT] = 1
    return rows.operand @ picked > 0


def _novelty(rows: Design, scores: Array) -> float:
    """The scores' variance among rows with the same votes, as a share of their whole variance.

    It is taken among the silent rows too, where features that repeat the rules are all alike.
    """
    first, pattern = rows.patterns
    counts = rows.weights * max(len(rows) / rows.weights.sum(), 1)
    members = sp.csc_array((counts, pattern, np.arange(len(rows) + 1)), (len(first), len(rows)))
    sizes = np.bincount(pattern, counts)
    deviations = scores - (members @ scores / sizes[:, None])[pattern]
    within = members @ np.einsum("rc,rc->r", deviations, deviations)
    # A sampled row stands for others that differ from it, so only counted weights are repeats.
    repeats = np.bincount(pattern, np.where(rows.noise > 0, 1, counts)) - 1
    whole = np.sum(rows.share @ (scores - rows.share @ scores) ** 2) + 1e-300
    shares = [
        within[chosen].sum() / (sizes * repeats / (repeats + 1))[chosen].sum() / whole
        for chosen in (repeats > 0, silent_rows(rows)[first])
        if repeats[chosen].sum() >= _LEAST_REPEATS
    ]
    return min(shares, default=1.0)
