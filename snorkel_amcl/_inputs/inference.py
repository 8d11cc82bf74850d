"""Work out the classes from the data, where the data leave no doubt."""

from __future__ import annotations

import difflib
import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from .._utils.arrays import Array, Matrix
from .._utils.checks import MAX_CLASSES
from .._utils.optional import is_frame, is_series
from .classes import ABSTAIN, Classes, abstains
from .container import Sources
from .frames import to_pandas
from .pairs import TIE, Pairs
from .tables import as_column, by_item, categories_of, factorize
from .values import as_number, counted, folded, listed, plain, rounded, trimmed, unprefixed
from .votes import CodedVotes, Votes

Words = dict[Hashable, Counter[Any]]  # How often each source uses each value.

# A class has a short name. This is punctuation alone, markup, JSON, a sentence, a "key: value", a
# spreadsheet's error, or a number with a decimal comma.
_NO_NAME = re.compile(
    r"""[-?._/ ]+|[*`"'(#].*|.*[\[\]{}].*|<.*>|.*[.!?]|.*: .*|(\S+ ){6}.*|-?\d+,\d+"""
)
# What people and programs write where they have no answer.
_NO_ANSWER = re.compile(
    r"n[/.]?a|none|null|nil|idk|blank|empty|missing|error|timeout|invalid|unknown|unlabell?ed"
    r"|.*\b(skip(ped)?|abstain\w*|abstention|refus(al|e|ed)|declined|sorry|unable|can ?not|can't"
    r"|don'?t know|do not know|unsure|unclear|uncertain|undecided|unanswered"
    r"|not? (vote|answer|response|label|opinion|idea|sure|applicable|available)(e?d)?)\b.*"
)
_COMMON = 10  # Beside a word used this often, one used once is as likely a slip as a class.
_SAMPLE = 1 << 15  # Votes on which agreement is measured.
_NO_AGREEMENT = 0.08  # A kappa below this is as good as none.
_MOST_STEPS = 201  # The tables of a model of ratings grow by the square of the scale.
_FEW_ROWS = 5  # So few rows may well have a class each.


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
    else:
        if words is None:
            words = count_words(sources, ordinal=ordinal, numbers=given is None)
        gold: Words = {name: count_labels(Y, name, ordinal=ordinal) for name, Y in labels.items()}
        named = _from_names(given, sources, words, gold, order, ordinal)
        shaped = given or _count_in_pairs(sources, labels) or _count_in_shapes(sources)
        if ordinal:
            classes = named or _scale(sources, words | gold, shaped) or Classes(2)
        else:
            classes = named or shaped or _count_in_integers(words, labels, len(sources))
    return _as_ratings(classes) if ordinal else classes


def _from_names(
    given: Classes | None,
    sources: Sources,
    words: Words,
    labels: Words,
    order: tuple[Hashable, ...] | None,
    ordinal: bool,
) -> Classes | None:
    """The classes that ordered categories, headers or the votes' own words name, if any do."""
    voters, gold = _spelled(words), _spelled(labels)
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
    classes = replace(_named(_names_in_cells(voters, gold), given), inferred=True)
    _check_agreement(sources, classes, gold)
    return classes


def _count_in_pairs(sources: Sources, labels: Mapping[str, Any]) -> Classes | None:
    """The two answers, and a tie if any verdict or label is one."""
    if not (pairs := [part for part in sources.parts if isinstance(part, Pairs)]):
        return None
    return Classes(2 + (any(part.has_ties() for part in pairs) or TIE in _numbers_in(labels)))


def _numbers_in(labels: Mapping[str, Any]) -> set[float | None]:
    counts = [count_labels(Y, name, ordinal=True) for name, Y in labels.items()]
    return {as_number(label) for own in counts for label in own}


def _count_in_integers(votes: Words, labels: Mapping[str, Any], n_rows: int) -> Classes:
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
    if count >= n_rows > _FEW_ROWS or count > MAX_CLASSES:
        _refuse(f"the votes run up to {count - 1:,}, as a column of row numbers would")
    return Classes(count)


