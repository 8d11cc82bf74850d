"""AMCL-CC: a convex combination of the sources' opinions, under the Brier loss."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..._utils.arrays import Array, brier_losses
from .players import Scaling, whitening_of

_TEMPERATURE = 0.003


class ConvexPlayer:
    """`opinions` is (rows x classes, sources), and the parameters are the sources' shares."""

    diameter = float(np.sqrt(2))

    def __init__(self, opinions: Array, share: Array, estimate: Array | None) -> None:
        self.opinions, self.shape = opinions, (len(share), len(opinions) // len(share))
        self.baseline = 0.0 if estimate is None else brier_losses(estimate)
        self._share = np.repeat(share, self.shape[1])
        self.gram = opinions.T @ (opinions * self._share[:, None])
        self.start = np.full(len(self.gram), 1 / len(self.gram))
        self.lipschitz = 2 * float(np.sqrt(len(self.gram)))  # Lemma 6.

    def losses(self, parameters: Array) -> Array:
        return brier_losses((self.opinions @ parameters).reshape(self.shape)) - self.baseline

    def moments(self, labeling: Array) -> Array:
        return (2 * labeling.ravel() * self._share) @ self.opinions

    def smooth(self, parameters: Array) -> tuple[float, Array]:
        return 1 + parameters @ self.gram @ parameters, 2 * self.gram @ parameters

    def project(self, parameters: Array) -> Array:
        return project_on_simplex(parameters)

    def expand(self, parameters: Array) -> tuple[Array, Callable[[Array], Array]]:
        value, gradient = self.smooth(parameters)
        losses = value - 2 * (self.opinions @ parameters).reshape(self.shape) - self.baseline
        return losses, lambda labeling: gradient - self.moments(labeling)

    def scaling(self) -> Scaling:
        hessian = 2 * (1 + 0.6 / _TEMPERATURE / self.shape[1]) * self.gram
        stiffness = float(hessian.diagonal().mean())
        return Scaling(
            whitening_of(hessian + stiffness * np.eye(len(hessian))), stiffness, _TEMPERATURE
        )

    def floor(self, moments: Array, near: Array) -> float:
        """A lower bound on any mix's loss on a labeling, tight if `near` is the best reply."""
        value, gradient = self.smooth(near)
        slope = gradient - moments
        return float(value - moments @ near + slope.min() - slope @ near)

    def best_reply(self, cuts: Array, baselines: Array, start: Array) -> tuple[Array, float]:
        from .programs import reply_to_cuts

        return reply_to_cuts(self, cuts + baselines[:, None])  # The shares sum to 1.


def project_on_simplex(point: Array) -> Array:
    """The nearest distribution (Wang and Carreira-Perpinan, 2013)."""
    shifts = (np.cumsum(np.sort(point)[::-1]) - 1) / np.arange(1, len(point) + 1)
    return np.maximum(point - shifts.max(), 0)
