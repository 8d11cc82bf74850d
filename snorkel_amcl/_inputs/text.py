"""Language models' answers as votes: text, samples, confidences and log-probabilities."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._utils.checks import check_choice, is_number
from .._utils.optional import backend_of, is_frame
from .answers import FIELDS, AnswerReader
from .classes import ABSTAIN, Classes
from .parts import Part
from .scores import Distributions
from .sparse import SharedVotes
from .tables import Place, as_table, own_index
from .values import as_number, counted, folded, listed
from .votes import CodedVotes, Votes, vote_part

_LISTS = list, tuple, np.ndarray


def text_parts(
    answers: Any, names: Any, aliases: Mapping[Any, Any] | None, unknown: str
) -> tuple[list[Part], Counter[Any]]:
    """The votes in a table or a list of parts, and how often each answer could not be read."""
    check_choice("unknown", unknown, ("abstain", "error"))
    if (classes := Classes.given(None, names)) is None:
        raise ValueError("from_text needs the classes' names, as in classes=['ham', 'spam'].")
    if not isinstance(aliases, Mapping | None):
        raise ValueError(
            f"aliases is a {type(aliases).__name__}, but it must be a dict from each other name to "
            "its class, such as {'pos': 'positive'}."
        )
    reading = _Reading(AnswerReader(classes, aliases or {}))
    parts = getattr(answers, "parts", None) or _split(answers)
    parts = [reading.part(part) for part in parts if part.n_sources]
    unparsed = Counter(dict(reading.unparsed.most_common()))
    if unparsed and unknown == "error":
        raise ValueError(
            f"{unparsed.total():,} answers name none of the classes {listed(classes.labels)}, or "
            f"several: {counted(unparsed)}. Map them with aliases={{...}}, or pass "
            "unknown='abstain'."
        )
    return parts, unparsed


class _Cells(Part):
    """One source's answers, some of which are more than a text."""


class _SoftAnswers(Distributions):
    @property
    def numeric(self) -> bool:
        return False


def _split(answers: Any) -> list[Part]:
    """The sources that give only texts, and then each of the others."""
    import pandas as pd

    if isinstance(answers, list | tuple) and all(isinstance(r, list | tuple) for r in answers):
        answers = [np.fromiter(row, object) for row in answers]  # A cell's list is no third axis.
    table = as_table(answers, "answers")
    if not is_frame(table):
        table = table[:, None] if table.ndim == 1 else table  # One source's answers.
        if table.ndim != 2:
            return [vote_part(table, "vote", "answers")]
        frame, index, backend = pd.DataFrame(table, dtype=object), None, None
    else:
        frame, index, backend = table, own_index(answers, table), backend_of(answers)
    nested = np.array([_is_nested(column) for _, column in frame.items()], bool)
    texts = vote_part(frame.loc[:, ~nested] if nested.any() else frame, "vote", "answers")
    names = texts.names if is_frame(table) or nested.any() else None
    return [replace(texts, names=names, index=index, backend=backend)] + [
        _Cells(column.to_numpy(object)[:, None], "soft", [name], index, backend=backend)
        for name, column in frame.loc[:, nested].items()
    ]


def _is_nested(column: Any) -> bool:
    if column.dtype.kind != "O" or column.dtype in ("category", "string", "str"):
        return False
    return any(issubclass(kind, (*_LISTS, Mapping)) for kind in set(map(type, column.tolist())))


