"""One source's cells, a list of spans or of tags for each sentence, as tags on tokens."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from ..._inputs.classes import abstains
from ..._inputs.frames import index_of
from ..._inputs.tables import as_floats, factorize
from ..._inputs.values import listed, plain, trimmed
from ..._utils.arrays import Array
from .scheme import Runs
from .text import Text, by_sentence, is_list


@dataclass(frozen=True, eq=False)
class Tagged:
    """One source's tags, or the gold ones, on the tokens of the sentences that it saw."""

    token: Array
    ids: Array  # Positions in `values`.
    values: list[Any]  # The tags as they are spelled. The first is None.

    @classmethod
    def of(cls, column: Any, text: Text, place: str, unlisted: str | None = None) -> Tagged:
        """`place` names the column in errors."""
        cells = _cells(column, text, place)
        seen = np.full(len(text.lengths), unlisted == "O")
        seen[list(cells)] = True
        lists = {at: cell for at, cell in cells.items() if n_tags(cell) > 0}
        spans = {at: cell for at, cell in cells.items() if at not in lists}
        for at in (at for at, tags in lists.items() if len(tags) != text.lengths[at]):
            raise ValueError(
                f"{place} has {len(lists[at])} tags for {text.name(at)}, but that has "
                f"{text.lengths[at]} tokens. Give one tag for each token."
            )
        token = _sentences(text, np.flatnonzero(seen)).tokens()[0]
        runs, labels = _runs(spans, text, place)
        values = [None, "O", *(f"{prefix}-{label}" for label in labels for prefix in "BI")]
        ids = np.ones(len(token), np.int32)
        marked, _, tags = runs.tags()
        ids[np.searchsorted(token, marked)] = tags + 1

        marked = _sentences(text, np.array(list(lists), np.intp)).tokens()[0]
        flat = np.fromiter(chain.from_iterable(lists.values()), object, len(marked))
        tags, distinct = factorize(flat, lambda _: place)
        ids[np.searchsorted(token, marked)] = np.where(tags < 0, 0, tags + len(values))
        values += map(plain, distinct)
        used = np.bincount(ids, minlength=len(values)) > 0
        return cls(
            token, ids, [v if is_used else None for v, is_used in zip(values, used, strict=True)]
        )


def _sentences(text: Text, chosen: Array) -> Runs:
    return Runs(chosen, text.edges[chosen], text.edges[chosen + 1], chosen)


def n_tags(cell: Any) -> int:
    """-1 unless the cell is a list of tags."""
    if not is_list(cell) or not len(cell) or isinstance(cell, Mapping):
        return -1
    item = next(iter(cell))
    return -1 if is_list(item) or hasattr(item, "label_") else len(cell)


def _cells(column: Any, text: Text, place: str) -> dict[int, Any]:
    """The cells that are not empty, by their sentences' positions."""
    keyed = isinstance(column, Mapping)
    if (index := index_of(column)) is not None:
        keyed = not index.equals(text.index) and (
            text.index is not None or len(index) != len(text.lengths)
        )
    if keyed:
        import pandas as pd

        known = pd.RangeIndex(len(text.lengths)) if text.index is None else text.index
        keys, cells = [key for key, _ in column.items()], [cell for _, cell in column.items()]
        if not known.is_unique:
            raise ValueError(f"{place} names its sentences, but several share a name. Rename them.")
        positions = known.get_indexer(pd.Index(keys)).tolist() if keys else []
        if -1 in positions:
            raise ValueError(
                f"{place} has the sentence {listed([keys[positions.index(-1)]])}, but the "
                f"{len(known):,} sentences are {listed(known[:9])}. To name them otherwise, pass "
                "the tokens or the texts as a mapping or a Series."
            )
    else:
        cells = by_sentence(column, place)[0]
        positions = range(len(text.lengths))
        if len(cells) != len(positions):
            raise ValueError(
                f"{place} has {len(cells):,} sentences, but there are {len(positions):,}. Give it "
                "a list for each, or None for one that it skips."
            )
    found = {}
    for at, cell in zip(positions, cells, strict=True):
        if isinstance(cell, list | tuple) or (is_list(cell) and not isinstance(cell, Mapping)):
            found[at] = cell
        elif not abstains(cell):
            raise ValueError(
                f"{place} has {listed([cell])} for {text.name(at)}, but it must have a list of "
                "spans or of tags, or None. If a file holds the lists as text, parse them first."
            )
    return found


def _runs(cells: Mapping[int, Any], text: Text, place: str) -> tuple[Runs, list[str]]:
    """The spans on the tokens, and the types that their kinds stand for."""
    sentence = np.repeat(np.array(list(cells), np.intp), list(map(len, cells.values())))
    given, counted = list(chain.from_iterable(cells.values())), text.texts is not None
    triples = [_triple(span, counted) for span in given]

    def refuse(faulty: Any, fault: str) -> None:
        for at in np.flatnonzero(faulty)[:1]:
            raise ValueError(
                f"{place} has {listed([given[at]])} in {text.name(sentence[at])}, {fault}"
            )

    form = "but a span is (start, end, type), with whole numbers and a word."
    refuse(
        [len(span) != 3 or not isinstance(span[2], str) or not span[2].strip() for span in triples],
        form,
    )
    start, stop = (as_floats([span[end] for span in triples], place) for end in (0, 1))
    refuse((start != start.round()) | (stop != stop.round()), form)
    refuse((start < 0) | (stop <= start), "but its end must be past its start: one past the last.")
    sizes = np.array(list(map(len, text.texts or []))) if counted else text.lengths
    hint = "" if counted else " If it counts characters, pass Spans(..., texts=...)."
    refuse(stop > sizes[sentence], f"which is past the sentence's end.{hint}")
    origin = (np.cumsum(sizes) - sizes)[sentence]
    start, stop = start.astype(np.intp) + origin, stop.astype(np.intp) + origin
    if counted:  # A span takes every token that it touches.
        begins, ends = text.characters.T + np.repeat(np.cumsum(sizes) - sizes, text.lengths)
        start, stop = np.searchsorted(ends, start, "right"), np.searchsorted(begins, stop)
    kinds: dict[str, int] = {}
    kind = np.array([kinds.setdefault(span[2], len(kinds) + 1) for span in triples], np.intp)
    runs = Runs(sentence, start, stop, kind).take(start < stop)
    return _without_overlaps(runs), list(map(trimmed, kinds))


def _triple(span: Any, characters: bool) -> Any:
    if isinstance(span, Mapping):
        return span.get("start"), span.get("end"), span.get("label", span.get("entity_group"))
    if hasattr(span, "label_"):
        return *(
            (span.start_char, span.end_char) if characters else (span.start, span.end)
        ), span.label_
    return tuple(span) if is_list(span) else ()


def _without_overlaps(runs: Runs) -> Runs:
    """Of spans that overlap, the longest is kept, and then the first."""
    runs = runs.take(np.argsort(runs.start, kind="stable"))
    if (runs.start[1:] >= runs.stop[:-1]).all():
        return runs
    taken, kept = bytearray(runs.stop.max()), []
    for at in np.argsort(runs.start - runs.stop, kind="stable").tolist():
        start, stop = runs.start[at], runs.stop[at]
        if taken.find(1, start, stop) < 0:
            taken[start:stop] = b"\1" * (stop - start)
            kept.append(at)
    return runs.take(kept)
