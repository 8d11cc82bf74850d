"""AMCL-CC: a convex combination of the sources' opinions, under the Brier loss."""

from __future__ import annotations

from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from ..._utils.arrays import Array, brier_losses
from ..intervals.feasible import FeasibleSet
from ..options import LpSettings
from .players import project_on_simplex
from .programs import check_program_size, run
from .solution import Solution

_RESIDUAL = 1e-5


class ConvexPlayer:
    """`opinions` is (rows x classes, sources), and the parameters are the sources' shares."""

    diameter = float(np.sqrt(2))

    def __init__(
        self, opinions: Array, share: Array, settings: LpSettings, reference: Array | None = None
    ) -> None:
        shape = len(share), len(opinions) // len(share)
        self.baseline = np.zeros(shape) if reference is None else brier_losses(np.exp(reference))
        self._share = share
        self.opinions, self.settings, self._n_rows = opinions, settings, len(share)
        self._weighted = opinions * np.repeat(share, len(opinions) // len(share))[:, None]
        self.gram = opinions.T @ self._weighted
        self.start = np.full(len(self.gram), 1 / len(self.gram))
        self.lipschitz = 2 * float(np.sqrt(len(self.gram)))  # Lemma 6.

    def losses(self, parameters: Array) -> Array:
        return brier_losses((self.opinions @ parameters).reshape(self._n_rows, -1)) - self.baseline

    def moments(self, labeling: Array) -> Array:
        baseline = self._share @ (labeling * self.baseline).sum(axis=1)
        return 2 * labeling.ravel() @ self._weighted + baseline  # The shares sum to 1.

    def smooth(self, parameters: Array) -> tuple[float, Array]:
        return 1 + parameters @ self.gram @ parameters, 2 * self.gram @ parameters

    def project(self, parameters: Array) -> Array:
        return project_on_simplex(parameters)

    def program(self) -> tuple[Any, Any, Any]:
        """For cvxpy: the shares, the smooth term, and the constraint that they sum to 1."""
        mix = cp.Variable(len(self.gram), nonneg=True)
        return mix, 1 + cp.quad_form(mix, cp.psd_wrap(self.gram)), cp.sum(mix) == 1

    def floor(self, moments: Array, near: Array) -> float:
        """A lower bound on any mix's loss on a labeling, tight if `near` is the best reply."""
        value, gradient = self.smooth(near)
        slope = gradient - moments
        return float(value - moments @ near + slope.min() - slope @ near)

    def best_reply(self, cuts: Array, start: Array) -> tuple[Array, float]:
        (mix, smooth, whole), worst = self.program(), cp.Variable()
        above = worst >= -cuts @ mix

        def read() -> tuple[Array, float]:
            best = self.project(mix.value)
            return best, self.floor(project_on_simplex(above.dual_value) @ cuts, best)

        problem = cp.Problem(cp.Minimize(smooth + worst), [whole, above])
        return run(problem, read, LpSettings(), "CLARABEL")


def solve_quadratic(player: ConvexPlayer, feasible: FeasibleSet, prior: Array) -> Solution:
    """The whole game as one QP, by dualising the adversary's LP.

    min  smooth(mix) + E max_c (-2 opinion_c - spread(multipliers)_c) + support(multipliers)
    """
    design, n_classes = feasible.design, feasible.design.cells.n_classes
    check_program_size(feasible)
    (mix, smooth, whole), worst = player.program(), cp.Variable(len(design))
    up, down = (cp.Variable(len(feasible.intervals), nonneg=True) for _ in range(2))
    multipliers = cp.Variable(len(feasible.intervals))
    # What all rows share is kept apart, so that abstentions leave the constraints sparse.
    row, label = np.divmod(np.arange(len(player.opinions)), n_classes)
    (own, shared), by_class = feasible.coefficients, cp.Variable(n_classes)
    shifts = sp.csr_array(np.round(player.opinions - prior[label, None], 14))
    above = worst[row] + player.baseline.ravel() >= -(
        2 * shifts @ mix + own @ multipliers + by_class[label]
    )
    parts = [multipliers == up - down, by_class == 2 * prior + shared @ multipliers]
    value = smooth + design.share @ worst + feasible.upper @ up - feasible.lower @ down

    def read() -> Solution | None:
        best = player.project(mix.value)
        labeling = np.maximum(above.dual_value.reshape(-1, n_classes), 1e-300)
        labeling /= labeling.sum(axis=1, keepdims=True)
        if feasible.miss(labeling) > _RESIDUAL:
            return None
        upper = feasible.bound(player.losses(best), multipliers.value)
        lower = min(player.floor(player.moments(labeling), best), upper)
        return Solution(best, upper, lower, (upper - lower,))

    problem = cp.Problem(cp.Minimize(value), [whole, above, *parts])
    unsure = feasible.inside is None
    return run(problem, read, player.settings, "CLARABEL", may_be_infeasible=unsure)
