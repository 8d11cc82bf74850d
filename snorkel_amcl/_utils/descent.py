"""Minimise a smooth convex function plus a weighted L1 norm.

This is orthant-wise L-BFGS (Andrew and Gao, ICML 2007) with a diagonal preconditioner. SciPy's
L-BFGS-B would need twice the variables, and cannot stop on a duality gap within a line search.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from .arrays import Array

Smooth = Callable[[Array], tuple[float, Array]]  # A point's value and gradient.

_MEMORY = 10
_HALVINGS = 30


@dataclass(frozen=True, eq=False)
class Iterate:
    point: Array
    value: float  # With the L1 term.
    gradient: Array  # Of the smooth term.


def descend(
    smooth: Smooth, start: Array, curvature: Array | float, penalty: Array | None = None
) -> Iterator[Iterate]:
    """Yield the start and ever better points, until the caller stops or none is found.

    `curvature` estimates the Hessian's diagonal, and `penalty` weights the L1 norm. The last
    call of `smooth` before each yield is at the point yielded.
    """

    def evaluate(point: Array) -> Iterate:
        value, gradient = smooth(point)
        return Iterate(point, value + (0 if penalty is None else penalty @ np.abs(point)), gradient)

    here = evaluate(start)
    history: deque[tuple[Array, Array, float]] = deque(maxlen=_MEMORY)
    while True:
        yield here
        slope = here.gradient if penalty is None else _steepest_slope(here, penalty)
        there = _search(evaluate, here, slope, _direction(slope, history, curvature), penalty)
        if there is None and history:
            history.clear()
            there = _search(evaluate, here, slope, -slope / curvature, penalty)
        if there is None:
            return
        step, change = there.point - here.point, there.gradient - here.gradient
        if penalty is not None:
            change *= (step != 0) | (penalty == 0)  # Learn the curvature of the free variables.
        if (bend := step @ change) > -1e-6 * (slope @ step):
            history.append((step, change, bend))
        else:  # The function is linear this way, so stride out until it bends.
            history.clear()
            curvature = curvature / 4
        here = there


def _steepest_slope(here: Iterate, penalty: Array) -> Array:
    """The subgradient of least norm."""
    at_zero = np.minimum(np.maximum(-here.gradient, -penalty), penalty)
    return here.gradient + np.where(here.point == 0, at_zero, np.copysign(penalty, here.point))


def _direction(
    slope: Array, history: deque[tuple[Array, Array, float]], curvature: Array | float
) -> Array:
    """The two-loop recursion."""
    direction, shares = -slope, []
    for step, change, bend in reversed(history):
        shares.append(step @ direction / bend)
        direction -= shares[-1] * change
    direction /= curvature
    if history:
        _, change, bend = history[-1]
        direction *= bend / (change @ (change / curvature))
    for step, change, bend in history:
        direction += (shares.pop() - change @ direction / bend) * step
    return direction


def _search(
    evaluate: Callable[[Array], Iterate],
    here: Iterate,
    slope: Array,
    direction: Array,
    penalty: Array | None,
) -> Iterate | None:
    """Backtrack until the value falls enough. A penalised variable stops at zero."""
    if penalty is not None:
        orthant = np.sign(np.where(here.point == 0, -slope, here.point))
        kinked = penalty > 0
    length = 1.0
    for _ in range(_HALVINGS):
        point = here.point + length * direction
        if penalty is not None:
            point[kinked & (point * orthant <= 0)] = 0
        promised = slope @ (point - here.point)
        if promised >= 0:
            length /= 2
            continue
        there = evaluate(point)
        gained = there.value - here.value
        if gained <= 1e-4 * promised and gained < 0:
            return there
        length *= min(max(float(promised / (2 * (promised - gained))), 0.1), 0.5)
    return None
