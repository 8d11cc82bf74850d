"""What one cell of a judge's answers says: a class, or a probability for each class."""

from __future__ import annotations

import codecs
import math
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any

from .._utils.checks import is_number
from .classes import ABSTAIN
from .values import listed
from .verdicts import LISTS, Names, VerdictReader, as_share, confidence_in, fields_of

_MOST_MASS = 1.1  # Rivals' probabilities sum to at most 1, give or take their rounding.

Shares = list[float]
Vote = int | Shares  # A class's position or ABSTAIN, or else a soft vote.


class BadConfidence(ValueError):
    """The caller knows which cell it was in, and says so."""


def answers_in(
    cell: Any, verdicts: VerdictReader, alone: bool = True
) -> Iterator[tuple[Vote | None, Any]]:
    """Each of a cell's samples as its vote, or None if it is unread, and the answer itself.

    Top tokens count only if they stand `alone`. Several tables of them are those of a reply's
    places, and nothing says which place has the verdict.
    """
    names = verdicts.names
    if (record := fields_of(cell)) is not None:
        if not verdicts.fields(record) and (content := _content_of(record)) is not None:
            yield from answers_in(content, verdicts)
        elif alone and not verdicts.key and (shares := _of_rivals(list(record.items()), names)):
            yield shares, record
        elif record:
            confidence = None if verdicts.key else confidence_in(record)
            yield _with_confidence(verdicts.of_record(record), confidence, names), record
    elif not isinstance(cell, LISTS):
        yield verdicts.of_value(cell), cell
    elif _is_reply(cell):
        yield _of_reply([fields_of(token) or {} for token in cell], verdicts)
    elif len(cell) == 2 and _is_confidence(cell[1], cell[0], names):
        for vote, answer in answers_in(cell[0], verdicts):
            yield _with_confidence(vote, cell[1], names), answer
    elif alone and (shares := _of_rivals(list(map(_as_rival, cell)), names)):
        yield shares, cell
    else:
        for sample in cell:
            yield from answers_in(sample, verdicts, alone and len(cell) == 1)


def mean_vote(votes: list[Vote], n_classes: int) -> Shares:
    """Each class's share of some votes. It is all zeros if they abstain."""
    total = [0.0] * n_classes
    for vote in votes:
        if isinstance(vote, list):
            total = [before + share for before, share in zip(total, vote, strict=True)]
        elif vote != ABSTAIN:
            total[vote] += 1
    return _normalised(total)


def _normalised(shares: Shares) -> Shares:
    total = sum(shares) or 1
    return [share / total for share in shares]


def _is_confidence(second: Any, answer: Any, names: Names) -> bool:
    """Whether the second of two entries is a confidence in the first, and no other sample."""
    if is_number(second) and isinstance(answer, str | bool):
        return True
    share = as_share(second)
    if share is None or not 0 <= share <= 1:
        return False
    return names.find(second) is None or (type(answer) is int and isinstance(second, float))


def _with_confidence(vote: Vote | None, confidence: Any, names: Names) -> Vote | None:
    if not isinstance(vote, int) or vote == ABSTAIN or confidence is None:
        return vote
    share, n_classes = as_share(confidence), names.classes.count
    if share is None or share > 1:
        raise BadConfidence(listed([confidence]))
    if share < 0:  # The log-probability of a token, among others that are mostly no class.
        return None
    # A doubt about an answer is no evidence against it.
    sure = 1.0 if math.isnan(share) else max(share, 1 / n_classes)
    return [sure if at == vote else (1 - sure) / (n_classes - 1) for at in range(n_classes)]


