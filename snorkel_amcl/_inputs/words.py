"""Take the words in a table of votes for its classes, and refuse any that may be something else.

Nothing here changes a vote. Each check ends in an error, which `classes=` or `abstain=` answers.
"""

from __future__ import annotations

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from typing import Any, NoReturn

import numpy as np
import scipy.sparse as sp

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
_NO_ANSWER = re.compile(
    r"n[/.]?a|none|null|nil|idk|blank|empty|missing|error|timeout|invalid|unknown|unlabell?ed"
    r"|.*\b(skip(ped)?|abstain\w*|abstention|refus(al|e|ed)|declined|sorry|unable|can ?not|can't"
    r"|don'?t know|do not know|unsure|unclear|uncertain|undecided|unanswered"
    r"|not? (vote|answer|response|label|opinion|idea|sure|applicable|available)(e?d)?)\b.*"
)
_COMMON = 10  # Beside a word used this often, one used once is as likely a slip as a class.
_RARER, _ALIKE = 4, 0.75  # A slip is this many times rarer than its word, and shares this much.
_SAMPLE = 1 << 15  # Cells on which agreement is measured.
_NO_AGREEMENT = 0.08  # A kappa below this is as good as none.


def refuse_classes(reason: str) -> NoReturn:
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
    return bool(_NO_NAME.fullmatch(word) or _NO_ANSWER.fullmatch(plain))


def names_in_cells(voters: Words, gold: Words) -> list[Hashable]:
    """One name for each word, in alphabetical order: its most common spelling."""
    spellings: Counter[str] = Counter()
    totals: Counter[str] = Counter()
    users: dict[str, set[Hashable]] = defaultdict(set)
    for source, counts in (voters | gold).items():
        spellings.update(counts)
        for spelling, count in counts.items():
            totals[folded(spelling)] += count
            users[folded(spelling)].add(source)
    names = usual_spellings(spellings)

    _check_shared_words(voters | gold, users)
    if several := [names[word] for word in totals if _is_several(word, totals)]:
        refuse_classes(
            f"each of {listed(several)} may be several cells or mean no vote. If they came from a "
            "file, check the separator (sep=)"
        )
    if doubted := {names[word]: n for word, n in totals.most_common() if is_doubtful(word)}:
        refuse_classes(f"each of {counted(doubted)} may be a class or mean no vote")
    for word in (word for word in totals if len(users[word]) == 1):
        [source] = users[word]
        found = f"column {source!r} has the value {names[word]!r}"
        if totals[word] == 1 and max(totals.values()) >= _COMMON and source not in gold:
            refuse_classes(f"{found}, which occurs only once, so it may be a slip")
        if twin := _look_alike(word, totals):
            refuse_classes(f"{found}, which may be a slip for {twin!r}")
    return [names[word] for word in sorted(names)]


def _check_shared_words(words: Words, users: Mapping[str, set[Hashable]]) -> None:
    """Refuse a column that no other has a word in common with, such as one of remarks.

    A rule may be alone in naming its class, but not beside sources that choose among several.
    """
    used = {source: set(map(folded, counts)) for source, counts in words.items()}
    n_choosers = sum(len(own) > 1 for own in used.values())
    for source, own in used.items():
        alone = len(used) > 1 and all(len(users[word]) == 1 for word in own)
        if alone and (len(own) > 1 or n_choosers > 1):
            refuse_classes(
                f"{source!r} shares none of its words ({listed(sorted(own))}) with the rest, so it "
                "may not hold votes"
            )


def _is_several(word: str, words: Mapping[str, int]) -> bool:
    """Whether a cell joins other words, or repeats one as a whole line of votes does."""
    pieces, line = re.split(r" ?[,;|/] ?| and | or ", word), re.split(r"[,;| ]+", word)
    joined = len(pieces) > 1 and all(piece in words for piece in pieces)
    return joined or 2 * len(set(line)) <= len(line) or bool(re.search(r"\S[,;|]\S", word))


def _look_alike(word: str, totals: Mapping[str, int]) -> str | None:
    """A much more common word that is about one keystroke away."""
    if any(letter.isdigit() for letter in word):
        return None
    common = [other for other, total in totals.items() if total >= _RARER * totals[word]]
    as_long = [other for other in common if abs(len(other) - len(word)) <= 1]
    return next(iter(difflib.get_close_matches(word, as_long, 1, _ALIKE)), None)


def check_agreement(sources: Sources, classes: Classes, gold: Words) -> None:
    """Sources agree on a class. A word that most of them use, but each on other rows, is none.

    This finds the words for no answer in any language. It uses Fleiss's kappa for each class.
    """
    confirmed = {classes.position(word) for counts in gold.values() for word in counts}
    for part in sources.parts:
        if classes.count < 3 or part.kind != "vote" or not isinstance(part, CodedVotes):
            continue
        rows = slice(None, None, 1 + part.values.size // _SAMPLE)
        votes = sp.coo_array(part.read(rows, classes, "L"))
        source, row, label = votes.row, votes.col, votes.data.astype(np.intp) - 1
        counts = sp.csr_array((np.ones(len(row)), (row, label)), (votes.shape[1], classes.count))
        # By class: the pairs of votes on one row whose first is for it, and whose second is too.
        pairs = (counts.sum(axis=1) - 1) @ counts
        agreeing = counts.power(2).sum(axis=0) - counts.sum(axis=0)
        if not pairs.any():
            continue
        chance = np.minimum(pairs / pairs.sum(), 1 - 1e-9)
        kappa = (agreeing / np.maximum(pairs, 1) - chance) / (1 - chance)
        # It must be within chance of 0, surely small, and far below that of some other class.
        error = np.sqrt(2 / pairs.sum())
        none = kappa < min(3 * error, _NO_AGREEMENT - 2 * error, kappa.max() - 6 * error)
        for at in set(np.flatnonzero(none)) - confirmed:
            if len(np.unique(source[label == at])) > max(len(np.unique(source)) / 2, 2):
                refuse_classes(
                    f"the sources agree on {classes.labels[at]!r} no more often than by chance, so "
                    "it may mean no vote"
                )
