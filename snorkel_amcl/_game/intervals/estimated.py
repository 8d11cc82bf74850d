"""Intervals around the pilot's statistics. They are always feasible, and carry no guarantee."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._data.columns import CONSTANT
from ..._data.design import Cells, Design
from ..._estimate import fit_estimate
from ..._estimate.balance import meet_exactly
from ..._utils.arrays import Array, softmax

_WIDTH = 0.02  # The radius, in standard errors.
_VOTES_WORTH = 8  # In labels: what the votes alone tell of a column, or of the class shares.
_LEAST_VARIANCE = 1e-6  # Keeps every interval open.
_LARGE_WORK = 1e6  # Products in one step of the dual.
_LARGE_GAP = 8e-4  # Just under the default `tol`.


@dataclass(frozen=True, eq=False)
class Estimated:
    labeling: Array  # The pilot's guess on the design's rows.
    centre: Array  # Its statistic on each cell.
    radius: Array
    weights: Array  # On the cells: a linear predictor near the pilot, for a solver to start from.


def estimate(
    design: Design,
    labeled: Design,
    balance: Array | None,
    loose_labels: Array,
    prior: Array,
) -> Estimated:
    """Estimate each cell's statistic.

    `design` pools the labeled and the unlabeled rows. With a `balance`, the labeling has exactly
    those class shares. `loose_labels` counts the labels of each class that came without votes.
    With no labeled rows and no balance, rows with no vote are given the `prior`.
    """
    cells, pilot = design.cells, fit_estimate(design, balance).learn(labeled)
    n_labels = labeled.mass * labeled.weights.sum()
    worth = _VOTES_WORTH + n_labels + pilot.trust * design.column_sizes
    silence_is_prior = balance is None and not len(labeled)
    if balance is None and loose_labels.any():
        # Silent rows take their part of the shares first, or the voted ones would be pushed for it.
        pilot = pilot.with_silent_prior(prior) if silence_is_prior else pilot
        pilot = pilot.with_class_counts(loose_labels)
        worth[CONSTANT] += loose_labels.sum()
    if silence_is_prior:
        pilot = pilot.with_silent_prior(prior)

    labeling = softmax(pilot.logits(design))
    if balance is not None:
        labeling = meet_exactly(design, labeling, balance)
    centre, mass = design.measure(labeling), design.mass[cells.column]
    doubt = design.measure(labeling * (1 - labeling))
    variance = mass * np.maximum(doubt, _LEAST_VARIANCE * mass)
    radius = _WIDTH * np.sqrt(variance / worth[cells.column])
    weights = _least_norm(cells, pilot.weights)
    return Estimated(labeling, centre, _affordable(design, radius, weights), weights)


def _affordable(design: Design, radius: Array, weights: Array) -> Array:
    """Narrow a large problem's intervals until the pilot is all but the minimax predictor.

    The pilot's duality gap is the sum of radius x |weight|. Closing a wide one takes hundreds of
    steps there, and improves no label.
    """
    work = (design.matrix.nnz + len(design)) * design.cells.n_classes
    allowed = _LARGE_GAP * max(_LARGE_WORK / work, 1) ** 2
    return radius * (allowed / max(float(radius @ np.abs(weights)), allowed))


def _least_norm(cells: Cells, weights: Array) -> Array:
    """The same predictor with each column's median taken off, as the radii's penalty prefers."""
    if not cells.full:
        return weights
    table = cells.table(weights)
    ordered = np.sort(table, axis=1)
    middle = (ordered[:, cells.n_classes // 2] + ordered[:, (cells.n_classes - 1) // 2]) / 2
    return (table - middle[:, None]).ravel()
