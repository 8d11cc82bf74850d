"""Match answers on several labels to a model's sources and labels."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._inputs.alignment import check_length, match_rows, match_sources
from ..._inputs.values import NameIndex, as_number, folded, listed, plain, repeated, trimmed
from ..._inputs.words import is_doubtful, usual_spellings
from ..._utils.arrays import Array
from ..._utils.checks import MAX_CLASSES, check_size
from ..._utils.progress import tick
from .answers import Answers, Entries
from .cells import YES_OR_NO
from .label_sets import LabelSets, Part

MAX_PAIRS = 20_000_000  # Sources x labels.
_BLOCK_ANSWERS = 1 << 22  # Of an array, converted at a time.


@dataclass(frozen=True, eq=False)
class Schema:
    """A fitted model's labels and sources."""

    labels: tuple[Hashable, ...]
    sources: tuple[Hashable, ...]
    named: bool  # Whether the user named the sources.
    inferred: bool  # Whether we chose the labels' order, so that no array can go by position.
    drops: bool  # Whether other labels are dropped. Otherwise they are an error.

    @classmethod
    def of(
        cls, labels: Any, drops: bool, tables: Sequence[LabelSets], more: Sequence[Part]
    ) -> Schema:
        """From the user's `labels`, if any, and the data. The first table decides the sources.

        `more` are other parts that may name labels, such as the gold's.
        """
        given, parts = checked_labels(labels), [*(p for sets in tables for p in sets.parts), *more]
        labels, inferred = (given, False) if given else _infer(parts)
        sources = tuple(tables[0].names or range(tables[0].n_sources))
        if twice := repeated(sources):
            raise ValueError(f"Several sources are named {listed(twice)}. Give each its own name.")
        schema = cls(labels, sources, tables[0].names is not None, inferred, drops)
        return schema.with_workers_of(*tables)

    def with_workers_of(self, *tables: LabelSets) -> Schema:
        """The same with the sources that only long tables have, after its own."""
        names = [name for sets in tables if sets.long and self.named for name in sets.names or []]
        index = NameIndex(self.sources)
        new = tuple(name for name in dict.fromkeys(names) if index.find(name) is None)
        remedy = "Fit a model for each group of labels."
        check_size(len(self.labels), MAX_CLASSES, "labels", remedy)
        n_pairs = len(self.labels) * (len(self.sources) + len(new))
        check_size(n_pairs, MAX_PAIRS, "pairs of a source and a label", remedy)
        return replace(self, sources=self.sources + new) if new else self

    def with_labels_of(self, gold: LabelSets) -> Schema:
        """The same with the labels that only `gold` names, after its own."""
        [part] = gold.parts
        names = [] if part.is_grid else [n for n in part.labels or [] if n not in part.texts]
        new = {folded(name): name for name in names if self._label_index.find(name) is None}
        return replace(self, labels=(*self.labels, *new.values())) if new else self

    @cached_property
    def _label_index(self) -> NameIndex:
        return NameIndex(self.labels)

    def read(self, sets: LabelSets, argument: str) -> Answers:
        """All the rows of `sets`, checked, on these sources and labels."""
        n_labels, shape = len(self.labels), (len(sets), len(self.sources))
        fitted = self.sources, self.named, argument
        sources = match_sources(sets.names, sets.n_sources, *fitted, partial=sets.long)
        by_part = np.split(sources, np.cumsum([part.shape[1] for part in sets.parts])[:-1])

        def place(sources: Any, labels: Any, row: int, source: int, label: int) -> str:
            by = f", source {self.sources[sources[source]]!r}" if len(self.sources) > 1 else ""
            where = listed([row if sets.index is None else sets.index[row]])
            return f"{argument} at row {where}{by}, label {labels[label]!r}"

        lists, entries = [], []
        for part, own in zip(sets.parts, by_part, strict=True):
            labels, answers = self.positions(part, argument), part.values
            matched = labels[labels >= 0]
            distinct = len(np.unique(matched))
            if part.is_grid:  # A table says nothing of a label that it has no column for.
                located = partial(place, own, part.labels or self.labels)
                answers = _read_grid(part.values, distinct == n_labels == len(matched), located)
            if np.array_equal(own, range(shape[1])) and np.array_equal(labels, range(n_labels)):
                return answers
            row, source, label, said = answers.entries
            found = Entries(row, own[source], labels[label], said).take(labels[label] >= 0)
            if distinct < len(matched):  # Two spellings of one label.
                found = found.once(partial(place, range(shape[1]), self.labels))
            row, source = answers.listed.nonzero()
            lists.append((row, own[source]))
            entries.append(found)
        at = tuple(map(np.concatenate, zip(*lists, strict=True)))
        listed_rows = sp.csr_array((np.ones(len(at[0]), bool), at), shape)
        joined = Entries(*map(np.concatenate, zip(*entries, strict=True)))
        return Answers.of(listed_rows, n_labels, joined)

    def read_gold(self, gold: LabelSets | None, argument: str, rows: LabelSets) -> Answers:
        """Gold labels as one source, on the rows of `rows`. It is silent where it has none."""
        if gold is None:
            return Answers.none(len(rows), len(self.labels))
        one = replace(self, sources=tuple(gold.names or [0]), named=False)
        answers, index = one.read(gold, argument), rows.index
        if index is None and gold.long:  # Its items are positions.
            import pandas as pd

            index = pd.RangeIndex(len(rows))
        at = match_rows(gold.index, argument, index, "the table of answers", partial=True)
        if at is not None:
            return answers.or_silent(at)
        check_length(len(gold), argument, len(rows), "the table of answers")
        if gold.index is None and rows.long and not index.is_monotonic_increasing:
            raise ValueError(
                f"{argument} has no index, but the answers are a long table whose items are not in "
                f"order. Pass {argument} as a Series or a frame, indexed by item."
            )
        return answers

    def positions(self, part: Part, argument: str) -> Array:
        """Where each of the part's labels is among the model's, or -1 if it is dropped."""
        found = {name: self._label_index.find(name) for name in part.labels or []}
        unknown = [name for name, at in found.items() if at is None]
        counting = part.is_grid and part.labels == list(range(len(self.labels)))
        if part.labels is not None and not (counting and unknown):
            _check_texts([name for name in unknown if name in part.texts])
            if unknown and not self.drops:
                raise ValueError(
                    f"{argument} has the labels {listed(unknown)}, which are not among the "
                    f"model's: {listed(self.labels)}. Mend them, or fit with labels=[...], and "
                    "with unknown='drop' to ignore all others."
                )
            return np.array([-1 if found[n] is None else found[n] for n in part.labels], np.int32)
        if self.inferred:
            raise ValueError(
                f"{argument} does not name its labels, and their order was never given. Pass it "
                "as a frame with the labels as columns, or fit with labels=[...]."
            )
        if part.shape[2] != len(self.labels):
            raise ValueError(
                f"{argument} has {part.shape[2]} labels on its last axis, but there are "
                f"{len(self.labels)}. Give it one entry for each: {listed(self.labels)}."
            )
        return np.arange(len(self.labels), dtype=np.int32)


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


