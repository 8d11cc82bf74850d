"""`AMCLTagger.summary`: how each source's spans do."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._reports.accuracy import rate_with_range
from ..._reports.frames import source_frame
from .model import SequenceEstimate
from .reader import Reading
from .results import span_probs
from .runs import is_inside


def summary(estimate: SequenceEstimate, reading: Reading) -> Any:
    votes, n_sources = estimate.votes, reading.reader.layout.n_sources
    row = np.minimum(np.arange(n_sources), len(votes.never_outside) - 1)
    sentences = reading.sentences.with_gaps_outside(votes.never_outside[row])
    runs, spans, gold = sentences.runs, sentences.spans, sentences.gold
    # A fit agrees with the labels that it saw, so those are compared with the label-free estimate.
    probs = estimate.probs(sentences)
    if estimate.correction and (gold >= 0).any():
        probs = SequenceEstimate(votes).probs(sentences)

    chance, labeled = span_probs(spans, probs, sentences.first), gold[spans.start] >= 0
    n_spans, n_labeled = sentences.by_source(spans), sentences.by_source(spans, labeled)
    surplus = sentences.by_source(spans, labeled * (spans.found_in(gold) - chance))
    guess = sentences.by_source(spans, chance) / np.maximum(n_spans, 1)
    rates = rate_with_range(guess, surplus, n_labeled)
    precision, lower, upper = (np.where(n_spans > 0, rate, np.nan) for rate in rates)

    begins = probs[:, 1::2].sum(axis=1)
    expected, found = begins[gold >= 0].sum(), ((gold > 0) & ~is_inside(gold)).sum()
    entities = sentences.by_source(runs, runs.sums(begins)) * (found + 1) / (expected + 1)
    seen = sentences.n_tokens(runs)
    recall = np.nan_to_num(precision) * n_spans / np.where(seen > 0, entities + 1e-12, np.nan)
    columns = {
        "coverage": seen / max(len(sentences), 1),
        "spans": n_spans.astype(int),
        "precision": precision,
        "lower": lower,
        "upper": upper,
        "recall": np.minimum(recall, 1),
        "labeled": n_labeled.astype(int),
        "weight": votes.reliability.weight[row],
        "o_weight": votes.reliability.against[row],
        "flag": np.where(n_spans > 0, "", "dead"),
        "keep": n_spans > 0,
    }
    like = reading.text if reading.given.cells else reading.reader
    return source_frame(reading.reader.layout.names, columns, like)
