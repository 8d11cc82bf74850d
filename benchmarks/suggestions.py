"""Compare 40 labels from `suggest_rows` with 40 and 60 random ones, on real vote sets.

Each set is split in two at random. Rows are picked from one half, which the model is fitted on,
and the error is measured on the other half: on its rows with a vote or, if the set has features
`X`, on all of them. The folder holds .npz files with the votes `L` and the gold labels `y`.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import measure, show, vote_sets
from snorkel_amcl import AMCLLabelModel, Sources

BATCHES, BATCH = 4, 10
RANDOM_COUNTS = 0, 40, 60
MOST_ROWS = 4000


def trial(votes: np.ndarray, gold: np.ndarray, seed: int, X: Any = None) -> dict[str, float]:
    """The error after each way of picking the rows."""
    L, n_classes = Sources(votes, features=X), int(max(votes.max(), gold.max())) + 1
    pool, held = np.array_split(np.random.default_rng(seed).permutation(len(gold))[:MOST_ROWS], 2)
    held = held[(votes[held] >= 0).any(axis=1)] if X is None else held
    model, train = AMCLLabelModel(n_classes, verbose=False), L[pool]

    def error(known: np.ndarray, picked: str) -> float:
        model.fit(train, Y_train=np.where(known, gold[pool], -1), picked=picked)
        return measure(model.predict_proba(L[held]), gold[held])["error"]

    errors = {f"{n} random": error(np.arange(len(pool)) < n, "random") for n in RANDOM_COUNTS}
    known = np.zeros(len(pool), bool)
    for _ in range(BATCHES):
        labels = np.where(known, gold[pool], -1)
        model.fit(train, Y_train=labels, picked="votes")
        known[model.suggest_rows(train, BATCH, labels)] = True
    return errors | {"40 suggested": error(known, "votes")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of vote sets")
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    trials = pd.DataFrame(
        {"study": data["study"], "seed": seed} | trial(data["L"], data["y"], seed, data.get("X"))
        for data in vote_sets(args.data).values()
        for seed in range(args.seeds)
    )
    if trials.empty:
        parser.error(f"{args.data} holds no .npz file with votes")
    trials = trials.groupby(["study", "seed"]).mean()
    table = trials.groupby("study").mean()
    show("Error in percent", pd.concat([table, table.mean().to_frame("mean").T]).round(2))
    for rival in ("40 random", "60 random"):
        excess = trials["40 suggested"] - trials[rival]
        by_seed, by_study = excess.groupby("seed").mean(), excess.groupby("study").mean()
        print(
            f"40 suggested minus {rival}: {by_seed.mean():+.2f} (standard error over seeds "
            f"{by_seed.sem():.2f}); no worse on {(by_study <= 0).sum()} of {len(by_study)} studies"
        )


if __name__ == "__main__":
    main()
