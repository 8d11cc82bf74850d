"""`Sources.from_pairs`: verdicts on pairs of answers, in one order or both.

A judge is one source. Its soft vote is the mean of its verdicts in the two orders, so a judge that
only follows the position gives each answer half a vote.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from .._utils.arrays import Array, Selection, dense, normalise
from .._utils.checks import MAX_OUTPUT, check_size
from .alignment import aligned, match_sources
from .classes import Classes
from .container import Sources, as_sources, given_names, n_orders
from .parts import Part
from .scores import Scores
from .values import listed
from .votes import Votes

FIRST, SECOND, TIE = range(3)
MIRROR = [SECOND, FIRST, TIE]  # What each class becomes when the two answers swap names.


class Pairs(Scores):
    """A (rows, judges, orders, 3) array: the shares of the first shown, the second and a tie."""

    @property
    def n_orders(self) -> int:
        return self.values.shape[2]

    def read(self, rows: Selection, classes: Classes, argument: str) -> Array:
        if classes.count > 3:
            raise ValueError(
                f"{argument} holds verdicts on pairs, but the model has {classes.count} classes. "
                "Give it two, or three with ties."
            )
        if self.classes and classes.names and classes.labels[:TIE] != self.classes.labels[:TIE]:
            raise ValueError(
                f"The verdicts in {argument} have the classes {listed(self.classes.labels)}, but "
                f"the model has {listed(classes.labels)}. Give both the same, in the same order."
            )
        # Where there are two classes, a tie is half a vote for each answer.
        meaning = np.eye(3) if classes.count == 3 else np.array([[1, 0], [0, 1], [0.5, 0.5]])
        meaning = np.vstack([meaning, meaning[MIRROR]][: self.n_orders])
        votes = self.values[rows].reshape(-1, len(meaning)) @ meaning
        normalise(votes)
        return votes.reshape(-1, self.n_sources * classes.count)

    def shown(self) -> Iterator[tuple[Hashable | None, Any]]:
        classes = self.classes or Classes(3)
        columns = self.read(slice(None), classes, "L").T
        yield from zip(classes.labels * self.n_sources, columns, strict=True)

    def has_ties(self) -> bool:
        return bool(self.values[..., TIE].any())


class _Places(Classes):
    """What a verdict in numbers can be."""

    def refusal(self, value: Any, place: str) -> ValueError:
        return ValueError(
            f"{place} has the value {listed([value])}, but a verdict is 0 for the answer shown "
            "first, 1 for the second, 2 for a tie or -1 for none. Read verdicts in words with "
            "Sources.from_text(answers, ['A', 'B', 'tie']), and pass the result."
        )


def pair_part(verdicts: Any, swapped: Any) -> Pairs:
    first = as_sources(verdicts, "verdicts")
    check_size(6 * math.prod(first.shape), MAX_OUTPUT, "shares of verdicts", "Use fewer rows.")
    given, orders = [first], [_shares(first, "verdicts")]
    if swapped is not None:
        second = aligned(as_sources(swapped, "swapped"), "swapped", first, "verdicts")
        shares = _shares(second, "swapped")
        given.append(second)
        orders.append(np.zeros(orders[0].shape, shares.dtype))
        orders[1][:, _judges(second, first)] = shares
    values, classes = np.stack(orders, axis=2), _classes(given)
    told: dict[str, Any] = {"classes": classes, "worded": bool(classes), "backend": first.backend}
    return Pairs(values, "soft", given_names(first), first.index, **told)


def position_bias(sources: Sources) -> Array | None:
    """Each source's share of verdicts for the answer shown first, ties aside, less one half.

    It is NaN for a source that judges no pairs, and None if none does.
    """
    if not n_orders(sources):
        return None
    biases = []
    for part in sources.parts:
        counts = np.zeros((part.n_sources, 3))
        if isinstance(part, Pairs):
            counts = part.values.sum(axis=0, dtype=float).sum(axis=1)
        decided = counts[:, FIRST] + counts[:, SECOND]
        biases.append(counts[:, FIRST] / np.where(decided > 0, decided, np.nan) - 0.5)
    return np.concatenate(biases)


def _judges(second: Sources, first: Sources) -> Array:
    """Each judge's place in the first order. Named judges may be missing from the second."""
    names, count = given_names(second), second.shape[1]
    if names and given_names(first):
        return match_sources(names, count, first.names, True, "swapped", partial=True)
    if count != first.shape[1]:
        raise ValueError(
            f"swapped has {count} judges (columns), but verdicts has {first.shape[1]}. Give both "
            "the same columns, with -1 where a judge did not see an order."
        )
    return np.arange(count)


def _classes(given: list[Sources]) -> Classes | None:
    """The names that `from_text` gave the two answers and a tie, if it did."""
    named = [sources.classes for sources in given if sources.classes and sources.classes.names]
    if len({classes.names for classes in named}) > 1 or any(c.count > 3 for c in named):
        raise ValueError(
            f"The verdicts have the classes {listed(classes.labels for classes in named)}. Read "
            "both orders with the same ones: the answer shown first, the second, and perhaps a tie."
        )
    return named[0] if named else None


def _shares(sources: Sources, argument: str) -> Array:
    """(rows, judges, 3): the verdicts of one order."""
    classes = _classes([sources]) or _Places(3)
    return np.concatenate([_of_part(part, classes, argument) for part in sources.parts], axis=1)


def _of_part(part: Part, classes: Classes, argument: str) -> Array:
    if part.kind != "vote" and not (part.kind == "soft" and part.n_outputs in (2, 3)):
        raise ValueError(f"{argument} must hold votes, or probabilities of two or three classes.")
    if isinstance(part, Votes):
        codes = dense(part.read(slice(None), classes, argument))
        return np.eye(4, 3, -1, bool).take(codes.T, axis=0)
    table = part.read(slice(None), classes, argument).reshape(*part.values.shape[:2], -1)
    return np.pad(table, [(0, 0), (0, 0), (0, 3 - table.shape[2])])
