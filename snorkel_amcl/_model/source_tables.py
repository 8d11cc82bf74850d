"""What the fitted labeling says about each source."""

from __future__ import annotations

import numpy as np

from .._data.columns import N_SHARED, OWN
from .._data.design import Cells
from .._game.intervals.statistics import has_meaning
from .._utils.arrays import Array
from .._utils.checks import MAX_TABLE, check_size
from .fitting import Fit


def coverage(fit: Fit) -> Array:
    """The share of the rows on which each source speaks."""
    return np.bincount(fit.cells.source, fit.mass)[OWN]


def accuracy(fit: Fit) -> Array:
    """Each source's accuracy where it speaks, and 0 if it never does."""
    right = by_source(fit.cells, credit(fit.cells, fit.joint) * fit.joint)
    return np.minimum(right / np.maximum(coverage(fit), 1e-300), 1)


def credit(cells: Cells, joint: Array) -> Array:
    """How right each cell's output is on a row of the cell's class, from 0 to 1.

    A source whose outputs mean nothing is judged as if each named its likeliest class in `joint`.
    """
    blank = np.append(~has_meaning(cells.layout), [False] * N_SHARED)
    at = np.flatnonzero(blank[cells.source[cells.column]])
    at = at[np.argsort(-joint[at], kind="stable")]
    credit = cells.meaning.copy()
    credit[at[np.unique(cells.column[at], return_index=True)[1]]] = 1
    return credit


def by_source(cells: Cells, values: Array) -> Array:
    """The sum of the values on each source's cells."""
    return np.bincount(cells.source[cells.column], values)[OWN]


def conditional_probs(fit: Fit, floor: float) -> Array:
    """(sources, 1 + outputs, classes): P(output | class), abstention first; outputs >= `floor`."""
    layout, cells = fit.predictor.layout, fit.cells
    shape = layout.n_sources, int(layout.sizes.max()), cells.n_classes
    remedy = "Use get_weights() or summary() for a figure per source."
    check_size(float(np.prod(shape, dtype=float)), MAX_TABLE, "conditional probabilities", remedy)
    shares = np.maximum(fit.joint[cells.balance], 1e-300)
    # With many classes, what a column's cells leave over is shared among the other classes.
    left = np.maximum(fit.mass - np.bincount(cells.column, fit.joint), 0)
    rest = np.maximum(1 - np.bincount(cells.column, shares[cells.label]), 1e-12)
    by_column = np.repeat((left / rest)[:, None], cells.n_classes, axis=1)
    by_column[cells.column, cells.label] = fit.joint / shares[cells.label]

    table, source = np.zeros(shape), cells.source[OWN]
    table[source, cells.columns[OWN] - layout.starts[source]] = by_column[OWN]
    own = np.arange(shape[1]) < layout.sizes[:, None]  # A source may have fewer outputs.
    table = _with_floor(table, own[:, :, None] * min(floor, 1 / shape[1]))
    return np.concatenate([np.maximum(1 - table.sum(axis=1, keepdims=True), 0), table], axis=1)


def _with_floor(table: Array, least: Array) -> Array:
    """Raise each output to `least`, and shrink what is above that if the sum would pass 1."""
    above = np.clip(table, least, 1 - least) - least
    room = 1 - least.sum(axis=1, keepdims=True)
    return least + above * np.minimum(room / np.maximum(above.sum(1, keepdims=True), 1e-300), 1)
