"""Work out the classes from the data, where the data leave no doubt."""

from __future__ import annotations

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any, NoReturn

from .._utils.optional import is_frame, is_series
from .classes import Classes, abstains
from .container import Sources
from .labels import as_column
from .values import as_number, folded, listed, trimmed, unprefixed
from .votes import Votes

Words = dict[Hashable, Counter[Any]]  # How often each source uses each value.

# Words that people write both for a class and for "no vote". A spreadsheet's errors, such as
# #VALUE!, and numbers with a decimal comma are doubted too.
_DOUBTFUL = {"-", "--", "?", "n/a", "#n/a", "na", "none", "null", "skip", "unknown", "unsure"}
_COMMON = 10  # Beside a word used this often, one used once is as likely a slip as a class.


def count_words(sources: Sources) -> Words:
    return {name: counts for part in sources.parts for name, counts in part.words()}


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
    classes = _infer(given, sources, labels, words)
    return replace(classes, ordinal=True) if ordinal else classes


def _infer(
    given: Classes | None, sources: Sources, labels: Mapping[str, Any], words: Words | None
) -> Classes:
    if given and given.names:
        return given
    if (told := sources.classes) and (given is None or given.count == told.count):
        given = told
        if told.names:
            return told
    words = count_words(sources) if words is None else words
    voters = _spelled(words)
    gold = _spelled({name: count_labels(Y, name) for name, Y in labels.items()})
    names = _names_in_headers(sources)
    if names is None and (voters or gold):
        _check_split(words)
        _check_no_numbers(sources, words)
        names = _names_in_cells(voters, gold)
    elif names and any(
        folded(word) not in map(folded, names) for said in (voters | gold).values() for word in said
    ):
        names = unprefixed(names)
    if names is None:
        return given or _count_in_shapes(sources)
    if len(names) < 2 or (given and given.count != len(names)):
        wanted = f"cardinality={given.count}" if given else "there must be at least two classes"
        _refuse(f"the data name {len(names)} ({listed(names)}), but {wanted}")
    return Classes.given(None, names) or Classes(2)


def _refuse(reason: str) -> NoReturn:
    raise ValueError(
        f"The classes cannot be inferred: {reason}. Mend the data, or name the classes with "
        "classes=[...]."
    )


def count_labels(Y: Any, argument: str) -> Counter[Any]:
    values = [] if Y is None else as_column(Y, argument)[0]
    if not len(values) or values.dtype.kind in "biuf":  # type: ignore[union-attr]
        return Counter()
    return Counter(value for value in values if isinstance(value, str))


def _spelled(words: Words) -> Words:
    """Only the values that are words, without stray spaces, and the sources that use any."""
    spelled: Words = defaultdict(Counter)
    for source, counts in words.items():
        for value, count in counts.items():
            if isinstance(value, str | bytes) and as_number(value) is None and not abstains(value):
                spelled[source][trimmed(value)] += count
    return spelled


def _check_split(words: Words) -> None:
    """A file read with the wrong separator has whole lines in one column."""
    if len(words) == 1:
        [(source, counts)] = words.items()
        for mark in ",;\t|":
            if mark in str(source) and any(mark in str(value) for value in counts):
                _refuse(f"the only column, {source!r}, looks like several cells (try sep={mark!r})")


def _check_no_numbers(sources: Sources, words: Words) -> None:
    """Nothing says which word a number stands for."""
    spelled = [(source, next(iter(counts))) for source, counts in _spelled(words).items()]
    found = "column {!r} has the word {!r}".format(*spelled[0]) if spelled else "labels are words"
    for source, counts in words.items():
        for value in counts:
            if as_number(value) is not None and not abstains(value):
                _refuse(f"{found}, while column {source!r} has the number {listed([value])}")
    if any(isinstance(part, Votes) and part.numeric for part in sources.parts):
        _refuse(f"{found}, while the votes are numbers")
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


def _names_in_cells(voters: Words, gold: Words) -> list[Hashable]:
    """One name for each word, in alphabetical order: its most common spelling."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    users: dict[str, list[Hashable]] = defaultdict(list)
    for source, counts in (*voters.items(), *gold.items()):
        for spelling, count in counts.items():
            spellings[folded(spelling)][spelling] += count
            users[folded(spelling)].append(source)
    if len(voters) + len(gold) > 1:
        used = {source: set(map(folded, counts)) for source, counts in (voters | gold).items()}
        # A rule may be alone in naming its class, but not beside sources that choose among several.
        choosers = sum(len(own) > 1 for own in used.values())
        for source, own in used.items():
            if (len(own) > 1 or choosers > 1) and all(set(users[w]) == {source} for w in own):
                _refuse(
                    f"{source!r} shares none of its words ({listed(sorted(own))}) with the rest, "
                    "so it may not hold votes"
                )
    totals = {word: counts.total() for word, counts in spellings.items()}
    confirmed = {folded(spelling) for counts in gold.values() for spelling in counts}
    most = max(totals.values())
    for word, total in totals.items():
        found = f"column {users[word][0]!r} has the value {listed(spellings[word])}"
        if word in _DOUBTFUL or re.fullmatch(r"#.*[!?]|-?\d+,\d+", word):
            _refuse(f"{found}, which may be a class or mean no vote (an empty cell abstains)")
        if total == 1 and most >= _COMMON and word not in confirmed:
            _refuse(f"{found}, which occurs only once, so it may be a slip")
        if len(set(users[word])) == 1 and (twin := _look_alike(word, total, totals.items())):
            _refuse(f"{found}, which may be a slip for {twin!r}")
    return [max(spellings[w], key=lambda s: (spellings[w][s], s)) for w in sorted(spellings)]


def _look_alike(word: str, total: int, totals: Iterable[tuple[str, int]]) -> str | None:
    """A much more common word that is about one keystroke away."""
    if any(letter.isdigit() for letter in word):
        return None
    common = [w for w, count in totals if count >= 4 * total and abs(len(w) - len(word)) <= 1]
    return next(iter(difflib.get_close_matches(word, common, 1, 0.75)), None)


def _count_in_shapes(sources: Sources) -> Classes:
    """As many classes as the soft votes or the signatures have, and otherwise two."""
    counts = [part.n_outputs for part in sources.parts if part.kind == "soft" and part.n_outputs]
    counts += map(len, _signatures(sources))
    return Classes.given(max(counts[0], 2) if counts else None, None) or Classes(2)


def _signatures(sources: Sources) -> list[Any]:
    return [s for part in sources.parts for s in part.signatures or [] if s is not None]
