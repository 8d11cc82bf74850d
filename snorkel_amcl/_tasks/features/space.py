"""The scaled rows, and two linear kernels that say how alike two rows are."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..._data.design import Design
from ..._utils.arrays import Array
from .scaling import Scaling
from .weights import Centred, stack_features

_RANK_PER_CLASS, _MOST_RANK = 10, 40  # Leading principal components. More gain little.
_ITERATIONS = 3  # Of subspace iteration. The components only weight a kernel, so rough ones do.
_WIDE = 20_000  # More features than this get one iteration less, since those then take most time.
_RIDGE = 0.015  # Added to each variance, as a share of the total variance.
_LEADING_SHARE = 0.7  # Of the prior's variance, on the leading components.


@dataclass(frozen=True, eq=False)
class Kernel:
    """The kernel z' M z, where M is a multiple of the identity but on the leading components."""

    components: Array  # (features, rank), orthonormal.
    gains: Array  # M's eigenvalue on each.
    rest: float  # Its eigenvalue elsewhere.

    def times(self, slopes: Array, power: float = 1.0) -> Array:
        """M to a power, times (features, classes)."""
        rest, extra = self.rest**power, self.gains**power - self.rest**power

        def apply(table: Array) -> Array:
            table = table.astype(np.float32, copy=False)
            return rest * table + self.components @ (table.T @ self.components * extra).T

        return _on_classes(apply, slopes)

    def diagonal(self, points: Centred, scores: Array) -> Array:
        """Of the kernel's matrix, given the points' scores on the components."""
        return self.rest * points.squared_norms + scores**2 @ (self.gains - self.rest)

    def between(self, points: Centred, others: Centred) -> Array:
        """(points, others): the kernel's matrix."""
        first, second = points.times(self.components), others.times(self.components)
        return self.rest * points.products(others) + (first * (self.gains - self.rest)) @ second.T


@dataclass(frozen=True, eq=False)
class Space:
    scaling: Scaling
    points: Centred
    # The inverse of the covariance plus a ridge, nearly. It makes a regression one product.
    precision: Kernel
    leverage: Array  # Its value for each point with itself.
    # The prior covariance of what gold labels add to the slopes. A point's variance is about 1.
    prior: Kernel

    @classmethod
    def of(cls, rows: Design) -> Space:
        scaling = Scaling.of(rows.features, rows.share)
        points = scaling.apply(rows.features)
        rank = min(_RANK_PER_CLASS * rows.cells.n_classes, _MOST_RANK)
        components, scores, variances = _leading_components(points, rows.share, rank)
        precision = Kernel(components, _RIDGE / (variances + _RIDGE), 1.0)
        # A few labels can only tell of the main directions, so those get most of the variance.
        held = float(np.clip(variances.sum(), 1e-6, _LEADING_SHARE))
        gains = np.full(len(variances), _LEADING_SHARE / held, np.float32)
        prior = Kernel(components, gains, (1 - _LEADING_SHARE) / (1 - held))
        return cls(scaling, points, precision, precision.diagonal(points, scores), prior)

    def times(self, slopes: Array) -> Array:
        """From (features, classes) to the points' logits."""
        return _on_classes(self.points.times, slopes)

    def total(self, table: Array) -> Array:
        """The transpose of `times`."""
        return _on_classes(self.points.total, table)

    def on(self, rows: Design) -> Space:
        """The same space, holding other rows."""
        points = self.scaling.apply(rows.features)
        leverage = self.precision.diagonal(points, points.times(self.precision.components))
        return replace(self, points=points, leverage=leverage)

    def joined(self, other: Space) -> Space:
        """The same space, holding the rows of both."""
        matrix = stack_features([self.points.matrix, other.points.matrix])
        leverage = np.append(self.leverage, other.leverage)
        return replace(self, points=replace(self.points, matrix=matrix), leverage=leverage)


def _on_classes(linear: Callable[[Array], Array], table: Array) -> Array:
    """Map each class's column. Of two only the difference counts, and one vector is far faster."""
    if table.shape[1] > 2:
        return linear(table)
    half = linear((table[:, 1] - table[:, 0]) / 2)
    return np.array([-half, half]).T


def _leading_components(points: Centred, share: Array, rank: int) -> tuple[Array, Array, Array]:
    """Principal components by subspace iteration, the points' scores, and their variances."""
    width, weight = len(points.offset), share[:, None].astype(np.float32)
    # The start adds the features up in groups, with random signs: a count sketch.
    basis = np.zeros((width, min(rank, width)), np.float32)
    signs = np.random.default_rng(0).choice([-1, 1], width)
    basis[np.arange(width), np.arange(width) % rank] = signs
    for _ in range(_ITERATIONS - (width > _WIDE) if width > rank else 0):
        basis = points.total(weight * _orthonormal(points.times(basis)))
    basis = _orthonormal(basis)
    scores = points.times(basis)
    variances, rotation = np.linalg.eigh((weight * scores).T @ scores)
    return basis @ rotation, scores @ rotation, np.maximum(variances, 0)


def _orthonormal(table: Array) -> Array:
    """An orthonormal basis of the columns' span, without directions that rounding would spoil."""
    values, vectors = np.linalg.eigh((table.T @ table).astype(float))
    kept = values > 1e-5 * values.max(initial=0)
    return table @ (vectors[:, kept] / np.sqrt(values[kept])).astype(np.float32)
