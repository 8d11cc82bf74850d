"""The predictors, as the solvers see them.

A player's mean loss on a labeling is smooth(parameters) - <moments(labeling), parameters>, less the
labeling's mean of `baseline`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from ..._utils.arrays import Array, Matrix


class Scaling(NamedTuple):
    whitening: Matrix  # A change of variables that makes the Hessian about the identity.
    stiffness: float  # Of the charge for parameters that are not allowed; 0 if all are.
    temperature: float  # Of the adversary's reply. Lower takes fewer rounds, but harder ones.


class Player(Protocol):
    start: Array
    baseline: Array | float  # (rows, classes): the reference's losses, if `smooth` leaves them out.
    lipschitz: float  # Of the loss in the parameters.
    diameter: float  # Of the set of parameters; infinite if they are unbounded.

    def losses(self, parameters: Array) -> Array:
        """(rows, classes): each row's loss, were each class the true one."""

    def moments(self, labeling: Array) -> Array:
        """All that the loss needs to know of a labeling."""

    def smooth(self, parameters: Array) -> tuple[float, Array]:
        """The part of the mean loss that no labeling changes, and its gradient."""

    def project(self, parameters: Array) -> Array:
        """The nearest parameters that are allowed."""

    def best_reply(self, cuts: Array, baselines: Array, start: Array) -> tuple[Array, float]:
        """The parameters whose worst loss over some labelings is least, and that loss.

        Each labeling comes as a row of moments in `cuts`, and its mean baseline.
        """

    def scaling(self) -> Scaling: ...

    def expand(self, parameters: Array) -> tuple[Array, Callable[[Array], Array]]:
        """The losses, and a function from a labeling to the gradient of their mean on it."""

    def floor(self, moments: Array, near: Array) -> float:
        """A lower bound on the loss on a labeling before its baseline, tight at the best reply."""


def whitening_of(hessian: Array) -> Array:
    """The inverse of a Cholesky factor, with a little added to the diagonal."""
    scale = 1 / np.sqrt(np.where(hessian.diagonal() > 0, hessian.diagonal(), 1))
    scaled = hessian * np.outer(scale, scale)
    np.fill_diagonal(scaled, 1 + 1e-6)
    return np.linalg.solve(np.linalg.cholesky(scaled), np.diag(scale))
