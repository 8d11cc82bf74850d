"""Widen intervals that leave no labeling."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ..._utils.arrays import Array, softmax
from ..._utils.progress import tick
from ...errors import WidenedIntervalsWarning, warn
from ..intervals.feasible import FeasibleSet
from ..options import Options
from .dual import descend_dual

_NOTICEABLE = 1e-6  # A smaller widening is the solvers' rounding.
_MOST_WORK = 5e7  # In coefficients x sqrt(variables), of which an LP solver does 1e7 a second.
_MOST_TRIES, _STEPS = 20, 100
_CLOSE = 0.05  # Bisection stops this near the least amount, and adds as much again for room.
_RESIDUAL = 1e-5  # How far a labeling may miss the intervals that are never widened.


def widened(feasible: FeasibleSet, options: Options) -> FeasibleSet:
    """The set with a labeling `inside`, and as much wider as that takes."""
    if feasible.inside is not None:
        return feasible
    design, n_classes = feasible.design, feasible.design.cells.n_classes
    work = design.matrix.nnz * n_classes * math.sqrt(len(design) * n_classes)
    if options.by_lp or options.lp_solver or work <= _MOST_WORK:
        from .programs import Adversary

        amount, inside = Adversary(feasible, options).least_widening()
    else:
        amount, inside = _by_bisection(replace(feasible, estimate=None))
    if amount > _NOTICEABLE:
        warn(
            WidenedIntervalsWarning(
                f"No labeling respects the intervals, so each was widened by {amount:.3g}, about "
                "the least that leaves one. Use wider intervals, or say in picked= which labels "
                "are no random sample."
            )
        )
    return feasible.widened(amount, inside)


def _by_bisection(feasible: FeasibleSet) -> tuple[float, Array]:
    """Each try takes some steps on the dual, whose labeling shows an amount that is enough."""
    design, start = feasible.design, np.zeros(len(feasible.intervals))
    rigid = ~np.broadcast_to(feasible.pliable, start.shape)
    shares = feasible.centre[rigid] if rigid.any() else np.ones(design.cells.n_classes)
    inside = np.tile(shares / shares.sum(), (len(design), 1))
    least, enough = 0.0, feasible.miss(inside)
    for _ in range(_MOST_TRIES):
        amount = (least + enough) / 2
        tick("widening")
        # No entropy is negative, so a negative value shows that the set is still empty.
        wider = feasible.widened(amount, inside)
        multipliers = descend_dual(wider, start, _STEPS, lambda here: here.value < 0)
        labeling = softmax(feasible.spread(multipliers))
        misses = feasible.misses(labeling)
        if misses.max() < enough and misses[rigid].max(initial=0) <= _RESIDUAL:
            enough, inside = float(misses.max()), labeling
        if enough > (1 + _CLOSE / 2) * amount:  # Too little, or too near the least to be of use.
            least = amount
        else:
            start = multipliers
        if enough <= (1 + _CLOSE) * least + _RESIDUAL:
            break
    return (1 + _CLOSE) * enough, inside
