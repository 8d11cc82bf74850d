"""`Sources.from_text`: a table of judges' answers as votes, with a count of the unread ones."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._utils.checks import check_choice
from .._utils.optional import is_frame
from .answers import BadConfidence, Vote, answers_in, mean_vote
from .classes import ABSTAIN, Classes
from .parts import Part, names_of
from .scores import Distributions
from .sparse import SharedVotes
from .tables import check_table, factorize, read_table, with_whole_cells
from .values import NameIndex, counted, listed
from .verdicts import LISTS, Names, VerdictReader, fields_of
from .votes import CodedVotes, Votes, vote_part

# Unread answers are seldom missing at random. A judge may have fewer than this number, or this
# share, before they are an error.
_MANY_UNREAD, _UNREAD_SHARE = 20, 0.05
_PLAIN = {str, np.str_, int, float, bool, type(None)}


class _Cells(Part):
    """One judge's answers, some of which are more than a text."""


@dataclass
class _Judge:
    name: Hashable
    verdicts: VerdictReader
    unread: Counter[Any]
    n_answers: int = 0

    def read(self, cell: Any, times: int) -> Vote:
        """Read a cell that occurs so many times."""
        votes = []
        for vote, answer in answers_in(cell, self.verdicts):
            self.n_answers += times * (vote != ABSTAIN)
            if vote is None:
                self.unread[answer if isinstance(answer, str | float | int) else str(answer)] += (
                    times
                )
            elif vote != ABSTAIN:
                votes.append(vote)
        if votes and (len(votes) > 1 or isinstance(cell, LISTS)):
            return mean_vote(votes, self.verdicts.names.classes.count)
        return votes[0] if votes else ABSTAIN

    @property
    def often_unread(self) -> bool:
        count = self.unread.total()
        return count >= _MANY_UNREAD and count > _UNREAD_SHARE * self.n_answers


def text_parts(
    answers: Any, class_names: Any, key: Any, pattern: Any, aliases: Any, unknown: str
) -> tuple[list[Part], Counter[Any]]:
    """The votes in a table or in `Sources`, and how often each answer could not be read."""
    check_choice("unknown", unknown, ("auto", "abstain", "error"))
    if (classes := Classes.given(None, class_names)) is None:
        raise ValueError("from_text needs the classes' names, as in classes=['ham', 'spam'].")
    if not isinstance(aliases, Mapping | None):
        raise ValueError(
            f"aliases is a {type(aliases).__name__}, but it must be a dict from each other name to "
            "its class, such as {'pos': 'positive'}."
        )
    rows = answers if isinstance(answers, list) and isinstance(key, str) else []
    if any(isinstance(row, Mapping) and key in row for row in rows):
        answers = np.fromiter(answers, object)  # One judge's records, and not a row in each.
    given = getattr(answers, "parts", None) or _split(answers)
    judges = _judges(names_of(given), Names(classes, aliases or {}), key, pattern)
    parts, first = [], 0
    for part in given:
        own, first = judges[first : first + part.n_sources], first + part.n_sources
        if isinstance(part, _Cells):
            part = _read_cells(part, own[0], classes)
        elif isinstance(part, Votes) and own:
            part = _read_texts(part.coded(), own, classes)
        parts.append(part)
    if unknown != "abstain":
        _refuse([j for j in judges if j.often_unread or (j.unread and unknown == "error")], classes)
    return parts, _unread_by(judges)


def _judges(judges: list[Hashable], names: Names, key: Any, pattern: Any) -> list[_Judge]:
    """Judges with the same key and pattern share a reader, which remembers the texts it read."""

    @cache
    def reader(key: Any, pattern: Any) -> VerdictReader:
        try:
            return VerdictReader(names, key, None if pattern is None else re.compile(pattern))
        except re.error as error:
            raise ValueError(f"pattern={pattern!r} is no regular expression: {error}.") from None

    keys = _for_each(judges, key, "key", (str,))
    patterns = _for_each(judges, pattern, "pattern", (str, re.Pattern))
    settings = zip(judges, keys, patterns, strict=True)
    return [_Judge(name, reader(key, pattern), Counter()) for name, key, pattern in settings]


def _for_each(judges: list[Hashable], given: Any, argument: str, types: Any) -> list[Any]:
    """Each judge's value of an argument, which is one for all or a mapping from some of them."""
    values = [given] * len(judges)
    if isinstance(given, Mapping):
        positions = NameIndex(judges).match(list(given), argument, "judges", complete=False)
        own = dict(zip(positions, given.values(), strict=True))
        values = [own.get(at) for at in range(len(judges))]
    for value in values:
        if value is not None and not isinstance(value, types):
            raise ValueError(
                f"{argument} has the value {value!r}, but it must be a text, or a dict from judges "
                "to texts."
            )
    return values


