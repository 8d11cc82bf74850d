"""What gold labels change: a logistic regression whose prior is centred on the label-free pilot."""

from __future__ import annotations

from dataclasses import replace
from itertools import islice

import numpy as np
import scipy.sparse as sp

from ..._data.design import Design
from ..._utils.arrays import Array, Sparse, softmax, softmax_with_normaliser
from ..._utils.descent import descend
from ..._utils.progress import tick
from .panel import TINY, Panel, ramp
from .tally import class_scale

_MOST_STEPS = 100
_SETTLED = 0.02  # The squared gradient, in standard deviations of the posterior.
_KEPT = 0.82  # The share of uncalibrated label-free weights that the prior is centred on.

# The prior's standard deviations at 100 labels, for each way in which the weights may move.
_OVERALL = 0.2  # All the weights, in proportion.
_BREADTH = 0.2  # Those of common outputs against those of rare ones.
_SOURCE_SCALE = 0.4  # One source's weights, in proportion.
_SOURCE_TRUST = 0.4  # One source's weight on the classes that it names.
_CELL = 0.27
_VAGUE_CELL = 1.4  # A cell of a vague source, which the labels must explain.
_TOPIC, _MOST_TOPIC = 0.11, 2.5  # That a source speaks at all, for one class.
_SHARED_CELL = 0.3  # A confusion that all sources share.
_CLASS = 0.58
_SILENCE = 0.5
# What most of the spreads lose if the sources pass as independent, or are soft.
_BELIEVED, _SOFT = 0.7, 0.3
# Vague outputs earn their spread over this range of a score that is 1 by chance.
_RELEVANT, _LEAST_RELEVANCE = (1.0, 1.7), 0.1
# Real departures have heavier tails than a Gaussian's, so the prior widens with the labels.
_WIDENING, _WIDEST = 0.15, 1.5


class LabelPrior:
    """Weights on the cells are `centre + basis @ shift`, where `shift` is normal."""

    def __init__(self, panel: Panel, weights: Array, belief: float) -> None:
        calibrated = max(belief, panel.soft_share)
        self.centre = (_KEPT + (1 - _KEPT) * calibrated) * weights
        doubt = (1 - _BELIEVED * belief) * (1 - _SOFT * panel.soft_share)
        self.basis = _basis(_directions(panel, weights, doubt))
        # Where nothing names the classes, there is nothing for vague sources to drown.
        self._vague = panel.vague & panel.meaningful.any()
        self._transposed, self._squared = self.basis.T, self.basis.power(2).T

    def posterior_mode(self, labeled: Design) -> Array:
        """The likeliest weights, given labeled rows."""
        guess = softmax(labeled.spread(self.centre))
        gold, counts = np.zeros_like(guess), labeled.weights[:, None]
        at_gold = np.arange(len(labeled)), labeled.labels
        gold[at_gold] = 1
        precision = self.precision(labeled, gold - guess)

        def objective(shift: Array) -> tuple[float, Array]:
            logits = labeled.spread(self.centre + self.basis @ shift)
            probs, normaliser = softmax_with_normaliser(logits)
            pull = precision * shift
            value = labeled.weights @ (normaliser - logits[at_gold]) + pull @ shift / 2
            return value, self._transposed @ labeled.total((probs - gold) * counts) + pull

        halfway = (guess + gold) / 2
        curvature = precision + self._squared @ labeled.total(halfway * (1 - halfway) * counts)
        for here in islice(descend(objective, np.zeros(len(curvature)), curvature), _MOST_STEPS):
            tick("pilot")
            if here.gradient @ (here.gradient / curvature) < _SETTLED:
                break
        return self.centre + self.basis @ here.point

    def precision(self, labeled: Design, residuals: Array) -> Array:
        """One over the variance of each entry of the shift."""
        widening = (max(labeled.weights.sum(), 1) / 100) ** _WIDENING
        spread = np.full(self.basis.shape[1], min(widening, _WIDEST))
        if self._vague.any():
            vague_cells = np.flatnonzero(self._vague[labeled.cells.column])
            spread[vague_cells] *= _relevance(labeled, residuals, self._vague)
        return spread**-2


