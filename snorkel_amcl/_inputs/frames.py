"""pandas, Polars and Arrow: tables in, and results out in the same form.

Inside the package a frame is always pandas'. One from another library is converted as it is read,
and only that library's name (its *backend*, as narwhals says) is kept for the results.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from importlib.util import find_spec
from typing import Any, Protocol

import numpy as np
import scipy.sparse as sp

from .._utils.optional import backend_of, is_frame, is_series


class Form(Protocol):
    """How some rows came. `Sources` and a `Reader` both tell."""

    @property
    def index(self) -> Any:
        """Their pandas index, or a long table's items, or None."""

    @property
    def backend(self) -> str | None:
        """The library, "polars" or "pyarrow", or None for pandas and NumPy."""


def index_of(table: Any) -> Any:
    """The index of a pandas object or of `Sources`, and None for anything else."""
    index = getattr(table, "index", None)
    return index if hasattr(index, "get_indexer") else None


def to_pandas(table: Any, only: Sequence[Hashable] = ()) -> Any:
    """A Polars or Arrow table or column as pandas', and anything else as it is.

    The result's index is made up: take `index_of` the original. Columns beside `only` are left
    out, if the table has all of those.
    """
    if not backend_of(table):
        return table
    import narwhals as nw
    import pandas as pd

    table = wrapped(table)
    if isinstance(table, nw.Series):
        return pd.Series(_column(table), name=table.name or None, copy=False)
    if only and set(only) <= set(table.columns):
        table = table.select(list(dict.fromkeys(only)))
    return pd.DataFrame(
        {column.name: _column(column) for column in table.iter_columns()}, copy=False
    )


def wrapped(table: Any) -> Any:
    """A Polars or Arrow table or column as narwhals'."""
    import narwhals as nw

    if hasattr(table, "buffers"):  # narwhals takes Arrow's arrays only in chunks,
        import pyarrow as pa

        table = pa.chunked_array([table])
    elif type(table).__name__ == "RecordBatch":  # and its batches only as tables.
        import pyarrow as pa

        table = pa.table(table)
    table = nw.from_native(table, allow_series=True)
    return table.collect() if isinstance(table, nw.LazyFrame) else table


def _column(column: Any) -> Any:
    import narwhals as nw
    import pandas as pd

    if column.dtype.is_integer() and column.null_count():  # As floats, long ids would be rounded.
        return pd.arrays.IntegerArray(column.fill_null(0).to_numpy(), column.is_null().to_numpy())
    if column.dtype.is_nested():
        return pd.Series(column.to_list(), dtype=object)
    if column.dtype not in (nw.String, nw.Categorical, nw.Enum):
        return column.to_numpy()
    if column.implementation.is_pyarrow() or (column.dtype == nw.String and find_spec("pyarrow")):
        return column.to_native().to_pandas()
    # Polars makes pandas' text columns only with pyarrow, so they go by their codes.
    ordered = column.dtype == nw.Enum
    words = column.dtype.categories if ordered else column.unique().drop_nulls().to_list()
    codes = column.cast(nw.Enum(words)).to_native().to_physical().cast(int).fill_null(-1)
    return pd.Categorical.from_codes(codes.to_numpy(), list(words), ordered)


def take_rows(table: Any, rows: Any) -> Any:
    """The rows at these positions, from a table or a column of any form, in the same form."""
    if is_frame(table) or is_series(table):
        return table.iloc[rows]
    if backend_of(table):
        return wrapped(table)[rows].to_native()
    if isinstance(table, Mapping):
        return {name: take_rows(column, rows) for name, column in table.items()}
    if isinstance(table, list | tuple):
        return table[rows] if isinstance(rows, slice) else [table[row] for row in rows]
    return (table.tocsr() if sp.issparse(table) else table)[rows]


def like_input(values: Any, names: Hashable | Sequence[Hashable], rows: Form) -> Any:
    """A result with one entry for each of `rows`, in the form in which those came.

    A column (an array or a pandas Categorical) takes one name, and a (rows, columns) array a list.
    Rows from an array get `values` back, and rows from pandas a Series or a frame with their index.
    Polars and Arrow have no index, so a long table's items come first, as columns of a frame.
    """
    if rows.index is None and rows.backend is None:
        return values
    import pandas as pd

    if values.ndim == 1:
        result = pd.Series(values, rows.index, name=names, copy=False)
    else:
        result = pd.DataFrame(values, rows.index, names, copy=False)
    return from_pandas(result, rows.backend, keep_index=rows.index is not None)


def from_pandas(table: Any, backend: str | None, *, keep_index: bool) -> Any:
    """A pandas frame or series in the backend's own form. A kept index becomes columns."""
    if backend is None:
        return table
    import narwhals as nw

    if keep_index:
        table = table.reset_index(allow_duplicates=True)
    if is_series(table):
        return _native(table, _header(table.name), backend)
    columns: Mapping[str, Any] = {
        _header(name): _native(column, _header(name), backend) for name, column in table.items()
    }
    if len(columns) < table.shape[1]:
        raise ValueError(
            f"The result's columns would repeat a name ({', '.join(map(_header, table))}), which "
            f"{backend} does not allow. Rename the column of items."
        )
    return nw.from_dict(columns, backend=backend).to_native()  # type: ignore[arg-type]


def _header(name: Hashable) -> str:
    return ": ".join(map(str, name)) if isinstance(name, tuple) else str(name)


def _native(column: Any, name: str, backend: Any) -> Any:
    import narwhals as nw

    if backend == "pyarrow":
        import pyarrow as pa

        return pa.chunked_array([pa.array(column)])
    if column.dtype == "category":
        names = column.cat.categories.tolist()
        ranked = column.cat.ordered and all(isinstance(name, str) for name in names)
        dtype = nw.Enum(names) if ranked else None  # An Enum would claim an order.
        mixed = len({isinstance(name, str) for name in names}) > 1
        names = [None, *(map(str, names) if mixed else names)]
        named = nw.new_series(name, names, dtype, backend=backend)
        return named[column.cat.codes.to_numpy(np.intp) + 1].to_native()
    plain = isinstance(column.dtype, np.dtype) and column.dtype != object
    values = column.to_numpy() if plain else column.to_numpy(object, na_value=None).tolist()
    return nw.new_series(name, values, backend=backend).to_native()
