"""The feasible set: the labelings whose statistics lie in the intervals."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..._data.design import Cells, Design
from ..._data.layout import Layout
from ..._utils.arrays import Array, Sparse

# These stand in for an output where a statistic is about a whole source.
RISK = -1
ACCURACY = -2

ROUNDING = 1e-12  # A labeling that misses the intervals by no more than this is feasible.
_DOUBT = 1e-3  # A row that is sure of its class may yet move, so it adds some curvature.


@dataclass(frozen=True, eq=False)
class Intervals:
    """One interval for each statistic, and what that statistic is about."""

    source: Array  # As in `Layout.source`.
    output: Array  # A position among the source's outputs, or RISK or ACCURACY.
    label: Array  # A class, or -1 for a whole source.
    lower: Array
    upper: Array

    @classmethod
    def on_cells(cls, cells: Cells, lower: Array, upper: Array) -> Intervals:
        output = cells.columns - first_columns(cells.layout)[cells.source]
        return cls(cells.source[cells.column], output[cells.column], cells.label, lower, upper)

    @classmethod
    def on_risks(cls, lower: Array, upper: Array) -> Intervals:
        count = len(lower)
        return cls(np.arange(count), np.full(count, RISK), np.full(count, -1), lower, upper)

    def __len__(self) -> int:
        return len(self.lower)

    def __getitem__(self, at: Array | slice) -> Intervals:
        return Intervals(*(column[at] for column in vars(self).values()))

    def __add__(self, other: Intervals) -> Intervals:
        return Intervals(*map(np.append, vars(self).values(), vars(other).values()))


def first_columns(layout: Layout) -> Array:
    """Each source's first column, and then the silent and the constant one."""
    return np.append(layout.starts, [layout.silent, layout.constant])


@dataclass(frozen=True, eq=False)
class FeasibleSet:
    """Labelings are (rows, classes) tables of probabilities on the design's rows.

    Every statistic is a linear combination of the cells' statistics, and is never negative.
    """

    design: Design
    intervals: Intervals
    combine: Sparse | None = None  # (statistics, cells); None if they are the cells themselves.
    pliable: Array | bool = True  # Which intervals may be widened: all but a class balance.
    inside: Array | None = None  # A labeling that is known to be feasible.
    estimate: Array | None = None  # The labeling that regret is measured against.

    @property
    def lower(self) -> Array:
        return self.intervals.lower

    @property
    def upper(self) -> Array:
        return self.intervals.upper

    @cached_property
    def centre(self) -> Array:
        return (self.upper + self.lower) / 2

    @cached_property
    def radius(self) -> Array:
        return (self.upper - self.lower) / 2

    @cached_property
    def log_estimate(self) -> Array:
        """All zeros if there is no estimate. The regret under the log loss is then the loss."""
        if self.estimate is None:
            return np.zeros((len(self.design), self.design.cells.n_classes))
        return np.log(np.maximum(self.estimate, 1e-300))

    @cached_property
    def least_value(self) -> float:
        """A lower bound on the value. No loss is negative, and no Brier loss is above 2."""
        if self.estimate is None:
            return 0.0
        return min(float(self.design.share @ self.log_estimate.min(axis=1)), -2.0)

    @cached_property
    def scale(self) -> Array:
        """The size of each statistic, to judge residuals by. A cell's is at most this."""
        mass = self.design.mass[self.design.cells.column]
        return mass if self.combine is None else abs(self.combine) @ mass

    def measure(self, labeling: Array) -> Array:
        """A labeling's statistics."""
        by_cell = self.design.measure(labeling)
        return by_cell if self.combine is None else self.combine @ by_cell

    def misses(self, labeling: Array) -> Array:
        """How far each of a labeling's statistics lies outside its interval, if above 0."""
        return np.abs(self.measure(labeling) - self.centre) - self.radius

    def miss(self, labeling: Array) -> float:
        return float(self.misses(labeling).max(initial=0))

    def mean(self, labeling: Array, losses: Array | float) -> float:
        """The mean of (rows, classes) losses on a labeling."""
        return float(self.design.share @ (labeling * losses).sum(axis=1))

    def curvature(self, labeling: Array, least: float) -> Array:
        """The diagonal of the duals' Hessians, with `least` added to each class's variance."""
        by_cell = self.design.measure(labeling * (1 - labeling + _DOUBT) + least)
        return (by_cell if self.combine is None else self.combine.power(2) @ by_cell) + 1e-15

    def on_cells(self, multipliers: Array) -> Array:
        """Multipliers of the statistics, as weights on the cells."""
        return multipliers if self.combine is None else self.combine.T @ multipliers

    def spread(self, multipliers: Array) -> Array:
        """(rows, classes): what each row adds to the weighted statistics if it has that class."""
        return self.design.spread(self.on_cells(multipliers))

    def bound(self, losses: Array, multipliers: Array) -> float:
        """At least any feasible labeling's mean loss, whatever the multipliers (weak duality)."""
        worst = self.design.share @ (losses - self.spread(multipliers)).max(axis=1)
        return float(worst + self.centre @ multipliers + self.radius @ np.abs(multipliers))

    def repair(self, seen: Array, multipliers: Array, tol: float) -> tuple[float, float]:
        """How to make a labeling with the statistics `seen` feasible, for a lower bound.

        The result is the share of `inside` to mix into it, and a charge on the bound. No iterate
        meets an equality exactly, so a residual up to tol / 10 of a statistic's size is let pass,
        and charged at its multiplier. The charge is infinite if there is no `inside` to mix in.
        """
        excess = np.maximum(np.abs(seen - self.centre) - self.radius, 0)
        passed = np.minimum(excess, self.scale * tol / 10 + 1e-14)
        charge, outside = float(np.abs(multipliers) @ passed), excess > passed
        if not outside.any():
            return 0.0, charge
        if self.inside is None:
            return 0.0, np.inf
        distance = np.abs(seen - self._inside_statistics)[outside] + 1e-300
        return min(float(((excess - passed)[outside] / distance).max()), 1.0), charge

    @cached_property
    def _inside_statistics(self) -> Array:
        assert self.inside is not None
        return self.measure(self.inside)

    def with_ends(self, lower: Array, upper: Array) -> FeasibleSet:
        intervals = replace(self.intervals, lower=np.maximum(lower, 0), upper=upper)
        return replace(self, intervals=intervals)

    def widened(self, amount: float, inside: Array) -> FeasibleSet:
        step = amount * self.pliable
        return replace(self.with_ends(self.lower - step, self.upper + step), inside=inside)
