"""The two passes of `_data.sampling`, as Dask graphs. Only their summaries leave the workers."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask
import numpy as np
from dask.callbacks import Callback

from .._data.distinct import Rows, distinct_rows, merge, row_keys
from .._data.evidence import Evidence, split_labeled
from .._data.layout import Layout, Scale
from .._data.reader import Reader
from .._data.sampling import MOST_BUCKET_BITS, Census, gather, settle, take_census
from .._inputs.classes import Classes
from .._inputs.container import Sources, as_sources
from .._inputs.inference import Words, count_labels, count_words, infer_classes
from .._tasks.features.reader import Features
from .._utils.arrays import Array
from .._utils.checks import MAX_LABELED, check_size
from .._utils.optional import is_dask
from .._utils.progress import tick
from .blocks import blocks_of, holds_vectors, is_array, no_rows, reduced
from .partitions import Partitions, Piece

# The second pass gathers about this many times the sample. Past it, rows with features would fill
# the memory, so they are chosen by their keys first, and fetched in a third pass.
_ROWS_PER_BUCKET = 4


@dataclass(frozen=True, eq=False)
class _Summary:
    """What the first pass finds. Those of partitions add up."""

    census: Census
    labeled: Rows
    checksum: float  # Of which rows have which labels and weights.

    def __add__(self, other: _Summary) -> _Summary:
        labeled = merge([self.labeled, other.labeled])
        check_size(len(labeled), MAX_LABELED, "distinct labeled rows", "Pass a sample of them.")
        return _Summary(self.census + other.census, labeled, self.checksum + other.checksum)


def lazy_layout(
    classes: Classes | None, L: Any, Y_train: Any, Y_dev: Any, scale: Scale, ordinal: bool
) -> Layout:
    """Classes that were not named, and that the columns' types do not show, take a pass."""
    partitions, width = Partitions(L, "L_train"), None
    if holds_vectors(partitions.tables.get("features")):
        first_row = partitions.tables["features"].head(1, npartitions=-1)
        width = Features.of(first_row).columns.width
    sources, words = as_sources(partitions.empty(width).L, "L_train"), None
    labels = {"Y_train": Y_train, "Y_dev": Y_dev}
    if not (classes and classes.names):
        count = partial(count_words, ordinal=ordinal, numbers=classes is None)
        if count(sources):
            words = _compute(reduced(_add_words, partitions.tasks(partial(_count_words, count))))
        labels["Y_train"] = _distinct_labels(Y_train, ordinal)
    classes = infer_classes(classes, sources, labels, words, ordinal=ordinal)
    return Layout.of(sources, classes, scale)


def lazy_evidence(layout: Layout, L: Any, Y: Any, picked: Any, sample_weight: Any) -> Evidence:
    """The labeled rows, and the sample that a fit in memory would take of the others."""
    partitions = Partitions(L, "L_train", Y_train=Y, picked=picked, sample_weight=sample_weight)
    bits = min(15 + partitions.leader.npartitions.bit_length(), MOST_BUCKET_BITS)
    first = _compute(reduced(operator.add, partitions.tasks(partial(_first_pass, layout, bits))))
    census = first.census

    def sample(pick: Callable[..., Rows]) -> Rows:
        tasks = partitions.tasks(partial(_second_pass, layout), census, pick)
        rows, checksum = _compute(reduced(_add_second_passes, tasks))
        if partitions.by_position and not np.isclose(checksum, first.checksum, rtol=1e-11):
            raise ValueError(
                "The rows of L_train come in another order each time that it is computed, as "
                "after a merge or a shuffle, so labels, weights or features cannot be matched to "
                "them by position. Make them columns of the same Dask frame, or persist it first."
            )
        return settle(rows, census, layout.classes.count)

    pick: Callable[..., Rows] = gather
    if layout.features and census.crowded and census.buckets.mean() > _ROWS_PER_BUCKET:
        pick = partial(_with_keys, sample(_without_features).keys)
    return Evidence.of(layout, sample(pick), first.labeled, census.buckets.sum())


def _count_words(count: Callable[[Sources], Words], piece: Piece) -> Words:
    return count(as_sources(piece.L, piece.name))


def _add_words(first: Words, second: Words) -> Words:
    return {
        name: first.get(name, Counter()) + second.get(name, Counter()) for name in first | second
    }


def _distinct_labels(Y: Any, ordinal: bool) -> Any:
    """As much of the labels as can name the classes, in memory."""
    if not is_dask(Y):
        return Y
    dtype: Any = getattr(Y, "dtype", np.dtype(object))
    if (dtype.kind in "biuf" and not ordinal) or (getattr(dtype, "ordered", False) and Y.cat.known):
        return no_rows(Y)
    count = dask.delayed(partial(count_labels, ordinal=ordinal))
    counts = [count(block, "Y_train") for block in blocks_of(Y if is_array(Y) else Y.optimize())]
    return np.array(list(_compute(reduced(operator.add, counts))), object)


def _compute(delayed: Any) -> Any:
    """A local scheduler moves the progress bar with each task, and a cluster with each pass."""
    with Callback(posttask=lambda *_: tick("reading")):
        result = delayed.compute()
    tick("reading")
    return result


def _read(layout: Layout, piece: Piece) -> tuple[Reader, Rows, Array | None]:
    reader = Reader(piece.L, layout, piece.name)
    Y, picked, weights = map(piece.beside.get, ("Y_train", "picked", "sample_weight"))
    return reader, *split_labeled(reader, Y, picked, weights)


def _checksum(keys: Array, weights: Array | None, labeled: Rows) -> float:
    return np.sum(keys * (1.0 if weights is None else weights)) + labeled.keys @ labeled.weights


def _first_pass(layout: Layout, bits: int, piece: Piece) -> _Summary:
    reader, labeled, weights = _read(layout, piece)
    census, keys = take_census(reader, weights, bits)
    return _Summary(census, labeled, _checksum(keys, weights, labeled))


def _second_pass(
    layout: Layout, piece: Piece, census: Census, pick: Callable[..., Rows]
) -> tuple[Rows, float]:
    reader, labeled, weights = _read(layout, piece)
    keys = row_keys(reader)
    return pick(reader, weights, census, keys), _checksum(keys, weights, labeled)


def _without_features(reader: Reader, weights: Array | None, census: Census, keys: Array) -> Rows:
    return replace(gather(reader, weights, census, keys), features=None)


def _with_keys(
    wanted: Array, reader: Reader, weights: Array | None, _: Census, keys: Array
) -> Rows:
    rows = np.flatnonzero(np.isin(keys, wanted))
    return distinct_rows(reader, rows, None if weights is None else weights[rows], keys=keys[rows])


def _add_second_passes(first: tuple[Rows, float], second: tuple[Rows, float]) -> tuple[Rows, float]:
    return merge([first[0], second[0]]), first[1] + second[1]
