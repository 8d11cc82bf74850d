"""What gold labels cost or gain on the real sets, by the way that their rows were picked."""

import argparse
import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import load_sets, measure, show, vote_counts
from snorkel_amcl import AMCLLabelModel


def samples(votes, gold, probs, count) -> dict[str, np.ndarray]:
    """The labeled rows, of rows that are in random order and all have a vote."""
    every, n_classes = np.arange(len(gold)), probs.shape[1]
    wrong = every[probs.argmax(axis=1) != gold][:count]
    each = [every[gold == label][: max(count // n_classes, 1)] for label in range(n_classes)]

    def mixed(share):
        n_wrong = int(share * len(wrong))
        return np.union1d(wrong[:n_wrong], every[::-1][: len(wrong) - n_wrong])

    return {
        "At random": every[:count],
        "The closest calls": np.argsort(probs.max(axis=1).round(9), kind="stable")[:count],
        "One class only": every[gold == gold[0]][:count],
        "As many of each class": np.concatenate(each),
        "The model's mistakes": wrong,
        "Majority vote's mistakes": every[vote_counts(votes, n_classes).argmax(1) != gold][:count],
        "Three quarters mistakes, the rest at random": mixed(3 / 4),
        "Half mistakes, half at random": mixed(1 / 2),
    }


def changes(folder: Path, seeds: range) -> Iterator[dict]:
    """The error on the other rows, less that with no labels. It is missing if `fit` refuses."""
    for (_, data), seed in product(load_sets(folder), seeds):
        rows = np.random.default_rng(seed).permutation(np.flatnonzero((data["L"] >= 0).any(axis=1)))
        votes, gold = data["L"][rows[:4000]], data["y"][rows[:4000]]
        model = AMCLLabelModel(data["n_classes"], verbose=False)
        before = model.fit(votes).predict_proba(votes)
        for count in (count for count in (20, 50, 150) if 4 * count <= len(gold)):
            for way, at in samples(votes, gold, before, count).items():
                rest = ~np.isin(np.arange(len(gold)), at)
                try:
                    after = model.fit(votes, Y_train=np.where(rest, np.nan, gold))
                except ValueError:
                    yield {"way": way, "change": np.nan}
                    continue
                tables = before, after.predict_proba(votes)
                old, new = (measure(probs[rest], gold[rest])["error"] for probs in tables)
                yield {"way": way, "change": new - old}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=200, help="the first of three")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    table = pd.DataFrame(changes(args.folder, range(args.seed, args.seed + 3)))
    figures = {
        "samples": "size",
        "refused": lambda change: change.isna().sum(),
        "mean": "mean",
        "cost over 2, %": lambda change: 100 * (change > 2).mean(),
        "worst": "max",
    }
    summary = table.groupby("way", sort=False)["change"].agg(**figures)
    show("Change in error from the labels, in points", summary.round(1))


if __name__ == "__main__":
    main()
