"""How two tables' rows are matched: by index if both have one, and otherwise by position."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._utils.arrays import Array
from .frames import index_of, take_rows
from .tables import by_item
from .values import listed
from .votes import check_sorted_items, is_long


def match_rows(
    index: Any, argument: str, wanted: Any, table: str, *, partial: bool = False
) -> Array | None:
    """Where `argument`, with its `index`, holds each row of `table`, whose index is `wanted`.

    None means by position: an index is None, or the two are the same. `argument` may hold more
    rows than are wanted or, if `partial`, fewer: -1 then marks those that it lacks.
    """
    if index is None or wanted is None or index.equals(wanted):
        return None
    index, wanted = index.to_flat_index(), wanted.to_flat_index()
    _check_unique(index, argument, argument, table)
    positions = index.get_indexer(wanted)
    found = positions >= 0
    if not wanted.is_unique:
        _check_unique(wanted[found], table, argument, table)
    if not found.all() and (not partial or found.sum() < len(index)):
        extra = index[~index.isin(wanted)]
        fault = (
            f"has the index {listed(extra[:3])}, which {table} lacks"
            if len(extra)
            else f"lacks the index {listed(wanted[~found][:3])}, which {table} has"
        )
        raise ValueError(
            f"{argument} {fault}. Give both the same index, or pass an array (to_numpy) to "
            "match by position. In a long table, give an item with no votes a line with an empty "
            "one."
        )
    return positions


def aligned(values: Any, argument: str, rows: Any, table: str) -> Any:
    """`values` with its rows in the order of `rows`, which errors call `table`.

    Both may be of any form: a list, an array, a sparse matrix, a frame, a column or `Sources`.
    """
    long = [part for part in getattr(rows, "parts", ()) if is_long(part)]
    index = index_of(by_item(values, rows.index) if long else values)
    positions = match_rows(index, argument, index_of(rows), table)
    if positions is not None:
        return take_rows(values, positions)
    check_length(n_rows_of(values), argument, n_rows_of(rows), table)
    if long and index is None:
        check_sorted_items(long[0], argument)
    return values


def n_rows_of(table: Any) -> int:
    if isinstance(table, Mapping) and table:  # Of columns.
        if len(sizes := {n_rows_of(column) for column in table.values()}) > 1:
            raise ValueError(f"The columns have {listed(sorted(sizes))} rows. Make them as long.")
        return sizes.pop()
    if not np.iterable(table) and not getattr(table, "shape", ()):
        raise ValueError(f"{table!r} is a single value, but an entry for each row is needed.")
    return np.shape(table)[0] if hasattr(table, "shape") else len(table)


def check_length(length: int, argument: str, expected: int, table: str) -> None:
    if length != expected:
        raise ValueError(
            f"{argument} has {length} rows, but {table} has {expected}. Give both the same rows."
        )


def _check_unique(index: Any, name: str, argument: str, table: str) -> None:
    if not index.is_unique:
        raise ValueError(
            f"The index of {name} repeats {listed(index[index.duplicated()][:3])}, so {argument} "
            f"cannot be matched to {table} by index. Make the rows' index unique, as reset_index "
            "does, or give both the very same index."
        )
