"""Put the features in common units, so that the user need not."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..._data.features import Centred
from ..._utils.arrays import Array, Matrix
from . import constants


@dataclass(frozen=True, eq=False)
class Scaling:
    """Standardises features, and shrinks those that few rows have. The total variance is 1."""

    width: int
    used: Array  # The features that are kept.
    mean: Array
    scale: Array
    full: Array  # Whether each is nonzero on every row.
    limits: Array | None  # (2, width): what outliers are clipped to while learning.

    @classmethod
    def of(cls, features: Matrix, share: Array) -> Scaling:
        moments = _sparse_moments if sp.issparse(features) else _dense_moments
        count, mean, variance = moments(features, share)
        limits = None if sp.issparse(features) else _limits(features, mean, variance)
        if limits is not None:
            count, mean, variance = moments(np.clip(features, *limits), share)
        varies = (count > 1) & (variance > (1e-12 * mean) ** 2)
        kept = varies * count / (count + constants.RARE_FEATURE)
        scale = np.sqrt(kept / np.where(varies, variance * kept.sum(), 1))
        # Picking columns takes a copy, which pays only where most are dropped.
        used = np.flatnonzero(varies) if varies.mean() < 0.5 else np.arange(len(varies))
        return cls(len(varies), used, mean[used], scale[used], count[used] == len(share), limits)

    def apply(self, features: Matrix) -> Centred:
        """The rows in float32, with a mean of 0."""
        if self.limits is not None:
            features = np.clip(features, *self.limits)
        if len(self.used) < self.width:
            features = features[:, self.used]
        if not sp.issparse(features):
            table = features - self.mean.astype(features.dtype)
            table *= self.scale.astype(features.dtype)
            offset = np.zeros(len(self.used), np.float32)
            return Centred(table.astype(np.float32, copy=False), offset)
        values = features.data
        if self.full.any():  # Such as a date, whose mean would swamp its spread in float32.
            values = values - (self.mean * self.full)[features.indices]
        values = (values * self.scale.take(features.indices)).astype(np.float32)
        offset = (self.mean * ~self.full * self.scale).astype(np.float32)
        return Centred(_with_values(features, values), offset)

    def linear_model(self, slopes: Array, intercept: Array) -> Array:
        """A model on scaled rows as one on the user's: (features + 1, classes), intercept last."""
        table, slopes = np.zeros((self.width + 1, len(intercept))), slopes * self.scale[:, None]
        table[self.used], table[-1] = slopes, intercept - self.mean @ slopes
        return table


def _limits(features: Array, mean: Array, variance: Array) -> Array | None:
    """Bounds that keep a few wild values from drowning a column, or None if there are none.

    The predictor is linear, so a wild value decides its row's label. If many rows have one, they
    are left as they are, and their columns then get little weight.
    """
    limits = np.array([features.min(axis=0), features.max(axis=0)])
    wild = np.flatnonzero(np.abs(limits - mean).max(axis=0) > constants.OUTLIER * variance**0.5)
    columns = features[:, wild]
    share = constants.MOST_OUTLIERS
    low, high = np.quantile(columns, [share, 1 - share], axis=0)
    reach = np.where(high > low, constants.OUTLIER / 2 * (high - low), np.inf)
    if not 0 < ((columns < low - reach) | (columns > high + reach)).any(axis=1).mean() <= share:
        return None
    limits[:] = [[-np.inf], [np.inf]]
    limits[:, wild] = low - reach / 2, high + reach / 2
    return limits


def _dense_moments(features: Array, share: Array) -> tuple[Array, Array, Array]:
    """Each column's number of nonzero rows, mean and variance."""
    moved = features - features[0]  # Keeps the digits of a column that is far from 0.
    shift = share.astype(moved.dtype) @ moved
    moved -= shift
    with np.errstate(over="ignore"):
        variance = (share.astype(moved.dtype) @ np.square(moved, out=moved)).astype(float)
    extreme = np.flatnonzero((variance < 1e-30) | (variance > 1e30))
    mean = features[0].astype(float) + shift
    variance[extreme] = share @ (features[:, extreme] - mean[extreme]) ** 2
    return (features != 0).sum(axis=0, dtype=np.int32), mean, variance


def _sparse_moments(features: Matrix, share: Array) -> tuple[Array, Array, Array]:
    present = _with_values(features, (features.data != 0).astype(float))
    count, rate = (present.T @ np.column_stack([np.ones(len(share)), share])).T
    mean = features.T @ share
    squares = present.data * (features.data - mean.take(features.indices)) ** 2
    absent = np.where(count < len(share), 1 - rate, 0)
    return count, mean, _with_values(features, squares).T @ share + absent * mean**2


def _with_values(matrix: Matrix, values: Array) -> Matrix:
    return sp.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)
