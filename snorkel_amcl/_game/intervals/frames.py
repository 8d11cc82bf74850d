"""Intervals as users see them, and as they state them: on cells, risks and accuracies."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._data.design import FULL_GRID, Design
from ..._data.layout import Layout, Scale
from ..._inputs.values import NameIndex, as_number, listed
from ..._utils.arrays import Array, by_column
from .feasible import ACCURACY, RISK, FeasibleSet, Intervals, first_columns
from .statistics import Opinions, accuracies, as_given, check_meanings

WHOLE_DATA = ["(no vote)", "(all rows)"]  # The sources of the silent and the constant column.
WHOLE_SOURCE = {RISK: "(risk)", ACCURACY: "(accuracy)"}
# Any multiplier gives a valid bound. These are tried, and the tightest bound is kept.
_MULTIPLIERS = np.append(0, np.geomspace(1 / 16, 16, 33))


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


def stated_set(design: Design, given: Any, prior: Array) -> FeasibleSet:
    """From a frame like that of `get_intervals`, or a mapping from a source to its accuracy."""
    cells, layout = design.cells, design.cells.layout
    intervals = _read(given, layout)
    check_meanings(layout, intervals.source[intervals.output < 0])
    # A source that never votes has no accuracy to state.
    votes = np.bincount(cells.source, design.mass)[intervals.source] > 0
    feasible = _on(design, intervals[(intervals.output != ACCURACY) | votes], prior)

    if Scale.marked_in({} if isinstance(given, Mapping) else given) is Scale.LINEAR:
        unrooted = as_given(design)
        if unrooted is not design:
            return _implied_by(_on(unrooted, feasible.intervals, prior), feasible)
    elif layout.scale is Scale.LINEAR:
        raise ValueError(
            "The column `rooted` says that these intervals are on square roots of probabilities, "
            "which reference=None and predictor='convex' do not read. Take get_intervals() from a "
            "model with the same settings."
        )
    return feasible


def _on(design: Design, intervals: Intervals, prior: Array) -> FeasibleSet:
    """Find each interval's statistic as a combination of the cells'."""
    cells, layout = design.cells, design.cells.layout
    column = first_columns(layout)[intervals.source] + intervals.output
    pair = column * cells.n_classes + intervals.label
    pairs = cells.columns[cells.column] * cells.n_classes + cells.label
    cell = np.minimum(np.searchsorted(pairs, pair), len(cells) - 1)
    found = (intervals.output >= 0) & (pairs[cell] == pair)
    if ((intervals.output >= 0) & ~found & np.isin(column, cells.columns)).any():
        raise ValueError(
            "With this many classes, intervals can be stated only for the class that an output "
            "names. Drop the other lines, or state each source's accuracy."
        )

    def pick(chosen: Array, at: Array, width: int) -> sp.csr_array:
        entries = np.ones(chosen.sum()), (np.flatnonzero(chosen), at[chosen])
        return sp.csr_array(entries, shape=(len(intervals), width))

    accuracy, risk = intervals.output == ACCURACY, intervals.output == RISK
    combine = pick(found, cell, len(cells))
    combine += pick(accuracy, intervals.source, layout.n_sources) @ accuracies(design)
    if risk.any():
        risks = Opinions(layout, prior).risks(design)
        combine += pick(risk, intervals.source, layout.n_sources) @ risks
    return FeasibleSet(design, intervals, combine)


def _implied_by(stated: FeasibleSet, rooted: FeasibleSet) -> FeasibleSet:
    """Move intervals on probabilities as given to the roots, keeping every feasible labeling.

    If a labeling's mean of a is at least l, then for any multiplier m >= 0 its mean of b is at
    least m l + E min over the classes of (b - m a), and likewise from above.
    """
    lower, upper, share = stated.lower.copy(), stated.upper.copy(), stated.design.share
    changed = (stated.design.matrix != rooted.design.matrix).indices
    for line in np.flatnonzero(
        np.isin(stated.intervals.source, stated.design.cells.source[changed])
    ):
        unit = 1.0 * (np.arange(len(lower)) == line)
        given, root = by_column(stated.spread(unit)), by_column(rooted.spread(unit))
        low, high = lower[line], upper[line]
        least = max(m * low + share @ (root - m * given).min(axis=1) for m in _MULTIPLIERS)
        most = min(m * high + share @ (root - m * given).max(axis=1) for m in _MULTIPLIERS)
        lower[line], upper[line] = sorted([least, most])  # They cross if no labeling is feasible.
    return rooted.with_ends(lower, upper)


def _read(given: Any, layout: Layout) -> Intervals:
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
        raise ValueError("intervals is empty. Give at least one, or use intervals='auto'.")
    reader = _LineReader(layout)
    return Intervals(*map(np.array, zip(*(reader.read(*line) for line in lines), strict=True)))


def _accuracy_line(source: Any, known: Any) -> tuple[Any, ...]:
    pair = isinstance(known, tuple | list) and len(known) == 2
    return source, WHOLE_SOURCE[ACCURACY], None, *(known if pair else (known, None))


class _LineReader:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.sources = NameIndex([*layout.names, *WHOLE_DATA])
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
            whole = [WHOLE_SOURCE[ACCURACY], WHOLE_SOURCE[RISK]]
            self.outputs[source] = NameIndex([*whole, *self.layout.outputs(source)])
        at = self.outputs[source].find(output)
        if at is None:
            raise ValueError(f"{place} names no output of {listed(self.layout.outputs(source))}.")
        return at + ACCURACY


def _is_missing(value: Any) -> bool:
    number = as_number(value)
    return number is not None and number != number
