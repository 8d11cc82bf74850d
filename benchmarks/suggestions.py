"""Compare 40 labels from `suggest_rows` with 40 and 100 random ones, on real vote sets.

Each set is split in two at random. Rows are picked from one half, which the model is fitted on,
and the error is measured on the other half: on its rows with a vote or, if the set has features
`X`, on all of them. The folder holds .npz files with the votes `L` and the gold labels `y`.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import load_sets, measure, show
from benchmarks.reports import first, fitted
from snorkel_amcl import Sources

BATCHES, BATCH = 4, 10


def suggested(L: Any, gold: np.ndarray, n_classes: int) -> np.ndarray:
    labels = first(gold, 0)
    for _ in range(BATCHES):
        rows = fitted(L, labels, n_classes).suggest_rows(L, BATCH, labels)
        labels[rows] = gold[rows]
    return labels


def trial(votes: np.ndarray, gold: np.ndarray, seed: int, X: Any = None) -> dict[str, float]:
    L, n_classes = Sources(votes, features=X), int(max(votes.max(), gold.max())) + 1
    pool, held = np.array_split(np.random.default_rng(seed).permutation(len(gold)), 2)
    held = held[(votes[held] >= 0).any(axis=1)] if X is None else held
    ways = {f"{count} random": first(gold[pool], count) for count in (0, BATCHES * BATCH, 100)}
    ways["40 suggested"] = suggested(L[pool], gold[pool], n_classes)
    models = {way: fitted(L[pool], labels, n_classes) for way, labels in ways.items()}
    return {
        way: measure(m.predict_proba(L[held]), gold[held])["error"] for way, m in models.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of vote sets")
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    trials = pd.DataFrame(
        {"set": name, "seed": seed} | trial(data["L"], data["y"], seed, data.get("X"))
        for name, data in load_sets(args.data)
        for seed in range(args.seeds)
    )
    if trials.empty:
        parser.error(f"{args.data} holds no .npz file with votes")
    trials = trials.set_index(["set", "seed"])
    table = trials.groupby("set").mean()
    show("Error in percent", pd.concat([table, table.mean().to_frame("mean").T]).round(2))
    for rival in ("40 random", "100 random"):
        excess = trials["40 suggested"] - trials[rival]
        per_seed, per_set = excess.groupby("seed").mean(), excess.groupby("set").mean()
        print(
            f"40 suggested minus {rival}: {per_seed.mean():+.2f} (standard error over seeds "
            f"{per_seed.sem():.2f}); no worse on {(per_set <= 1e-9).sum()} of {len(per_set)} sets"
        )


if __name__ == "__main__":
    main()
