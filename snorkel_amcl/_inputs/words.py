"""Which of the words in a table of votes are classes, where nobody has named them."""

from __future__ import annotations

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from typing import Any, NoReturn

import numpy as np

from .._utils.arrays import Array, Matrix
from .classes import Classes, abstains
from .container import Sources
from .values import as_number, counted, folded, listed, trimmed
from .votes import CodedVotes

Words = dict[Hashable, Counter[Any]]  # How often each source uses each value.

# A class has a short name. This is punctuation alone, markup, JSON, a sentence, a "key: value", a
# spreadsheet's error, or a number with a decimal comma.
_NO_NAME = re.compile(
    r"""[-?._/ ]+|[*`"'(#].*|.*[\[\]{}].*|<.*>|.*[.!?]|.*: .*|(\S+ ){6}.*|-?\d+,\d+"""
)
# What people and programs write where they have no answer.
NO_ANSWER = re.compile(
    r"n[/.]?a|none|null|nil|idk|blank|empty|missing|error|timeout|invalid|unknown|unlabell?ed"
    r"|.*\b(skip(ped)?|abstain\w*|abstention|refus(al|e|ed)|declined|sorry|unable|can ?not|can't"
    r"|don'?t know|do not know|unsure|unclear|uncertain|undecided|unanswered"
    r"|not? (vote|answer|response|label|opinion|idea|sure|applicable|available)(e?d)?)\b.*"
)
_COMMON = 10  # Beside a word used this often, one used once is as likely a slip as a class.
_SAMPLE = 1 << 15  # Votes on which agreement is measured.
_NO_AGREEMENT = 0.08  # A kappa below this is as good as none.


def refuse(reason: str) -> NoReturn:
    raise ValueError(
        f"The classes cannot be inferred: {reason}. Mend the data, name the classes with "
        "classes=[...], or list what is no vote with Sources(..., abstain=[...]). Read a language "
        "model's answers with Sources.from_text."
    )


def spelled(words: Words) -> Words:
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
    return bool(_NO_NAME.fullmatch(word) or NO_ANSWER.fullmatch(plain))


def names_in_cells(voters: Words, gold: Words) -> list[Hashable]:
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
            refuse(
                f"{source!r} shares none of its words ({listed(sorted(own))}) with the rest, so it "
                "may not hold votes"
            )
    names = usual_spellings(spellings)
    if several := [names[word] for word in totals if _is_several(word, totals)]:
        refuse(
            f"each of {listed(several)} may be several cells or mean no vote. If they came from a "
            "file, check the separator (sep=)"
        )
    if doubted := {names[word]: n for word, n in totals.most_common() if is_doubtful(word)}:
        refuse(f"each of {counted(doubted)} may be a class or mean no vote")
    most = max(totals.values())
    for word, total in totals.items():
        found = f"column {next(iter(users[word]))!r} has the value {names[word]!r}"
        if total == 1 and most >= _COMMON and gold.keys().isdisjoint(users[word]):
            refuse(f"{found}, which occurs only once, so it may be a slip")
        if len(users[word]) == 1 and (twin := _look_alike(word, totals)):
            refuse(f"{found}, which may be a slip for {twin!r}")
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


def check_agreement(sources: Sources, classes: Classes, gold: Words) -> None:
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
                refuse(
                    f"the sources agree on {classes.labels[at]!r} no more often than by chance, so "
                    "it may mean no vote"
                )


def _entries(codes: Matrix) -> tuple[Array, Array, Array]:
    """The sources, rows and codes of the votes in a block."""
    if isinstance(codes, np.ndarray):
        sources, rows = np.nonzero(codes)
        return sources, rows, codes[sources, rows]
    return codes.indices, np.repeat(np.arange(codes.shape[1]), np.diff(codes.indptr)), codes.data
