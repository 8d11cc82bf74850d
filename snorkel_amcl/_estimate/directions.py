"""The ways in which gold labels may move a table of logits, (rows, classes).

Each is a linear map from coordinates with a standard normal prior, so the size of its entries is
the prior's standard deviation.
"""

from __future__ import annotations

from typing import Protocol

import numpy as np

from .._data.design import Design
from .._utils.arrays import Array, Matrix


class Directions(Protocol):
    def times(self, point: Array) -> Array:
        """(rows, classes): the change in the logits."""

    def total(self, table: Array) -> Array:
        """The transpose of `times`. The result has the shape of a point."""

    def curvature(self, table: Array) -> Array:
        """`total` with the map's entries squared. It only preconditions, so it may be rough."""


class Tables:
    """Each coordinate adds a multiple of one table. `tables` is (coordinates, rows, classes)."""

    def __init__(self, tables: Array) -> None:
        self._shape = tables.shape[1:]
        self._flat = tables.reshape(len(tables), -1)

    def times(self, point: Array) -> Array:
        return (point @ self._flat).reshape(self._shape)

    def total(self, table: Array) -> Array:
        return self._flat @ table.ravel()

    def curvature(self, table: Array) -> Array:
        return self._flat**2 @ table.ravel()


class Columns:
    """A regression on a dense or sparse (rows, columns) matrix. A point is (columns, classes)."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix, self._transposed = matrix, matrix.T

    def times(self, point: Array) -> Array:
        return self._matrix @ point

    def total(self, table: Array) -> Array:
        return self._transposed @ table

    def curvature(self, table: Array) -> Array:
        return self._transposed**2 @ table


class OnCells:
    """The weights on the cells move by `basis @ point`. `basis` is (cells, coordinates)."""

    def __init__(self, rows: Design, basis: Matrix) -> None:
        self._rows, self._basis, self._transposed = rows, basis, basis.T

    def times(self, point: Array) -> Array:
        return self._rows.spread(self._basis @ point)

    def total(self, table: Array) -> Array:
        return self._transposed @ self._rows.total(table)

    def curvature(self, table: Array) -> Array:
        return self._transposed**2 @ np.abs(self._rows.total(table))
