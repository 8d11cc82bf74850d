"""A random sample of units, and what it shows of those that were not drawn."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betaincinv

from .._utils.arrays import Array, scramble
from .counts import Stratum, joint_limits, most_loss, most_marked

_OVERFLOW = 0.1  # The chance that a stratified sample lacks some unit of its uniform part.


def uniform_numbers(n_units: int, seed: int, stream: int = 0) -> Array:
    """A number from 0 to 1 for each unit, by SplitMix64.

    They are the same under every version of NumPy, and unrelated to its generators. So they do not
    repeat a choice of training rows that was made with the same seed.
    """
    start = scramble(scramble(np.array([seed], np.uint64)) + np.uint64(stream + 1))
    states = start + np.arange(n_units, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return (scramble(states) >> np.uint64(11)) / 2.0**53


@dataclass(frozen=True, eq=False)
class Strata:
    """A stratified sample: each stratum gives a fixed number of units, those of least priority."""

    of_unit: Array
    priority: Array  # Each unit's uniform number.
    sizes: Array  # By stratum.
    quotas: Array

    def uniform_part(self, units: Array) -> Array | None:
        """A simple random sample of these units, nearly all of which were drawn.

        None if they lie in one stratum, whose drawn units are such a sample already.
        """
        touched = np.flatnonzero(np.bincount(self.of_unit[units]))
        if len(touched) < 2:
            return None
        quotas, left = self.quotas[touched], (self.sizes - self.quotas)[touched]
        # The least priority that a stratum leaves undrawn has a beta distribution.
        reach = betaincinv(quotas + 1, np.maximum(left, 1), _OVERFLOW / len(touched))
        return units & (self.priority < reach[left > 0].min(initial=1))


@dataclass(frozen=True, eq=False)
class Sample:
    """Sets of units are boolean arrays. Every set that is bounded was fixed before the draw."""

    unseen: Array  # How many undrawn rows each unit stands for.
    drawn: Array
    counted: Array  # The units with a gold label that a promise covers, beside the unseen ones.
    strata: Strata | None = None  # None for a simple random sample.
    tie: float = 1.0  # A uniform number that randomises the tests on one count, or else 1.

    @classmethod
    def draw(
        cls, known: Array, n_drawn: int, seed: int, stratum: Array | None = None
    ) -> tuple[Sample, Array]:
        """A sample of the units that are not `known`, and its positions in the order of the draw.

        Any strata take turns, so a larger sample begins with the smaller one.
        """
        priority, order = uniform_numbers(len(known), seed), np.flatnonzero(~known)
        order, strata = order[np.argsort(priority[order])], None
        if stratum is None:
            rows = order[:n_drawn]
        else:
            order = order[np.argsort(stratum[order], kind="stable")]
            sizes = np.bincount(stratum[order])
            turn = np.arange(len(order)) - np.repeat(sizes.cumsum() - sizes, sizes)
            rows = order[np.argsort(turn, kind="stable")[:n_drawn]]
            strata = Strata(stratum, priority, sizes, np.bincount(stratum[rows], None, len(sizes)))
        drawn = np.zeros(len(known), bool)
        drawn[rows] = True
        return cls(1.0 * ~(drawn | known), drawn, drawn | known, strata), rows

    def take(self, at: Array | slice) -> Sample:
        """The same sample on some of the units, such as a segment."""
        strata = self.strata
        if strata:
            strata = replace(strata, of_unit=strata.of_unit[at], priority=strata.priority[at])
        return Sample(self.unseen[at], self.drawn[at], self.counted[at], strata, self.tie)

    @property
    def covered(self) -> Array:
        """How many rows each unit stands for in a promise."""
        return self.unseen + self.counted

    @property
    def candidates(self) -> Array:
        """The units that could have been drawn."""
        return self.drawn | (self.unseen > 0)

    @property
    def weights(self) -> Array:
        """How many rows each unit with a gold label stands for in an estimate."""
        if self.strata is None:
            each = 1 + self.unseen.sum() / max(self.drawn.sum(), 1)
        else:
            by_stratum = self.strata.sizes / np.maximum(self.strata.quotas, 1)
            each = by_stratum.take(self.strata.of_unit, mode="clip")
        return np.where(self.drawn, each, self.counted)

    def tested(self, units: Array) -> Array:
        """A simple random sample of these units. Any that was not drawn counts as skipped."""
        part = self.strata.uniform_part(units & self.candidates) if self.strata else None
        return units & self.drawn if part is None else part

    def total(self, units: Array) -> int:
        """How many rows of these units could have been drawn."""
        return int(self.unseen @ units + np.count_nonzero(self.drawn & units))

    def stratum(self, units: Array, marked: Array) -> Stratum:
        tested = np.flatnonzero(self.tested(units))
        drawn = self.drawn[tested]
        seen, unknown = int((marked[tested] & drawn).sum()), int((~drawn).sum())
        return Stratum(seen, unknown, len(tested), self.total(units))

    def most_marked(self, units: Array, marked: Array, level: float) -> float:
        """An upper limit on the unseen rows of `units` that are marked."""
        stratum = self.stratum(units, marked)
        most = most_marked(stratum.most_seen, stratum.drawn, stratum.total, level, self.tie)
        return float(self._less_drawn(most, units, marked))

    def most_marked_together(
        self,
        inside: Array,
        marked: Array,
        level: float,
        order: Callable[[Array, Array], tuple[Array, Array]] | None = None,
    ) -> tuple[Array, Array]:
        """`joint_limits` on the unseen marked rows inside a set and outside it."""
        strata = self.stratum(inside, marked), self.stratum(~inside, marked)
        first, second = joint_limits(*strata, level, order)
        return self._less_drawn(first, inside, marked), self._less_drawn(second, ~inside, marked)

    def _less_drawn(self, most: Array, units: Array, marked: Array) -> Array:
        return np.clip(most - np.count_nonzero(self.drawn & units & marked), 0, self.unseen @ units)

    def most_loss(self, losses: Array, sizes: Array, level: float) -> float:
        """An upper limit on the unseen rows' total loss. No unit's loss is above its size."""
        tested, rows = self.tested(self.candidates), self.unseen + self.drawn
        worst = float(self.unseen @ sizes)
        if not tested.any():
            return worst
        # A few long units would widen the range for all, so what passes a cap is counted as lost.
        share = max(1 + np.log(level) / tested.sum(), 0.5)
        cap = max(np.quantile(sizes, share, weights=rows, method="inverted_cdf"), 1e-12)
        capped = np.minimum(np.where(self.drawn, losses, sizes), cap)
        total = cap * most_loss(capped[tested] / cap, level) * rows.sum() - capped[self.drawn].sum()
        return float(min(max(total, 0) + self.unseen @ np.maximum(sizes - cap, 0), worst))
