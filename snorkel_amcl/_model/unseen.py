"""Weights for outputs that the fit never saw."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from .._data.design import FULL_GRID, Cells, Design
from .._utils.arrays import Array, Matrix


def on_all_columns(weights: Array, design: Design) -> Matrix:
    """(columns, classes). An output that the fit never saw counts as an average vote."""
    cells, meaning = design.cells, design.cells.layout.meaning
    if len(cells.columns) == meaning.shape[0]:
        return cells.table(weights)
    # A class that no output has named may be ruled out, until one does.
    intercept = weights[cells.balance]
    unnamed = np.bincount(cells.label, cells.meaning) == 0
    worth = _average_vote(weights, cells, design.mass) + unnamed * (intercept.max() - intercept)
    if cells.full and meaning.shape[0] * meaning.shape[1] <= 4 * FULL_GRID:
        table = worth * meaning.toarray()
        table[cells.columns] = cells.table(weights)
        return table
    unseen = np.ones(meaning.shape[0])
    unseen[cells.columns] = 0
    unseen_votes = sp.diags_array(unseen) @ meaning @ sp.diags_array(worth)
    seen = sp.csr_array((weights, (cells.columns[cells.column], cells.label)), meaning.shape)
    return sp.csr_array(unseen_votes + seen)


def _average_vote(weights: Array, cells: Cells, mass: Array) -> float:
    """The slope of the cells' weights on their meanings, within columns and over all the votes."""
    meant = np.bincount(cells.column, cells.meaning)
    centred = cells.meaning - (meant / cells.n_classes)[cells.column]
    spread = mass @ (np.bincount(cells.column, cells.meaning**2) - meant**2 / cells.n_classes)
    slope = (mass[cells.column] * centred) @ weights
    return max(float(slope / spread), 0.0) if spread > 1e-9 else 1.0
