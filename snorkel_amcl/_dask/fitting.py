"""The two passes of `_data.sampling`, as Dask graphs. Only their summaries leave the workers."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import dask
import numpy as np
from dask.callbacks import Callback

from .._data.distinct import Rows, distinct_rows, merge, row_keys
from .._data.evidence import Evidence, FitData, split_labeled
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
_PARTITION_BITS = 15  # The census has about 2^15 buckets for each partition.


def lazy_layout(data: FitData, classes: Classes | None, scale: Scale, ordinal: bool) -> Layout:
    """Classes that were not named, and that the columns' types do not show, take a pass."""
    partitions, width = Partitions(data.L_train, "L_train"), None
    if holds_vectors(partitions.tables.get("features")):
        first_row = partitions.tables["features"].head(1, npartitions=-1)
        width = Features.of(first_row).columns.width
    sources, words = as_sources(partitions.empty(width).L, "L_train"), None
    labels = {"Y_train": data.Y_train, "Y_dev": data.Y_dev}
    if not (classes and classes.names):
        count = partial(count_words, ordinal=ordinal, numbers=classes is None)
        if count(sources):
            words = _pass(partitions, _add_words, partial(_count_words, count))
        labels["Y_train"] = _distinct_labels(data.Y_train, ordinal)
    classes = infer_classes(classes, sources, labels, words, ordinal=ordinal)
    return Layout.of(sources, classes, scale)


def lazy_evidence(data: FitData, layout: Layout) -> Evidence:
    """The labeled rows, and the sample that a fit in memory would take of the others."""
    beside = {"picked": data.picked_train, "sample_weight": data.sample_weight}
    partitions = Partitions(data.L_train, "L_train", Y_train=data.Y_train, **beside)
    bits = min(_PARTITION_BITS + partitions.leader.npartitions.bit_length(), MOST_BUCKET_BITS)
    census, labeled = _pass(partitions, _add_first_passes, partial(_first_pass, layout, bits))

    def sample(pick: Callable[..., Rows]) -> Rows:
        rows = _pass(partitions, _merged, partial(_second_pass, layout), census, pick)
        return settle(rows, census, layout.classes.count)

    pick: Callable[..., Rows] = gather
    if layout.features and census.crowded and census.buckets.mean() > _ROWS_PER_BUCKET:
        pick = partial(_with_keys, sample(_without_features).keys)
    return Evidence.of(layout, sample(pick), labeled, census.buckets.sum())


def _pass(partitions: Partitions, combine: Any, work: Any, *common: Any) -> Any:
    return _compute(reduced(combine, partitions.tasks(work, *common)))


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


def _first_pass(layout: Layout, bits: int, piece: Piece) -> tuple[Census, Rows]:
    reader, labeled, weights = _read(layout, piece)
    return take_census(reader, weights, bits)[0], labeled


def _add_first_passes(one: tuple[Census, Rows], other: tuple[Census, Rows]) -> tuple[Census, Rows]:
    labeled = _merged(one[1], other[1])
    check_size(len(labeled), MAX_LABELED, "distinct labeled rows", "Pass a sample of them.")
    return one[0] + other[0], labeled


def _second_pass(layout: Layout, piece: Piece, census: Census, pick: Callable[..., Rows]) -> Rows:
    reader, _, weights = _read(layout, piece)
    return pick(reader, weights, census, row_keys(reader))


def _without_features(reader: Reader, weights: Array | None, census: Census, keys: Array) -> Rows:
    return replace(gather(reader, weights, census, keys), features=None)


def _with_keys(
    wanted: Array, reader: Reader, weights: Array | None, _: Census, keys: Array
) -> Rows:
    rows = np.flatnonzero(np.isin(keys, wanted))
    return distinct_rows(reader, rows, None if weights is None else weights[rows], keys=keys[rows])


def _merged(*parts: Rows) -> Rows:
    return merge(parts)