def _named(names: list[Any], given: Classes | None) -> Classes:
    if len(names) < 2 or (given and given.count != len(names)):
        wanted = f"cardinality={given.count}" if given else "there must be at least two classes"
        _refuse(f"the data name {len(names)} ({listed(names)}), but {wanted}")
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
        _refuse(f"{found}, while the votes are numbers")
    for source, counts in words.items():
        for value in counts:
            if as_number(value) is not None and not abstains(value):
                _refuse(f"{found}, while column {source!r} has the number {listed([value])}")
    if any(part.kind == "soft" and part.n_outputs for part in sources.parts):
        _refuse(f"{found}, while the soft votes give the classes by position")
    if _signatures(sources):
        _refuse(f"{found}, while the signatures give the classes by position")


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
    """Ratings in numbers, from the least to the most. Below -1, that is a rating as well."""
    values = [value for counts in words.values() for value in counts]
    values += [n for p in sources.parts if p.kind == "soft" for n in unprefixed(p.outputs or [])]
    found = [n for n in map(as_number, values) if n is not None and math.isfinite(n)]
    numbers = sorted(set(map(rounded, found)))
    if numbers == [-1, 0, 1] and not given:
        _refuse("the ratings are -1, 0 and 1, and -1 may be the lowest one or mean no vote")
    numbers = numbers[1:] if numbers[:1] == [ABSTAIN] else numbers
    if not numbers or (given and numbers[0] >= 0 and numbers[-1] < given.count):
        return given
    steps = [high - low for low, high in zip(numbers, numbers[1:], strict=False)] or [1.0]
    count = round((numbers[-1] - numbers[0]) / min(steps)) + 1
    if count > min(2 * len(numbers), MAX_CLASSES):  # Such as 99 for "no answer".
        _refuse(f"the ratings {listed(f'{n:g}' for n in numbers)} are not evenly spaced")
    scale = [rounded(step) for step in np.linspace(numbers[0], numbers[-1], count).tolist()]
    if not any(number % 1 for number in scale):
        scale = list(map(int, scale))
    return (
        Classes(count) if scale == [*range(max(count, 2))] and not given else _named(scale, given)
    )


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


def _refuse(reason: str) -> NoReturn:
    raise ValueError(
        f"The classes cannot be inferred: {reason}. Mend the data, name the classes with "
        "classes=[...], or list what is no vote with Sources(..., abstain=[...]). Read a language "
        "model's answers with Sources.from_text."
    )


def _spelled(words: Words) -> Words:
    """Only the values that are words, without stray spaces, and the sources that use any."""
    values = {
        value for counts in words.values() for value in counts if isinstance(value, str | bytes)
    }
    tidy = {v: trimmed(v) for v in values if as_number(v) is None and not abstains(v)}
    found: Words = defaultdict(Counter)
    for source, counts in words.items():
        for value in filter(tidy.__contains__, counts):
            found[source][tidy[value]] += counts[value]
    return found


def usual_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """The most common spelling of each word, by the word without its letter case."""
    return {folded(word): word for word in sorted(counts, key=lambda word: (counts[word], word))}


def is_doubtful(name: str) -> bool:
    """Whether a text is markup, a sentence or a word for no answer, and so not plainly a name."""
    word = folded(name)
    plain = re.sub(r"(?<=\w)[-_](?=\w)", " ", word).strip("_").replace("’", "'")
    return bool(_NO_NAME.fullmatch(word) or _NO_ANSWER.fullmatch(plain))


