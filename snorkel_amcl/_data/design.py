"""The distinct rows as the numerics see them: used columns, and the cells on those."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._utils.arrays import Array, Matrix, Sparse, dense, scramble
from .._utils.checks import MAX_TABLE, check_size
from .columns import N_SHARED, SHARED, SILENT
from .distinct import Rows, group
from .layout import Layout

FULL_GRID = 1 << 20  # Past this many (column, class) pairs, only the telling ones are cells.
NARROW = 256  # Up to this many columns, the products of all of them are found at once.
_MANY_ROWS = 1000  # From here, single precision saves more time than converting to it takes.
# The share of entries from which BLAS beats a sparse product: with a few classes' weights, by the
# bytes in a number, and with the table itself.
_DENSE_ABOVE, _DENSE_SQUARE_ABOVE = {8: 0.2, 4: 0.05}, 0.025
_SPARSE_CALL = 4000  # A sparse product takes as long to start as this many entries take.
_MOST_DENSE = 1 << 23


@dataclass(frozen=True, eq=False)
class Cells:
    """Pairs of a used column and a class, in order. Statistics and weights are flat over them."""

    columns: Array  # Each used column's number in the layout; `silent` and `constant` are last.
    source: Array  # Each used column's source; those two count as two more sources.
    column: Array  # Each cell's place among the used columns.
    label: Array  # Each cell's class.
    meaning: Array  # How well each cell's class fits its output, 0 to 1; all 0 if unknown.
    n_classes: int
    layout: Layout

    @classmethod
    def of(cls, layout: Layout, rows: Rows, labeled: Rows, *, unused_too: bool = False) -> Cells:
        """The cells on the columns that `rows` or `labeled` use."""
        n_classes = layout.classes.count
        used = (np.ones(rows.matrix.shape[0]) @ rows.matrix > 0) | unused_too
        used[labeled.matrix.indices] = used[SHARED] = True
        columns = np.flatnonzero(used)
        # A rating tells of every class near it, so an ordinal scale needs all its cells.
        if len(columns) * n_classes <= FULL_GRID or layout.classes.ordinal:
            check_size(len(columns) * n_classes, MAX_TABLE, "cells", "Use a coarser scale.")
            column, label = np.divmod(np.arange(len(columns) * n_classes), n_classes)
            meaning = (layout.meaning if used.all() else layout.meaning[columns]).toarray().ravel()
        else:
            column, label, meaning = _telling_cells(layout, columns, labeled)
        return cls(columns, layout.source[columns], column, label, meaning, n_classes, layout)

    def __len__(self) -> int:
        return len(self.column)

    @property
    def full(self) -> bool:
        """Whether every pair is a cell, so that values reshape to (columns, classes)."""
        return len(self) == len(self.columns) * self.n_classes

    @property
    def balance(self) -> slice:
        """The cells of the constant column, whose statistics are the classes' shares."""
        return slice(len(self) - self.n_classes, len(self))

    @property
    def silence(self) -> slice:
        """The cells of the silent column."""
        return slice(len(self) - N_SHARED * self.n_classes, len(self) - self.n_classes)

    def with_silent_rows_at(self, weights: Array, probs: Array) -> Array:
        """The same softmax weights, but that a row with no vote gets `probs`."""
        weights = weights.copy()
        weights[self.silence] = np.log(probs) - weights[self.balance]
        return weights

    def table(self, values: Array) -> Matrix:
        """Values on the cells as (used columns, classes): dense if `full`, and otherwise CSR."""
        shape = len(self.columns), self.n_classes
        if self.full:
            return values.reshape(shape)
        return sp.csr_array((values, (self.column, self.label)), shape=shape)


def _telling_cells(layout: Layout, columns: Array, labeled: Rows) -> tuple[Array, Array, Array]:
    """The pairs that an output means or a label shows, and every class of the last two columns."""
    n_classes, meaning = layout.classes.count, layout.meaning[columns].tocoo()
    shown = labeled.matrix[:, columns].tocoo()
    meant = meaning.row.astype(np.int64) * n_classes + meaning.col
    pairs = [
        meant,
        shown.col.astype(np.int64) * n_classes + labeled.labels[shown.row],
        np.arange((len(columns) - N_SHARED) * n_classes, len(columns) * n_classes),
    ]
    cells = np.unique(np.concatenate(pairs))
    values = np.zeros(len(cells))
    values[np.searchsorted(cells, meant)] = meaning.data
    return *np.divmod(cells, n_classes), values


