"""Dask input and what belongs to its rows, such as labels, seen a partition at a time.

Dask optimises each collection on its own. Two columns of one frame, turned into tasks apart, may
come out split differently or, after a shuffle, in different orders. So frames are handed to one
`map_partitions` call, which makes them one collection, and that is optimised only if it then stays
one. What cannot join it (arrays, and frames that are split differently) is matched by position.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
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
    collected,
    holds_vectors,
    is_array,
    lengths_of,
    no_rows,
    recut,
    shared,
    whole_rows,
)
from .frames import boxed, series_of, split_alike, survive_optimising, with_all_columns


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
    settings: dict[str, Any]
    words: dict[str, str]  # Arguments that are the same for every row.
    by_index: Sequence[str] = ()  # Those that come whole, to look each partition's rows up in.
    same_divisions: bool = False  # If so, a table may lack rows: they are in no other partition.

    def piece(self, parts: Sequence[Any], name: str) -> Piece:
        tables, n_rows = dict(zip(self.names, parts, strict=True)), n_rows_of(parts[0])
        for key, table in tables.items():
            if key in self.by_index:
                at = table.index.get_indexer(parts[0].index)
                tables[key] = table.iloc[at[at >= 0]]
            elif n_rows_of(table) != n_rows and not self.same_divisions:
                raise ValueError(
                    f"{name} has {n_rows} rows, but that of {key} has {n_rows_of(table)}. Make "
                    "them columns of one Dask frame."
                )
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
        tables = dict(own or {argument: L})
        words = {key: value for key, value in beside.items() if isinstance(value, str)}
        beside = {key: table for key, table in beside.items() if key not in words}
        tables |= {key: _keyed(table) for key, table in beside.items() if table is not None}
        first = next(key for key in tables if is_dask(tables[key]))
        self.tables = {key: whole_rows(tables[key], key) for key in dict.fromkeys([first, *tables])}
        self.leader = self.tables[first]
        by_index = [key for key, table in self.tables.items() if self._names_rows(key, table)]
        split = [table for key, table in self.tables.items() if key not in by_index]
        self._joined = split_alike(split)
        self._optimised = self._joined and survive_optimising(split)
        self.by_position = len(split) > 1 and not self._joined
        same_divisions = self._joined and all(table.known_divisions for table in split)
        self._recipe = _Recipe(
            argument, [*self.tables], [*own], settings, words, by_index, same_divisions
        )

    def empty(self, width: int | None) -> Piece:
        """A partition with no rows, which shows the columns. `width` is that of the features."""
        parts = {key: no_rows(table) for key, table in self.tables.items()}
        if width and holds_vectors(self.tables.get("features")):
            parts["features"] = parts["features"].to_frame().reindex(columns=range(width))
        return replace(self._recipe, by_index=()).piece([*parts.values()], self._recipe.argument)

    def tasks(self, work: Callable[..., Any], *common: Any) -> list[Any]:
        """A delayed `work(piece, *common)` for each partition."""
        common = tuple(map(shared, common))
        if self._joined:
            boxes = self._mapped(partial(boxed, work), (None, object), *common)
            return [box.iloc[0] for box in boxes.to_delayed(self._optimised)]
        run = dask.delayed(partial(self._recipe.run, work))
        return [
            run(*parts, *common, partition_info={"number": number})
            for number, parts in enumerate(zip(*self._columns, strict=True))
        ]

    def map(self, work: Callable[[Piece], Any], meta: Any) -> Any:
        """The lazy collection of `work(piece)`, a result for each row. `meta` is one with none."""
        if self._optimised and index_of(meta) is not None:
            return self._mapped(work, meta)
        return collected(self.tasks(work), meta, self.leader)

    def _mapped(self, work: Any, meta: Any, *common: Any) -> Any:
        leader, *others = (
            with_all_columns(t) if is_dask(t) else shared(t) for t in self.tables.values()
        )
        run = partial(self._recipe.run, work)
        return leader.map_partitions(run, *others, *common, meta=meta, enforce_metadata=False)

    def _names_rows(self, key: str, table: Any) -> bool:
        """Whether a table in memory is matched to a Dask frame by index. Checking takes a pass."""
        index = None if is_dask(table) or is_array(self.leader) else index_of(table)
        if index is None or not index.is_unique:
            return False
        search = self.leader.map_partitions(_found_in, shared(index), meta=(None, "int64"))
        at = search.compute().to_numpy()
        found = index[at[at >= 0]]
        match_rows(index, key, found, "the Dask frame")  # Refuses an entry that two rows claim.
        if len(found) < len(index) and (at < 0).any():
            raise ValueError(
                f"{key} has the index {listed(index.difference(found)[:3])}, which the Dask frame "
                "lacks. Drop those entries, or make it a column of that frame."
            )
        return True

    @cached_property
    def _blocks(self) -> list[Any]:
        return blocks_of(self.leader)

    @cached_property
    def _spans(self) -> list[slice]:
        ends = np.cumsum([0, *lengths_of(self.leader, self._blocks)]).tolist()
        return [slice(*pair) for pair in pairwise(ends)]

    @cached_property
    def _columns(self) -> list[list[Any]]:
        """Each table's blocks, cut where the leader's are."""
        columns = [self._blocks]
        for key, table in list(self.tables.items())[1:]:
            if key in self._recipe.by_index:
                columns.append([shared(table)] * len(self._blocks))
            elif is_dask(table):
                lengths = lengths_of(table, blocks := blocks_of(table))
                check_length(sum(lengths), key, self._spans[-1].stop, self._recipe.argument)
                columns.append(recut(blocks, lengths, self._spans))
            else:
                check_length(n_rows_of(table), key, self._spans[-1].stop, self._recipe.argument)
                columns.append([shared(take_rows(table, span)) for span in self._spans])
        return columns


def _keyed(values: Any) -> Any:
    if not isinstance(values, Mapping):
        return values
    import pandas as pd

    return pd.Series(values, dtype=object)


def _found_in(partition: Any, index: Any) -> Any:
    """Where `index` has the partition's rows, and one -1 if it lacks any."""
    at = index.get_indexer(partition.index)
    return series_of(np.append(at[at >= 0], at[at < 0][:1]))
