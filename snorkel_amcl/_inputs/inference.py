"""Work out the classes from the data, where the data leave no doubt."""

from __future__ import annotations

import itertools
import math
import re
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._utils.checks import MAX_CLASSES
from .._utils.optional import is_frame, is_series
from .classes import ABSTAIN, Classes, abstains
from .container import Sources
from .frames import to_pandas
from .pairs import TIE, Pairs
from .tables import as_column, by_item, categories_of, factorize
from .values import as_number, folded, listed, plain, rounded, trimmed, unprefixed
from .votes import CodedVotes, Votes
from .words import Words, check_agreement, names_in_cells, refuse_classes, spelled

_MOST_STEPS = 201  # The tables of a model of ratings grow by the square of the scale.
_FEW_CLASSES = 10  # Votes that run higher than this may be a column of ids.
_ROWS_FOR_IDS = 1000  # So many rows show whether they are.


def count_words(sources: Sources, *, ordinal: bool = False, numbers: bool = False) -> Words:
    """How often each source uses each value.

    Tables of numbers are left out, unless they are `ordinal` or their `numbers` are asked for.
    """
    words: Words = {}
    for part in sources.parts:
        if not isinstance(part, Votes):
            continue
        if ordinal or not part.numeric or (numbers and isinstance(part, CodedVotes)):
            words.update(part.coded().words())
        elif numbers:
            words[part.kind, part.name(0)] = Counter(part.numbers())
    return words


def count_labels(Y: Any, argument: str, *, ordinal: bool = False) -> Counter[Any]:
    """How often each label occurs. Numbers are left out, unless they are `ordinal`."""
    if Y is None:
        return Counter()
    values = as_column(Y, argument)[0]
    if values.dtype.kind in "biuf" and not ordinal:
        return Counter()
    ids, distinct = factorize(values, lambda at: f"{argument} at position {at}")
    return Counter(dict(zip(distinct, np.bincount(ids[ids >= 0]).tolist(), strict=True)))


def infer_classes(
    given: Classes | None,
    sources: Sources,
    labels: Mapping[str, Any],
    words: Words | None = None,
    *,
    ordinal: bool = False,
) -> Classes:
    """The classes: as given, else as the votes, the soft votes or the labels name them.

    `words` stands in for the counts of `sources` when those are only part of the data.
    """
    told = sources.classes
    if told and (given is None or (not given.names and given.count == told.count)):
        given = told
    labels = {name: by_item(Y, sources.index) for name, Y in labels.items() if Y is not None}
    order = _order(sources, labels)
    if given and given.names:
        classes = replace(given, ordered=True) if given.names == order else given
        return _as_ratings(classes) if ordinal else classes

    if words is None:
        words = count_words(sources, ordinal=ordinal, numbers=given is None)
    gold: Words = {name: count_labels(Y, name, ordinal=ordinal) for name, Y in labels.items()}
    named = _from_names(given, sources, words, gold, order, ordinal)
    counted = given or _count_in_pairs(sources, labels) or _count_in_shapes(sources)
    if ordinal:
        return _as_ratings(named or _scale(sources, words | gold, counted) or Classes(2))
    return named or counted or _count_in_integers(sources, words, labels)


def _from_names(
    given: Classes | None,
    sources: Sources,
    words: Words,
    labels: Words,
    order: tuple[Hashable, ...] | None,
    ordinal: bool,
) -> Classes | None:
    """The classes that ordered categories, headers or the votes' own words name, if any do."""
    voters, gold = spelled(words), spelled(labels)
    said = {folded(word) for counts in (voters | gold).values() for word in counts}
    if order and said <= set(map(folded, order)):
        return replace(_named(list(order), given), ordered=True)
    if names := _names_in_headers(sources):
        names = names if said <= set(map(folded, names)) else unprefixed(names)
        # A classifier sorts its classes, so headers in that order are no scale of ratings.
        return replace(
            _named(names, given), inferred=ordinal and names == sorted(names, key=folded)
        )
    if not said:
        return None
    _check_no_numbers(sources, words, voters)
    classes = replace(_named(names_in_cells(voters, gold), given), inferred=True)
    check_agreement(sources, classes, gold)
    return classes


