"""What the names of tags mean, and how a row of them is read as spans."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..._inputs.classes import Classes, abstains
from ..._inputs.values import folded, listed, repeated, trimmed
from ..._utils.arrays import Array
from ..._utils.checks import check_size
from .runs import Runs

MAX_TYPES = 250  # A source's confusions grow with the square of this.
UNTYPED = "ENTITY"  # The type of the spans of plain B and I tags.

_TAG = re.compile(r"([BIESLU])(?: ?[-_] ?(.+))?", re.IGNORECASE)
_OPENS, _CLOSES = "BSU", "ESLU"  # IOBES and BILOU also mark a span's last token.


@dataclass(frozen=True)
class Scheme(Classes):
    """The user's tags, in their order, followed by any O, B or I tag that those lack."""

    @classmethod
    def of(cls, tags: Any) -> Scheme:
        if isinstance(tags, str | set | frozenset | dict) or not np.iterable(tags):
            raise ValueError(f"tags is {tags!r}, but it must be a list of tags, in order.")
        names = [str(tag) if isinstance(tag, str) else tag for tag in tags]
        parsed = [_parsed(name) for name in names]
        have = [(prefix, folded(label)) for prefix, label in parsed]
        if twice := repeated(f"{prefix}-{label}".rstrip("-") for prefix, label in have):
            raise ValueError(f"tags repeats {listed(twice)}, in some spelling. Name each tag once.")
        types = _types(parsed)
        if not types:
            raise ValueError(
                "No tag names an entity type. If the votes are positions, or no source has found a "
                "span, list the tags: AMCLTagger(tags=['O', 'B-PER', 'I-PER'])."
            )
        untyped = any(map(_is_untyped, names))
        if len(types) > 1 and untyped:
            raise ValueError(
                f"The tags {listed(filter(_is_untyped, names))} have no type, but others have. "
                "Give each a type, as in 'B-PER'."
            )
        check_size(len(types), MAX_TYPES, "entity types", "Fit a tagger for each group of types.")
        needed = [("O", ""), *((prefix, label) for label in types for prefix in "BI")]
        names += [_name(*tag, untyped) for tag in needed if (tag[0], folded(tag[1])) not in have]
        return cls(len(names), tuple(names))

    @classmethod
    def of_words(cls, words: Iterable[Any]) -> Scheme:
        """O, then B and I for each type in alphabetical order, then any other of these tags."""
        spelled = sorted({trimmed(word) for word in words if not abstains(word)})
        remedy = (
            "Leave out any column that is no source. If the votes are positions, pass tags=[...], "
            "and if they are a table of spans, use Spans.from_long."
        )
        parsed = [_parsed(word, "The votes or the gold tags hold", remedy) for word in spelled]
        untyped = any(map(_is_untyped, spelled))
        tags = [(prefix, label) for label in _types(parsed) for prefix in "BI"]
        tags += {(tag[0], folded(tag[1])): tag for tag in parsed if tag[0] in _CLOSES}.values()
        names = [_name(*tag, untyped and tag[1] == UNTYPED) for tag in tags]
        return replace(cls.of(["O", *names]), inferred=True)

    def with_tags(self, words: Iterable[Any]) -> Scheme:
        """If the tags were inferred, the same followed by the tags among `words` that they lack."""
        lacking = (word for word in words if isinstance(word, str) and self.position(word) is None)
        new = {_meaning(word): trimmed(word) for word in lacking if _meaning(word)}
        if not new or not self.inferred:
            return self
        return replace(self.of([*self.labels, *new.values()]), inferred=True)

    def position(self, value: Any) -> int | None:
        """A tag is also found in another spelling, such as "b_per" for "B-PER"."""
        found = super().position(value)
        if found is None and isinstance(value, str):
            return self._by_meaning.get(_meaning(value))
        return found

    def refusal(self, value: Any, place: str) -> ValueError:
        positions = "" if self.inferred else f", nor a position from 0 to {self.count - 1}"
        return ValueError(
            f"{place} has the value {listed([value])}, which is none of the tags "
            f"{listed(self.labels)}{positions}. Mend it, leave it empty to abstain, or list all "
            "the tags in order: AMCLTagger(tags=[...])."
        )

    @cached_property
    def _parsed(self) -> list[tuple[str, str]]:
        return [_parsed(name) for name in self.labels]

    @cached_property
    def _by_meaning(self) -> dict[tuple[str, str] | None, int]:
        return {(prefix, folded(label)): at for at, (prefix, label) in enumerate(self._parsed)}

    @cached_property
    def types(self) -> list[str]:
        """The entity types, from kind 1 on."""
        return _types(self._parsed)

    @cached_property
    def kinds(self) -> Array:
        """Each tag's kind."""
        kinds = {folded(label): kind for kind, label in enumerate(["", *self.types])}
        return np.array([kinds[folded(label)] for _, label in self._parsed], np.int16)

    def _marked(self, prefixes: str) -> Array:
        return np.array([prefix in prefixes for prefix, _ in self._parsed])

    @cached_property
    def by_tag(self) -> Array:
        """Where each of the package's tags is among the user's."""
        plain = np.flatnonzero(self._marked("OBI"))
        return plain[np.argsort((2 * self.kinds - self._marked("B"))[plain])]

    def runs(self, source: Array, token: Array, position: Array, first: Array) -> Runs:
        """Read tags, given by source and then by token, as the CoNLL script does.

        An I tag opens a span unless it follows a span of its own type. No run leaves its sentence.
        """
        kind = self.kinds[position]
        opens = first[token] | self._marked(_OPENS)[position]
        opens[1:] |= (kind[1:] != kind[:-1]) | self._marked(_CLOSES)[position[:-1]]
        opens[1:] |= (np.diff(token) != 1) | (source[1:] != source[:-1])
        opens[:1] = True
        at, ends = np.flatnonzero(opens), np.flatnonzero(np.roll(opens, -1))
        columns = source[at], token[at], token[ends] + 1, kind[at]
        return Runs(*(column.astype(np.int32) for column in columns))


def _parsed(tag: Any, found: str = "tags holds", remedy: str = "Mend it.") -> tuple[str, str]:
    """A tag's prefix and its type."""
    if folded(tag) == "o":
        return "O", ""
    if not isinstance(tag, str | bytes) or not (match := _TAG.fullmatch(trimmed(tag))):
        raise ValueError(
            f"{found} {listed([tag])}, but a tag is 'O' or a prefix and a type, such as 'B-PER' "
            f"or 'I-PER'. {remedy}"
        )
    return match[1].upper(), match[2] or UNTYPED


def _meaning(word: str) -> tuple[str, str] | None:
    """The prefix and the type in lower case, or None if the word is no tag."""
    if match := _TAG.fullmatch(trimmed(word)):
        return match[1].upper(), folded(match[2] or UNTYPED)
    return ("O", "") if folded(word) == "o" else None


def _is_untyped(tag: Any) -> bool:
    return len(trimmed(tag)) == 1 and folded(tag) != "o"


def _types(parsed: Iterable[tuple[str, str]]) -> list[str]:
    """In alphabetical order, so that the order of the tags changes no result."""
    spelling: dict[str, str] = {}
    for _, label in parsed:
        spelling.setdefault(folded(label), label)
    return [spelling[key] for key in sorted(spelling) if key]


def _name(prefix: str, label: str, untyped: bool) -> str:
    return prefix if untyped or not label else f"{prefix}-{label}"
