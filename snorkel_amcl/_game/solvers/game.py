"""Solve a predictor's game with the solver that the user chose.

Each function also returns the feasible set that it solved on, which is wider if it was empty.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..._utils.arrays import Array, softmax
from ...errors import ConvergenceWarning, SolverError, warn
from ..intervals.feasible import FeasibleSet
from ..options import Options
from .convex import ConvexPlayer
from .dual import solve_dual
from .players import Player
from .rounds import solve_in_rounds
from .solution import SPARE, Infeasible, Solution
from .widening import widened


def solve_softmax(feasible: FeasibleSet, options: Options) -> tuple[Solution, FeasibleSet]:
    """The parameters are weights on the cells."""
    if options.by_lp:
        from .softmax import SoftmaxPlayer

        player = SoftmaxPlayer.on_cells(feasible)
        player.check_newton_size()
        feasible = widened(feasible, options)
        return checked(solve_by_lp(player, feasible, options), options), feasible
    try:
        solution = solve_dual(feasible, options.tol, options.max_iter)
    except Infeasible:
        feasible = widened(feasible, options)
        solution = solve_dual(feasible, options.tol, options.max_iter)
    return checked(solution, options), feasible


def solve_convex(
    feasible: FeasibleSet, opinions: Array, options: Options
) -> tuple[Solution, FeasibleSet]:
    """The parameters are the shares of the columns of `opinions`."""
    player = ConvexPlayer(opinions, feasible.design.share, feasible.estimate)
    if options.by_lp:
        feasible = widened(feasible, options)
        solution = solve_by_lp(player, feasible, options)
    else:
        feasible = not_empty(feasible, options)
        solution = solve_in_rounds(player, feasible, options.tol * SPARE, options.max_iter)
    return checked(solution, options), feasible


def solve_by_lp(player: Player, feasible: FeasibleSet, options: Options) -> Solution:
    """Either solver that takes the paper's LP as its inner step. The set must not be empty."""
    from .lp import solve_by_subgradient, solve_with_cuts
    from .programs import Adversary

    solve = solve_with_cuts if options.solver == "lp" else solve_by_subgradient
    return solve(player, Adversary(feasible, options), options.tol, options.max_iter)


def not_empty(feasible: FeasibleSet, options: Options) -> FeasibleSet:
    """The set with a labeling `inside`. That needs no LP if the softmax's dual finds one."""
    if feasible.inside is not None:
        return feasible
    try:
        weights = solve_dual(replace(feasible, estimate=None), options.tol, None).parameters
    except Infeasible:
        return widened(feasible, options)
    # The dual lets a tiny residual pass, and on a set that is barely empty the game has no value.
    inside = softmax(feasible.design.spread(weights))
    seen = feasible.measure(inside)
    ends = np.minimum(feasible.lower, seen), np.maximum(feasible.upper, seen)
    return replace(feasible.with_ends(*ends), inside=inside)


def checked(solution: Solution, options: Options) -> Solution:
    if not np.isfinite(solution.upper + solution.parameters.sum()):
        raise SolverError("The solver's numbers overflowed. Check sample_weight and class_balance.")
    if solution.gap > options.tol:
        warn(
            ConvergenceWarning(
                f"The solver stopped with a duality gap of {solution.gap:.3g}, above "
                f"tol={options.tol:g}. Raise max_iter or tol, or try another solver."
            )
        )
    return solution
