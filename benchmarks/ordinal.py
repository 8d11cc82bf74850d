"""Ratings: how far the median is from the truth, beside simpler ways, and how long a fit takes.

    python -m benchmarks.ordinal [FOLDER]

FOLDER holds real sets of ratings. The simulated panels and the timings need no data.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import best_time, load_sets, measure, show, splits
from snorkel_amcl import AMCLLabelModel

PANELS = {
    "equal raters": {},
    "unequal raters": {"noise": (0.35, 1.5), "leniency": 0.5},
    "a crowd of 80, four on a row": {"noise": (0.35, 1.5), "leniency": 0.5, "n_raters": 80},
    "0 to 10": {"noise": (1.3, 1.3), "leniency": 0.7, "n_classes": 11},
    "judges who err together": {"noise": (0.5, 0.5), "shared": 0.7},
    "judges who all rate one too high": {"noise": (0.6, 0.6), "offset": 1.0},
    "errors that ignore the order": {"tables": True},
}


def simulate(
    seed: int,
    n_rows: int = 1500,
    n_raters: int = 5,
    n_classes: int = 5,
    noise: tuple[float, float] = (0.8, 0.8),
    leniency: float = 0.0,
    shared: float = 0.0,
    offset: float = 0.0,
    tables: bool = False,
) -> dict:
    rng = np.random.default_rng(seed)
    y, shape = rng.integers(n_classes, size=n_rows), (n_rows, n_raters)
    level = y[:, None] + offset + shared * rng.normal(size=(n_rows, 1))
    scores = level + rng.normal(0, leniency, n_raters)
    scores += rng.uniform(*noise, n_raters) * rng.normal(size=shape)
    L = np.clip(np.rint(scores), 0, n_classes - 1).astype(int)
    if tables:
        table = (np.eye(n_classes) + rng.dirichlet([0.3] * n_classes, (n_raters, n_classes))) / 2
        L = (rng.random((*shape, 1)) > table.cumsum(axis=2)[:, y].swapaxes(0, 1)).sum(axis=2)
    if n_raters > 5:
        L[rng.random(shape).argsort(axis=1) >= 4] = -1
    return {"L": L, "y": y, "n_classes": n_classes}


def figures(name: str, data: dict, seeds: int) -> Iterator[dict]:
    L, y, n_classes = data["L"], data["y"], data["n_classes"]

    def scored(method: str, probs: np.ndarray, rows: np.ndarray) -> dict:
        distance = np.abs((probs.cumsum(axis=1) < 0.5).sum(axis=1) - y)[rows].mean()
        return {
            "set": name,
            "method": method,
            "distance": distance,
            **measure(probs[rows], y[rows]),
        }

    mean, every = np.rint(np.ma.masked_less(L, 0).mean(axis=1)).astype(int), np.arange(len(y))
    yield scored("rounded mean", np.eye(n_classes)[mean], every)
    yield scored("ordinal=False", AMCLLabelModel(n_classes).fit(L).predict_proba(L), every)
    for count in (0, 25, 100):
        for _, rest in splits(len(y), count, seeds):
            known = y.copy()
            known[rest] = -1
            model = AMCLLabelModel(n_classes, ordinal=True).fit(L, Y_train=known)
            yield scored(f"{count} labels", model.predict_proba(L), rest)


def report(title: str, records: list[dict], measures: list[str]) -> None:
    for name in measures:
        table = pd.DataFrame(records).pivot_table(name, "set", "method", sort=False)
        table.loc["mean"] = table.mean()
        show(f"{title}: {name}", table.round(3))


def main() -> None:
    for folder in sys.argv[1:]:
        sets = load_sets(Path(folder))
        records = [record for name, data in sets for record in figures(name, data, 3)]
        report("Real sets", records, ["distance", "brier"])
    runs = [
        (name, simulate(seed, **kind)) for name, kind in PANELS.items() for seed in range(100, 105)
    ]
    report("Simulated", [record for run in runs for record in figures(*run, 1)], ["distance"])

    times = {}
    for n_rows in (1000, 1_000_000):
        L, model = simulate(0, n_rows)["L"], AMCLLabelModel(5, ordinal=True)
        times[f"{n_rows:,} rows"] = best_time(lambda L=L, m=model: m.fit(L).predict_proba(L))[0]
    show("Fit and predict_proba, five raters", pd.Series(times, name="seconds").round(3).to_frame())


if __name__ == "__main__":
    main()
