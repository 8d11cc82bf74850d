"""The prior under which gold labels move the weights: a few broad directions, and each cell."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from ..._data.design import Design
from ..._estimate import constants
from ..._utils.arrays import Array, Sparse, softmax
from .duplicates import statements
from .panel import TINY, Panel


def prior_directions(rows: Design, weights: Array) -> Sparse:
    """(cells, directions): labels move `weights` by this times a standard normal vector."""
    return prior_basis(Panel(rows), weights)


def prior_basis(
    panel: Panel, weights: Array, trust: float = 0.0, labeled: Design | None = None
) -> Sparse:
    """`prior_directions`, narrower as far as the model has `trust`."""
    cells, n_classes, column, label = panel.rows.cells, panel.n_classes, panel.column, panel.label
    source, doubt = panel.source[column], constants.TRUSTED_SPREAD**trust
    # Duplicates move independently, so each has a share of the variance. Soft outputs vary less
    # than hard ones, so their weights must move further.
    size = np.sqrt(panel.distinct) / panel.contrast
    plain = doubt * size * ~panel.indirect
    cell = constants.CELL_SPREAD * plain
    if panel.indirect.any():  # Only labels can tell how much an attribute says.
        spread = constants.ATTRIBUTE_SPREAD * panel.vote / constants.VOTE / np.sqrt(panel.pack)
        if labeled is not None and panel.meaningful.any():
            spread *= _relevance(panel, labeled)
        cell = cell + spread * size * panel.indirect

    own = weights[panel.own_cells]
    own = doubt * (own - panel.by_column(own)[column] / n_classes)
    spoken = panel.votes * panel.distinct[panel.source]
    breadth = np.log(panel.votes)
    breadth = (breadth - spoken @ breadth / (spoken.sum() + TINY)) * (panel.votes > TINY)
    # A source that keeps to few outputs tells something by speaking at all.
    same = (panel.spoken * panel.by_source(panel.habit**2) - 1) / np.maximum(panel.spoken - 1, 1)
    narrow = np.log(np.clip(same * n_classes, 1, n_classes)) / np.log(n_classes)
    turnout = max(spoken.sum() / (panel.voted_counts.sum() + TINY), 1)
    topic = np.minimum(constants.CELL_SPREAD * n_classes / 2 / turnout * narrow, constants.VOTE)
    skill = constants.SOURCE_SPREAD * size * np.sqrt(panel.voice)
    # Rules for one class tend to fail in the same way.
    shared = constants.CELL_SPREAD * plain * np.sqrt(panel.distinct) * (1 + 3 * panel.unipolar) / 2
    families = [
        (0, constants.SCALE_SPREAD * own * breadth[column]),
        (source, constants.SOURCE_SPREAD * own / np.sqrt(panel.distinct)[source]),
        (source, skill[source] * (panel.meaning - panel.chance[column])),
        (source * n_classes + label, (topic * plain)[source]),
        (statements(cells)[column] * n_classes + label, shared[source]),
    ]
    if panel.indirect.any():
        families.append((0, _associations(panel, weights) * panel.indirect[source]))
    numbers = np.zeros((len(cells), 2 + len(families)), int)
    sizes = np.zeros(numbers.shape)
    numbers[:, 0], sizes[:, 0] = np.arange(len(cells)), constants.CLASS_SPREAD * doubt
    sizes[panel.own_cells, 0], sizes[:, 1] = cell[source], constants.SCALE_SPREAD * weights
    for at, family in enumerate(families, 2):
        numbers[panel.own_cells, at], sizes[panel.own_cells, at] = family
    return _side_by_side(numbers, sizes)


def _side_by_side(numbers: Array, sizes: Array) -> Sparse:
    """In each family, a column of both tables, a cell has one direction's number and a size."""
    widths = numbers.max(axis=0) + 1
    numbers, width = numbers + np.cumsum(widths) - widths, int(widths.sum())
    if width > numbers.size:  # With many classes, most numbers are unused.
        used, numbers = np.unique(numbers, return_inverse=True)
        width = len(used)
    starts = np.arange(0, sizes.size + 1, sizes.shape[1])
    return sp.csr_array((sizes.ravel(), numbers.ravel(), starts), shape=(len(sizes), width))


def _associations(panel: Panel, weights: Array) -> Array:
    """On the sources' cells: log likelihood ratios, by the estimate's own guess at the classes."""
    rows = panel.rows
    seen = rows.total(softmax(rows.spread(weights)) * panel.counts[:, None])
    expected = panel.votes[panel.column] * seen[rows.cells.balance][panel.label] / panel.size
    prior = constants.SOURCE_VOTES
    return np.log((seen[panel.own_cells] + prior) / (expected + prior))


def _relevance(panel: Panel, labeled: Design) -> float:
    """From 0 to 1: whether attributes are related to the labels, by a score test."""
    residuals, counts = labeled.gold(), labeled.weights[:, None]
    residuals -= labeled.share @ residuals
    scores = labeled.total(residuals * counts) ** 2
    # By chance, each score is the sum of (column - its mean)^2 x residual^2.
    squares, mean = residuals**2 * counts, labeled.mass[labeled.cells.column]
    by_chance = replace(labeled, matrix=labeled.matrix.power(2)).total(squares)
    by_chance += mean * (
        mean * squares.sum(axis=0)[labeled.cells.label] - 2 * labeled.total(squares)
    )
    tested = np.flatnonzero(panel.indirect[panel.source][panel.column])
    ratio = scores[tested].sum() / max(by_chance[tested].sum(), 1e-9)
    return float(np.clip(ratio - 1, constants.NEGLIGIBLE, 1))
