"""Which sources are near copies of each other."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._data.layout import Layout
from .._tasks.classes.duplicates import correlated_pairs
from .._utils.arrays import Array
from .sample import Sample

_NEAR_COPY = 0.9  # The least correlation of two near copies' outputs.
_FEW_ROWS = 9.5  # Sources that speak on fewer rows coincide by chance.


@dataclass(frozen=True, eq=False)
class Copies:
    """Pairs of near copies in both orders, sorted by `source`, and then nearest first."""

    layout: Layout
    source: Array
    copy: Array

    @classmethod
    def of(cls, sample: Sample) -> Copies:
        design = sample.design
        pairs = correlated_pairs(design, _NEAR_COPY)
        enough = np.bincount(design.cells.source, design.mass) * design.weights.sum() > _FEW_ROWS
        at = np.flatnonzero(enough[pairs.first] & enough[pairs.second])
        order = at[np.lexsort([pairs.second[at], -pairs.correlation[at].round(9), pairs.first[at]])]
        return cls(sample.predictor.layout, pairs.first[order], pairs.second[order])

    def lists(self) -> list[Array]:
        """Each source's near copies."""
        return np.split(self.copy, np.searchsorted(self.source, range(1, self.layout.n_sources)))

    def outdone(self, merit: Array) -> Array:
        """Whether each source has a better near copy. Of two equal ones the first is better."""
        rank = np.argsort(np.argsort(-merit.round(9), kind="stable"))
        return np.bincount(self.source, rank[self.copy] < rank[self.source], len(rank)) > 0

    def stand_ins(self) -> tuple[Array, Array]:
        """Sources' columns, and the same output's column in the nearest copy, if it has them."""
        layout, taken, taker = self.layout, [self.copy[:0]], [self.copy[:0]]
        for at in np.unique(self.source, return_index=True)[1]:
            source, copy = self.source[at], self.copy[at]
            if layout.outputs(source) == layout.outputs(copy):
                taken.append(layout.starts[source] + np.arange(layout.sizes[source]))
                taker.append(layout.starts[copy] + np.arange(layout.sizes[source]))
        return np.concatenate(taken), np.concatenate(taker)
