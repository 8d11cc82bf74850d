"""Lazy predictions, a partition at a time."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from .._data.reader import Reader
from .._predict.decisions import decide, probabilities
from .._predict.outputs import labels_like, probs_like
from .._predict.predictor import Labeling
from .._utils.arrays import Array
from .splitting import is_array, no_rows, whole_rows


def lazy_probabilities(labeling: Labeling, L: Any) -> Any:
    L, work = whole_rows(L), partial(_probabilities, labeling)
    meta = work(no_rows(L))  # Columns that do not match are an error now, not at compute time.
    if not is_array(L):
        return L.map_partitions(work, meta=meta)
    chunks = L.chunks[0], (meta.shape[1],)
    return L.map_blocks(work, chunks=chunks, drop_axis=range(2, L.ndim), meta=meta)


def lazy_labels(labeling: Labeling, L: Any, policy: str) -> Any:
    L, work = whole_rows(L), partial(_labels, labeling, policy)
    meta = work(no_rows(L))
    # "random" breaks a tie by the row's position in the whole data.
    ends = [_ends(L)] if policy == "random" else []
    if not is_array(L):
        return L.map_partitions(work, *ends, meta=meta, align_dataframes=False)
    import dask.array as da

    axes, by_row = "rsc"[: L.ndim], [item for end in ends for item in (end, "r")]
    labels = da.blockwise(
        work, "r", L, axes, *by_row, concatenate=True, align_arrays=False, meta=meta
    )
    return da.Array(labels.dask, labels.name, L.chunks[:1], meta=meta)


def _ends(L: Any) -> Any:
    """A collection with one number in each partition: how many rows there are up to its end."""
    if not is_array(L):
        return L.map_partitions(_length_series, meta=(None, "int64")).cumsum()
    import dask.array as da

    if not np.isnan(L.shape[0]):
        return da.from_array(np.cumsum(L.chunks[0]), chunks=1)
    chunks, rest = ((1,) * L.numblocks[0],), range(1, L.ndim)
    return L.map_blocks(_length, chunks=chunks, drop_axis=rest, dtype=np.int64).cumsum(axis=0)


def _length(partition: Any) -> Array:
    return np.array([len(partition)])


def _length_series(partition: Any) -> Any:
    import pandas as pd

    return pd.Series(_length(partition))


def _probabilities(labeling: Labeling, L: Any) -> Any:
    reader = Reader(L, labeling.layout, "A partition of L")
    return probs_like(probabilities(labeling, reader), reader)


def _labels(labeling: Labeling, policy: str, L: Any, end: Any = ()) -> Any:
    reader = Reader(L, labeling.layout, "A partition of L")
    first_row = int(np.sum(end)) - reader.n_rows
    return labels_like(decide(labeling, reader, policy, False, first_row)[0], reader)
