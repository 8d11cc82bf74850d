"""Bound the number of distinct rows: count the frequent ones, and sample the rest by content.

A distinct row is kept with probability min(1, weight x rate), and then stands for
weight / probability rows. The rate is higher on a row with a rare output, so no source is lost.
The coin is the row's hash, so the sample does not depend on how the rows are ordered or split.

A row's weight is known only once all the data are in, so the data are read twice. The first
pass takes a `Census`, which adds up the weights by bucket of the hash. A bucket's total is at
least its rows' weights, so the second pass can skip nearly all the rows that will not be kept,
and count the others exactly.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from .._utils.arrays import Array, scramble
from .block import Block
from .columns import SHARED
from .distinct import Rows, counted_at_once, counted_by_number, distinct_rows
from .reader import Reader

SAMPLE_ROWS = 3000  # Up to this many distinct rows, nothing is sampled.
_FEATURE_ROWS = 30_000  # The same with features, which have more weights to learn...
_FEATURE_VALUES = 1 << 23  # ...unless they are dense and (rows, features) would pass this.
_ROWS_PER_COLUMN = 250  # What an output keeps at least, if it has that many.
_MOST_ROWS = 1 << 17  # What rare outputs may raise the sample to...
_MOST_LABELING = 1 << 23  # ...unless (rows, classes) would pass this.
_FIRST_ROWS = 64  # These show what kind of rows the rest are.
_CHUNK = 1 << 16  # Keys that are worked on at a time.
MOST_BUCKET_BITS = 20  # A census then takes 8 MB.


@dataclass(frozen=True, eq=False)
class Census:
    """Sums of the rows' weights. Censuses of parts of the data add up."""

    columns: Array
    buckets: Array  # By the top bits of the key.
    size: int = SAMPLE_ROWS  # Of the sample that it is taken for.

    def __add__(self, other: Census) -> Census:
        return Census(self.columns + other.columns, self.buckets + other.buckets, self.size)

    @cached_property
    def crowded(self) -> bool:
        """True only if there are too many distinct rows to keep; False may be unsure."""
        return bool(np.count_nonzero(self.buckets) > self.size)

    @cached_property
    def rates(self) -> tuple[float, Array]:
        """The rate of an ordinary row, and the higher rate of each rare column (else 0)."""
        base = self.size / self.buckets.sum()
        used = max(int(np.count_nonzero(self.columns)), 1)
        quota = min(_ROWS_PER_COLUMN, 8 * _MOST_ROWS / used)
        # A soft output that is never far from 0 gains nothing from more rows.
        rates = quota / np.where(self.columns > 0, np.maximum(self.columns, 1), np.inf)
        return base, np.where(rates > base, rates, 0)