def _split(answers: Any) -> list[Part]:
    """The judges in their order. Neighbours that give only texts and numbers share a part."""
    import pandas as pd

    table, names, index, backend = read_table(with_whole_cells(answers), "answers")
    if not is_frame(table):
        table = table[:, None] if table.ndim == 1 else table  # One judge's answers.
        check_table(table, "answers")
        table = pd.DataFrame(table, dtype=object)
    nested = np.array([_is_nested(column) for _, column in table.items()], bool)
    form: dict[str, Any] = {"index": index, "backend": backend}
    if not nested.any():
        return [replace(vote_part(table, "vote", "answers"), names=names, **form)]
    parts: list[Part] = []
    for at in np.split(np.arange(len(nested)), np.flatnonzero(nested[1:] | nested[:-1]) + 1):
        own = table.iloc[:, at]
        cells = (
            _Cells(own.to_numpy(object), "soft", own.columns.tolist()) if nested[at[0]] else None
        )
        parts.append(replace(cells or vote_part(own, "vote", "answers"), **form))
    return parts


def _is_nested(column: Any) -> bool:
    if column.dtype.kind != "O" or column.dtype in ("category", "string", "str"):
        return False
    one_of_each_type = {type(cell): cell for cell in column.tolist()}.values()
    return any(isinstance(c, LISTS) or fields_of(c) is not None for c in one_of_each_type)


def _read_texts(part: CodedVotes, judges: list[_Judge], classes: Classes) -> CodedVotes:
    """The same table with a class in place of each text. A judge's distinct texts are read once."""
    sparse, shared = sp.issparse(part.values), isinstance(part, SharedVotes)
    table = part.values.tocsc() if sparse else part.values.copy(order="F")
    cast: dict[Any, int] = {None: 0}

    def name(judge: _Judge, answer: Any, times: int) -> Any:
        vote = judge.read(answer, times)
        if isinstance(vote, list):
            raise ValueError(
                f"The long table has the answer {listed([answer])}, but it may hold only text. "
                "Give from_text a column for each judge, as the table's pivot method does."
            )
        return None if vote == ABSTAIN else classes.labels[vote]

    table = table.astype(np.promote_types(table.dtype, np.min_scalar_type(classes.count)))
    columns = np.split(table.data, table.indptr[1:-1]) if sparse else table.T
    for judge, column in zip(judges, columns, strict=True):
        ids, used = factorize(column, str)
        said = []
        for answer, times in zip(part.cast[used].tolist(), np.bincount(ids).tolist(), strict=True):
            if shared and isinstance(answer, tuple):
                said.append(tuple(name(judge, own, times) for own in answer))
            else:
                said.append(name(judge, answer, times))
        column[:] = np.array([cast.setdefault(vote, len(cast)) for vote in said], int)[ids]
    values, names = table.tocsr() if sparse else table, [np.nan, *list(cast)[1:]]
    return replace(part, values=values, cast=np.fromiter(names, object), classes=classes)


def _read_cells(part: _Cells, judge: _Judge, classes: Classes) -> Part:
    """Votes if all the judge's verdicts are plain ones, and otherwise soft votes."""
    cells, first = part.values[:, 0].tolist(), dict[Hashable, int]()
    rows = [first.setdefault(_identity(cell), row) for row, cell in enumerate(cells)]
    distinct, ids, counts = np.unique(np.array(rows, int), return_inverse=True, return_counts=True)
    votes = []
    for row, times in zip(distinct.tolist(), counts.tolist(), strict=True):
        try:
            votes.append(judge.read(cells[row], times))
        except BadConfidence as confidence:
            raise ValueError(
                f"{part.locate('answers', slice(None), row, 0)} has the confidence {confidence}, "
                "but it must be a number from 0 to 1. Divide it by the top of its scale, or read "
                "a record's verdict alone with key=."
            ) from None
    told: dict[str, Any] = {"classes": classes, "backend": part.backend}
    if {type(vote) for vote in votes if vote != ABSTAIN} == {int}:
        codes, cast = np.array(votes)[ids, None] + 1, np.array([np.nan, *classes.labels], object)
        return CodedVotes(codes, "vote", part.names, part.index, cast=cast, **told)
    shares = np.array([mean_vote([vote], classes.count) for vote in votes])
    table = shares.reshape(-1, 1, classes.count)[ids]
    told |= {"outputs": classes.labels, "worded": True}
    return Distributions(table, "soft", part.names, part.index, **told)


def _identity(cell: Any) -> Hashable:
    """What cells that say the same have in common, so that they are read once."""
    if isinstance(cell, LISTS) and _PLAIN.issuperset(types := tuple(map(type, cell))):
        return types, tuple(cell)  # With the types, since 1 and 1.0 are equal.
    return cell if isinstance(cell, str) else id(cell)


def _unread_by(judges: list[_Judge]) -> Counter[Any]:
    unread: Counter[Any] = Counter()
    for judge in judges:
        unread.update(judge.unread)
    return Counter(dict(unread.most_common()))


def _refuse(judges: list[_Judge], classes: Classes) -> None:
    if judges:
        unread = _unread_by(judges)
        raise ValueError(
            f"{unread.total():,} answers of {listed(judge.name for judge in judges)} are unread, "
            f"since they are none of the classes {listed(classes.labels)}: {counted(unread)}. Say "
            "where the verdict is with key= or pattern=, which also find its token in a reply with "
            "top_logprobs. Map other names to a class or to None with aliases={...}, or pass "
            "unknown='abstain' to leave these answers out."
        )
