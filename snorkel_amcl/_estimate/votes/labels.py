"""What gold labels change: a logistic regression whose prior is centred on the estimate so far."""

from __future__ import annotations

from dataclasses import replace
from itertools import islice

import numpy as np
import scipy.sparse as sp

from ..._data.design import Design
from ..._utils.arrays import Array, Sparse, softmax, softmax_with_normaliser
from ..._utils.descent import descend
from ..._utils.progress import tick
from .. import constants as C
from ..duplicates import statements
from .majority import class_scale
from .panel import TINY, Panel
from .selection import Selection

_MOST_STEPS = 100
_SETTLED = 0.02  # The squared gradient, in standard deviations of the posterior.
_FREE = 20.0  # The prior standard deviation of a logit that the picking of rows may have moved.


def prior_directions(rows: Design, weights: Array) -> Sparse:
    """(cells, directions): labels move `weights` by this times a standard normal vector."""
    return _basis(Panel(rows), weights, 1.0)


def posterior_mode(
    panel: Panel, weights: Array, trust: float, labeled: Design, selection: Selection
) -> Array:
    """The likeliest weights on the cells, given labeled rows."""
    soft = panel.spoken @ panel.softness / (panel.spoken.sum() + TINY)
    centre = (C.L_KEPT + (1 - C.L_KEPT) * max(trust, soft)) * weights
    widening = min((max(labeled.weights.sum(), 1) / 100) ** C.L_WIDEN, 1.5)
    basis = _basis(panel, weights, (1 - C.L_TRUST * trust) * (1 - 0.3 * soft)) * widening
    guess = softmax(labeled.spread(centre))
    gold, counts = np.zeros_like(guess), labeled.weights[:, None]
    at_gold = np.arange(len(labeled)), labeled.labels
    gold[at_gold] = 1
    precision = np.ones(basis.shape[1])
    if panel.indirect.any() and panel.meaningful.any():
        indirect = np.flatnonzero(panel.indirect[panel.source][panel.column])
        precision[indirect] = _relevance(labeled, gold - guess, indirect) ** -2
    # Offsets that stand for how the rows were picked: one for each class, and one for the guess.
    n_classes, transposed = panel.n_classes, basis.T
    free = _FREE * np.append(np.full(n_classes, selection.by_class), selection.by_mistake)

    at = np.flatnonzero(selection.anchors)
    anchors, worth = panel.rows.take(at), selection.anchors[at, None]
    held = softmax(anchors.spread(weights))

    def pull_back(table: Array, anchored: Array, power: int = 1) -> Array:
        by_cell = labeled.total(table) + anchors.total(anchored * worth)
        moved = (transposed if power == 1 else transposed.power(2)) @ by_cell
        picked = np.append(table.sum(axis=0), np.vdot(table, selection.guesses))
        return np.concatenate([moved, picked * free**power])

    precision = np.append(precision, np.ones(len(free)))

    def objective(point: Array) -> tuple[float, Array]:
        shift, offsets = point[: -len(free)], free * point[-len(free) :]
        logits = labeled.spread(moved := centre + basis @ shift)
        logits += offsets[:-1] + offsets[-1] * selection.guesses
        probs, normaliser = softmax_with_normaliser(logits)
        pull = precision * point
        value = labeled.weights @ (normaliser - logits[at_gold]) + pull @ point / 2
        logits = anchors.spread(moved)
        others, normaliser = softmax_with_normaliser(logits)
        value += worth[:, 0] @ (normaliser - (held * logits).sum(axis=1))
        return value, pull_back((probs - gold) * counts, others - held) + pull

    halfway = (guess + gold) / 2
    curvature = precision + pull_back(halfway * (1 - halfway) * counts, held * (1 - held), 2)
    for here in islice(descend(objective, np.zeros(len(curvature)), curvature), _MOST_STEPS):
        tick("estimating")
        if here.gradient @ (here.gradient / curvature) < _SETTLED:
            break
    return centre + basis @ here.point[: -len(free)]


