"""A bound on how many unlabeled rows the predictor gets wrong.

The predictor makes at most a reference's mistakes plus a known excess, so a claim that it makes
many is a claim that every reference does. Each round tests that exactly, on rows that its reference
has not seen, and the rounds' normal scores are added up.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from .._utils.arrays import Array
from .hypergeometric import largest_kept, lower_tail
from .references import Verdicts
from .rounds import Rounds

# A normal score is held within these, so that one poor reference cannot undo the other rounds.
_LEAST_SCORE, _MOST_SCORE = -1.0, 10.0
_SCORE_STEP = 0.005
# A reference covers rows this much less confident, in log odds, as the predictor may be surer.
_ALLOWANCE = 0.3
_HOPELESS = 0.3  # A reference that has seen labels and is less sure than this gives a row up.
_ROUNDING = 1e-9  # Keeps round probabilities off the thresholds.


@dataclass(frozen=True)
class Scope:
    """The rows that a bound is about."""

    voted_only: bool = False
    confidence: float = 0.0

    def chosen(self, rows: Verdicts) -> Array:
        """Whether each row is in scope."""
        return (rows.voted | (not self.voted_only)) & (rows.confidences >= self.confidence)

    def covered(self, rows: Verdicts, rounds: Rounds) -> Array:
        """(rounds, rows): where each reference's mistakes are counted.

        Elsewhere the predictor is taken to be wrong, which costs least where it is likely to be.
        """
        if rounds.reference == "predictor":
            return self.chosen(rows) & (rows.guesses >= 0)
        taught = (rounds.starts > 0)[:, None]
        odds = np.exp(_ALLOWANCE * np.sqrt(1 - rounds.starts / len(rounds.order)))[:, None]
        least = self.confidence / (self.confidence + (1 - self.confidence) * odds)
        sure = rows.reference_confidences >= np.maximum(least, taught * _HOPELESS) - _ROUNDING
        return sure & (rows.guesses >= 0) & (rows.voted | taught & (not self.voted_only))


def tally_mistakes(scope: Scope, rows: Verdicts, rounds: Rounds) -> Array:
    """Sums over `rows`, (2, rounds + 1), which add up across blocks.

    For each round: the rows that its reference covers, and the most by which the predictor's
    mistakes can exceed the reference's. Last: the rows in scope, and the most mistakes among them.
    """
    chosen, covered = scope.chosen(rows), scope.covered(rows, rounds)
    if rows.labels is None:
        wrong = chosen
        excess = chosen & ~(covered & (rows.guesses == rows.choices))
    else:
        wrong = chosen & (rows.choices != rows.labels)
        excess = wrong.astype(int) - (covered & (rows.guesses != rows.labels))
    return np.array([[*covered, chosen], [*excess, wrong]]) @ rows.weights


def most_mistakes(
    scope: Scope, labeled: Verdicts, tally: Array, rounds: Rounds, level: float
) -> int:
    """The bound, which fails with probability `level` at most. `tally` is the unlabeled rows'."""
    (*unlabeled, in_scope), (*excess, possible) = np.rint(tally).astype(int).tolist()
    covered = scope.covered(labeled, rounds)
    wrong = covered & (labeled.guesses != labeled.labels)
    tests = []
    for at, (start, end) in enumerate(zip(rounds.starts, rounds.ends, strict=True)):
        tested, left = rounds.order[start:end], rounds.order[start:]
        tests.append(
            _Test(
                seen=wrong[at, tested].sum(),
                drawn=covered[at, tested].sum(),
                labeled_wrong=wrong[at, left].sum(),
                labeled=covered[at, left].sum(),
                unlabeled=unlabeled[at],
                tie=rounds.ties[at],
            )
        )
    critical = critical_score(rounds.weights, level)

    # The shuffle's luck is never allowed to claim more than held-out labels would show.
    chosen = scope.chosen(labeled)
    seen = (chosen & (labeled.choices != labeled.labels)).sum()
    held_out = _Test(seen, chosen.sum(), seen, chosen.sum(), in_scope, tie=1.0)

    def rejects(count: Array) -> bool:
        chances = [test.p_value(int(count) - gap) for test, gap in zip(tests, excess, strict=True)]
        score = _scores(-ndtri(chances), rounds.weights).sum()
        return score >= critical and held_out.p_value(int(count)) <= level

    return int(largest_kept(rejects, max(possible, 0)))


@dataclass(frozen=True)
class _Test:
    """One round's mistakes, among covered rows that were not drawn before it."""

    seen: int
    drawn: int
    labeled_wrong: int  # In this round and the later ones.
    labeled: int
    unlabeled: int
    tie: float

    def p_value(self, unlabeled_wrong: int) -> float:
        """The chance of seeing so few mistakes, were so many unlabeled rows wrong."""
        marked = self.labeled_wrong + min(max(unlabeled_wrong, 0), self.unlabeled)
        return lower_tail(self.seen, self.drawn, marked, self.labeled + self.unlabeled, self.tie)


def critical_score(weights: Array, level: float) -> int:
    """The least total that independent standard normals' scores reach with a chance <= `level`."""
    least, most = _scores(_LEAST_SCORE, weights), _scores(_MOST_SCORE, weights)
    chances = np.ones(1)
    for weight, low, high in zip(weights, least, most, strict=True):
        reached = ndtr(-np.arange(low + 1, high + 1) * _SCORE_STEP / weight)
        chances = np.convolve(chances, -np.diff(reached, prepend=1, append=0))
    return int(least.sum() + np.count_nonzero(np.cumsum(chances[::-1]) > level))


def _scores(normals: Array | float, weights: Array) -> Array:
    """Whole numbers, so that the distribution of their sum can be computed exactly."""
    held = np.clip(normals, _LEAST_SCORE, _MOST_SCORE)
    return np.floor(weights * held / _SCORE_STEP).astype(int)