class _Reading:
    def __init__(self, reader: AnswerReader) -> None:
        self.reader, self.classes, self.unparsed = reader, reader.classes, Counter[Any]()

    def part(self, part: Part) -> Part:
        if isinstance(part, Votes):
            return self._votes(part.coded())
        if not isinstance(part, _Cells):
            return part
        cells, first = part.values[:, 0].tolist(), dict[Any, int]()
        rows = np.array([first.setdefault(_key(cell), row) for row, cell in enumerate(cells)], int)
        table = np.zeros((len(cells), 1, self.classes.count))
        for row, count in zip(
            first.values(), np.bincount(rows)[list(first.values())].tolist(), strict=True
        ):
            place, unread = partial(part.locate, "answers", slice(None), row), list[Any]()
            table[row, 0] = self._shares(cells[row], place, unread)
            for answer in unread:
                self.unparsed[answer] += count
        told: dict[str, Any] = {
            "outputs": self.classes.labels,
            "classes": self.classes,
            "backend": part.backend,
        }
        return _SoftAnswers(table[rows], "soft", part.names, part.index, **told)

    def _votes(self, part: CodedVotes) -> CodedVotes:
        for _, counts in part.words():
            self.unparsed.update({a: n for a, n in counts.items() if self.reader.read(a) is None})
        labels = [*self.classes.labels, np.nan]

        def name(answer: Any) -> Any:
            if isinstance(answer, tuple) and isinstance(part, SharedVotes):
                return tuple(map(name, answer))
            if isinstance(answer, tuple):
                raise ValueError(
                    f"The long table has the answer {listed([answer])}, but it may hold only text. "
                    "Give from_text a column for each source, as the table's pivot method does."
                )
            position = self.reader.read(answer)
            return labels[ABSTAIN if position is None else position]

        cast = np.fromiter(map(name, part.cast.tolist()), object)
        return replace(part, cast=cast, classes=self.classes)

    def _shares(self, cell: Any, place: Place, unread: list[Any]) -> list[float]:
        """A cell's probabilities, all 0 if it abstains. Adds to `unread` what it cannot read."""
        shares = [0.0] * self.classes.count
        if (pair := _as_pair(cell)) is not None:
            if (position := self._position(pair[0], unread)) != ABSTAIN:
                # A doubt about an answer is no evidence against it.
                sure = max(_confidence(pair[1], place), 1 / len(shares))
                shares = [(1 - sure) / (len(shares) - 1)] * len(shares)
                shares[position] = sure
            return shares
        if tokens := _as_tokens(cell, place):
            for token, probability in tokens:
                if (named := self.reader.read_token(token)) is not None and named != ABSTAIN:
                    shares[named] += probability
            if 2 * sum(shares) <= sum(probability for _, probability in tokens):
                unread.append(max(tokens, key=lambda pair: pair[1])[0])
                return [0.0] * len(shares)
        else:
            for sample in cell if isinstance(cell, (*_LISTS, Mapping)) else [cell]:
                if (position := self._position(sample, unread)) != ABSTAIN:
                    shares[position] += 1
        total = sum(shares) or 1.0
        return [share / total for share in shares]

    def _position(self, answer: Any, unread: list[Any]) -> int:
        answer = answer if isinstance(answer, Hashable) else str(answer)
        position = self.reader.read(answer)
        if position is None:
            unread.append(answer)
        return ABSTAIN if position is None else position


def _key(cell: Any) -> Hashable:
    """What cells that say the same have in common, so that they are read once."""
    if isinstance(cell, list | tuple) and set(map(type, cell)) == {str}:
        return tuple(cell)
    return cell if isinstance(cell, str) else id(cell)


def _as_pair(cell: Any) -> tuple[Any, Any] | None:
    """An answer and its confidence. Any other record is an answer with none."""
    if isinstance(cell, Mapping):
        keys = {folded(key): key for key in cell}
        if not FIELDS.intersection(keys) and None not in map(as_number, cell.values()):
            return None
        sure = keys.get("confidence", keys.get("score") if "label" in keys else None)
        return str({key: value for key, value in cell.items() if key != sure}), cell.get(sure)
    if not isinstance(cell, _LISTS) or len(cell) != 2 or isinstance(cell[0], (*_LISTS, Mapping)):
        return None
    answer, second = cell
    if isinstance(second, str):  # Else two samples, which may be ratings.
        paired = re.fullmatch(r"\s*(0?\.\d+|1\.0+|[\d.]+ ?%)\s*", second) is not None
    else:
        fraction = isinstance(second, float) and (isinstance(cell, tuple) or 0 < second < 1)
        paired = is_number(second) and (isinstance(answer, str) or fraction)
    return (answer, second) if paired else None


def _confidence(value: Any, place: Place) -> float:
    percent = isinstance(value, str) and value.strip().endswith("%")
    number = as_number(value.strip()[:-1] if percent else value)
    if number is None or number < 0 or number > (100 if percent else 1):
        raise ValueError(
            f"{place(0)} has the confidence {listed([value])}, but it must be a number from 0 to "
            "1. Divide it by the top of its scale."
        )
    return 1.0 if math.isnan(number) else number / (100 if percent else 1)


def _as_tokens(cell: Any, place: Place) -> list[tuple[Any, float]]:
    """Tokens with their probabilities, from a mapping, from pairs, or as an API lists them."""
    if not isinstance(cell, (*_LISTS, Mapping)):
        return []
    pairs = list(cell.items()) if isinstance(cell, Mapping) else list(map(_as_token, cell))
    if None in pairs:
        return []
    numbers = [(token, n) for token, value in pairs if not math.isnan(n := _float(value))]
    if all(number <= 1e-6 for _, number in numbers) and (
        len(numbers) == 1 or any(number for _, number in numbers)
    ):
        return [(token, math.exp(number)) for token, number in numbers]
    if not all(0 <= number <= 1 for _, number in numbers):
        raise ValueError(
            f"{place(0)} has the numbers {listed(n for _, n in numbers)}, but they must be "
            "log-probabilities or probabilities. Turn logits into those with log_softmax."
        )
    return numbers


def _as_token(entry: Any) -> Any:
    if isinstance(entry, _LISTS):
        return tuple(entry) if len(entry) == 2 and is_number(entry[1]) else None
    fields = entry if isinstance(entry, Mapping) else getattr(entry, "__dict__", {})
    for name, number in (("token", "logprob"), ("label", "score")):
        if name in fields and number in fields:
            return fields[name], fields[number]
    return None


def _float(value: Any) -> float:
    return math.nan if (number := as_number(value)) is None else number
