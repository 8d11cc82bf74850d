"""Minimise a smooth function plus a weighted L1 norm, which every dual of the game is."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._estimate.optimiser import Objective, minimise
from ..._utils.arrays import Array


class Iterate(NamedTuple):
    point: Array
    value: float  # With the L1 term.
    gradient: Array  # Of the smooth term.


def descend(
    smooth: Objective,
    penalty: Array,
    start: Array,
    curvature: Array,
    max_steps: int,
    is_done: Callable[[Iterate], bool] = lambda _: False,
) -> Array:
    """The last point. `is_done` sees the start and each step, and may end the search.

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
