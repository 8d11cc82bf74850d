"""A feature matrix as a softmax sees it, and what holds the softmax's weights in."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from .._tasks.features.weights import Centred
from .._utils.arrays import Array, Matrix, dense


class Features(Centred):
    """Centred rows, with the moments that the solvers precondition by."""

    @classmethod
    def of(cls, matrix: Matrix) -> Features:
        return cls(matrix, np.zeros(matrix.shape[1]))

    def mean_squares(self, share: Array) -> Array:
        """The diagonal of `gram`."""
        squares = share @ self.matrix**2 + self.offset * (self.offset - 2 * share @ self.matrix)
        return np.maximum(squares, 0)

    def gram(self, share: Array) -> Array:
        """The mean product of each two features."""
        products = self.matrix.T @ (sp.diags_array(share) @ self.matrix)
        cross = np.outer(self.offset, share @ self.matrix - self.offset / 2)
        return dense(products) - cross - cross.T


@dataclass(frozen=True, eq=False)
class Centring:
    """Gives a softmax its intercept: centres the features, and adds one that is constant.

    The constant is the rows' typical norm, so that no result depends on the features' unit.
    """

    mean: Array | None  # None for no intercept.
    norm: float

    @classmethod
    def of(cls, matrix: Matrix, share: Array, intercept: bool) -> Centring:
        mean = share @ matrix if intercept else np.zeros(matrix.shape[1])
        squares = _centred(matrix, mean).mean_squares(share)
        varied = squares[squares > 1e-14 * mean**2]
        # The median, so that a few features in large units do not set the scale for the rest.
        norm = math.sqrt(len(varied) * np.median(varied)) if varied.size else 1.0
        return cls(mean if intercept else None, norm)

    def features(self, matrix: Matrix) -> Features:
        if self.mean is None:
            return Features.of(matrix)
        constant = np.full((matrix.shape[0], 1), self.norm)
        if sp.issparse(matrix):
            matrix = sp.hstack([matrix, sp.csr_array(constant)], format="csr")
        else:
            matrix = np.hstack([matrix, constant])
        return _centred(matrix, np.append(self.mean, 0))

    def linear(self, weights: Array) -> tuple[Array, Array]:
        """Weights on `features`, as coefficients on the matrix itself and an intercept."""
        if self.mean is None:
            return weights, np.zeros(weights.shape[1:])
        return weights[:-1], self.norm * weights[-1] - self.mean @ weights[:-1]


def _centred(matrix: Matrix, mean: Array) -> Features:
    return Features(matrix, mean) if sp.issparse(matrix) else Features.of(matrix - mean)


@dataclass(frozen=True)
class Restraint:
    """A penalty of ridge |weights|^2 / 2, and a bound on the norm of each class's weights."""

    ridge: float = 0.0
    bound: float = math.inf

    def __bool__(self) -> bool:
        return bool(self.ridge > 0 or self.bound < math.inf)

    def project(self, weights: Array) -> Array:
        """The nearest (features, classes) table within the bound."""
        return weights / np.maximum(np.linalg.norm(weights, axis=0) / self.bound, 1)

    def best_gain(self, slopes: Array) -> float:
        """The most that <slopes, weights> less the penalty can be, within the bound."""
        steepness = np.linalg.norm(slopes, axis=0)
        length = np.minimum(steepness / self.ridge, self.bound) if self.ridge else self.bound
        return float(np.sum(length * (steepness - self.ridge * length / 2)))
