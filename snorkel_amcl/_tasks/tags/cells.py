"""One source's cells, or the gold ones: a list of spans or of tags for each sentence."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, pairwise
from typing import Any

import numpy as np

from ..._inputs.classes import abstains
from ..._inputs.frames import index_of
from ..._inputs.tables import factorize
from ..._inputs.values import folded, listed, plain
from ..._utils.arrays import Array
from .records import read_spans
from .runs import VETO, Runs
from .scheme import MAX_TYPES, Scheme
from .text import Span, Text, by_sentence, is_list


@dataclass(frozen=True, eq=False)
class Cells:
    """Checked cells, before the tags are known."""

    place: str  # What errors call them.
    text: Text
    tag_lists: dict[int, Any]  # By sentence.
    searched: Array  # The sentences that have a list of spans, which may be empty.
    bounds: Array  # (spans, 2), in the units of `text.origins`. No two spans overlap.
    span_tags: list[str]  # The first tag of each span: its B tag, or O.

    @classmethod
    def of(
        cls, column: Any, text: Text, place: str, unlisted: str | None = None, *, gold: bool = False
    ) -> Cells:
        cells = _by_position(column, text, place)
        tag_lists = {at: cell for at, cell in sorted(cells.items()) if n_tags(cell) > 0}
        for at in (at for at, tags in tag_lists.items() if len(tags) != text.lengths[at]):
            raise ValueError(
                f"{place} has {len(tag_lists[at])} tags for {text.name(at)}, but that has "
                f"{text.lengths[at]} tokens. Give one tag for each token."
            )
        searched = sorted(cells.keys() - tag_lists.keys())
        bounds, span_tags = [], []
        for at in (at for at in searched if len(cells[at])):
            origin = text.origins[at]
            for start, end, label in _spans(cells[at], text, at, place, gold):
                bounds.append((origin + start, origin + end))
                span_tags.append(_first_tag(label))
        seen = np.arange(len(text.lengths)) if unlisted == "O" else np.array(searched, np.intp)
        return cls(place, text, tag_lists, seen, np.array(bounds, int).reshape(-1, 2), span_tags)

    @cached_property
    def _coded(self) -> tuple[Array, list[Any]]:
        """The tags of the lists and then of the spans, as positions among the distinct ones."""
        tags = np.fromiter(chain(*self.tag_lists.values(), self.span_tags), object)
        codes, distinct = factorize(tags, lambda _: self.place)
        return codes, list(map(plain, distinct))

    @property
    def tags(self) -> list[Any]:
        """The distinct tags, as they are spelled."""
        return self._coded[1]

    def runs(self, scheme: Scheme, pieces: Text) -> Runs:
        """What the cells say of the `pieces` into which the tokens were cut, as source 0."""
        token = self.text.stretches(np.array(list(self.tag_lists), np.intp)).tokens()[0]
        position, opening = np.split(self._positions(scheme, token), [len(token)])
        tagged = tagged_runs(token, position, scheme, self.text, pieces)
        kind = scheme.kinds[opening]
        spans = Runs.of(*pieces.tokens_within(self.bounds), np.where(kind, kind, VETO))
        spans = spans.take(spans.start < spans.stop)  # White space alone is no span.
        return Runs.stacked([tagged, spans, pieces.stretches(self.searched).without(spans)])

    def spans(self, scheme: Scheme) -> dict[int, list[Span]]:
        """The spans of each sentence in which no token abstains."""
        pieces = self.text.cut([self.bounds])
        runs = self.runs(scheme, pieces)
        tagged = runs.totals(np.ones(1), pieces.edges[-1])
        given = np.array([*self.tag_lists, *self.searched], np.intp)
        whole = given[pieces.stretches(given).sums(tagged) == pieces.lengths[given]]
        spans = pieces.spans(runs.take(runs.kind > 0), scheme.types)
        return {at: sorted(spans[at]) for at in whole.tolist()}

    def _positions(self, scheme: Scheme, token: Array) -> Array:
        codes, distinct = self._coded
        found = [scheme.position(value) for value in distinct]
        if None in found:
            in_lists = np.searchsorted(self.text.edges, token, "right")
            in_spans = np.searchsorted(self.text.origins, self.bounds[:, 0], "right")
            at = np.append(in_lists, in_spans)[np.argmax(codes == found.index(None))] - 1
            place = f"{self.place}, at {self.text.name(at)},"
            raise scheme.refusal(distinct[found.index(None)], place)
        return np.array([*found, -1], np.int16)[codes]


def tagged_runs(token: Array, position: Array, scheme: Scheme, text: Text, pieces: Text) -> Runs:
    """One source's tags on some tokens of `text`, as runs of the `pieces` into which it was cut."""
    token, position = token[position >= 0], position[position >= 0]
    runs = scheme.runs(np.zeros_like(token), token, position, text.first)
    if pieces is text:
        return runs
    bounds = np.column_stack([text.bounds[runs.start, 0], text.bounds[runs.stop - 1, 1]])
    return Runs.of(*pieces.tokens_within(bounds), runs.kind)


