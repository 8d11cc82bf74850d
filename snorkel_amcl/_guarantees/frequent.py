"""What the labels of a frequent row say about its unlabeled copies."""

from __future__ import annotations

import numpy as np

from .._data.distinct import group, label_keys
from .._utils.arrays import Array
from .hypergeometric import far_lower_tail, largest_kept
from .pool import Pool


def pinned_labels(pool: Pool, level: float) -> tuple[Array, Array]:
    """Labeled rows, and for each a number of unlabeled copies that have its label, at least.

    All the numbers hold together, except with probability `level`. Every distinct row of the pool
    has a part of that in proportion to its frequency, split evenly among the classes.
    """
    labeled, n_classes = pool.labeled, pool.reader.layout.classes.count
    pairs, pair = group(labeled.keys + label_keys(labeled.labels))
    row = group(labeled.keys)[1]
    total = pool.frequency(labeled.keys[pairs])
    agreeing, drawn = np.bincount(pair)[total > 0], np.bincount(row)[row[pairs]][total > 0]
    pairs, total = pairs[total > 0], total[total > 0]
    own_level = level * total / (len(labeled) + pool.n_unlabeled) / n_classes

    def rejects(others: Array) -> Array:
        """Whether so many unlabeled copies cannot have other labels."""
        seen = drawn - agreeing
        return far_lower_tail(seen, drawn, seen + others, total) <= own_level

    pinned = total - drawn - largest_kept(rejects, total - drawn)
    return pairs[pinned > 0], pinned[pinned > 0]
