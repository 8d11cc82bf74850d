"""Checked features: their hash, and the weights that turn them into logits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import scipy.sparse as sp

from ..._utils.arrays import Array, Matrix, dense, scramble

_PIECE = 1 << 16  # Values that are converted at a time.


@dataclass(frozen=True, eq=False)
class FeatureWeights:
    """Two linear models. Each is (features + 1, classes), with its intercept in the last row."""

    with_votes: Array  # What the features add to the sources' logits.
    alone: Array  # The whole logits of a row that no source has seen.
    limits: Array | None = None  # See `tamed`.

    def logits(self, features: Matrix, *, alone: bool = False) -> Array:
        """(rows, classes)."""
        return linear_logits(features, self.alone if alone else self.with_votes, self.limits)


@dataclass(frozen=True, eq=False)
class Centred:
    """The rows of `matrix - offset`. The offset is kept apart, so a sparse matrix stays sparse."""

    matrix: Matrix
    offset: Array

    def times(self, weights: Array) -> Array:
        """From (features, classes) to (rows, classes), in the precision of the matrix."""
        weights = weights.astype(self.offset.dtype, copy=False)
        if sp.issparse(self.matrix):
            return self.matrix @ weights - self.offset @ weights
        return (weights.T @ self.matrix.T).T - self.offset @ weights  # By column, for the softmax.

    def total(self, table: Array) -> Array:
        """The transpose of `times`."""
        table = table.astype(self.offset.dtype, copy=False)
        return self.matrix.T @ table - np.multiply.outer(self.offset, table.sum(axis=0))

    @cached_property
    def squared_norms(self) -> Array:
        """Of each row."""
        if sp.issparse(self.matrix):
            squares = with_values(self.matrix, self.matrix.data**2) @ np.ones_like(self.offset)
        else:
            squares = np.vecdot(self.matrix, self.matrix)
        return np.maximum(squares - 2 * (self.matrix @ self.offset) + self.offset @ self.offset, 0)

    def products(self, others: Centred) -> Array:
        """Of each row with each of the `others`, which have the same offset."""
        first, second = (rows.matrix @ self.offset for rows in (self, others))
        products = dense(self.matrix @ others.matrix.T)
        return products - first[:, None] - second + self.offset @ self.offset


def tamed(features: Matrix, limits: Array | None) -> Matrix:
    """The features, clipped to their limits. A value far beyond those stands for a missing one.

    `limits` has a column for each feature. Its rows are the lowest value, the highest, and how
    far beyond them a value is missing, so that their middle replaces it. Format 2 lacks the third.
    """
    if limits is None:
        return features
    sparse = sp.issparse(features)
    values = features.data if sparse else features
    low, high, *margin = limits.astype(values.dtype)
    if sparse:  # One look-up for each value, since a sparse column's limits lie around 0.
        at = np.flatnonzero(np.abs(values) > np.minimum(-low, high).take(features.indices))
    else:
        at = np.flatnonzero((values < low) | (values > high))
    column, found = features.indices[at] if sparse else at % len(low), values.flat[at]
    clipped = found.clip(low[column], high[column])
    missing = np.abs(found - clipped) > (margin[0][column] if margin else np.inf)
    values = values.copy()
    values.flat[at] = np.where(missing, (low[column] + high[column]) / 2, clipped)
    return with_values(features, values) if sparse else values


def with_values(matrix: Matrix, values: Array) -> Matrix:
    """A CSR matrix with other values in the same places."""
    return sp.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


def linear_logits(features: Matrix, table: Array, limits: Array | None = None) -> Array:
    """Apply a model of (features + 1, classes), in float64."""
    if sp.issparse(features):
        return tamed(features, limits) @ table[:-1] + table[-1]
    parts = [tamed(part, limits) @ table[:-1] for part in _pieces(features)]
    return np.concatenate(parts) + table[-1]


def feature_keys(features: Matrix) -> Array:
    """A 64-bit hash of each row's values, whatever their type, and whether dense or sparse."""
    salts = _salts(features.shape[1])
    if sp.issparse(features):
        bits = _bits(features.data), features.indices, features.indptr
        return scramble(sp.csr_array(bits, features.shape) @ salts)
    sums = [np.einsum("rc,c->r", _bits(part), salts) for part in _pieces(features)]
    return scramble(np.concatenate(sums))


def stack_features(tables: Sequence[Matrix | None]) -> Matrix | None:
    """The tables one under another. None stands for no rows, or for no features."""
    given = [table for table in tables if table is not None]
    if len(given) < 2:
        return given[0] if given else None
    return sp.vstack(given, format="csr") if sp.issparse(given[0]) else np.concatenate(given)


def _bits(values: Array) -> Array:
    """An integer for each value: 0 for 0, and the same for a float32 as for its float64."""
    rounded = np.add(values, 0, dtype=np.float32)  # Adding turns -0.0 into 0.0.
    rest = None if values.dtype == np.float32 else (values - rounded + 0).astype(np.float32)
    bits = rounded.view(np.uint32)
    bits ^= bits >> np.uint32(16)  # Round numbers end in zeros, which would shorten the hash.
    return bits if rest is None else bits + (_bits(rest).astype(np.uint64) << np.uint64(32))


@lru_cache(maxsize=1)
def _salts(width: int) -> Array:
    return scramble(~np.arange(width, dtype=np.uint64)) | np.uint64(1)


def _pieces(features: Array) -> list[Array]:
    """Runs of rows whose converted copies stay in cache."""
    step = max(_PIECE // features.shape[1], 1)
    return [features[start : start + step] for start in range(0, max(len(features), 1), step)]
