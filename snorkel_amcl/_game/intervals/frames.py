"""Intervals as users see and write them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._data.design import FULL_GRID
from ..._data.layout import Layout
from ..._inputs.values import NameIndex, as_number, listed
from ..._utils.arrays import Array
from ..options import REGRET_MARK
from .feasible import ACCURACY, RISK, Intervals

_WHOLE_DATA = ["(no vote)", "(all rows)"]  # The sources of the silent and the constant column.
_WHOLE_SOURCE = {RISK: "(risk)", ACCURACY: "(accuracy)"}


def to_frame(intervals: Intervals, layout: Layout, regret: bool = False) -> Any:
    import pandas as pd

    def named(names: list[Any], at: Array) -> Any:
        return pd.Series(np.fromiter(names, object)[at], dtype=object)

    outputs = [name for source in range(layout.n_sources) for name in layout.outputs(source)]
    outputs += [None, None, _WHOLE_SOURCE[ACCURACY], _WHOLE_SOURCE[RISK]]
    column = first_columns(layout)[intervals.source] + intervals.output
    frame = pd.DataFrame(
        {
            "source": named([*layout.names, *_WHOLE_DATA], intervals.source),
            "output": named(outputs, np.where(intervals.output < 0, intervals.output, column)),
            "class": named([*layout.classes.labels, None], intervals.label),
            "lower": intervals.lower,
            "upper": intervals.upper,
        }
    )
    if regret:
        frame.attrs[REGRET_MARK] = "estimate"
    fractional = {"soft", "attribute"}.intersection(layout.kinds)
    return frame.assign(**layout.scale.mark) if fractional else frame


def with_unused_outputs(intervals: Intervals, layout: Layout) -> Intervals:
    """Estimated intervals leave out an output that no row has. Its statistics are exactly 0."""
    n_classes = layout.classes.count
    if (intervals.output < 0).any() or layout.n_columns * n_classes > FULL_GRID:
        return intervals
    column, label = np.divmod(np.arange(layout.n_columns * n_classes), n_classes)
    first, source, ends = first_columns(layout), layout.source[column], np.zeros((2, len(label)))
    at = (first[intervals.source] + intervals.output) * n_classes + intervals.label
    ends[:, at] = intervals.lower, intervals.upper
    return Intervals(source, column - first[source], label, *ends)


def first_columns(layout: Layout) -> Array:
    return np.append(layout.starts, [layout.silent, layout.constant])


def from_user(given: Any, layout: Layout) -> Intervals:
    """Read a frame like that of `to_frame`, or a mapping from a source to its accuracy."""
    if isinstance(given, Mapping):
        lines = [_accuracy_line(source, known) for source, known in given.items()]
    else:
        columns = NameIndex(given.columns.tolist())
        at = [columns.find(name) for name in ("source", "output", "class", "lower", "upper")]
        if at[0] is None or at[3:] == [None, None]:
            raise ValueError(
                f"intervals has the columns {listed(given.columns)}, but it needs source, output, "
                "class, lower and upper, as get_intervals() gives them."
            )
        cells = [[None] * len(given) if a is None else given.iloc[:, a].tolist() for a in at]
        lines = list(zip(*cells, strict=True))
    if not lines:
        raise ValueError("intervals is empty. Give at least one, or use intervals='estimated'.")
    reader = _LineReader(layout)
    return Intervals(*map(np.array, zip(*(reader.read(*line) for line in lines), strict=True)))


def _accuracy_line(source: Any, known: Any) -> tuple[Any, ...]:
    pair = isinstance(known, tuple | list) and len(known) == 2
    return source, _WHOLE_SOURCE[ACCURACY], None, *(known if pair else (known, None))


class _LineReader:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.sources = NameIndex([*layout.names, *_WHOLE_DATA])
        self.outputs: dict[int, NameIndex] = {}

    def read(self, name: Any, output: Any, label: Any, lower: Any, upper: Any) -> tuple[Any, ...]:
        place = f"The interval for source {name!r}, output {output!r}, class {label!r}"
        source = self.sources.find(name)
        if source is None:
            raise ValueError(f"{place} names no source. They are {listed(self.layout.names)}.")
        at = self._output(source, output, label, place)
        position = -1 if at < 0 else self.layout.classes.position(label)
        if position is None or (at >= 0 and position < 0):
            raise ValueError(f"{place} names no class of {listed(self.layout.classes.labels)}.")
        ceiling = 2.0 if at == RISK else 1.0
        low, high = (
            default if _is_missing(end) else as_number(end)
            for end, default in ((lower, 0.0), (upper, ceiling))
        )
        if low is None or high is None or not max(low, 0) <= min(high, ceiling):
            raise ValueError(
                f"{place} runs from {lower!r} to {upper!r}, but it needs numbers with "
                f"0 <= lower <= upper <= {ceiling:g}. Write shares, not percentages."
            )
        return source, at, position, max(low, 0.0), min(high, ceiling)

    def _output(self, source: int, output: Any, label: Any, place: str) -> int:
        if source >= self.layout.n_sources:
            return 0
        if _is_missing(output) and _is_missing(label):
            return RISK
        if source not in self.outputs:
            whole = [_WHOLE_SOURCE[ACCURACY], _WHOLE_SOURCE[RISK]]
            self.outputs[source] = NameIndex([*whole, *self.layout.outputs(source)])
        at = self.outputs[source].find(output)
        if at is None:
            raise ValueError(f"{place} names no output of {listed(self.layout.outputs(source))}.")
        return at + ACCURACY


def _is_missing(value: Any) -> bool:
    number = as_number(value)
    return number is not None and number != number
