"""What gold labels change: a logistic regression on the features, as an offset to the logits."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.linalg import solve_triangular

from ..._data.columns import SHARED
from ..._data.design import Design
from ..._utils.arrays import Array, dense, softmax_with_normaliser
from ..._utils.descent import descend
from . import constants
from .space import Kernel, Points, Space

_MOST_STEPS = 40
_SETTLED = 0.05
_MOST_DUAL = 1000


def feature_directions(rows: Design) -> Array:
    """(rows, directions): labels move each class's logits by this times a standard normal."""
    space = Space.of(rows)
    scores = space.points.times(space.kernel.components)
    return label_spread(rows.cells.n_classes) * scores * np.sqrt(space.kernel.gains)


def label_spread(n_classes: int) -> float:
    return constants.SPREAD * (n_classes / 2) ** constants.CLASS_POWER


@dataclass(frozen=True, eq=False)
class Correction:
    scales: Array
    cells: Array
    features: Array


class Corrector:
    def __init__(
        self, labeled: Design, points: Points, kernel: Kernel, spread: float, basis
    ) -> None:
        self.labeled, self.points, self.kernel, self.spread = labeled, points, kernel, spread
        self.shared = constants.INTERCEPT_SPREAD * dense(labeled.matrix[:, SHARED])
        self.root, self.basis = None, basis
        if len(labeled) <= min(len(points.offset), _MOST_DUAL):
            among = kernel.among(points).astype(float)
            self.root = np.linalg.cholesky(
                among + 1e-3 * (1 + among.diagonal().max()) * np.eye(len(among))
            )
        self.size = len(points.offset) if self.root is None else len(labeled)
        self.start = None

    def _times(self, x: Array) -> Array:
        if self.root is not None:
            return self.root @ x
        return self.points.times(self.kernel.times(x, 0.5))

    def _total(self, table: Array) -> Array:
        if self.root is not None:
            return self.root.T @ table
        return self.kernel.times(self.points.total(table), 0.5)

    def fit(self, offset: Array, parts: list[Array]) -> Correction:
        labeled, n_classes = self.labeled, offset.shape[1]
        at_gold, counts = (np.arange(len(labeled)), labeled.labels), labeled.weights[:, None]
        scaled = constants.SCALE_SPREAD * np.reshape(parts, (len(parts), -1))
        ends = np.cumsum([len(parts), 2 * n_classes, self.size * n_classes])
        basis = self.basis

        def objective(point: Array) -> tuple[float, Array]:
            scales, shared, own, moves = np.split(point, ends)
            logits = offset + (scales @ scaled).reshape(offset.shape)
            logits += self.shared @ shared.reshape(2, -1)
            logits += self.spread * self._times(own.reshape(-1, n_classes))
            if basis is not None:
                logits += labeled.spread(basis @ moves)
            errors, normaliser = softmax_with_normaliser(logits)
            errors[at_gold] -= 1
            errors *= counts
            slopes = [
                scaled @ errors.ravel(),
                self.shared.T @ errors,
                self.spread * self._total(errors),
            ]
            if basis is not None:
                slopes.append(basis.T @ labeled.total(errors))
            value = labeled.weights @ (normaliser - logits[at_gold]) + point @ point / 2
            return value, point + np.concatenate(slopes, axis=None)

        start = (
            np.zeros(ends[-1] + (0 if basis is None else basis.shape[1]))
            if self.start is None
            else self.start
        )
        for here in islice(descend(objective, start, 3.0), _MOST_STEPS):
            if here.gradient @ here.gradient < _SETTLED:
                break
        self.start = here.point
        scales, shared, own, moves = np.split(here.point, ends)
        own = self.spread * own.reshape(-1, n_classes)
        if self.root is None:
            weights = self.kernel.times(own, 0.5)
        else:
            weights = self.kernel.times(self.points.total(solve_triangular(self.root.T, own)))
        cells = np.zeros(len(labeled.cells)) if basis is None else basis @ moves
        cells[-len(shared) :] += constants.INTERCEPT_SPREAD * shared
        return Correction(1 + constants.SCALE_SPREAD * scales, cells, weights)
