"""Match gold labels to the rows that an audit drew, and refuse those of other rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_integer_dtype, is_numeric_dtype

from .._inputs.alignment import n_rows_of
from .._inputs.classes import ABSTAIN
from .._inputs.frames import index_of
from .._inputs.tables import as_column, by_item
from .._inputs.values import listed
from .._utils.arrays import Array
from ..errors import warn
from .units import Findings, Units

# In standard errors: gold of other rows is this near to chance, and this far from the forecast.
_NEAR, _FAR = 2.5, 8.0


def with_index(gold: Any, units: Units, rows: Array) -> Any:
    """A pandas object if `gold` names its rows, and otherwise None."""
    gold = pd.Series(gold, dtype=object) if isinstance(gold, Mapping) else gold
    if index_of(gold := by_item(gold, units.index)) is not None:
        return gold
    if units.exclusive and n_rows_of(gold) == len(units) > len(rows):  # In the form of `Y`.
        return pd.Series(as_column(gold, "gold")[0])
    return None


def by_index(gold: Any, units: Units, rows: Array) -> Any:
    """The entries for `rows`, in order. A row that `gold` lacks was skipped."""
    # Whole numbers are positions, unless they could be values of the labels' own index.
    by_position = units.index is None or (
        is_integer_dtype(gold.index) and not is_numeric_dtype(units.index.infer_objects())
    )
    wanted = pd.Index(rows) if by_position else units.index[rows]
    if not gold.index.equals(wanted):
        given = gold.notna() & ~gold.isin([ABSTAIN]) if units.exclusive else gold.notna()
        gold = gold[given.to_numpy(bool).any(axis=tuple(range(1, gold.ndim)))]
        if len(others := gold.index[~gold.index.isin(wanted)]):
            raise ValueError(
                f"gold has labels for {len(others):,} rows that this audit did not draw, such as "
                f"{listed(others[:3])}. Draw it with the same rows, n, seed, focus and known "
                "labels as before, and pass the labels of audit.rows alone. If the index of gold "
                "means nothing, pass gold.to_numpy(), in the order of audit.rows."
            )
        for index in (gold.index, wanted):
            if not index.is_unique:
                raise ValueError(
                    f"The index repeats {listed(index[index.duplicated()][:3])}, so gold cannot be "
                    "matched by it. Pass one label for each of audit.rows, in that order."
                )
        gold = gold.reindex(wanted)
    return gold.reset_index(drop=True)


def check_count(gold: Any, rows: Array) -> None:
    if (count := n_rows_of(gold)) != len(rows):
        raise ValueError(
            f"gold has {count:,} entries, but the audit drew {len(rows):,} rows. Pass one for each "
            "of audit.rows, in that order, with a missing value where the labeler skipped it."
        )


def check_order(units: Units, rows: Array, findings: Findings) -> None:
    """Gold that does not name its rows must not be unrelated to labels that claim much."""
    seen = ~findings.missing
    if not seen.any():
        return
    classes = range(len(units.names))
    forecast = np.column_stack([units.chance(label)[rows[seen]] for label in classes])
    forecast, truth = (x - x.mean(axis=0) for x in (forecast, findings.classes[seen]))
    # The factor 2 allows for columns that mirror each other, as those of two classes do.
    error = np.sqrt(2 * (forecast**2).sum(axis=0) @ (truth**2).mean(axis=0))
    covariance, expected = np.vdot(forecast, truth), np.vdot(forecast, forecast)
    if abs(covariance) < _NEAR * error and expected - covariance > _FAR * error:
        message = (
            "gold agrees with the labels no more than by chance, so it may belong to other rows or "
            "be in another order than audit.rows. If it is right, name its rows: pass a mapping or "
            "a pandas Series from each of audit.rows (or its index value) to its label."
        )
        if units.doubt is not None:
            raise ValueError(message)
        warn(UserWarning(message))  # With no probabilities, the labels claim nothing.
