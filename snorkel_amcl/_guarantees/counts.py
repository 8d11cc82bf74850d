"""Limits on a pool of rows that hold at every size, from a sample drawn without replacement.

Every probability is rounded up, so a test that uses it keeps its level.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln, ndtri

from .._utils.arrays import Array

_REACH = 10  # Counts more standard deviations than this from their mean have no chance to speak of.
_BOX_SHARE = 0.1  # Of the level, for the limits within which two strata's counts are searched.
_GRID = 160  # Steps of that search in each stratum.
_POINTS_GRID = 56  # The same for each of two counts in a stratum.
_SPREADS = np.array([0.5, 0.25, 0.125])  # One bet suits losses of each standard deviation.
_MOST_STAKE = 0.9


def lower_tail(
    seen: ArrayLike, drawn: ArrayLike, marked: ArrayLike, total: ArrayLike, tie: float = 1.0
) -> Array:
    """The chance of at most `seen` marked rows among `drawn`, or 1 if no more are expected.

    The chance of exactly `seen` is weighed by `tie`, which is uniform in a randomised test. A count
    of 0 keeps its whole chance, or a lucky draw could prove that no row is marked.
    """
    seen, drawn, marked, total = (np.asarray(n, float) for n in (seen, drawn, marked, total))
    below = seen[..., None] - np.arange(_n_terms(seen, drawn))
    chances = _chance(below, drawn[..., None], marked[..., None], total[..., None])
    tail = np.where(seen > 0, tie, 1) * chances[..., 0] + chances[..., 1:].sum(axis=-1)
    return np.where(seen * total < drawn * marked, np.minimum(tail, 1), 1)


def most_marked(
    seen: ArrayLike, drawn: ArrayLike, total: ArrayLike, level: float, tie: float = 1.0
) -> Array:
    """An upper limit on the marked rows among `total`, which fails with probability `level`."""
    seen, drawn, total = np.broadcast_arrays(*(np.asarray(n, float) for n in (seen, drawn, total)))
    low, high = seen, total - drawn + seen
    # Bisection, with more than one probe at a time while the arrays are small.
    n_probes = int(np.clip(1000 / (seen.size * _n_terms(seen, drawn) + 1), 1, 30))
    steps = np.linspace(0, 1, n_probes + 2)[1:-1].reshape(-1, *[1] * seen.ndim)
    while (low < high).any():
        probes = np.ceil(low + steps * (high - low))
        rejected = (lower_tail(seen, drawn, probes, total, tie) <= level) & (low < high)
        high = np.where(rejected, probes - 1, high).min(axis=0)
        low = np.where(probes <= high, probes, low).max(axis=0)
    return high


def most_loss(losses: Array, level: float) -> float:
    """An upper limit on the pool's mean loss, from a sample's losses, which are from 0 to 1.

    This is the betting bound of docs/proof.md. It fails with probability `level` at most.
    """
    stakes = np.minimum(np.sqrt(-2 * np.log(level) / len(losses)) / _SPREADS, _MOST_STAKE)[:, None]
    low, high = 0.0, 1.0
    for _ in range(30):
        mean = (low + high) / 2
        wealth = np.log1p(stakes * (mean - losses) / (1 - mean)).sum(axis=1)
        rejected = np.logaddexp.reduce(wealth) >= np.log(len(stakes) / level)
        low, high = (low, mean) if rejected else (mean, high)
    return high


@dataclass(frozen=True)
class Stratum:
    """A set of rows that was fixed before the sample was drawn."""

    seen: int  # Drawn rows that are known to be marked.
    unknown: int  # Drawn rows that may be.
    drawn: int
    total: int

    @property
    def most_seen(self) -> int:
        return self.seen + self.unknown

    def flipped(self) -> Stratum:
        """With the other rows marked."""
        return Stratum(self.drawn - self.most_seen, self.unknown, self.drawn, self.total)


class _Search(NamedTuple):
    """Pools that a stratum may be, on a grid. Each stands for those up to the next on the grid."""

    tops: Array  # The highest total among those that each pool stands for.
    chances: Array  # (pools, samples): of each total that the sample may have, in rising order.
    rough: Array  # For each such sample, a rough upper limit on the stratum's share.
    observed: int  # Which of them was drawn.


def joint_limits(
    first: Stratum,
    second: Stratum,
    level: float,
    order: Callable[[Array, Array], tuple[Array, Array]] | None = None,
) -> tuple[Array, Array]:
    """Pairs of counts, one of which is at least the marked rows in both strata at once.

    That fails with probability `level` at most. Samples are ranked by the sum of a score for each
    stratum, and a pair is rejected if a rank as low as the sample's is unlikely under it. `order`
    turns rough upper limits on the two shares into those scores, and must keep their order. By
    default the limits are tightest on the sum of the two counts.
    """
    grids = _grids([first, second], level * _BOX_SHARE, _GRID)
    searches = []
    for stratum, grid in zip((first, second), grids, strict=True):
        counts = _likely_counts(grid[0], grid[-1], stratum)
        chances = _chance(counts, stratum.drawn, grid[:, None], stratum.total)
        rough, observed = _rough_limit(counts, stratum, level), stratum.most_seen - counts[0]
        searches.append(_Search(_tops(grid), chances, rough, int(observed)))
    one, other = (search.rough for search in searches)
    scores = order(one, other) if order else (first.total * one, second.total * other)
    return _kept_pairs(searches, scores, level)


def most_points(strata: Sequence[Sequence[Stratum]], level: float) -> float:
    """An upper limit on the total points in two strata, where a row has 0, 1/2 or 1.

    Each stratum comes twice: with the rows that have any points marked, and with those that have
    a whole one. The test is that of `joint_limits`, on a grid of both counts.
    """
    grids = _grids([side for pair in strata for side in pair], level * _BOX_SHARE, _POINTS_GRID)
    searches = [
        _points_search(some, whole, grids[2 * at], grids[2 * at + 1], level)
        for at, (some, whole) in enumerate(strata)
    ]
    scores = [some.total * search.rough for (some, _), search in zip(strata, searches, strict=True)]
    return float(np.add(*_kept_pairs(searches, scores, level)).max())


def _points_search(
    some: Stratum, whole: Stratum, somes: Array, wholes: Array, level: float
) -> _Search:
    """The sample's whole and half points have a multivariate hypergeometric distribution."""
    at_some, at_whole = np.nonzero(wholes <= _tops(somes)[:, None])
    top = _tops(somes)[at_some]
    tops = (top + np.minimum(_tops(wholes)[at_whole], top)) / 2
    n_whole = np.minimum(wholes[at_whole], somes[at_some])[:, None]
    n_half, drawn, total = somes[at_some, None] - n_whole, some.drawn, some.total
    halves = _likely_counts(n_half.min(), n_half.max(), some).astype(int)
    with_halves = _log_choose(n_half, halves) - _log_choose(total, drawn) + _rounding(total)
    with_none = _log_choose(total - n_whole - n_half, np.arange(drawn + 1))
    chances = np.zeros((len(tops), 2 * drawn + 1))
    for seen in _likely_counts(wholes[0], wholes[-1], whole).astype(int):
        half = halves[halves <= drawn - seen]
        ways = with_halves[:, : len(half)] + with_none[:, drawn - seen - half]
        chances[:, 2 * seen + half] += np.exp(_log_choose(n_whole, seen) + ways)
    rough = _rough_limit(np.arange(2 * drawn + 1) / 2, some, level)
    return _Search(tops, chances, rough, some.most_seen + whole.most_seen)


