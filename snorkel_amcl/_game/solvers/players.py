"""The predictors, as the solvers see them.

A player's mean loss on a labeling is smooth(parameters) - <moments(labeling), parameters>, less the
labeling's mean of `baseline`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from ..._utils.arrays import Array, Matrix, brier_losses

_TEMPERATURE = 0.003  # See `Scaling`. It changes the solver's speed, and not its answer.


class Scaling(NamedTuple):
    whitening: Matrix  # A change of variables that makes the Hessian about the identity.
    stiffness: float  # Of the charge for parameters that are not allowed; 0 if all are.
    temperature: float  # Of the adversary's reply. Lower takes fewer rounds, but harder ones.


class Player(Protocol):
    start: Array
    baseline: Array | float  # (rows, classes): the reference's losses, if `smooth` leaves them out.
    lipschitz: float  # Of the loss in the parameters.
    diameter: float  # Of the set of parameters; infinite if they are unbounded.

    def expand(self, parameters: Array) -> tuple[Array, Callable[[Array], Array]]:
        """The (rows, classes) losses, and a function from a labeling to their mean's gradient."""

    def moments(self, labeling: Array) -> Array:
        """All that the loss needs to know of a labeling."""

    def project(self, parameters: Array) -> Array:
        """The nearest parameters that are allowed."""

    def best_reply(self, cuts: Array, baselines: Array, start: Array) -> tuple[Array, float]:
        """The parameters whose worst loss over some labelings is least, and that loss.

        Each labeling comes as a row of moments in `cuts`, and its mean baseline.
        """

    def scaling(self) -> Scaling: ...

    def floor(self, moments: Array, near: Array) -> float:
        """A lower bound on the loss on a labeling before its baseline, tight at the best reply."""


def usual_variance(n_classes: int) -> float:
    """Roughly the mean of p (1 - p) over a labeling. It only sets the solvers' step sizes."""
    return 0.3 / n_classes


def whitening_of(hessian: Array) -> Array:
    """The inverse of a Cholesky factor, with a little added to the diagonal."""
    scale = 1 / np.sqrt(np.where(hessian.diagonal() > 0, hessian.diagonal(), 1))
    scaled = hessian * np.outer(scale, scale)
    np.fill_diagonal(scaled, 1 + 1e-6)
    return np.linalg.solve(np.linalg.cholesky(scaled), np.diag(scale))


class ConvexPlayer:
    """AMCL-CC: a weighted mean of the sources' opinions, under the Brier loss.

    `opinions` is (rows x classes, sources), and the parameters are the sources' shares.
    """

    diameter = float(np.sqrt(2))

    def __init__(self, opinions: Array, share: Array, estimate: Array | None) -> None:
        self.opinions, self.shape = opinions, (len(share), len(opinions) // len(share))
        self.baseline = 0.0 if estimate is None else brier_losses(estimate)
        self._share = np.repeat(share, self.shape[1])
        self.gram = opinions.T @ (opinions * self._share[:, None])
        self.start = np.full(len(self.gram), 1 / len(self.gram))
        self.lipschitz = 2 * float(np.sqrt(len(self.gram)))  # Lemma 6.

    def moments(self, labeling: Array) -> Array:
        return (2 * labeling.ravel() * self._share) @ self.opinions

    def smooth(self, parameters: Array) -> tuple[float, Array]:
        return 1 + parameters @ self.gram @ parameters, 2 * self.gram @ parameters

    def project(self, parameters: Array) -> Array:
        """The nearest distribution (Wang and Carreira-Perpinan, 2013)."""
        shifts = (np.cumsum(np.sort(parameters)[::-1]) - 1) / np.arange(1, len(parameters) + 1)
        return np.maximum(parameters - shifts.max(), 0)

    def expand(self, parameters: Array) -> tuple[Array, Callable[[Array], Array]]:
        value, gradient = self.smooth(parameters)
        losses = value - 2 * (self.opinions @ parameters).reshape(self.shape) - self.baseline
        return losses, lambda labeling: gradient - self.moments(labeling)

    def scaling(self) -> Scaling:
        # The loss's own curvature, and that of the adversary's reply to the logits 2 p / T.
        hessian = (2 + 4 * usual_variance(self.shape[1]) / _TEMPERATURE) * self.gram
        stiffness = float(hessian.diagonal().mean())
        whitening = whitening_of(hessian + stiffness * np.eye(len(hessian)))
        return Scaling(whitening, stiffness, _TEMPERATURE)

    def floor(self, moments: Array, near: Array) -> float:
        """The loss lies above its tangent, which is least at a corner of the simplex."""
        value, gradient = self.smooth(near)
        slope = gradient - moments
        return float(value - moments @ near + slope.min() - slope @ near)

    def best_reply(self, cuts: Array, baselines: Array, start: Array) -> tuple[Array, float]:
        from .lp import reply_to_cuts

        return reply_to_cuts(self, cuts + baselines[:, None])  # The shares sum to 1.
