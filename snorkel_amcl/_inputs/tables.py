"""Whatever holds a table or a column, as a pandas frame or a NumPy array."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._utils.arrays import Array, scramble
from .._utils.optional import backend_of, is_dask, is_frame, is_series
from .frames import index_of, to_pandas
from .values import as_number, listed

Place = Callable[[Any], str]  # From a position among flattened values to words that locate it.


class Table(NamedTuple):
    """A table's values, and what it says of its rows and columns."""

    values: Any  # A pandas frame or a NumPy array.
    names: list[Hashable] | None  # The columns' names, if they have any.
    index: Any  # The rows' pandas index, if they came with one.
    backend: str | None  # "polars" or "pyarrow", if the table came from one of those.


def read_table(given: Any, argument: str) -> Table:
    """Any frame, mapping of columns, list of records, list of rows or array."""
    values = as_table(given, argument)
    if not is_frame(values):
        return Table(values, None, None, None)
    columns = given.values() if isinstance(given, Mapping) else [given]
    indexed = any(isinstance(c, Mapping) or index_of(c) is not None for c in columns)
    index = values.index if indexed else None  # Otherwise pandas made it up.
    return Table(values, values.columns.tolist(), index, backend_of(given))


def read_cells(given: Any, argument: str) -> Table:
    """A table whose cells may be lists, sets or records, as a (rows, sources) array of objects."""
    table = read_table(with_whole_cells(given), argument)
    check_table(table.values, argument)
    cells = table.values.to_numpy(object) if is_frame(table.values) else table.values.astype(object)
    return table._replace(values=cells)


def with_whole_cells(given: Any) -> Any:
    """A list of rows in a form in which NumPy takes no cell's list for a third axis."""
    if isinstance(given, list | tuple) and all(isinstance(row, list | tuple) for row in given):
        return [np.fromiter(row, object) for row in given]
    return given


def check_table(values: Any, argument: str) -> None:
    if values.ndim != 2:
        raise ValueError(
            f"{argument} has shape {values.shape}, but it must be a table of (rows, sources). "
            "Reshape one row to (1, -1), and one source to (-1, 1)."
        )


def as_table(values: Any, argument: str) -> Any:
    """A frame if the columns have names, and otherwise an array."""
    if type(values) is np.ndarray:
        return values
    values = to_pandas(values)
    if is_frame(values) or is_series(values):
        return values if is_frame(values) else values.to_frame()
    records = isinstance(values, list) and values and all(isinstance(r, Mapping) for r in values)
    if not records and not isinstance(values, Mapping):
        return as_array(values, argument)
    import pandas as pd

    if not records:
        values = {k: to_pandas(v).array if backend_of(v) else v for k, v in values.items()}
    try:
        return pd.DataFrame(values)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{argument} must map names to equal columns: {error}.") from None


def holds_numbers(frame: Any) -> bool:
    """Whether the dtypes of a frame or a series allow only numbers."""
    dtypes = frame.dtypes if is_frame(frame) else [frame.dtype]
    return all(dtype.kind in "biuf" for dtype in dtypes)


def frame_values(frame: Any) -> Array:
    """A frame's or a series' cells, with NaN where empty. Columns of one dtype keep it."""
    dtypes = set(frame.dtypes) if is_frame(frame) else {frame.dtype}
    if len(dtypes) == 1 and isinstance(dtypes.pop(), np.dtype):
        return frame.to_numpy()
    return frame.to_numpy(float if holds_numbers(frame) else object, na_value=np.nan)


def as_column(values: Any, argument: str) -> tuple[Any, Any]:
    """One value a row, as a NumPy or pandas array, and the index if there is one."""
    if is_dask(values):
        raise ValueError(f"{argument} is a Dask collection, but it must be in memory: compute it.")
    if isinstance(values, Mapping):
        import pandas as pd

        values = pd.Series(values, dtype=object)
    index, values = index_of(values), to_pandas(values)
    if is_frame(values) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if is_series(values):
        return values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array, index
    array = as_array(values, argument)
    if array.ndim != 1 and array.shape[1:] != (1,):
        raise ValueError(f"{argument} has shape {array.shape}, but it must hold one value a row.")
    return array.ravel(), None


