"""Gold labels, row weights and the class balance, matched to the rows and the classes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._data.reader import Reader
from .._utils.arrays import Array
from .._utils.optional import is_dask, is_frame, is_series
from .classes import ABSTAIN, Classes
from .parts import as_array, as_floats
from .values import listed, plain
from .votes import is_long


def as_column(values: Any, argument: str) -> tuple[Any, Any]:
    """One value a row, as a NumPy or pandas array, and the index if there is one."""
    if is_dask(values):
        raise ValueError(f"{argument} is a Dask collection, but it must be in memory: compute it.")
    if isinstance(values, Mapping):
        import pandas as pd

        values = pd.Series(values, dtype=object)
    if is_frame(values) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if is_series(values):
        plain_dtype = isinstance(values.dtype, np.dtype)
        return values.to_numpy() if plain_dtype else values.array, values.index
    array = as_array(values, argument)
    if array.ndim != 1 and array.shape[1:] != (1,):
        raise ValueError(f"{argument} has shape {array.shape}, but it must hold one value a row.")
    return array.ravel(), None


def read_labels(Y: Any, classes: Classes, argument: str, rows: Reader | None = None) -> Array:
    """Class positions, with -1 where there is no label; one for each of `rows`, if given."""
    values, index = as_column(Y, argument)

    def place(at: int) -> str:
        return f"{argument} at row {plain(at if index is None else index[at])!r}"

    labels = classes.encode(values, place).astype(np.int64) - 1
    if isinstance(Y, Mapping) and rows is not None and rows.index is None:  # Keys are positions.
        rows = rows.indexed_by(type(index)(range(rows.n_rows)))
    return labels if rows is None else _aligned(labels, index, rows, argument, ABSTAIN)


def labels_of(rows: Reader, Y: Any, argument: str = "Y") -> Array:
    """Each row's class, or -1. `Y` may be None."""
    if Y is None:
        return np.full(rows.n_rows, ABSTAIN)
    return read_labels(Y, rows.layout.classes, argument, rows)


def read_weights(sample_weight: Any, rows: Reader) -> Array | None:
    """How many rows each row stands for."""
    if sample_weight is None:
        return None
    values, index = as_column(sample_weight, "sample_weight")
    weights = _aligned(as_floats(values, "sample_weight"), index, rows, "sample_weight", np.nan)
    for at in np.flatnonzero(~((weights >= 0) & (weights < 1e18)))[:1]:
        raise ValueError(
            f"sample_weight has the value {weights[at]} at position {at}, but a weight counts "
            "rows: give each row a finite number, 0 or more."
        )
    return weights


def read_balance(class_balance: Any, classes: Classes) -> Array | None:
    """The classes' shares, which sum to 1."""
    if class_balance is None:
        return None
    if is_series(class_balance) or isinstance(class_balance, Mapping):
        items = list(class_balance.items())
        positions = [classes.position(name) for name, _ in items]
        names = [
            name if at is None or at == ABSTAIN else classes.labels[at]
            for (name, _), at in zip(items, positions, strict=True)
        ]
        order = np.argsort(classes.index.match(names, "class_balance", "classes"))
        class_balance = [items[at][1] for at in order]
    balance = as_floats(class_balance, "class_balance")
    if balance.shape != (classes.count,):
        raise ValueError(
            f"class_balance has shape {balance.shape}. Does not match LabelModel cardinality "
            f"{classes.count}: give one share for each class, in a flat list."
        )
    for at in np.flatnonzero(~((balance > 0) & np.isfinite(balance)))[:1]:
        raise ValueError(
            f"Class balance prior is {balance[at]:g} for class(es) {classes.labels[at]!r}, but "
            "every share in class_balance must be above 0."
        )
    balance /= balance.max()
    return balance / balance.sum()


def _aligned(values: Array, index: Any, rows: Reader, argument: str, missing: float) -> Array:
    """The values in the order of the rows: by index if both have one, else by position."""
    if index is not None and rows.index is not None:
        return by_index(values, index, argument, rows.index, rows.argument, missing)
    if len(values) != rows.n_rows:
        raise ValueError(
            f"{argument} has {len(values)} entries, but {rows.argument} has {rows.n_rows} rows. "
            "Give one for each row; a label may be -1 or empty."
        )
    if any(is_long(p) and not p.index.is_monotonic_increasing for p in rows.sources.parts):
        raise ValueError(
            f"{argument} has no index, but {rows.argument} is a long table whose items are not in "
            f"order. Pass {argument} as a Series that is indexed by item."
        )
    return values


def by_index(
    values: Array, index: Any, argument: str, wanted: Any, table: str, missing: float
) -> Array:
    """The values for the rows of `table`, indexed by `wanted`. One index must hold the other."""
    if index.equals(wanted):
        return values
    index, wanted = index.to_flat_index(), wanted.to_flat_index()
    shared = wanted[wanted.isin(index)]
    for side, name in ((index, argument), (shared, table)):
        if not side.is_unique:
            raise ValueError(
                f"The index of {name} repeats {listed(side[side.duplicated()][:3])}, so "
                f"{argument} cannot be matched to {table} by index. Make the rows' index unique, "
                "as reset_index does, or give both the very same index."
            )
    if len(shared) < min(len(index), len(wanted)):
        raise ValueError(
            f"{argument} has the index {listed(index[~index.isin(wanted)][:3])}, which {table} "
            f"lacks. Drop those entries, or pass {argument}.to_numpy() to match by position."
        )
    return np.append(values, missing)[index.get_indexer(wanted)]
