"""`AMCLTagger.certify`: a split of the gold sentences, and a bound on a refit's loss."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from ..._data.layout import Layout
from ..._guarantees.assumptions import FittedLabels, Traits, units_to_compare
from ..._guarantees.certificate import Certificate
from ..._guarantees.split import Labeled, certify_loss
from ..._utils.arrays import Array
from ..._utils.checks import check_choice
from .model import SequenceEstimate
from .reader import Reading, TagInput, layout_of, read_all
from .units import MEASURES, TagUnits, gold_spans, keys_of
from .votes import Votes

_TRAITS = ["the number of disputed spans", "the number of spans", "the number of tokens"]


def certify(
    inputs: list[TagInput],
    tags: Sequence[Hashable] | None,
    tested: Callable[[list[TagInput]], tuple[Any, Layout, SequenceEstimate]],
    fitted: FittedLabels | None,
    delta: float,
    held_out: bool,
    loss: str,
    *,
    learn: bool,
) -> Certificate:
    """The `inputs` are `L` with `Y`, or `L` and then `L_dev` with `Y_dev`.

    `tested` gives the model to test. It gets the inputs anew, with only the gold spans that it may
    learn from, so the others reach neither its entity types nor the cuts in its tokens.
    """
    check_choice("loss", loss, MEASURES)
    readings = read_all(inputs, layout_of(inputs, tags))
    last, gold = readings[-1], gold_spans(readings[-1])
    # Every sentence of L_dev was drawn, so one without gold tags counts as wrong.
    rows = np.flatnonzero(last.sentences.labeled if len(inputs) == 1 else last.text.lengths)
    others = np.flatnonzero(~readings[0].sentences.labeled & (readings[0].text.lengths > 0))
    truth = [gold[row] for row in rows]

    def traits(at: Array) -> Traits:
        drawn, compared = units_to_compare(at, np.ones(len(others)))
        return Traits(_traits(last)[rows[drawn]], _traits(readings[0])[others[compared]], _TRAITS)

    keys, missing = keys_of(last, rows, truth), ~last.sentences.labeled[rows]
    picked = last.sentences.picked[rows]
    labeled = Labeled.of(keys, picked, missing, traits, len(others), fitted, held_out)

    blind = [*inputs[:-1], inputs[-1].with_gold([None] * len(gold), 0 * inputs[-1].picked)]

    def test(training: Array) -> tuple[Array, Any, Any]:
        shown, codes = set(rows[training].tolist()), np.zeros(len(gold), np.int8)
        codes[rows[training]] = labeled.picked[training]
        kept = [spans if row in shown else None for row, spans in enumerate(gold)]
        model, layout, estimate = tested([*inputs[:-1], inputs[-1].with_gold(kept, codes)])
        *first, units = (
            TagUnits.of(estimate.path(r.sentences), r) for r in read_all(blind, layout)
        )
        findings = units.with_classes_of(truth).check(truth, rows)
        labels = first[0].check([], rows[:0]).labels if first else findings.labels
        return findings.losses[loss], model, labels

    lengths = [given.tokens.lengths for given in inputs]
    sizes = lengths if loss == "tags" else list(map(np.ones_like, lengths))
    about: dict[str, Any] = {"measure": MEASURES[loss], "unit": TagUnits.unit, "learn": learn}
    return certify_loss(test, labeled, sizes[-1][rows], sizes[0][others], delta, **about)


def _traits(reading: Reading) -> Array:
    """(sentences, traits). They need no gold tags, and are the same however tokens were cut."""
    sentences, votes = reading.sentences, Votes(reading.sentences)
    example = np.unique(votes.span_keys(), return_index=True)[1]
    n_spans, n_distinct, n_agreed = (
        np.bincount(sentences.sentence[spans.start], minlength=len(sentences.lengths))
        for spans in (sentences.spans, sentences.spans.take(example), votes.unanimous())
    )
    return np.column_stack([n_distinct - n_agreed, n_spans, reading.given.text.lengths])
