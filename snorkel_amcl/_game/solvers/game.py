"""Choose a solver, widen intervals that leave no labeling, and warn of a gap."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ..._utils.arrays import Array
from ...errors import ConvergenceWarning, SolverError, WidenedIntervalsWarning, warn
from ..intervals.feasible import FeasibleSet
from ..options import Options
from .convex import ConvexPlayer
from .dual import solve_dual
from .players import Player
from .rounds import solve_in_rounds
from .size import FEW_INTERVALS, affordable_cuts, check_program_size, suits_one_program
from .solution import Infeasible, Solution
from .widening import least_widening

_NOTICEABLE = 1e-6  # A smaller widening is the solvers' rounding.
_MOST_CUTS = 500
_FEW_CUTS = 5  # If no more are affordable, they would not end the game.


def play(
    solve: Callable[[FeasibleSet], Solution], feasible: FeasibleSet, options: Options
) -> tuple[Solution, FeasibleSet]:
    """Return the solution, and the feasible set that it was found for."""
    try:
        solution = solve(feasible)
    except Infeasible:
        amount, inside = least_widening(feasible, options.lp)
        if amount > _NOTICEABLE:
            warn(
                WidenedIntervalsWarning(
                    f"No labeling respects the intervals, so each was widened by {amount:.3g}, "
                    "about the least that leaves one. Use wider intervals to avoid this."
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


def check_feasible(feasible: FeasibleSet, options: Options) -> None:
    """Raise `Infeasible` for a solver that could not tell."""
    if feasible.inside is None:
        solve_dual(replace(feasible, reference=None), options.tol, None)


def solve_by_lp(
    player: Player, feasible: FeasibleSet, options: Options, by_dual: Callable[[], Solution]
) -> Solution:
    """Either route that takes the LP inner step.

    Unless the user has set its steps or its solver, the cuts get a fixed amount of work, and the
    dual then ends a game that they have not.
    """
    check_program_size(feasible)
    steered = options.solver == "subgradient" or options.max_iter or options.lp_solver
    steps = options.max_iter or _MOST_CUTS
    if not steered:
        steps = min(affordable_cuts(feasible, len(player.start)), steps)
        if steps <= _FEW_CUTS:
            return by_dual()

    from .adversary import Adversary
    from .cuts import solve_with_cuts
    from .subgradient import solve_by_subgradient

    adversary = Adversary(feasible, options.lp)
    if options.solver == "subgradient":
        return solve_by_subgradient(player, adversary, options.tol, options.max_iter)
    solution = solve_with_cuts(player, adversary, options.tol, steps)
    return solution if steered or solution.gap <= options.tol else by_dual()


def solve_softmax(feasible: FeasibleSet, options: Options) -> Solution:
    """The parameters are weights on the cells."""
    by_dual = partial(solve_dual, feasible, options.tol, options.max_iter)
    if not options.by_lp:
        return by_dual()
    from .softmax import SoftmaxPlayer

    design, cells = feasible.design, feasible.design.cells
    if not cells.full:
        raise ValueError(
            f"solver={options.solver!r} cannot take this many sources and classes: it is past the "
            "limit of a weight for each pair of an output and a class. Use solver='auto'."
        )
    start = np.zeros((len(cells.columns), cells.n_classes))
    player = SoftmaxPlayer(design.matrix, design.share, start, reference=feasible.reference)
    return solve_by_lp(player, feasible, options, by_dual)


def solve_convex(
    feasible: FeasibleSet, opinions: Array, prior: Array, options: Options
) -> Solution:
    """The parameters are the shares of the columns of `opinions`."""
    player = ConvexPlayer(opinions, feasible.design.share, feasible.reference)

    def by_dual() -> Solution:
        few = options.constraints == "risk" or len(feasible.intervals) <= FEW_INTERVALS
        if options.lp_solver or (few and suits_one_program(feasible)):
            from .quadratic import solve_quadratic

            return solve_quadratic(player, feasible, prior, options.lp)
        check_feasible(feasible, options)
        return solve_in_rounds(player, feasible, options.tol, options.max_iter)

    return solve_by_lp(player, feasible, options, by_dual) if options.by_lp else by_dual()
