"""The rows that an end model trains on."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

from .._predict.end_model import drop_silent_rows
from .._utils.optional import is_dask


def filter_unlabeled(
    X: Any, y: Any, L: Any, classes: Sequence[Hashable] | None = None
) -> tuple[Any, Any]:
    """Drop the rows of `X` and `y` on which every source of `L` abstains.

    This is Snorkel's `filter_unlabeled_dataframe` for every form of `L`. Frames are matched by
    index. If `L` has features, every row has a label and none is dropped. `classes` is needed only
    if one is named "abstain", or -1 and `y` is no frame.

    >>> filter_unlabeled(["a", "b", "c"], [0, -1, 1], [[0], [-1], [1]])
    (['a', 'c'], [0, 1])
    """
    if not is_dask(L):
        return drop_silent_rows(X, y, L, classes)
    from .._dask.predicting import lazy_filter

    return lazy_filter(partial(drop_silent_rows, classes=classes), X, y, L)