@dataclass(frozen=True, eq=False)
class Design:
    """Weighted rows on the used columns, with the two products that all the numerics rest on."""

    cells: Cells
    matrix: Sparse  # CSR, (rows, used columns).
    weights: Array  # How many rows of the data each stands for.
    noise: Array  # See `Rows.noise`.
    labels: Array  # -1 on unlabeled rows.
    features: Matrix | None = None  # See `Rows.features`.
    picked: Any = None  # See `Rows.picked`.

    def __post_init__(self) -> None:
        if self.picked is None:
            object.__setattr__(self, "picked", np.zeros(len(self), np.int8))

    @classmethod
    def of(cls, rows: Rows, cells: Cells) -> Design:
        matrix = rows.matrix
        if len(cells.columns) < matrix.shape[1]:
            matrix = matrix[:, cells.columns]
        return cls(cells, matrix, rows.weights, rows.noise, rows.labels, rows.features, rows.picked)

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, at: Array) -> Design:
        weights, noise, labels = self.weights[at], self.noise[at], self.labels[at]
        features = None if self.features is None else self.features[at]
        return Design(
            self.cells, self.matrix[at], weights, noise, labels, features, self.picked[at]
        )

    def without_features(self) -> Design:
        """The rows as the sources alone show them, so that many become one."""
        if self.features is None:
            return self
        first, pattern = self.patterns
        weights, noise = (np.bincount(pattern, sums) for sums in (self.weights, self.noise))
        labels, picked = self.labels[first], self.picked[first]
        return Design(self.cells, self.matrix[first], weights, noise, labels, picked=picked)

    @cached_property
    def patterns(self) -> tuple[Array, Array]:
        """One row for each distinct pattern of votes, and each row's number among those."""
        salts = self.cells.layout.salts[self.cells.columns]
        terms = scramble(self.matrix.data.view(np.uint64)), self.matrix.indices, self.matrix.indptr
        return group(sp.csr_array(terms, self.matrix.shape) @ salts)

    @cached_property
    def share(self) -> Array:
        """Each row's share of the data."""
        return self.weights / (self.weights.sum() or 1)

    @cached_property
    def mass(self) -> Array:
        """Each used column's mean."""
        return self.transposed @ self.share

    def gold(self) -> Array:
        """(rows, classes): 1 at each row's label. All the rows must have one."""
        gold = np.zeros((len(self), self.cells.n_classes))
        gold[np.arange(len(self)), self.labels] = 1
        return gold

    @cached_property
    def silent(self) -> Array:
        """1 on each row that has no vote, and 0 on the rest."""
        return self.operand @ (np.arange(self.matrix.shape[1]) == self.matrix.shape[1] + SILENT)

    @cached_property
    def size(self) -> float:
        """How many independent rows the data are worth: their number, unless they are sampled."""
        total = self.weights.sum()
        if total < len(self):  # Weights that were scaled down: each row was still seen once.
            return float(len(self))
        return float(total**2 / (total + self.noise.sum())) if total else 0.0

    @cached_property
    def column_sizes(self) -> Array:
        """The same for the rows of each used column. A rare one is sampled less, or not at all."""
        total = self.mass * max(self.weights.sum(), len(self))
        return total**2 / np.maximum(total + self.transposed @ self.noise, 1e-300)

    @cached_property
    def operand(self) -> Matrix:
        """`matrix`, dense where products with it are then faster."""
        size, share = math.prod(self.matrix.shape), _DENSE_ABOVE[self.matrix.dtype.itemsize]
        faster = size * share <= self.matrix.nnz + _SPARSE_CALL
        return self.matrix.toarray() if faster and size <= _MOST_DENSE else self.matrix

    @cached_property
    def transposed(self) -> Matrix:
        return self.operand.T

    @property
    def quick(self) -> Design:
        """The same rows, in single precision if they are many. That is within sampling error."""
        return self._single if len(self) > _MANY_ROWS and self.cells.full else self

    @cached_property
    def _single(self) -> Design:
        entries = self.matrix.data.astype(np.float32), self.matrix.indices, self.matrix.indptr
        return replace(self, matrix=sp.csr_array(entries, shape=self.matrix.shape))

    def products(self, columns: Array) -> Array:
        """The mean product of each two of a few `columns`."""
        if self.matrix.shape[1] <= NARROW:
            return self.quick._all_products[columns][:, columns]
        return self._products(self.quick.matrix[:, columns])

    @cached_property
    def _all_products(self) -> Array:
        return self._products(self.matrix)

    def _products(self, matrix: Sparse) -> Array:
        roots: Array = np.sqrt(self.share).astype(matrix.dtype)
        if matrix is self.matrix and isinstance(self.operand, np.ndarray):
            scaled = self.operand * roots[:, None]
        else:
            values = matrix.data * roots.repeat(np.diff(matrix.indptr))
            scaled = sp.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)
            if matrix.nnz > _DENSE_SQUARE_ABOVE * math.prod(matrix.shape):
                scaled = scaled.toarray()
        return dense(scaled.T @ scaled).astype(float)

    def spread(self, values: Array) -> Array:
        """(rows, classes): the sum over a row's columns of the values on their cells."""
        values = values.astype(self.matrix.dtype, copy=False)
        if self.cells.full and isinstance(self.operand, np.ndarray):
            return (self.cells.table(values).T @ self.transposed).T  # Laid out by class.
        if self.cells.full:
            return self.operand @ self.cells.table(values)
        return (self.by_cell @ values).reshape(len(self), self.cells.n_classes)

    def total(self, table: Array) -> Array:
        """For each cell, the sum over rows of its column times its class's entry in `table`.

        This is the transpose of `spread`.
        """
        if self.cells.full:
            return (self.transposed @ table).ravel().astype(float, copy=False)
        return self.by_cell.T @ table.ravel()

    def measure(self, labeling: Array) -> Array:
        """Each cell's statistic: the mean over rows of its column times its class's probability."""
        return self.total(labeling * self.share[:, None])

    @cached_property
    def by_cell(self) -> Sparse:
        """`spread` as a CSC matrix, (rows x classes, cells)."""
        cells, by_column = self.cells, self.matrix.tocsc()
        entries = np.diff(by_column.indptr)[cells.column].sum()
        check_size(
            entries, MAX_TABLE, "pairs of a vote and a class", "Use fewer sources or classes."
        )
        picked = by_column[:, cells.column]
        label = np.repeat(cells.label, np.diff(picked.indptr))
        rows = picked.indices.astype(np.int64) * cells.n_classes + label
        shape = len(self) * cells.n_classes, len(cells)
        return sp.csc_array((picked.data, rows, picked.indptr), shape=shape)
