"""Dask input and what belongs to its rows, such as labels, seen a partition at a time.

Dask keeps no order of rows through a merge or a shuffle, so two tables are paired in only three
ways, each of which rests on what Dask documents:

- Dask frames that come from one frame, or whose divisions are known, go through one
  `map_partitions` call, which pairs their partitions. Within a pair, rows are matched by index.
- Beside a Dask frame, a table in memory is looked up by that frame's index.
- Dask arrays of known chunk sizes are cut at the same positions.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import dask
import numpy as np

from .._inputs.alignment import check_length, match_rows, n_rows_of
from .._inputs.container import Sources
from .._inputs.frames import index_of, take_rows
from .._inputs.values import listed
from .._utils.optional import LazySources, is_dask
from .blocks import (
    blocks_of,
    boxed,
    collected,
    holds_vectors,
    is_array,
    no_rows,
    series_of,
    shared,
    whole_rows,
)

_ONE_FRAME = "Pass them as columns of one Dask frame, such as table[names] and table['y']."


@dataclass(frozen=True, eq=False)
class Piece:
    """One partition, in memory."""

    L: Any
    beside: dict[str, Any]  # The other arguments' values on the same rows.
    name: str  # What errors call `L`.


@dataclass(frozen=True, eq=False)
class _Recipe:
    """How a worker makes a `Piece` from a partition of each table. It holds no collection."""

    argument: str
    names: list[str]  # The tables'. The first leads, and the others follow its rows.
    sources: list[str]  # Those that are arguments of `Sources`, if `L` is one.
    settings: dict[str, Any]  # The other arguments of `Sources`.
    words: dict[str, str]  # Arguments that are one word for all the rows.
    looked_up: Sequence[str] = ()  # Tables that come whole, to find each partition's rows in.
    numbered: Sequence[str] = ()  # The same for tables with no index, whose rows count from 0.
    same_index: Sequence[str] = ()  # Frames that no divisions vouch for.

    def piece(self, parts: Sequence[Any], name: str) -> Piece:
        tables = dict(zip(self.names, parts, strict=True))
        for key in self.looked_up:
            at = tables[key].index.get_indexer(parts[0].index)
            tables[key] = tables[key].iloc[at[at >= 0]]
        for key in self.numbered:
            if not parts[0].index.is_unique:
                raise _no_positions(key, name)
            tables[key] = take_rows(tables[key], parts[0].index.to_numpy())
        for key in self.same_index:
            if not tables[key].index.equals(parts[0].index):
                raise ValueError(f"{name} and that of {key} have different rows. {_ONE_FRAME}")
        own = {key: tables.pop(key) for key in self.sources}
        L = Sources(**own, **self.settings) if own else tables.pop(self.argument)
        return Piece(L, tables | self.words, name)

    def run(self, work: Any, *arguments: Any, partition_info: Any = None) -> Any:
        parts, common = arguments[: len(self.names)], arguments[len(self.names) :]
        name = f"Partition {partition_info['number']} of {self.argument}"
        return work(self.piece(parts, name), *common)


class Partitions:
    """`L`, and the arguments `beside` it, each a Dask collection or in memory."""

    def __init__(self, L: Any, argument: str = "L", **beside: Any) -> None:
        own, settings = (L.tables, L.settings) if isinstance(L, LazySources) else ({}, {})
        words = {key: value for key, value in beside.items() if isinstance(value, str)}
        given = dict(own or {argument: L})
        given |= {key: _keyed(x) for key, x in beside.items() if x is not None and key not in words}
        first = next(key for key in given if is_dask(given[key]))
        leader = given.pop(first)
        tables, looked_up, numbered = {first: leader}, [], []
        for key, table in given.items():
            if is_array(leader):
                check_length(_known_length(table, key), key, _known_length(leader, first), first)
            elif is_array(table):
                _check_numbered(table, key, leader, first)
                table = whole_rows(table, key).to_dask_dataframe()
            elif not is_dask(table) and index_of(table) is not None and table.index.is_unique:
                _check_index(table.index, key, leader)
                looked_up.append(key)
            elif not is_dask(table):
                _check_numbered(table, key, leader, first)
                numbered.append(key)
            tables[key] = table
        frames = {key: table for key, table in tables.items() if _is_frame(table)}
        known = all(frame.known_divisions for frame in frames.values())
        if len(frames) > 1:
            tables |= _with_same_divisions(frames) if known else _of_one_frame(frames)
        self.tables = {key: whole_rows(table, key) for key, table in tables.items()}
        self.leader, same_index = self.tables[first], [] if known else [*frames][1:]
        self._recipe = _Recipe(
            argument, [*tables], [*own], settings, words, looked_up, numbered, same_index
        )

    def empty(self, width: int | None) -> Piece:
        """A partition with no rows, which shows the columns. `width` is that of the features."""
        parts = {key: no_rows(table) for key, table in self.tables.items()}
        if width and holds_vectors(self.tables.get("features")):
            parts["features"] = parts["features"].to_frame().reindex(columns=range(width))
        recipe = replace(self._recipe, looked_up=(), numbered=(), same_index=())
        return recipe.piece([*parts.values()], recipe.argument)

    def tasks(self, work: Callable[..., Any], *common: Any) -> list[Any]:
        """A delayed `work(piece, *common)` for each partition."""
        common = tuple(map(shared, common))
        if _is_frame(self.leader):
            boxes = self._mapped(partial(boxed, work), (None, object), *common)
            # For several frames, the optimiser may run a merge once for each, in its own order.
            alone = sum(map(is_dask, self.tables.values())) == 1
            return [box.iloc[0] for box in boxes.to_delayed(optimize_graph=alone)]
        run = dask.delayed(partial(self._recipe.run, work))
        leader, *others = self.tables.values()
        blocks = [blocks_of(leader), *(_cut(table, leader.chunks[0]) for table in others)]
        return [
            run(*parts, *common, partition_info={"number": number})
            for number, parts in enumerate(zip(*blocks, strict=True))
        ]

    def map(self, work: Callable[[Piece], Any], meta: Any) -> Any:
        """The lazy collection of `work(piece)`, a result for each row. `meta` is one with none."""
        if _is_frame(self.leader) and index_of(meta) is not None:
            return self._mapped(work, meta)  # Dask can then assign it to the frame.
        return collected(self.tasks(work), meta, self.leader)

    def _mapped(self, work: Any, meta: Any, *common: Any) -> Any:
        leader, *others = (
            _with_all_columns(table) if is_dask(table) else shared(table)
            for table in self.tables.values()
        )
        run = partial(self._recipe.run, work)
        return leader.map_partitions(run, *others, *common, meta=meta, enforce_metadata=False)


def _is_frame(table: Any) -> bool:
    return is_dask(table) and not is_array(table)


def _keyed(values: Any) -> Any:
    """A mapping as a pandas Series, and anything else as it is."""
    if not isinstance(values, Mapping):
        return values
    import pandas as pd

    return pd.Series(values, dtype=object)


def _with_all_columns(frame: Any) -> Any:
    """The same frame, behind a step that tells Dask's optimiser that every column is needed.

    `map_partitions` does not tell it, so picking some columns elsewhere would double earlier steps.
    """
    return frame.rename(columns={}) if frame.ndim == 2 else frame


def _with_same_divisions(frames: dict[str, Any]) -> dict[str, Any]:
    """Frames of known divisions, split where the first is."""
    if len({frame.divisions for frame in frames.values()}) == 1:
        return frames
    # The divisions of `set_index` are estimated anew when a frame is optimised, so do that first.
    frames = {key: frame.optimize() for key, frame in frames.items()}
    first, *others = frames
    divisions = frames[first].divisions
    for key in others:
        if frames[key].divisions[0] < divisions[0] or frames[key].divisions[-1] > divisions[-1]:
            raise ValueError(f"The index of {key} reaches past that of {first}. {_ONE_FRAME}")
        frames[key] = frames[key].repartition(divisions=divisions, force=True)
    return frames


def _of_one_frame(frames: dict[str, Any]) -> dict[str, Any]:
    """The frames, if Dask would put them side by side with no warning about their rows."""
    import dask.dataframe as dd

    try:
        with warnings.catch_warnings(action="error", category=UserWarning):
            dd.concat(list(frames.values()), axis=1).to_delayed(optimize_graph=False)
    except (UserWarning, ValueError) as error:
        raise ValueError(
            f"Dask does not know that {' and '.join(frames)} have their rows in the same order. "
            f"{_ONE_FRAME} If you persist them, persist that frame."
        ) from error
    return frames


def _known_length(table: Any, name: str) -> int:
    """The number of rows of a table that is paired by position, if Dask promises their order."""
    # Each array that `.values` or `to_dask_array` takes from a frame runs its merges anew.
    taken = is_array(table) and any("values" in layer.split("-") for layer in table.dask.layers)
    if taken or _is_frame(table):
        raise ValueError(
            f"{name} is a Dask frame or was taken from one, so its rows have no fixed order and "
            f"cannot be matched to another table by position. {_ONE_FRAME}"
        )
    if np.isnan(length := n_rows_of(table)):
        raise ValueError(
            f"{name} is a Dask array of unknown length, so it cannot be matched to another table "
            "by position. Call its compute_chunk_sizes()."
        )
    return length


def _check_numbered(table: Any, key: str, frame: Any, first: str) -> None:
    """A table with no index can only go with a frame whose index is the rows' positions."""
    if (frame.divisions[0], frame.divisions[-1]) != (0, _known_length(table, key) - 1):
        raise _no_positions(key, first)


