"""The convex predictor's and the classifier's dual: the LP's multipliers M join the parameters W.

    min over W, M of   E max_c (losses(W) - spread(M))_c + support(M)

The maximum in each row has kinks, so it is solved in rounds by the method of multipliers. A round
charges the adversary for its KL divergence from the last round's labeling, which turns the maximum
into a logsumexp. The charge vanishes as the labeling settles, so the limit is the exact game's
solution at any temperature. Limits on W are treated in the same way, with a quadratic charge.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from ..._utils.arrays import Array, by_column, softmax_with_normaliser
from ..intervals.feasible import FeasibleSet
from .dual import descend
from .players import Player
from .solution import Bounds, Solution

_MAX_ROUNDS = 100
_STEPS, _MORE_STEPS = 30, 5  # Of L-BFGS: in the first round, and added in each that follows.
_LEAST_CHANCE = 1e-6  # Lets a class that the adversary has dropped on a row come back.


def solve_in_rounds(
    player: Player, feasible: FeasibleSet, tol: float, max_iter: int | None
) -> Solution:
    """Both bounds are those of the exact game, so the smoothing cannot hide a gap."""
    game = _SmoothedGame(player, feasible)
    bounds = Bounds(player.start, "dual", feasible.least_value)
    for done in range(max_iter or _MAX_ROUNDS):
        parameters, multipliers, labeling = game.play_round(_STEPS + _MORE_STEPS * done)
        allowed = player.project(parameters)
        upper = feasible.bound(player.expand(allowed)[0], multipliers)
        mixed, charge = feasible.repair(feasible.measure(labeling), multipliers, tol)
        if mixed:
            labeling = labeling + mixed * (feasible.inside - labeling)
        floor = player.floor(player.moments(labeling), parameters)
        lower = floor - feasible.mean(labeling, player.baseline) - charge
        if bounds.record(allowed, upper, lower) <= tol:
            break
    return bounds.solution()


class _SmoothedGame:
    """The state between rounds. The point is the whitened parameters, and then the multipliers."""

    def __init__(self, player: Player, feasible: FeasibleSet) -> None:
        self.player, self.feasible, self.scaling = player, feasible, player.scaling()
        self.count, n_classes = len(player.start), feasible.design.cells.n_classes
        self.penalty = np.append(np.zeros(self.count), feasible.radius)
        self.point = np.zeros(len(self.penalty))
        even = np.full((len(feasible.design), n_classes), 1 / n_classes)
        self.labeling = even if feasible.inside is None else feasible.inside
        self.push = np.zeros(self.count)  # The multiplier of the limits on the parameters.

    def play_round(self, n_steps: int) -> tuple[Array, Array, Array]:
        """Minimise roughly. Return the parameters, the multipliers and the adversary's reply."""
        anchor = by_column(np.log(self.labeling + _LEAST_CHANCE))
        objective = partial(self._evaluate, anchor, self.push)
        curvature = self.feasible.curvature(self.labeling, 1e-3) / self.scaling.temperature
        curvature = np.append(np.ones(self.count), curvature)
        self.point = descend(objective, self.penalty, self.point, curvature, n_steps)
        objective(self.point)  # A failed line search may have left another point's reply.
        return *self._split(self.point), self.labeling

    def _split(self, point: Array) -> tuple[Array, Array]:
        whitening = self.scaling.whitening
        step = whitening.T @ point[: self.count].reshape(whitening.shape[0], -1)
        return self.player.start + step.ravel(), point[self.count :]

    def _evaluate(self, anchor: Array, last_push: Array, point: Array) -> tuple[float, Array]:
        """The round's objective and its gradient. Leaves the reply in `labeling` and `push`."""
        feasible, (whitening, stiffness, temperature) = self.feasible, self.scaling
        parameters, multipliers = self._split(point)
        losses, gradient_on = self.player.expand(parameters)
        priced = by_column(losses) - by_column(feasible.spread(multipliers))
        self.labeling, worst = softmax_with_normaliser(anchor + priced / temperature)
        value = temperature * (feasible.design.share @ worst) + feasible.centre @ multipliers
        if stiffness:
            shifted = parameters + last_push / stiffness
            self.push = stiffness * (shifted - self.player.project(shifted))
            value += self.push @ self.push / (2 * stiffness)
        gradient = (gradient_on(self.labeling) + self.push).reshape(whitening.shape[0], -1)
        return value, np.append(
            whitening @ gradient, feasible.centre - feasible.measure(self.labeling)
        )
