"""The two passes of `rows.sampling`, as Dask graphs. Only their summaries leave the workers."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any

import dask
import numpy as np
from dask.callbacks import Callback

from .._data.distinct import Rows, merge, row_keys
from .._data.labeled import split_labeled
from .._data.layout import Layout
from .._data.reader import Reader
from .._data.sampling import MOST_BUCKET_BITS, Census, gather, settle, take_census
from .._data.scale import Scale
from .._inputs.classes import Classes
from .._inputs.container import as_sources
from .._inputs.inference import Words, count_labels, count_words, infer_classes
from .._utils.limits import MAX_LABELED, check_size
from .._utils.optional import is_dask
from .._utils.progress import tick
from .splitting import alongside, no_rows, partitions, reduced, whole_rows


def layout_of(L: Any, classes: Classes | None, labels: Mapping[str, Any], scale: Scale) -> Layout:
    """Words whose classes were not given take a pass of their own."""
    L = whole_rows(L)
    sources, words = as_sources(no_rows(L), "L_train"), None
    if not (classes and classes.names):
        if count_words(sources):
            counts = [dask.delayed(_count_words)(partition) for partition in partitions(L)]
            words = reduced(_add_words, counts).compute()
        labels = {name: _label_words(Y, name) if is_dask(Y) else Y for name, Y in labels.items()}
    return Layout.of(sources, infer_classes(classes, sources, labels, words), scale)


def _count_words(partition: Any) -> Words:
    return count_words(as_sources(partition, "L_train"))


def _add_words(first: Words, second: Words) -> Words:
    return {
        name: first.get(name, Counter()) + second.get(name, Counter()) for name in first | second
    }


def _label_words(Y: Any, argument: str) -> Any:
    """The distinct words among the labels."""
    if getattr(Y, "dtype", np.dtype(object)).kind in "biuf":
        return None
    counts = [dask.delayed(count_labels)(partition, argument) for partition in partitions(Y)]
    return np.array(list(reduced(operator.add, counts).compute()), object)


def summarise(L: Any, layout: Layout, Y: Any, sample_weight: Any) -> tuple[Rows, Rows, float]:
    """The sample of the unlabeled rows, the labeled rows, and the number of the unlabeled."""
    L = whole_rows(L)
    columns = (
        partitions(L),
        alongside(L, Y, "Y_train"),
        alongside(L, sample_weight, "sample_weight"),
    )
    pieces = [(number, *piece) for number, piece in enumerate(zip(*columns, strict=True))]
    bits = min(15 + len(pieces).bit_length(), MOST_BUCKET_BITS)
    first = [dask.delayed(partial(_first_pass, layout, bits))(*piece) for piece in pieces]
    census, labeled = _compute(reduced(_add_first_passes, first))
    shared = dask.delayed(census, traverse=False)
    second = [dask.delayed(partial(_second_pass, layout))(shared, *piece) for piece in pieces]
    sample = settle(_compute(reduced(_merge_two, second)), census, layout.classes.count)
    return sample, labeled, census.buckets.sum()


def _compute(delayed: Any) -> Any:
    """A local scheduler moves the progress bar with each task, and a cluster with each pass."""
    with Callback(posttask=lambda *_: tick("reading")):
        result = delayed.compute()
    tick("reading")
    return result


def _first_pass(
    layout: Layout, bits: int, number: int, L: Any, Y: Any, sample_weight: Any
) -> tuple[Census, Rows]:
    reader = Reader(L, layout, f"Partition {number} of L_train")
    labeled, weights = split_labeled(reader, Y, sample_weight)
    return take_census(reader, weights, bits)[0], labeled


def _second_pass(
    layout: Layout, census: Census, number: int, L: Any, Y: Any, sample_weight: Any
) -> Rows:
    reader = Reader(L, layout, f"Partition {number} of L_train")
    return gather(reader, split_labeled(reader, Y, sample_weight)[1], census, row_keys(reader))


def _add_first_passes(
    first: tuple[Census, Rows], second: tuple[Census, Rows]
) -> tuple[Census, Rows]:
    labeled = _merge_two(first[1], second[1])
    check_size(len(labeled), MAX_LABELED, "distinct labeled rows", "Pass a sample of the labels.")
    return first[0] + second[0], labeled


def _merge_two(first: Rows, second: Rows) -> Rows:
    return merge([first, second])
