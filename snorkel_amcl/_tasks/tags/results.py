"""A tagger's results: in the form of its input, and in the forms that end models train on."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from ..._inputs.frames import like_input
from ..._predict.results import labels_like, probs_like
from ..._utils.arrays import Array
from .reader import Reading
from .runs import spans_of
from .scheme import Scheme
from .text import Text


def tags_like(path: Array, reading: Reading) -> Any:
    return tags_in_form(_reported(path, reading), reading.scheme, reading)


def tags_in_form(path: Array, scheme: Scheme, reading: Reading) -> Any:
    """For a path on the reported tokens. The scheme may have more types than the reading's."""
    positions, cells, text = scheme.by_tag[path], reading.given.cells, reading.reported
    if not cells:
        reader = copy.copy(reading.reader)
        reader.classes = scheme
        return labels_like(positions, reader)
    if scheme.inferred or any(isinstance(tag, str) for own in cells for tag in own.tags):
        positions = np.array(scheme.labels, object)[positions]
    return _by_sentence(text.split(positions.tolist()), "tags", text)


def tag_probs_like(probs: Array, reading: Reading) -> Any:
    """With the user's tags as columns. Gold tags have probability 1."""
    gold, scheme, text = reading.sentences.gold, reading.scheme, reading.reported
    probs[gold >= 0] = 0
    probs[gold >= 0, gold[gold >= 0]] = 1
    if text is not reading.text:  # A token's piece that is least likely O stands for it.
        token = text.tokens_within(reading.text.bounds)[0]
        first_piece = np.searchsorted(token, np.arange(text.edges[-1]))
        probs = probs[np.lexsort((probs[:, 0], token))[first_piece]]
    if not np.array_equal(scheme.by_tag, range(scheme.count)):
        probs, ours = np.zeros((len(probs), scheme.count)), probs
        probs[:, scheme.by_tag] = ours
    return text.split(probs) if reading.given.cells else probs_like(probs, reading.reader)


def spans_like(path: Array, reading: Reading) -> Any:
    cells: list[Any] = reading.spans(path)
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
    for at, entities in enumerate(text.spans(spans_of(path), reading.scheme.types)):
        notes: dict[str, Any] = {"entities": entities}
        padded = f" {texts[at]} "
        neighbours = "".join(padded[start] + padded[end + 1] for start, end, _ in entities)
        if neighbours.strip():
            notes |= _spacy_tokens(texts[at], bounds[at] - text.origins[at])
        examples.append((texts[at], notes))
    return examples


def to_huggingface(path: Array, reading: Reading) -> list[dict[str, Any]]:
    path, text = _reported(path, reading), reading.reported
    columns = _words(text, "to_huggingface"), reading.scheme.by_tag[path].tolist()
    pairs = zip(*map(text.split, columns), strict=True)
    return [{"tokens": words, "ner_tags": tags} for words, tags in pairs]


def _reported(path: Array, reading: Reading) -> Array:
    """The path on the tokens that results are on."""
    text = reading.reported
    return path if text is reading.text else text.path(reading.spans(path), reading.scheme.types)


def _spacy_tokens(text: str, bounds: Array) -> dict[str, list[Any]]:
    """In spaCy, a token owns one space after it, and any other white space is a token."""
    places = sorted({0, len(text), *bounds.ravel().tolist()})
    starts, words = set(bounds[:, 0].tolist()), []
    spaces: list[bool] = []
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