def _directions(panel: Panel, weights: Array, doubt: float) -> list[tuple[Array, Array]]:
    """Families of directions. In each, a cell has one direction's number and its size there."""
    cells, n_classes = panel.cells, panel.n_classes
    column, source = cells.column, cells.source[cells.column]
    everything = np.zeros(len(cells), int)
    # Copies move independently, so each has 1 / r of the variance. Soft outputs vary less than
    # hard ones, so their weights must move further.
    root = np.sqrt(panel.novelty)
    voice = root / panel.contrast
    plain = doubt * voice * ~panel.vague

    vague_cell = _VAGUE_CELL * class_scale(n_classes) / panel.pack**0.25
    cell = np.where(panel.vague, vague_cell * voice, _CELL * plain)[column]
    cell[cells.silence], cell[cells.balance] = _SILENCE * doubt, _CLASS * doubt
    own = doubt * (weights - panel.by_column(weights)[column] / n_classes) * (root > 0)[column]
    breadth = np.log(np.where(panel.rate > 0, panel.rate, 1))
    breadth = (breadth - panel.over_votes(breadth)) * (panel.rate > 0)
    trust = _SOURCE_TRUST * np.sqrt(panel.standing) / panel.contrast
    # Only a narrow source has a topic. It tells more among many classes, and less in company.
    topic = _TOPIC * (n_classes / 2) ** 0.9 * (np.e / panel.company) ** 0.75 * panel.narrowness
    # Rules for one class tend to fail in the same way.
    shared = _SHARED_CELL * np.exp(1.5 * (panel.ruleness - 0.5)) * root * plain
    return [
        (np.arange(len(cells)), cell),  # First, so that a cell's number is its direction's.
        (everything, _OVERALL * weights),
        (everything, _BREADTH * own * breadth[column]),
        (source, _SOURCE_SCALE * own / np.maximum(root, TINY)[column]),
        (source, trust[column] * (cells.meaning - panel.chance[column])),
        (panel.source_class, (np.minimum(topic, _MOST_TOPIC) * plain)[column]),
        (panel.overlap.statement[column] * n_classes + cells.label, shared[column]),
    ]


def _relevance(labeled: Design, residuals: Array, vague: Array) -> float:
    """From 0 to 1: whether vague outputs bear on what the prior gets wrong, by a score test."""
    cells, counts = labeled.cells, labeled.weights[:, None]
    residuals = residuals - labeled.share @ residuals
    scores = labeled.total(residuals * counts) ** 2
    # By chance, each score is the sum of (column - its mean)^2 x residual^2.
    squares, mean = residuals**2 * counts, labeled.mass[cells.column]
    by_chance = replace(labeled, matrix=labeled.matrix.power(2)).total(squares)
    by_chance += mean * (mean * squares.sum(axis=0)[cells.label] - 2 * labeled.total(squares))
    tested = vague[cells.column]
    ratio = scores @ tested / max(by_chance @ tested, 1e-9)
    return max(ramp(ratio, *_RELEVANT), _LEAST_RELEVANCE)


def _basis(families: list[tuple[Array, Array]]) -> Sparse:
    """(cells, directions), with the families side by side."""
    numbers, sizes = (np.stack(part, axis=1) for part in zip(*families, strict=True))
    widths = numbers.max(axis=0) + 1
    numbers += np.cumsum(widths) - widths
    width = int(widths.sum())
    if width > numbers.size:  # With many classes, most numbers are unused.
        used, numbers = np.unique(numbers, return_inverse=True)
        width = len(used)
    starts = np.arange(0, sizes.size + 1, len(families))
    return sp.csr_array((sizes.ravel(), numbers.ravel(), starts), shape=(len(sizes), width))


def prior_directions(rows: Design, weights: Array) -> Sparse:
    """(cells, directions): labels move `weights` by this times a standard normal vector."""
    return LabelPrior(Panel(rows), weights, belief=0.0).basis