def by_item(table: Any, rows: Any) -> Any:
    """A frame that holds the columns that name `rows`, indexed by them. Else `table` itself."""
    keys = list(getattr(rows, "names", [None]))
    headers = getattr(table, "column_names", getattr(table, "columns", ()))
    if None in keys or is_dask(table) or not set(keys) <= set(headers):
        return table
    return to_pandas(table).set_index(keys)


def as_array(values: Any, argument: str) -> Array:
    """Lists and array-likes as an array, in which a masked entry is empty."""
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values.astype(float if values.dtype.kind in "biuf" else object), np.nan)
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(
            f"{argument} has rows of different lengths. Give every row one entry for each source."
        ) from None
    # NumPy would turn the numbers in a mixed list into text.
    mixed = array.dtype.kind == "U" and not isinstance(values, np.ndarray)
    return np.array(values, object) if mixed else array


def as_floats(values: Any, argument: str) -> Array:
    """Numbers of any shape as floats, with NaN where a cell is empty."""
    array = as_array(values, argument)
    if array.dtype.kind in "biuf":
        return array.astype(float)
    numbers = [as_number(value) for value in array.flat]
    if None in numbers:
        found = listed([array.flat[numbers.index(None)]])
        raise ValueError(f"{argument} has the value {found}, but it must hold numbers only.")
    return np.reshape(np.array(numbers, float), array.shape)


def categories_of(dtypes: Iterable[Any]) -> tuple[Any, ...] | None:
    """The longest list of ordered categories among the dtypes, if the others follow its order."""
    orders = [d.categories.tolist() for d in dtypes if getattr(d, "ordered", False)]
    longest: list[Any] = max(orders, key=len, default=[])
    agree = all([name for name in longest if name in order] == order for order in orders)
    return tuple(longest) if longest and agree else None


def factorize(values: Any, place: Place) -> tuple[Array, Any]:
    """Each flattened value's number among the distinct ones (-1 if missing), and those."""
    import pandas as pd

    if isinstance(values, pd.Categorical):
        used = np.bincount(values.codes + np.intp(1), minlength=len(values.categories) + 1)[1:] > 0
        ids = values.codes if used.all() else np.append(np.cumsum(used) - 1, -1)[values.codes]
        return ids, np.asarray(values.categories, object)[used]
    if isinstance(values, np.ndarray) or type(values) is pd.arrays.NumpyExtensionArray:
        values = np.asarray(values).ravel()
        if values.dtype.kind == "U":  # pandas would first make an object of each.
            letters = values.view(np.uint32).reshape(len(values), values.itemsize // 4)
            salts = scramble(np.arange(1, letters.shape[1] + 1, dtype=np.uint64))
            ids, keys = pd.factorize(np.einsum("vl,l->v", letters, salts))
            return ids, values[one_of_each(ids, len(keys))].astype(object)
        if values.dtype == np.float16 or values.dtype.kind == "T":  # Types that pandas lacks.
            values = values.astype(object if values.dtype.kind == "T" else np.float32)
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
    try:
        ids, distinct = pd.factorize(values)
    except (TypeError, NotImplementedError):
        first = next((at for at, v in enumerate(values) if not isinstance(v, Hashable)), 0)
        raise not_one_class(values[first], place(first)) from None
    return ids, np.asarray(distinct, object if distinct.dtype.kind in "OMm" else None)


def one_of_each(ids: Array, count: int) -> Array:
    """A position at which each of the numbers 0 to `count` - 1 occurs. Others must be -1."""
    positions = np.empty(count + 1, np.intp)
    positions[ids] = np.arange(len(ids))
    return positions[:count]


def not_one_class(value: Any, place: str) -> ValueError:
    return ValueError(
        f"{place} has the value {listed([value])}, which is not one class. Pass sets of classes "
        "as Sources(sets=...), probabilities as Sources(soft=...), and a language model's answers "
        "to Sources.from_text, with a column for each judge."
    )
