"""Find the verdict in a language model's answer, and the class that it names."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator, Mapping
from enum import Enum
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .classes import ABSTAIN, Classes, abstains
from .values import as_number, folded, rounded

LISTS = list, tuple, np.ndarray

_MARK_WORDS = "answer|label|class|classification|category|verdict|rating|score|sentiment|prediction"
_FIELD_NAME = rf"(?:(?:final|overall|predicted)[ _])?(?:{_MARK_WORDS})"
_SKIPPED = re.compile(
    # Some chat templates put the opening tag in the prompt. Mistral and gpt-oss have their own.
    r"\A.*(?:[<\[]/think(?:ing)?[>\]]|final<\|message\|>)"
    r"|<(think|thinking|reasoning)>.*?(?:</\1>|\Z)"
    r"|(?:<[|｜][^<>]*>|</s>|<eos>|<end_of_turn>)\s*\Z",  # vLLM lists the token that ends a reply.
    re.S | re.I,
)
_OPENING, _CLOSING = "\n\r\t *_`\"'“‘«「([{$#", "\n\r\t *_`\"'”’»」)]}$.!。"
# A field opens a line or a clause, since "Wrong answer: spam" is no verdict.
_FIELD_START = r"(?:^|[.!?,;]\s|。|\b(?=final))[-#>*_ \t]{0,12}(?:(?:my|the) )?"
# Its value goes on to the end of the sentence. The "1." that opens a list ends none.
_FIELD_VALUE = r"[*_ ]*[:：=][*_\s]*(.*?)(?=(?<!\n\d)[.!][*_]*\s|。|$)"
_MOST_MARKUP = 200  # Characters around a bare name. A longer text is not even looked at as one.
_BRACKETS = [
    r"\[\[([^\[\]]*)\]\]",
    r"\\boxed\{(?:\\text\w*\{)?([^{}]*)\}",
    r"\A\s*+(.+)\n\W*(?:explanation|reason|reasoning|rationale)\**:",
]
_RECORD = re.compile(r"""\{\s*["']""")
_STRING = r""""(?:\\.|[^"\\])*+"?+|'(?:\\.|[^'\\])*+'?+"""
_PIECE = re.compile(  # A field, a stray text, the gap between two records of a list, or a brace.
    rf"(?P<name>{_STRING})\s*:\s*(?:\{{|(?P<value>{_STRING}|\[[^]{{]*\]|[^[,}}\n]+))"
    rf"|{_STRING}|\}}\s*,\s*\{{|[{{}}]"
)


class Verdict(NamedTuple):
    position: int | None  # A class's position, ABSTAIN, or None if the answer cannot be read.
    start: int = 0  # Where the verdict begins in the answer's text.


class Names:
    """Finds the class of a name or an alias, despite letter case, quotes and markup."""

    def __init__(self, classes: Classes, aliases: Mapping[Any, Any]) -> None:
        self.classes = classes
        self.of_token, self.starting_with = cache(self._of_token), cache(self._starting_with)
        self._positions: dict[str, int | None] = {}
        for position, label in enumerate(classes.labels):
            self._positions[bare(label)] = None if bare(label) in self._positions else position
        if set(classes.labels) == {0, 1}:
            no, yes = classes.labels.index(0), classes.labels.index(1)
            self._positions |= {"0": no, "false": no, "1": yes, "true": yes}
        for alias, name in aliases.items():
            if (named := classes.position(name)) is None:
                raise classes.refusal(name, f"The alias {alias!r}")
            self._positions[bare(alias)] = named
        self._positions.setdefault("abstain", ABSTAIN)
        self._positions.pop("", None)
        self._longest = max(map(len, self._positions), default=0)
        numbers = [n for n in map(as_number, self._positions) if n is not None]
        self.numeric = bool(numbers)
        self._out_of_top = re.compile(rf"(?<=\d) ?/ ?{max(numbers, default=math.nan):g}$")

    def find(self, value: Any) -> int | None:
        """The class that the whole value names, ABSTAIN, or None."""
        if isinstance(value, str) and len(value.strip()) > self._longest + _MOST_MARKUP:
            return None
        if (name := bare(value)) not in self._positions:
            name = bare(self._out_of_top.sub("", name))  # "4/5" is 4 on a scale that ends at 5.
        found = self._positions.get(name)
        if found is None and isinstance(value, str):  # Names may differ by case or marks alone.
            found = self.classes.index.find(value)
        return ABSTAIN if found is None and abstains(value) else found

    def _of_token(self, token: str) -> int | None:
        """The class that a token names, or that alone starts with it."""
        if (found := self.find(token)) is not None:
            return None if found == ABSTAIN else found
        start, classes = bare(token), self.starting_with(token)
        a_word_itself = re.fullmatch("[a-z]", start)  # As "I" and "a" are.
        return min(classes) if len(classes) == 1 and not a_word_itself else None

    def _starting_with(self, text: str) -> set[int]:
        start, names = bare(text), self._positions.items()
        return {at for name, at in names if name.startswith(start) and at not in (None, ABSTAIN)}


class VerdictReader:
    """Reads texts and records, by the user's `key` and `pattern` or else by the usual marks."""

    def __init__(self, names: Names, key: str | None, pattern: re.Pattern[str] | None) -> None:
        self.names, self.key, self.pattern = names, key, pattern
        self.of_text = cache(self._of_text)
        self._after_key = self if key is None else VerdictReader(names, None, pattern)
        field = _FIELD_NAME if key is None else re.escape(key)
        marks = [
            rf"<{field}>([^<]*)</",
            _FIELD_START + field + _FIELD_VALUE,
            *(_BRACKETS if key is None else []),
        ]
        self._marks = [re.compile(mark, re.I | re.M) for mark in marks]
        self._any_field = re.compile(field + _FIELD_VALUE, re.I | re.M)

    def of_value(self, value: Any) -> int | None:
        """The class of a text, a number or a flag."""
        value = value.value if isinstance(value, Enum) else value
        value = value.decode(errors="replace") if isinstance(value, bytes) else value
        return self.of_text(value).position if isinstance(value, str) else self.names.find(value)

    def of_record(self, record: Mapping[Any, Any]) -> int | None:
        """The class in a record. If several of its fields are verdicts, they must agree."""
        values = [str(v) if isinstance(v, LISTS) else v for v in self.fields(record).values()]
        found = set(map(self._after_key.of_value, values))
        return found.pop() if len(found) == 1 and None not in values else None

    def fields(self, record: Mapping[Any, Any]) -> dict[str, Any]:
        """The fields that hold a verdict. A key such as "result.label" leads into inner records."""
        fields = {folded(name): value for name, value in record.items()}
        if self.key is None:
            if "label" in fields:
                fields.pop("score", None)  # It is the label's confidence.
            marked = {n: v for n, v in fields.items() if re.fullmatch(_FIELD_NAME, n)}
            return {n: v for n, v in marked.items() if not self._is_side_score(n, v)}
        *path, last = [key] if (key := folded(self.key)) in fields else key.split(".")
        for name in path:
            inner = fields_of(fields.get(name)) or {}
            fields = {folded(name): value for name, value in inner.items()}
        return {last: fields[last]} if last in fields else {}

    def _is_side_score(self, field: str, value: Any) -> bool:
        """Where no class is a number, "Score: 0.9" is about something else."""
        scored = not self.names.numeric and re.search("score|rating", field, re.I)
        return bool(scored and re.fullmatch(r"[\d./]+%?", bare(value)))

    def _of_text(self, answer: str) -> Verdict:
        if (position := self.names.find(answer)) is not None:
            return Verdict(position, _opening(answer))
        text = _SKIPPED.sub(lambda skipped: _blank(len(skipped[0])), answer)
        if text != answer and text.strip() and (position := self.names.find(text)) is not None:
            return Verdict(position, _opening(text))
        if self.pattern and self.key is None:
            matches = list(self.pattern.finditer(text))
            return self._of_match(matches[-1]) if matches else Verdict(None)
        found = []
        for start, end, record, starts in list(_records(text)):
            text = text[:start] + _blank(end - start) + text[end:]
            confidence = as_share(confidence_in(record)) if self.key is None else None
            doubted = confidence is not None and confidence < 1 / self.names.classes.count
            position = None if doubted else self.of_record(record)
            found += [Verdict(position, starts[name]) for name in self.fields(record)]
        last = max([*found, *self._marked(text)], key=lambda v: v.start, default=Verdict(None))
        # "Revised answer: ham" or a last line "ham" is no mark, but leaves an earlier one in doubt.
        later = {self._of_match(m).position for m in self._any_field.finditer(text, last.start)}
        later.add(self.names.find(text.rstrip().rpartition("\n")[2]))
        return last if later <= {None, ABSTAIN, last.position} else Verdict(None)

    def _marked(self, text: str) -> Iterator[Verdict]:
        for mark in self._marks:
            for match in mark.finditer(text):
                if self.pattern:
                    position, start = self._after_key.of_text(match[1])
                    yield Verdict(position, match.start(1) + start)
                elif not self._is_side_score(match[0], match[1]):
                    yield self._of_match(match)

    def _of_match(self, match: re.Match[str]) -> Verdict:
        group = next((at for at, text in enumerate(match.groups(), 1) if text is not None), 0)
        position = self.names.find(match[group]) if match[group].strip() else None
        return Verdict(position, match.start(group) + _opening(match[group]))


def bare(value: Any) -> str:
    """A name without case, quotes or markup. "NOT_SPAM" is "not spam", and "4.0" is "4"."""
    name = folded(value).lstrip(_OPENING).rstrip(_CLOSING).replace("’", "'")
    if name[-1:].isdigit() and "_" not in name and (number := as_number(name)) is not None:
        return f"{rounded(number):.15g}"
    return re.sub(r"(?<=\w)[-_](?=\w)", " ", name)


def fields_of(value: Any) -> Mapping[Any, Any] | None:
    """The fields of a dict or of a client library's object. None if the value is no record."""
    if isinstance(value, Mapping):
        return value
    fields = getattr(value, "__dict__", None)
    return None if fields is None or isinstance(value, str | Enum) or abstains(value) else fields


def confidence_in(record: Mapping[Any, Any]) -> Any:
    """The record's confidence in its verdict, or None."""
    fields = {folded(name): value for name, value in record.items()}
    score = fields.get("score") if "label" in fields else None
    return fields.get("confidence", fields.get("probability", score))


def as_share(value: Any) -> float | None:
    """`as_number`, which also reads "80%"."""
    if isinstance(value, str) and value.rstrip().endswith("%"):
        percent = as_number(value.rstrip()[:-1])
        return percent and percent / 100
    return as_number(value)


def _records(text: str) -> Iterator[tuple[int, int, dict[str, Any], dict[str, int]]]:
    """Each outermost record's start and end, its values as text, and where each of those begins.

    A record is JSON or a printed dict, and may be cut short. An inner field is named "outer.inner".
    Records in a list count as one, and a field that they give different values is None.
    """
    end = 0
    while opening := _RECORD.search(text, end):
        values: dict[str, Any] = {}
        path: list[str] = []
        starts, end = {}, len(text)
        for piece in _PIECE.finditer(text, opening.start()):
            if piece["value"]:
                name = folded(".".join([*path[1:], piece["name"][1:-1]]))
                value = _unquoted(piece["value"])
                values[name] = value if values.get(name, value) == value else None
                starts[name] = piece.start("value") + _opening(piece["value"])
            elif piece["name"] or piece[0] == "{":
                path.append((piece["name"] or "")[1:-1])
            elif piece[0] == "}":
                path.pop()
                if not path:
                    end = piece.end()
                    break
        yield opening.start(), end, values, starts


def _unquoted(value: str) -> str:
    try:
        return json.loads(value, strict=False) if value[0] == '"' else value.strip("'")
    except ValueError:
        return value


def _opening(text: str) -> int:
    """How many spaces, quotes and marks come before the name."""
    return len(text) - len(text.lstrip(_OPENING))


def _blank(length: int) -> str:
    """What stands in for skipped text, so that the rest keeps its place and starts a line."""
    return " " * (length - 1) + "\n"
