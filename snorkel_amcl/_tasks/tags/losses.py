"""`AMCLTagger.certify`: a bound on a loss of the sentences, which are the sampled units."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..._guarantees.losses import LossCertificate, certify_loss
from ..._utils.arrays import Array, scramble
from ..._utils.checks import check_choice
from .model import SequenceEstimate
from .reader import Reading
from .results import path_with_gold, span_counts, tags_like
from .sentences import WORD, Sentences

_MEASURES = {
    "tags": "the share of wrong tags",
    "f1": "the mean of one minus a sentence's span F1",
    "sentences": "the share of sentences with a wrong tag",
}


def certify(
    estimate: SequenceEstimate,
    reading: Reading,
    dev: Reading | None,
    as_model: Callable[[SequenceEstimate], Any],
    delta: float,
    held_out: bool,
    loss: str,
) -> LossCertificate:
    check_choice("loss", loss, _MEASURES)
    pool = reading.sentences
    if dev is not None:
        for at in np.flatnonzero(~dev.sentences.labeled & (dev.sentences.lengths > 0))[:1]:
            raise ValueError(
                f"Y_dev has no tags for {dev.text.name(at)}. Leaving out the sentences that are "
                "hard to tag would bias the sample, so tag every sentence that was drawn."
            )
        pool = pool.followed_by(dev.sentences)
    if not estimate.uses_words:
        pool = replace(pool, forms=None)
    sampled = np.flatnonzero(pool.labeled)
    sizes = pool.lengths if loss == "tags" else np.ones(len(pool.lengths))

    def test(training: Array) -> tuple[Array, Any, Any]:
        shown = np.isin(pool.sentence, sampled[training])
        known = replace(pool, gold=np.where(shown, pool.gold, -1))
        tested = estimate if held_out else SequenceEstimate.fit(known)
        path = tested.path(pool)
        labels = path_with_gold(path[: len(reading.sentences)], reading.sentences)
        return _losses(path, pool, loss)[sampled], as_model(tested), tags_like(labels, reading)

    return certify_loss(
        test,
        _keys(pool.take(pool.labeled)),
        sizes[sampled],
        sizes[~pool.labeled & (pool.lengths > 0)],
        delta,
        measure=_MEASURES[loss],
        unit="sentences",
        held_out=held_out,
        learn=estimate.correction is not None,
    )


def _losses(path: Array, sentences: Sentences, loss: str) -> Array:
    if loss == "f1":
        right, found, gold = span_counts(path, sentences)
        return (found + gold - 2 * right) / np.maximum(found + gold, 1)
    wrong = sentences.by_sentence(path != sentences.gold)
    return wrong if loss == "tags" else np.minimum(wrong, 1)


def _keys(sentences: Sentences) -> Array:
    """A hash of each sentence's votes, words and gold tags."""

    def hashed(*columns: Array) -> Array:
        key = np.ones(len(columns[0]), np.uint64)
        for column in columns:
            key = scramble(key + column.astype(np.uint64))
        return key

    runs, sentence = sentences.runs, sentences.sentence
    place = np.arange(len(sentences)) - (np.cumsum(sentences.lengths) - sentences.lengths)[sentence]
    words = place if sentences.forms is None else sentences.forms[:, WORD]
    keys = np.zeros(len(sentences.lengths), np.uint64)
    np.add.at(keys, sentence, hashed(place, sentences.gold, words))
    said = hashed(runs.source, place[runs.start], runs.stop - runs.start, runs.kind)
    np.add.at(keys, sentence[runs.start], said)
    return keys