def _of_rivals(rivals: list[Any], names: Names) -> Shares | None:
    """The top tokens for one place, each with its probability or the logarithm of that.

    None unless they are a distribution that lies mostly on the classes. So {"spam": 0.02} and other
    records of numbers are not taken for one.
    """
    if None in rivals:
        return None
    rivals = [(token, number) for token, number in rivals if number is not None]
    if not all(is_number(number) and number <= 1 for _, number in rivals):
        return None
    logarithms = any(number < 0 for _, number in rivals)
    masses = [math.exp(number) if logarithms else number for _, number in rivals]
    named = [names.of_token(str(token)) for token, _ in rivals]
    shares = [0.0] * names.classes.count
    for position, mass in zip(named, masses, strict=True):
        if position is not None:
            shares[position] += mass
    # A class with no rival class must be likely. Whole numbers are scores, and no logarithms.
    likely = logarithms and sum(shares) > 0.5 and any(number % 1 for _, number in rivals)
    compared = likely or len(set(named) - {None}) > 1
    fits = compared and sum(masses) <= _MOST_MASS and sum(shares) > sum(masses) / 2
    return _normalised(shares) if fits else None


def _as_rival(entry: Any) -> tuple[Any, Any] | None:
    """A token and its number, from a pair, a chat API's record or a classifier's."""
    if isinstance(entry, LISTS):
        return (entry[0], entry[1]) if len(entry) == 2 else None
    fields = fields_of(entry) or {}
    for name, number in (("token", "logprob"), ("label", "score")):
        if name in fields and number in fields:
            return fields[name], fields[number]
    return None


def _content_of(record: Mapping[Any, Any]) -> Any:
    """What a chat completion, or a part of one, holds of the answer. None for other records."""
    logprobs = record.get("logprobs")
    for tokens in [record], logprobs, (fields_of(logprobs) or record).get("content"):
        if _is_reply(tokens):
            return tokens
    if isinstance(choices := record.get("choices"), LISTS) and all(map(fields_of, choices)):
        return choices
    message = fields_of(record.get("message")) or record
    if "role" in message or message is not record:
        return message.get("content") or message.get("refusal")
    return None


def _is_reply(tokens: Any) -> bool:
    """Whether it is a record for each generated token, as OpenAI's and vLLM's chat APIs give."""
    if not isinstance(tokens, LISTS) or not len(tokens):
        return False
    return all((fields_of(t) or {}).keys() >= {"token", "logprob", "top_logprobs"} for t in tokens)


def _of_reply(tokens: list[Mapping[Any, Any]], verdicts: VerdictReader) -> tuple[Vote | None, str]:
    """The vote of the verdict's token and its rivals, and the reply's text."""
    names, pieces = verdicts.names, _decoded(tokens)
    position, start = verdicts.of_text(text := "".join(pieces))
    if position is None or position == ABSTAIN:
        return position, text
    # The verdict's first token may have a `lead`, such as a colon, that its rivals share.
    starts = list(accumulate(map(len, pieces), initial=0))
    first = starts.index(starts[bisect_right(starts, start) - 1])
    lead = text[starts[first] : start]
    # Classes may begin alike, as "very good" and "very bad" do. So follow the verdict's tokens
    # until it stands alone, and give each rival on the way its probability by the chain rule.
    shares, said, reached, has_rivals = [0.0] * names.classes.count, "", 1.0, False
    for token, piece in zip(tokens[first:], pieces[first:], strict=True):
        top = () if token["top_logprobs"] is None else token["top_logprobs"]
        for rival, logprob in filter(None, map(_as_rival, top)):
            if rival != token["token"]:
                has_rivals, named = True, names.of_token((said + rival).removeprefix(lead))
                if named is not None:
                    shares[named] += reached * math.exp(logprob)
        said, reached = said + piece, reached * math.exp(token["logprob"])
        if len(names.starting_with(said.removeprefix(lead))) <= 1:
            break
    if not has_rivals:
        return _with_confidence(position, min(reached, 1.0), names), text
    shares[position] += reached
    return _normalised(shares) if any(shares) else position, text


def _decoded(tokens: list[Mapping[Any, Any]]) -> list[str]:
    """Each token's text. One character's bytes may be spread over several tokens."""
    decode = codecs.getincrementaldecoder("utf-8")("replace").decode
    return [
        decode(bytes(list(own))) if isinstance(own, LISTS) and len(own) else token["token"]
        for token, own in ((token, token.get("bytes")) for token in tokens)
    ]
