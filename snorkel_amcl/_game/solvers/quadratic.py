"""The convex predictor's quadratic programs, in cvxpy."""

from __future__ import annotations

from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from ..._utils.arrays import Array
from ..intervals.feasible import FeasibleSet
from ..options import LpSettings
from .convex import ConvexPlayer
from .players import project_on_simplex
from .programs import Program, run
from .size import check_program_size
from .solution import Solution

_RESIDUAL = 1e-5


def _program(player: ConvexPlayer) -> tuple[Any, Any, Any]:
    """The shares, the smooth term, and the constraint that they sum to 1."""
    mix = cp.Variable(len(player.gram), nonneg=True)
    return mix, 1 + cp.quad_form(mix, cp.psd_wrap(player.gram)), cp.sum(mix) == 1


def reply_to_cuts(player: ConvexPlayer, cuts: Array) -> tuple[Array, float]:
    (mix, smooth, whole), worst = _program(player), cp.Variable()
    above = worst >= -cuts @ mix

    def read() -> tuple[Array, float]:
        best = player.project(mix.value)
        return best, player.floor(project_on_simplex(above.dual_value) @ cuts, best)

    return run(Program(cp.Minimize(smooth + worst), [whole, above]), read, LpSettings(), "CLARABEL")


def solve_quadratic(
    player: ConvexPlayer, feasible: FeasibleSet, prior: Array, settings: LpSettings
) -> Solution:
    """The whole game as one QP, by dualising the adversary's LP.

    min  smooth(mix) + E max_c (-2 opinion_c - spread(multipliers)_c) + support(multipliers)
    """
    design, n_classes = feasible.design, feasible.design.cells.n_classes
    check_program_size(feasible)
    (mix, smooth, whole), worst = _program(player), cp.Variable(len(design))
    up, down = (cp.Variable(len(feasible.intervals), nonneg=True) for _ in range(2))
    multipliers = cp.Variable(len(feasible.intervals))
    # What all rows share is kept apart, so that abstentions leave the constraints sparse.
    row, label = np.divmod(np.arange(len(player.opinions)), n_classes)
    (own, shared), by_class = feasible.coefficients, cp.Variable(n_classes)
    shifts = sp.csr_array(np.round(player.opinions - prior[label, None], 14))
    above = worst[row] + np.ravel(player.baseline) >= -(
        2 * shifts @ mix + own @ multipliers + by_class[label]
    )
    parts = [multipliers == up - down, by_class == 2 * prior + shared @ multipliers]
    value = smooth + design.share @ worst + feasible.upper @ up - feasible.lower @ down

    def read() -> Solution | None:
        best = player.project(mix.value)
        labeling = np.maximum(above.dual_value.reshape(-1, n_classes), 1e-300)
        labeling /= labeling.sum(axis=1, keepdims=True)
        if feasible.miss(labeling) > _RESIDUAL:
            return None
        upper = feasible.bound(player.losses(best), multipliers.value)
        baseline = feasible.mean(labeling, player.baseline)
        lower = min(player.floor(player.moments(labeling), best) - baseline, upper)
        return Solution(best, upper, lower, (upper - lower,))

    problem = Program(cp.Minimize(value), [whole, above, *parts])
    unsure = feasible.inside is None
    return run(problem, read, settings, "CLARABEL", may_be_infeasible=unsure)
