"""Intervals as users see them."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from ..._data.design import FULL_GRID
from ..._data.layout import Layout
from ..._inputs.values import NameIndex
from ..._utils.arrays import Array
from .feasible import ACCURACY, RISK, Intervals, first_columns

WHOLE_DATA = ["(no vote)", "(all rows)"]  # The sources of the silent and the constant column.
WHOLE_SOURCE = {RISK: "(risk)", ACCURACY: "(accuracy)"}


def to_frame(intervals: Intervals, layout: Layout) -> Any:
    import pandas as pd

    def named(names: list[Any], at: Array) -> Any:
        return pd.Series(np.fromiter(names, object)[at], dtype=object)

    outputs = [name for source in range(layout.n_sources) for name in layout.outputs(source)]
    outputs += [None, None, WHOLE_SOURCE[ACCURACY], WHOLE_SOURCE[RISK]]
    column = first_columns(layout)[intervals.source] + intervals.output
    frame = pd.DataFrame(
        {
            "source": named([*layout.names, *WHOLE_DATA], intervals.source),
            "output": named(outputs, np.where(intervals.output < 0, intervals.output, column)),
            "class": named([*layout.classes.labels, None], intervals.label),
            "lower": intervals.lower,
            "upper": intervals.upper,
        }
    )
    fractional = {"soft", "attribute"}.intersection(layout.kinds)
    return frame.assign(**layout.scale.mark) if fractional else frame


def with_unused_outputs(intervals: Intervals, layout: Layout) -> Intervals:
    """The cells leave out an output that no row has. Its statistics are exactly 0."""
    n_classes = layout.classes.count
    if not len(intervals) < layout.n_columns * n_classes <= FULL_GRID:
        return intervals
    column, label = np.divmod(np.arange(layout.n_columns * n_classes), n_classes)
    first, source, ends = first_columns(layout), layout.source[column], np.zeros((2, len(label)))
    at = (first[intervals.source] + intervals.output) * n_classes + intervals.label
    ends[:, at] = intervals.lower, intervals.upper
    return Intervals(source, column - first[source], label, *ends)


def without_sources(given: Any, layout: Layout, gone: Collection[int]) -> Any:
    """Stated intervals, less those on these sources and on the rows with no vote, which change."""

    def stays(name: Any) -> bool:
        return name == WHOLE_DATA[-1] if (at := layout.index.find(name)) is None else at not in gone

    if isinstance(given, Mapping):
        return {name: known for name, known in given.items() if stays(name)}
    names = given.iloc[:, NameIndex(given.columns.tolist()).find("source")]
    return given[[stays(name) for name in names]]
