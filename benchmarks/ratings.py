"""Ratings: how far the median is from the truth, beside the rounded mean, and how long a fit takes.

    python -m benchmarks.ratings [FOLDER]

FOLDER holds real sets, cuts of which the gate was fitted on: `tools.fit_ratings --left-out` scores
each with a gate that has not seen it. The simulated panels and the timings need no data.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import best_time, load_sets, show, splits
from snorkel_amcl import AMCLLabelModel
from tools.rating_panels import FAMILIES, rounded_mean, simulate


def distances(name: str, L: np.ndarray, y: np.ndarray, n_steps: int, seeds: int) -> Iterator[dict]:
    """On the rows that have no gold. A finer scale counts as one of five steps."""

    def scored(method: str, labels: np.ndarray, rows: np.ndarray | slice) -> dict:
        distance = np.abs(labels - y)[rows].mean() / max(1, (n_steps - 1) / 4)
        return {"set": name, "method": method, "distance": distance}

    yield scored("rounded mean", rounded_mean(L), slice(None))
    for count in (0, 1, 5, 25, 100):
        for _, rest in splits(len(y), min(count, len(y) // 2), seeds):
            known = y.copy()
            known[rest] = -1
            model = AMCLLabelModel(n_steps, ordinal=True).fit(L, Y_train=known, picked="random")
            yield scored(f"{count} labels", model.predict(L), rest)


def report(title: str, records: list[dict]) -> None:
    table = pd.DataFrame(records).pivot_table("distance", "set", "method", sort=False)
    table.loc["mean"] = table.mean()
    show(f"{title}: mean distance", table.round(3))


def main() -> None:
    for folder in sys.argv[1:]:
        records = []
        for name, data in load_sets(Path(folder)):
            records += distances(name, data["L"], data["y"], data["n_classes"], seeds=3)
        report("Real sets", records)

    rng, records = np.random.default_rng(100), []  # No coefficient was fitted on these draws.
    for family in FAMILIES * 20:
        panel = simulate(family, rng)
        records += distances(family, panel.votes, panel.gold, panel.n_classes, seeds=1)
    report("Simulated", records)

    times, model = {}, AMCLLabelModel(5, ordinal=True)
    for n_rows in (1000, 1_000_000):
        scores = rng.integers(5, size=(n_rows, 1)) + rng.normal(0, 0.8, (n_rows, 5))
        L = np.rint(scores).clip(0, 4).astype(int)
        times[f"{n_rows:,} rows"] = best_time(lambda L=L: model.fit(L).predict_proba(L))[0]
    show("Fit and predict_proba, five raters", pd.Series(times, name="seconds").round(3).to_frame())


if __name__ == "__main__":
    main()
