"""Do sources that are independent given the class account for how their votes occur together?

For each two sources, the rows on which they agree and those on which they differ are counted, and
compared with what a model expects by Pearson's statistic.
"""

from __future__ import annotations

import numpy as np

from ..._data.columns import OWN
from ..._utils.arrays import Array
from .panel import TINY, Panel, ramp

_MOST_SOURCES = 64  # The test looks at those that speak most.
_MOST_ROWS = 10_000  # A misfit that takes more rows to see does no harm.
_LEAST_COUNT = 0.3  # A count that is expected to be smaller is not tested.
_COPIES_ABOVE = 0.1  # Of likeness. Copies depend on each other, and already share one vote.
_SIGNAL = 6.0, 12.0  # Belief grows over this range of misfit for sources that are unrelated.
_CONVINCING_ROWS = 1200  # And it grows with the rows, up to this many.
_SURPLUS = 1.4, 1.9  # And with the counts for each parameter.
_EXCESS = 3.0, 1.5  # And as the model's own misfit falls over this range, in standard deviations.


class FitTest:
    """The observed counts, and the verdict on a model given as P(column | class) and a prior."""

    def __init__(self, panel: Panel, balance: Array | None) -> None:
        self._panel, rows = panel, panel.rows
        self._sources = sources = _busiest(panel.source_coverage[OWN])
        agree, meet = panel.overlap.among(sources)
        self._seen = np.stack([agree, meet - agree])
        pairs = panel.turnout**2  # Sampling spares common rows, which hold few of the pairs.
        exact = rows.weights @ pairs / max((rows.weights + rows.noise) @ pairs, TINY)
        self._size = min(exact * rows.weights.sum(), _MOST_ROWS)

        unrelated = self._expected(rows.mass, np.ones(1))
        novelty = panel.source_novelty[sources]
        distinct = panel.overlap.likeness_among(sources) < _COPIES_ABOVE
        testable = self._size * np.minimum(unrelated, 1 - unrelated) > _LEAST_COUNT
        self._weights = testable * (distinct * np.outer(novelty, novelty) / 2)
        self._n_counts = self._weights.sum()
        self._signal = self._misfit(unrelated)
        pairs_per_source = self._weights.max(axis=0).sum() / max(novelty.sum(), TINY)
        # However good the sources are, a rare class relates their votes only a little.
        evenness = 1.0 if balance is None else (1 - balance @ balance) / (1 - 1 / len(balance))
        self._clarity = (
            ramp(self._signal / max(evenness, 0.1), *_SIGNAL)
            * ramp(self._size, 0, _CONVINCING_ROWS)
            * ramp(pairs_per_source, *_SURPLUS)
        )

    def power(self, n_parameters: Array) -> float:
        """The most belief that a model with so many parameters for each source could earn."""
        return self._clarity * ramp(1 / max(self._spent(n_parameters), TINY), *_SURPLUS)

    def hopeless(self, rates: Array, prior: Array) -> bool:
        """Whether a half-fitted model misses so much that it is not worth finishing."""
        return self._misfit(self._expected(rates, prior)) > 3 + 0.1 * self._signal

    def belief(self, rates: Array, prior: Array, n_parameters: Array) -> float:
        """Full if the misfit is what chance would leave, and none if it is plainly more."""
        excess = self._misfit(self._expected(rates, prior)) - (1 - self._spent(n_parameters))
        return self.power(n_parameters) * ramp(excess / noise(self._n_counts), *_EXCESS)

    def _spent(self, n_parameters: Array) -> float:
        """The share of the counts' degrees of freedom that fitting uses up."""
        spent = self._panel.source_novelty[self._sources] @ n_parameters[self._sources]
        return float(spent / max(self._n_counts, 1))

    def _expected(self, rates: Array, prior: Array) -> Array:
        """(2, sources, sources): the model's shares of rows where two agree, and differ."""
        cells, statement = self._panel.cells, self._panel.overlap.statement
        place = self._panel.overlap.places(self._sources)
        tested = np.flatnonzero(place[cells.source] < len(self._sources))
        kinds, kind = np.unique(statement[tested], return_inverse=True)
        table = np.zeros((len(self._sources), len(kinds), len(prior)))
        scaled = rates.reshape(-1, len(prior))[tested] * np.sqrt(prior)
        np.add.at(table, (place[cells.source[tested]], kind), scaled)
        said, spoke = table.reshape(len(table), len(kinds) * len(prior)), table.sum(axis=1)
        agree = said @ said.T
        return np.stack([agree, spoke @ spoke.T - agree])

    def _misfit(self, expected: Array) -> float:
        """The mean squared residual, in standard errors: about 1 for a true model."""
        variance = np.maximum(self._size * expected * (1 - expected), _LEAST_COUNT)
        residuals = (self._size * (self._seen - expected)) ** 2 / variance
        return float(np.vdot(self._weights, residuals) / max(self._n_counts, 1))


def _busiest(coverage: Array) -> Array:
    """The sources that speak most. Those that tie at the limit are all left out."""
    limit = np.sort(coverage)[-_MOST_SOURCES - 1] if len(coverage) > _MOST_SOURCES else 0
    return np.flatnonzero(coverage > limit * (1 + 1e-9))


def noise(n_counts: float) -> float:
    """The standard deviation of a true model's misfit."""
    return float(np.sqrt(2 / max(n_counts, 1)))
