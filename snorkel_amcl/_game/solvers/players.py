"""The predictors, as the solvers with an LP inner step see them.

A player's mean loss on a labeling is smooth(parameters) - <moments(labeling), parameters>.
"""

from __future__ import annotations

from typing import Protocol

import numpy as np

from ..._utils.arrays import Array


class Player(Protocol):
    start: Array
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

    def best_reply(self, cuts: Array, start: Array) -> tuple[Array, float]:
        """The parameters whose worst loss over these rows of moments is least, and that loss."""


def project_on_simplex(point: Array) -> Array:
    """The nearest distribution (Wang and Carreira-Perpinan, 2013)."""
    shifts = (np.cumsum(np.sort(point)[::-1]) - 1) / np.arange(1, len(point) + 1)
    return np.maximum(point - shifts.max(), 0)
