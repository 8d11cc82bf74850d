"""Which class a language model's answer names."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from typing import Any

from .classes import ABSTAIN, Classes, abstains
from .values import as_number, folded

Tokens = tuple[str, ...]

_THINKING = re.compile(r"<(think|thinking|reasoning)>.*?(</\1>|$)", re.S)
_KEYS = "answer|label|class|classification|category|verdict|rating|score|sentiment|prediction"
FIELDS = set(_KEYS.split("|"))
# Where an answer marks its verdict, from the most final mark down. A field, in JSON or in prose,
# runs to the next key, the end of its line or the end of its sentence.
_VALUE = r"""[*_\s]*(\[[^\]]{0,200}\]|.*?)(?=,\s*["']?\w+["']?\s*:|[.!]\s|\n|$)"""
_MARKS = [
    re.compile(rf"""\bfinal[ _](?:{_KEYS})[*_"' ]*(?:[:=]|is\b:?){_VALUE}"""),
    re.compile(rf"<(?:{_KEYS})>([^<]*)</"),
    re.compile(r"(?:\\boxed\{|\[\[)([^\]}]*)"),
    re.compile(
        rf"""(?<!confidence.)(?<![^\W_])(?:(?:{_KEYS})[*_"' ]*[:=]|answer is\b:?){_VALUE}"""
    ),
    re.compile(r"^(\W*\w[^\n]{0,40}?)\W{1,9}(?:explanation|reason|reasoning|rationale)\**:"),
]
_REFUSAL = re.compile(
    r"^sorry|\bas an? (ai|language model)\b"
    r"|\bi( am|'m)? (sorry|can ?not|can't|won't|unable|not sure|unsure|don't know)\b"
)
_CONFIDENCE = re.compile(
    r"""\b(?:confidence|probability)\b[\w\s"':=*]{0,12}?[\d.]+|(?<![\d.])[\d.]+ ?%"""
)
_TOKEN = re.compile(r"(?<!\w)[-+]?\d+(?:[.,]\d+)?|[^\W_]+(?:'[^\W_]+)?|(?<!\w)-|[^\w\s*`\"'-]|\n")
_NEGATION = r"(?:no|not|non|un|never|neither|nor|none|cannot|unable|without|\w+n't)"
# Words that cast doubt on the rest of their sentence. A "No," at its start does not.
_DOUBT = re.compile(
    rf"\b(?:{_NEGATION}|whether|if|unclear|unsure|except|hardly|unlikely|doubt|doubtful|anti"
    r"|far from|anything but|out of)\b(?! ,)"
)
# What follows a name in "Spam?", "spam: false", "spam is not ..." and "4/10", on another scale.
_DENIAL = re.compile(rf"\?|/ \d|free\b|\w+n't|(?::|=|is) (?:{_NEGATION}|false|0)$")
# These, single letters and numbers are everyday words too. They name a class where no word
# follows them, or one of the second list: "No, ..." and "B is right", but not "no way", "a cat".
_EVERYDAY = {"no", "none", "other"}
_FOLLOWERS = re.compile("or|and|nor|to|because|since|is|it|it's|this|that|the|i|there|stars?")


class AnswerReader:
    """Reads an answer as a class's position, as ABSTAIN, or as None if it cannot be read."""

    def __init__(self, classes: Classes, aliases: Mapping[Any, Any]) -> None:
        self.classes = classes
        self.read = lru_cache(None, typed=True)(self._read)
        self.read_token = cache(self._read_token)
        self._exact: dict[Any, int] = {}
        for alias, name in aliases.items():
            if (position := classes.position(name)) is None:
                raise classes.refusal(name, f"The alias {alias!r}")
            self._exact[_tokens(_tidy(alias))] = position
        self._names: dict[Tokens, int | None] = {}
        for position, label in enumerate(classes.labels):
            tokens = _tokens(_tidy(label))
            self._names[tokens] = None if tokens in self._names else position
        self._names |= self._exact
        self._starts = {tokens[0] for tokens in self._names if tokens}
        self._lengths = sorted({len(tokens) for tokens in self._names if tokens}, reverse=True)
        numbers = sorted(n for n in map(as_number, classes.labels) if n is not None) or [0, 0]
        low, high = (re.escape(f"{number:g}") for number in (numbers[0], numbers[-1]))
        self._scale = re.compile(
            rf"(?<=\d) ?(/|\(?out of) ?{high}\b|(?:scale (?:of|from) |\(){low} ?(to|-|–) ?{high}\b"
        )

    def _read_token(self, token: Any) -> int | None:
        """A first token may also be the start of a name, if no other class starts so."""
        position, start = self.read(token), "".join(_tokens(_tidy(token)))
        if position is not None or len(start) < 2 or not start.isalpha():
            return position
        found = {at for name, at in self._names.items() if "".join(name).startswith(start)}
        return found.pop() if len(found) == 1 else None

    def _read(self, answer: Any) -> int | None:
        if (position := self.classes.index.find(answer)) is not None:
            return position
        text = _tidy(answer)
        if (tokens := _tokens(text)) in self._names:
            return self._names[tokens]
        if abstains(answer):
            return ABSTAIN
        text = _THINKING.sub("", text)
        marked = next(filter(None, (mark.findall(text) for mark in _MARKS)), None)
        if not marked and _REFUSAL.search(text):
            return None
        found = {at for piece in marked or [text] for at in self._mentions(piece)}
        return found.pop() if len(found) == 1 else None

    def _mentions(self, text: str) -> Iterator[int | None]:
        """The class of each name in the text, longest first; None where it is denied or asked."""
        tokens = _tokens(self._scale.sub("", _CONFIDENCE.sub("", text)))
        end, doubted = 0, False
        for at in [at for at, token in enumerate(tokens) if token in self._starts]:
            name = next((n for k in self._lengths if (n := tokens[at : at + k]) in self._names), ())
            after = tokens[at + len(name) : at + len(name) + 2]
            if at >= end and name and _stands_alone(name, after):
                *earlier, sentence = re.split(r"[.!?;\n](?!\d)", " ".join(tokens[end:at]))
                doubted = (doubted and not earlier) or bool(_DOUBT.search(sentence))
                yield None if doubted or _DENIAL.match(" ".join(after)) else self._names[name]
                end = at + len(name)


def _tidy(answer: Any) -> str:
    text = answer.decode(errors="replace") if isinstance(answer, bytes) else str(answer)
    text = "\n".join(map(folded, text.splitlines()))
    return text.strip().replace("’", "'").replace("\N{MINUS SIGN}", "-")


def _tokens(text: str) -> Tokens:
    """Words, numbers and punctuation. Quotes and markup go, and "4.0" is "4"."""
    return tuple(
        f"{float(token):.15g}" if token[-1].isdecimal() and as_number(token) is not None else token
        for token in _TOKEN.findall(text)
    )


def _stands_alone(name: Tokens, after: Tokens) -> bool:
    word = name[0]
    everyday = len(word) == 1 or word in _EVERYDAY or word.lstrip("-")[:1].isdecimal()
    follower = after[0] if after else ""
    return (
        len(name) > 1
        or not everyday
        or not follower.isalpha()
        or bool(_FOLLOWERS.fullmatch(follower))
    )
