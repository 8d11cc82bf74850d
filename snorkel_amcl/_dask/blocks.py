"""Dask collections as lists of delayed blocks of rows."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import dask
import numpy as np
import scipy.sparse as sp

from .._inputs.alignment import n_rows_of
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
    """There may be fewer than `npartitions`: Dask merges those that it expects to be small."""
    if is_array(table):  # Unoptimised, arrays from one computation still share its tasks.
        return table.to_delayed(optimize_graph=False).ravel().tolist()
    return table.to_delayed()


def lengths_of(table: Any, blocks: list[Any]) -> list[int]:
    """Each block's number of rows. Counting takes a pass, unless Dask knows them."""
    if is_array(table) and not np.isnan(table.shape[0]):
        return list(table.chunks[0])
    return list(dask.compute(*map(dask.delayed(n_rows_of), blocks)))


def recut(blocks: list[Any], lengths: list[int], spans: list[slice]) -> list[Any]:
    """A block for each span of the rows."""
    starts, cut = np.cumsum([0, *lengths[:-1]]), []
    for span in spans:
        ends = span.start, max(span.stop - 1, span.start)
        first, last = np.searchsorted(starts, ends, side="right") - 1
        within = slice(span.start - starts[first], span.stop - starts[first])
        cut.append(dask.delayed(_stacked)(blocks[first : last + 1], within))
    return cut


def _stacked(blocks: list[Any], span: slice) -> Any:
    if len(blocks) == 1:
        return take_rows(blocks[0], span)
    if index_of(blocks[0]) is not None:
        import pandas as pd

        return pd.concat(blocks).iloc[span]
    return (sp.vstack(blocks, "csr") if sp.issparse(blocks[0]) else np.concatenate(blocks))[span]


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
