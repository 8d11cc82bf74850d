"""The cost and the error of `Cascade` on real panels, beside what users do by hand, and its speed.

    python -m benchmarks.cascade [FOLDER]

FOLDER holds sets of votes. Those of language models, and those with prices, are used. Every source
answers a pilot of up to 1,000 rows, of which 100 have gold labels. The other rows are scored.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import load_sets, measure, show, splits, vote_counts
from snorkel_amcl import AMCLLabelModel, Cascade

N_LABELS = 100


def run(cascade: Cascade, votes: np.ndarray) -> np.ndarray:
    asked = np.zeros(votes.shape, bool)
    while len(rows := np.flatnonzero((sources := cascade.next_source(votes, asked)) >= 0)):
        asked[rows, sources[rows]] = True
    return asked


def methods(pilot, gold, n_classes: int, costs, votes) -> Iterator[tuple]:
    """Each method's name, its scores for the classes, and whom it asks."""
    model = AMCLLabelModel(n_classes, verbose=False).fit(pilot, Y_train=gold, picked="random")
    full, n_rows = model.predict_proba(votes), len(votes)
    yield "every source", full, np.ones(votes.shape, bool)

    ranked = np.argsort(-(pilot == gold[:, None])[gold >= 0].mean(axis=0), kind="stable")
    best = np.tile(np.arange(len(costs)) == ranked[0], (n_rows, 1))
    yield "the best source", vote_counts(votes[:, ranked[:1]], n_classes), best

    two = ranked[np.argsort(costs[ranked], kind="stable")[:2]]  # The cheapest, and then the best.
    agree = ((votes[:, two[0]] == votes[:, two[1]]) & (votes[:, two[0]] >= 0))[:, None]
    scores = np.where(agree, vote_counts(votes[:, two], n_classes), full)
    yield "the rest if two disagree", scores, np.isin(np.arange(len(costs)), two) | ~agree

    cascade = Cascade(costs, cardinality=n_classes).fit(pilot, gold, picked="random")
    asked = run(cascade, votes)
    yield "Cascade", cascade.predict_proba(votes, asked), asked


def real_panels(folder: Path) -> None:
    records = []
    for name, data in load_sets(folder):
        L, y, n_classes = data["L"], data["y"], data["n_classes"]
        costs = data.get("cost", np.ones(L.shape[1]))
        judges = name.startswith("llm") and 5 <= len(costs) <= 30
        if len(y) < 900 or n_classes > 12 or not (judges or "cost" in data):
            continue
        panel = {"prices": "real" if "cost" in data else "equal", "study": str(data["study"])}
        for pilot, rest in splits(len(y), min(1000, len(y) // 2), 3):
            gold = np.where(np.arange(len(pilot)) < N_LABELS, y[pilot], -1)
            for method, scores, asked in methods(L[pilot], gold, n_classes, costs, L[rest]):
                cost = 100 * (asked @ costs).mean() / costs.sum()
                records.append({"method": method, **panel, "cost": cost} | measure(scores, y[rest]))
    by_study = pd.DataFrame(records).groupby(["prices", "study", "method"], sort=False).mean()
    show("By study (cost and error in percent)", by_study.round(2))
    show("Means", by_study.groupby(["prices", "method"], sort=False).mean().round(2))


def speed(n_rows: int = 1_000_000) -> None:
    records = []
    for n_sources in (5, 30):
        rng, shape = np.random.default_rng(0), (n_rows, n_sources)
        right = rng.random(shape) < np.linspace(0.55, 0.8, n_sources)
        votes = np.where(right, rng.integers(4, size=(n_rows, 1)), rng.integers(4, size=shape))
        start = time.process_time()
        cascade = Cascade(cardinality=4).fit(votes[:1000])
        fitted = time.process_time()
        asked = run(cascade, votes)
        seconds = {"fit": fitted - start, "all rounds": time.process_time() - fitted}
        records.append({"sources": n_sources, "rounds": asked.sum(axis=1).max() + 1} | seconds)
    show(f"Seconds for {n_rows:,} rows", pd.DataFrame(records).set_index("sources").round(1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    if folder := parser.parse_args().folder:
        real_panels(folder)
    speed()
