"""Lazy predictions and filters, a partition at a time."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import dask
import numpy as np

from .._data.layout import Layout
from .._inputs.frames import index_of
from .._predict.results import TiedLabels
from .._utils.optional import is_dask
from .blocks import boxed, collected, is_array, no_rows, series_of
from .partitions import Partitions, Piece


def lazy_prediction(predict: Callable[..., Any], layout: Layout, L: Any, Y: Any) -> Any:
    """The collection of `predict(L, Y, argument)` on each partition, with any ties broken."""
    partitions, work = Partitions(L, Y=Y), partial(_predicted, predict)
    # Columns that do not match are an error now, and not when the result is computed.
    meta = work(partitions.empty(layout.features.width if layout.features else None))
    if not isinstance(meta, TiedLabels):
        return partitions.map(work, meta)
    # Only the labels wait for the number of rows before them, and not the much larger input.
    if index_of(meta.labels) is None:
        tied = partitions.tasks(work)
        ends = dask.delayed(np.cumsum)([dask.delayed(len)(block) for block in tied])
        blocks = [block.broken(ends[number]) for number, block in enumerate(tied)]
        return collected(blocks, meta.labels, partitions.leader)
    boxes = partitions.map(partial(boxed, work), series_of(np.empty(0, object)))
    ends = boxes.map_partitions(_length, meta=(None, "int64")).cumsum()
    return boxes.map_partitions(_broken, ends, meta=meta.labels)


def _predicted(predict: Callable[..., Any], piece: Piece) -> Any:
    return predict(piece.L, piece.beside.get("Y"), piece.name)


def _length(box: Any) -> Any:
    return series_of(np.array([len(box.iloc[0])]))


def _broken(box: Any, end: Any) -> Any:
    return box.iloc[0].broken(end.iloc[0])


def lazy_filter(keep: Callable[..., Any], X: Any, y: Any, L: Any) -> tuple[Any, Any]:
    """The two collections of `keep(X, y, L)` on each partition."""
    for argument, table in (("X", X), ("y", y)):
        if not is_dask(table):
            raise ValueError(f"L is a Dask collection, so {argument} must be one too.")
    partitions, metas = Partitions(L, X=X, y=y), list(enumerate(map(no_rows, (X, y))))
    if is_array(X) or is_array(y):
        pairs = partitions.tasks(partial(_kept, keep))
        X, y = (collected([pair[at] for pair in pairs], meta) for at, meta in metas)
    else:  # As two views of one collection, they can be combined again.
        boxes = partitions.tasks(partial(boxed, partial(_kept, keep)))
        both = collected(boxes, series_of(np.empty(0, object)), X)
        X, y = (both.map_partitions(_unboxed, at, meta=meta) for at, meta in metas)
    return X, y


def _kept(keep: Callable[..., Any], piece: Piece) -> tuple[Any, Any]:
    return keep(piece.beside["X"], piece.beside["y"], piece.L)


def _unboxed(box: Any, at: int) -> Any:
    return box.iloc[0][at]
