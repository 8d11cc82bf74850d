"""Exact limits on how many rows of a pool are marked, from a sample drawn without replacement.

Every probability is rounded up, so a test that uses it keeps its level.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln, ndtri

from .._utils.arrays import Array

_REACH = 10  # Counts more standard deviations than this from their mean have no chance to speak of.
_BOX_SHARE = 0.1  # Of the level, for the limits within which two strata's counts are searched.
_GRID = 160  # Steps of that search in each stratum.


def lower_tail(
    seen: ArrayLike, drawn: ArrayLike, marked: ArrayLike, total: ArrayLike, tie: float = 1.0
) -> Array:
    """The chance of at most `seen` marked rows among `drawn`, or 1 if no more are expected.

    The chance of exactly `seen` is weighed by `tie`. A uniform one makes the test's level exact.
    """
    seen, drawn, marked, total = (np.asarray(n, float) for n in (seen, drawn, marked, total))
    below = seen[..., None] - np.arange(_n_terms(seen, drawn))
    chances = _chance(below, drawn[..., None], marked[..., None], total[..., None])
    tail = tie * chances[..., 0] + chances[..., 1:].sum(axis=-1)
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


@dataclass(frozen=True)
class Stratum:
    """A set of rows that was fixed before the sample was drawn."""

    seen: int  # Drawn rows that are known to be marked.
    unknown: int  # Drawn rows that may be.
    drawn: int
    total: int

    def flipped(self) -> Stratum:
        """With the other rows marked."""
        return Stratum(self.drawn - self.seen - self.unknown, self.unknown, self.drawn, self.total)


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
    strata = first, second
    sides = [first, second, first.flipped(), second.flipped()]
    seen, drawn, total = np.array([(s.seen + s.unknown, s.drawn, s.total) for s in sides]).T
    highs, others = most_marked(seen, drawn, total, level * _BOX_SHARE / 4).reshape(2, 2)
    grids, chances, rough, observed = [], [], [], []
    for stratum, high, other in zip(strata, highs, others, strict=True):
        grid = np.unique(np.linspace(stratum.total - other, high, _GRID).round())
        mean = grid[[0, -1]] * stratum.drawn / max(stratum.total, 1)
        reach = _reach(mean, stratum.drawn)
        counts = np.arange(max(int(mean[0] - reach), 0), min(mean[1] + reach, stratum.drawn) + 1)
        counts = counts[counts <= stratum.drawn]
        grids.append(grid)
        chances.append(_chance(counts, stratum.drawn, grid[:, None], stratum.total))
        rough.append(_rough_limit(counts, stratum, level))
        observed.append(int(stratum.seen + stratum.unknown - counts[0]))
    scores = order(*rough) if order else (first.total * rough[0], second.total * rough[1])
    rank = scores[0][observed[0]] + scores[1][observed[1]]
    as_low = np.searchsorted(scores[1], rank + 1e-12 * abs(rank) + 1e-12 - scores[0], side="right")
    below = np.pad(chances[1].cumsum(axis=1), ((0, 0), (1, 0)))[:, as_low]
    kept = (chances[0] @ below.T > level * (1 - _BOX_SHARE)).sum(axis=1)
    kept[0] = max(kept[0], 1)
    # A step of the grid stands for every count up to the next step.
    tops = [np.append(grid[1:] - 1, grid[-1]) for grid in grids]
    return tops[0][kept > 0], tops[1][kept[kept > 0] - 1]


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
    rounding = 1e-14 * (1 + gammaln(total + 1))
    return np.exp(ways - _log_choose(total, drawn) + rounding)


def _log_choose(count: Array | int, chosen: Array | int) -> Array:
    # gammaln is infinite at 0 and below, so an impossible choice has no ways.
    return gammaln(count + 1) - gammaln(chosen + 1) - gammaln(count - chosen + 1)
