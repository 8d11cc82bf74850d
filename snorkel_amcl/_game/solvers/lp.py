"""The two solvers whose inner step is the paper's LP: cutting planes, and its Algorithm 1."""

from __future__ import annotations

import math

import numpy as np

from ..._utils.arrays import Array
from .players import Player
from .programs import Adversary
from .solution import SPARE, Bounds, Solution

_MOST_CUTS = 500
_LONGEST_SCHEDULE = 20_000  # Theorem 5's count is followed up to here, unless max_iter is given.
_SHORT_RUN = 1000  # The count and the step size of the paper's appendix B.2.
_UNBOUNDED_STEP = 0.02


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
        labeling, upper = adversary.reply(player.losses(point))
        keep(labeling)
        following, lower = player.best_reply(np.array(cuts), np.array(baselines), point)
        if bounds.record(point, upper, lower) <= tol * SPARE:
            break
        point = following
    return bounds.solution()


def schedule(player: Player, tol: float, max_iter: int | None) -> tuple[float, int]:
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
    size, count = schedule(player, tol, max_iter)
    point, feasible = player.start, adversary.feasible
    bounds = Bounds(point, "subgradient", feasible.least_value)
    replies = np.zeros((len(feasible.design), feasible.design.cells.n_classes))
    for step in range(1, count + 2):
        labeling, upper = adversary.reply(player.losses(point))
        moments, lower = player.moments(labeling), -math.inf
        replies += labeling
        if step.bit_count() <= 2 or step > count:  # Ever more seldom.
            mean = replies / step  # It is feasible too.
            baselines = [feasible.mean(y, player.baseline) for y in (mean, labeling)]
            cuts = np.array([player.moments(mean), moments])
            lower = player.best_reply(cuts, np.array(baselines), point)[1]
        if bounds.record(point, upper, lower) <= tol:
            break
        point = player.project(point - size * (player.smooth(point)[1] - moments))
    return bounds.solution()
