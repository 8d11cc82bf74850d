"""`Spans`: what sources say sentence by sentence, as spans or as lists of tags."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from .._utils.arrays import Array
from .._utils.checks import check_choice
from .._utils.optional import backend_of, is_frame
from .classes import abstains
from .frames import index_of, to_pandas
from .long import long_columns
from .tables import as_floats, factorize
from .tags import Runs
from .tags_text import Text, by_sentence, is_list, is_nested
from .values import listed, plain, trimmed


class Spans:
    """Each source's spans in each sentence, to pass to `AMCLTagger` wherever its `L` goes.

    Parameters
    ----------
    spans
        A mapping or a frame from each source's name to a cell for each sentence. A cell is a list
        of spans, which is empty if the source found none, or None if it did not look. A span is
        (start, end, type), where `end` is one past the last; or a dict with "start", "end" and
        "label" or "entity_group"; or a spaCy `Span`. A cell may also be a list of tags.
    texts
        Each sentence's text. With it, `start` and `end` count characters, and otherwise tokens.
    features
        (tokens, features), for all the sentences end to end.

    Examples
    --------
    >>> Spans({"cities": [[(7, 11, "LOC")]], "worker": [None]}, texts=["Fly to Oslo"])
    <Spans: 2 sources>
    """

    def __init__(self, spans: Any, *, texts: Any = None, features: Any = None) -> None:
        table = to_pandas(spans)
        if not (isinstance(table, Mapping) or is_frame(table)) or not len(table.keys()):
            raise ValueError(
                f"Spans got {listed([spans])}, but it takes a mapping or a frame from each "
                "source's name to its spans in each sentence. For a table with a line for each "
                "span, use Spans.from_long."
            )
        self.names, self.columns = map(list, zip(*table.items(), strict=True))
        self.backend, self.index = backend_of(spans), index_of(spans)
        if self.backend:
            self.columns = [column.tolist() for column in self.columns]
        self.texts, self.features = texts, features
        self.unlisted: str | None = None  # What a long table means by not having a line.

    @classmethod
    def from_long(
        cls,
        frame: Any,
        sentence: Hashable = "sentence",
        source: Hashable = "source",
        start: Hashable = "start",
        end: Hashable = "end",
        label: Hashable = "label",
        *,
        unlisted: str,
        texts: Any = None,
        features: Any = None,
    ) -> Spans:
        """Spans from a frame with one line for each. The arguments name its columns.

        A sentence goes by its position, or by its key if the texts or the tokens are a mapping or
        a Series. Where a source has no line for a sentence, `unlisted` is "O" if it looked and
        found nothing, as rules and models do, and "abstain" if it did not look, as workers do. A
        line with no start says that the source looked.
        """
        check_choice("unlisted", unlisted, ("O", "abstain"))
        table = long_columns(frame, [source, sentence, start, end, label])
        for column in table[:2]:
            for row in column.index[column.isna()][:1]:
                raise ValueError(
                    f"Row {listed([row])} has no {column.name!r}. Fill it in, or drop the row."
                )
        columns: dict[Any, dict[Any, list[Any]]] = {}
        lines = zip(*(column.tolist() for column in table), table[2].notna(), strict=True)
        for name, key, *span, found in lines:
            own = columns.setdefault(name.strip() if isinstance(name, str) else name, {})
            own.setdefault(key, []).extend([span] * found)
        spans = cls.__new__(cls)
        spans.names, spans.columns = list(columns), list(columns.values())
        spans.backend, spans.index = backend_of(frame), None
        spans.texts, spans.features, spans.unlisted = texts, features, unlisted
        return spans

    def text(self, lengths: Any, tokens: Any, argument: str, suffix: str) -> Text:
        text = Text.of(lengths, tokens, self.texts, self.index, suffix)
        if text is None:  # Lists of tags show their own lengths.
            sizes = [[_n_tags(cell) for cell in by_sentence(c, argument)[0]] for c in self.columns]
            if len(set(map(len, sizes))) != 1 or np.max(sizes, axis=0).min(initial=0) < 0:
                raise ValueError(
                    f"{argument} does not show how long every sentence is. Pass tokens{suffix}, "
                    f"with a list of words for each sentence, or lengths{suffix}."
                )
            text = Text.of(np.max(sizes, axis=0), tokens, None, self.index, suffix)
        return replace(text, backend=self.backend)  # type: ignore[type-var, return-value]

    def __repr__(self) -> str:
        return f"<Spans: {len(self.names):,} source{'s' * (len(self.names) != 1)}>"


def as_spans(L: Any) -> Spans | None:
    """None if `L` has a row for each token."""
    if isinstance(L, Spans):
        return L
    table = to_pandas(L[:1000]) if backend_of(L) and hasattr(L, "shape") else L
    named = isinstance(table, Mapping) or is_frame(table)
    return Spans(L) if named and any(is_nested(column) for _, column in table.items()) else None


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
        lists = {at: cell for at, cell in cells.items() if _n_tags(cell) > 0}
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


def _n_tags(cell: Any) -> int:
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
