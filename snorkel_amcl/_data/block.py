"""A block of checked rows, and the ways to look at it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from .._tasks.features.weights import feature_keys
from .._utils.arrays import Array, Matrix, Sparse, scramble
from .columns import CONSTANT, N_SHARED, OWN, SILENT
from .layout import Layout

_FEW_CLASSES = 12  # Up to here, one comparison for each class beats listing the votes.
_MOST_NUMBERS = 1 << 16  # `as_digits` gives 16 bits.
_REPEATS = 4  # From this many rows for each possible one, it pays to treat each possible one once.


@dataclass(frozen=True, eq=False)
class Block:
    """Rows in the compact form that they were read in, with their place in the layout."""

    layout: Layout
    n_rows: int
    # Codes of shape (sources, rows), dense or CSC, and each of those sources' first column.
    votes: list[tuple[Matrix, Array]]
    # Values of shape (rows, columns), dense or CSR with no stored zero, and those columns.
    scores: list[tuple[Matrix, Array]]
    features: Matrix | None = None  # (rows, features), dense or CSR.

    @property
    def features_only(self) -> bool:
        """Whether no source has seen these rows, which is not the same as all abstaining."""
        return not self.votes and not self.scores

    def keys(self) -> Array:
        """A 64-bit hash of each row's content."""
        salts, keys = self.layout.salts, np.zeros(self.n_rows, np.uint64)
        for codes, starts in self.votes:
            if isinstance(codes, np.ndarray):
                keys += np.einsum("sr,s->r", codes, salts[starts])
            else:
                keys += codes.T @ salts[starts]
        for values, columns in self.scores:
            if isinstance(values, np.ndarray):
                keys += np.einsum("rc,c->r", scramble(values.view(np.uint64)), salts[columns])
            else:
                hashed = scramble(values.data.view(np.uint64)), values.indices, values.indptr
                keys += sp.csr_array(hashed, values.shape) @ salts[columns]
        return keys if self.features is None else keys + feature_keys(self.features)

    @property
    def has_only_sparse_votes(self) -> bool:
        sparse = all(sp.issparse(codes) for codes, _ in self.votes)
        return sparse and not self.scores and self.features is None

    # With few sources, a row's votes are the digits of one small number.

    @property
    def n_numbers(self) -> int:
        return (self.layout.classes.count + 1) ** len(self.votes[0][1])

    def repeats_among(self, n_rows: int) -> bool:
        """Whether rows like these have numbers, and far fewer than `n_rows` are possible."""
        plain = self._is_one_dense_table and self.features is None
        return plain and self.n_numbers <= min(n_rows / _REPEATS, _MOST_NUMBERS)

    def numbers(self) -> Array:
        return as_digits(self.votes[0][0], 1, self.layout.classes.count + 1)[0]

    def numbered(self, numbers: Array) -> Block:
        """The rows of the same sources that have these `numbers`."""
        (codes, starts), base = self.votes[0], np.uint16(self.layout.classes.count + 1)
        digits, rest = np.empty((len(codes), len(numbers)), codes.dtype), numbers.astype(np.uint16)
        for digit in digits[::-1]:
            higher = rest // base
            digit[:], rest = rest - higher * base, higher
        return Block(self.layout, len(numbers), [(digits, starts)], [])

    def voted(self) -> Array:
        """Whether any source speaks on each row."""
        voted = np.zeros(self.n_rows, bool)
        for codes, _ in self.votes:
            dense = isinstance(codes, np.ndarray)
            voted |= codes.any(axis=0) if dense else np.diff(codes.indptr) > 0
        for values, _ in self.scores:
            dense = isinstance(values, np.ndarray)
            voted |= (np.einsum("rc->r", values) if dense else np.diff(values.indptr)) > 0
        return voted

    def matrix(self) -> Sparse:
        """The rows as a CSR matrix over all the layout's columns."""
        if self._is_one_dense_table and (np.diff(self.votes[0][1]) > 0).all():
            return self._matrix_in_order(*self.votes[0])
        silent, every = np.flatnonzero(~self.voted()), np.arange(self.n_rows)
        pieces = list(self.entries())
        for rows, column in ((silent, self.layout.silent), (every, self.layout.constant)):
            pieces.append((rows, np.full(len(rows), column), np.ones(len(rows))))
        rows, columns, values = map(np.concatenate, zip(*pieces, strict=True))
        cells = rows.astype(np.int32), columns.astype(np.int32)
        return sp.csr_array((values, cells), shape=(self.n_rows, self.layout.n_columns))

    @property
    def _is_one_dense_table(self) -> bool:
        return len(self.votes) == 1 and not self.scores and isinstance(self.votes[0][0], np.ndarray)

    def _matrix_in_order(self, codes: Array, starts: Array) -> Sparse:
        """`matrix` for sources that come in the layout's order, whose entries need no sorting."""
        layout, spoken = self.layout, np.add.reduce(codes > 0, axis=0, dtype=np.int32)
        # One more than the column that each source uses, or 0; then the same for the shared ones.
        table = np.empty((len(codes) + N_SHARED, self.n_rows), np.min_scalar_type(layout.n_columns))
        table[OWN] = (codes + starts.astype(table.dtype)[:, None]) * (codes > 0)
        table[SILENT], table[CONSTANT] = (spoken == 0) * (layout.silent + 1), layout.constant + 1
        flat = table.T.ravel()
        columns = np.subtract(flat.take(np.flatnonzero(flat > 0)), 1, dtype=np.int32)
        ends = np.append(0, np.cumsum(np.maximum(spoken, 1) + 1)).astype(np.int32)
        shape = self.n_rows, layout.n_columns
        return sp.csr_array((np.ones(len(columns)), columns, ends), shape=shape)

    def entries(self) -> Iterator[tuple[Array, Array, Array]]:
        """The rows, columns and values of what the sources say, a table at a time."""
        for codes, starts in self.votes:
            yield vote_entries(codes, starts)
        for values, columns in self.scores:
            if isinstance(values, np.ndarray):
                rows, at = np.divmod(np.flatnonzero(values > 0), len(columns))
                yield rows, columns[at], values[rows, at]
            else:
                cells = values.tocoo()
                yield cells.row, columns[cells.col], cells.data

    def highest(self, factors: Array, least: float) -> Array:
        """Each row's highest value times its column's factor, and at least `least`."""
        highest = np.full(self.n_rows, least)
        if self._is_one_dense_table:  # Only the sources that have a factor are looked at.
            codes, starts = self.votes[0]
            by_code = factors[starts[:, None] + np.arange(-1, self.layout.classes.count)]
            by_code[:, 0] = 0
            for source in np.flatnonzero(by_code.any(axis=1)):
                np.maximum(highest, by_code[source].take(codes[source]), out=highest)
            return highest
        for rows, columns, values in self.entries():
            np.maximum.at(highest, rows, values * factors[columns])
        return highest

    def column_sums(self, weights: Array | None = None) -> Array:
        """The weighted sum over the rows of each source's column."""
        n_classes, sums = self.layout.classes.count, np.zeros(self.layout.n_columns)
        for codes, starts in self.votes:
            extra = weights
            if n_classes <= _FEW_CLASSES and isinstance(codes, np.ndarray):
                for label in range(n_classes):
                    cast = np.bitwise_count(np.packbits(codes == label + 1, axis=1))
                    sums[starts + label] = cast.sum(axis=1, dtype=np.uint32)
                if weights is None:
                    continue
                # That counted each row once. Often only the labeled rows weigh anything else.
                others = np.flatnonzero(weights != 1)
                codes, extra = codes[:, others], weights[others] - 1
            rows, columns, _ = vote_entries(codes, starts)
            sums += np.bincount(columns, None if extra is None else extra[rows], len(sums))
        for values, columns in self.scores:
            if isinstance(values, np.ndarray):
                weighted = values if weights is None else values * weights[:, None]
                sums[columns] = np.einsum("rc->c", weighted)
            else:
                sums[columns] = values.T @ (np.ones(self.n_rows) if weights is None else weights)
        return sums


def vote_entries(codes: Matrix, starts: Array) -> tuple[Array, Array, Array]:
    """`Block.entries` for one table of votes."""
    if isinstance(codes, np.ndarray):
        at = np.flatnonzero(codes > 0)
        sources = at // max(codes.shape[1], 1)
        rows, cast = at - sources * codes.shape[1], codes.ravel().take(at)
    else:
        rows = np.repeat(np.arange(codes.shape[1]), np.diff(codes.indptr))
        sources, cast = codes.indices, codes.data
    return rows, (starts - 1).take(sources) + cast, np.ones(len(rows))


def as_digits(codes: Array, n_groups: int, base: int) -> Array:
    """(groups, rows): read each group's codes as one number. Source i is in group i % groups."""
    numbers = np.zeros((n_groups, codes.shape[1]), np.uint16)
    for first in range(0, len(codes), n_groups):
        digits = codes[first : first + n_groups]
        numbers *= base
        numbers[: len(digits)] += digits
    return numbers
