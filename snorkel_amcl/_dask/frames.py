"""When several Dask frames can be one collection, and how one carries results of any kind."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from .._utils.optional import is_dask
from .blocks import is_array


def split_alike(tables: list[Any]) -> bool:
    """Whether these are Dask frames that one `map_partitions` call can take."""
    if not all(is_dask(table) and not is_array(table) for table in tables):
        return False
    divisions = {table.divisions for table in tables if table.known_divisions}
    return len({table.npartitions for table in tables}) == 1 and len(divisions) <= 1


def with_all_columns(table: Any) -> Any:
    """The same frame, behind a step that tells Dask's optimiser that every column is needed.

    `map_partitions` does not tell it, so picking some columns elsewhere would double earlier steps.
    """
    return table.rename(columns={}) if table.ndim == 2 else table


def survive_optimising(frames: list[Any]) -> bool:
    """Whether frames that are split alike are sure to be so after Dask's optimiser.

    It merges the partitions of each file that it reads, by how many columns are needed. And if one
    frame needs all the columns of a step and another only some, it may run that step twice, so
    that a shuffle gives each its own order. So they must have the same sources, and no step of
    theirs may be doubled.
    """
    if len(frames) == 1:
        return True
    frames = list(map(with_all_columns, frames))
    joined = frames[0].map_partitions(_first, *frames[1:], meta=frames[0]._meta)
    before, after = _steps(joined), _steps(joined.simplify())
    return before[None] == _steps(frames[0])[None] and not after - before


def _steps(frame: Any) -> Counter[str | None]:
    """How many steps of each kind compute a frame, but for picking columns. None counts sources."""
    steps = list(frame.expr.walk())
    kinds = [type(step).__name__ if step.dependencies() else None for step in steps]
    return Counter(kind for kind in kinds if kind != "Projection")


def _first(*partitions: Any) -> Any:
    return partitions[0]


def boxed(work: Callable[..., Any], *arguments: Any) -> Any:
    """The result of `work`, as a partition of a Dask series."""
    return series_of(np.fromiter([work(*arguments)], object))


def series_of(values: Any) -> Any:
    import pandas as pd

    return pd.Series(values, dtype=values.dtype)
