"""Statistics of whole sources (Brier risk, accuracy), as combinations of the cells' statistics."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from ..._data.design import FULL_GRID, Design
from ..._data.layout import Layout
from ..._inputs.values import listed
from ..._utils.arrays import Array, Sparse
from ..._utils.checks import MAX_TABLE, check_size


def has_meaning(layout: Layout) -> Array:
    """Whether each source says anything about the classes by itself."""
    meant = np.bincount(layout.source, np.diff(layout.meaning.indptr))
    return meant[: layout.n_sources] > 0


def check_meanings(layout: Layout, sources: Array) -> None:
    if (unknown := sources[~has_meaning(layout)[sources]]).size:
        raise ValueError(
            f"The sources {listed(layout.names[at] for at in unknown)} have no risk or accuracy, "
            "since nothing says which classes their outputs mean. Give them signatures, or use "
            "constraints='cells'."
        )


def as_given(design: Design) -> Design:
    """With the sources' probabilities as they were given, and not on the model's scale."""
    matrix = design.cells.layout.scale.undo(design.matrix, design.cells.source)
    return design if matrix is design.matrix else replace(design, matrix=matrix)


@dataclass(frozen=True, eq=False)
class Opinions:
    """Each source as a classifier: an output shares its vote among the classes that it means.

    An abstention, or an output that means nothing, is a vote for the prior.
    """

    layout: Layout
    prior: Array

    @cached_property
    def shifts(self) -> Array:
        """(columns, classes): how far each output moves its source's opinion from the prior."""
        size = self.layout.n_columns * len(self.prior)
        remedy = "Use predictor='softmax' with constraints='cells', which take many classes."
        check_size(size, FULL_GRID, "cells (sources x outputs x classes)", remedy)
        meaning = self.layout.meaning.toarray()
        total = meaning.sum(axis=1, keepdims=True)
        return np.where(total > 0, meaning / np.maximum(total, 1e-300) - self.prior, 0)

    def mixed(self, mix: Array) -> Array:
        """(columns, classes): weights that give the convex combination `mix` of the opinions."""
        weights = self.shifts * np.append(mix, [0, 0])[self.layout.source, None]
        weights[self.layout.constant] = self.prior
        return weights

    def on_cells(self, design: Design) -> Sparse:
        """(sources, cells): the weights whose `spread` is each source's opinion."""
        cells, n_sources = design.cells, self.layout.n_sources
        shifts = _by_source(design, self.shifts[cells.columns].ravel())
        return shifts + _on_constant(design, np.tile(self.prior, (n_sources, 1)))

    def table(self, design: Design) -> Array:
        """(rows x classes, sources): every source's opinion of every row."""
        size = len(design) * len(self.prior) * self.layout.n_sources
        remedy = "Use predictor='softmax' with constraints='cells', or fewer sources."
        check_size(size, MAX_TABLE, "opinions (distinct rows x classes x sources)", remedy)
        weights = self.on_cells(design)
        return (design.by_cell @ weights.T).toarray()

    def sharpness(self, design: Design) -> Array:
        """The mean squared norm of each source's opinion: 1 if it always names one class."""
        return np.repeat(design.share, len(self.prior)) @ self.table(design) ** 2

    def risks(self, design: Design) -> Sparse:
        """(sources, cells): Brier risk, 1 + |opinion|^2 - 2 <opinion, labeling>."""
        fixed = np.outer(1 + self.sharpness(design), np.ones(len(self.prior)))
        return _on_constant(design, fixed) - 2 * self.on_cells(design)


def accuracies(design: Design) -> Sparse:
    """(sources, cells): the share of a source's votes that fit the row's class."""
    cells = design.cells
    coverage = np.maximum(np.bincount(cells.source, design.mass), 1e-300)
    return _by_source(design, cells.meaning / coverage[cells.source[cells.column]])


def _by_source(design: Design, values: Array) -> Sparse:
    cells = design.cells
    at = np.flatnonzero(values)
    entries = values[at], (cells.source[cells.column[at]], at)
    return sp.csr_array(entries, shape=(cells.layout.n_sources, len(cells)))


def _on_constant(design: Design, table: Array) -> Sparse:
    rest = sp.csr_array((len(table), design.cells.balance.start))
    return sp.hstack([rest, sp.csr_array(table)], format="csr")
