"""What the fitted labeling says about each source."""

from __future__ import annotations

import numpy as np

from .._data.columns import OWN
from .._game.intervals.statistics import has_meaning
from .._utils.arrays import Array
from .._utils.limits import MAX_TABLE, check_size
from .fitting import Fit


def coverage(fit: Fit) -> Array:
    """The share of the rows on which each source speaks."""
    return np.bincount(fit.cells.source, fit.mass)[OWN]


def accuracy(fit: Fit) -> Array:
    """Each source's accuracy where it speaks, and 0 if it never does.

    A source whose outputs mean nothing is judged as if each named its likeliest class.
    """
    cells = fit.cells
    right = np.bincount(cells.source[cells.column], cells.meaning * fit.joint)[OWN]
    likeliest = np.zeros(len(cells.columns))
    np.maximum.at(likeliest, cells.column, fit.joint)
    at_best = np.bincount(cells.source, likeliest)[OWN]
    right = np.where(has_meaning(fit.predictor.layout), right, at_best)
    return np.minimum(right / np.maximum(coverage(fit), 1e-300), 1)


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
    least = (np.arange(shape[1]) < layout.sizes[:, None])[:, :, None] * min(floor, 1 / shape[1])
    above = np.clip(table, least, 1 - least) - least
    room = 1 - least.sum(axis=1, keepdims=True)
    table = least + above * np.minimum(room / np.maximum(above.sum(1, keepdims=True), 1e-300), 1)
    return np.concatenate([np.maximum(1 - table.sum(axis=1, keepdims=True), 0), table], axis=1)
