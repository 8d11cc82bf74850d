"""Choose a solver, widen intervals that leave no labeling, and warn of a gap."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..._utils.arrays import Array
from ...errors import ConvergenceWarning, SolverError, WidenedIntervalsWarning, warn
from ..intervals.feasible import FeasibleSet
from ..options import Options
from .dual import solve_dual
from .players import Player
from .solution import Infeasible, Solution

_NOTICEABLE = 1e-6  # A smaller widening is the solvers' rounding.


def play(
    solve: Callable[[FeasibleSet], Solution], feasible: FeasibleSet, options: Options
) -> tuple[Solution, FeasibleSet]:
    """Return the solution, and the feasible set that it was found for."""
    try:
        solution = solve(feasible)
    except Infeasible:
        from .adversary import Adversary

        amount, inside = Adversary(feasible, options.lp).least_widening()
        if amount > _NOTICEABLE:
            warn(
                WidenedIntervalsWarning(
                    f"No labeling respects the intervals, so each was widened by {amount:.3g}, the "
                    "least that leaves one. Use wider intervals to avoid this."
                )
            )
        feasible = feasible.widened(amount, inside)
        solution = solve(feasible)
    if not np.isfinite(solution.upper + solution.parameters.sum()):
        raise SolverError("The solver's numbers overflowed. Check sample_weight and class_balance.")
    if solution.gap > options.tol:
        warn(
            ConvergenceWarning(
                f"The solver stopped with a duality gap of "
                f"{solution.gap:.3g}, above tol={options.tol:g}. Raise max_iter or tol, or try "
                "another solver."
            )
        )
    return solution, feasible


def solve_by_lp(player: Player, feasible: FeasibleSet, options: Options) -> Solution:
    """Either route that takes the LP inner step."""
    from .adversary import Adversary
    from .cuts import solve_with_cuts
    from .subgradient import solve_by_subgradient

    route = solve_by_subgradient if options.solver == "subgradient" else solve_with_cuts
    return route(player, Adversary(feasible, options.lp), options.tol, options.max_iter)


def solve_softmax(feasible: FeasibleSet, options: Options) -> Solution:
    """The parameters are weights on the cells."""
    if options.solver in ("auto", "dual"):
        return solve_dual(feasible, options.tol, options.max_iter)
    from .softmax import SoftmaxPlayer

    design, cells = feasible.design, feasible.design.cells
    start = np.zeros((len(cells.columns), cells.n_classes))
    player = SoftmaxPlayer(design.matrix, design.share, start, reference=feasible.reference)
    return solve_by_lp(player, feasible, options)


def solve_convex(
    feasible: FeasibleSet, opinions: Array, prior: Array, options: Options
) -> Solution:
    """The parameters are the shares of the columns of `opinions`."""
    from .convex import ConvexPlayer, solve_quadratic
    from .programs import FEW_INTERVALS

    player = ConvexPlayer(opinions, feasible.design.share, options.lp, feasible.reference)
    few = options.constraints == "risk" or len(feasible.intervals) <= FEW_INTERVALS
    if options.solver == "dual" or (options.solver == "auto" and few):
        return solve_quadratic(player, feasible, prior)
    return solve_by_lp(player, feasible, options)
