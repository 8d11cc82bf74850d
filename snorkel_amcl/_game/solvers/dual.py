"""The smooth dual of the game between the softmax predictor and constraints on the cells.

Risks and accuracies are linear in the cells' statistics, so it covers them too.

    min over W of   E logsumexp(log q + columns @ W) - <centre, W> + <radius, |W|>

At any W this is at least the predictor's worst regret against the estimate q, and the game's value
is at least minus the KL divergence of any feasible labeling from q. The two meet at the optimum.
With no estimate, log q is 0: the regret is the log loss, and the lower bound is the entropy.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..._utils.arrays import Array, entropy, softmax, softmax_with_normaliser
from ..intervals.feasible import FeasibleSet
from .descent import Iterate, descend
from .solution import Bounds, Infeasible, Solution

_MAX_STEPS = 2000


def solve_dual(feasible: FeasibleSet, tol: float, max_iter: int | None) -> Solution:
    """Find the weights on the cells."""
    start, inside = np.zeros(len(feasible.intervals)), feasible.inside
    if inside is not None and inside is feasible.estimate:  # It is its own nearest labeling.
        return Solution(feasible.on_cells(start), 0.0, 0.0, ())
    known = feasible.least_value
    if inside is not None:
        known = feasible.design.share @ entropy(inside) + feasible.mean(
            inside, feasible.log_estimate
        )
    bounds = Bounds(feasible.on_cells(start), "dual", known)

    def is_done(here: Iterate) -> bool:
        if here.value < feasible.least_value - 1e-9:  # The intervals contradict each other.
            raise Infeasible
        # Minus the divergence of the predictor's own labeling. It is concave in the labeling, so
        # that of a mixture with `inside` is at least the mixture of the two values.
        own = here.value - feasible.radius @ np.abs(here.point) - here.gradient @ here.point
        mixed, charge = feasible.repair(here.gradient + feasible.centre, here.point, tol)
        lower = own + mixed * (known - own) - charge
        return bounds.record(feasible.on_cells(here.point), here.value, lower) <= tol

    descend_dual(feasible, start, max_iter or _MAX_STEPS, is_done)
    if bounds.gaps[-1] > tol and inside is None and max_iter is None:
        raise Infeasible
    return bounds.solution()


def descend_dual(
    feasible: FeasibleSet, start: Array, max_steps: int, is_done: Callable[[Iterate], bool]
) -> Array:
    """Better multipliers than `start`."""
    design, centre = feasible.design, feasible.centre

    def smooth(multipliers: Array) -> tuple[float, Array]:
        logits = feasible.spread(multipliers) + feasible.log_estimate
        probs, normaliser = softmax_with_normaliser(logits)
        return design.share @ normaliser - centre @ multipliers, feasible.measure(probs) - centre

    near = feasible.inside
    if near is None or feasible.estimate is not None:
        near = softmax(feasible.log_estimate)
    # All of a row's columns move its logits at once.
    curvature = feasible.curvature(near, 1e-6) * design.mass.sum()
    return descend(smooth, feasible.radius, start, curvature, max_steps, is_done)
