"""Measure label quality on sets that the estimate's constants were not chosen on.

`sets` scores nine vote sets that are made from the other tasks' files, beside majority vote and
Snorkel. `constants` chooses the constants again with one set left out, and scores on that set.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.common import load_set, load_sets, measure, show, splits, vote_counts
from benchmarks.quality import MAJORITY, OURS, SEEDS, NamedSets, both, means, on_votes

AS_THEY_ARE = ["features/crowd_labelme", "features/lf_banking77"]
AS_THEY_ARE += ["ordinal/crowd_adult", "ordinal/llm_coherence", "ordinal/llm_trec"]
LABELS = [0, 25, 100]  # The smallest set has 333 rows.
SNORKEL_CLASSES = 50  # With more a fit takes minutes, so majority vote stands in for it.
STEP = 1.25  # Each constant is multiplied and divided by this.


def other_sets(tasks: Path) -> NamedSets:
    """Ratings are read as plain classes, and each label of a row as a binary row of its own."""
    for name in AS_THEY_ARE:
        yield Path(name).name, load_set(tasks / f"{name}.npz")
    rated = load_set(tasks / "ordinal/llm_trec.npz")
    votes = np.where(rated["L"] < 0, -1, rated["L"] > 1)[:, ::4]  # Every fourth judge.
    yield "llm_trec_binary", {"L": votes, "y": 1 * (rated["y"] > 1), "n_classes": 2}
    for name, data in load_sets(tasks / "multilabel"):
        votes = data["L"].transpose(0, 2, 1).reshape(data["y"].size, -1)
        yield name, {"L": votes, "y": data["y"].ravel(), "n_classes": 2}


def peers(name: str, data: dict[str, Any]) -> Iterator[dict]:
    """Snorkel has its default settings, and the class balance of the labeled rows."""
    from snorkel.labeling.model import LabelModel

    votes, gold, n_classes = data["L"], data["y"], data["n_classes"]
    for count in LABELS:
        for labeled, rest in splits(len(gold), count, SEEDS):
            scored = rest[(votes[rest] >= 0).any(axis=1)]
            scores = dict.fromkeys([MAJORITY, "Snorkel"], vote_counts(votes[scored], n_classes))
            if n_classes <= SNORKEL_CLASSES:
                balance = np.bincount(gold[labeled], minlength=n_classes) + 1
                model = LabelModel(n_classes, verbose=False)
                model.fit(
                    votes[rest], class_balance=balance / balance.sum(), progress_bar=False, seed=0
                )
                scores["Snorkel"] = model.predict_proba(votes[scored])
            for method, table in scores.items():
                about = {"method": method, "set": name, "labels": count}
                yield about | measure(table, gold[scored])


def report_sets(tasks: Path, save: Path | None) -> None:
    sets = list(other_sets(tasks))
    theirs = means(record for name, data in sets for record in peers(name, data))
    results = pd.concat([on_votes(sets, LABELS), theirs])
    show("Mean error / Brier score by number of labels", both(results, ["method"]))
    errors = results.pivot_table("error", "set", ["method", "labels"]).round(1)
    unlabeled = errors.xs(0, axis=1, level="labels").drop(columns=OURS)
    show(f"{OURS}'s error on each set, and the peers' with no labels", errors[OURS].join(unlabeled))
    if save:
        results.to_csv(save, index=False)


def report_constants(folder: Path) -> None:
    """Each constant takes the best of three values, judged with the others as they are."""
    from snorkel_amcl._estimate import constants

    sets = dict(load_sets(folder))
    shipped = {name: value for name, value in vars(constants).items() if name.isupper()}

    def errors(values: dict[str, float], names: list[str]) -> pd.DataFrame:
        with patch.multiple(constants, **shipped | values):
            results = on_votes([(name, sets[name]) for name in names], [0, 100], seeds=2)
        return results.pivot_table("error", "set", "labels")

    usual = errors({}, [*sets])
    changes = {  # What each change adds to each set's error, by number of labels.
        (name, moved): errors({name: moved}, [*sets]) - usual
        for name, value in shipped.items()
        for moved in (type(value)(value * STEP), type(value)(value / STEP))
    }

    def chosen_on(names: list[str]) -> dict[str, float]:
        costs = pd.Series({key: cost.loc[names].mean(axis=None) for key, cost in changes.items()})
        best = costs[costs < 0].groupby(level=0).idxmin()
        return {name: type(shipped[name])(value) for name, value in best}

    left_out = [errors(chosen_on([*usual.index.drop(name)]), [name]) for name in sets]
    table = {
        "as shipped": usual,
        "chosen again on all the sets": errors(chosen_on([*sets]), [*sets]),
        "chosen again without the set that is scored": pd.concat(left_out),
    }
    show("Mean error", pd.DataFrame({key: part.mean() for key, part in table.items()}).T.round(2))
    effects = pd.DataFrame({key: cost.mean() for key, cost in changes.items()}).T
    largest = effects.loc[effects.abs().max(axis=1).nlargest(8).index]
    show("The changes that move it most", largest.rename_axis(["constant", "value"]).round(2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["sets", "constants"])
    parser.add_argument("folder", type=Path, help="that of the other tasks, or of the vote sets")
    parser.add_argument("--save", type=Path, help="a CSV file for the results of `sets`")
    args = parser.parse_args()
    if args.what == "sets":
        report_sets(args.folder, args.save)
    else:
        report_constants(args.folder)


if __name__ == "__main__":
    main()
