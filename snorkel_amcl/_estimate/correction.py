"""The correction by gold labels: a regression whose Gaussian prior is centred on the estimate.

Rows that were picked at random, or by their votes, follow the model as it is. Rows that were
picked by their labels are a case-control sample: the log of each outcome's chance to be picked is
added to its logit (Prentice and Pyke, 1979). Those offsets are fitted too, and then left out.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import expit

from .._data.design import Design
from .._inputs.picked import Picked
from .._utils.arrays import Array, softmax_with_normaliser
from .directions import Columns, Directions, Tables
from .optimiser import minimise

# From a table of logits to the labels' negative log likelihood and its gradient.
Likelihood = Callable[[Array], tuple[float, Array]]

_OFFSET_SPREAD = 20.0  # The standard deviation of an offset, of which nothing is known.
_TIE = 1e-9


def softmax_likelihood(gold: Array, weights: Array) -> Likelihood:
    """Each row has one class. `gold` is (rows, classes), with rows that sum to 1."""

    def likelihood(logits: Array) -> tuple[float, Array]:
        probs, normaliser = softmax_with_normaliser(logits)
        losses = normaliser - np.einsum("rc,rc->r", logits, gold)
        return weights @ losses, weights[:, None] * (probs - gold)

    return likelihood


def bernoulli_likelihood(gold: Array, weights: Array) -> Likelihood:
    """Each entry of `gold` is 0 or 1. `weights` has its shape, and is 0 where it is unknown."""

    def likelihood(logits: Array) -> tuple[float, Array]:
        losses = np.logaddexp(0, logits) - gold * logits
        return float(np.vdot(weights, losses)), weights * (expit(logits) - gold)

    return likelihood


def correct(
    likelihood: Likelihood,
    logits: Array,
    directions: Sequence[Directions],
    picked: Array,
    guesses: Sequence[Array],
    max_steps: int = 100,
) -> list[Array]:
    """The posterior mode: one point for each of the `directions`.

    `logits` is the label-free estimate on the labeled rows, and `picked` is each row's code from
    `resolve_picked`. Each of the `guesses` has the shape of `logits`, and marks the outcomes that
    were predicted by a model whose mistakes the user may have picked.
    """
    blocks = [*directions, *_offsets(picked, guesses)]
    # A label's variance is half its expected absolute residual.
    variances = np.abs(likelihood(logits)[1]) / 2
    curvatures = [1 + block.curvature(variances) for block in blocks]
    ends = np.cumsum([curvature.size for curvature in curvatures])
    places = [slice(end - each.size, end) for end, each in zip(ends, curvatures, strict=True)]

    def split(point: Array) -> list[Array]:
        return [point[at].reshape(each.shape) for at, each in zip(places, curvatures, strict=True)]

    def objective(point: Array) -> tuple[float, Array]:
        moves = (block.times(part) for block, part in zip(blocks, split(point), strict=True))
        loss, slopes = likelihood(sum(moves, logits))
        gradient = np.concatenate([block.total(slopes) for block in blocks], axis=None)
        return loss + point @ point / 2, gradient + point

    curvature = np.concatenate(curvatures, axis=None)
    mode = minimise(objective, np.zeros(ends[-1]), curvature, max_steps=max_steps)
    return split(mode)[: len(directions)]


def correct_rows(labeled: Design, logits: Array, directions: Sequence[Directions]) -> list[Array]:
    """`correct` for rows with one class each. Mistakes are the estimate's or a majority vote's."""
    guesses = [top_classes(logits), top_classes(labeled.spread(labeled.cells.meaning))]
    likelihood = softmax_likelihood(labeled.gold(), labeled.weights)
    return correct(likelihood, logits, directions, labeled.picked, guesses)


def top_classes(scores: Array) -> Array:
    """(rows, classes): 1 on each row's highest score, shared on a tie."""
    top = scores >= scores.max(axis=1, keepdims=True) - _TIE
    return top / top.sum(axis=1, keepdims=True)


def _offsets(picked: Array, guesses: Sequence[Array]) -> list[Directions]:
    """Offsets by class for rows picked by class. Mistakes have their own, and one on each guess."""
    by_class, mistakes = (
        _OFFSET_SPREAD * (picked == way)[:, None] for way in (Picked.CLASS, Picked.MISTAKES)
    )
    offsets: list[Directions] = [Columns(rows) for rows in (by_class, mistakes) if rows.any()]
    if mistakes.any():
        offsets.append(Tables(mistakes * np.array(guesses)))
    return offsets
