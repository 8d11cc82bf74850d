"""`win_rates`: each system's share of wins in its pairs, by people's verdicts on a sample."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._data.reader import Reader
from .._inputs.alignment import aligned
from .._inputs.frames import from_pandas
from .._inputs.tables import as_column
from .._inputs.values import listed
from .._utils.arrays import Array
from .by_class import estimated_total, likely_units
from .counts import most_points
from .groups import group_names
from .pool import Pool
from .refit import label_free_trial
from .sample import Sample

_POINTS = np.array([1, 0, 0.5])  # Of the first system, by class: it wins, it loses, they tie.


def win_rates(pool: Pool, first: Any, second: Any, delta: float) -> Any:
    reader, places = pool.tables.reader, pool.tables.places
    if reader.classes.count > len(_POINTS) or reader.classes.inferred:
        raise ValueError(
            f"The model's classes are {listed(reader.classes.labels)}, but win_rates needs these, "
            "in order: the first wins, the second wins, and optionally a tie. Fit it on "
            "Sources.from_pairs, or state the order with classes=[...]."
        )
    names, systems = _systems(first, second, reader)
    systems = np.hstack([systems, systems[:, places]])
    trial = label_free_trial(pool)
    sample = pool.sample(trial, with_labeled=True)
    expected = np.clip(trial.units.probs @ _POINTS[: reader.classes.count], 0, 1)
    points = np.append(np.full(reader.n_rows, np.nan), _POINTS[pool.gold])
    lines = []
    for system in range(len(names)):
        at = np.flatnonzero((systems == system).any(axis=0))
        is_first = systems[0, at] == system
        own = [
            np.where(is_first, of_first[at], 1 - of_first[at]) for of_first in (expected, points)
        ]
        lines.append(_line(sample.take(at), own[0], own[1], delta))
    frame = pd.DataFrame(lines, pd.Index(names, name="system", tupleize_cols=False))
    lower, upper = frame["lower"].to_numpy(), frame["upper"].to_numpy()
    frame.insert(3, "best_rank", 1 + (lower > upper[:, None]).sum(axis=1))
    frame.insert(4, "worst_rank", (upper >= lower[:, None]).sum(axis=1))
    frame = frame.sort_values("estimate", ascending=False, kind="stable")
    return from_pandas(frame, reader.backend, keep_index=True)


def _line(sample: Sample, expected: Array, points: Array, delta: float) -> dict[str, Any]:
    """One system's pairs, in two strata by the points that the judges expect it to get."""
    likely, n_pairs = likely_units(expected, sample.unseen + sample.drawn), sample.covered.sum()

    def most(own: Array) -> float:
        strata = [[sample.stratum(s, x) for x in (own > 0, own == 1)] for s in (likely, ~likely)]
        return (
            most_points(strata, delta / 2) + own[sample.counted & ~sample.drawn].sum()
        ) / n_pairs

    lower, upper = 1 - most(1 - points), most(points)
    estimate = estimated_total(sample, likely, expected, points) / n_pairs
    counts = {"n_pairs": int(n_pairs), "n_labels": int(sample.drawn.sum())}
    return {"estimate": np.clip(estimate, lower, upper), "lower": lower, "upper": upper} | counts


def _systems(first: Any, second: Any, reader: Reader) -> tuple[list[Any], Array]:
    """The systems' names, and (2, pairs) positions among them."""
    given = {"first": first, "second": second}
    columns = [
        as_column(aligned(x, name, reader.sources, "L"), name)[0] for name, x in given.items()
    ]
    ids, names = group_names(np.concatenate([np.asarray(column, object) for column in columns]))
    systems = ids.reshape(2, -1)
    for side, at in np.argwhere(systems < 0)[:1]:
        raise ValueError(
            f"{list(given)[side]} is empty at position {at}. Name both of a pair's systems."
        )
    for at in np.flatnonzero(systems[0] == systems[1])[:1]:
        raise ValueError(
            f"first and second are both {listed([columns[0][at]])} at position {at}. Leave out the "
            "pairs in which a system meets itself."
        )
    return names, systems
