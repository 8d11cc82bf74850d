"""Which sources say nearly the same, at a cost that follows the number of votes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..._data.columns import OWN
from ..._data.design import NARROW, Cells, Design
from ..._utils.arrays import Array, Matrix, dense, scramble, systematic_counts

UNRELATED = 0.5  # Sources with a lower correlation are in no part copies.
_EXACT = (0.96, 0.99)  # Between these correlations, near copies become exact ones.
_BLOCK = 256  # Sources that are compared with each other. More are first sorted by similarity.
_SCREEN_VOTES = 100  # Of the source that has fewest.
_DENSE_ABOVE = 1 / 40  # The share of entries from which BLAS beats a sparse product.
_MOST_DENSE = 1 << 23


@dataclass(frozen=True, eq=False)
class Pairs:
    """Pairs of sources, by their numbers in the layout. Each is listed in both orders."""

    first: Array
    second: Array
    correlation: Array


@dataclass(frozen=True, eq=False)
class Copies:
    """How far sources repeat each other. The arrays by source follow the layout."""

    pairs: Pairs
    likeness: Array  # By pair: 1 at a correlation of 1, a half at 0.9, and 0 at `UNRELATED`.
    uniqueness: Array  # By source: 1 / r for one of r exact copies.
    novelty: Array  # The same, where near copies count as well.

    @classmethod
    def of(cls, rows: Design) -> Copies:
        pairs, n_sources = correlated_pairs(rows, UNRELATED), rows.cells.layout.n_sources
        # Sources with few votes agree by chance. So each pair gets one made-up vote that differs,
        # and is exact only if three such votes would not matter: the statistical rule of three.
        votes = np.bincount(rows.cells.source, rows.mass * rows.size, n_sources)
        one_vote = 1 / (np.maximum(votes[pairs.first], votes[pairs.second]) + 1)
        likeness = np.interp(pairs.correlation - one_vote, (UNRELATED, 1), (0, 1)) ** 3
        exact = np.interp(pairs.correlation - 3 * one_vote, _EXACT, (0, 1))
        uniqueness = 1 / (1 + np.bincount(pairs.first, exact, n_sources))
        near = np.maximum(likeness - exact, 0) * uniqueness[pairs.second]
        novelty = uniqueness / (1 + np.bincount(pairs.first, near, n_sources))
        return cls(pairs, likeness, uniqueness, novelty)

    def among(self, sources: Array) -> Array:
        """The likeness of each two of a few `sources`, which may repeat."""
        distinct, place = np.unique(sources, return_inverse=True)
        slot = np.full(len(self.novelty), -1)  # The other sources go to a spare line.
        slot[distinct] = np.arange(len(distinct))
        table = np.zeros((len(distinct) + 1, len(distinct) + 1))
        table[slot[self.pairs.first], slot[self.pairs.second]] = self.likeness
        return table[place][:, place]


def statements(cells: Cells) -> Array:
    """A number for each source's column, shared by the columns that say the same.

    Columns with no meaning are matched by their place in their source.
    """
    salts = scramble(np.arange(1, cells.n_classes + 1, dtype=np.uint64)).astype(float)
    prints = np.bincount(cells.column, cells.meaning * salts[cells.label])[OWN]
    place = cells.columns[OWN] - cells.layout.starts[cells.source[OWN]]
    prints = np.where(prints > 0, prints, -place)
    return np.searchsorted(np.unique(prints), prints)


def novelty(rows: Design) -> Array:
    """By source of the layout: 1 if it is like no other, and 1 / r for one of r near copies."""
    return Copies.of(rows).novelty


def correlated_pairs(rows: Design, least: float) -> Pairs:
    """The pairs of sources whose outputs have a correlation above `least`."""
    if rows.matrix.shape[1] <= NARROW:
        return _from_columns(rows, least)
    # A smaller sample is enough to show that there is no such pair, as is usual.
    coverage = np.bincount(rows.cells.source, rows.mass)
    size = int(_SCREEN_VOTES / coverage[coverage > 0].min())
    if 2 * size < len(rows):
        drawn = systematic_counts(rows.share.cumsum() * size)
        at = np.flatnonzero(drawn)
        fewer = Design(rows.cells, rows.matrix[at], drawn[at], drawn[at], rows.labels[at])
        if not len((found := _all_pairs(fewer, least - _SCREEN_VOTES**-0.5)).first):
            return found
    return _all_pairs(rows, least)


def _from_columns(rows: Design, least: float) -> Pairs:
    """By adding up the products of the columns that say the same."""
    statement, source = statements(rows.cells), rows.cells.source[OWN]
    members = source[np.flatnonzero(np.diff(source, prepend=-1))]
    same, owner = statement == statement[:, None], 1.0 * (source[:, None] == members)
    tables = rows.products(np.arange(len(source))), np.outer(rows.mass[OWN], rows.mass[OWN])
    products, by_chance = (owner.T @ (same * table) @ owner for table in tables)
    return Pairs(*_above(members, products, by_chance, least))


def _above(members: Array, products: Array, by_chance: Array, least: float) -> list[Array]:
    """The fields of `Pairs`, from the sources' mean products and the products of their means."""
    covariance = products - by_chance
    spread = np.sqrt(np.maximum(covariance.diagonal(), 1e-4 * products.diagonal() + 1e-300))
    correlation = np.divide(covariance, spread, out=covariance)
    correlation /= spread[:, None]
    np.fill_diagonal(correlation, 0)
    first, second = np.divmod(np.flatnonzero(correlation > least), len(members))
    return [members[first], members[second], np.minimum(correlation[first, second], 1)]