def _grids(strata: Sequence[Stratum], level: float, n_steps: int) -> list[Array]:
    """Each stratum's marked rows, between limits that all hold but for a chance of `level`."""
    sides = [*strata, *(stratum.flipped() for stratum in strata)]
    seen, drawn, total = np.array([(s.most_seen, s.drawn, s.total) for s in sides]).T
    highs, others = most_marked(seen, drawn, total, level / len(sides)).reshape(2, -1)
    ends = zip(total[: len(strata)] - others, highs, strict=True)
    return [np.unique(np.linspace(low, high, n_steps).round()) for low, high in ends]


def _tops(grid: Array) -> Array:
    return np.append(grid[1:] - 1, grid[-1])


def _likely_counts(least: float, most: float, stratum: Stratum) -> Array:
    """The counts that a sample may show, if from `least` to `most` of the rows are marked."""
    mean = np.array([least, most]) * stratum.drawn / max(stratum.total, 1)
    reach = _reach(mean, stratum.drawn)
    return np.arange(max(int(mean[0] - reach), 0), min(int(mean[1] + reach), stratum.drawn) + 1.0)


def _kept_pairs(
    searches: Sequence[_Search], scores: Sequence[Array], level: float
) -> tuple[Array, Array]:
    """Each first pool that is not rejected with every second, and the highest second left to it."""
    first, second = searches
    rank = scores[0][first.observed] + scores[1][second.observed]
    as_low = np.searchsorted(scores[1], rank + 1e-12 * abs(rank) + 1e-12 - scores[0], side="right")
    below = np.pad(second.chances.cumsum(axis=1), ((0, 0), (1, 0)))[:, as_low]
    kept = first.chances @ below.T > level * (1 - _BOX_SHARE)
    kept[0, 0] = True
    any_kept = kept.any(axis=1)
    return first.tops[any_kept], (kept * second.tops).max(axis=1)[any_kept]


def _reach(counts: Array, drawn: Array | int) -> float:
    """How far from its mean a count can fall, for means like these."""
    return _REACH * (np.sqrt(np.minimum(counts, drawn - counts).max(initial=0)) + 2)


def _n_terms(seen: Array, drawn: Array) -> int:
    return int(min(seen.max(initial=0), _reach(seen, drawn))) + 1


def _rough_limit(seen: Array, stratum: Stratum, level: float) -> Array:
    """Wilson's upper limit on a share, with half of the variance that `level` asks for."""
    drawn = max(stratum.drawn, 1)
    pull = ndtri(level) ** 2 / 2 * (1 - drawn / (stratum.total + 2)) / drawn + 1e-12
    share = seen / drawn
    return (share + pull / 2 + np.sqrt(pull * share * (1 - share) + pull**2 / 4)) / (1 + pull)


def _chance(seen: Array, drawn: Array | int, marked: Array, total: Array | int) -> Array:
    """The chance of exactly `seen`, raised by more than the logarithms' rounding error."""
    ways = _log_choose(marked, seen) + _log_choose(total - marked, drawn - seen)
    return np.exp(ways - _log_choose(total, drawn) + _rounding(total))


def _rounding(total: Array | int) -> Array:
    return 1e-14 * (1 + gammaln(total + 1))


def _log_choose(count: Array | int, chosen: Array | int) -> Array:
    # gammaln is infinite at 0 and below, so an impossible choice has no ways.
    return gammaln(count + 1) - gammaln(chosen + 1) - gammaln(count - chosen + 1)
