"""How often estimated intervals hold, and what the game does to the estimate's error.

python -m benchmarks.intervals DATA_FOLDER [--only coverage errors moves]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import measure, show, splits, vote_sets
from snorkel_amcl import AMCLLabelModel

GAMES = {
    "the estimate": {"intervals": "estimated"},
    "default": {},
    "the paper's game": {"intervals": "exact", "reference": None},
}
FEWEST_ROWS = 500  # A smaller set leaves too few rows beside 300 labels.


def fits(data, n_labels, seeds, **settings):
    """For each draw of the labels: a fitted model, and the other rows' votes and classes."""
    L, gold = data["L"], data["y"]
    for dev, rest in splits(len(gold), n_labels, seeds):
        labels = {"L_dev": L[dev], "Y_dev": gold[dev], "picked": "random"} if n_labels else {}
        model = AMCLLabelModel(data["n_classes"], verbose=False, **settings)
        yield model.fit(L[rest], **labels), L[rest], gold[rest]


def held(model, votes, gold):
    """Of the sources' intervals whose true statistic is above 0: the percentage that hold it, and
    their mean width as a percentage of the rows with that output."""
    lines, k = model.get_intervals().dropna(subset="output"), model.cardinality
    row, source = np.nonzero(votes >= 0)
    truth = np.zeros((votes.shape[1], k, k))
    np.add.at(truth, (source, votes[row, source], gold[row]), 1 / len(gold))
    at = tuple(lines[name].to_numpy(int) for name in ("source", "output", "class"))
    true, mass = truth[at], truth.sum(axis=2)[at[:2]]
    lower, upper, mass, true = (
        np.asarray(x)[true > 0] for x in (lines.lower, lines.upper, mass, true)
    )
    inside = (lower - 1e-12 <= true) & (true <= upper + 1e-12)
    return 100 * inside.mean(), 100 * np.average((upper - lower) / mass, weights=mass)


def coverage(data, seeds):
    """Estimated intervals, by the number of labels."""
    record = {}
    for n_labels in (0, 25, 100, 300):
        figures = np.mean(
            [held(*fit) for fit in fits(data, n_labels, seeds, intervals="estimated")], axis=0
        )
        record[f"held, {n_labels}"], record[f"width, {n_labels}"] = figures
    return record


def errors(data, seeds):
    """The error in percent on unlabeled rows with a vote, with 100 labels."""

    def error(model, votes, gold):
        voted = (votes >= 0).any(axis=1)
        return measure(model.predict_proba(votes[voted]), gold[voted])["error"]

    return {
        name: np.mean([error(*fit) for fit in fits(data, 100, seeds, **settings)])
        for name, settings in GAMES.items()
    }


def moves(data, seeds):
    """The percentage of default fits in which the game moves the estimate, by number of labels."""
    return {
        n_labels: 100 * np.mean([fit[0].minimax_value_ < 0 for fit in fits(data, n_labels, seeds)])
        for n_labels in (25, 100, 300)
    }


def main():
    parts = {part.__name__: part for part in (coverage, errors, moves)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real sets")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seeds", type=int, default=6)
    args = parser.parse_args()
    sets = vote_sets(args.data, FEWEST_ROWS)
    for part in map(parts.get, args.only):
        records = {name: part(data, args.seeds) for name, data in sets.items()}
        table = pd.DataFrame(records).T.rename_axis("set")
        table.loc["mean"] = table.mean()
        show(part.__doc__, table.round(2))


if __name__ == "__main__":
    main()
