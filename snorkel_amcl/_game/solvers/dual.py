"""The smooth dual of the game between the softmax predictor and constraints on the cells.

Risks and accuracies are linear in the cells' statistics, so it covers them too.

    min over W of   E logsumexp(log q + columns @ W) - <centre, W> + <radius, |W|>

At any W this is at least the predictor's worst regret against the estimate q, and the game's value
is at least minus the KL divergence of any feasible labeling from q. The two meet at the optimum.
With no estimate, log q is 0: the regret is the log loss, and the lower bound is the entropy.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._estimate.optimiser import Objective, minimise
from ..._utils.arrays import Array, entropy, softmax, softmax_with_normaliser
from ..intervals.feasible import FeasibleSet
from .solution import Bounds, Solution

_MAX_STEPS = 2000


class Infeasible(Exception):
    """The dual found no feasible labeling. The caller widens the intervals."""


class Iterate(NamedTuple):
    point: Array
    value: float  # With the L1 term.
    gradient: Array  # Of the smooth term.


def solve_dual(feasible: FeasibleSet, tol: float, max_iter: int | None) -> Solution:
    """Find the weights on the cells."""
    start, inside = np.zeros(len(feasible.intervals)), feasible.inside
    if inside is not None and inside is feasible.estimate:  # It is its own nearest labeling.
        return Solution(feasible.on_cells(start), 0.0, 0.0, ())
    known = feasible.least_value
    if inside is not None:
        known = float(feasible.design.share @ entropy(inside))
        known += feasible.mean(inside, feasible.log_estimate)
    bounds, found = Bounds(feasible.on_cells(start), "dual", known), inside is not None

    def is_done(here: Iterate) -> bool:
        nonlocal found
        if here.value < feasible.least_value - 1e-9:  # The intervals contradict each other.
            raise Infeasible
        # Minus the divergence of the predictor's own labeling. It is concave in the labeling, so
        # that of a mixture with `inside` is at least the mixture of the two values.
        own = here.value - feasible.radius @ np.abs(here.point) - here.gradient @ here.point
        mixed, charge = feasible.repair(here.gradient + feasible.centre, here.point, tol)
        found |= charge < np.inf  # Until a labeling is found, a small gap proves nothing.
        lower = own + mixed * (known - own) - charge
        return bounds.record(feasible.on_cells(here.point), here.value, lower) <= tol and found

    descend_dual(feasible, start, max_iter or _MAX_STEPS, is_done)
    if inside is None and max_iter is None and (not found or bounds.gaps[-1] > tol):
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


def descend(
    smooth: Objective,
    penalty: Array,
    start: Array,
    curvature: Array,
    max_steps: int,
    is_done: Callable[[Iterate], bool] = lambda _: False,
) -> Array:
    """Minimise a smooth function plus an L1 norm. `is_done` sees each point, and may end it.

    Each penalised variable is the difference of two that are not negative. The L1 norm is linear
    in those, so the problem is smooth, with bounds.
    """
    size, split = len(start), np.flatnonzero(penalty > 0)

    def joined(halves: Array) -> Array:
        point = halves[:size].copy()
        point[split] -= halves[size:]
        return point

    def evaluate(point: Array) -> Iterate:
        value, gradient = smooth(point)
        return Iterate(point, value + penalty @ np.abs(point), gradient)

    here = evaluate(start)
    if is_done(here):
        return start

    def objective(halves: Array) -> tuple[float, Array]:
        nonlocal here
        here = evaluate(joined(halves))
        overlap = np.minimum(halves[split], halves[size:])
        slopes = np.append(penalty + here.gradient, (penalty - here.gradient)[split])
        return here.value + 2 * penalty[split] @ overlap, slopes

    def after_step(halves: Array) -> None:
        if is_done(here):  # A step ends at the point that was evaluated last.
            raise StopIteration

    lower = np.append(np.where(penalty > 0, 0, -np.inf), np.zeros(len(split)))
    halves = minimise(
        objective,
        np.maximum(np.append(start, -start[split]), lower),
        np.append(curvature, curvature[split]),
        tolerance=0,
        max_steps=max_steps,
        lower=lower,
        callback=after_step,
    )
    return joined(halves)
