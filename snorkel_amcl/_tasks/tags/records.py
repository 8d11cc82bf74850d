"""Spans as people and other libraries write them, read as (start, end, type)."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from ..._inputs.values import listed
from .scheme import UNTYPED
from .text import Span, is_list

_NO_SPANS = "relation", "choices", "textarea", "rating"  # Label Studio lists them among its spans.


def read_spans(records: Iterable[Any], content: Sequence[Any]) -> list[Span]:
    """The spans of one sentence, whose `content` is as `Text.content` gives it.

    An error's message starts with the record, so that the caller can put its place before it.
    """
    spans: list[Span] = []
    for record in records:
        is_dict = not isinstance(record, tuple) and isinstance(record, Mapping)
        if is_dict and record.get("type") in _NO_SPANS:
            continue
        try:
            fields = _dict_fields(record) if is_dict else _fields(record, isinstance(content, str))
            start, end, label = _checked(content, *fields)
        except ValueError as fault:
            raise ValueError(f"{listed([record])}, {fault}") from None
        if is_dict and "entity" in record and re.match("[BIESLU]-", label):
            # A Hugging Face pipeline that does not aggregate gives a tag for each of its tokens.
            goes_on, label = label[0] in "IEL", label[2:]
            if goes_on and spans and spans[-1][2] == label:
                gap = "".join(map(str, content[spans[-1][1] : start]))
                start = start if gap.strip() else spans.pop()[0]
        spans.append((start, end, label))
    return spans


def _fields(record: Any, characters: bool) -> tuple[Any, ...]:
    """The start, the end, the type and the text, if it is known, of a tuple or a spaCy `Span`."""
    if hasattr(record, "label_"):
        bounds = (record.start_char, record.end_char) if characters else (record.start, record.end)
        return *bounds, record.label_, getattr(record, "text", None)
    values = tuple(record) if isinstance(record, (tuple, list, np.ndarray)) else ()
    return (*values, UNTYPED)[:3] if len(values) in (2, 3) else (None, None, None)


def _dict_fields(record: Mapping[str, Any]) -> tuple[Any, ...]:
    """The same for a dict, and then the word that Hugging Face decoded from its tokens."""
    if isinstance(record.get("value"), Mapping):  # Label Studio's full export.
        record = record["value"]

    def first(*keys: str) -> Any:
        return next((record[key] for key in keys if record.get(key) is not None), None)

    label = first("label", "labels", "entity_group", "entity")
    if is_list(label) and len(label) == 1:
        (label,) = label
    bounds = first("start", "start_offset"), first("end", "end_offset")
    return *bounds, label, first("text"), first("word")


def _checked(
    content: Sequence[Any], start: Any, end: Any, label: Any, text: Any = None, word: Any = None
) -> Span:
    if not (_is_whole(start) and _is_whole(end) and isinstance(label, str) and label.strip()):
        raise ValueError(
            "but a span is (start, end, type), or a dict with start, end and label. Give whole "
            "numbers and one type's name."
        )
    start, end = int(start), int(end)
    if not 0 <= start < end:
        raise ValueError("but its end must be past its start: one past the last.")
    characters = isinstance(content, str)
    hint = "" if characters else " If it counts characters, pass Spans(..., texts=...)."
    if (text or word) and not isinstance(content, range):
        found = "".join(content[start:end])
        if isinstance(content, str) and (end > len(content) or not _matches(found, text, word)):
            start, end = (_from_utf16(offset, content) for offset in (start, end))
        if not _matches("".join(content[start:end]), text, word):
            raise ValueError(
                f"whose text does not match its offsets: the sentence has {found!r} there. Pass "
                f"the sentences exactly as they were annotated.{hint}"
            )
    if end > len(content):
        raise ValueError(f"which is past the sentence's end.{hint}")
    return start, end, label.strip()


def _is_whole(value: Any) -> bool:
    if type(value) is str:
        return value.strip().isdecimal()
    return type(value) is int or (isinstance(value, Real) and float(value).is_integer())


def _from_utf16(offset: int, text: str) -> int:
    """From an offset that counts an emoji twice, as JavaScript does."""
    before = text.encode("utf-16-le", "surrogatepass")[: 2 * offset]
    return offset - sum(letter > "\uffff" for letter in before.decode("utf-16-le", "ignore"))


def _matches(found: str, text: Any, word: Any) -> bool:
    """Whether what stands at a span's offsets is its own text or word, apart from white space."""
    if isinstance(text, str):  # Label Studio writes a line break as a backslash and an n.
        return re.sub(r"\s|\\n", "", found) == re.sub(r"\s|\\n", "", text)
    if not (isinstance(word, str) and re.fullmatch("[A-Za-z0-9 ]+", word)):
        return True  # It may hold a tokenizer's own marks, such as [UNK].
    # A tokenizer may have dropped the letter case and the accents.
    return re.sub(r"\W", "", unicodedata.normalize("NFKD", found)).lower() == "".join(
        word.lower().split()
    )
