"""How far to widen intervals that leave no labeling."""

from __future__ import annotations

from itertools import islice

import numpy as np

from ..._utils.arrays import Array, softmax
from ..._utils.progress import tick
from ..intervals.feasible import FeasibleSet
from ..options import LpSettings
from .dual import descend_dual
from .size import suits_one_program

_MOST_TRIES, _STEPS = 20, 100
_CLOSE = 0.05  # Bisection stops this near the least amount, and adds as much again for room.
_RESIDUAL = 1e-5  # How far a labeling may miss the intervals that are never widened.


def least_widening(feasible: FeasibleSet, settings: LpSettings) -> tuple[float, Array]:
    """The amount, and a labeling that is then feasible. A large problem gets a little more."""
    if settings.solver or suits_one_program(feasible):
        from .adversary import Adversary

        return Adversary(feasible, settings).least_widening()
    return _by_bisection(feasible)


def _by_bisection(feasible: FeasibleSet) -> tuple[float, Array]:
    """Each try takes some steps on the dual, whose labeling shows an amount that is enough."""
    design, rigid = feasible.design, feasible.pliable == 0
    shares = (feasible.lower + feasible.upper)[rigid]
    shares = shares if shares.size else np.ones(design.cells.n_classes)
    inside = np.tile(shares / shares.sum(), (len(design), 1))
    least, enough, start = 0.0, feasible.miss(inside), np.zeros(len(rigid))
    for _ in range(_MOST_TRIES):
        amount = (least + enough) / 2
        for here in islice(descend_dual(feasible.widened(amount, inside), 0.0, start), _STEPS):
            tick("widening")
            if here.value < 0:  # No entropy is negative, so the set is still empty.
                break
        labeling = softmax(feasible.spread(here.point))
        misses = feasible.misses(labeling)
        if misses.max() < enough and misses[rigid].max(initial=0) <= _RESIDUAL:
            enough, inside = float(misses.max()), labeling
        if enough > (1 + _CLOSE / 2) * amount:  # Too little, or too near the least to be of use.
            least = amount
        else:
            start = here.point
        if enough <= (1 + _CLOSE) * least + _RESIDUAL:
            break
    return (1 + _CLOSE) * enough, inside
