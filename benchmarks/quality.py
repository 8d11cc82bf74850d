"""Measure label quality on real sets, beside recorded peers, and print Markdown tables.

For each seed, some rows drawn at random are the labeled sample. The model is fitted on the other
rows' votes and that sample, and scored on those of the other rows that have a vote.

The folder holds .npz files with the gold labels `y` and any of: votes `L`, probabilities `soft`,
and attributes `A` with their signatures `class_attr`. The peers' file is a CSV with the columns
method, set, labels, error and brier.
"""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import load_sets, measure, show, splits
from snorkel_amcl import AMCLLabelModel, Sources

OURS, MAJORITY = "AMCL", "majority vote"
COLOURS = {OURS: "#0b5fb0", "Snorkel": "#d9730d", "HyperLM": "#2f8f6b", MAJORITY: "#666666"}
PEERS = [MAJORITY, "Snorkel", "HyperLM", "Dawid-Skene"]
SEEDS = 6

NamedSets = Iterable[tuple[str, dict[str, Any]]]


def trials(sources: Any, data: dict[str, Any], n_labels: int, seeds: int) -> Iterator[dict]:
    """Our figures on one input, for each seed. Of hard votes, silent rows are not scored."""
    gold = data["y"]
    scored = np.full(len(gold), True) if isinstance(sources, Sources) else (sources >= 0).any(1)
    for labeled, rest in splits(len(gold), n_labels, seeds):
        labels = {"L_dev": sources[labeled], "Y_dev": gold[labeled]} if n_labels else {}
        model = AMCLLabelModel(data["n_classes"], verbose=False)
        model.fit(sources[rest], progress_bar=False, **labels)
        rest = rest[scored[rest]]
        yield measure(model.predict_proba(sources[rest]), gold[rest])


def means(records: Iterable[dict]) -> pd.DataFrame:
    return pd.DataFrame(records).groupby(["method", "set", "labels"], as_index=False).mean()


def on_votes(sets: NamedSets, counts: list[int], seeds: int = SEEDS) -> pd.DataFrame:
    """Our mean error and Brier score for each set and number of labels."""
    return means(
        {"method": OURS, "set": name, "labels": count} | figures
        for name, data in sets
        for count in counts
        for figures in trials(data["L"], data, count, seeds)
    )


def on_other_inputs(folder: Path, counts: list[int], seeds: int = SEEDS) -> pd.DataFrame:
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
    return means(
        {"method": method, "set": name, "labels": count} | figures
        for name, data, method, given in inputs
        for count in counts
        for figures in (
            trials(given, data, count, seeds) if OURS in method else [measure(given, data["y"])]
        )
    )


def both(results: pd.DataFrame, index: list[str]) -> pd.DataFrame:
    """Mean error and Brier score side by side, with a column for each number of labels."""
    table = results.groupby([*index, "labels"])[["error", "brier"]].mean()
    return (table.error.map("{:.1f}".format) + table.brier.map(" / {:.3f}".format)).unstack()


def losses(errors: pd.DataFrame) -> pd.DataFrame:
    """Each set and number of labels at which a label model is more than a point ahead of ours."""
    peers = errors[PEERS]
    table = errors[[OURS]].assign(peer=peers.idxmin(axis=1), error=peers.min(axis=1))
    return table[table[OURS] > table.error + 1].round(1)


def draw(results: dict[str, pd.DataFrame], path: Path) -> None:
    """Mean error by the number of labels, with a plot for each titled group of sets."""
    import matplotlib.pyplot as plt

    figure, plots = plt.subplots(
        1, len(results), figsize=(4.6 * len(results), 3.1), layout="constrained", squeeze=False
    )
    for plot, (title, table) in zip(plots[0], results.items(), strict=True):
        errors = table.pivot_table("error", "labels", "method").filter(COLOURS)
        at, gap = np.arange(len(errors)), np.ptp(errors.to_numpy()) / 13
        height = -np.inf
        for method, last in errors.iloc[-1].sort_values().items():
            style = {"color": COLOURS[method]}
            plot.plot(at, errors[method], "o-", lw=2.6 if method == OURS else 1.4, ms=4, **style)
            height = max(last, height + gap)  # Names of lines that end close together stay apart.
            weight = "bold" if method == OURS else "normal"
            plot.text(at[-1] * 1.04, height, method, va="center", weight=weight, **style)
        plot.set_xticks(at, [count or "none" for count in errors.index])
        plot.set(xlabel="Gold labels", ylabel="Mean error (%), lower is better")
        plot.set_title(title, loc="left", fontsize=11)
        plot.margins(y=0.1)
        plot.grid(axis="y", alpha=0.3)
        plot.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=130, metadata={"Software": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of sets")
    parser.add_argument("peers", type=Path, help="the peers' results on them")
    parser.add_argument("--labels", type=int, nargs="+", default=[0, 25, 100, 300])
    parser.add_argument("--others", type=Path, help="what `benchmarks.held_out sets` saved")
    parser.add_argument("--figure", type=Path, help="where to draw the mean errors")
    args = parser.parse_args()

    ours = on_votes(load_sets(args.data), args.labels)
    everyone = pd.concat([pd.read_csv(args.peers).merge(ours[["set", "labels"]]), ours])
    errors = everyone.pivot_table("error", ["labels", "set"], "method")
    show("Mean error / Brier score by number of labels", both(everyone, ["method"]))
    fewest = errors.loc[min(args.labels)]
    each = ours.pivot_table("error", "set", "labels").join(fewest[PEERS]).round(1)
    show(f"{OURS}'s error on each set, and the peers' with the fewest labels", each)
    lead = fewest[PEERS].sub(fewest[OURS], axis=0)
    counts = pd.DataFrame({"ahead": (lead > 0.1).sum(), "behind": (lead < -0.1).sum()})
    show("The number of sets on which it is then ahead or behind", counts)
    show("Where it loses", losses(errors))
    show("Other inputs", both(on_other_inputs(args.data, args.labels), ["set", "method"]))
    if args.figure:
        groups = {f"{len(each)} real sets, used in tuning": everyone}
        if args.others:
            others = pd.read_csv(args.others)
            groups[f"{others['set'].nunique()} other real sets, not tuned on"] = others
        draw(groups, args.figure)


if __name__ == "__main__":
    main()
