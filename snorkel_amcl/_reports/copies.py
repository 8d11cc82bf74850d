"""Which sources are near-copies of each other, by the measure that the pilot uses."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from .._data.columns import OWN
from .._data.overlap import Overlap
from .._utils.arrays import Array, dense
from .sample import Sample
from .tables import places

_NEAR_COPY = 0.2  # The pilot's likeness of two sources whose outputs have a correlation of 0.9.
_SUSPECT = 0.75  # A pair with a lower similarity is not looked at.


@dataclass(frozen=True, eq=False)
class Copies:
    overlap: Overlap

    @classmethod
    def of(cls, sample: Sample) -> Copies:
        return cls(Overlap.of(sample.design))

    @cached_property
    def lists(self) -> list[Array]:
        """Each source's near-copies, nearest first."""
        first, second, similarity = self._pairs
        suspects = np.union1d(first[similarity > _SUSPECT], second[similarity > _SUSPECT])
        lists = [suspects[:0]] * len(self._norms)
        for source, likeness in zip(suspects, self.overlap.likeness_among(suspects), strict=True):
            near = np.flatnonzero((likeness >= _NEAR_COPY) & (suspects != source))
            lists[source] = suspects[near[np.argsort(-likeness[near].round(9), kind="stable")]]
        return lists

    def outdone(self, merit: Array) -> Array:
        """Whether each source has a better near copy. Of two equal ones the first is better."""
        rank = np.argsort(np.argsort(-merit.round(9), kind="stable"))
        return np.array(
            [(rank[near] < own).any() for own, near in zip(rank, self.lists, strict=True)]
        )

    def stand_ins(self) -> tuple[Array, Array]:
        """Columns of the layout, and for each the one of the nearest copy that says the same."""
        cells, statement = self.overlap.rows.cells, self.overlap.statement[OWN]
        nearest = np.array([others[0] if len(others) else -1 for others in self.lists])
        source, span = cells.source[OWN], statement.max(initial=0) + 1
        order = np.lexsort([statement, source])
        own, wanted = ((whose * span + statement)[order] for whose in (source, nearest[source]))
        repeat = np.arange(len(own)) - np.searchsorted(own, own)  # Outputs may mean the same.
        at, found = places(own, wanted, repeat)
        return cells.columns[order[found]], cells.columns[order[at[found]]]

    def most_alike(self, count: int) -> Array:
        """So many sources, in order: near-copies first, then pairs that often say the same."""
        first, second, similarity = self._pairs
        copied = np.array([len(others) > 0 for others in self.lists])
        best = np.zeros(len(copied))
        for ends in (first, second):
            np.maximum.at(best, ends, similarity + (copied[first] & copied[second]))
        return np.sort(np.argsort(-best, kind="stable")[:count])

    def similarity(self, sources: Array) -> Array:
        """The cosine between each two of `sources`: 1 if they always say the same, 0 if never."""
        agreement = dense(self.overlap.agreement[sources][:, sources])
        return agreement / np.outer(self._norms[sources], self._norms[sources])

    @cached_property
    def _pairs(self) -> tuple[Array, Array, Array]:
        """Each two sources that ever say the same, and their similarity."""
        above = sp.triu(sp.coo_array(self.overlap.agreement), 1)
        return above.row, above.col, above.data / self._norms[above.row] / self._norms[above.col]

    @cached_property
    def _norms(self) -> Array:
        return np.sqrt(np.maximum(self.overlap.agreement.diagonal(), 1e-100))
