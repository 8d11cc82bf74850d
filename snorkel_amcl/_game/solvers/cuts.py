"""The LP route: keep each of the adversary's replies as a cut, and reply to them all at once."""

from __future__ import annotations

import numpy as np

from ..._utils.arrays import Array
from .players import Player
from .programs import Adversary
from .solution import Bounds, Solution

# Here the gap is nearly all the predictor's own excess loss, whereas the dual's is mostly slack in
# its lower bound. Going past `tol` makes the two routes' probabilities agree.
_SPARE = 0.05
_MOST_CUTS = 500


def solve_with_cuts(
    player: Player, adversary: Adversary, tol: float, max_iter: int | None
) -> Solution:
    """Each LP gives an upper bound, and each best reply to the cuts a lower one."""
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
        if bounds.record(point, upper, lower) <= tol * _SPARE:
            break
        point = following
    return bounds.solution()
