"""What gold labels change: the panel's leniency, and then the weights by logistic regression."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, ndtr

from ..._data.columns import CONSTANT
from ..._data.design import Design
from ..._estimate.labels import CellDirections, Sample
from ..._utils.arrays import Array, Sparse, softmax, softmax_with_normaliser
from . import constants
from .factor import Factor
from .raters import Raters

# Cells, the direction that each belongs to, and how far it moves.
Family = tuple[Array, Array | int, Array | float]

_SAMPLE = 300  # Labeled rows that tell how much they all tell.


def shared_shift(factor: Factor, labeled: Design) -> float:
    """How far the truth lies above the level, in steps.

    A panel that is far off piles rows up at one end of the scale, where its miss looks smaller. So
    a large shift is measured on the other rows.
    """
    probs = softmax(labeled.operand @ factor.weights())
    weights = labeled.weights * (labeled.operand[:, factor.raters.columns].sum(axis=1) > 0)
    misses = labeled.labels - probs @ np.arange(probs.shape[1])
    shift = _posterior_mean(factor, misses, weights)
    large = _posterior_mean(factor, misses, weights * (1 - probs[:, 0 if shift > 0 else -1]))
    return large if abs(large) > max(abs(shift), constants.WRONG_CLASS) else shift


def _posterior_mean(factor: Factor, misses: Array, weights: Array) -> float:
    last = factor.raters.n_classes - 1
    n, prior = weights.sum(), constants.PRIOR_RATINGS
    mean = weights @ misses / max(n, 1e-9)
    noise = (weights @ (misses - mean) ** 2 + prior * factor.disagreement) / (n + prior)
    chances, spreads = np.array(constants.SHARED_LENIENCY).T
    signal = n * (spreads * last / 4) ** 2
    evidence = np.log(chances) - (np.log(signal + noise) + n * mean**2 / (signal + noise)) / 2
    return float(mean * softmax(evidence[None])[0] @ (signal / (signal + noise)))


def follow_the_level(factor: Factor, labeled: Design) -> bool:
    """Whether the labels more likely rise with the level than are those of other rows."""
    level = softmax(labeled.operand @ factor.hedged()) @ np.arange(factor.raters.n_classes)
    level, labels = (values - labeled.share @ values for values in (level, labeled.labels))
    spread = labeled.weights @ level**2 + 1e-9
    slope = labeled.weights @ (level * labels) / spread
    noise = (labeled.share @ labels**2 + factor.disagreement / labeled.weights.sum()) / spread
    variances = noise + np.array([0, constants.SLOPE_SPREAD**2])
    unrelated, related = -(np.log(variances) + (slope - np.arange(2)) ** 2 / variances) / 2
    return bool(related - unrelated > constants.ODDS_OF_UNRELATED)


def explains_mistakes(weights: Array, labeled: Design) -> bool:
    """Whether as many labels are right as a shared shift with normal errors would leave.

    A sample of corrections has next to none.
    """
    medians = (softmax(labeled.operand @ weights).cumsum(axis=1) < 0.5).sum(axis=1)
    misses = labeled.labels - medians
    mean = labeled.share @ misses
    spread = np.sqrt(labeled.share @ (misses - mean) ** 2) + 1e-9
    right = (ndtr((0.5 - mean) / spread) - ndtr((-0.5 - mean) / spread)) * labeled.weights.sum()
    return bool(labeled.weights @ (misses == 0) >= right / 2 - np.sqrt(right) / 2 - 0.5)


def log_likelihood(weights: Array, labeled: Design) -> float:
    """Of the labels, under (used columns, classes) weights."""
    probs = softmax(labeled.operand @ weights)[np.arange(len(labeled)), labeled.labels]
    return float(labeled.weights @ np.log(probs + 0.01 / weights.shape[1]))


def corrected(raters: Raters, weights: Array, sample: Sample) -> Array:
    """The weights, moved first as a whole and then rater by rater, each if the labels ask."""
    for families in (_of_the_panel, _of_each_rater):
        weights = _moved(weights, _basis(families(raters, weights), weights.size), sample)
    return weights


def _moved(weights: Array, basis: Sparse, sample: Sample) -> Array:
    """The weights plus `basis` times the likeliest point under a standard normal prior."""
    rows, centre = sample.rows, weights.ravel()
    point = sample.posterior_mode(rows.spread(centre), CellDirections(rows, basis))
    move = basis @ point

    def fit(weights: Array) -> float:
        logits = rows.spread(weights)
        on_targets = (logits * sample.targets).sum(axis=1)
        return rows.weights @ (on_targets - softmax_with_normaliser(logits)[1])

    # Laplace's approximation gives the odds that the weights needed to move at all.
    gain = fit(centre + move) - fit(centre) - point @ point / 2
    cost = np.log1p(_information(rows, centre + move, basis)).sum() / 2
    return (centre + move * expit(constants.ODDS_OF_MOVING + gain - cost)).reshape(weights.shape)


def _information(labeled: Design, weights: Array, basis: Sparse) -> Array:
    """The diagonal of the labels' Fisher information on the directions, from a sample of them."""
    some = labeled.take(np.arange(0, len(labeled), 1 + len(labeled) // _SAMPLE))
    probs = softmax(some.spread(weights))
    moves = some.by_cell @ basis  # (rows x classes, directions)
    averaging = probs.ravel(), np.arange(probs.size), np.arange(0, probs.size + 1, probs.shape[1])
    mean = sp.csr_array(averaging)
    variances = mean @ moves.power(2) - (mean @ moves).power(2)
    return np.maximum(some.share @ variances, 0) * labeled.weights.sum()


def _of_the_panel(raters: Raters, weights: Array) -> list[Family]:
    cell = np.arange(weights.size).reshape(weights.shape)
    centred = weights - weights.mean(axis=1, keepdims=True)
    said, votes = centred[raters.columns], raters.novelty * raters.n_ratings
    ratings = raters.rows.mass[raters.columns] * raters.rows.size
    strength = np.bincount(raters.rater, ratings * said.std(axis=1)) / votes + 1e-3

    def contrast(trait: Array) -> Array:
        """Raters with more of the trait gain weight, and those with less lose it."""
        return (np.log(trait) - np.average(np.log(trait), weights=votes))[raters.rater, None] * said

    return [
        (cell[raters.columns], 0, constants.OVERALL * said),
        (cell[CONSTANT], np.arange(raters.n_classes), constants.CLASS),
        (cell[CONSTANT], 0, constants.TILT * raters.grades),
        (cell[raters.columns], 0, constants.BY_STRENGTH * contrast(strength)),
        (cell[raters.columns], 0, constants.BY_VOLUME * contrast(raters.n_ratings + 1)),
    ]


def _of_each_rater(raters: Raters, weights: Array) -> list[Family]:
    own, rater = (
        np.arange(weights.size).reshape(weights.shape)[raters.columns],
        raters.rater[:, None],
    )
    said = weights[raters.columns] - weights[raters.columns].mean(axis=1, keepdims=True)
    per_row = max(raters.novelty @ raters.n_ratings / raters.counts.sum(), 1)
    return [
        (own, rater, constants.RATER * said),
        (own, own, constants.CELL * np.sqrt(raters.novelty[rater] / per_row)),
    ]


def _basis(families: list[Family], n_cells: int) -> Sparse:
    """(cells, directions), with the families side by side."""
    blocks = []
    for family in families:
        cells, direction, size = (part.ravel() for part in np.broadcast_arrays(*family))
        blocks.append(sp.csr_array((size, (cells, direction)), (n_cells, direction.max() + 1)))
    return sp.hstack(blocks, format="csr")
