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

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add

import numpy as np

from .._inputs.votes import FIRST_ROWS
from .._utils.arrays import Array, scramble
from .block import Block
from .columns import SHARED
from .distinct import Rows, counted_at_once, counted_by_number, distinct_rows, merge
from .layout import Layout
from .reader import Reader

# Up to this many distinct rows, nothing is sampled. Half as many again lower the error on real sets
# by about 0.02 points, and make a fit a sixth slower.
SAMPLE_ROWS = 2000
_FEATURE_ROWS = 30_000  # The same with features, which have more weights to learn...
_FEATURE_VALUES = 1 << 23  # ...unless they are dense and (rows, features) would pass this.
_ROWS_PER_COLUMN = 150  # What an output keeps at least, if it has that many...
_MOST_QUOTAS = 1 << 20  # ...and if that does not add up to more than this.
_MOST_ROWS = 1 << 17  # What rare outputs may raise the sample to...
_MOST_LABELING = 1 << 23  # ...unless (rows, classes) would pass this.
_CHUNK = 1 << 16  # Keys that are worked on at a time, so that they stay in cache.

# With more buckets, fewer rows are read again in vain. That matters where the rows have features
# or are very many. Otherwise it matters more that the census stays in cache.
MOST_BUCKET_BITS, _CACHED_BUCKET_BITS, _VERY_MANY_ROWS = 20, 17, 2_000_000

Weighted = tuple[Reader, Array | None]  # Rows, and how many rows each stands for.


def sample_rows(reader: Reader, weights: Array | None = None) -> Rows:
    """The sample of a table in memory. Each way of counting gives the same one."""
    if reader.n_rows > sample_size(reader.layout):
        first = reader.read(slice(FIRST_ROWS))
        if first.repeats_among(reader.n_rows):
            return sample_of(counted_by_number(reader, weights, first), reader.layout)
        if first.has_only_sparse_votes and reader.n_rows <= _MOST_ROWS:
            return sample_of(counted_at_once(reader, weights), reader.layout)
    return sample_together([(reader, weights)])


def sample_together(tables: Sequence[Weighted]) -> Rows:
    """The sample of several tables in one layout, as if they were one."""
    layout, n_rows = tables[0][0].layout, sum(reader.n_rows for reader, _ in tables)
    if n_rows <= sample_size(layout):
        return merge([distinct_rows(reader, None, weights) for reader, weights in tables])
    bits = n_rows.bit_length() + 1
    if not layout.features:
        bits = min(bits, MOST_BUCKET_BITS if n_rows > _VERY_MANY_ROWS else _CACHED_BUCKET_BITS)
    censuses, keys = zip(*(take_census(*table, bits) for table in tables), strict=True)
    census = reduce(add, censuses)
    gathered = [gather(*table, census, own) for table, own in zip(tables, keys, strict=True)]
    return settle(merge(gathered), census, layout.classes.count)


def sample_of(rows: Rows, layout: Layout) -> Rows:
    """The sample of rows that are already counted."""
    if len(rows) <= sample_size(layout):
        return rows
    return settle(rows, Census.of(rows, layout), layout.classes.count)


def sample_units(keys: Array, most: float, sizes: Array | None = None) -> Array:
    """The positions of a simple random sample of units, such as sentences, in random order.

    `keys` are uint64 hashes of the units' content, so the sample does not depend on their order.
    It has `most` units or, given each unit's size, as many as add up to `most`, and at least one.
    """
    order = np.random.default_rng(0).permutation(np.argsort(keys, kind="stable"))
    count = most if sizes is None else np.searchsorted(np.cumsum(sizes[order]), most, side="right")
    return order[: max(int(min(count, len(order))), 1)]


def sample_size(layout: Layout) -> int:
    """Up to how many distinct rows nothing is sampled."""
    if not layout.features:
        return SAMPLE_ROWS
    most = _FEATURE_VALUES // (1 if layout.features.sparse else layout.features.width)
    return max(min(_FEATURE_ROWS, most), SAMPLE_ROWS)


def _largest_sample(layout: Layout) -> int:
    """What rare outputs may raise the sample to. Rows with features take much more memory."""
    return 3 * sample_size(layout) // 2 if layout.features else _MOST_ROWS


# The two passes


