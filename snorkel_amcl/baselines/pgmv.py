"""Performance-guaranteed majority vote (Mazzetto, Sam, Park, Upfal and Bach, AISTATS 2021)."""

from __future__ import annotations

import itertools
import numbers
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.optimize import linprog

from .._data.evidence import Evidence
from .._utils.arrays import Array
from .._utils.checks import check_size
from .._utils.progress import tick
from .base import Baseline, check_labeled
from .binary import BinaryVotes, check_binary, column_leanings, measured_errors
from .voting import VoteShares

_MOST_SOURCES = 200  # Each step of the search solves an LP for every pair.
_LARGEST_SUBSET = 15  # Its LP has 2^15 variables.
_GAIN = 1e-6  # A pair joins if it lowers the bound by more than the LP's rounding.


@dataclass(frozen=True, eq=False)
class _Committee(VoteShares):
    error_bound: float


class PGMV(Baseline[_Committee]):
    """The majority vote of the subset of sources whose worst-case error is least. Two classes.

    Labeled rows give each source's error, and all rows give each pair's disagreement. An LP over
    the joint distribution of which sources are wrong then bounds the error of a subset's vote. The
    best triple grows by the best pair while that lowers the bound, up to `max_sources`. A source
    that is mostly wrong votes the other way round.
    """

    def __init__(
        self,
        cardinality: int | None = None,
        *,
        classes: Sequence[Hashable] | None = None,
        max_sources: int = 7,
        verbose: bool = True,
    ) -> None:
        super().__init__(cardinality, classes=classes, verbose=verbose)
        if not (isinstance(max_sources, numbers.Integral) and 3 <= max_sources <= _LARGEST_SUBSET):
            raise ValueError(
                f"max_sources={max_sources!r}, but it must be a whole number from 3 to "
                f"{_LARGEST_SUBSET}."
            )
        self.max_sources: int = max_sources

    @property
    def sources_(self) -> list[Hashable]:
        """The chosen sources' names, or their positions if they have none."""
        return list(self._fitted.voters)

    @property
    def error_bound_(self) -> float:
        """The vote's worst error, were the measured errors exact. It is no certificate."""
        return self._fitted.error_bound

    def _learn(self, evidence: Evidence) -> _Committee:
        layout = evidence.layout
        check_binary(layout, "PGMV")
        check_labeled(evidence, "PGMV")
        check_size(layout.n_sources, _MOST_SOURCES, "sources in PGMV's search", "Use fewer.")
        votes = BinaryVotes.of(layout, evidence.pooled)
        errors = votes.nearest_errors(votes.with_tosses(measured_errors(evidence)))
        signs = np.where(errors > 0.5, -1, 1)
        leanings, errors = votes.leanings * signs, np.minimum(errors, 1 - errors)
        disagreement = (1 - leanings.T @ (leanings * votes.share[:, None])) / 2
        both_wrong = (errors[:, None] + errors - disagreement) / 2
        np.fill_diagonal(both_wrong, errors)
        chosen, bound = _search(both_wrong, self.max_sources)

        lean = column_leanings(layout) * np.append(signs, [0, 0])[layout.source]
        meaning = np.column_stack([1 - lean, 1 + lean]) / 2 * (lean != 0)[:, None]
        shares = VoteShares.of(evidence, np.sort(chosen), meaning)
        return _Committee(shares.counter, shares.prior, shares.voters, bound)


def _search(both_wrong: Array, most: int) -> tuple[list[int], float]:
    """`both_wrong` is how often two sources err together; its diagonal is each one's error."""
    if len(both_wrong) < 3:
        return [int(both_wrong.diagonal().argmin())], float(both_wrong.diagonal().min())
    chosen, bound = best_triple(both_wrong)
    while len(chosen) + 2 <= min(most, len(both_wrong)) and bound > _GAIN:
        others = [source for source in range(len(both_wrong)) if source not in chosen]
        subsets = [[*chosen, *pair] for pair in itertools.combinations(others, 2)]
        bounds = [worst_error(both_wrong[np.ix_(subset, subset)]) for subset in subsets]
        if min(bounds) > bound - _GAIN:
            break
        chosen, bound = subsets[np.argmin(bounds)], min(bounds)
    return chosen, bound


def best_triple(both_wrong: Array) -> tuple[list[int], float]:
    """For three sources the LP has one free variable, the chance that all err, at its least."""
    triples = np.array(list(itertools.combinations(range(len(both_wrong)), 3)))
    opposite = both_wrong[triples[:, [1, 0, 0]], triples[:, [2, 2, 1]]]
    pairs = opposite.sum(axis=1)
    all_wrong = np.maximum(pairs - (opposite + both_wrong.diagonal()[triples]).min(axis=1), 0)
    bounds = pairs - 2 * all_wrong
    return triples[bounds.argmin()].tolist(), max(float(bounds.min()), 0.0)


def worst_error(both_wrong: Array) -> float:
    """The most often that a majority of these sources can be wrong. 1 if the LP gives no answer."""
    tick("PGMV")
    outvoted, moments, pairs = _patterns(len(both_wrong))
    found = linprog(-outvoted, A_eq=moments, b_eq=np.append(both_wrong[pairs], 1))
    return -float(found.fun) if found.success else 1.0


@cache
def _patterns(size: int) -> tuple[Array, Array, tuple[Array, ...]]:
    """Over every pattern of mistakes: whether most err, and whether each pair does."""
    wrong, pairs = np.array(list(itertools.product((0, 1), repeat=size))).T, np.triu_indices(size)
    moments = np.vstack([wrong[pairs[0]] * wrong[pairs[1]], np.ones(2**size)])
    return (2 * wrong.sum(axis=0) > size).astype(float), moments, pairs
