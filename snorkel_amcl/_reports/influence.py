"""Near copies, and what would change without each source, judged without fitting again."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from .._data.columns import OWN
from .._data.layout import Layout
from .._predict.decisions import best_classes, top_class
from .._tasks.classes.duplicates import correlated_pairs
from .._utils.arrays import Array, Sparse, by_column
from .sample import Sample

_NEAR_COPY = 0.9  # The least correlation of two near copies' outputs.
_LEAST_ROWS = 10  # Sources that speak on fewer rows coincide by chance.


@dataclass(frozen=True, eq=False)
class Copies:
    """Pairs of near copies in both orders, sorted by `source`, and then nearest first."""

    layout: Layout
    source: Array
    copy: Array

    @classmethod
    def of(cls, sample: Sample, least: float = _NEAR_COPY) -> Copies:
        design = sample.design
        pairs = correlated_pairs(design, least)
        n_rows = np.bincount(design.cells.source, design.weights @ design.matrix).round()
        at = np.flatnonzero(np.minimum(n_rows[pairs.first], n_rows[pairs.second]) >= _LEAST_ROWS)
        order = at[np.lexsort([pairs.second[at], -pairs.correlation[at].round(9), pairs.first[at]])]
        return cls(sample.predictor.layout, pairs.first[order], pairs.second[order])

    def lists(self) -> list[Array]:
        """Each source's near copies."""
        return np.split(self.copy, np.searchsorted(self.source, range(1, self.layout.n_sources)))

    def outdone(self, merit: Array) -> Array:
        """Whether each source has a better near copy. Of two equal ones the first is better."""
        rank = np.argsort(np.argsort(-merit.round(9), kind="stable"))
        return np.bincount(self.source, rank[self.copy] < rank[self.source], len(rank)) > 0

    def stand_ins(self) -> Sparse:
        """(columns, columns): puts the outputs of each source's nearest copy in its own columns."""
        layout = self.layout
        moves = sp.dok_array((layout.silent, layout.silent))
        for at in np.unique(self.source, return_index=True)[1]:
            source, copy = self.source[at], self.copy[at]
            if layout.outputs(source) == layout.outputs(copy):
                outputs = np.arange(layout.sizes[source])
                moves[layout.starts[copy] + outputs, layout.starts[source] + outputs] = 1
        return moves.tocsr()


def influence(sample: Sample, copies: Copies) -> tuple[Array, Array]:
    """Without each source: the share of the labels that change, and the expected rise in error.

    A source's weights pass to its nearest copy, if it has one, as they would in a new fit.
    """
    sample, layout = sample.thinned(), sample.predictor.layout
    ordinal, probs, outputs = layout.classes.ordinal, sample.probabilities, sample.design.matrix
    labels, best = top_class(probs, ordinal), best_classes(probs, ordinal)
    changed, rise = np.zeros((2, layout.n_sources))
    taken = outputs[:, OWN] - outputs[:, OWN] @ copies.stand_ins()
    for rows, sources, _, after in sample.removals(taken):
        share, differs = sample.design.share[rows], top_class(after, ordinal) != labels[rows]
        changed += np.bincount(sources, share * differs, layout.n_sources)
        at, by_class = rise_in_loss(best[rows], best_classes(after, ordinal), ordinal)
        harm = share[at] * np.vecdot(by_class, probs[rows[at]])
        rise += np.bincount(sources[at], harm, layout.n_sources)
    return changed, rise


def rise_in_loss(before: Array, after: Array, ordinal: bool) -> tuple[Array, Array]:
    """The rows whose best classes differ, and the rise in their loss were each class the truth.

    A tie between classes counts as a uniform guess.
    """
    rows, steps = np.flatnonzero(by_column(before != after).any(axis=1)), np.arange(after.shape[1])
    old, new = (best[rows] / best[rows].sum(axis=1, keepdims=True) for best in (before, after))
    return rows, (new - old) @ np.abs(steps[:, None] - steps) if ordinal else old - new