@dataclass(frozen=True, eq=False)
class Census:
    """Sums of the rows' weights. Censuses of parts of the data add up."""

    columns: Array
    buckets: Array  # By the top bits of the key.
    size: int  # Of the sample that it is taken for...
    largest: int  # ...and with the rows of rare outputs.

    @classmethod
    def of(cls, rows: Rows, layout: Layout) -> Census:
        """Counted rows need no buckets."""
        columns, total = rows.weights @ rows.matrix, rows.weights.sum(keepdims=True)
        columns[SHARED] = 0  # No source's.
        return cls(columns, total, sample_size(layout), _largest_sample(layout))

    def __add__(self, other: Census) -> Census:
        columns, buckets = self.columns + other.columns, self.buckets + other.buckets
        return replace(self, columns=columns, buckets=buckets)

    @cached_property
    def crowded(self) -> bool:
        """True only if there are too many distinct rows to keep; False may be unsure."""
        return bool(np.count_nonzero(self.buckets > 0) > self.size)

    @cached_property
    def rates(self) -> tuple[float, Array]:
        """The rate of an ordinary row, and the higher rate of each rare column (else 0)."""
        base = self.size / self.buckets.sum()
        quota = min(_ROWS_PER_COLUMN, _MOST_QUOTAS / max(int(np.count_nonzero(self.columns)), 1))
        # A soft output that is never far from 0 gains nothing from more rows.
        rates = quota / np.where(self.columns > 0, np.maximum(self.columns, 1), np.inf)
        return base, np.where(rates > base, rates, 0)

    def chances(self, rows: Rows) -> Array:
        """Each row's weight times its rate, which is the highest among its columns."""
        base, rare = self.rates
        if not rare.any():
            return rows.weights * base
        entries = rows.matrix.data * rare.take(rows.matrix.indices)
        return rows.weights * np.maximum.reduceat(entries, rows.matrix.indptr[:-1]).clip(base)


def take_census(reader: Reader, weights: Array | None, bucket_bits: int) -> tuple[Census, Array]:
    """The first pass. Also returns the rows' keys, which the second can reuse."""
    keys, layout = np.empty(reader.n_rows, np.uint64), reader.layout

    def scan(block: Block, span: slice) -> Array:
        keys[span] = block.keys()
        return block.column_sums(None if weights is None else weights[span])

    columns = sum(reader.map(scan), np.zeros(layout.n_columns))
    buckets = np.zeros(1 << bucket_bits)
    for span in _chunks(reader.n_rows):
        np.add.at(buckets, _bucket(keys[span], buckets), 1.0 if weights is None else weights[span])
    return Census(columns, buckets, sample_size(layout), _largest_sample(layout)), keys


def gather(reader: Reader, weights: Array | None, census: Census, keys: Array) -> Rows:
    """The second pass: count the rows that `settle` may keep."""
    if not census.crowded:
        return distinct_rows(reader, None, weights, keys=keys)
    base, rare = census.rates

    def candidates(span: slice, rate: float | Array) -> Array:
        ceiling = census.buckets.take(_bucket(keys[span], census.buckets))
        return span.start + np.flatnonzero(_coin(keys[span]) < ceiling * rate)

    if rare.any():
        found = list(reader.map(lambda block, span: candidates(span, block.highest(rare, base))))
    else:  # The keys are enough.
        found = [candidates(span, base) for span in _chunks(reader.n_rows)]
    rows = np.concatenate(found)
    return distinct_rows(reader, rows, None if weights is None else weights[rows], keys=keys[rows])


def settle(rows: Rows, census: Census, n_classes: int) -> Rows:
    """The sample, from the merged results of `gather`."""
    if not census.crowded and len(rows) <= census.size:
        return rows
    most = max(min(census.largest, _MOST_LABELING // n_classes), SAMPLE_ROWS)
    return _thin(rows, census.chances(rows), most)


# Between the batches of `partial_fit`. Up to twice the largest sample, every distinct row is held.


def rows_to_hold(batch: Reader, weights: Array | None) -> Rows:
    exact = batch.n_rows <= 2 * _largest_sample(batch.layout)
    return distinct_rows(batch, None, weights) if exact else sample_rows(batch, weights)


def bounded(rows: Rows, layout: Layout) -> Rows:
    """The rows, or the largest sample of them."""
    if len(rows) <= 2 * (most := _largest_sample(layout)):
        return rows
    return _thin(rows, Census.of(rows, layout).chances(rows) * len(rows), most)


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
