"""How often each two sources speak on the same row, and how often they then say the same."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from .._utils.arrays import Array, Matrix, Sparse, dense, scramble
from .columns import OWN, SHARED
from .design import Cells, Design

_LIKENESS_POWER = 16  # Only near copies share a vote: a correlation of 0.9 counts as 0.19.
_EXACTNESS = 200  # Raised to this power too, only the likeness of exact copies is left.
_UNLIKE_BELOW = 0.5  # Raised to that power, a smaller correlation is nothing.
_DENSE_ABOVE = 1 / 40  # The share of entries from which BLAS beats a sparse product.
_MOST_DENSE = 1 << 23
_BLOCK = 512  # Sources that are compared with all the others at a time.


def statements(cells: Cells) -> Array:
    """A number for each column, shared by the columns of different sources that say the same.

    Columns with no meaning are matched by their place in their source.
    """
    salts = scramble(np.arange(1, cells.n_classes + 1, dtype=np.uint64)).astype(float)
    prints = np.bincount(cells.column, cells.meaning * salts[cells.label], len(cells.columns))
    place = np.arange(len(prints)) - np.searchsorted(cells.source, cells.source)
    prints = np.where(prints > 0, prints, -place)
    prints[SHARED] = prints[0]  # `silent` and `constant` are no statements, and need no number.
    return np.searchsorted(np.unique(prints), prints)


@dataclass(frozen=True, eq=False)
class Overlap:
    """Means over the rows of products of two sources' columns."""

    rows: Design
    statement: Array  # See `statements`.
    agreement: Matrix  # (sources, sources): the share of rows on which both say the same.

    @classmethod
    def of(cls, rows: Design) -> Overlap:
        statement, source = statements(rows.cells), rows.cells.source
        agreement = _products(rows.matrix, rows.share, source, statement, source[-1] + 1)
        return cls(rows, statement, agreement[:-2, :-2])

    def among(self, sources: Array) -> tuple[Array, Array]:
        """The shares of rows on which each two of `sources` agree, and on which both speak."""
        place = self.places(sources)[self.rows.cells.source]
        rows, as_one = self.rows, np.zeros_like(place)
        meetings = _products(rows.matrix, rows.share, place, as_one, len(sources) + 1)
        return dense(self.agreement[sources][:, sources]), dense(meetings)[:-1, :-1]

    def likeness_among(self, sources: Array) -> Array:
        """How near each two of `sources` are to being copies, from 0 to 1."""
        first, second, likeness = self._likeness
        place, table = self.places(sources), np.eye(len(sources) + 1)
        table[place[first], place[second]] = likeness
        return table[:-1, :-1]

    def places(self, sources: Array) -> Array:
        """Each source's position in `sources`. All the others share the one after the last."""
        place = np.full(self.agreement.shape[0] + 2, len(sources))
        place[sources] = np.arange(len(sources))
        return place

    def novelty(self, strictness: Array) -> Array:
        """For each source: 1 if it is like no other, and 1 / r if it is one of r copies.

        The higher a source's `strictness`, from 1 up, the nearer to it a copy must be.
        """
        first, second, likeness = self._likeness
        likeness, size = likeness ** strictness[first], self.agreement.shape[0]
        # Exact copies first merge into one, so that they do not crowd their neighbours twice.
        copies = 1 + np.bincount(first, likeness**_EXACTNESS, size)
        return 1 / (1 + copies * np.bincount(first, likeness / copies[second], size))

    @cached_property
    def _likeness(self) -> tuple[Array, Array, Array]:
        """Each ordered pair of sources that are near copies, and how near, from 0 to 1."""
        square = self.agreement.diagonal()
        blocks = [_near(self.agreement, square, start) for start in range(0, len(square), _BLOCK)]
        first, second, product = map(np.concatenate, zip(*blocks, strict=True))
        if not len(first):
            return first, second, product
        involved = np.unique(first)
        place, shape = self.places(involved), (len(involved) + 1, self.statement.max() + 1)
        means = _assemble(self.rows.mass, place[self.rows.cells.source], self.statement, shape)
        chance = dense(means @ means.T)
        variance = np.maximum(square - chance.diagonal()[place[OWN]], 1e-9 * square)
        covariance = product - chance[place[first], place[second]]
        correlation = np.clip(covariance / np.sqrt(variance[first] * variance[second]), 0, 1)
        # On a handful of rows, sources coincide by chance.
        return first, second, (correlation * (1 - 0.5**self.rows.size)) ** _LIKENESS_POWER


def _products(matrix: Sparse, share: Array, owner: Array, group: Array, n_owners: int) -> Matrix:
    """For each two owners of columns, the mean product of their columns in the same `group`."""
    n_groups, per_row = group.max() + 1, np.diff(matrix.indptr)
    place = np.repeat(np.arange(len(share)) * n_groups, per_row) + group.take(matrix.indices)
    values = matrix.data * np.repeat(np.sqrt(share), per_row)
    shape = len(share) * n_groups, n_owners
    stacked = _assemble(values, place, owner.take(matrix.indices), shape)
    return stacked.T @ stacked


def _assemble(values: Array, row: Array, column: Array, shape: tuple[int, int]) -> Matrix:
    """The matrix that sums these entries, dense if products with it are then faster."""
    entries = int(shape[0]) * int(shape[1])
    if entries <= min(len(values) / _DENSE_ABOVE + 4000, _MOST_DENSE):
        return np.bincount(row * shape[1] + column, values, entries).reshape(shape)
    return sp.csr_array((values, (row, column)), shape=shape)


def _near(agreement: Matrix, square: Array, start: int) -> tuple[Array, Array, Array]:
    """The pairs of sources, the second from one block, whose cosine is high, and their products."""
    block = agreement[:, start : start + _BLOCK]
    if sp.issparse(block):
        listed = block.tocoo()
        first, second, product = listed.row, listed.col + start, listed.data
    else:
        first, second = block.nonzero()
        product, second = block[first, second], second + start
    near = (first != second) & (product**2 > _UNLIKE_BELOW**2 * square[first] * square[second])
    return first[near], second[near], product[near]