def _basis(panel: Panel, weights: Array, doubt: float) -> Sparse:
    """Families of directions side by side. In each, a cell has a direction's number and a size."""
    cells, n_classes, column = panel.rows.cells, panel.n_classes, panel.column
    source = panel.source[column]
    # Duplicates move independently, so each has a share of the variance. Soft outputs vary less
    # than hard ones, so their weights must move further.
    root = (
        np.sqrt(panel.distinct * np.where(panel.meaningful, panel.voice > 0, 1))
        if len(source)
        else np.zeros(0)
    )
    voice = root / np.sqrt(1 - 0.99 * panel.blur)
    plain = doubt * voice * ~panel.indirect
    pack = max(panel.coverage @ panel.indirect, 1)
    cell = np.where(
        panel.indirect, C.L_ATTR * class_scale(n_classes) / pack**0.25 * voice, C.L_CELL * plain
    )
    own = weights[panel.own_cells]
    own = doubt * (own - panel.by_column(own)[column] / n_classes)
    spoken = panel.votes * panel.distinct[panel.source]
    breadth = np.log(panel.votes)
    breadth = (breadth - spoken @ breadth / (spoken.sum() + TINY)) * (panel.votes > TINY)
    same = (panel.spoken * panel.by_source(panel.habit**2) - 1) / np.maximum(panel.spoken - 1, 1)
    narrow = np.log(np.clip(same * n_classes, 1, n_classes)) / np.log(n_classes)
    turnout = max(spoken.sum() / (panel.voted_counts.sum() + TINY), 1)
    topic = np.minimum(C.L_TOPIC * (n_classes / 2) ** 0.9 * (np.e / turnout) ** 0.75 * narrow, 2.5)
    shared = C.L_SHARED * np.exp(1.5 * (panel.unipolar - 0.5)) * root * plain
    skill = C.L_SOURCE * voice * np.sqrt(panel.voice) * doubt**C.UNT
    everything = np.zeros(len(column), int)
    each = panel.weights(cell[source], C.L_CLASS * doubt)
    each[cells.silence] = C.L_SILENT * doubt
    families = [
        (everything, C.L_BREADTH * own * breadth[column]),
        (source, C.L_SCALE * own / root[source].clip(1e-6)),
        (source, skill[source] * (panel.meaning - panel.chance[column])),
        (source * n_classes + panel.label, (topic * plain)[source]),
        (statements(cells)[column] * n_classes + panel.label, shared[source]),
    ]
    # Each cell's own direction comes first, and has the cell's number.
    numbers = np.zeros((len(cells), 3 + len(families)), int)
    sizes = np.zeros(numbers.shape)
    numbers[:, 0], sizes[:, 0], sizes[:, 1] = np.arange(len(cells)), each, C.L_ALL * weights
    for at, (number, size) in enumerate(families, 2):
        numbers[panel.own_cells, at], sizes[panel.own_cells, at] = number, size
    numbers[cells.silence, -1] = numbers[cells.balance, -1] = np.arange(n_classes)
    sizes[cells.silence, -1], sizes[cells.balance, -1] = -C.L_VOTED * doubt, C.L_VOTED * doubt
    widths = numbers.max(axis=0) + 1
    numbers += np.cumsum(widths) - widths
    width = int(widths.sum())
    if width > numbers.size:  # With many classes, most numbers are unused.
        used, numbers = np.unique(numbers, return_inverse=True)
        width = len(used)
    starts = np.arange(0, sizes.size + 1, sizes.shape[1])
    return sp.csr_array((sizes.ravel(), numbers.ravel(), starts), shape=(len(sizes), width))


def _relevance(labeled: Design, residuals: Array, tested: Array) -> float:
    """From 0.1 to 1: whether these cells bear on what the prior gets wrong, by a score test."""
    cells, counts = labeled.cells, labeled.weights[:, None]
    residuals = residuals - labeled.share @ residuals
    scores = labeled.total(residuals * counts) ** 2
    # By chance, each score is the sum of (column - its mean)^2 x residual^2.
    squares, mean = residuals**2 * counts, labeled.mass[cells.column]
    by_chance = replace(labeled, matrix=labeled.matrix.power(2)).total(squares)
    by_chance += mean * (mean * squares.sum(axis=0)[cells.label] - 2 * labeled.total(squares))
    ratio = scores[tested].sum() / max(by_chance[tested].sum(), 1e-9)
    return float(np.clip((ratio - 1) / 0.7, 0.1, 1))
