"""The LP route: keep each of the adversary's replies as a cut, and reply to them all at once."""

from __future__ import annotations

import numpy as np

from .adversary import Adversary
from .players import Player
from .solution import Bounds, Solution

_MAX_STEPS = 500
# Here the gap is nearly all the predictor's own excess loss, whereas the dual's is mostly slack in
# its lower bound. Going past `tol` makes the two routes' probabilities agree.
_SPARE = 0.05


def solve_with_cuts(
    player: Player, adversary: Adversary, tol: float, max_iter: int | None
) -> Solution:
    """Each LP gives an upper bound, and each best reply to the cuts a lower one."""
    inside = adversary.feasible.inside
    cuts = [] if inside is None else [player.moments(inside)]
    point, bounds = player.start, Bounds(player.start, "LP", adversary.feasible.least_value)
    for _ in range(max_iter or _MAX_STEPS):
        reply = adversary.reply(player.losses(point))
        cuts.append(player.moments(reply.labeling))
        following, lower = player.best_reply(np.array(cuts), point)
        if bounds.record(point, reply.bound, lower) <= tol * _SPARE:
            break
        point = following
    return bounds.solution()
