"""Raters who give a probability for each rating."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._utils.arrays import Array, Sparse
from . import constants


@dataclass(frozen=True, eq=False)
class Soft:
    values: Array  # What each column counts for in its rater's rating: for a vote, the rating.
    softness: float = 0.0  # From 0 for votes, to 1 where probabilities are too flat to count.
    graded: float = 1.0  # From 0 to 1: how far doubt goes to the ratings next to the likeliest.

    @classmethod
    def of(cls, matrix: Sparse, counts: Array, rater: Array, rating: Array, n_classes: int) -> Soft:
        """From weighted rows on the raters' columns, and each column's rater and rating.

        The mean of probabilities shrinks to the middle of the scale, the more so the flatter they
        are. So it is stretched by each rater's regression of the likeliest rating on that mean.
        """
        entries = matrix.sorted_indices().tocoo()
        probs, by, said = entries.data, rater[entries.col], rating[entries.col]
        starts = np.flatnonzero(np.diff(entries.row, prepend=-1) | np.diff(by, prepend=-1))
        sizes, by, counts = np.diff(starts, append=len(by)), by[starts], counts[entries.row[starts]]

        def total(values: Array) -> Array:
            return np.add.reduceat(values, starts, dtype=float)

        def average(values: Array) -> Array:
            return np.bincount(by, counts * values) / np.bincount(by, counts)

        highest = np.maximum.reduceat(probs, starts)
        top = probs == np.repeat(highest, sizes)
        mean, mode = total(probs * said), total(top * said) / total(top)
        middle = average(mean)
        spread = mean - middle[by]
        stretch = (average(spread * mode) + 1e-6) / (average(spread**2) + 1e-6)
        values = average(mode)[rater] + stretch[rater] * (rating - middle[rater])

        # The squared distance from the likeliest rating, and what even doubt would give.
        last, doubt = n_classes - 1, counts * (1 - highest)
        even = (n_classes * (mode - last / 2) ** 2 + n_classes * (n_classes**2 - 1) / 12) / last
        found = counts @ total(probs * (said - np.repeat(mode, sizes)) ** 2)
        graded = (1 - found / max(doubt @ even, 1e-12)) / constants.GRADED
        softness = doubt.sum() / counts.sum() / constants.SOFT
        return cls(values, min(softness, 1.0), float(np.clip(graded, 0, 1)))
