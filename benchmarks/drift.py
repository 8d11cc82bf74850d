"""How often `drift` names a source that changed, and one that did not.

python -m benchmarks.drift DATA_FOLDER

Each real set is split at random. The model is fitted on one half, and the other is changed.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import show, vote_sets
from snorkel_amcl import AMCLLabelModel

MOST_ROWS = 6000


def scenarios(votes, gold, n_classes, rng):
    """The name of each change, the new rows, and whether the busiest source is the one changed."""
    busiest = np.argmax((votes >= 0).sum(axis=0))
    own = votes[:, busiest]

    def with_busiest(column):
        return np.where(np.arange(votes.shape[1]) == busiest, column[:, None], votes), busiest

    yield "nothing", votes, None
    commonest = np.bincount(gold).argmax()
    thinned = (gold != commonest) | (rng.random(len(gold)) < 1 / 3)
    yield "two thirds of the commonest class go", votes[thinned], None
    yield "it fires on every row", *with_busiest(np.full(len(gold), own.max()))
    yield "it falls silent", *with_busiest(np.full(len(gold), -1))
    yield "its rows are shuffled", *with_busiest(rng.permutation(own))
    slips = (own >= 0) & (rng.random(len(gold)) < 0.5)
    guesses = rng.integers(n_classes, size=len(gold))
    yield "it guesses half the time", *with_busiest(np.where(slips, guesses, own))


def check(data, rng):
    rows = rng.permutation(len(data["y"]))[:MOST_ROWS]
    old, new = np.array_split(rows, 2)
    model = AMCLLabelModel(data["n_classes"], verbose=False).fit(data["L"][old])
    for change, votes, source in scenarios(data["L"][new], data["y"][new], data["n_classes"], rng):
        named = set(np.flatnonzero(model.drift(votes)["changed"]))
        yield {
            "change": change,
            "sets where it is named": np.nan if source is None else source in named,
            "sets with a false alarm": bool(named - {source}),
            "other sources named": len(named - {source}) / votes.shape[1],
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real sets")
    sets, rng = vote_sets(parser.parse_args().data), np.random.default_rng(0)
    table = pd.DataFrame(line for data in sets.values() for line in check(data, rng))
    means = table.set_index("change").astype(float).groupby("change", sort=False).mean()
    show(f"Percentages, on {len(sets)} real sets", (100 * means).round(1))


if __name__ == "__main__":
    main()
