"""Spans as people and other libraries write them, read as (start, end, type)."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from ..._inputs.values import listed
from .text import Span, is_list

_OTHER_RESULTS = (
    "relation",
    "choices",
    "textarea",
    "rating",
)  # Label Studio lists them with spans.


def read_spans(records: Iterable[Any], text: str | None, size: int) -> list[Span]:
    """The spans of one sentence, which has `size` characters, or tokens if there is no `text`.

    An error's message starts with the record, so that the caller can put its place before it.
    """
    spans: list[Span] = []
    for record in records:
        is_dict = not isinstance(record, tuple) and isinstance(record, Mapping)
        if is_dict and record.get("type") in _OTHER_RESULTS:
            continue
        try:
            fields = _dict_fields(record) if is_dict else _fields(record, text is not None)
            start, end, label = _checked(*fields, text=text, size=size)
        except ValueError as fault:
            raise ValueError(f"{listed([record])}, {fault}") from None
        if is_dict and "entity" in record and label[:2] in ("B-", "I-"):
            # A Hugging Face pipeline that does not aggregate gives a tag for each of its tokens.
            goes_on, label = label[0] == "I", label[2:]
            if goes_on and text and spans and spans[-1][2] == label:
                start = start if text[spans[-1][1] : start].strip() else spans.pop()[0]
        spans.append((start, end, label))
    return spans


def _fields(record: Any, characters: bool) -> tuple[Any, ...]:
    """The start, the end, the type and the text, if it is known, of a tuple or a spaCy `Span`."""
    if hasattr(record, "label_"):
        if characters:
            return record.start_char, record.end_char, record.label_, record.text
        return record.start, record.end, record.label_, None
    values = tuple(record) if isinstance(record, (tuple, list, np.ndarray)) else ()
    return (*values, None) if len(values) == 3 else (None,) * 4


def _dict_fields(record: Mapping[str, Any]) -> tuple[Any, ...]:
    """The same for a dict. Hugging Face's "word" is decoded from tokens, so it is not the text."""
    if isinstance(record.get("value"), Mapping):  # Label Studio's full export.
        record = record["value"]

    def first(*keys: str) -> Any:
        return next((record[key] for key in keys if record.get(key) is not None), None)

    label = first("label", "labels", "entity_group", "entity")
    if is_list(label) and len(label) == 1:
        (label,) = label
    return first("start", "start_offset"), first("end", "end_offset"), label, first("text")


def _checked(start: Any, end: Any, label: Any, own: Any, *, text: str | None, size: int) -> Span:
    if not (_is_whole(start) and _is_whole(end) and isinstance(label, str) and label.strip()):
        raise ValueError(
            "but a span is (start, end, type), with whole numbers and one type's name."
        )
    start, end = int(start), int(end)
    if not 0 <= start < end:
        raise ValueError("but its end must be past its start: one past the last.")
    if text is not None and isinstance(own, str) and not _same_text(text[start:end], own):
        start, end = _from_utf16(start, end, own, text)
    if end > size:
        hint = " If it counts characters, pass Spans(..., texts=...)." if text is None else ""
        raise ValueError(f"which is past the sentence's end.{hint}")
    return start, end, label.strip()


def _is_whole(value: Any) -> bool:
    if type(value) is str:
        return value.strip().isdecimal()
    return type(value) is int or (isinstance(value, Real) and float(value).is_integer())


def _from_utf16(start: int, end: int, own: str, text: str) -> tuple[int, int]:
    """Offsets that count an emoji twice, as JavaScript does, if the span's own text confirms it."""
    units = text.encode("utf-16-le", "surrogatepass")
    first, last = (len(units[: 2 * at].decode("utf-16-le", "surrogatepass")) for at in (start, end))
    if not _same_text(text[first:last], own):
        raise ValueError(
            f"whose text does not match its offsets: the sentence has {text[start:end]!r} there. "
            "Pass the texts exactly as they were annotated."
        )
    return first, last


def _same_text(first: str, second: str) -> bool:
    """Apart from white space. Label Studio writes a line break as a backslash and an n."""
    return first.replace("\\n", " ").split() == second.replace("\\n", " ").split()