def n_tags(cell: Any) -> int:
    """-1 unless the cell is a list of tags."""
    if not is_list(cell) or not len(cell) or isinstance(cell, dict):
        return -1
    item = next(iter(cell))
    return -1 if is_list(item) or hasattr(item, "label_") else len(cell)


def tags_in(cell: Any) -> list[Any]:
    """The tags that a cell names, whatever its sentence."""
    if n_tags(cell) > 0:
        return list(cell)
    try:
        return [_first_tag(label) for _, _, label in read_spans(cell, range(sys.maxsize))]
    except ValueError:  # `Cells.of` says what is wrong, and where.
        return []


@lru_cache(MAX_TYPES)
def _first_tag(label: str) -> str:
    return "O" if folded(label) == "o" else f"B-{label}"


def _by_position(column: Any, text: Text, place: str) -> dict[int, Any]:
    """The cells that are not missing, by their sentences' positions."""
    keyed = isinstance(column, Mapping)
    if (index := index_of(column)) is not None:
        keyed = not index.equals(text.index) and (
            text.index is not None or len(index) != len(text.lengths)
        )
    if keyed:
        cells = [cell for _, cell in column.items()]
        positions = text.positions([key for key, _ in column.items()], place)
    else:
        cells, positions = by_sentence(column, place)[0], list(range(len(text.lengths)))
        if len(cells) != len(positions):
            raise ValueError(
                f"{place} has {len(cells):,} sentences, but there are {len(positions):,}. Give it "
                "a list for each, or None for one that it skips."
            )
    found = {}
    for at, cell in zip(positions, cells, strict=True):
        if is_list(cell) and not isinstance(cell, dict):
            found[at] = cell
        elif cell is not None and not abstains(cell):
            raise ValueError(
                f"{place} has {listed([cell])} for {text.name(at)}, but it must have a list of "
                "spans or of tags, or None. If a file holds the lists as text, parse them first."
            )
    return found


def _spans(cell: Any, text: Text, at: int, place: str, gold: bool) -> list[Span]:
    """One sentence's spans. Of a source's spans that overlap, the longest is kept."""
    try:
        spans = read_spans(cell, text.content(at))
    except ValueError as fault:
        raise ValueError(f"{place}, at {text.name(at)}, has {fault}") from None
    if all(before[1] <= after[0] for before, after in pairwise(spans)):
        return spans
    taken, kept = bytearray(max(end for _, end, _ in spans)), []
    for span in sorted(dict.fromkeys(spans), key=lambda span: (span[0] - span[1], span[0])):
        start, end, _ = span
        if taken.find(1, start, end) < 0:
            taken[start:end] = b"\1" * (end - start)
            kept.append(span)
        elif gold:
            raise ValueError(
                f"{place}, at {text.name(at)}, has {span}, which overlaps another span. A token "
                "has one tag, so keep one of them, or fit a tagger for each layer of entities."
            )
    return kept