def sample_size(data: Reader | Rows) -> int:
    """Up to how many distinct rows of such data nothing is sampled."""
    if isinstance(data, Rows):
        width = 0 if data.features is None else data.features.shape[1]
        sparse = sp.issparse(data.features)
    else:
        columns = data.layout.features
        width, sparse = (columns.width, columns.sparse) if columns else (0, False)
    if not width:
        return SAMPLE_ROWS
    return max(min(_FEATURE_ROWS, _FEATURE_VALUES // (1 if sparse else width)), SAMPLE_ROWS)


def take_census(reader: Reader, weights: Array | None, bucket_bits: int) -> tuple[Census, Array]:
    """The first pass. Also returns the rows' keys, which the second can reuse."""
    keys = np.empty(reader.n_rows, np.uint64)

    def scan(block: Block, span: slice) -> Array:
        keys[span] = block.keys()
        return block.column_sums(None if weights is None else weights[span])

    columns = sum(reader.map(scan), np.zeros(reader.layout.n_columns))
    buckets = np.zeros(1 << bucket_bits)
    for span in _chunks(reader.n_rows):
        np.add.at(buckets, _bucket(keys[span], buckets), 1.0 if weights is None else weights[span])
    return Census(columns, buckets, sample_size(reader)), keys


def gather(reader: Reader, weights: Array | None, census: Census, keys: Array) -> Rows:
    """The second pass: count the rows that `settle` may keep."""
    if not census.crowded:
        return distinct_rows(reader, None, weights, keys=keys)
    base, rare = census.rates

    def candidates(span: slice, rate: float | Array) -> Array:
        ceiling = census.buckets.take(_bucket(keys[span], census.buckets))
        return span.start + np.flatnonzero(_coin(keys[span]) < ceiling * rate)

    def with_rare_outputs(block: Block, span: slice) -> Array:
        rate = np.full(block.n_rows, base)
        for rows, columns, values in block.entries():
            np.maximum.at(rate, rows, values * rare[columns])
        return candidates(span, rate)

    if rare.any():
        rows = np.concatenate(list(reader.map(with_rare_outputs)))
    else:
        rows = np.concatenate([candidates(span, base) for span in _chunks(reader.n_rows)])
    return distinct_rows(reader, rows, None if weights is None else weights[rows], keys=keys[rows])


def settle(rows: Rows, census: Census, n_classes: int) -> Rows:
    """The sample, from the merged results of `gather`."""
    if not census.crowded and len(rows) <= census.size:
        return rows
    most = max(min(_most_rows(rows), _MOST_LABELING // n_classes), SAMPLE_ROWS)
    return _thin(rows, rows.weights * _row_rates(rows, census), most)


def sample_rows(reader: Reader, weights: Array | None = None) -> Rows:
    """The sample of data that are in memory."""
    if reader.n_rows <= sample_size(reader):
        return distinct_rows(reader, None, weights)
    first, n_classes = reader.read(slice(_FIRST_ROWS)), reader.layout.classes.count
    if first.n_patterns <= reader.n_rows / 4:
        return sample_of(counted_by_number(reader, weights, first), n_classes)
    sparse = not first.scores and all(sp.issparse(codes) for codes, _ in first.votes)
    if sparse and first.features is None and reader.n_rows <= _MOST_ROWS:
        return sample_of(counted_at_once(reader, weights), n_classes)
    # A census of 2^17 buckets stays in cache. With more, fewer rows are read again in vain, which
    # matters where they are wide or very many.
    bits = reader.n_rows.bit_length() + 1
    if not reader.layout.features:
        bits = min(bits, MOST_BUCKET_BITS if reader.n_rows > 2_000_000 else 17)
    census, keys = take_census(reader, weights, bits)
    return settle(gather(reader, weights, census, keys), census, n_classes)


def sample_of(rows: Rows, n_classes: int) -> Rows:
    """The sample of rows that are already counted."""
    return rows if len(rows) <= sample_size(rows) else settle(rows, _census_of(rows), n_classes)


def rows_to_hold(batch: Reader, weights: Array | None) -> Rows:
    """What `partial_fit` keeps of a batch: every distinct row, unless they are too many."""
    exact = batch.n_rows <= 2 * _most_rows(batch)
    return distinct_rows(batch, None, weights) if exact else sample_rows(batch, weights)


def sample_units(keys: Array, most: float, sizes: Array | None = None) -> Array:
    """The positions of a simple random sample of units, such as sentences, in random order.

    `keys` are uint64 hashes of the units' content, so the sample does not depend on their order.
    It has `most` units or, given each unit's size, as many as add up to `most`, and at least one.
    """
    order = np.random.default_rng(0).permutation(np.argsort(keys, kind="stable"))
    count = most if sizes is None else np.searchsorted(np.cumsum(sizes[order]), most, side="right")
    return order[: max(int(min(count, len(order))), 1)]


def bounded(rows: Rows) -> Rows:
    """The rows, thinned if they are too many to hold between batches."""
    most = _most_rows(rows)
    if len(rows) <= 2 * most:
        return rows
    return _thin(rows, rows.weights * _row_rates(rows, _census_of(rows)) * len(rows), most)


def _most_rows(data: Reader | Rows) -> int:
    features = data.features if isinstance(data, Rows) else data.layout.features
    return _MOST_ROWS if features is None else 3 * sample_size(data) // 2


def _census_of(rows: Rows) -> Census:
    columns = rows.weights @ rows.matrix
    columns[SHARED] = 0  # No source's.
    return Census(columns, np.array([rows.weights.sum()]), sample_size(rows))


def _row_rates(rows: Rows, census: Census) -> float | Array:
    base, rare = census.rates
    if not rare.any():
        return base
    entries = rows.matrix.data * rare[rows.matrix.indices]
    return np.maximum(np.maximum.reduceat(entries, rows.matrix.indptr[:-1]), base)


def _thin(rows: Rows, chances: Array, most: int) -> Rows:
    """Keep each row whose coin is below its chance, with all chances lowered to keep `most`."""
    keys = rows.keys
    if rows.noise.any():  # These rows have won a toss before, so they need new coins.
        keys = keys + scramble(np.array([rows.weights.sum() + len(rows)]).view(np.uint64))
    rank = _coin(keys) / chances
    bar = min(np.partition(rank, most)[most], 1) if len(rank) > most else 1
    at = np.flatnonzero(rank < bar)
    kept, chance = rows if len(at) == len(rows) else rows.take(at), np.minimum(chances[at] * bar, 1)
    weights = kept.weights / chance
    return replace(kept, weights=weights, noise=kept.noise / chance + weights**2 * (1 - chance))


def _coin(keys: Array) -> Array:
    """A number from 0 to 1 that looks random, and is the same for equal keys."""
    return (scramble(~keys) >> np.uint64(11)).view(np.int64) * 2.0**-53


def _bucket(keys: Array, buckets: Array) -> Array:
    return (keys >> np.uint64(65 - len(buckets).bit_length())).view(np.int64)


def _chunks(n_rows: int) -> list[slice]:
    return [slice(start, start + _CHUNK) for start in range(0, max(n_rows, 1), _CHUNK)]
