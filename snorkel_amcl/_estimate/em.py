"""Expectation maximisation (Dempster, Laird and Rubin, 1977), for every task's models."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from .._utils.arrays import Array
from .._utils.progress import tick

Parameters = TypeVar("Parameters")


def run_em(
    posterior: Array,
    maximise: Callable[[Array], Parameters],
    expect: Callable[[Parameters], Array],
    *,
    share: Array,
    max_steps: int,
    tolerance: float,
) -> tuple[Parameters, Array]:
    """Alternate the two steps from a first `posterior`. Return the last parameters and posterior.

    A posterior has the units, such as rows or tokens, on its first axis, and `share` is each unit's
    share of the data. The loop stops once a step changes the average unit's posterior by less than
    `tolerance` in sum. Set that near the sampling error: going on would fit noise, and drift from
    the votes along what they cannot tell apart.
    """
    for _ in range(max_steps):
        tick("estimating")
        parameters = maximise(posterior)
        posterior, before = expect(parameters), posterior
        if (np.abs(posterior - before).T @ share).sum() < tolerance:
            break
    return parameters, posterior
