"""Do sources that are independent given the class account for how their votes occur together?"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._data.columns import CONSTANT
from ..._estimate import constants
from ..._utils.arrays import Array
from .dawid_skene import Independent
from .panel import TINY, Panel, below

_MOST_COLUMNS = 64  # The test looks at those with most votes.
_MOST_ROWS = 5000  # A misfit that takes more rows to see does no harm.


@dataclass(frozen=True)
class Misfit:
    overall: float  # Pearson's statistic, in standard deviations above its mean.
    agreement: float  # How much more the sources agree than they should, in standard deviations.
    unexplained: float  # The share of the votes' association that the model misses.
    passes: float  # From 0 to 1: whether chance explains the misfit.
    powerless: float  # From 0 to 1: whether there were too few counts to tell.
    related: float  # From 0 to 1: whether the sources' votes are related at all.
    proves: float  # From 0 to 1: whether it passes a test that would show a slight misfit.


class PairCounts:
    """How many rows each two of the busiest columns share."""

    def __init__(self, panel: Panel) -> None:
        self.panel, rows = panel, panel.rows
        votes = panel.votes * panel.meaningful[panel.source]
        self.columns = np.sort(
            np.argsort(-votes, kind="stable")[: min(np.count_nonzero(votes), _MOST_COLUMNS)]
        )
        self.source = panel.source[self.columns]
        self.seen = rows.products(self.columns) * panel.size
        # A source's columns exclude each other, so they partly repeat one count.
        odds = panel.votes / np.maximum(panel.size - panel.votes, TINY)
        repeated = np.minimum(odds * (panel.by_source(odds)[panel.source] - odds), 1)
        self.own = 1 / (1 + repeated[self.columns])
        self.inflation = 1.0
        if rows.noise.any():  # Sampling spares common rows, which hold few of the pairs.
            lengths = np.diff(rows.matrix.indptr)
            pairs = (lengths - 1.0) * (lengths - 2)
            sampled = 1 + rows.noise @ pairs / (rows.weights @ pairs + TINY)
            self.inflation = sampled * panel.size / rows.weights.sum()

        self.inflation = max(self.inflation, panel.size / _MOST_ROWS)

    def misfit(self, fitted: Independent, left_out: Array) -> Misfit:
        """Over the pairs of sources that are not `left_out`, a (columns, columns) mask."""
        panel, seen = self.panel, fitted.seen.reshape(-1, self.panel.n_classes)
        class_rows = seen[CONSTANT] + TINY
        rates = np.minimum(seen[self.columns] / class_rows, 1)
        spread, novelty = rates * (1 - rates), fitted.novelty[self.source]
        residual = self.seen - (rates * class_rows) @ rates.T
        variance = self.inflation * (spread * class_rows) @ spread.T
        weight = np.outer(novelty, novelty / 2) * ~left_out * (self.source != self.source[:, None])
        meaning = panel.meaning.reshape(-1, panel.n_classes)[self.columns]
        alike = weight * (meaning @ meaning.T)
        noise = np.vdot(alike, variance) * (1 + 1 / (panel.n_classes - 1)) + 0.5
        tested = weight * np.outer(self.own, self.own) * (variance > 0.5)
        freedom, tested = tested.sum(), tested / (variance + 0.5)
        votes = panel.votes[self.columns]
        pearson = np.vdot(tested, residual**2) - freedom
        association = np.vdot(tested, (self.seen - np.outer(votes, votes / panel.size)) ** 2)
        overall = pearson / np.sqrt(2 * max(freedom, 1))
        agreement = np.vdot(alike, residual) / np.sqrt(noise)
        # Rules that were written to cover different rows avoid each other.
        passes = below(
            max(overall, -agreement * (1 + panel.rules_share) / 2, 0), constants.SIGNIFICANT
        )
        unexplained = max(pearson, 0) / max(association - freedom, 1)
        powerless = below(freedom, constants.FEW_COUNTS)
        related = 1 - below(association / (freedom + TINY), constants.SIGNIFICANT)
        sensitive = below(np.sqrt(2 * freedom) / max(association, TINY), constants.NEGLIGIBLE)
        # Merged sources are known to misfit, and may leave too few others to show the classes.
        proves = passes * sensitive * (1 - powerless) * (not left_out.any())
        return Misfit(overall, agreement, unexplained, passes, powerless, related, proves)

    def among(self, first: Array, second: Array) -> Array:
        """The mask of the columns of these pairs of sources."""
        n_sources = len(self.panel.starts)
        if not len(first):
            return np.zeros(self.seen.shape, bool)
        return np.isin(self.source[:, None] * n_sources + self.source, first * n_sources + second)
