"""The smooth dual of the game between the softmax predictor and constraints on the cells.

Risks and accuracies are linear in the cells' statistics, so it covers them too.

    min over W of   E logsumexp(log q + columns @ W) - <centre, W> + <radius, |W|>

At any W this is at least the predictor's worst regret against the reference q, and the game's value
is at least minus the KL divergence of any feasible labeling from q. The two meet at the optimum.
With no reference, log q is 0: the regret is the log loss, and the lower bound is the entropy.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

from ..._utils.arrays import Array, entropy, softmax, softmax_with_normaliser
from ..._utils.descent import Iterate, descend
from ..intervals.feasible import FeasibleSet
from .solution import Bounds, Infeasible, Solution

_MAX_STEPS = 2000


def solve_dual(feasible: FeasibleSet, tol: float, max_iter: int | None) -> Solution:
    """Find the weights on the cells."""
    offset = 0.0 if feasible.reference is None else feasible.reference
    start, floor = np.zeros(len(feasible.intervals)), _Floor(feasible, tol)
    bounds = Bounds(feasible.on_cells(start), "dual", feasible.least_value)
    steps = descend_dual(feasible, offset, start)
    for here in itertools.islice(steps, (max_iter or _MAX_STEPS) + 1):
        if here.value < feasible.least_value - 1e-9:  # The intervals contradict each other.
            raise Infeasible
        if bounds.record(feasible.on_cells(here.point), here.value, floor.at(here)) <= tol:
            break
    else:
        if feasible.inside is None and max_iter is None:
            raise Infeasible
    return bounds.solution()


def descend_dual(feasible: FeasibleSet, offset: Array | float, start: Array) -> Iterator[Iterate]:
    """Ever better multipliers, for logits that are added to `offset`."""
    design, centre = feasible.design, (feasible.upper + feasible.lower) / 2

    def smooth(multipliers: Array) -> tuple[float, Array]:
        probs, normaliser = softmax_with_normaliser(feasible.spread(multipliers) + offset)
        return design.share @ normaliser - centre @ multipliers, feasible.measure(probs) - centre

    near = feasible.inside
    if near is None or np.ndim(offset):
        near = softmax(np.zeros((len(design), design.cells.n_classes)) + offset)
    # All of a row's columns move its logits at once.
    curvature = feasible.curvature(near, 1e-6) * design.mass.sum()
    return descend(smooth, start, curvature, feasible.upper - centre)


class _Floor:
    """Lower bounds on the value, from the predictor's own labeling.

    That labeling is mixed with one that is known to be feasible, as far as it takes to bring it
    within the intervals. Entropy is concave, so the mixture's is at least the mixed entropies.
    No iterate meets an equality exactly, so a residual up to tol/10 of a statistic's size is let
    pass, and charged at its multiplier.
    """

    def __init__(self, feasible: FeasibleSet, tol: float) -> None:
        centre = (feasible.upper + feasible.lower) / 2
        self.radius = feasible.upper - centre
        self.leeway = feasible.scale * tol / 10 + 1e-14
        self.inside = feasible.inside
        if self.inside is not None:
            self.offset = feasible.measure(self.inside) - centre
            self.entropy = float(feasible.design.share @ entropy(self.inside))
            if feasible.reference is not None:  # Then it is the entropy relative to that.
                self.entropy += feasible.mean(self.inside, feasible.reference)

    def at(self, here: Iterate) -> float:
        size, excess = np.abs(here.point), np.abs(here.gradient) - self.radius
        own = here.value - self.radius @ size - here.point @ here.gradient
        own -= size @ np.minimum(np.maximum(excess, 0), self.leeway)
        outside = np.flatnonzero(excess > self.leeway)
        if self.inside is None:
            return -np.inf if outside.size else own
        if not outside.size:
            return max(own, self.entropy)
        distance = np.abs(here.gradient[outside] - self.offset[outside])
        mixed = min(((excess - self.leeway)[outside] / (distance + 1e-300)).max(), 1.0)
        return max((1 - mixed) * own + mixed * self.entropy, self.entropy)
