"""A tagger's results: in the form of its input, and in the forms that end models train on."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._inputs.frames import like_input
from ..._inputs.votes import Votes
from ..._predict.outputs import labels_like, probs_like
from ..._utils.arrays import Array
from .reader import Reading
from .scheme import Runs, is_inside, kind_of, spans_of
from .sentences import Sentences


def path_with_gold(path: Array, sentences: Sentences) -> Array:
    return np.where(sentences.gold < 0, path, sentences.gold)


def tags_like(path: Array, reading: Reading) -> Any:
    positions = reading.scheme.positions[path]
    if not reading.by_sentence:
        return labels_like(positions, reading.reader)
    numeric = all(isinstance(p, Votes) and p.numeric for p in reading.reader.sources.parts)
    if not numeric or reading.scheme.inferred:
        positions = np.array(reading.scheme.labels, object)[positions]
    return _by_sentence(reading.text.split(positions.tolist()), "tags", reading)


def tag_probs_like(probs: Array, reading: Reading) -> Any:
    """With the user's tags as columns. Gold tags have probability 1."""
    gold = reading.sentences.gold
    probs[gold >= 0] = np.eye(probs.shape[1])[gold[gold >= 0]]
    if not np.array_equal(reading.scheme.positions, range(reading.scheme.count)):
        probs, ours = np.zeros((len(probs), reading.scheme.count)), probs
        probs[:, reading.scheme.positions] = ours
    return reading.text.split(probs) if reading.by_sentence else probs_like(probs, reading.reader)


def spans_like(path: Array, reading: Reading) -> Any:
    cells: list[Any] = _spans(path, reading, reading.text.texts is not None)
    if reading.text.backend:  # Polars and Arrow have structs, and no tuples.
        fields = "start", "end", "label"
        cells = [[dict(zip(fields, span, strict=True)) for span in spans] for spans in cells]
    return _by_sentence(cells, "spans", reading)


def to_spacy(path: Array, reading: Reading) -> list[tuple[str, dict[str, Any]]]:
    _words(reading, "to_spacy")
    spans = enumerate(_spans(path, reading, characters=True))
    return [(reading.text.text_of(at), {"entities": entities}) for at, entities in spans]


def to_huggingface(path: Array, reading: Reading) -> list[dict[str, Any]]:
    columns = _words(reading, "to_huggingface"), reading.scheme.positions[path].tolist()
    pairs = zip(*map(reading.text.split, columns), strict=True)
    return [{"tokens": words, "ner_tags": tags} for words, tags in pairs]


def matches(spans: Runs, path: Array) -> Array:
    """Whether each span is one of those in a row of tags, with the same ends and type."""
    inside = np.append(is_inside(path), False)
    whole = spans.sums(inside[:-1]) == spans.stop - spans.start - 1
    return (path[spans.start] == 2 * spans.kind - 1) & whole & ~inside[spans.stop]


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


def span_counts(path: Array, sentences: Sentences) -> Array:
    """(3, sentences): the spans that are right, those in `path`, and the gold ones."""
    gold = np.maximum(sentences.gold, 0)
    found = spans_of(path)
    starts = found.start[matches(found, gold)], found.start, spans_of(gold).start
    return np.stack(
        [np.bincount(sentences.sentence[at], minlength=len(sentences.lengths)) for at in starts]
    )


def moved_matches(path: Array, sentences: Sentences, reach: int) -> list[int]:
    """How many spans would be right, were the gold tags up to `reach` tokens earlier or later."""
    found, gold = spans_of(np.pad(path, reach)), np.pad(sentences.gold, reach)
    lags = (lag for lag in range(-reach, reach + 1) if lag)
    return [int(matches(found, np.roll(gold, lag)).sum()) for lag in lags]


def _spans(path: Array, reading: Reading, characters: bool) -> list[list[tuple[int, int, str]]]:
    spans, text = spans_of(path), reading.text
    sentence = reading.sentences.sentence[spans.start]
    start, end = spans.start - text.edges[sentence], spans.stop - text.edges[sentence]
    if characters:
        start, end = text.characters[spans.start, 0], text.characters[spans.stop - 1, 1]
    found: list[list[tuple[int, int, str]]] = [[] for _ in text.lengths]
    columns = (column.tolist() for column in (sentence, start, end, spans.kind))
    for at, start, end, kind in zip(*columns, strict=True):
        found[at].append((start, end, reading.scheme.types[kind - 1]))
    return found


def _by_sentence(cells: list[Any], name: str, reading: Reading) -> Any:
    """A list, or a column if the sentences have an index or came in a frame."""
    column = np.fromiter(cells, object, len(cells))
    result = like_input(column, name, reading.text)
    return cells if result is column else result


def _words(reading: Reading, method: str) -> list[str]:
    if reading.text.words is None:
        raise ValueError(f"{method} needs the words. Pass tokens=...")
    return reading.text.words
