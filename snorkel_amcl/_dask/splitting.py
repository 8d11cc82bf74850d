"""Dask collections as lists of delayed partitions."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import dask
import numpy as np

from .._inputs.labels import as_column
from .._utils.optional import is_dask, is_series

_FAN_IN = 4


def is_array(L: Any) -> bool:
    return hasattr(L, "chunks") and hasattr(L, "rechunk")


def whole_rows(L: Any) -> Any:
    """The collection, with no row split between partitions."""
    if not is_array(L):
        return L.to_frame() if L.ndim == 1 else L
    if L.ndim not in (2, 3) or np.isnan(L.shape[1:]).any():
        raise ValueError(
            f"The Dask array has shape {L.shape}, but it must be (rows, sources) or (rows, "
            "sources, classes), with all but the rows known. Try compute_chunk_sizes()."
        )
    return L.rechunk(dict.fromkeys(range(1, L.ndim), -1))


def no_rows(L: Any) -> Any:
    """An empty partition, which shows the columns."""
    return np.empty((0, *L.shape[1:]), L.dtype) if is_array(L) else L._meta


def partitions(collection: Any) -> list[Any]:
    delayed = collection.to_delayed()
    return delayed.ravel().tolist() if is_array(collection) else delayed


def lengths(L: Any) -> list[Any]:
    """Each partition's number of rows: a number where Dask knows it, and otherwise delayed."""
    if is_array(L) and not np.isnan(L.shape[0]):
        return list(L.chunks[0])
    return [dask.delayed(len)(partition) for partition in partitions(L)]


def alongside(L: Any, values: Any, argument: str) -> list[Any]:
    """One value for each row of `L` (labels or weights), split as `L` is."""
    count = L.numblocks[0] if is_array(L) else L.npartitions
    if values is None:
        return [None] * count
    if is_dask(values):
        if is_array(values) and is_array(L) and values.shape[0] == L.shape[0]:
            values = values.rechunk({0: L.chunks[0]})
        if len(parts := partitions(values)) != count:
            raise ValueError(
                f"{argument} has {len(parts)} partitions, but the votes have {count}. Split both "
                "alike, for instance as columns of one Dask frame."
            )
        return parts
    if (
        is_series(values)
        and not is_array(L)
        and L.known_divisions
        and values.index.dtype.kind == L.index.dtype.kind
    ):
        # The index is sorted across partitions, so each entry belongs to one of them.
        owner = np.searchsorted(L.divisions[1:-1], values.index, side="right")
        return [values[owner == number] for number in range(count)]
    ends = np.cumsum(dask.compute(*lengths(L)))
    values = values if is_series(values) else as_column(values, argument)[0]
    if len(values) != ends[-1]:
        raise ValueError(
            f"{argument} has {len(values)} entries, but L_train has {ends[-1]} rows. Give one for "
            "each row, or pass a labeled sample as L_dev and Y_dev."
        )
    by_position = values.iloc if is_series(values) else values
    return [by_position[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def reduced(combine: Callable[[Any, Any], Any], items: Sequence[Any]) -> Any:
    """Combine delayed items in a tree, so that no worker holds more than a few."""
    while len(items) > 1:
        groups = [items[start : start + _FAN_IN] for start in range(0, len(items), _FAN_IN)]
        items = [dask.delayed(functools.reduce)(combine, group) for group in groups]
    return items[0]
