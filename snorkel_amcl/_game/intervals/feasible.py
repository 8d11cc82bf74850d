"""The feasible set: the labelings whose statistics lie in the intervals."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from ..._data.design import Design
from ..._utils.arrays import Array, Sparse

# Stand in for an output where a statistic is about a whole source.
RISK = -1
ACCURACY = -2


@dataclass(frozen=True, eq=False)
class Intervals:
    """One interval for each statistic, and what that statistic is about."""

    source: Array  # As in `Layout.source`.
    output: Array  # A position among the source's outputs, or RISK or ACCURACY.
    label: Array  # A class, or -1 for a whole source.
    lower: Array
    upper: Array

    def __len__(self) -> int:
        return len(self.lower)


@dataclass(frozen=True, eq=False)
class FeasibleSet:
    """Labelings are (rows, classes) tables of probabilities on the design's rows.

    Every statistic is a linear combination of the cells' statistics, and is never negative.
    """

    design: Design
    intervals: Intervals
    combine: Sparse | None = None  # (statistics, cells); None if they are the cells themselves.
    rigid: Array | None = None  # Which intervals are the user's class balance.
    inside: Array | None = None  # A labeling that is known to be feasible.
    reference: Array | None = None  # The log-probabilities that regret is measured against.

    @property
    def lower(self) -> Array:
        return self.intervals.lower

    @property
    def upper(self) -> Array:
        return self.intervals.upper

    def measure(self, labeling: Array) -> Array:
        """A labeling's statistics."""
        by_cell = self.design.measure(labeling)
        return by_cell if self.combine is None else self.combine @ by_cell

    def misses(self, labeling: Array) -> Array:
        """How far each of a labeling's statistics lies outside its interval, if above 0."""
        seen = self.measure(labeling)
        return np.maximum(seen - self.upper, self.lower - seen)

    def miss(self, labeling: Array) -> float:
        return float(self.misses(labeling).max(initial=0))

    def mean(self, labeling: Array, losses: Array | float) -> float:
        """The mean of (rows, classes) losses on a labeling."""
        return float(self.design.share @ (labeling * losses).sum(axis=1))

    def curvature(self, labeling: Array, least: float) -> Array:
        """Each statistic's variance under a labeling: the diagonal of the duals' Hessians."""
        by_cell = self.design.measure(labeling * (1.001 - labeling) + least)
        return (by_cell if self.combine is None else self.combine.power(2) @ by_cell) + 1e-15

    def on_cells(self, multipliers: Array) -> Array:
        """Multipliers of the statistics, as weights on the cells."""
        return multipliers if self.combine is None else self.combine.T @ multipliers

    def spread(self, multipliers: Array) -> Array:
        """(rows, classes): what each row adds to the weighted statistics if it has that class."""
        return self.design.spread(self.on_cells(multipliers))

    def support(self, multipliers: Array) -> float:
        """The most that the weighted sum of statistics can be, within the intervals."""
        return float(np.maximum(multipliers * self.lower, multipliers * self.upper).sum())

    def bound(self, losses: Array, multipliers: Array) -> float:
        """At least any feasible labeling's mean loss, whatever the multipliers (weak duality)."""
        worst = (losses - self.spread(multipliers)).max(axis=1)
        return float(self.design.share @ worst) + self.support(multipliers)

    @cached_property
    def least_value(self) -> float:
        """A lower bound on the game's value: no loss is negative, so no regret is below this."""
        if self.reference is None:
            return 0.0
        return min(float(self.design.share @ self.reference.min(axis=1)), -2.0)  # Log, or Brier.

    @cached_property
    def coefficients(self) -> tuple[Sparse, Sparse]:
        """`spread` as two matrices: (rows x classes, statistics), and (classes, statistics).

        The second is the part that all rows share. Kept apart, it leaves the first sparse.
        """
        cells = self.design.cells
        combine = sp.eye_array(len(cells)) if self.combine is None else self.combine
        weights, own = sp.csr_array(combine.T), slice(cells.balance.start)
        return sp.csr_array(self.design.by_cell[:, own] @ weights[own]), weights[cells.balance]

    @cached_property
    def scale(self) -> Array:
        """The size of each statistic, to judge residuals by. A cell's is at most this."""
        mass = self.design.mass[self.design.cells.column]
        return mass if self.combine is None else abs(self.combine) @ mass

    @property
    def pliable(self) -> Array:
        """1 on the intervals that may be widened, and 0 on the rest."""
        return np.ones(len(self.intervals)) if self.rigid is None else 1.0 - self.rigid

    def widened(self, amount: float, inside: Array) -> FeasibleSet:
        lower = np.maximum(self.lower - amount * self.pliable, 0)
        intervals = replace(self.intervals, lower=lower, upper=self.upper + amount * self.pliable)
        return replace(self, intervals=intervals, inside=inside)
