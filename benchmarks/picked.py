"""What gold labels cost or gain on the real sets, by the way that their rows were picked.

Each sample is fitted twice: with `picked=`, and without it.
"""

import argparse
import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import measure, show, vote_counts, vote_sets
from snorkel_amcl import AMCLLabelModel

COUNTS, MOST_ROWS = (20, 50, 150), 4000


def samples(votes, gold, probs, count) -> dict[str, dict[str, np.ndarray]]:
    """The labeled rows under each word of `picked=`, of rows that are in random order."""
    every, n_classes = np.arange(len(gold)), probs.shape[1]
    wrong = every[probs.argmax(axis=1) != gold][:count]
    outvoted = every[vote_counts(votes, n_classes).argmax(axis=1) != gold][:count]
    closest = np.argsort(probs.max(axis=1).round(9), kind="stable")[:count]
    each = [every[gold == label][: max(count // n_classes, 1)] for label in range(n_classes)]

    def mixed(share):
        n_wrong = int(share * len(wrong))
        return {"mistakes": wrong[:n_wrong], "random": every[::-1][: len(wrong) - n_wrong]}

    return {
        "At random": {"random": every[:count]},
        "The closest calls": {"votes": closest},
        "One class only": {"class": every[gold == gold[0]][:count]},
        "As many of each class": {"class": np.concatenate(each)},
        "The model's mistakes": {"mistakes": wrong},
        "Majority vote's mistakes": {"mistakes": outvoted},
        "Three quarters mistakes, the rest at random": mixed(3 / 4),
        "Half mistakes, half at random": mixed(1 / 2),
    }


def changes(folder: Path, seeds: range) -> Iterator[dict]:
    """The error on the other rows, less that with no labels. It is missing if `fit` refuses."""
    for data, seed in product(vote_sets(folder).values(), seeds):
        voted = np.flatnonzero((data["L"] >= 0).any(axis=1))
        rows = np.random.default_rng(seed).permutation(voted)[:MOST_ROWS]
        votes, gold = data["L"][rows], data["y"][rows]
        model = AMCLLabelModel(data["n_classes"], verbose=False)
        before = model.fit(votes).predict_proba(votes)
        for count in (count for count in COUNTS if 4 * count <= len(gold)):
            for way, sample in samples(votes, gold, before, count).items():
                words = np.full(len(gold), None)
                for word, at in sample.items():
                    words[at] = word
                rest = pd.isna(words)
                labels, old = np.where(rest, -1, gold), measure(before[rest], gold[rest])["error"]
                for picked in (words, None):
                    try:
                        after = model.fit(votes, Y_train=labels, picked=picked).predict_proba(votes)
                        change = measure(after[rest], gold[rest])["error"] - old
                    except ValueError:
                        change = np.nan
                    yield {"declared": picked is not None, "way": way, "change": change}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=200, help="the first seed")
    parser.add_argument("--seeds", type=int, default=1)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    table = pd.DataFrame(changes(args.folder, range(args.seed, args.seed + args.seeds)))
    table = pd.concat([table, table.assign(way="All")])
    figures = {
        "samples": "size",
        "refused, %": lambda change: 100 * change.isna().mean(),
        "mean": "mean",
        "cost over 5, %": lambda change: 100 * (change > 5).mean(),
        "cost over 10, %": lambda change: 100 * (change > 10).mean(),
        "worst": "max",
    }
    for declared, title in ((True, "with picked="), (False, "without picked=")):
        by_way = table[table["declared"] == declared].groupby("way", sort=False)["change"]
        show(f"Change in error from labels {title}, in points", by_way.agg(**figures).round(1))


if __name__ == "__main__":
    main()
