"""AMCL-LR's default route: the adversary's LP is dualised, and its multipliers join the weights.

    min over W, M of   smooth(W) + E max_c (-logits - spread(M))_c + support(M)

The maximum in each row has kinks, so it is solved in rounds by the method of multipliers. A round
charges the adversary for its KL divergence from the last round's labeling, which turns the maximum
into a logsumexp. The charge vanishes as the labeling settles, so the limit is the exact game's
solution at any temperature. A norm bound is treated in the same way, with a quadratic charge.
"""

from __future__ import annotations

import itertools
import math
from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.linalg import solve_triangular

from ..._utils.arrays import Array, by_column, softmax_with_normaliser
from ..._utils.descent import descend
from ..intervals.feasible import FeasibleSet
from ..solvers.softmax import ClassifierPlayer
from ..solvers.solution import Bounds, Solution

_MAX_ROUNDS = 100
_STEPS, _MORE_STEPS = 30, 5  # Of L-BFGS: in the first round, and added in each that follows.
_TEMPERATURE = 0.1
_LEAST_CHANCE = 1e-6  # Lets a class that the adversary has dropped on a row come back.
_MOST_WHITENED = 2048  # Features; their Gram matrix is factorised.


def solve_in_rounds(
    player: ClassifierPlayer, feasible: FeasibleSet, tol: float, max_iter: int | None
) -> Solution:
    """Both bounds are those of the exact game, so the smoothing cannot hide a gap."""
    if not player.restraint:
        player.check_newton_size()
    game, bounds = _SmoothedGame(player, feasible), Bounds(player.start, "classifier")
    for done in range(max_iter or _MAX_ROUNDS):
        weights, multipliers, labeling = game.play_round(_STEPS + _MORE_STEPS * done)
        allowed = player.project(weights)
        upper = feasible.bound(player.losses(allowed), multipliers)
        lower = _lower_bound(player, feasible, labeling, weights, multipliers, tol)
        if bounds.record(allowed, upper, lower) <= tol:
            break
    return bounds.solution()


def _lower_bound(
    player: ClassifierPlayer,
    feasible: FeasibleSet,
    labeling: Array,
    weights: Array,
    multipliers: Array,
    tol: float,
) -> float:
    """What any weights lose on the labeling, once it is mixed with a feasible one until it fits.

    No iterate meets an equality exactly, so a residual up to tol/10 of a statistic's size is let
    pass, and charged at its multiplier.
    """
    seen, leeway = feasible.measure(labeling), feasible.scale * tol / 10 + 1e-14
    excess = np.maximum(np.maximum(seen - feasible.upper, feasible.lower - seen), 0)
    if (outside := excess > leeway).any():
        if feasible.inside is None:
            return 0.0
        distance = np.abs(seen - feasible.measure(feasible.inside))[outside]
        mixed = min(((excess - leeway)[outside] / (distance + 1e-300)).max(), 1.0)
        labeling = labeling + mixed * (feasible.inside - labeling)
    charge = np.abs(multipliers) @ np.minimum(excess, leeway)
    return player.floor(player.moments(labeling), weights) - charge


class _SmoothedGame:
    """The state between rounds. The point is the whitened weights, and then the multipliers."""

    def __init__(self, player: ClassifierPlayer, feasible: FeasibleSet) -> None:
        self.player, self.feasible = player, feasible
        design, self.n_weights = feasible.design, len(player.start)
        self.centre = (feasible.upper + feasible.lower) / 2
        self.penalty = np.append(np.zeros(self.n_weights), feasible.upper - self.centre)
        self.point = np.zeros(len(self.penalty))
        even = np.full((len(design), player.shape[1]), 1 / player.shape[1])
        self.labeling = even if feasible.inside is None else feasible.inside
        self.push = np.zeros(player.shape)  # The norm bound's multiplier.
        squares = player.features.mean_squares(player.share)
        self.stiffness = 0.1 * math.sqrt(squares.mean() or 1) / player.restraint.bound
        freedom = player.freedom.max()
        self.temperature = _TEMPERATURE * freedom
        bend = (1 + freedom / _TEMPERATURE) * 0.3 / player.shape[1]  # A class's usual variance.
        self.whitening = _Whitening(player, bend, player.restraint.ridge + self.stiffness)

    def play_round(self, n_steps: int) -> tuple[Array, Array, Array]:
        """Minimise roughly, and return the weights, the multipliers and the adversary's reply."""
        anchor = by_column(np.log(self.labeling + _LEAST_CHANCE))
        objective = partial(self._evaluate, anchor, self.push)
        steps = descend(objective, self.point, self._curvature(), self.penalty)
        for here in itertools.islice(steps, n_steps + 1):
            self.point = here.point
        objective(self.point)  # A failed line search may have left another point's reply.
        weights, multipliers = self._split(self.point)
        return weights.ravel(), multipliers, self.labeling

    def _split(self, point: Array) -> tuple[Array, Array]:
        whitened = point[: self.n_weights].reshape(self.player.shape)
        return self.whitening.weights(whitened), point[self.n_weights :]

    def _evaluate(self, anchor: Array, last_push: Array, point: Array) -> tuple[float, Array]:
        """The round's objective and its gradient. Leaves the reply in `labeling` and `push`."""
        player, feasible, restraint = self.player, self.feasible, self.player.restraint
        weights, multipliers = self._split(point)
        logits = player.features.times(weights)
        residual, normaliser = softmax_with_normaliser(logits)
        priced = player.stakes * logits[player.open] + by_column(feasible.spread(multipliers))
        self.labeling, worst = softmax_with_normaliser(anchor - priced / self.temperature)
        residual[player.open] -= player.freedom * self.labeling
        residual *= player.share[:, None]

        value = player.share @ normaliser + self.temperature * (feasible.design.share @ worst)
        pull = restraint.ridge * weights - player.known.reshape(player.shape)
        value += self.centre @ multipliers + np.vdot(pull - restraint.ridge * weights / 2, weights)
        if self.stiffness:
            shifted = weights + last_push / self.stiffness
            self.push = self.stiffness * (shifted - restraint.project(shifted))
            value += np.vdot(self.push, self.push) / (2 * self.stiffness)
        by_weight = self.whitening.slopes(player.features.total(residual) + pull + self.push)
        return value, np.append(by_weight, self.centre - feasible.measure(self.labeling))

    def _curvature(self) -> Array:
        feasible = self.feasible
        by_cell = feasible.design.measure(self.labeling * (1.001 - self.labeling) + 1e-3)
        if feasible.combine is not None:
            by_cell = feasible.combine.power(2) @ by_cell
        return np.append(np.ones(self.n_weights), by_cell / self.temperature + 1e-15)


class _Whitening:
    """A change of variables that makes the Hessian, about bend x Gram + ridge, the identity.

    Where the Gram matrix would cost more than the data do, only its diagonal is used.
    """

    def __init__(self, player: ClassifierPlayer, bend: float, ridge: float) -> None:
        features, count = player.features, player.shape[0]
        squares = features.mean_squares(player.share)
        diagonal = bend * squares + ridge
        scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
        self.matrix = sp.diags_array(scale)
        if count <= _MOST_WHITENED and count**2 <= max(features.matrix.size, 1e5):
            scaled = bend * features.gram(player.share) * np.outer(scale, scale)
            np.fill_diagonal(scaled, 1 + 1e-6)
            self.matrix = solve_triangular(np.linalg.cholesky(scaled), np.diag(scale), lower=True)

    def weights(self, whitened: Array) -> Array:
        return self.matrix.T @ whitened

    def slopes(self, gradient: Array) -> Array:
        return self.matrix @ gradient
