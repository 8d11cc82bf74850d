"""The sources' costs and the table of who was asked, matched to a model's sources."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._data.layout import Layout
from .._data.reader import Reader
from .._inputs.alignment import aligned
from .._inputs.frames import to_pandas
from .._inputs.tables import as_floats, as_table, by_item
from .._inputs.values import listed
from .._inputs.votes import is_long
from .._utils.arrays import Array
from .._utils.optional import is_frame, is_series


def checked_costs(costs: Any) -> Array:
    """The costs as they were given, without the sources' names."""
    prices = as_floats(list(costs.values()) if isinstance(costs, Mapping) else costs, "costs")
    if prices.ndim != 1 or not ((prices >= 0).all() and 0 < prices.sum() < np.inf):
        raise ValueError(
            f"costs holds {listed(prices.ravel())}, but it must give each source's price for one "
            "row: a list or a mapping of finite numbers, none negative and not all 0."
        )
    return prices


def read_costs(costs: Any, layout: Layout) -> Array:
    """The costs in the order of the layout's sources. A mapping or a Series goes by name."""
    prices = checked_costs(costs)
    if isinstance(costs, Mapping) or is_series(costs):
        return prices[np.argsort(layout.index.order(list(costs.keys()), "costs", "sources"))]
    if len(prices) != layout.n_sources:
        raise ValueError(
            f"costs has {len(prices)} prices, but the pilot has {layout.n_sources} sources: "
            f"{listed(layout.names)}. Give one price for each."
        )
    return prices


def columns_of(reader: Reader) -> Array:
    """The layout's source for each column of the rows. A long table has the layout's order."""
    long = any(map(is_long, reader.sources.parts))
    return np.arange(reader.layout.n_sources) if long else reader.positions


def read_asked(asked: Any, reader: Reader) -> Array:
    """(rows, the layout's sources) of booleans. A frame is matched by its index and headers."""
    layout, table = reader.layout, by_item(asked, reader.index)
    table = as_table(to_pandas(aligned(table, "asked", reader.sources, "L")), "asked")
    if table.shape != (reader.n_rows, layout.n_sources):
        raise ValueError(
            f"asked has shape {table.shape}, but it must be {(reader.n_rows, layout.n_sources)}: "
            "True or False for each row and source."
        )
    sources: Any = columns_of(reader)
    if is_frame(table) and layout.named:
        sources = layout.index.order(table.columns.tolist(), "asked", "columns")
    values = np.asarray(table)
    if values.dtype != bool:
        values = as_floats(values, "asked")
        for row, column in np.argwhere((values != 0) & (values != 1))[:1]:
            raise ValueError(
                f"asked has the value {values[row, column]} at row {row}, column {column}, but it "
                "must be True where the source was asked, even if it abstained, and else False."
            )
    return values.astype(bool, copy=False).take(np.argsort(sources), axis=1)
