"""What gold labels change: a logistic regression on the features, as an offset to the logits."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular

from ..._data.columns import N_SHARED, SHARED
from ..._data.design import Design
from ..._estimate.labels import Sample
from ..._utils.arrays import Array, dense, softmax
from . import constants
from .space import Space

_MOST_DUAL = 1500  # Up to this many rows, their kernel matrix is factorised.
_MOST_TESTED = 500  # Labeled rows that the spread is estimated from.
_SPREAD_RANGE = 0.2, 2.0  # How far they may move it, as a factor.


def feature_directions(rows: Design) -> Array:
    """(rows, directions): labels move each class's logits by this times a standard normal."""
    space = Space.of(rows)
    scores = space.points.times(space.prior.components) * np.sqrt(space.prior.gains)
    return constants.SPREAD * np.sqrt(rows.cells.n_classes) * scores


class Corrector:
    """Corrects logits on a sample of labeled rows, which `space` holds.

    `doubt`, from 0 to 1, scales the prior spread of what is added to the slopes.
    """

    def __init__(self, sample: Sample, space: Space, doubt: float) -> None:
        self._sample, self._space, rows = sample, space, sample.rows
        self._spread = doubt * constants.SPREAD * np.sqrt(rows.cells.n_classes)
        self._shared = constants.INTERCEPT_SPREAD * dense(rows.matrix[:, SHARED])
        dual = len(rows) <= min(len(space.points.offset), _MOST_DUAL)
        self._tested = slice(None, None, 1 if dual else -(-len(rows) // _MOST_TESTED))
        points = replace(space.points, matrix=space.points.matrix[self._tested])
        self._kernel = space.prior.matrix(points).astype(float)
        self._root = _Dual.of(space, self._kernel) if dual else _Primal(space)

    def fit(self, said: Array, evidence: Array) -> tuple[Array, Array, Array]:
        """Correct the sum of the votes' logits and the features', each (rows, classes).

        Returns a factor for each of the two, and what to add to the shared cells and the slopes.
        """
        parts = constants.SCALE_SPREAD * np.array([said, evidence])
        centre, spread = said + evidence, self._spread
        directions = _Directions(parts, self._shared, None, 0.0)
        if self._sample.selection.random:
            point = self._sample.posterior_mode(centre, directions)
            spread = self._likeliest_spread(softmax(centre + directions.times(point)))
        directions = replace(directions, root=self._root, spread=spread)
        scales, shared, own = directions.split(self._sample.posterior_mode(centre, directions))
        shared = constants.INTERCEPT_SPREAD * shared.ravel()
        return 1 + constants.SCALE_SPREAD * scales, shared, self._root.slopes(spread * own)

    def _likeliest_spread(self, probs: Array) -> float:
        """Empirical Bayes by moments: do rows that are alike have errors that are alike?"""
        probs, n_classes = probs[self._tested], probs.shape[1]
        errors, variances = self._sample.targets[self._tested] - probs, probs * (1 - probs)
        between = self._kernel - np.diag(self._kernel.diagonal())
        terms = between * (errors @ errors.T)
        information = np.vdot(variances, between**2 @ variances) * n_classes / (n_classes - 1)
        # The variance's estimate is sum(terms) / information. Its prior is as wide as its mean.
        signal, noise = self._spread**2 * information, 2 * np.vdot(terms, terms) + 1e-300
        factor = (terms.sum() * signal + noise) / (signal**2 + noise)
        return self._spread * float(np.clip(np.sqrt(max(factor, 0)), *_SPREAD_RANGE))


@dataclass(frozen=True, eq=False)
class _Primal:
    """A root of the prior kernel, with one coordinate for each feature."""

    space: Space

    def slopes(self, own: Array) -> Array:
        return self.space.prior.times(own, 0.5)

    def times(self, own: Array) -> Array:
        return self.space.times(self.slopes(own))

    def total(self, table: Array) -> Array:
        return self.slopes(self.space.total(table))

    def curvature(self, table: Array) -> Array:
        width = len(self.space.points.offset)
        return np.tile(table.sum(axis=0) / width, (width, 1))


@dataclass(frozen=True, eq=False)
class _Dual:
    """The same with one coordinate for each row, where rows are fewer than features."""

    space: Space
    factor: Array

    @classmethod
    def of(cls, space: Space, kernel: Array) -> _Dual:
        return cls(space, np.linalg.cholesky(kernel + np.diag(1e-3 * (1 + kernel.diagonal()))))

    def slopes(self, own: Array) -> Array:
        return self.space.prior.times(self.space.total(solve_triangular(self.factor.T, own)))

    def times(self, own: Array) -> Array:
        return self.factor @ own

    def total(self, table: Array) -> Array:
        return self.factor.T @ table

    def curvature(self, table: Array) -> Array:
        return self.factor.T**2 @ table


@dataclass(frozen=True, eq=False)
class _Directions:
    """Scale each part of the logits, move the shared columns' weights, and move the slopes."""

    parts: Array  # (parts, rows, classes).
    shared: Array  # (rows, shared columns).
    root: _Primal | _Dual | None
    spread: float

    def split(self, point: Array) -> tuple[Array, Array, Array]:
        table = point[len(self.parts) :].reshape(-1, self.parts.shape[2])
        return point[: len(self.parts)], table[:N_SHARED], table[N_SHARED:]

    def times(self, point: Array) -> Array:
        scales, shared, own = self.split(point)
        logits = np.einsum("p,prc->rc", scales, self.parts) + self.shared @ shared
        return logits + self.root.times(self.spread * own) if self.root else logits

    def total(self, table: Array) -> Array:
        own = self.spread * self.root.total(table) if self.root else table[:0]
        scales = np.einsum("prc,rc->p", self.parts, table)
        return np.concatenate([scales, self.shared.T @ table, own], axis=None)

    def curvature(self, table: Array) -> Array:
        own = self.spread**2 * self.root.curvature(table) if self.root else table[:0]
        scales = np.einsum("prc,rc->p", self.parts**2, table)
        return np.concatenate([scales, self.shared.T**2 @ table, own], axis=None)