def _count_in_pairs(sources: Sources, labels: Mapping[str, Any]) -> Classes | None:
    """The two answers, and a tie if any verdict or label is one."""
    if not (pairs := [part for part in sources.parts if isinstance(part, Pairs)]):
        return None
    return Classes(2 + (any(part.has_ties() for part in pairs) or TIE in _numbers_in(labels)))


def _numbers_in(labels: Mapping[str, Any]) -> set[float | None]:
    counts = [count_labels(Y, name, ordinal=True) for name, Y in labels.items()]
    return {as_number(label) for own in counts for label in own}


def _count_in_integers(sources: Sources, votes: Words, labels: Mapping[str, Any]) -> Classes:
    """The classes 0, 1, ... up to the highest vote, and at least two, as in Snorkel.

    They end at the first number that neither a vote nor a label has. A vote past that gap is more
    likely a stray value than a class, and is refused with its place when it is read.
    """
    voted = {as_number(value) for counts in votes.values() for value in counts}
    if voted <= {ABSTAIN, 0, 1}:
        return Classes(2)
    used = voted | _numbers_in(labels)
    gap = next(number for number in itertools.count() if number not in used)
    count = max((number + 1 for number in range(2, gap) if number in voted), default=2)
    if count > _FEW_CLASSES:
        _check_no_ids(sources[:: 1 + len(sources) // _ROWS_FOR_IDS])
    if count > MAX_CLASSES:
        refuse_classes(f"the votes run up to {count - 1:,}, as a column of row numbers would")
    if any(number is not None and number >= count for number in voted):
        return _UpToGap(count, gap=gap)
    return Classes(count)


@dataclass(frozen=True)
class _UpToGap(Classes):
    """Says why the vote that it is about to refuse is no class."""

    gap: int = 0

    def refusal(self, value: Any, place: str) -> ValueError:
        number = as_number(value)
        if number is None or number % 1 or number < self.count:
            return super().refusal(value, place)
        return ValueError(
            f"{place} has the value {number:g}, but no vote or label is {self.gap}, so the classes "
            f"cannot be counted from 0. If it is a stray value, write {ABSTAIN} to abstain. If it "
            "is a class, set cardinality, or list the classes with classes=[...]."
        )


def _check_no_ids(sources: Sources) -> None:
    """Refuse a column that has over twice as many different values as all the others together."""
    words = count_words(sources, ordinal=True)
    widest = max(words, key=lambda source: len(words[source]), default=None)
    others = {value for source in words.keys() - {widest} for value in words[source]}
    if len(words) > 1 and len(words[widest]) > 2 * len(others):
        refuse_classes(
            f"column {widest!r} has far more values than the rest, as ids or row numbers would"
        )


def _named(names: list[Any], given: Classes | None) -> Classes:
    if len(names) < 2 or (given and given.count != len(names)):
        wanted = f"cardinality={given.count}" if given else "there must be at least two classes"
        refuse_classes(f"the data name {len(names)} ({listed(names)}), but {wanted}")
    return Classes.given(None, names) or Classes(2)


def _order(sources: Sources, labels: Mapping[str, Any]) -> tuple[Hashable, ...] | None:
    """The ordered categories of the votes, or else of the labels."""
    orders = [part.order for part in sources.parts if isinstance(part, CodedVotes)]
    orders += [categories_of([getattr(to_pandas(Y), "dtype", None)]) for Y in labels.values()]
    order = next(filter(None, orders), ())
    signed = any((as_number(name) or 0) < ABSTAIN for name in order)
    return tuple(plain(name) for name in order if signed or not abstains(name)) or None


def _check_no_numbers(sources: Sources, words: Words, voters: Words) -> None:
    """Nothing says which word a number stands for."""
    first = [(source, next(iter(counts))) for source, counts in voters.items()]
    found = "column {!r} has the word {!r}".format(*first[0]) if first else "labels are words"
    if any(isinstance(part, Votes) and part.numeric for part in sources.parts):
        refuse_classes(f"{found}, while the votes are numbers")
    for source, counts in words.items():
        for value in counts:
            if as_number(value) is not None and not abstains(value):
                refuse_classes(f"{found}, while column {source!r} has the number {listed([value])}")
    if any(part.kind == "soft" and part.n_outputs for part in sources.parts):
        refuse_classes(f"{found}, while the soft votes give the classes by position")
    if _signatures(sources):
        refuse_classes(f"{found}, while the signatures give the classes by position")


def _names_in_headers(sources: Sources) -> list[Hashable] | None:
    """Class names that head the soft votes' columns, or index the signatures, in that order."""
    headers = [part.outputs for part in sources.parts if part.kind == "soft" and part.outputs]
    headers += [s.index.tolist() for s in _signatures(sources) if is_frame(s) or is_series(s)]
    headers = [header for header in headers if header != list(range(len(header)))]
    if len({frozenset(map(folded, header)) for header in headers}) > 1:
        headers = list(map(unprefixed, headers))
    if not headers or all(as_number(name) is not None for name in unprefixed(headers[0])):
        return None
    return [trimmed(name) for name in headers[0]]


def _count_in_shapes(sources: Sources) -> Classes | None:
    """As many classes as the soft votes or the signatures have."""
    counts = [part.n_outputs for part in sources.parts if part.kind == "soft" and part.n_outputs]
    counts += map(len, _signatures(sources))
    return Classes.given(max(counts[0], 2) if counts else None, None)


def _signatures(sources: Sources) -> list[Any]:
    return [s for part in sources.parts for s in part.signatures or [] if s is not None]


def _scale(sources: Sources, words: Words, given: Classes | None) -> Classes | None:
    """Ratings in numbers: even steps from the least to the most.

    -1 is an abstention, unless some rating is below it.
    """
    values = [value for counts in words.values() for value in counts]
    values += [n for p in sources.parts if p.kind == "soft" for n in unprefixed(p.outputs or [])]
    found = [n for n in map(as_number, values) if n is not None and math.isfinite(n)]
    numbers = sorted(set(map(rounded, found)))
    if numbers == [-1, 0, 1] and not given:
        refuse_classes("the ratings are -1, 0 and 1, and -1 may be the lowest one or mean no vote")
    numbers = numbers[1:] if numbers[:1] == [ABSTAIN] else numbers
    if not numbers or (given and numbers[0] >= 0 and numbers[-1] < given.count):
        return given
    steps = [high - low for low, high in itertools.pairwise(numbers)] or [1.0]
    count = round((numbers[-1] - numbers[0]) / min(steps)) + 1
    if count > min(2 * len(numbers), MAX_CLASSES):  # Such as 99 for "no answer".
        refuse_classes(f"the ratings {listed(f'{n:g}' for n in numbers)} are not evenly spaced")
    scale = [rounded(step) for step in np.linspace(numbers[0], numbers[-1], count).tolist()]
    if not any(number % 1 for number in scale):
        scale = list(map(int, scale))
    positions = count > 1 and scale == list(range(count))
    return Classes(count) if positions and not given else _named(scale, given)


def _as_ratings(classes: Classes) -> Classes:
    """The classes in an order that the user stated, or that their numbers make plain."""
    if classes.count > _MOST_STEPS:
        raise ValueError(
            f"ordinal=True takes scales of up to {_MOST_STEPS} steps, but this one has "
            f"{classes.count:,}. Round the ratings to a coarser scale, such as 0 to 100."
        )
    leading = [re.match(r"[-+]?\d+(\.\d+)?\b", str(label)) for label in classes.labels]
    numbers = [float(match[0]) for match in leading if match]
    if len(set(numbers)) == classes.count and classes.inferred:  # Such as "1 star" to "5 stars".
        names = tuple(label for _, label in sorted(zip(numbers, classes.labels, strict=True)))
        return replace(classes, names=names, ordinal=True)
    if classes.inferred:
        raise ValueError(
            "ordinal=True needs the classes in order, but nothing says how to rank "
            f"{listed(classes.labels)}. List them from lowest to highest in classes=[...]."
        )
    if len(numbers) == classes.count and sorted(numbers) not in (numbers, numbers[::-1]):
        raise ValueError(
            f"ordinal=True needs the classes in order, but they are {listed(classes.labels)}. "
            "List them from lowest to highest."
        )
    return replace(classes, ordinal=True)
