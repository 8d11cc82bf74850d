"""What one cell of a judge's answers says: a class, or a probability for each class."""

from __future__ import annotations

import codecs
import math
import re
from bisect import bisect_right
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

from .._utils.checks import is_number
from .classes import ABSTAIN
from .values import as_number, listed
from .verdicts import LISTS, VerdictReader, confidence_in, fields_of

_MOST_MASS = 1.1  # Rivals' probabilities sum to at most 1, give or take their rounding.

Shares = list[float]
Vote = int | Shares  # A class's position or ABSTAIN, or else a soft vote.


class BadConfidence(ValueError):
    """The caller knows which cell it was in, and says so."""


class AnswerReader:
    """Reads one judge's cells, and lists the answers that it could not read in `unread`."""

    def __init__(self, verdicts: VerdictReader) -> None:
        self.verdicts, self.names = verdicts, verdicts.names
        self.n_classes = self.names.classes.count
        self.unread: list[Any] = []
        self.n_answers = 0  # With each sample counted, and no empty cell.

    def read(self, cell: Any) -> Vote:
        if isinstance(cell, LISTS):
            return self._of_list(list(cell))
        if not isinstance(cell, str) and (record := fields_of(cell)) is not None:
            return self._of_record(record) if record else ABSTAIN
        return self._counted(self.verdicts.of_value(cell), cell)

    def shares(self, vote: Vote) -> Shares:
        return vote if isinstance(vote, list) else [at == vote for at in range(self.n_classes)]

    def _counted(self, vote: Vote | None, answer: Any) -> Vote:
        self.n_answers += vote != ABSTAIN
        if vote is None:
            self.unread.append(answer if isinstance(answer, str | int | float) else str(answer))
        return ABSTAIN if vote is None else vote

    def _of_list(self, entries: list[Any]) -> Vote:
        if entries and all(map(_is_generated_token, entries)):
            return self._of_reply(entries)
        if len(entries) == 2 and self._is_confidence(*entries):
            return self._with_confidence(self.read(entries[0]), entries[1])
        rivals = [_as_rival(entry) for entry in entries]
        if all(rivals) and (shares := self._of_rivals(rivals)):
            return self._counted(shares, entries)
        if entries and all(isinstance(entry, LISTS) and _is_logarithm(entry) for entry in entries):
            return self._counted(None, entries)
        samples = [self.shares(self.read(entry)) for entry in entries]
        return _normalised([sum(column) for column in zip(*samples, strict=True)]) or ABSTAIN

    def _is_confidence(self, answer: Any, second: Any) -> bool:
        """Whether the second of two entries is a confidence in the first, and no other sample."""
        if isinstance(second, str):
            spelled = re.fullmatch(r"\s*(0?\.\d+|1\.0+|[\d.]+ ?%)\s*", second)
            return bool(spelled) and self.names.find(second) is None
        if isinstance(second, float) and 0 < second <= 1 and is_number(answer):
            return isinstance(answer, int) or self.names.find(second) is None
        if isinstance(second, bool):
            return isinstance(answer, str) and self.names.find(second) is None
        return is_number(second) and isinstance(answer, str | bool)

    def _of_record(self, record: Mapping[Any, Any]) -> Vote:
        if (inner := _unwrapped(record)) is not None:
            return self.read(inner)
        if self.verdicts.key is None and (shares := self._of_rivals(list(record.items()))):
            return self._counted(shares, record)
        vote = self._counted(self.verdicts.of_record(record), record)
        confidence = confidence_in(record) if self.verdicts.key is None else None
        return vote if confidence is None else self._with_confidence(vote, confidence)

    def _with_confidence(self, vote: Vote, confidence: Any) -> Vote:
        if isinstance(vote, list) or vote == ABSTAIN:
            return vote
        top = 100 if isinstance(confidence, str) and confidence.strip().endswith("%") else 1
        number = as_number(confidence.strip()[:-1] if top == 100 else confidence)
        if number is None or number < 0 or number > top:
            raise BadConfidence(listed([confidence]))
        # A doubt about an answer is no evidence against it.
        sure = 1.0 if math.isnan(number) else max(number / top, 1 / self.n_classes)
        rest = (1 - sure) / (self.n_classes - 1)
        return [sure if at == vote else rest for at in range(self.n_classes)]

    def _of_rivals(self, rivals: list[Any]) -> Shares | None:
        """The top tokens for one place, each with its probability or the logarithm of that.

        None unless they are a distribution that lies mostly on the classes. So {"spam": 0.02} and
        other records of numbers are not taken for one.
        """
        rivals = [(token, number) for token, number in rivals if number is not None]
        if not all(is_number(number) and number <= 1 for _, number in rivals):
            return None
        logarithms = any(number < 0 for _, number in rivals)
        masses = [math.exp(number) if logarithms else number for _, number in rivals]
        named = [self.names.of_token(str(token)) for token, _ in rivals]
        shares = [0.0] * self.n_classes
        for position, mass in zip(named, masses, strict=True):
            if position is not None:
                shares[position] += mass
        compared = len(set(named) - {None}) > 1 or (logarithms and sum(shares) > 0.5)
        fits = compared and sum(masses) <= _MOST_MASS and sum(shares) > sum(masses) / 2
        return _normalised(shares) if fits else None

    def _of_reply(self, entries: list[Any]) -> Vote:
        """A record for each generated token, as the chat APIs of OpenAI and vLLM return them."""
        tokens = [fields_of(entry) or {} for entry in entries]
        pieces = _decoded(tokens)
        position, start = self.verdicts.of_text(text := "".join(pieces))
        if self._counted(position, text) == ABSTAIN or position is None:
            return ABSTAIN
        # The verdict's first token may have a `lead`, such as a colon, that its rivals share.
        starts = list(accumulate(map(len, pieces), initial=0))
        first = starts.index(starts[bisect_right(starts, start) - 1])
        lead = text[starts[first] : start]
        # Classes may begin alike, as "very good" and "very bad" do. So follow the verdict's tokens
        # until it stands alone, and give each rival on the way its probability by the chain rule.
        shares, said, reached = [0.0] * self.n_classes, "", 1.0
        for token, piece in zip(tokens[first:], pieces[first:], strict=True):
            for rival, logprob in filter(None, map(_as_rival, _top_of(token))):
                named = self.names.of_token((said + rival).removeprefix(lead))
                if named is not None and rival != token["token"]:
                    shares[named] += reached * math.exp(logprob)
            said, reached = said + piece, reached * math.exp(token["logprob"])
            if len(self.names.starting_with(said.removeprefix(lead))) <= 1:
                break
        if len(_top_of(tokens[first])) < 2 and not any(shares):  # No rivals were asked for.
            return self._with_confidence(position, min(reached, 1.0))
        shares[position] += reached
        return _normalised(shares) or position


