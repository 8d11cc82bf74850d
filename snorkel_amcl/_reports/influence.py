"""Near copies, and what would change without each source, judged without fitting again."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from .._data.layout import Layout
from .._predict.decisions import best_classes, top_class
from .._tasks.classes.duplicates import correlated_pairs
from .._utils.arrays import Array, Sparse, dense
from .matrices import by_row_and_source, in_batches
from .refits import rise_in_loss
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


def influence(sample: Sample, copies: Copies) -> Array:
    """The share of the rows whose label changes, to another class or none, without each source."""
    layout = sample.predictor.layout
    ordinal, changed = layout.classes.ordinal, np.zeros(layout.n_sources)
    before = top_class(sample.probabilities, ordinal)
    for rows, sources, probs in _removals(sample, copies):
        differs = top_class(probs, ordinal) != before[rows]
        changed += np.bincount(sources, differs * sample.design.share[rows], len(changed))
    return changed


def rough_changes(sample: Sample, copies: Copies) -> Array:
    """Each source's `Change.estimate` and `Change.shift`, by the model alone and with no refit."""
    design, layout = sample.design, sample.predictor.layout
    ordinal, sums = layout.classes.ordinal, np.zeros((2, layout.n_sources))
    before = best_classes(sample.probabilities, ordinal)
    for rows, sources, probs in _removals(sample, copies):
        old, share = sample.probabilities[rows], design.share[rows]
        at, rise = rise_in_loss(before[rows], best_classes(probs, ordinal), ordinal)
        sums[0] += np.bincount(sources[at], share[at] * np.vecdot(rise, old[at]), layout.n_sources)
        sums[1] += np.bincount(
            sources, share * np.vecdot(probs - old, probs - old), layout.n_sources
        )
    return sums


def _removals(sample: Sample, copies: Copies) -> Iterator[tuple[Array, Array, Array]]:
    """In batches: rows, a source that speaks on each, and the row's probabilities without it.

    Nothing is fitted again, but a source's weights pass to its nearest copy, if it has one, as
    they would in a new fit.
    """
    predictor, matrix = sample.predictor, sample.design.matrix
    layout, removal = predictor.layout, _removal(predictor.layout, copies)
    silence = dense(predictor.weights[layout.silent :])[0]
    for batch in in_batches(sample.design):
        block, start = matrix[batch], batch.start
        rows, sources, changes = by_row_and_source(block @ removal, layout.source)
        scores = sample.scores[start + rows] + dense(changes @ predictor.weights)
        spoken = block[:, : layout.silent].sum(axis=1)[rows] + changes.sum(axis=1)
        scores[spoken < 1e-9] += silence
        yield start + rows, sources, predictor.linked(scores)


def _removal(layout: Layout, copies: Copies) -> Sparse:
    """(columns, columns): from a row to the change in each source's columns, were it to go."""
    own, (taken, taker) = np.arange(layout.silent), copies.stand_ins()
    values = np.repeat([-1.0, 1.0], [len(own), len(taken)])
    cells = np.concatenate([own, taker]), np.concatenate([own, taken])
    return sp.csr_array((values, cells), shape=(layout.n_columns, layout.n_columns))
