"""What the votes show of each source before any class is guessed."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ..._data.columns import OWN, SHARED
from ..._data.design import Design
from ..._data.overlap import Overlap
from ..._utils.arrays import Array

TINY = 1e-300
_ONE_SIDED_POWER = 20  # A source that gives one output 97% of the time is half one-sided.
_CONSTANT_POWER = 32  # A one-sided source that speaks on 98% of the rows is half constant.
_LEAST_VOICE = 0.02  # What a constant source counts for, beside one that varies.
_SOFT_FROM = 0.01  # The blur from which a source is wholly soft.
_SOFT_STRICTNESS = 7  # Soft sources correlate more than their votes do, without being copies.
_LEAST_CONTRAST = 0.1


class Panel:
    """The sources together. Arrays are by used column unless their names say otherwise.

    Every trait is a degree that is read off the values, so none depends on a source's kind.
    """

    def __init__(self, rows: Design) -> None:
        self.rows, self.cells = rows, rows.cells
        cells, mass = rows.cells, rows.mass
        self.n_classes = cells.n_classes
        self.n_sources = int(cells.source[-1]) + 1  # With `silent` and `constant`.
        self.overlap = Overlap.of(rows)
        # For each cell, a number that it shares with those of the same source and class.
        self.source_class = cells.source[cells.column] * self.n_classes + cells.label

        # How well the output fits a class that is drawn evenly: 1 / classes for a vote.
        self.chance = self.by_column(cells.meaning) / self.n_classes
        self.meaningful = (self.by_source(self.chance) > 0)[cells.source]
        # Whether some output of the source, as of an attribute, fits several classes or none.
        names_one = np.abs(self.chance * self.n_classes - 1) < 0.5
        self.vague = np.append(self.by_source(~names_one)[OWN] > 0, [False, False])[cells.source]
        self.source_coverage = self.by_source(mass)
        self.source_outputs = self.by_source(mass > 0)
        self.coverage = self.source_coverage[cells.source]
        self.habit = mass / np.maximum(self.coverage, TINY)  # Its share of what its source says.

        blur, (one_sided, constant) = self._blur(), self._monotony()
        softness = np.clip(blur / _SOFT_FROM - 1e-6, 0, 1)
        self.softness = softness[cells.source]  # 1 if the source's outputs are fractions.
        self.ruleness = (one_sided - constant)[cells.source]  # 1 if it speaks by when it fires.
        # The weight of a source's word: 1 / r for one of r copies, and little if it never varies.
        varies = np.maximum((1 - constant) * (self.source_coverage > 0), _LEAST_VOICE)[OWN]
        distinct = self.overlap.novelty(1 + _SOFT_STRICTNESS * softness)
        self.source_novelty = np.append(distinct * varies / varies.max(initial=TINY), [0, 0])
        self.novelty = self.source_novelty[cells.source]

        # Vague sources come in packs that err together. Where p of them speak on a row, they stand
        # for sqrt(2p) sources. One whose outputs mean nothing has no standing.
        self.pack = max(float(mass @ (self.novelty * self.vague)), 1.0)
        discount = np.where(self.vague, min(2 / self.pack, 1) ** 0.5, 1)
        self.standing = self.novelty * self.meaningful * discount

        self.rules_share = self.over_votes(self.ruleness)
        self.soft_share = self.over_votes(self.softness)
        # 1 for a hard source. For a soft one, how far all the soft outputs are from even.
        soft_votes = self.source_coverage * self.source_novelty * softness
        soft_blur = soft_votes @ blur / max(soft_votes.sum(), TINY)
        self.contrast = np.sqrt(np.maximum(1 - soft_blur * self.softness, _LEAST_CONTRAST**2))

        # For each row: how many distinct sources speak, and how many independent rows it is worth.
        self.turnout = rows.operand @ self.standing
        self.counts = rows.share * rows.size
        self.voted_counts = self.counts * (self.turnout > 0)
        # The column's mean among the rows that have a vote.
        self.rate = mass * (self.novelty > 0) * rows.size / max(self.voted_counts.sum(), TINY)

    @cached_property
    def company(self) -> Array:
        """How many distinct sources speak on the column's rows, on average."""
        total = self.rows.transposed @ (self.rows.share * self.turnout)
        return np.maximum(total / np.maximum(self.rows.mass, TINY), 1)

    @cached_property
    def narrowness(self) -> Array:
        """1 if the source keeps to one output, and 0 if it has as many as there are classes."""
        votes = self.source_coverage * self.rows.size
        same = (votes * self.by_source(self.habit**2) - 1) / np.maximum(votes - 1, 1)
        repeats = np.clip(same * self.n_classes, 1, self.n_classes)  # Relative to even outputs.
        return (np.log(repeats) / np.log(max(self.n_classes, 2)))[self.cells.source]

    def by_source(self, values: Array) -> Array:
        """Sum values on the columns over each source."""
        return np.bincount(self.cells.source, values, self.n_sources)

    def by_column(self, values: Array) -> Array:
        """Sum values on the cells over each column."""
        return np.bincount(self.cells.column, values, len(self.cells.columns))

    def by_class(self, values: Array) -> Array:
        """Sum values on the cells over each class."""
        return np.bincount(self.cells.label, values, self.n_classes)

    def fitting(self, by_class: Array) -> Array:
        """For each column, the sum of values on the classes, as far as its output fits each."""
        return self.by_column(by_class[self.cells.label] * self.cells.meaning)

    def on_meaning(self, table: Array) -> Array:
        """For each column, the sum of a (rows, classes) table over its rows and those classes."""
        return self.by_column(self.rows.total(table) * self.cells.meaning)

    def over_votes(self, values: Array) -> float:
        """The mean of values on the columns, over all the votes of distinct sources."""
        spoken = self.rows.mass * self.standing
        return float(spoken @ values / max(spoken.sum(), TINY))

    def intercept(self, logits: Array | float, *, voted_only: bool = False) -> Array:
        """Weights on the cells that add `logits` to every row, or to those that have a vote."""
        weights = np.zeros(len(self.cells))
        weights[self.cells.balance] = logits
        if voted_only:
            weights[self.cells.silence] = -logits
        return weights

    def known(self, balance: Array | None) -> Array:
        """Weights on the cells that give every row the `balance`, or even odds without one."""
        return self.intercept(0.0 if balance is None else np.log(balance))

    def _blur(self) -> Array:
        """For each source: 0 if its outputs are one-hot, and 1 if they are always even."""
        squares = np.append(self.overlap.agreement.diagonal(), self.source_coverage[SHARED])
        impurity = np.maximum(self.source_coverage - squares, 0)
        even = 1 - 1 / np.maximum(self.source_outputs, 2)
        return impurity / np.maximum(self.source_coverage * even, TINY)

    def _monotony(self) -> tuple[Array, Array]:
        """For each source: how nearly it has one output, and how nearly it always gives that."""
        one_sided, size = np.zeros(self.n_sources), self.rows.size
        np.maximum.at(one_sided, self.cells.source, self.habit**_ONE_SIDED_POWER)
        coverage = np.minimum(self.source_coverage, 1) * (size / (size + 1))
        return one_sided, one_sided * coverage**_CONSTANT_POWER


def ramp(value: float, none: float, full: float) -> float:
    """0 up to `none`, and rising to 1 at `full`."""
    return float(min(max((value - none) / (full - none), 0), 1))