def _names_in_cells(voters: Words, gold: Words) -> list[Hashable]:
    """One name for each word, in alphabetical order: its most common spelling."""
    spellings: Counter[str] = Counter()
    totals: Counter[str] = Counter()
    users: dict[str, dict[Hashable, None]] = defaultdict(dict)
    used: dict[Hashable, set[str]] = defaultdict(set)
    for source, counts in (*voters.items(), *gold.items()):
        spellings.update(counts)
        for spelling, count in counts.items():
            totals[word := folded(spelling)] += count
            users[word][source] = None
            used[source].add(word)
    # A rule may be alone in naming its class, but not beside sources that choose among several.
    choosers = sum(len(own) > 1 for own in used.values())
    for source, own in used.items() if len(used) > 1 else ():
        if (len(own) > 1 or choosers > 1) and all(len(users[word]) == 1 for word in own):
            _refuse(
                f"{source!r} shares none of its words ({listed(sorted(own))}) with the rest, so it "
                "may not hold votes"
            )
    names = usual_spellings(spellings)
    if several := [names[word] for word in totals if _is_several(word, totals)]:
        _refuse(
            f"each of {listed(several)} may be several cells or mean no vote. If they came from a "
            "file, check the separator (sep=)"
        )
    if doubted := {names[word]: n for word, n in totals.most_common() if is_doubtful(word)}:
        _refuse(f"each of {counted(doubted)} may be a class or mean no vote")
    most = max(totals.values())
    for word, total in totals.items():
        found = f"column {next(iter(users[word]))!r} has the value {names[word]!r}"
        if total == 1 and most >= _COMMON and gold.keys().isdisjoint(users[word]):
            _refuse(f"{found}, which occurs only once, so it may be a slip")
        if len(users[word]) == 1 and (twin := _look_alike(word, totals)):
            _refuse(f"{found}, which may be a slip for {twin!r}")
    return [names[word] for word in sorted(names)]


def _is_several(word: str, words: Mapping[str, int]) -> bool:
    """Whether a cell joins other words, or repeats one as a whole line of votes does."""
    pieces, line = re.split(r" ?[,;|/] ?| and | or ", word), re.split(r"[,;| ]+", word)
    joined = len(pieces) > 1 and all(piece in words for piece in pieces)
    return joined or 2 * len(set(line)) <= len(line) or bool(re.search(r"\S[,;|]\S", word))


def _look_alike(word: str, totals: Mapping[str, int]) -> str | None:
    """A much more common word that is about one keystroke away."""
    if any(letter.isdigit() for letter in word):
        return None
    common = [
        w for w, n in totals.items() if n >= 4 * totals[word] and abs(len(w) - len(word)) <= 1
    ]
    return next(iter(difflib.get_close_matches(word, common, 1, 0.75)), None)


def _check_agreement(sources: Sources, classes: Classes, gold: Words) -> None:
    """Sources agree on a class. A word that most of them use, but each on other rows, is none."""
    confirmed = {classes.position(word) for counts in gold.values() for word in counts}
    for part in sources.parts:
        if classes.count < 3 or part.kind != "vote" or not isinstance(part, CodedVotes):
            continue
        n_rows, k = part.values.shape[0], classes.count
        rows = np.arange(0, n_rows, 1 + max(part.values.size, n_rows * k // 16) // _SAMPLE)
        source, row, code = _entries(part.read(rows, classes, "L"))
        label = code.astype(np.intp) - 1
        alike = np.bincount(row * k + label)[row * k + label] - 1
        pairs = np.bincount(label, np.bincount(row)[row] - 1, k)  # Whose first vote is each class.
        if not pairs.any():
            continue
        chance = np.minimum(pairs / pairs.sum(), 1 - 1e-9)
        agreeing = np.bincount(label, alike, k) / np.maximum(pairs, 1)
        kappa, error = (agreeing - chance) / (1 - chance), np.sqrt(2 / pairs.sum())
        none = kappa < min(3 * error, _NO_AGREEMENT - 2 * error, kappa.max() - 6 * error)
        for at in set(np.flatnonzero(none)) - confirmed:
            if len(np.unique(source[label == at])) > max(len(np.unique(source)) / 2, 2):
                _refuse(
                    f"the sources agree on {classes.labels[at]!r} no more often than by chance, so "
                    "it may mean no vote"
                )


def _entries(codes: Matrix) -> tuple[Array, Array, Array]:
    """The sources, rows and codes of the votes in a block."""
    if isinstance(codes, np.ndarray):
        sources, rows = np.nonzero(codes)
        return sources, rows, codes[sources, rows]
    return codes.indices, np.repeat(np.arange(codes.shape[1]), np.diff(codes.indptr)), codes.data
