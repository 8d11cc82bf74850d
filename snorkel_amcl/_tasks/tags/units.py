"""Sentences with entity tags, as the guarantees see them."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..._guarantees.assumptions import FittedLabels
from ..._guarantees.units import UNKNOWN, Findings, Measure, Units
from ..._inputs.tables import as_floats
from ..._utils.arrays import Array
from .cells import Cells, tags_in
from .reader import Reading, TagInput, layout_of
from .results import tags_in_form
from .runs import spans_of
from .scheme import Scheme
from .spans import Spans
from .text import Span, Text, by_sentence, is_list

MEASURES = {
    "f1": Measure("the mean of one minus a sentence's span F1"),
    "tags": Measure("the share of wrong tags"),
    "sentences": Measure("the share of sentences with a wrong tag", binary=True),
}


@dataclass(frozen=True, eq=False)
class TagUnits(Units):
    """Spans are compared in the user's units, so gold spans need not fit the tokens."""

    reading: Reading
    scheme: Scheme  # The reading's, with any types that only the gold tags have.
    names: list[str]
    spans: list[list[Span]]
    known: Array
    doubt: Array | None = None
    index: Any = None
    backend: str | None = None
    unit = "sentences"
    measures = MEASURES

    @classmethod
    def of(cls, path: Array, reading: Reading, doubt: Array | None = None) -> Self:
        scheme, text = reading.scheme, reading.text
        spans, known = text.spans(spans_of(path), scheme.types), reading.sentences.labeled
        return cls(reading, scheme, scheme.types, spans, known, doubt, text.index, text.backend)

    @classmethod
    def given(cls, labels: Any, probs: Any, classes: Any) -> Self:
        """The arguments of `Audit`. `probs` has a table or a number for each sentence."""
        given = TagInput(Spans.of_column(labels, "labels"), None, None, None, ("labels", "gold"))
        reading = given.read(layout_of([given], classes))
        path, (token, _, tag) = (
            np.zeros(len(reading.sentences), int),
            reading.sentences.spans.tags(),
        )
        path[token] = tag
        if probs is None:
            return cls.of(path, reading)
        tables = by_sentence(probs, "probs", given.text.index)[0]
        if len(tables) != len(given.text.lengths):
            raise ValueError(
                f"probs has {len(tables):,} entries, but labels has {len(given.text.lengths):,} "
                "sentences. Give a (tokens, tags) table or one number for each sentence."
            )
        best = (np.atleast_2d(as_floats(own, "probs")).max(axis=1, initial=0) for own in tables)
        return cls.of(path, reading, np.array([np.sum(1 - own) for own in best]))

    @cached_property
    def _text(self) -> Text:
        """The tokens that the labels are on. Its sentences go by position."""
        return replace(self.reading.reported, index=None)

    @cached_property
    def _types(self) -> Array:
        return self._types_in(self.spans)

    def _types_in(self, spans: Sequence[list[Span] | None]) -> Array:
        """(sentences, names): whether each has a span of that type."""
        table = np.zeros((len(spans), len(self.names)), np.int8)
        columns = {name: at for at, name in enumerate(self.names)}
        for row, own in enumerate(spans):
            for _, _, name in own or []:
                table[row, columns[name]] = 1
        return table

    def has(self, label: int) -> Array:
        return self._types[:, label] > 0

    def sizes(self, loss: str) -> Array:
        return self._text.lengths if loss == "tags" else super().sizes(loss)

    def with_classes_of(self, gold: Any) -> Self:
        cells = (cell for cell in by_sentence(gold, "gold")[0] if is_list(cell))
        scheme = self.scheme.with_tags(tag for cell in cells for tag in tags_in(cell))
        names = self.names + [name for name in scheme.types if name not in self.names]
        return replace(self, scheme=scheme, names=names)

    def check(self, gold: Any, rows: Array) -> Findings:
        cells = dict(zip(rows.tolist(), by_sentence(gold, "gold")[0], strict=True))
        by_row = Cells.of(cells, self._text, "gold", gold=True).spans(self.scheme)
        truth = [by_row.get(row) for row in rows.tolist()]
        missing = np.array([spans is None for spans in truth], bool)
        before = self._text.path(self.spans, self.scheme.types)
        after = self._text.path(
            [by_row.get(*own) for own in enumerate(self.spans)], self.scheme.types
        )

        pairs = [(set(self.spans[row]), set(by_row.get(row, []))) for row in rows.tolist()]
        f1 = np.array([len(found ^ true) / max(len(found) + len(true), 1) for found, true in pairs])
        wrong = self._text.stretches(rows).sums(before != after)
        losses = {"f1": f1, "tags": wrong, "sentences": f1 > 0}
        losses = {name: np.where(missing, self.sizes(name)[rows], x) for name, x in losses.items()}
        classes = np.where(missing[:, None], np.int8(UNKNOWN), self._types_in(truth))
        labels = tags_in_form(after, self.scheme, self.reading)
        return Findings(missing, losses, classes, labels, keys_of(self.reading, rows, truth))


def gold_spans(reading: Reading) -> list[list[Span] | None]:
    """Each sentence's gold spans, or None."""
    sentences = reading.sentences
    spans = reading.text.spans(spans_of(np.maximum(sentences.gold, 0)), reading.scheme.types)
    return [own if known else None for own, known in zip(spans, sentences.labeled, strict=True)]


def keys_of(reading: Reading, rows: Array, gold: Sequence[list[Span] | None]) -> Array:
    """A hash of some sentences' words, votes and `gold` spans, however their tokens were cut."""
    text, votes = reading.text, reading.sentences.spans
    votes = votes.take(np.isin(reading.sentences.sentence[votes.start], rows))
    said, digests = text.spans(votes, reading.scheme.types), []
    for row, own in zip(rows.tolist(), gold, strict=True):
        words = (text.words or [])[text.edges[row] : text.edges[row + 1]]
        content = ascii(("".join(words), sorted(said[row]), own)).lower()
        digests.append(hashlib.blake2b(content.encode(), digest_size=8).digest())
    return np.frombuffer(b"".join(digests), "<u8")


def fitted_labels(readings: Sequence[Reading]) -> FittedLabels | None:
    keys, picked = [], []
    for reading in readings:
        if len(rows := np.flatnonzero(reading.sentences.labeled)):
            gold = gold_spans(reading)
            keys.append(keys_of(reading, rows, [gold[row] for row in rows]))
            picked.append(reading.sentences.picked[rows])
    return FittedLabels(np.concatenate(keys), np.concatenate(picked)) if keys else None
