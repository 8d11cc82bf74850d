"""Whether the features know anything that the votes do not."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from ..._data.design import Design
from ..._utils.arrays import Array
from . import constants
from .regression import Regression, regress, shares_of
from .space import Space

_LEAST_REPEATS = 20  # Fewer rows than this give no variance to judge by.
_FLIPS = 6  # Draws of random signs.


def regress_with_worth(
    taught: Space, probs: Array, weights: Array, rows: Design, space: Space
) -> tuple[Regression, float]:
    """Regress labels on the points of `taught`, and say from 0 to 1 what that is worth on `rows`.

    Noise gets 0, as do copies of the votes, and the two side by side. `space` holds `rows`.
    """
    found = regress(taught, probs, weights)
    if not (beyond_chance := rise(found.significance, constants.SIGNIFICANCE)):
        return found, 0.0
    # Each row's product with the classes' centroids. Random signs show what chance adds to it.
    share = weights / weights.sum()
    centroids = (probs - share @ probs) / np.sqrt(shares_of(probs, weights)) * share[:, None]
    signs = np.random.default_rng(0).choice([-1, 1], (len(share), _FLIPS))
    signs = signs * np.sqrt(constants.CHANCE_MARGIN / _FLIPS)
    table = np.hstack([centroids, signs * np.linalg.norm(centroids, axis=1, keepdims=True)])
    scores = space.times(taught.total(table))
    if taught is space:  # Each row is left out of its own score.
        scores = scores - space.points.squared_norms[:, None] * table
    novelty = _novelty(rows, scores, probs.shape[1])
    return found, beyond_chance * rise(novelty, constants.NOVELTY)


def rise(value: float, between: tuple[float, float]) -> float:
    """0 up to the first number, 1 from the second, and linear between them."""
    return float(np.interp(value, between, (0, 1)))


def _novelty(rows: Design, scores: Array, n_classes: int) -> float:
    """The scores' variance among rows with the same votes, as a share of their whole variance.

    Columns past the classes' hold noise, whose variance is taken off both. The share is taken among
    the silent rows too, where features that repeat the rules are all alike.
    """
    first, pattern = rows.patterns
    counts = rows.weights * max(len(rows) / rows.weights.sum(), 1)
    members = sp.csc_array((counts, pattern, np.arange(len(rows) + 1)), (len(first), len(rows)))
    sizes = np.bincount(pattern, counts)
    signs = np.where(np.arange(scores.shape[1]) < n_classes, 1.0, -1.0)
    within = members @ ((scores - (members @ scores / sizes[:, None])[pattern]) ** 2 @ signs)
    # A sampled row stands for others that differ from it, so only counted weights are repeats.
    repeats = np.bincount(pattern, np.where(rows.noise > 0, 1, counts)) - 1
    whole = rows.share @ (scores - rows.share @ scores) ** 2 @ signs
    if whole <= 0:
        return 0.0
    shares = [
        within[chosen].sum() / (sizes * repeats / (repeats + 1))[chosen].sum() / whole
        for chosen in (repeats > 0, rows.silent[first] > 0)
        if repeats[chosen].sum() >= _LEAST_REPEATS
    ]
    return min(shares, default=1.0)
