"""Solve a predictor's game with the solver that the user chose, on a set that is not empty.

The LP's module is imported only where it is needed, since cvxpy takes a second to load.
"""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..._utils.arrays import Array, softmax
from ..._utils.progress import tick
from ...errors import ConvergenceWarning, SolverError, WidenedIntervalsWarning, warn
from ..intervals.feasible import FeasibleSet
from ..options import Options
from .dual import Infeasible, descend_dual, solve_dual
from .players import ConvexPlayer, Player
from .rounds import solve_in_rounds
from .solution import SPARE, Solution

_NOTICEABLE = 1e-6  # A smaller widening is the solvers' rounding.
_MOST_WORK = 5e7  # In coefficients x sqrt(variables), of which an LP solver does 1e7 a second.
_MOST_TRIES, _STEPS = 20, 100
_CLOSE = 0.05  # Bisection stops this near the least amount, and adds as much again for room.
_RESIDUAL = 1e-5  # How far a labeling may miss the intervals that are never widened.


def solve_softmax(feasible: FeasibleSet, options: Options) -> tuple[Solution, FeasibleSet]:
    """Weights on the cells, and the set that they are for, which is wider if it was empty."""
    if options.by_lp:
        from .softmax import SoftmaxPlayer

        player = SoftmaxPlayer.on_cells(feasible)
        player.check_newton_size()
        feasible = not_empty(feasible, options)
        return solve(player, feasible, options), feasible
    try:
        solution = solve_dual(feasible, options.tol, options.max_iter)
    except Infeasible:
        feasible = _widened(feasible, options)
        solution = solve_dual(feasible, options.tol, options.max_iter)
    return _checked(solution, options), feasible


def solve_convex(
    feasible: FeasibleSet, opinions: Array, options: Options
) -> tuple[Solution, FeasibleSet]:
    """The same for the shares of the columns of `opinions`."""
    player = ConvexPlayer(opinions, feasible.design.share, feasible.estimate)
    feasible = not_empty(feasible, options)
    return solve(player, feasible, options, SPARE), feasible


def solve(player: Player, feasible: FeasibleSet, options: Options, aim: float = 1.0) -> Solution:
    """On a set that is not empty. The dual goes on to the share `aim` of `tol`."""
    if not options.by_lp:
        solution = solve_in_rounds(player, feasible, aim * options.tol, options.max_iter)
        return _checked(solution, options)
    from .lp import Adversary, solve_by_subgradient, solve_with_cuts

    method = solve_with_cuts if options.solver == "lp" else solve_by_subgradient
    solution = method(player, Adversary(feasible, options), options.tol, options.max_iter)
    return _checked(solution, options)


def not_empty(feasible: FeasibleSet, options: Options) -> FeasibleSet:
    """The set, widened if it is empty. The softmax's dual can tell that without an LP."""
    if feasible.inside is not None:
        return feasible
    if not options.by_lp:
        with suppress(Infeasible):
            solve_dual(replace(feasible, estimate=None), options.tol, None)
            return feasible
    return _widened(feasible, options)


def _widened(feasible: FeasibleSet, options: Options) -> FeasibleSet:
    """The set with a labeling `inside`, and as much wider as that takes."""
    design, n_classes = feasible.design, feasible.design.cells.n_classes
    work = design.matrix.nnz * n_classes * math.sqrt(len(design) * n_classes)
    if options.by_lp or options.lp_solver or work <= _MOST_WORK:
        from .lp import Adversary

        amount, inside = Adversary(feasible, options).least_widening()
    else:
        amount, inside = _by_bisection(replace(feasible, estimate=None))
    if amount > _NOTICEABLE:
        message = (
            f"No labeling respects the intervals, so each was widened by {amount:.3g}, about the "
            "least that leaves one. Use wider intervals, or say in picked= which labels are no "
            "random sample."
        )
        warn(WidenedIntervalsWarning(message))
    return feasible.widened(amount, inside)


def _by_bisection(feasible: FeasibleSet) -> tuple[float, Array]:
    """Each try takes some steps on the dual, whose labeling shows an amount that is enough."""
    design, start = feasible.design, np.zeros(len(feasible.intervals))
    rigid = ~np.broadcast_to(feasible.pliable, start.shape)
    shares = feasible.centre[rigid] if rigid.any() else np.ones(design.cells.n_classes)
    inside = np.tile(shares / shares.sum(), (len(design), 1))
    least, enough = 0.0, feasible.miss(inside)
    for _ in range(_MOST_TRIES):
        amount = (least + enough) / 2
        tick("widening")
        # No entropy is negative, so a negative value shows that the set is still empty.
        wider = feasible.widened(amount, inside)
        multipliers = descend_dual(wider, start, _STEPS, lambda here: here.value < 0)
        labeling = softmax(feasible.spread(multipliers))
        misses = feasible.misses(labeling)
        if misses.max() < enough and misses[rigid].max(initial=0) <= _RESIDUAL:
            enough, inside = float(misses.max()), labeling
        if enough > (1 + _CLOSE / 2) * amount:  # Too little, or too near the least to be of use.
            least = amount
        else:
            start = multipliers
        if enough <= (1 + _CLOSE) * least + _RESIDUAL:
            break
    return (1 + _CLOSE) * enough, inside


def _checked(solution: Solution, options: Options) -> Solution:
    if not np.isfinite(solution.upper + solution.parameters.sum()):
        raise SolverError("The solver's numbers overflowed. Check sample_weight and class_balance.")
    if solution.gap > options.tol:
        message = (
            f"The solver stopped with a duality gap of {solution.gap:.3g}, above "
            f"tol={options.tol:g}. Raise max_iter or tol, or try another solver."
        )
        warn(ConvergenceWarning(message))
    return solution
