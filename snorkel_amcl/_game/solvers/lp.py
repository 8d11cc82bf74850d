"""The paper's LP in cvxpy, and the two solvers around it: cutting planes, and Algorithm 1.

A solver's status is not enough: each of its answers is checked before it counts.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from ..._utils.arrays import Array
from ..._utils.checks import MAX_LP_ENTRIES, MAX_LP_VARIABLES, check_size
from ...errors import SolverError
from ..intervals.feasible import ROUNDING, FeasibleSet
from ..options import Options
from .players import ConvexPlayer, Player
from .solution import SPARE, Bounds, Solution

_RESIDUAL = 1e-5  # How far an answer may miss an interval, or its own dual bound.
_MARGIN = 1e-7  # Added to the least widening, as solvers fail on a set with no interior.
_REMEDY = "Try another lp_solver, higher limits in lp_options, or wider intervals."
_MOST_CUTS = 500
_LONGEST_SCHEDULE = 20_000  # Theorem 5's count is followed up to here, unless max_iter is given.
_SHORT_RUN = 1000  # The count and the step size of the paper's appendix B.2.
_UNBOUNDED_STEP = 0.02


class Adversary:
    """The paper's inner step: an LP for the feasible labeling on which a predictor loses most.

    The LP is compiled once, and the losses are its parameter.
    """

    def __init__(self, feasible: FeasibleSet, options: Options) -> None:
        design, n_classes = feasible.design, feasible.design.cells.n_classes
        remedy = "Fit on fewer rows or sources, or leave solver and lp_solver unset."
        check_size(
            len(design) * n_classes, MAX_LP_VARIABLES, "LP variables (rows x classes)", remedy
        )
        check_size(design.matrix.nnz * n_classes, MAX_LP_ENTRIES, "LP coefficients", remedy)
        self.feasible, self._solver = feasible, _lp_solver(options)
        self._share = np.repeat(design.share, n_classes)
        self._labeling, balance = cp.Variable(len(self._share), nonneg=True), cp.Variable(n_classes)
        sums = sp.kron(sp.eye_array(len(design)), np.ones((1, n_classes)), format="csr")
        means = sp.kron(design.share[None], sp.eye_array(n_classes), format="csr")
        self._always = [sums @ self._labeling == 1, means @ self._labeling == balance]

        # Each statistic is in units of its own size, so that a rare one is met as exactly.
        self._unit = np.where(feasible.scale > 0, feasible.scale, 1)
        # The constant column's cells are the balance. Kept apart, they leave the rest sparse.
        by_cell = design.by_cell[:, : design.cells.balance.start].T @ sp.diags_array(self._share)
        cells = cp.hstack([by_cell @ self._labeling, balance])
        self._seen = (cells if feasible.combine is None else feasible.combine @ cells) / self._unit
        self._losses, self._limits = cp.Parameter(len(self._share)), self._within(0.0)
        objective = cp.Maximize(self._losses @ self._labeling)
        self._problem = cp.Problem(objective, self._always + self._limits)

    def _within(self, slack: cp.Expression | float) -> list[cp.Constraint]:
        feasible, room = self.feasible, slack * (self.feasible.pliable / self._unit)
        return [
            self._seen <= feasible.upper / self._unit + room,
            self._seen >= feasible.lower / self._unit - room,
        ]

    def reply(self, losses: Array) -> tuple[Array, float]:
        """The worst labeling for (rows, classes) losses, and a bound that no other exceeds."""
        feasible, (above, below) = self.feasible, self._limits
        self._losses.value = losses.ravel() * self._share * len(losses)
        _solve(self._problem, *self._solver)
        labeling = self._answer()
        multipliers = (above.dual_value - below.dual_value) / self._unit / len(losses)
        bound = feasible.bound(losses, multipliers)
        unexplained = abs(bound - feasible.mean(labeling, losses)) / (1 + abs(bound))
        _check_residual(max(unexplained, feasible.miss(labeling)))
        return labeling, bound

    def least_widening(self) -> tuple[float, Array]:
        """The least amount to widen the intervals by, and a labeling that is then feasible."""
        slack = cp.Variable(nonneg=True)
        problem = cp.Problem(cp.Minimize(slack), self._always + self._within(slack))
        _solve(problem, *self._solver)
        labeling = self._answer()
        miss = self.feasible.miss(labeling)
        _check_residual(abs(miss - problem.value))
        return (miss + _MARGIN if miss > ROUNDING else 0.0), labeling

    def _answer(self) -> Array:
        labeling = np.maximum(self._labeling.value.reshape(len(self.feasible.design), -1), 1e-300)
        return labeling / labeling.sum(axis=1, keepdims=True)


def reply_to_cuts(player: ConvexPlayer, cuts: Array) -> tuple[Array, float]:
    """The mix whose worst loss over the cuts is least, and a lower bound on that loss."""
    mix, worst = cp.Variable(len(player.gram), nonneg=True), cp.Variable()
    above = worst >= -cuts @ mix
    value = cp.quad_form(mix, cp.psd_wrap(player.gram)) + worst
    _solve(cp.Problem(cp.Minimize(value), [above, cp.sum(mix) == 1]), "CLARABEL", {})
    best = player.project(mix.value)
    return best, player.floor(player.project(above.dual_value) @ cuts, best)


def _solve(problem: cp.Problem, solver: str, settings: Mapping[str, Any]) -> None:
    try:
        problem.solve(solver=solver, **copy.deepcopy(settings))  # cvxpy changes nested settings.
    except cp.SolverError as error:
        raise SolverError(f"{solver} failed ({error}). {_REMEDY}") from error
    if problem.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
        raise SolverError(f"{solver} stopped with the status '{problem.status}'. {_REMEDY}")


def _lp_solver(options: Options) -> tuple[str, Mapping[str, Any]]:
    if not options.lp_solver:
        return "SCIPY", {"scipy_options": {"method": "highs-ipm"}}
    if options.lp_solver.upper() not in (installed := cp.installed_solvers()):
        raise ValueError(
            f"lp_solver={options.lp_solver!r} is not installed. Choose from {installed}."
        )
    return options.lp_solver.upper(), options.lp_options or {}


def _check_residual(residual: float) -> None:
    if not residual <= _RESIDUAL:
        raise SolverError(f"The solver's answer has a residual of {residual:.2g}. {_REMEDY}")


def solve_with_cuts(
    player: Player, adversary: Adversary, tol: float, max_iter: int | None
) -> Solution:
    """Keep each LP's reply as a cut. The LP bounds the value from above, the cuts from below."""
    feasible, point = adversary.feasible, player.start
    bounds = Bounds(point, "LP", feasible.least_value)
    cuts: list[Array] = []
    baselines: list[float] = []

    def keep(labeling: Array) -> None:
        cuts.append(player.moments(labeling))
        baselines.append(feasible.mean(labeling, player.baseline))

    if feasible.inside is not None:
        keep(feasible.inside)
    for _ in range(max_iter or _MOST_CUTS):
        labeling, upper = adversary.reply(player.expand(point)[0])
        keep(labeling)
        following, lower = player.best_reply(np.array(cuts), np.array(baselines), point)
        if bounds.record(point, upper, lower) <= tol * SPARE:
            break
        point = following
    return bounds.solution()


