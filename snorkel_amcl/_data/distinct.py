"""Distinct rows with weights, which merge in any order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._tasks.features.weights import stack_features
from .._utils.arrays import Array, Matrix, Sparse, scramble
from .block import Block
from .columns import N_SHARED
from .reader import Reader


@dataclass(frozen=True, eq=False)
class Rows:
    """Distinct rows, in the order of their keys. Rows differ if `labels` or `picked` do."""

    keys: Array  # A hash of each row's content.
    matrix: Sparse  # CSR, (rows, the layout's columns).
    weights: Array  # How many rows of the data each stands for.
    noise: Array  # The variance of each weight that is due to sampling; 0 if it is a count.
    labels: Array  # -1 on unlabeled rows.
    features: Matrix | None = None  # (rows, features), dense or CSR. May be None with no rows.
    picked: Any = None  # Each row's `Picked` code, as int8. Left out, all are undeclared.

    def __post_init__(self) -> None:
        if self.picked is None:
            object.__setattr__(self, "picked", np.zeros(len(self), np.int8))

    @classmethod
    def counted(cls, keys: Array, matrix: Sparse, counts: Array, features: Matrix = None) -> Rows:
        """Unlabeled rows whose weights are exact."""
        return cls(keys, matrix, counts, np.zeros(len(keys)), np.full(len(keys), -1), features)

    @staticmethod
    @lru_cache(maxsize=1)
    def none(n_columns: int) -> Rows:
        return Rows.counted(np.zeros(0, np.uint64), sp.csr_array((0, n_columns)), np.zeros(0))

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, at: Array) -> Rows:
        weights, noise, labels = self.weights[at], self.noise[at], self.labels[at]
        features = None if self.features is None else self.features[at]
        return Rows(
            self.keys[at], self.matrix[at], weights, noise, labels, features, self.picked[at]
        )

    def widened(self, n_columns: int) -> Rows:
        """The same rows in a layout to which sources were added."""
        old = self.matrix
        shared = old.indices >= old.shape[1] - N_SHARED  # These columns stay the last.
        entries = old.data, old.indices + shared * (n_columns - old.shape[1]), old.indptr
        return replace(self, matrix=sp.csr_array(entries, (len(self), n_columns)))

    def without_labels(self) -> Rows:
        keys = self.keys - label_keys(self.labels, self.picked)
        return replace(self, keys=keys, labels=np.full(len(self), -1), picked=None).distinct()

    def distinct(self) -> Rows:
        """The same with equal rows as one, and without those of no weight."""
        first, numbers = group(self.keys)
        weights, noise = (_sums(x, numbers, len(first)) for x in (self.weights, self.noise))
        kept = weights > 0
        return replace(self.take(first[kept]), weights=weights[kept], noise=noise[kept])


def label_keys(labels: Array, picked: Array | int = 0) -> Array:
    """What a label and its `Picked` code add to a row's key: nothing if they are -1 and 0."""
    return scramble((((labels.astype(np.int64) + 1) << 32) + picked).view(np.uint64))


def row_keys(reader: Reader, rows: Array | None = None) -> Array:
    """The key of every row, or of the chosen `rows`."""
    return np.concatenate(list(reader.map(lambda block, _: block.keys(), rows)))


def group(keys: Array) -> tuple[Array, Array]:
    """One position for each distinct key, in key order, and each key's number among those."""
    # NumPy sorts several times as fast as it argsorts, so each key carries its position in its
    # lowest bits. In the rare case that two keys differ only there, a second sort is needed.
    positions = np.uint64((1 << len(keys).bit_length()) - 1)
    marked = keys & ~positions | np.arange(len(keys), dtype=np.uint64)
    marked.sort()
    order = (marked & positions).view(np.int64)
    ordered = keys.take(order)
    if (ordered[1:] < ordered[:-1]).any():
        order = order[np.argsort(ordered, kind="stable")]
        ordered = keys.take(order)
    opens = np.ones(len(keys), bool)
    opens[1:] = ordered[1:] != ordered[:-1]
    numbers = np.empty(len(keys), np.int64)
    numbers[order] = np.cumsum(opens) - 1
    return order[opens], numbers


def read_matrix(reader: Reader, rows: Array | None = None) -> Sparse:
    """Every row, or the chosen `rows`, as a CSR matrix over the layout's columns."""
    return stack(list(reader.map(lambda block, _: block.matrix(), rows)))


def read_rows(reader: Reader, rows: Array | None = None) -> tuple[Sparse, Matrix | None]:
    """The same as `read_matrix`, and those rows' features."""
    read = reader.map(lambda block, _: (block.matrix(), block.features), rows)
    matrices, features = zip(*read, strict=True)
    return stack(matrices), stack_features(features) if reader.layout.features else None


def distinct_rows(
    reader: Reader,
    rows: Array | None = None,
    weights: Array | None = None,
    labels: Array | None = None,
    keys: Array | None = None,
    picked: Array | None = None,
) -> Rows:
    """Count every row, or the chosen `rows`. The other arrays have one entry for each of those."""
    keys = row_keys(reader, rows) if keys is None else keys
    if labels is not None:
        keys = keys + label_keys(labels, 0 if picked is None else picked)
    first, numbers = group(keys)
    totals = _sums(weights, numbers, len(first))
    first, totals = first[totals > 0], totals[totals > 0]
    matrix, features = read_rows(reader, first if rows is None else rows[first])
    found = Rows.counted(keys[first], matrix, totals, features)
    if labels is None:
        return found
    return replace(found, labels=labels[first], picked=None if picked is None else picked[first])


def counted_by_number(reader: Reader, weights: Array | None, first: Block) -> Rows:
    """The same as `distinct_rows` in one quick pass, if rows like the `first` have numbers."""
    totals = np.zeros(first.n_numbers)
    for span, numbers in reader.map(lambda block, span: (span, block.numbers())):
        np.add.at(totals, numbers, 1.0 if weights is None else weights[span])
    seen = np.flatnonzero(totals > 0)
    keys = first.numbered(seen).keys()
    order = np.argsort(keys)
    return Rows.counted(keys[order], first.numbered(seen[order]).matrix(), totals[seen[order]])


def counted_at_once(reader: Reader, weights: Array | None) -> Rows:
    """The same in one pass that holds every row, for rows that have few votes and no features."""
    keys, matrices = zip(*reader.map(lambda block, _: (block.keys(), block.matrix())), strict=True)
    counts = np.ones(reader.n_rows) if weights is None else weights
    return Rows.counted(np.concatenate(keys), stack(matrices), counts).distinct()


def merge(parts: Sequence[Rows]) -> Rows:
    """The distinct rows of all the parts together."""
    if sum(len(part) > 0 for part in parts) < 2:
        return max(parts, key=len)
    keys, weights, noise, labels, picked = (
        np.concatenate([getattr(part, field) for part in parts])
        for field in ("keys", "weights", "noise", "labels", "picked")
    )
    matrix = stack([part.matrix for part in parts])
    features = stack_features([part.features for part in parts])
    return Rows(keys, matrix, weights, noise, labels, features, picked).distinct()


def _sums(weights: Array | None, numbers: Array, count: int) -> Array:
    return np.bincount(numbers, weights, count).astype(float, copy=False)


def stack(matrices: Sequence[Sparse]) -> Sparse:
    return matrices[0] if len(matrices) == 1 else sp.vstack(matrices, format="csr")
