"""A tagger's results: in the form of its input, and in the forms that end models train on."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..._inputs.frames import like_input
from ..._predict.outputs import labels_like, probs_like
from ..._utils.arrays import Array
from .reader import Reading
from .records import Span
from .runs import Runs, is_inside, kind_of, spans_of
from .sentences import Sentences
from .text import Text


def path_with_gold(path: Array, sentences: Sentences) -> Array:
    return np.where(sentences.gold < 0, path, sentences.gold)


def tags_like(path: Array, reading: Reading) -> Any:
    path, text = _on_tokens(path, reading)
    positions, cells = reading.scheme.positions[path], reading.given.cells
    if not cells:
        return labels_like(positions, reading.reader)
    if reading.scheme.inferred or any(isinstance(tag, str) for own in cells for tag in own.tags):
        positions = np.array(reading.scheme.labels, object)[positions]
    return _by_sentence(text.split(positions.tolist()), "tags", text)


def tag_probs_like(probs: Array, reading: Reading) -> Any:
    """With the user's tags as columns. Gold tags have probability 1."""
    gold, scheme, text = reading.sentences.gold, reading.scheme, reading.text
    probs[gold >= 0] = 0
    probs[gold >= 0, gold[gold >= 0]] = 1
    if _has_cut_tokens(reading):
        probs, text = probs[_least_pieces(probs[:, 0], reading)], reading.given.text
    if not np.array_equal(scheme.positions, range(scheme.count)):
        probs, ours = np.zeros((len(probs), scheme.count)), probs
        probs[:, scheme.positions] = ours
    return text.split(probs) if reading.given.cells else probs_like(probs, reading.reader)


def spans_like(path: Array, reading: Reading) -> Any:
    cells: list[Any] = _spans(path, reading.text, reading.scheme.types)
    if reading.text.backend:  # Polars and Arrow have structs, and no tuples.
        fields = "start", "end", "label"
        cells = [[dict(zip(fields, span, strict=True)) for span in spans] for spans in cells]
    return _by_sentence(cells, "spans", reading.text)


def to_spacy(path: Array, reading: Reading) -> list[tuple[str, dict[str, Any]]]:
    """spaCy drops an entity that ends inside one of its tokens, unless it is given other tokens."""
    text = reading.text
    texts = text.texts or list(map(" ".join, text.split(_words(text, "to_spacy"))))
    text, examples = replace(text, texts=texts), []
    bounds = text.split(text.bounds)
    for at, entities in enumerate(_spans(path, text, reading.scheme.types)):
        notes: dict[str, Any] = {"entities": entities}
        padded = f" {texts[at]} "
        if not all((padded[start] + padded[end + 1]).isspace() for start, end, _ in entities):
            notes |= _spacy_tokens(texts[at], bounds[at] - text.origins[at])
        examples.append((texts[at], notes))
    return examples


def to_huggingface(path: Array, reading: Reading) -> list[dict[str, Any]]:
    path, text = _on_tokens(path, reading)
    columns = _words(text, "to_huggingface"), reading.scheme.positions[path].tolist()
    pairs = zip(*map(text.split, columns), strict=True)
    return [{"tokens": words, "ner_tags": tags} for words, tags in pairs]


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
    starts = found.start[found.found_in(gold)], found.start, spans_of(gold).start
    return np.stack(
        [np.bincount(sentences.sentence[at], minlength=len(sentences.lengths)) for at in starts]
    )


def moved_matches(path: Array, sentences: Sentences, reach: int) -> list[int]:
    """How many spans would be right, were the gold tags up to `reach` tokens earlier or later."""
    found, gold = spans_of(np.pad(path, reach)), np.pad(sentences.gold, reach)
    lags = (lag for lag in range(-reach, reach + 1) if lag)
    return [int(found.found_in(np.roll(gold, lag)).sum()) for lag in lags]


def _has_cut_tokens(reading: Reading) -> bool:
    """Whether the user's own tokens were cut. Results by token are then put back on those."""
    return reading.given.own_tokens and reading.text is not reading.given.text


def _least_pieces(values: Array, reading: Reading) -> Array:
    """For each whole token, the first of its pieces that have the least value."""
    first_piece = reading.first_piece
    token = np.repeat(np.arange(len(first_piece) - 1), np.diff(first_piece))
    return np.lexsort((values, token))[first_piece[:-1]]


def _on_tokens(path: Array, reading: Reading) -> tuple[Array, Text]:
    """The path and the tokens to report. A whole token goes to the first span that touches it."""
    if not _has_cut_tokens(reading):
        return path, reading.text
    piece = _least_pieces(path == 0, reading)
    tags, span = path[piece], np.cumsum(~is_inside(path))[piece]
    return tags - (is_inside(tags) & (np.diff(span, prepend=0) > 0)), reading.given.text


def _spans(path: Array, text: Text, types: list[str]) -> list[list[Span]]:
    spans = spans_of(path)
    sentence = np.searchsorted(text.edges, spans.start, "right") - 1
    origin = np.array(text.origins)[sentence]
    starts, ends = text.bounds[spans.start, 0] - origin, text.bounds[spans.stop - 1, 1] - origin
    found: list[list[Span]] = [[] for _ in text.lengths]
    columns = (column.tolist() for column in (sentence, starts, ends, spans.kind))
    for at, start, end, kind in zip(*columns, strict=True):
        found[at].append((start, end, types[kind - 1]))
    return found


def _spacy_tokens(text: str, bounds: Array) -> dict[str, list[Any]]:
    """In spaCy, a token owns one space after it, and any other white space is a token."""
    places = sorted({0, len(text), *bounds.ravel().tolist()})
    starts, words, spaces = set(bounds[:, 0].tolist()), [], []
    for start, end in zip(places, places[1:], strict=False):
        if start and start not in starts and text[start] == " ":
            spaces[-1], start = True, start + 1
        if start < end:
            words.append(text[start:end])
            spaces.append(False)
    return {"words": words, "spaces": spaces}


def _by_sentence(cells: list[Any], name: str, text: Text) -> Any:
    """A list, or a column if the sentences have an index or came in a frame."""
    column = np.fromiter(cells, object, len(cells))
    result = like_input(column, name, text)
    return cells if result is column else result


def _words(text: Text, method: str) -> list[str]:
    if text.words is None:
        raise ValueError(f"{method} needs the words. Pass tokens=...")
    return text.words