def _no_positions(key: str, frame: str) -> ValueError:
    return ValueError(
        f"{key} has no unique index, and that of {frame} is not known to count the same rows from "
        f"0, so they cannot be matched. {_ONE_FRAME} Or give {key} the index of {frame}."
    )


def _check_index(index: Any, key: str, leader: Any) -> None:
    """Refuse the index of a table in memory unless it names the frame's rows. This takes a pass."""
    search = leader.map_partitions(_found_in, shared(index), meta=(None, "int64"))
    at = search.compute().to_numpy()
    found = index[at[at >= 0]]
    match_rows(index, key, found, "the Dask frame")  # Refuses an entry that two rows claim.
    if len(found) < len(index) and (at < 0).any():
        raise ValueError(
            f"{key} has the index {listed(index.difference(found)[:3])}, which the Dask frame "
            "lacks. Drop those entries, or make it a column of that frame."
        )


def _found_in(partition: Any, index: Any) -> Any:
    """Where `index` has the partition's rows, and one -1 if it lacks any."""
    at = index.get_indexer(partition.index)
    return series_of(np.append(at[at >= 0], at[at < 0][:1]))


def _cut(table: Any, lengths: tuple[int, ...]) -> list[Any]:
    """A Dask array or a table in memory, as delayed blocks of these lengths."""
    if is_array(table):
        return blocks_of(table.rechunk({0: lengths}))
    ends = np.cumsum([0, *lengths]).tolist()
    return [shared(take_rows(table, slice(start, stop))) for start, stop in pairwise(ends)]
