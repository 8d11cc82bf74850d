"""The labeled and the unlabeled rows, and a sample of both that cannot tell them apart."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from .._data.distinct import Rows, distinct_rows, group, merge, read_matrix
from .._data.layout import Layout
from .._data.reader import Reader
from .._data.sampling import MOST_BUCKET_BITS, gather, settle, take_census
from .._inputs.labels import read_labels
from .._utils.arrays import Array
from .._utils.limits import MAX_TABLE, check_size

_CHUNK = 1 << 20  # Unlabeled rows that are merged at a time.


@dataclass(frozen=True, eq=False)
class Pool:
    reader: Reader  # Of `L`.
    keys: Array  # Of each row of `L`.
    unlabeled: Array  # Whether each row of `L` is.
    labeled_reader: Reader
    labeled_at: Array  # The labeled rows' positions there, in the order of `labeled`.
    labeled: Rows  # Not merged; sorted by content and label, whatever order they came in.
    sample: Rows  # Depends on the pooled votes alone, and not on which rows are labeled.

    @property
    def n_unlabeled(self) -> int:
        return int(np.count_nonzero(self.unlabeled))

    @property
    def distinct_labeled(self) -> Rows:
        """The labeled rows as a fit holds them."""
        return distinct_rows(self.labeled_reader, self.labeled_at, labels=self.labeled.labels)

    def frequency(self, keys: Array) -> Array:
        """How often each row occurs in the pool, or 0 if it is too rare to have been counted."""
        sample = self.sample
        at = np.searchsorted(sample.keys, keys) % len(sample)
        return sample.weights[at] * ((sample.keys[at] == keys) & (sample.noise[at] == 0))

    def merged_unlabeled(self) -> Iterator[tuple[Array, Array]]:
        """Positions in `L` and how many equal rows each stands for, a chunk at a time."""
        for start in range(0, len(self.keys), _CHUNK):
            rows = start + np.flatnonzero(self.unlabeled[start : start + _CHUNK])
            first, inverse = group(self.keys[rows])
            order = np.argsort(first)
            if len(rows):
                yield rows[first[order]], np.bincount(inverse)[order].astype(float)


def read_pool(layout: Layout, L: Any, L_dev: Any, Y_dev: Any, Y: Any) -> Pool:
    """Read the arguments of `certify`."""
    if (L_dev is None) != (Y_dev is None) or (Y is None) == (Y_dev is None):
        given = [
            name for name, x in (("L_dev", L_dev), ("Y_dev", Y_dev), ("Y", Y)) if x is not None
        ]
        raise ValueError(
            f"certify got {' and '.join(given) or 'no labels'}, but it needs one labeled sample "
            "with its votes: call certify(L, L_dev, Y_dev), or certify(L, Y=y) with -1 in y on "
            "the unlabeled rows."
        )
    reader = Reader(L, layout, "L")
    inside = Y is not None
    labeled_reader, name = (reader, "Y") if inside else (Reader(L_dev, layout, "L_dev"), "Y_dev")
    labels = read_labels(Y if inside else Y_dev, layout.classes, name, labeled_reader)
    known = np.flatnonzero(labels >= 0)
    unlabeled = labels < 0 if inside else np.ones(reader.n_rows, bool)
    n_unlabeled = int(np.count_nonzero(unlabeled))
    _check_counts(len(known), n_unlabeled, layout, name)

    parts = [(reader, None)] if inside else [(reader, None), (labeled_reader, 1.0 * (labels >= 0))]
    bits = min((len(known) + n_unlabeled).bit_length(), MOST_BUCKET_BITS)
    censuses, keys = zip(*(take_census(*part, bits) for part in parts), strict=True)
    census = reduce(add, censuses)
    gathered = [gather(*part, census, own) for part, own in zip(parts, keys, strict=True)]
    sample = settle(merge(gathered), census, layout.classes.count)

    known = known[np.lexsort((labels[known], keys[-1][known]))]
    matrix, ones = read_matrix(labeled_reader, known), np.ones(len(known))
    labeled = Rows(keys[-1][known], matrix, ones, 0 * ones, labels[known])
    return Pool(reader, keys[0], unlabeled, labeled_reader, known, labeled, sample)


def _check_counts(n_labeled: int, n_unlabeled: int, layout: Layout, name: str) -> None:
    if not n_labeled:
        raise ValueError(
            f"{name} holds no label, but a certificate needs some. Label a random sample of the "
            "rows; a hundred is a good start."
        )
    if not n_unlabeled:
        raise ValueError(
            "L has no unlabeled row, so there is nothing to bound. Pass the rows whose labels are "
            "unknown too, or call score to measure the error on labeled rows."
        )
    remedy = "Certify on a random part of the labeled rows."
    check_size(n_labeled * layout.classes.count, MAX_TABLE // 4, "labels x classes", remedy)
