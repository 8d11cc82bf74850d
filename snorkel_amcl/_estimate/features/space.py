"""Features in common units, and the kernel that says how alike two rows are."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from ..._data.design import Design
from ..._utils.arrays import Array, Matrix, dense
from . import constants

_MOSTLY_ZERO = 0.1  # Dense features with fewer entries than this are read as sparse ones are.


@dataclass(frozen=True, eq=False)
class Points:
    """Standardised rows, `matrix - offset`. The offset stays apart to keep a matrix sparse."""

    matrix: Matrix
    offset: Array

    def times(self, weights: Array) -> Array:
        """From (features, classes) to (rows, classes)."""
        weights = weights.astype(np.float32, copy=False)
        return self.matrix @ weights - self.offset @ weights

    def total(self, table: Array) -> Array:
        """The transpose of `times`."""
        table = table.astype(np.float32, copy=False)
        return self.matrix.T @ table - np.multiply.outer(self.offset, table.sum(axis=0))

    @cached_property
    def squared_norms(self) -> Array:
        if not sp.issparse(self.matrix):
            return np.einsum("rc,rc->r", self.matrix, self.matrix)
        across = self.matrix @ self.offset
        return self.matrix.power(2).sum(axis=1) - 2 * across + self.offset @ self.offset

    def gram(self) -> Array:
        """The product of each two rows."""
        across = self.matrix @ self.offset - self.offset @ self.offset / 2
        return dense(self.matrix @ self.matrix.T) - across - across[:, None]


@dataclass(frozen=True, eq=False)
class Scaling:
    """Takes the user's features to points whose mean is 0 and whose mean squared norm is 1."""

    width: int
    used: Array  # The features that vary.
    mean: Array
    scale: Array
    sparse: bool

    @classmethod
    def fit(cls, features: Matrix, share: Array) -> tuple[Scaling, Points]:
        n_rows, width = features.shape
        if not sp.issparse(features):
            some = features[:: n_rows // 256 + 1]
            if np.count_nonzero(some) < _MOSTLY_ZERO * some.size:
                features = sp.csr_array(features)
        if sp.issparse(features):
            column, values = features.indices, features.data.astype(float)
            row_share = np.repeat(share, np.diff(features.indptr)) * (values != 0)
            rate, mean, square = (
                np.bincount(column, row_share * x, width) for x in (1, values, values**2)
            )
            variance = square - mean**2
            used = np.flatnonzero((variance > 1e-12 * square) & (rate > 1.5 * share.min()))
            rate, mean, variance = rate[used], mean[used], variance[used]
            scale = np.sqrt(rate / variance) * (rate + 2 / n_rows) ** -constants.RARITY
        else:
            centred = features - features[0]
            shift = share.astype(centred.dtype) @ centred
            centred -= shift
            variance = np.einsum("rc,rc,r->c", centred, centred, share, dtype=float)
            used = np.flatnonzero(variance > 0)
            mean, variance = (features[0].astype(float) + shift)[used], variance[used]
            scale = variance**-0.5
        scale /= np.sqrt(scale**2 @ variance)
        scaling = cls(width, used, mean, scale, sp.issparse(features))
        return scaling, scaling.points(features)

    def points(self, features: Matrix) -> Points:
        if len(self.used) < self.width:
            features = features[:, self.used]
        if not self.sparse:
            features = dense(features)
            centred = features - self.mean.astype(features.dtype)
            centred *= self.scale.astype(features.dtype)
            return Points(centred.astype(np.float32, copy=False), np.zeros(len(self.used), "f4"))
        matrix = sp.csr_array(features)
        values = (matrix.data * self.scale[matrix.indices]).astype(np.float32)
        matrix = sp.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)
        return Points(matrix, (self.mean * self.scale).astype(np.float32))

    def linear_model(self, weights: Array) -> Array:
        """Weights on points as (features + 1, classes): on the user's features, then intercept."""
        table, scaled = np.zeros((self.width + 1, weights.shape[1])), weights * self.scale[:, None]
        table[self.used], table[-1] = scaled, -self.mean @ scaled
        return table


@dataclass(frozen=True, eq=False)
class Kernel:
    """The kernel z' M z, where M is a multiple of the identity but on the leading components."""

    components: Array  # (features, rank), orthonormal.
    gains: Array  # M's eigenvalue on each.
    rest: float  # Its eigenvalue elsewhere.

    def times(self, weights: Array, power: float = 1.0) -> Array:
        """M to a power, times (features, classes)."""
        weights = weights.astype(np.float32, copy=False)
        extra = (self.gains**power - self.rest**power)[:, None] * (self.components.T @ weights)
        return self.rest**power * weights + self.components @ extra

    def diagonal(self, points: Points, scores: Array | None = None) -> Array:
        scores = points.times(self.components) if scores is None else scores
        return self.rest * points.squared_norms + scores**2 @ (self.gains - self.rest)

    def among(self, points: Points) -> Array:
        scores = points.times(self.components)
        return self.rest * points.gram() + (scores * (self.gains - self.rest)) @ scores.T


@dataclass(frozen=True, eq=False)
class Space:
    scaling: Scaling
    points: Points  # Of the rows that it was fitted on.
    kernel: Kernel
    diagonal: Array
    gold_kernel: Kernel

    @classmethod
    def of(cls, rows: Design) -> Space:
        scaling, points = Scaling.fit(rows.features, rows.share)
        rank = min(max(constants.RANK, 2 * rows.cells.n_classes), constants.MOST_RANK)
        components, scores = _leading_components(points, rows.share, rank)
        variances = (rows.share @ scores**2).astype(np.float32)

        def kernel(leading: float, ridge: float) -> Kernel:
            gains = leading * ridge / (variances + ridge)
            size = float(1 + (gains - 1) @ variances)
            return Kernel(components, gains / size, 1 / size)

        first = kernel(constants.LEADING, constants.RIDGE)
        second = kernel(constants.GOLD_LEADING, constants.GOLD_RIDGE)
        return cls(scaling, points, first, first.diagonal(points, scores), second)


def _leading_components(points: Points, share: Array, rank: int) -> tuple[Array, Array]:
    """Principal components by subspace iteration, and the rows' scores on them."""
    width, weight = len(points.offset), share[:, None].astype(np.float32)
    basis = np.zeros((width, min(rank, width)), np.float32)
    signs = np.random.default_rng(0).choice([-1, 1], width)
    basis[np.arange(width), np.arange(width) % rank] = signs
    scores = points.times(basis)
    for _ in range(constants.ITERATIONS if width > rank else 0):
        basis = points.total(weight * _orthonormal(scores))
        basis = _orthonormal(basis)
        scores = points.times(basis)
    rotation = np.linalg.eigh((weight * scores).T @ scores)[1]
    return basis @ rotation, scores @ rotation


def _orthonormal(table: Array) -> Array:
    """An orthonormal basis of the columns' span, without its faintest directions."""
    values, vectors = np.linalg.eigh((table.T @ table).astype(float))
    kept = values > 1e-5 * values.max(initial=0)
    return table @ (vectors[:, kept] / np.sqrt(values[kept])).astype(np.float32)
