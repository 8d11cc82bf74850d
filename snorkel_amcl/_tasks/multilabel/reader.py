"""Match answers on several labels to a model's sources and labels, and read them in blocks."""

from __future__ import annotations

import copy
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._inputs.alignment import check_length, match_rows
from ..._inputs.values import NameIndex, as_number, folded, listed, plain, repeated, trimmed
from ..._inputs.words import NO_ANSWER
from ..._utils.arrays import Array
from ..._utils.limits import MAX_CLASSES, check_size
from ..._utils.progress import tick
from .answers import Answers
from .label_sets import LabelSets, Part, as_gold
from .parts import once

MAX_PAIRS = 20_000_000  # Sources x labels.
_BLOCK_CELLS = 1 << 21  # Bounds (rows, labels) in a block.
_BLOCK_ANSWERS = 1 << 24  # And the answers that are looked at.


@dataclass(frozen=True, eq=False)
class Schema:
    """A fitted model's labels and sources."""

    labels: tuple[Hashable, ...]
    sources: tuple[Hashable, ...]
    named: bool  # Whether the user named the sources.
    inferred: bool  # Whether we chose the labels' order, so that no array can go by position.

    @classmethod
    def of(cls, labels: Any, tables: Sequence[LabelSets], gold: Sequence[LabelSets]) -> Schema:
        """From the user's `labels`, if any, and the data. The first table decides the sources."""
        given = checked_labels(labels)
        labels, inferred = (given, False) if given else _infer([*tables, *gold])
        first = tables[0]
        sources = tuple(first.names or range(first.n_sources))
        if twice := repeated(sources):
            raise ValueError(f"Several sources are named {listed(twice)}. Give each its own name.")
        schema = cls(labels, sources, first.names is not None, inferred)
        for table in tables:
            schema = schema.with_workers_of(table)
        return schema

    def with_workers_of(self, table: LabelSets) -> Schema:
        """The same, with the sources that only a long table has after its own."""
        names = (table.names or []) if table.long and self.named else []
        new = tuple(name for name in names if self.source_index.find(name) is None)
        remedy = "Fit a model for each group of labels."
        check_size(len(self.labels), MAX_CLASSES, "labels", remedy)
        n_pairs = len(self.labels) * (len(self.sources) + len(new))
        check_size(n_pairs, MAX_PAIRS, "pairs of a source and a label", remedy)
        return replace(self, sources=self.sources + new) if new else self

    @cached_property
    def source_index(self) -> NameIndex:
        return NameIndex(self.sources)

    @cached_property
    def label_index(self) -> NameIndex:
        return NameIndex(self.labels)


def checked_labels(labels: Any) -> tuple[Hashable, ...] | None:
    if labels is None:
        return None
    if isinstance(labels, str | set | frozenset | Mapping) or not np.iterable(labels):
        raise ValueError(f"labels is {labels!r}, but it must be a list of names, in order.")
    names = tuple(map(plain, labels))
    for name in names or [None]:
        if not isinstance(name, str | int | float) or name != name or not folded(name):
            raise ValueError(f"labels holds {name!r}, but each must be a word or a number.")
    if twice := repeated(names):
        raise ValueError(f"labels repeats {listed(twice)}. Name each label once.")
    return names


def _infer(tables: Sequence[LabelSets]) -> tuple[tuple[Hashable, ...], bool]:
    """The labels that the data name, and whether their order is ours."""
    parts = [part for table in tables for part in table.parts]
    spellings: dict[str, Hashable] = {}
    for name in dict.fromkeys(name for part in parts for name in part.labels or []):
        name = trimmed(name) if isinstance(name, str) else name
        spellings[folded(name)] = min(spellings.get(folded(name), name), name, key=repr)
    names = list(spellings.values())
    widths = [part.shape[2] for part in parts if part.labels is None]
    if widths and widths[0] and all(isinstance(name, int) for name in names):
        return tuple(range(widths[0])), False
    if not names:
        raise ValueError("No source names any label. Check the input, or pass labels=[...].")
    headed = [part for part in parts if hasattr(part, "values") and part.labels]
    for name in set(names).difference(*(part.labels or [] for part in headed)):
        if NO_ANSWER.fullmatch(folded(name)):
            raise ValueError(
                f"The label {name!r} looks like no answer. Write None for that, and an empty set "
                "for no label. If it is a label, name all the labels with labels=[...]."
            )
        if isinstance(name, str) and (found := re.search(r"[,;|]", name)):
            raise ValueError(
                f"The label {name!r} looks like several. Split such text with LabelSets(..., "
                f"sep={found[0]!r}). If it is one label, name all the labels with labels=[...]."
            )
    if headed and len(headed[0].labels or []) == len(names):  # Columns keep their order.
        return tuple(spellings[folded(name)] for name in headed[0].labels or []), False
    numbers = all(as_number(name) is not None for name in names)
    names.sort(key=(lambda name: as_number(name) or 0.0) if numbers else folded)
    return tuple(names), names != list(range(len(names)))


