"""Match two tables' rows and sources: by name if both have names, and otherwise by position."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from .._utils.arrays import Array
from .frames import index_of, take_rows
from .tables import by_item
from .values import NameIndex, listed
from .votes import is_long


def match_rows(
    index: Any, argument: str, wanted: Any, table: str, *, partial: bool = False
) -> Array | None:
    """Where `argument`, with its `index`, holds each row of `table`, whose index is `wanted`.

    None means by position: an index is None, or the two are the same. `argument` may hold more
    rows than are wanted. If `partial`, it may also lack some of them, which -1 marks.
    """
    if index is None or wanted is None or index.equals(wanted):
        return None
    index, wanted = index.to_flat_index(), wanted.to_flat_index()
    _check_unique(index, argument, argument, table)
    positions = index.get_indexer(wanted)
    found = positions >= 0
    if not wanted.is_unique:
        _check_unique(wanted[found], table, argument, table)
    if found.all() or (partial and (found.any() or not len(index))):
        return positions
    extra = index[~index.isin(wanted)]
    fault = (
        f"has the index {listed(extra[:3])}, which {table} lacks"
        if len(extra)
        else f"lacks the index {listed(wanted[~found][:3])}, which {table} has"
    )
    raise ValueError(
        f"{argument} {fault}. Give both the same index, or pass an array (to_numpy) to match by "
        "position. In a long table, give an item with no votes a line with an empty one."
    )


def match_sources(
    names: Sequence[Hashable] | None,
    count: int,
    fitted: Sequence[Hashable],
    named: bool,
    argument: str,
    *,
    partial: bool = False,
) -> Array:
    """Where each of `count` sources is among the `fitted` ones, which the user may have `named`.

    They are matched by name if both have names, and otherwise by position. A `partial` input, such
    as a long table, may lack some.
    """
    given = tuple(range(count) if names is None else names)
    # Names that are the numbers 0, 1, ... in any order stand for the other side's positions.
    own_names = given if names is not None else fitted if named else ()
    numbered = bool(own_names) and set(own_names) <= set(range(len(fitted)))
    by_name = (named and names is not None) or numbered or (partial and bool(own_names))
    if by_name and given != tuple(fitted):
        found = NameIndex(fitted).match(given, argument, "columns", complete=not partial)
        return np.array(found, np.intp)
    if count != len(fitted):
        raise ValueError(
            f"{argument} has {count} sources (columns), but the model was fitted on "
            f"{len(fitted)}. Pass the same sources in the same order, or fit again."
        )
    return np.arange(count)


def aligned(values: Any, argument: str, rows: Any, table: str) -> Any:
    """`values` with its rows in the order of `rows`, which errors call `table`.

    Both may be of any form: a list, an array, a sparse matrix, a frame, a column or `Sources`.
    """
    parts = getattr(rows, "parts", [])
    index = index_of(by_item(values, rows.index) if any(map(is_long, parts)) else values)
    positions = match_rows(index, argument, index_of(rows), table)
    if positions is not None:
        return take_rows(values, positions)
    check_length(n_rows_of(values), argument, n_rows_of(rows), table)
    if index is None:
        check_sorted_items(parts, argument)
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


def check_sorted_items(parts: Sequence[Any], argument: str) -> None:
    """A long table's rows follow its lines, an order that a plain array is unlikely to be in."""
    if any(is_long(part) and not part.index.is_monotonic_increasing for part in parts):
        raise ValueError(
            f"The votes are a long table whose items are not in order, so {argument} cannot be "
            "matched to them by position. Pass a Series or a frame that is indexed by item, or "
            "that has the items' columns."
        )


def _check_unique(index: Any, name: str, argument: str, table: str) -> None:
    if not index.is_unique:
        raise ValueError(
            f"The index of {name} repeats {listed(index[index.duplicated()][:3])}, so {argument} "
            f"cannot be matched to {table} by index. Make the rows' index unique, as reset_index "
            "does, or give both the very same index."
        )
