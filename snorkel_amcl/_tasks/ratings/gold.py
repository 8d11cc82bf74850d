"""What gold labels change: the leniency that all the raters share, and then the weights."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from ..._data.columns import CONSTANT
from ..._data.design import Design
from ..._estimate.correction import Likelihood, correct
from ..._estimate.directions import OnCells, Tables
from ..._inputs.picked import Picked
from ..._utils.arrays import Array, softmax
from .stack import Stack

# The prior standard deviations of what labels may change. tools/fit_ratings.py fits them.
SPREADS_FILE = Path(__file__).with_name("spreads.json")
SPREADS: dict[str, float] = json.loads(SPREADS_FILE.read_text(encoding="utf-8"))

_STRAY = 0.02  # The share of gold labels that have nothing to do with the ratings.
_USUAL_LABELS = 50  # The number of labels at which the spreads hold as they are.
_MOST_LABELS = 100  # That the spreads are fitted on. They grow no further.
_LEAST_VARIANCE = 0.01  # On a scale from -1 to 1. It limits the tilt where the raters all agree.


def shift_for_labels(labeled: Design, weights: Array, spreads: dict[str, float]) -> int:
    """By how many whole steps the medians under `weights` are most probably too high.

    The prior has a spike at 0 and a normal slab. Misses follow Laplace's law with an unknown scale,
    so a label or two that are far off count as noise.
    """
    top = labeled.cells.n_classes - 1
    counts = labeled.weights * np.isin(labeled.picked, [Picked.RANDOM, Picked.VOTES])
    counts = counts * (labeled.silent == 0)
    medians = _medians(softmax(labeled.spread(weights)))
    shifts, implied = _shifts(top)
    misses = np.array([counts @ np.abs(medians - each[labeled.labels]) for each in implied])
    log_likelihood = -counts.sum() * np.log(misses + top / 4)  # With one made-up miss.
    log_slab = np.log(spreads["odds of a shift"]) - (shifts / (top * spreads["shift"])) ** 2 / 2
    return int(shifts[np.argmax(log_likelihood + log_slab * (shifts != 0))])


def shift_for_balance(stack: Stack, balance: Array) -> int:
    """The shift under which classes with these shares come nearest to the raters' mean level."""
    level = np.average(stack.factor.levels()[:, 0], weights=stack.raters.counts)
    shifts, implied = _shifts(len(balance) - 1)
    return int(shifts[np.argmin(np.abs(implied @ balance - level))])


def _shifts(top: int) -> tuple[Array, Array]:
    """Every shift, smallest first, and the (shifts, classes) rating that each class then gets."""
    shifts = np.array(sorted(range(-top, top + 1), key=abs))
    return shifts, (np.arange(top + 1) + shifts[:, None]).clip(0, top)


def corrected(
    stack: Stack, coefficients: Array, labeled: Design, spreads: dict[str, float]
) -> Array:
    """The blend's weights, corrected as a whole, by class and by rater."""
    raters, steps, blend = stack.raters, stack.raters.steps, coefficients @ stack.models
    probs, place = softmax(raters.rows.spread(blend)), np.linspace(-1, 1, len(steps))
    # A tilt moves a row's mean in proportion to its variance, so it is divided by the usual one.
    variance = raters.rows.share @ (probs @ place**2 - (probs @ place) ** 2) + _LEAST_VARIANCE
    whole = np.array(
        [
            spreads["scale"] * blend,
            *(spreads["model"] * (coefficients.sum() * stack.models - blend)),
            raters.weights(0.0, spreads["tilt"] * place / variance),
            raters.weights(0.0, spreads["bend"] * place**2 / variance),
        ]
    )
    cell = np.arange(len(blend)).reshape(-1, len(steps))
    own, rater = cell[raters.columns].ravel(), raters.rater.repeat(len(steps))
    by_rater = sp.csc_array((blend[own], (own, rater)), (len(blend), len(raters)))
    by_class = sp.eye_array(len(blend), len(steps), k=-cell[CONSTANT, 0])
    basis = sp.hstack([spreads["rater"] * by_rater, spreads["class"] * by_class], format="csc")

    # A heavy-tailed prior acts like a normal one that widens as the labels mount.
    width = (min(labeled.weights.sum(), _MOST_LABELS) / _USUAL_LABELS) ** spreads["growth"]
    whole, basis = width * whole, width * basis
    directions = Tables(np.array([labeled.spread(each) for each in whole])), OnCells(labeled, basis)
    logits, likelihood = labeled.spread(blend), _with_stray_labels(labeled)
    medians = np.eye(len(steps))[_medians(softmax(logits))]
    of_whole, of_basis = correct(likelihood, logits, directions, labeled.picked, [medians])
    return blend + of_whole @ whole + basis @ of_basis


def _with_stray_labels(labeled: Design) -> Likelihood:
    """The softmax likelihood, but a few labels fall anywhere, so one far off has no pull."""
    gold, weights = labeled.gold(), labeled.weights

    def likelihood(logits: Array) -> tuple[float, Array]:
        probs = softmax(logits)
        modelled = (1 - _STRAY) * (probs * gold).sum(axis=1)
        chance = modelled + _STRAY / gold.shape[1]
        return -weights @ np.log(chance), (weights * modelled / chance)[:, None] * (probs - gold)

    return likelihood


def _medians(probs: Array) -> Array:
    return (probs.cumsum(axis=1) < 0.5).sum(axis=1)
