"""Sentences with entity tags, as the guarantees see them."""

from __future__ import annotations

import copy
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..._guarantees.assumptions import FittedLabels, Traits, units_to_compare
from ..._guarantees.certificate import Certificate
from ..._guarantees.split import Labeled, certify_loss
from ..._guarantees.units import UNKNOWN, Findings, Measure, Units
from ..._inputs.tables import as_floats
from ..._utils.arrays import Array
from ..._utils.checks import check_choice
from .cells import Cells, tags_in
from .reader import Reading, TagInput, layout_of, read_all
from .results import tags_in_form
from .scheme import Scheme
from .spans import one_source
from .text import Span, Text, by_sentence, is_list
from .votes import TRAITS, Votes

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
        spans, known = reading.spans(path), reading.sentences.labeled
        return cls(reading, scheme, scheme.types, spans, known, doubt, text.index, text.backend)

    @classmethod
    def given(cls, labels: Any, probs: Any, classes: Any) -> Self:
        """The arguments of `Audit`. `probs` has a table or a number for each sentence."""
        given = TagInput(one_source(labels, "labels"), None, None, None, ("labels", "gold"))
        reading = given.read(layout_of([given], classes))
        path = reading.sentences.spans.path(len(reading.sentences))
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
        corrected = [by_row.get(row, spans) for row, spans in enumerate(self.spans)]
        before, after = (self._text.path(x, self.scheme.types) for x in (self.spans, corrected))

        pairs = [(set(self.spans[row]), set(by_row.get(row, []))) for row in rows.tolist()]
        f1 = np.array([len(found ^ true) / max(len(found) + len(true), 1) for found, true in pairs])
        wrong = self._text.stretches(rows).sums(before != after)
        losses = {"f1": f1, "tags": wrong, "sentences": f1 > 0}
        losses = {name: np.where(missing, self.sizes(name)[rows], x) for name, x in losses.items()}
        classes = np.where(missing[:, None], np.int8(UNKNOWN), self._types_in(truth))
        labels = tags_in_form(after, self.scheme, self.reading)
        return Findings(missing, losses, classes, labels, _keys(self.reading, rows, truth))


def certify(
    model: Any, inputs: list[TagInput], delta: float, held_out: bool, loss: str
) -> Certificate:
    """`AMCLTagger.certify`. The `inputs` are `L` with `Y`, or `L` and then `L_dev` with `Y_dev`."""
    check_choice("loss", loss, MEASURES)
    layout, estimate, fitted = model._fitted
    tags = None if layout.classes.inferred else layout.classes.labels
    readings = read_all(inputs, layout_of(inputs, tags))
    main, sample = readings[0], readings[-1]
    # Every sentence of L_dev was drawn, so one without gold tags counts as wrong.
    rows = np.flatnonzero(sample.sentences.labeled if sample is main else sample.text.lengths)
    others = np.flatnonzero(~main.sentences.labeled & (main.text.lengths > 0))
    truth = _gold_spans(sample, rows)

    def traits(at: Array) -> Traits:
        drawn, compared = units_to_compare(at, np.ones(len(others)))
        names = [*TRAITS, "the number of tokens"]
        return Traits(_traits(sample)[rows[drawn]], _traits(main)[others[compared]], names)

    keys, missing = _keys(sample, rows, truth), ~sample.sentences.labeled[rows]
    picked = sample.sentences.picked[rows]
    labeled = Labeled.of(keys, picked, missing, traits, len(others), fitted, held_out)

    def showing(at: Array) -> list[TagInput]:
        """The inputs with only some of the gold, so that no other adds a type or cuts a token."""
        gold: list[Any] = [None] * len(sample.text.lengths)
        codes = np.zeros(len(gold), np.int8)
        for own in at:
            gold[rows[own]], codes[rows[own]] = truth[own], labeled.picked[own]
        return [*inputs[:-1], inputs[-1].with_gold(gold, codes)]

    def test(training: Array) -> tuple[Array, Any, Any]:
        tested = copy.copy(model)
        if not held_out:
            tested._learn(showing(training), tags, check=False)
        fit = tested._fitted
        blind = read_all(showing(training[:0]), fit.layout)
        units = [TagUnits.of(fit.estimate.path(each.sentences), each) for each in blind]
        findings = units[-1].with_classes_of(truth).check(truth, rows)
        labels = findings.labels if sample is main else units[0].check([], rows[:0]).labels
        return findings.losses[loss], tested, labels

    lengths = inputs[-1].tokens.lengths[rows], inputs[0].tokens.lengths[others]
    sizes, other_sizes = lengths if loss == "tags" else map(np.ones_like, lengths)
    learn, measure = estimate.correction is not None, MEASURES[loss]
    return certify_loss(
        test, labeled, sizes, other_sizes, delta, measure=measure, unit=TagUnits.unit, learn=learn
    )


def fitted_labels(readings: Sequence[Reading]) -> FittedLabels:
    keys, picked = [], []
    for reading in readings:
        rows = np.flatnonzero(reading.sentences.labeled)
        keys.append(_keys(reading, rows, _gold_spans(reading, rows)))
        picked.append(reading.sentences.picked[rows])
    return FittedLabels(np.concatenate(keys), np.concatenate(picked))


def _traits(reading: Reading) -> Array:
    return np.column_stack([Votes(reading.sentences).traits(), reading.given.text.lengths])


def _gold_spans(reading: Reading, rows: Array) -> list[list[Span] | None]:
    """Some sentences' gold spans, or None where there are no gold tags."""
    sentences = reading.sentences
    spans = reading.spans(np.maximum(sentences.gold, 0))
    return [spans[row] if sentences.labeled[row] else None for row in rows]


def _keys(reading: Reading, rows: Array, gold: Sequence[list[Span] | None]) -> Array:
    """A hash of some sentences' words, votes and `gold` spans, however their tokens were cut."""
    text, votes = reading.text, reading.sentences.spans
    votes = votes.take(np.isin(reading.sentences.sentence[votes.start], rows))
    said, digests = text.spans(votes, reading.scheme.types), []
    for row, own in zip(rows.tolist(), gold, strict=True):
        words = (text.words or [])[text.edges[row] : text.edges[row + 1]]
        content = ascii(("".join(words), sorted(said[row]), own)).lower()
        digests.append(hashlib.blake2b(content.encode(), digest_size=8).digest())
    return np.frombuffer(b"".join(digests), "<u8")
