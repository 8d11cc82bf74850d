"""How each source's spans do, and the tagger's own."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._reports.table import Rate, summary_table
from ..._utils.arrays import Array
from .model import SequenceEstimate
from .reader import Reading
from .runs import Runs, kind_of, spans_of
from .sentences import Sentences


def summary(estimate: SequenceEstimate, reading: Reading) -> Any:
    model, layout = estimate.votes, reading.reader.layout
    row = np.minimum(np.arange(layout.n_sources), len(model.novelty) - 1)
    sentences = model.conventions.apply(reading.sentences)
    runs, spans, gold = sentences.runs, sentences.spans, sentences.gold
    # A fit agrees with the labels that it saw, so those are compared with the label-free estimate.
    if (gold >= 0).any():
        estimate = SequenceEstimate(model)
    probs = estimate.probs(reading.sentences)

    chance, labeled = span_probs(spans, probs, sentences.first), gold[spans.start] >= 0
    surplus = labeled * (spans.found_in(gold) - chance)
    precision = Rate(*(sentences.by_source(spans, x) for x in (None, chance, labeled, surplus)))

    # The entities where a source looked are scaled by how many the gold sentences turn out to have.
    begins = probs[:, 1::2].sum(axis=1)
    expected, found = begins[gold >= 0].sum(), ((gold > 0) & (gold % 2 == 1)).sum()
    entities = sentences.by_source(runs, runs.sums(begins)) * (found + 1) / (expected + 1)
    seen, right = sentences.n_tokens(runs), np.nan_to_num(precision.estimate) * precision.cases
    columns = {
        "coverage": seen / max(len(sentences), 1),
        "spans": precision.cases.astype(int),
        "precision": precision,
        "recall": np.minimum(right / np.where(seen > 0, entities + 1e-12, np.nan), 1),
        "labeled": precision.labeled.astype(int),
        "weight": model.novelty[row],
        "o_weight": model.silence[row],
    }
    dead = sentences.by_source(runs, runs.kind != 0) == 0  # It has no span and no veto.
    like = reading.text if reading.given.cells else reading.reader
    return summary_table(layout.names, columns, like, {"dead": dead})


def span_scores(estimate: SequenceEstimate, sentences: Sentences) -> dict[str, float]:
    if not sentences.labeled.any():
        raise ValueError("Y has no gold tags, so there is nothing to score. Tag some sentences.")
    sentences = sentences.take(sentences.labeled)
    spans = spans_of(estimate.path(sentences))
    right, found = int(spans.found_in(sentences.gold).sum()), len(spans.start)
    gold = len(spans_of(sentences.gold).start)
    f1 = 2 * right / max(found + gold, 1)
    return {"precision": right / max(found, 1), "recall": right / max(gold, 1), "f1": f1}


def span_probs(spans: Runs, probs: Array, first: Array) -> Array:
    """The chance that each span is right. Going on is taken to be as likely after B as after I."""
    token, run, tag = spans.tags()
    begin = 2 * kind_of(tag) - 1
    following = np.minimum(token + 1, len(first) - 1)
    goes_on = probs[following, begin + 1] * ~np.roll(first, -1)[token]
    goes_on = np.minimum(goes_on / (probs[token, begin] + probs[token, begin + 1] + 1e-300), 1)
    steps = np.where(token + 1 == spans.stop[run], 1 - goes_on, goes_on)
    logs = np.bincount(run, np.log(np.maximum(steps, 1e-300)), len(spans.start))
    return probs[spans.start, 2 * spans.kind - 1] * np.exp(logs)
