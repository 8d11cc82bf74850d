"""Intervals on one class's share, precision and recall, from exact limits on two strata.

`truth` is 1 where a unit truly has the class, 0 where it has not, and otherwise unknown. A drawn
unit whose truth is unknown counts as whatever widens an interval.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._utils.arrays import Array
from .sample import Sample

_BINS = 64  # Of the square root of a probability, so that rare classes have some too.
_BIN_SCALE = _BINS - 0.01 * np.pi  # Keeps round probabilities off the edges.


def share_line(sample: Sample, chance: Array, truth: Array, delta: float) -> dict[str, float]:
    """The class's share of the rows. Each unit's `chance` of it narrows the interval."""
    likely = likely_units(chance, sample.unseen + sample.drawn)
    most, most_others = (
        np.add(*sample.most_marked_together(likely, marked, delta / 2)).max()
        + np.count_nonzero(sample.counted & marked)
        for marked in (truth != 0, truth != 1)
    )
    estimate = estimated_total(sample, likely, chance, np.where(truth < 0, np.nan, truth))
    n_rows = sample.covered.sum()
    return {
        "estimate": estimate / n_rows,
        "lower": 1 - most_others / n_rows,
        "upper": most / n_rows,
    }


def estimated_total(sample: Sample, likely: Array, expected: Array, values: Array) -> float:
    """Of `values`, which are NaN where unknown. In each stratum, `expected` counts as one label."""
    known, rows, weights = ~np.isnan(values), sample.unseen + sample.drawn, sample.weights
    total, unknown = values[sample.counted & known].sum(), sample.covered * ~known
    for stratum in (likely, ~likely):
        seen = stratum & sample.drawn & known
        observed = np.average(values[seen], weights=weights[seen]) if seen.any() else 0
        prior = (rows * stratum) @ expected / max(rows @ stratum, 1)
        total += (unknown @ stratum) * (seen.sum() * observed + prior) / (seen.sum() + 1)
    return float(total)


def likely_units(chance: Array, rows: Array) -> Array:
    """Those above the cut that explains most of the chances' variance, as in Otsu's method."""
    bins = (np.sqrt(chance) * _BIN_SCALE).astype(np.intp)
    histogram = np.bincount(bins, rows, _BINS)
    sizes, sums = histogram.cumsum(), (histogram * ((np.arange(_BINS) + 0.5) / _BINS) ** 2).cumsum()
    below, above = sums / np.maximum(sizes, 1), (sums[-1] - sums) / np.maximum(sizes[-1] - sizes, 1)
    return bins > np.argmax(sizes * (sizes[-1] - sizes) * (above - below) ** 2)


def shares_frame(lines: list[dict[str, float]], names: Sequence[Hashable], exclusive: bool) -> Any:
    """The shares of `exclusive` classes are estimated to add up to 1."""
    frame = class_frame(lines, names)
    if exclusive and frame["estimate"].sum():
        frame["estimate"] /= frame["estimate"].sum()
    return frame.assign(estimate=frame["estimate"].clip(frame["lower"], frame["upper"]))


def report_limits(sample: Sample, said: Array, tested: Array, truth: Array, delta: float) -> Array:
    """(2, 2): the least and most precision and recall of the units `said` to have the class.

    `tested` is the same for labels that have not seen the sample. Where the two differ, a row
    takes the truth that is worst for each limit.
    """
    level, yes, no = delta / 2, truth == 1, truth == 0
    chosen, passed = sample.unseen @ tested, sample.unseen @ ~tested
    dropped, added = sample.unseen @ (tested & ~said), sample.unseen @ (said & ~tested)
    shared, predicted = chosen - dropped, sample.covered @ said
    least_found, most_found, least_missed, most_missed = (
        np.count_nonzero(sample.counted & units & true)
        for units in (said, ~said)
        for true in (yes, ~no)
    )

    least = max(shared - sample.most_marked(tested, ~yes, level), 0) + least_found
    most = min(sample.most_marked(tested, ~no, level), shared) + added + most_found
    precision = (least / predicted, most / predicted) if predicted else (0, 1)

    marked = np.where(tested, ~yes, ~no)
    false, missed = sample.most_marked_together(tested, marked, level, _against_recall)
    found = chosen - false + least_found
    cases = np.maximum(found + missed + most_missed, 1)
    least = (np.maximum(found - dropped, 0) / cases).min()
    marked = np.where(tested, ~no, ~yes)
    found, others = sample.most_marked_together(tested, marked, level, _for_recall)
    missed = passed - others + least_missed
    cases = np.maximum(found + missed + most_found, 1)
    return np.array([precision, (least, 1 - (np.maximum(missed - added, 0) / cases).min())])


def report_line(sample: Sample, said: Array, truth: Array, limits: Array) -> dict[str, float]:
    """What the gold labels show of the precision and the recall, held within `report_limits`."""
    weights, true = sample.weights, truth == 1
    line: dict[str, float] = {}
    cases = {"precision": said & (truth >= 0), "recall": true}
    for (name, units), (lower, upper) in zip(cases.items(), limits, strict=True):
        observed = weights @ (said & true) / (weights @ units or np.nan)
        line |= {
            name: np.clip(observed, lower, upper),
            f"{name}_lower": lower,
            f"{name}_upper": upper,
        }
    n_labels = np.count_nonzero(sample.drawn & true)
    return line | {"n_predicted": int(sample.covered @ said), "n_labels": int(n_labels)}


def _for_recall(found: Array, others: Array) -> tuple[Array, Array]:
    """The terms of the recall's log odds, from the shares that raise it."""
    return np.log(found), -np.log(np.maximum(1 - others, 1e-12))


def _against_recall(false: Array, missed: Array) -> tuple[Array, Array]:
    """The same from the shares that lower it."""
    return _for_recall(missed, false)[::-1]


def class_frame(lines: list[dict[str, float]], names: Sequence[Hashable]) -> Any:
    return pd.DataFrame(lines, pd.Index(list(names), name="class", tupleize_cols=False))
