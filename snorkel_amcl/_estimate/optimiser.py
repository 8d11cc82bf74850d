"""The optimiser of every estimate: SciPy's L-BFGS-B, with a diagonal preconditioner."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .._utils.arrays import Array
from .._utils.progress import tick

Objective = Callable[[Array], tuple[float, Array]]  # A point's value and gradient.


def minimise(
    objective: Objective,
    start: Array,
    curvature: Array | float = 1.0,
    *,
    tolerance: float = 1e-2,
    max_steps: int = 100,
    lower: Array | None = None,
    callback: Callable[[Array], None] | None = None,
) -> Array:
    """The minimum of a smooth function, or the best point after `max_steps`.

    `curvature` estimates the Hessian's diagonal. The search ends when no entry of the gradient
    exceeds `tolerance * sqrt(curvature)`. For a negative log posterior, `tolerance` is therefore
    in standard deviations. `lower` bounds the point from below, with -inf where it is free.
    `callback` gets the point after each step, and may raise StopIteration to end the search.
    """
    from scipy.optimize import Bounds, minimize  # Few fits need it, and it is slow to import.

    scale = 1 / np.sqrt(curvature)

    def rescaled(step: Array) -> tuple[float, Array]:
        tick("estimating")
        value, gradient = objective(start + scale * step)
        return float(value), scale * gradient

    found = minimize(
        rescaled,
        np.zeros(len(start)),
        jac=True,
        method="L-BFGS-B",
        bounds=None if lower is None else Bounds((lower - start) / scale),
        callback=None if callback is None else lambda step: callback(start + scale * step),
        options={"gtol": tolerance, "ftol": 0.0, "maxiter": max_steps},
    )
    return start + scale * found.x