def _all_pairs(rows: Design, least: float) -> Pairs:
    matrix, statement = rows.matrix, statements(rows.cells)
    sources, source = np.unique(rows.cells.source[OWN], return_inverse=True)
    n_statements = statement.max(initial=0) + 1
    # Each source is a vector, with an entry for each row and statement.
    own = np.flatnonzero(matrix.indices < len(source))
    row, column = np.repeat(np.arange(len(rows)), np.diff(matrix.indptr))[own], matrix.indices[own]
    values, place = matrix.data[own] * np.sqrt(rows.share)[row], row * n_statements
    place += statement[column]

    def compare(members: Array, slot: Array, entries: Array | slice, columns: Array) -> list[Array]:
        shape = len(rows) * n_statements, len(members)
        vectors = _table(values[entries], place[entries], slot[column[entries]], shape)
        means = _table(
            rows.mass[columns], statement[columns], slot[columns], (n_statements, shape[1])
        )
        return _above(members, dense(vectors.T @ vectors), dense(means.T @ means), least)

    if len(sources) <= _BLOCK:
        return Pairs(*compare(sources, source, slice(None), np.arange(len(source))))
    # Along a Cauchy projection, sources that differ on few rows lie near each other.
    direction = np.tan(scramble(place.astype(np.uint64) + np.uint64(1)) * (np.pi / 2.0**64))
    order = np.argsort(np.bincount(source[column], direction * matrix.data[own], len(sources)))
    block, slot = np.divmod(np.argsort(order)[source], _BLOCK)
    groups = zip(_split(block[column], block.max()), _split(block, block.max()), strict=True)
    found = [
        compare(sources[order[at * _BLOCK :][:_BLOCK]], slot, entries, columns)
        for at, (entries, columns) in enumerate(groups)
    ]
    return Pairs(*map(np.concatenate, zip(*found, strict=True)))


def _split(block: Array, last: int) -> list[Array]:
    """The positions that have each block's number."""
    order = np.argsort(block.astype(np.min_scalar_type(last)), kind="stable")
    return np.split(order, np.cumsum(np.bincount(block, minlength=last + 1))[:-1])


def _table(values: Array, row: Array, column: Array, shape: tuple[int, int]) -> Matrix:
    """The matrix that sums these entries, dense if products with it are then faster."""
    entries = int(shape[0]) * int(shape[1])
    if entries <= min(len(values) / _DENSE_ABOVE + 4000, _MOST_DENSE):
        return np.bincount(row * shape[1] + column, values, entries).reshape(shape)
    if shape[0] > 4 * len(values):  # Most rows are empty.
        row = np.unique(row, return_inverse=True)[1]
        shape = len(values), shape[1]
    return sp.csr_array((values, (row, column)), shape=shape)
