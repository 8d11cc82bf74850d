"""Dask collections as lists of delayed blocks of rows."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import dask
import numpy as np
import scipy.sparse as sp

from .._inputs.frames import index_of, take_rows
from .._utils.optional import is_dask

_FAN_IN = 4


def is_array(table: Any) -> bool:
    return hasattr(table, "chunks") and hasattr(table, "rechunk")


def whole_rows(table: Any, argument: str) -> Any:
    """The table, with no row split between blocks."""
    if not is_array(table):
        return table
    if np.isnan(table.shape[1:]).any():
        raise ValueError(
            f"The Dask array {argument} has shape {table.shape}, but all its sizes except the "
            "number of rows must be known. Call its compute_chunk_sizes()."
        )
    return table.rechunk(dict.fromkeys(range(1, table.ndim), -1))


def no_rows(table: Any) -> Any:
    """An empty block, which shows the columns."""
    if not is_array(table):
        return table._meta if is_dask(table) else take_rows(table, slice(0))
    shape = 0, *table.shape[1:]
    return sp.csr_matrix(shape) if sp.issparse(table._meta) else np.empty(shape, table.dtype)


def holds_vectors(table: Any) -> bool:
    """Whether it is a Dask column with a vector in each cell, whose width only its rows show."""
    return is_dask(table) and not is_array(table) and table.ndim == 1 and table.dtype.kind == "O"


def shared(value: Any) -> Any:
    """One task that holds the value, so that it goes to each worker only once."""
    return dask.delayed(value, traverse=False)


def blocks_of(table: Any) -> list[Any]:
    """One for each partition. Dask's optimiser would merge those that it expects to be small."""
    blocks = table.to_delayed(optimize_graph=False)
    return blocks.ravel().tolist() if is_array(table) else blocks


def boxed(work: Callable[..., Any], *arguments: Any) -> Any:
    """The result of `work`, as a partition of a Dask series."""
    return series_of(np.fromiter([work(*arguments)], object))


def series_of(values: Any) -> Any:
    import pandas as pd

    return pd.Series(values, dtype=values.dtype)


def collected(blocks: list[Any], meta: Any, like: Any = None) -> Any:
    """Delayed blocks as a frame or an array, as `meta` is. They may be split `like` a table."""
    if index_of(meta) is None:
        import dask.array as da

        lengths = like.chunks[0] if is_array(like) else [np.nan] * len(blocks)
        pairs, shape = zip(blocks, lengths, strict=True), meta.shape[1:]
        return da.concatenate([da.from_delayed(b, (n, *shape), meta=meta) for b, n in pairs])
    import dask.dataframe as dd

    known = getattr(like, "known_divisions", False) and like.npartitions == len(blocks)
    with dask.config.set({"dataframe.convert-string": False}):  # It would turn objects into text.
        return dd.from_delayed(blocks, meta, like.divisions if known else None, verify_meta=False)


def reduced(combine: Callable[[Any, Any], Any], items: Sequence[Any]) -> Any:
    """Combine delayed items in a tree, so that no worker holds more than a few."""
    while len(items) > 1:
        groups = [items[start : start + _FAN_IN] for start in range(0, len(items), _FAN_IN)]
        items = [dask.delayed(functools.reduce)(combine, group) for group in groups]
    return items[0]
