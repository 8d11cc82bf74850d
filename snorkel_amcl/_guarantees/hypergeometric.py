"""Tails of the number of marked rows in a draw without replacement.

Throughout, `drawn` rows are taken from `total`, of which `marked` are marked, and `seen` of
the drawn ones are. Every probability is rounded up, so a test that uses it keeps its level.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from .._utils.arrays import Array


def lower_tail(seen: int, drawn: int, marked: int, total: int, tie: float = 1.0) -> float:
    """Return P(fewer than `seen`) + `tie` * P(exactly `seen`)."""
    chances = _chance(np.arange(seen + 1), drawn, marked, total)
    return min(float(chances[:-1].sum() + tie * chances[-1]), 1.0)


def far_lower_tail(seen: ArrayLike, drawn: ArrayLike, marked: ArrayLike, total: ArrayLike) -> Array:
    """Bound P(at most `seen`) from above, in constant time and closely where it is small.

    The distribution is log-concave, so below `seen` each term is at most `ratio` times the
    next, and the tail is at most a geometric series.
    """
    seen, drawn, marked, total = (np.asarray(n, float) for n in (seen, drawn, marked, total))
    unmarked_left = np.maximum(total - marked - drawn + seen, 0)
    ratio = seen * unmarked_left / (np.maximum(marked - seen + 1, 1) * (drawn - seen + 1))
    falling = (ratio < 1) & (seen <= marked)
    series = _chance(seen, drawn, marked, total) / np.where(falling, 1 - ratio, 1)
    return np.where(falling, np.minimum(series, 1), 1)


def largest_kept(rejects: Callable[[Array], ArrayLike], most: ArrayLike) -> Array:
    """Bisect for a count that is `most`, or is below it and one less than a rejected count."""
    high = np.array(most, np.int64)
    low = np.zeros_like(high)
    while (low < high).any():
        middle = (low + high + 1) // 2
        rejected = np.asarray(rejects(middle)) & (low < high)
        low, high = np.where(rejected, low, middle), np.where(rejected, middle - 1, high)
    return high


def _chance(seen: Array, drawn: Array | int, marked: Array | int, total: Array | int) -> Array:
    """Return P(exactly `seen`), raised by more than the logarithms' rounding error."""
    ways = _log_choose(marked, seen) + _log_choose(total - marked, drawn - seen)
    rounding = 1e-14 * (1 + gammaln(total + 1))
    return np.exp(ways - _log_choose(total, drawn) + rounding)


def _log_choose(count: Array | int, chosen: Array | int) -> Array:
    # gammaln is infinite at 0 and below, so an impossible choice has no ways.
    return gammaln(count + 1) - gammaln(chosen + 1) - gammaln(count - chosen + 1)