class LabelReader:
    """The rows of `sets`, on a schema's sources and labels. Errors call them `argument`."""

    def __init__(self, sets: LabelSets, schema: Schema, argument: str) -> None:
        self.sets, self.schema, self.argument = sets, schema, argument
        self.index, self.backend = sets.index, sets.backend
        self._sources = self._match_sources()
        self._labels = [self._match_labels(part) for part in sets.parts]

    def __len__(self) -> int:
        return len(self.sets)

    def _match_sources(self) -> Array:
        sets, schema = self.sets, self.schema
        if sets.names is not None and (schema.named or sets.long):
            place = self.argument, "sources"
            return np.array(schema.source_index.match(sets.names, *place, complete=not sets.long))
        if sets.n_sources != len(schema.sources):
            raise ValueError(
                f"{self.argument} has {sets.n_sources} sources, but the model was fitted on "
                f"{len(schema.sources)}. Pass the same sources in the same order, or fit again."
            )
        return np.arange(sets.n_sources)

    def _match_labels(self, part: Part) -> Array:
        labels, width = self.schema.labels, part.shape[2]
        found = [self.schema.label_index.find(name) for name in part.labels or []]
        counting = hasattr(part, "values") and part.labels == list(range(len(labels)))
        if part.labels is not None and not (counting and None in found):
            if unknown := [n for n, at in zip(part.labels, found, strict=True) if at is None]:
                raise ValueError(
                    f"{self.argument} has the labels {listed(unknown)}, which are not among the "
                    f"model's: {listed(labels)}. Mend or remove them, or fit with labels=[...]."
                )
            return np.array(found, np.int32)
        if self.schema.inferred:
            raise ValueError(
                f"{self.argument} does not name its labels, and their order was never given. Pass "
                "it as a frame with the labels as columns, or fit with labels=[...]."
            )
        if width != len(labels):
            raise ValueError(
                f"{self.argument} has {width} labels on its last axis, but there are "
                f"{len(labels)}. Give it one entry for each: {listed(labels)}."
            )
        return np.arange(width, dtype=np.int32)

    def blocks(self, rows: Array | None = None) -> Iterator[tuple[Array, Answers]]:
        """Consecutive blocks of all the rows or of the chosen ones, each with its rows."""
        rows = np.arange(len(self)) if rows is None else rows
        size = sum(part.row_size for part in self.sets.parts) + 1
        step = max(int(min(_BLOCK_CELLS / len(self.schema.labels), _BLOCK_ANSWERS / size)), 1)
        for start in range(0, max(len(rows), 1), step):
            tick("reading")
            yield rows[start : start + step], self._read(rows[start : start + step])

    def read(self, rows: Array) -> Answers:
        return Answers.stacked([block for _, block in self.blocks(rows)])

    def _read(self, rows: Array) -> Answers:
        pieces, first, n_labels = [], 0, len(self.schema.labels)
        for part, labels in zip(self.sets.parts, self._labels, strict=True):
            sources, first = self._sources[first : first + part.shape[1]], first + part.shape[1]
            place, n_distinct = partial(self._place, sources, labels), len(np.unique(labels))
            read = part.read(rows, n_distinct == n_labels == len(labels), place)
            list_row, list_source, row, source, label, said, default = read
            entries = row, sources[source], labels[label], said, default
            if n_distinct < len(labels):  # Two spellings of one label.
                everything = np.arange(max(len(self.schema.sources), n_labels))
                place = partial(self._place, everything, everything)
                kept = once(rows[row], *entries[1:4], place)
                entries = tuple(column[kept] for column in entries)  # type: ignore[assignment]
            pieces.append((list_row, sources[list_source], *entries))
        list_row, list_source, *columns = map(np.concatenate, zip(*pieces, strict=True))
        ones, shape = np.ones(len(list_row), np.int8), (len(rows), len(self.schema.sources))
        return Answers(sp.csr_array((ones, (list_row, list_source)), shape), n_labels, *columns)

    def _place(self, sources: Array, labels: Array, row: int, source: int, label: int) -> str:
        names = self.schema.sources
        by = f", source {names[sources[source]]!r}" if len(names) > 1 else ""
        where = listed([row if self.index is None else self.index[row]])
        return f"{self.argument} at row {where}{by}, label {self.schema.labels[labels[label]]!r}"


class Gold:
    """Gold labels, matched to the rows of a reader."""

    def __init__(self, Y: Any, rows: LabelReader, argument: str) -> None:
        sets, index = as_gold(Y, argument), rows.index
        one = replace(rows.schema, sources=(0,), named=False)
        sets = LabelSets._of(sets.parts, None, sets.index, None, long=sets.long)
        self._reader = LabelReader(sets, one, argument)
        if index is None and (isinstance(Y, Mapping) or sets.long):  # Its items are positions.
            import pandas as pd

            index = pd.RangeIndex(len(rows))
        at = match_rows(sets.index, argument, index, rows.argument, partial=True)
        if at is None:
            check_length(len(sets), argument, len(rows), rows.argument)
            if sets.index is None and rows.sets.long and not index.is_monotonic_increasing:
                raise ValueError(
                    f"{argument} has no index, but {rows.argument} is a long table whose items are "
                    f"not in order. Pass {argument} as a Series or a frame, indexed by item."
                )
        self._at = np.arange(len(rows)) if at is None else at

    def table(self, rows: Array) -> Array:
        """(rows, labels): SILENT, NO or YES."""
        table = np.zeros((len(rows), len(self._reader.schema.labels)), np.int8)
        held = self._at[rows] >= 0
        table[held] = self._reader.read(self._at[rows][held]).table()
        return table

    @cached_property
    def keys(self) -> Array:
        """A hash of each row's gold: 0 if it has none."""
        keys = np.concatenate([block.keys() for _, block in self._reader.blocks()])
        return np.append(keys, np.uint64(0))[self._at]

    def only(self, rows: Array) -> Gold:
        """The gold of these rows alone."""
        twin, kept = copy.copy(self), np.isin(np.arange(len(self._at)), rows)
        twin._at, twin.keys = np.where(kept, self._at, -1), self.keys * kept
        return twin

    def labeled(self) -> tuple[Array, Array]:
        """The rows that have any gold label, and a hash of the gold of each."""
        rows = np.flatnonzero(self.keys)
        return rows, self.keys[rows]
