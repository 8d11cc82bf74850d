"""Measure label quality on real sets, beside recorded peers, and print Markdown tables.

For each seed, some rows drawn at random are the labeled sample. The model is fitted on the other
rows' votes and that sample, and scored on those of the other rows that have a vote. Sets that share
rows or sources form a study, and each study counts once in a mean.

The folder holds .npz files with the gold labels `y` and any of: votes `L`, probabilities `soft`,
and attributes `A` with their signatures `class_attr`. The peers' file is a CSV with the columns
method, set, labels, error and brier.
"""

import argparse
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.common import load_sets, measure, show, splits, vote_sets
from snorkel_amcl import AMCLLabelModel, Sources
from snorkel_amcl._tasks.classes import stack

OURS, MAJORITY = "AMCL", "majority vote"
COLOURS = {
    OURS: "#0b5fb0",
    MAJORITY: "#666666",
    "Snorkel": "#d9730d",
    "HyperLM": "#2f8f6b",
    "Dawid-Skene": "#9a4fa8",
}
SEEDS = 6
MOST_LABELED = 0.6  # A set is skipped where the labels would be a larger share of its rows.
BEHIND = 3.0  # Points of error.


def trials(sources: Any, data: dict[str, Any], n_labels: int, gates: Path | None) -> Iterator[dict]:
    """Our figures on one input, for each seed. Of hard votes, silent rows are not scored."""
    gold, gate = data["y"], gates / f"{data['study']}.json" if gates else stack.GATE
    scored = np.full(len(gold), True) if isinstance(sources, Sources) else (sources >= 0).any(1)
    for labeled, rest in splits(len(gold), n_labels, SEEDS):
        labels = {"L_dev": sources[labeled], "Y_dev": gold[labeled], "picked": "random"}
        model = AMCLLabelModel(data["n_classes"], verbose=False)
        with patch.object(stack, "GATE", gate):
            model.fit(sources[rest], progress_bar=False, **(labels if n_labels else {}))
        rest = rest[scored[rest]]
        yield measure(model.predict_proba(sources[rest]), gold[rest])


def means(records: Iterable[dict]) -> pd.DataFrame:
    return pd.DataFrame(records).groupby(["method", "set", "labels"], as_index=False).mean()


def on_votes(sets: dict[str, dict], counts: list[int], gates: Path | None = None) -> pd.DataFrame:
    """Our mean error and Brier score for each set and number of labels."""
    return means(
        {"method": OURS, "set": name, "labels": count} | figures
        for name, data in sets.items()
        for count in counts
        if count <= MOST_LABELED * len(data["y"])
        for figures in trials(data["L"], data, count, gates)
    )


def on_other_inputs(folder: Path, counts: list[int], gates: Path | None = None) -> pd.DataFrame:
    """The same for soft votes and attributes, each beside a baseline that learns nothing."""
    inputs = []
    for name, data in load_sets(folder, "soft"):
        inputs.append((name, data, OURS, Sources(soft=data["soft"])))
        inputs.append((name, data, "plain average", data["soft"].mean(axis=1)))
    for name, data in load_sets(folder, "A"):
        found, signatures = data["A"].astype(float), data["class_attr"]
        signed = Sources(attributes=found, signatures=signatures)
        matches = found @ signatures.T + (1 - found) @ (1 - signatures).T
        inputs.append((name, data, f"{OURS}, no signatures", Sources(attributes=found)))
        inputs.append((name, data, f"{OURS}, signatures", signed))
        inputs.append((name, data, "nearest signature", matches == matches.max(1, keepdims=True)))
    # No gate is fitted on a set without votes, so the package's own has not seen it.
    return means(
        {"method": method, "set": name, "labels": count} | figures
        for name, data, method, given in inputs
        for count in counts
        for figures in (
            trials(given, data, count, gates if "L" in data else None)
            if OURS in method
            else [measure(given, data["y"])]
        )
    )


def both(results: pd.DataFrame, index: list[str]) -> pd.DataFrame:
    """Mean error and Brier score side by side, with a column for each number of labels."""
    table = results.groupby([*index, "labels"])[["error", "brier"]].mean()
    return (table.error.map("{:.1f}".format) + table.brier.map(" / {:.3f}".format)).unstack()


def draw(by_study: pd.DataFrame, title: str, path: Path) -> None:
    """Mean error and Brier score by the number of labels."""
    import matplotlib.pyplot as plt

    figure, plots = plt.subplots(1, 2, figsize=(9.2, 3.3), layout="constrained")
    for plot, column, name in zip(
        plots, ["error", "brier"], ["Error (%)", "Brier score"], strict=True
    ):
        table = by_study.pivot_table(column, "labels", "method").filter(COLOURS)
        at = np.arange(len(table))
        for method in table:
            width = 2.6 if method == OURS else 1.4
            plot.plot(at, table[method], "o-", lw=width, ms=4, color=COLOURS[method], label=method)
        plot.set_xticks(at, [count or "none" for count in table.index])
        plot.set(xlabel="Gold labels", ylabel=f"{name}, lower is better")
        plot.margins(y=0.1)
        plot.grid(axis="y", alpha=0.3)
        plot.spines[["top", "right"]].set_visible(False)
    figure.legend(handles=plots[0].lines, loc="outside right center", frameon=False)
    figure.suptitle(title, fontsize=11)
    figure.savefig(path, dpi=130, metadata={"Software": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of sets")
    parser.add_argument("peers", type=Path, help="the peers' results on them")
    parser.add_argument("--gates", type=Path, help="what `tools.fit_gate --left-out` wrote")
    parser.add_argument("--labels", type=int, nargs="+", default=[0, 25, 100, 300])
    parser.add_argument("--figure", type=Path, help="where to draw the means")
    args = parser.parse_args()
    warnings.simplefilter("ignore")

    sets = vote_sets(args.data)
    ours = on_votes(sets, args.labels, args.gates)
    everyone = pd.concat([pd.read_csv(args.peers).merge(ours[["set", "labels"]]), ours])
    everyone["study"] = [sets[name]["study"] for name in everyone["set"]]
    by_study = everyone.groupby(["method", "labels", "study"])[["error", "brier"]].mean()
    by_study = by_study.reset_index()
    seen = "each left out of the gate's fit" if args.gates else "on which the gate was fitted"
    title = f"{len(sets)} real sets in {by_study.study.nunique()} studies, {seen}"
    show(f"Error / Brier score by number of labels: {title}", both(by_study, ["method"]))

    fewest = everyone[everyone.labels == min(args.labels)].pivot_table("error", "set", "method")
    each = ours.pivot_table("error", "set", "labels").join(fewest.filter(list(COLOURS)[1:]))
    show(f"{OURS}'s error on each set, and the peers' with the fewest labels", each.round(1))
    behind = fewest.loc[fewest[OURS] > fewest[MAJORITY] + BEHIND, [OURS, MAJORITY]]
    show(f"Where it is then {BEHIND:.0f} points behind {MAJORITY}", behind.round(1))
    others = on_other_inputs(args.data, args.labels, args.gates)
    show("Other inputs", both(others, ["set", "method"]))
    if args.figure:
        draw(by_study, title, args.figure)


if __name__ == "__main__":
    main()