def _schedule(player: Player, tol: float, max_iter: int | None) -> tuple[float, int]:
    """The step size and the number of steps.

    Theorem 5's, h = tol / L^2 and T = (L D / tol)^2, if that many steps are allowed. Otherwise
    the step size that makes its bound least for the steps that are.
    """
    if math.isinf(player.diameter):
        return _UNBOUNDED_STEP, max_iter or _SHORT_RUN
    count = math.ceil((player.lipschitz * player.diameter / tol) ** 2)
    if count <= (max_iter or _LONGEST_SCHEDULE):
        return tol / player.lipschitz**2, count
    count = max_iter or _SHORT_RUN
    return player.diameter / (player.lipschitz * math.sqrt(count)), count


def solve_by_subgradient(
    player: Player, adversary: Adversary, tol: float, max_iter: int | None
) -> Solution:
    """Take projected subgradient steps and keep the best point. Stop once the gap proves `tol`."""
    size, count = _schedule(player, tol, max_iter)
    point, feasible = player.start, adversary.feasible
    bounds = Bounds(point, "subgradient", feasible.least_value)
    replies = np.zeros((len(feasible.design), feasible.design.cells.n_classes))
    for step in range(1, count + 2):
        losses, gradient_on = player.expand(point)
        (labeling, upper), lower = adversary.reply(losses), -math.inf
        replies += labeling
        if step.bit_count() <= 2 or step > count:  # The lower bound is dear, so it comes seldom.
            mean = replies / step  # It is feasible too.
            baselines = [feasible.mean(y, player.baseline) for y in (mean, labeling)]
            cuts = np.array([player.moments(y) for y in (mean, labeling)])
            lower = player.best_reply(cuts, np.array(baselines), point)[1]
        if bounds.record(point, upper, lower) <= tol:
            break
        point = player.project(point - size * gradient_on(labeling))
    return bounds.solution()
