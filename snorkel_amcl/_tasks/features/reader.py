"""The rows' own features: embeddings, word counts or measurements."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._inputs.frames import take_rows
from ..._inputs.values import NameIndex, as_number, listed, plain, repeated
from ..._utils.arrays import Array, Matrix, Selection, dense
from ..._utils.optional import is_dask, is_frame, is_series

_BLOCK = 1 << 20  # Values that are read at a time.
_MOST_SORTED = 1 << 23  # Sparse values that are sorted at once. More are sorted as they are read.
_LARGEST = 1e30  # Anything larger is a code for "missing", and would overflow a sum.


@dataclass(frozen=True)
class FeatureColumns:
    """What a model remembers of the features that it was fitted on."""

    width: int
    names: tuple[Hashable, ...] | None = None
    sparse: bool = False


@dataclass(frozen=True, eq=False)
class Features:
    """A table of (rows, features) as the user gave it. Values are checked when they are read."""

    values: Any  # An array, a CSR array, or a pandas, Polars or Arrow frame.
    columns: FeatureColumns
    index: Any = None  # A pandas index, if the rows have one.
    order: Array | None = None  # Where each of `columns` is in `values`, if elsewhere.

    @classmethod
    def of(cls, X: Any, argument: str = "features") -> Features:
        if isinstance(X, Features):
            return X
        if is_dask(X):
            raise ValueError(f"{argument} is a Dask collection, but this call works in memory.")
        index, names = X.index if is_frame(X) or is_series(X) else None, _names(X)
        if sp.issparse(X):
            X = sp.csr_array(X.reshape(-1, 1) if X.ndim == 1 else X)
            X = _canonical(X) if X.nnz <= _MOST_SORTED else X
        elif names is None:
            X = _as_table(X, argument)
        elif _holds_vectors(X):
            X, names = np.hstack([_as_table(X[name], argument) for name in names]), None
        elif is_frame(X) and hasattr(X, "sparse") and _filled_with_zeros(X):
            X = sp.csr_array(X.sparse.to_coo())
        if not X.shape[1]:
            raise ValueError(f"{argument} has no columns. Give at least one, or leave it out.")
        if names is not None and (repeated(names) or names == tuple(range(len(names)))):
            names = None  # Such headers cannot tell the columns apart, so positions do.
        return cls(X, FeatureColumns(X.shape[1], names, sp.issparse(X)), index)

    def __len__(self) -> int:
        return self.values.shape[0]

    @property
    def block_rows(self) -> int:
        """How many rows to read at a time."""
        per_row = self.columns.width
        if self.columns.sparse and sp.issparse(self.values):
            per_row = self.values.nnz // max(len(self), 1) + 1
        return max(_BLOCK // per_row, 1)

    def take(self, rows: Selection) -> Features:
        index = None if self.index is None else self.index[rows]
        return replace(self, values=take_rows(self.values, rows), index=index)

    def matched(self, fitted: FeatureColumns, argument: str = "features") -> Features:
        """The same rows, to be read in the order and the form of the `fitted` columns."""
        given, order = self.columns, self.order
        if given.names and fitted.names and given.names != fitted.names:
            found = np.argsort(NameIndex(fitted.names).match(given.names, argument, "features"))
            order = found if order is None else order[found]
        elif given.width != fitted.width:
            raise ValueError(
                f"{argument} has {given.width:,} features (columns), but the model was fitted on "
                f"{fitted.width:,}. Compute them with the same fitted vectorizer or encoder."
            )
        return replace(self, columns=fitted, order=order)

    def read(self, rows: Selection = slice(None), argument: str = "features") -> Matrix:
        """Some rows as finite floats: an array, or CSR if `columns.sparse`. Do not write to it."""
        table = take_rows(self.values, rows)
        if not sp.issparse(table):
            table = np.asarray(table)
        if self.order is not None:
            table = table[:, self.order]
        if table.dtype.kind not in "biuf":
            table = self._numbers(dense(table), rows, argument)
        narrow = np.can_cast(table.dtype, np.float32)
        table = table.astype(np.float32 if narrow else np.float64, copy=False)
        stored = table.data if sp.issparse(table) else table
        if stored.size and not -_LARGEST < stored.min() <= stored.max() < _LARGEST:
            cells = sp.coo_array(table)
            at = np.argmin(np.abs(cells.data) < _LARGEST)
            value, place = cells.data[at], self._place(rows, cells.row[at], cells.col[at], argument)
            raise ValueError(
                f"{place} is {'missing (NaN)' if np.isnan(value) else value}, but features must be "
                f"finite numbers, below {_LARGEST:g} in size. Fill such cells in, for example with "
                "scikit-learn's SimpleImputer, or drop the column."
            )
        return _canonical(table) if self.columns.sparse else np.ascontiguousarray(dense(table))

    def _numbers(self, table: Array, rows: Selection, argument: str) -> Array:
        """Cells of mixed types as floats, with NaN where one is empty."""
        if table.dtype.kind in "OUSV":
            try:
                return table.astype(float)
            except (TypeError, ValueError):
                pass
        numbers = np.empty(table.shape)
        for (row, column), value in np.ndenumerate(table):
            if (number := None if table.dtype.kind in "mM" else as_number(value)) is None:
                raise ValueError(
                    f"{self._place(rows, row, column, argument)} is {listed([value])}, but "
                    "features must be numbers. Encode text and categories first, for example with "
                    "scikit-learn's TfidfVectorizer or OneHotEncoder."
                )
            numbers[row, column] = number
        return numbers

    def _place(self, rows: Selection, row: int, column: int, argument: str) -> str:
        row = range(len(self))[rows][row] if isinstance(rows, slice) else rows[row]
        label = plain(row if self.index is None else self.index[row])
        name = plain(self.columns.names[column] if self.columns.names else column)
        return f"In {argument}, the feature at row {label!r}, column {name!r}"


def _names(X: Any) -> tuple[Hashable, ...] | None:
    """The headers of a frame of any library. None for anything else."""
    names = None if is_series(X) else getattr(X, "column_names", getattr(X, "columns", None))
    return None if names is None or not hasattr(X, "shape") else tuple(map(plain, names))


def _holds_vectors(frame: Any) -> bool:
    """Whether a column has a vector in each cell, as frames hold embeddings."""
    first = np.asarray(take_rows(frame, slice(1)))
    if first.shape[1:] != frame.shape[1:]:
        return True
    return first.dtype == object and any(map(np.ndim, first.flat))


def _filled_with_zeros(frame: Any) -> bool:
    return all(dtype.fill_value == 0 for dtype in frame.dtypes)


def _as_table(X: Any, argument: str) -> Array:
    """An array-like, or a column with a vector in each cell, as (rows, features)."""
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float), np.nan)
    try:
        rows_are_tensors = isinstance(X, list | tuple) and X and hasattr(X[0], "detach")
        table = np.asarray(list(map(_from_torch, X)) if rows_are_tensors else _from_torch(X))
        if table.ndim == 1 and len(table) and np.ndim(_from_torch(table[0])):
            table = np.stack(list(map(_from_torch, table)))
    except ValueError:
        raise ValueError(
            f"{argument} has rows of different lengths. Give every row the same features."
        ) from None
    if table.ndim not in (1, 2):
        raise ValueError(
            f"{argument} has the shape {table.shape}, but it must be a table of (rows, features). "
            "Flatten or average any further axes."
        )
    return table[:, None] if table.ndim == 1 else table


def _from_torch(X: Any) -> Any:
    """A tensor in a form that NumPy reads: without its gradient, and bfloat16 as float32."""
    if not hasattr(X, "detach"):
        return X
    X = X.detach().cpu()
    return X.float() if str(X.dtype) == "torch.bfloat16" else X


def _canonical(table: Matrix) -> Matrix:
    """CSR with each cell stored once, in order."""
    table = sp.csr_array(table)
    if not table.has_canonical_format:
        # scikit-learn's vectorizers leave rows unsorted. Two transposes sort them in linear time.
        table = table.tocsc().tocsr() if table.nnz > table.shape[1] else table.copy()
        table.sum_duplicates()
    return table
