"""Drop the rows that have no vote, lazily."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import dask
import numpy as np

from .._utils.arrays import Array
from .._utils.optional import is_dask
from .splitting import alongside, is_array, partitions, whole_rows


def lazy_filter(X: Any, y: Any, L: Any, voted: Callable[[Any], Array]) -> tuple[Any, Any]:
    L = whole_rows(L)
    masks = [dask.delayed(voted)(partition) for partition in partitions(L)]
    return _filtered(X, "X", L, masks), _filtered(y, "y", L, masks)


def _filtered(values: Any, argument: str, L: Any, masks: list[Any]) -> Any:
    if not is_dask(values):
        raise ValueError(f"L is a Dask collection, so {argument} must be one too, split alike.")
    if is_array(values):
        values = values.rechunk(dict.fromkeys(range(1, values.ndim), -1))
    kept = [part[mask] for part, mask in zip(alongside(L, values, argument), masks, strict=True)]
    if not is_array(values):
        import dask.dataframe as dd

        return dd.from_delayed(kept, meta=values._meta, verify_meta=False)
    import dask.array as da

    shape = np.nan, *values.shape[1:]
    return da.concatenate([da.from_delayed(part, shape, meta=values._meta) for part in kept])
