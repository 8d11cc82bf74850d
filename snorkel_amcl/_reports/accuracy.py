"""Each source's accuracy, with a range that allows for the model's being wrong."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.special import betainc, betaincinv

from .._data.block import Block
from .._data.columns import N_SHARED, OWN
from .._data.design import FULL_GRID
from .._data.reader import Reader
from .._game.intervals.statistics import has_meaning
from .._model.fitting import Fit
from .._model.source_tables import coverage
from .._utils.arrays import Array, Sparse
from .sample import Sample
from .tables import hardened

LEVEL = 0.9  # How often a range is meant to hold the true accuracy.
# The model's own estimate is worth this many labeled rows. Chosen so that the ranges hold LEVEL of
# the accuracies on real vote sets; no number of unlabeled rows makes up for a model that is wrong.
_GUESS_ROWS = 4.0
_SURE_ENOUGH = 0.6  # The probability from which a source is called worse than chance.


@dataclass(frozen=True, eq=False)
class Accuracy:
    """A Beta distribution for each source's accuracy."""

    estimate: Array
    evidence: Array  # How many labeled rows the estimate is worth.
    chance: Array  # The accuracy of the same outputs on rows drawn at random.
    labeled: Array  # How many labeled rows each source speaks on, here or in the fit.

    @property
    def _shape(self) -> tuple[Array, Array]:
        right = self.estimate * self.evidence
        return right + 0.5, self.evidence - right + 0.5

    def bounds(self) -> tuple[Array, Array]:
        """The range. It reaches 1 until the evidence holds a whole wrong row, and 0 likewise."""
        lower, upper = (betaincinv(*self._shape, (1 + side * LEVEL) / 2) for side in (-1, 1))
        right, wrong = self.estimate * self.evidence, (1 - self.estimate) * self.evidence
        return np.where(right < 1, 0, lower), np.where(wrong < 1, 1, upper)

    def worse_than_chance(self) -> Array:
        below = self.estimate < self.chance - 0.01  # A source that never varies is at chance.
        return below & (betainc(*self._shape, self.chance) > _SURE_ENOUGH)


def estimate_accuracy(fit: Fit, sample: Sample, reader: Reader, labels: Array) -> Accuracy:
    """The accuracy under the model's probabilities, plus its mean mistake on the labeled rows.

    Unlike a plain count of the labeled rows, this is little misled by labels on hard rows only.
    A soft source is judged by its top output.
    """
    layout, design = sample.predictor.layout, sample.design
    hard = hardened(sample.rows.matrix, layout.source)
    meaning = _meaning(sample, hard)
    mass, agreement = _tally(hard, meaning, sample.probabilities, design.share)
    balance = design.share @ sample.probabilities
    seen, surplus, unexpected = np.zeros_like(mass), np.zeros_like(mass), np.zeros_like(balance)
    known = np.flatnonzero(labels >= 0)

    def compare(block: Block, span: slice) -> tuple[Array, Array, Array]:
        surprise = -sample.predictor.probabilities(block)
        surprise[np.arange(block.n_rows), labels[known[span]]] += 1
        ones = np.ones(block.n_rows)
        return *_tally(
            hardened(block.matrix(), layout.source), meaning, surprise, ones
        ), ones @ surprise

    for sums in reader.map(compare, known):
        for total, part in zip((seen, surplus, unexpected), sums, strict=True):
            total += part
    balance += unexpected / (len(known) + _GUESS_ROWS)
    by_luck = mass * (meaning @ balance)
    mass, agreement, by_luck, seen, surplus = (
        np.bincount(layout.source, sums)[OWN] for sums in (mass, agreement, by_luck, seen, surplus)
    )
    mass = np.maximum(mass, 1e-300)
    worth = _worth(fit)  # The labels here may be those of the fit, so they do not simply add.
    evidence = np.maximum(worth, np.minimum(worth, _GUESS_ROWS) + seen)
    estimate = np.clip(agreement / mass + surplus / evidence, 0, 1)
    labeled = np.maximum(seen, fit.n_seen).round().astype(np.int64)
    return Accuracy(estimate, evidence, np.clip(by_luck / mass, 0, 1), labeled)


def _worth(fit: Fit) -> Array:
    """For each source, how many labeled rows the model's own estimate is worth.

    The labels of the fit count, but the probabilities need meet a source's statistics only within
    its intervals, so wide ones leave less. The convex predictor need not meet them at all, and an
    interval on a risk says too little of the accuracy.
    """
    intervals, layout = fit.intervals, fit.predictor.layout
    if fit.predictor.link != "softmax" or (intervals.output < 0).any():
        return np.full(layout.n_sources, _GUESS_ROWS)
    widest = np.zeros(layout.n_sources + N_SHARED)
    np.maximum.at(widest, intervals.source, intervals.upper - intervals.lower)
    outputs = np.bincount(fit.cells.source, fit.mass > 0)[OWN]
    pinned = (coverage(fit) / np.maximum(widest[OWN] * outputs, 1e-100)) ** 2
    return np.clip(pinned, 1, _GUESS_ROWS + fit.n_seen)


def _tally(matrix: Sparse, meaning: Sparse, labeling: Array, weights: Array) -> tuple[Array, Array]:
    """Weighted sums over the rows: of each column, and of how well it fits the labeling."""
    if meaning.shape[0] * meaning.shape[1] <= FULL_GRID:
        agreement = meaning.multiply(matrix.T @ (labeling * weights[:, None])).sum(axis=1)
    else:
        entries = matrix.tocoo()
        meant = meaning[entries.col].tocoo()
        rows, columns = entries.row[meant.row], entries.col[meant.row]
        fits = entries.data[meant.row] * meant.data * labeling[rows, meant.col] * weights[rows]
        agreement = np.bincount(columns, fits, meaning.shape[0])
    return weights @ matrix, agreement


def _meaning(sample: Sample, hard: Sparse) -> Sparse:
    """The layout's, but an output of a source that means nothing names its likeliest class."""
    layout = sample.predictor.layout
    blank = np.flatnonzero(~has_meaning(layout)[layout.source[OWN]])
    joint = hard[:, blank].T @ (sample.probabilities * sample.design.share[:, None])
    entries = np.ones(len(blank)), (blank, joint.argmax(axis=1))
    return layout.meaning + sp.csr_array(entries, shape=layout.meaning.shape)
