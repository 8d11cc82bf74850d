"""Each source's confusion table, estimated from a guess at the rows' classes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._utils.arrays import Array
from .panel import TINY, Panel

_CLASS_ROWS = 5  # Made-up rows of each class in the estimate of the balance.
_SKILL_VOTES = 3.0  # Made-up votes at the sources' mean skill, in the estimate of each one's.
_TABLE_VOTES = 14.0  # For each cell of a table: made-up votes at its source's skill.
_LEAST_EXCESS = 0.2  # So a table that one skill explains keeps a sixth of its own counts.
_SKILL_RANGE = 0.01, 0.99


@dataclass(frozen=True, eq=False)
class Confusion:
    """P(output | class, the source speaks), shrunk toward a table with one skill per source."""

    table: Array  # On the cells.
    guessing: Array  # On the cells: the part of the one-skill table that all classes share.
    exposure: Array  # On the cells: the rows of the class on which the source speaks.
    class_rows: Array  # The rows of each class.

    @property
    def balance(self) -> Array:
        smoothed = self.class_rows + _CLASS_ROWS
        return smoothed / smoothed.sum()

    def weights(self, floor: float = 0.0) -> Array:
        """Log likelihoods, less a constant per column so that pairs that are no cells get 0."""
        return np.log((self.table + floor) / (self.guessing + floor))


class ConfusionEstimator:
    """The maximisation step of Dawid-Skene, with two levels of shrinkage.

    A source of skill s gives the right output with probability s, and otherwise guesses. The skills
    are shrunk toward their mean, and each table toward the one that its source's skill implies.
    """

    def __init__(self, panel: Panel, counts: Array) -> None:
        self._panel, self._counts = panel, counts[:, None]
        cells = panel.cells
        self._source = cells.source[cells.column]
        self._table_votes = _TABLE_VOTES * np.maximum(panel.source_outputs, 2)[self._source]
        self._guess = np.maximum(np.where(panel.meaningful, panel.chance, panel.habit), 1e-9)[
            cells.column
        ]
        spoken = panel.rows.mass * panel.meaningful * panel.rows.size
        self._votes, self._lucky = panel.by_source(spoken), panel.by_source(spoken * panel.chance)
        self._has_skill = panel.by_source(panel.meaningful) > 0

    def __call__(self, probs: Array, calibrated: bool = False) -> Confusion:
        """If the guess is `calibrated`, tables that one skill explains are shrunk further."""
        panel, cells = self._panel, self._panel.cells
        weighted = probs * self._counts
        seen = panel.rows.total(weighted)
        skill = self._skills(seen)[self._source]
        guessing = (1 - skill) * self._guess
        table = skill * cells.meaning + guessing
        exposure = np.bincount(panel.source_class, seen)[panel.source_class]
        if cells.full:  # Otherwise the cells hold too little of each table to learn it.
            votes = self._table_votes
            if calibrated:
                votes = np.maximum(votes, self._earned_votes(seen, exposure * table, exposure))
            table = (seen + votes * table) / (exposure + votes)
        return Confusion(table, guessing, exposure, seen[cells.balance])

    def _earned_votes(self, seen: Array, expected: Array, exposure: Array) -> float:
        """The strength of a Dirichlet prior that explains the counts' spread, by moments.

        Pearson's statistic for each degree of freedom is about 1 + exposure / strength.
        """
        panel = self._panel
        tested = panel.novelty[panel.cells.column] * (panel.rows.mass > 0)[panel.cells.column]
        freedom = tested * (1 - 1 / np.maximum(panel.source_outputs, 1))[self._source]
        misfit = tested @ ((seen - expected) ** 2 / np.maximum(expected, 1e-9))
        excess = max(misfit - freedom.sum(), _LEAST_EXCESS * freedom.sum(), TINY)
        return float(freedom @ exposure / excess)

    def _skills(self, seen: Array) -> Array:
        panel = self._panel
        gain = np.bincount(self._source, seen * panel.cells.meaning) - self._lucky
        room = self._votes - self._lucky
        common = gain @ panel.source_novelty / max(room @ panel.source_novelty, TINY)
        skill = (gain + _SKILL_VOTES * common) / (room + _SKILL_VOTES)
        return np.minimum(np.maximum(skill, _SKILL_RANGE[0]), _SKILL_RANGE[1]) * self._has_skill
