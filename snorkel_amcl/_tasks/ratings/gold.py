"""What gold labels change: the leniency that all the raters share, and then the weights."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from ..._data.columns import CONSTANT
from ..._data.design import Design
from ..._estimate.correction import correct_rows
from ..._estimate.directions import OnCells, Tables
from ..._inputs.picked import Picked
from ..._utils.arrays import Array, softmax
from .stack import Stack

# The prior standard deviations of what labels may change. tools/fit_ratings.py fits them.
SPREADS_FILE = Path(__file__).with_name("spreads.json")
SPREADS: dict[str, float] = json.loads(SPREADS_FILE.read_text(encoding="utf-8"))


def shift_for_labels(labeled: Design, weights: Array, spreads: dict[str, float]) -> int:
    """By how many whole steps the medians under `weights` are most probably too high.

    The prior has a spike at 0 and a normal slab. Misses follow Laplace's law with an unknown scale,
    so a label or two that are far off count as noise.
    """
    top = labeled.cells.n_classes - 1
    counts = labeled.weights * np.isin(labeled.picked, [Picked.RANDOM, Picked.VOTES])
    counts = counts * (labeled.silent == 0)
    medians = (softmax(labeled.spread(weights)).cumsum(axis=1) < 0.5).sum(axis=1)
    shifts, implied = _shifts(top)
    misses = np.array([counts @ np.abs(medians - each[labeled.labels]) for each in implied])
    log_likelihood = -counts.sum() * np.log(misses + top / 4)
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
    raters, blend = stack.raters, coefficients @ stack.with_terms
    place = np.linspace(-1, 1, len(raters.steps))
    sharpness = coefficients[: len(stack.models)].sum()
    whole = np.array(
        [
            spreads["scale"] * blend,
            *(spreads["model"] * (sharpness * stack.models - blend)),
            raters.weights(0.0, spreads["tilt"] * place),
            raters.weights(0.0, spreads["bend"] * place**2),
        ]
    )
    cell = np.arange(len(blend)).reshape(-1, len(raters.steps))
    own = cell[raters.columns].ravel()
    by_rater = spreads["rater"] * blend[own], (own, raters.rater.repeat(len(raters.steps)))
    by_class = np.full(len(place), spreads["class"]), (cell[CONSTANT], raters.steps)
    shapes = (len(blend), len(raters)), (len(blend), len(place))
    basis = sp.hstack([sp.csc_array(*each) for each in zip((by_rater, by_class), shapes)])
    directions = Tables(np.array([labeled.spread(each) for each in whole])), OnCells(labeled, basis)
    of_whole, of_basis = correct_rows(labeled, labeled.spread(blend), directions)
    return blend + of_whole @ whole + basis @ of_basis
