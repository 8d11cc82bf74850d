"""Put the features in common units, so that the user need not."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..._utils.arrays import Array, Matrix
from .weights import Centred, tamed, with_values

_RARE_FEATURE = 20  # A feature that is nonzero on this many rows keeps half of its variance.
_OUTLIER = 6.0  # Values are clipped this many of their column's spreads from its centre.
_MISSING = 100.0  # This many spreads further out, a value is taken for a code such as -9999.
_MOST_RANKED = 400  # Rows that a column's median and spread are taken from.


@dataclass(frozen=True, eq=False)
class Scaling:
    """Standardises features, and shrinks those that few rows have. The total variance is 1."""

    width: int
    used: Array  # The features that are kept.
    mean: Array
    scale: Array
    full: Array  # Whether each is nonzero on every row.
    limits: Array  # See `tamed`.

    @classmethod
    def of(cls, features: Matrix, share: Array | None = None) -> Scaling:
        """`share` is each row's share of the data. By default the rows count equally."""
        share = np.full(features.shape[0], 1 / features.shape[0]) if share is None else share
        moments = _sparse_moments if sp.issparse(features) else _dense_moments
        limits = _limits(features)
        count, mean, variance = moments(tamed(features, limits), share)
        varies = (count > 1) & (variance > (1e-12 * mean) ** 2)
        kept = varies * count / (count + _RARE_FEATURE)
        scale = np.sqrt(kept / np.where(varies, variance * kept.sum(), 1))
        # Picking columns takes a copy, which pays only where most are dropped.
        used = np.flatnonzero(varies) if varies.mean() < 0.5 else np.arange(len(varies))
        return cls(len(varies), used, mean[used], scale[used], count[used] == len(share), limits)

    def apply(self, features: Matrix) -> Centred:
        """The rows in float32, with a mean of 0."""
        features = tamed(features, self.limits)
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
        return Centred(with_values(features, values), offset)

    def linear_model(self, slopes: Array, intercept: Array) -> Array:
        """A model on scaled rows as one on the user's: (features + 1, classes), intercept last."""
        table, slopes = np.zeros((self.width + 1, len(intercept))), slopes * self.scale[:, None]
        table[self.used], table[-1] = slopes, intercept - self.mean @ slopes
        return table


def _limits(features: Matrix) -> Array:
    """Bounds that keep a wild value from drowning its column, or from deciding its row."""
    centre, spread = (_sparse_spreads if sp.issparse(features) else _dense_spreads)(features)
    return np.array([centre - _OUTLIER * spread, centre + _OUTLIER * spread, _MISSING * spread])


def _dense_spreads(features: Array) -> tuple[Array, Array]:
    """Each column's median, and the median distance from it of the values that differ from it."""
    some = np.sort(features[:: -(-len(features) // _MOST_RANKED)].T)
    median = some[:, len(some.T) // 2]
    deviations = np.sort(np.abs(some - median[:, None]))
    middle = (np.count_nonzero(deviations == 0, axis=1) + len(some.T) - 1) // 2
    spread = deviations[np.arange(len(some)), middle].astype(float)
    flat = spread == 0  # The sample may have missed a column's few other values.
    spread[flat] = np.ptp(features[:, flat], axis=0)
    return median.astype(float), spread


def _sparse_spreads(features: Matrix) -> tuple[Array, Array]:
    """0, and the geometric mean size of each column's other values. Medians would need a sort."""
    sizes, ones = np.abs(features.data, dtype=np.float32), np.ones(features.shape[0], np.float32)
    present = sizes > 0
    count, total = (
        ones @ with_values(features, each) for each in (present, np.log(sizes + ~present))
    )
    return np.zeros(len(count)), (count > 0) * np.exp(total / np.maximum(count, 1), dtype=float)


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
    present = with_values(features, (features.data != 0).astype(float))
    count, rate = (present.T @ np.column_stack([np.ones(len(share)), share])).T
    mean = features.T @ share
    squares = present.data * (features.data - mean.take(features.indices)) ** 2
    absent = np.where(count < len(share), 1 - rate, 0)
    return count, mean, with_values(features, squares).T @ share + absent * mean**2
