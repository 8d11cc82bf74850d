"""From probabilistic labels to what an end model trains on."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._data.layout import Layout
from .._data.reader import Reader
from .._inputs.classes import ABSTAIN, Classes, Place, abstains
from .._inputs.container import Sources, as_sources
from .._inputs.parts import as_floats
from .._inputs.values import listed
from .._utils.arrays import Array
from .._utils.optional import is_dask, is_frame, is_series


def filter_unlabeled(
    X: Any, y: Any, L: Any, classes: Sequence[Hashable] | None = None
) -> tuple[Any, Any]:
    """Drop the rows of `X` and `y` on which every source of `L` abstains.

    This is Snorkel's `filter_unlabeled_dataframe` for every form of `L`. Frames are matched by
    index. `classes` is needed only if one is named "abstain", or -1 and `y` is no frame.

    >>> filter_unlabeled(["a", "b", "c"], np.array([0, -1, 1]), [[0], [-1], [1]])
    (['a', 'c'], array([0, 1]))
    """
    if classes is None and hasattr(y, "columns") and ABSTAIN in y.columns:
        classes = y.columns.tolist()
    if is_dask(L):
        from .._dask.filtering import lazy_filter

        return lazy_filter(X, y, L, lambda part: _voted(as_sources(part), classes))
    sources = as_sources(L)
    rows = np.flatnonzero(_voted(sources, classes))
    X, y = _in_order({"L": sources, "y": y, "X": X})[:0:-1]
    return _take(X, rows), _take(y, rows)


def to_training_set(X: Any, probs: Any, min_weight: float = 0.0) -> tuple[Any, Array, Array]:
    """Rows, classes and `sample_weight` that teach a scikit-learn classifier the probabilities.

    Each row of `X` appears once for each class whose probability is above `min_weight`, and that
    probability is its weight. A weighted log loss is then the cross-entropy with `probs`.

    >>> to_training_set(["a", "b"], [[0.25, 0.75], [1.0, 0.0]])
    (['a', 'a', 'b'], array([0, 1, 0]), array([0.25, 0.75, 1.  ]))
    """
    if is_dask(X) or is_dask(probs):
        raise ValueError("to_training_set works in memory. Compute X and probs, or a sample.")
    table = as_floats(probs, "probs")
    if table.ndim != 2:
        raise ValueError(
            f"probs has shape {table.shape}, but it must be (rows, classes), as predict_proba "
            "gives it."
        )
    valid = (table >= 0).all(axis=1) & (np.abs(table.sum(axis=1) - 1) < 1e-2)
    for row in np.flatnonzero(~valid)[:1]:
        raise ValueError(
            f"probs at position {row} is {listed(table[row])}, but each row must be "
            "probabilities that sum to 1, as predict_proba gives them."
        )
    rows, labels = np.nonzero(table > min_weight)
    y = np.array(probs.columns.tolist())[labels] if is_frame(probs) else labels
    X = _in_order({"probs": probs, "X": X})[1]
    return _take(X, rows), y, table[rows, labels]


@dataclass(frozen=True)
class _AnyClass(Classes):
    """Reads every vote as the first class, whatever the real classes are."""

    def position(self, value: Any) -> int:
        return ABSTAIN if abstains(value) else 0

    def _encode_numbers(self, values: Array, place: Place) -> Array:
        return ((values == values) & (values != ABSTAIN)).astype(self.code_type)


def _voted(sources: Sources, names: Sequence[Hashable] | None) -> Array:
    voted = np.zeros(len(sources), bool)
    for part in sources.parts:
        own = Sources.of_parts([replace(part, outputs=None, signatures=None)])
        known = Classes.given(None, names) or part.classes
        classes = known or _AnyClass(max(part.n_outputs or 2, 2))
        voted |= Reader(own, Layout.of(own, classes)).voted()
    return voted


def _in_order(tables: dict[str, Any]) -> list[Any]:
    """The tables with their rows in one order: that of the first index among them."""
    indexes = {
        name: table.index
        for name, table in tables.items()
        if is_frame(table)
        or is_series(table)
        or isinstance(table, Sources)
        and table.index is not None
    }
    leader = next(iter(indexes), next(iter(tables)))
    for name, own in indexes.items():
        if own.equals(index := indexes[leader]):
            continue
        matched = own.is_unique and index.is_unique and index.isin(own).all()
        if not matched or len(indexes) < len(tables):  # An array could follow either order.
            raise ValueError(
                f"The index of {name} ({listed(own[:3])}, ...) differs from that of {leader} "
                f"({listed(index[:3])}, ...). Give them the same index, in the same order."
            )
        tables[name] = tables[name].loc[index]
    sizes = {name: np.shape(t)[0] if hasattr(t, "shape") else len(t) for name, t in tables.items()}
    for name, size in sizes.items():
        if size != sizes[leader]:
            raise ValueError(
                f"{name} has {size} rows, but {leader} has {sizes[leader]}. Pass the same rows."
            )
    return list(tables.values())


def _take(values: Any, rows: Array) -> Any:
    if is_frame(values) or is_series(values):
        return values.iloc[rows]
    if isinstance(values, list | tuple):
        return [values[row] for row in rows]
    return (values.tocsr() if sp.issparse(values) else values)[rows]