def _normalised(shares: Shares) -> Shares | None:
    total = sum(shares)
    return [share / total for share in shares] if total else None


def _unwrapped(record: Mapping[Any, Any]) -> Any:
    """What a chat completion, or a part of one, holds of the answer. None for other records."""
    if _is_generated_token(record):
        return [record]
    if isinstance(choices := record.get("choices"), LISTS) and all(map(fields_of, choices)):
        return choices[0] if len(choices) == 1 else choices
    logprobs = record.get("logprobs")
    content = (
        logprobs if isinstance(logprobs, LISTS) else (fields_of(logprobs) or record).get("content")
    )
    if isinstance(content, LISTS) and len(content) and _is_generated_token(content[0]):
        return content
    message = fields_of(record.get("message")) or record
    if "role" in message or (message is not record and "content" in message):
        return message.get("content") or message.get("refusal")
    return None


def _is_generated_token(entry: Any) -> bool:
    fields = None if isinstance(entry, str) else fields_of(entry)
    return fields is not None and all(f in fields for f in ("token", "logprob", "top_logprobs"))


def _top_of(token: Mapping[Any, Any]) -> Any:
    return () if token["top_logprobs"] is None else token["top_logprobs"]


def _decoded(tokens: list[Mapping[Any, Any]]) -> list[str]:
    """Each token's text. One character's bytes may be spread over several tokens."""
    decode = codecs.getincrementaldecoder("utf-8")("replace").decode
    return [
        decode(bytes(list(own))) if isinstance(own, LISTS) and len(own) else token["token"]
        for token, own in ((token, token.get("bytes")) for token in tokens)
    ]


def _as_rival(entry: Any) -> tuple[Any, Any] | None:
    """A token and its number, from a pair, a chat API's record or a classifier's."""
    if isinstance(entry, LISTS):
        return (entry[0], entry[1]) if len(entry) == 2 else None
    fields = {} if isinstance(entry, str) else fields_of(entry) or {}
    for name, number in (("token", "logprob"), ("label", "score")):
        if name in fields and number in fields:
            return fields[name], fields[number]
    return None


def _is_logarithm(pair: Any) -> bool:
    return len(pair) == 2 and isinstance(pair[0], str) and is_number(pair[1]) and pair[1] <= 0