def _read_grid(values: Array, may_list: bool, place: Callable[[int, int, int], str]) -> Answers:
    step, blocks = max(_BLOCK_ANSWERS // max(values[:1].size, 1), 1), []

    def locate(start: int, at: int) -> str:
        row, source, label = map(int, np.unravel_index(at, values.shape))
        return place(start + row, source, label)

    for start in range(0, max(len(values), 1), step):
        tick("reading")
        codes = YES_OR_NO.encode(values[start : start + step], partial(locate, start))
        blocks.append(Answers.of_codes(codes, may_list))
    return Answers.stacked(blocks)


def _infer(parts: list[Part]) -> tuple[tuple[Hashable, ...], bool]:
    """The labels that the data name, and whether their order is ours. Bare text names none."""
    counts: Counter[Any] = Counter()
    for part in (part for part in parts if part.labels):
        named = np.arange(part.shape[2]) if part.is_grid else part.values.entries.label
        uses = np.bincount(named, minlength=part.shape[2])
        for name, count in zip(part.labels or [], uses.tolist(), strict=True):
            if name not in part.texts:
                counts[trimmed(name) if isinstance(name, str) else name] += count
    spellings: dict[str, Any] = usual_spellings({n: c for n, c in counts.items() if type(n) is str})
    spellings |= {folded(name): name for name in counts if type(name) is not str}
    names = list(spellings.values())
    widths = [part.shape[2] for part in parts if part.labels is None]
    if widths and widths[0] and all(isinstance(name, int) for name in names):
        return tuple(range(widths[0])), False
    _check_texts([text for part in parts for text in part.texts if folded(text) not in spellings])
    if not names:
        raise ValueError("No source names any label. Check the input, or pass labels=[...].")
    headers = [list(map(folded, part.labels)) for part in parts if part.is_grid and part.labels]
    for key in sorted(set(spellings).difference(*headers)):
        _check_name(spellings[key], spellings)
    if headers and sorted(headers[0]) == sorted(spellings):  # Columns keep their order.
        return tuple(spellings[key] for key in headers[0]), False
    numbers = all(as_number(name) is not None for name in names)
    names.sort(key=(lambda name: as_number(name) or 0.0) if numbers else folded)
    return tuple(names), names != list(range(len(names)))


def _check_texts(unknown: list[Any]) -> None:
    if unknown:
        raise ValueError(
            f"Cells hold the text {listed(sorted(set(unknown)), 3)}, which names no known label. "
            "If text lists labels, say what separates them, as in LabelSets(..., sep=','). If each "
            "text is one label, name them all with labels=[...]. Turn printed lists back into "
            "lists with json.loads or ast.literal_eval."
        )


def _check_name(name: Any, labels: Mapping[str, Any]) -> None:
    """Refuse what only looks like a label, among the `labels` by their folded names."""
    if not isinstance(name, str):
        return
    remedy = "If it is one label, name all the labels with labels=[...]."
    if is_doubtful(name):
        raise ValueError(
            f"The label {name!r} looks like no answer, a sentence or a printed list. Write None "
            f"for no answer and an empty set for no label, and parse printed lists first. {remedy}"
        )
    pieces = re.split(r"\s*([#/+&:])\s*", name)
    joined = len(pieces) > 1 and all(folded(piece) in labels for piece in pieces[::2])
    if marks := re.findall("[,;|]", name) or joined and pieces[1:]:
        raise ValueError(
            f"The label {name!r} looks like several. Split such text with LabelSets(..., "
            f"sep={marks[0]!r}). {remedy}"
        )
