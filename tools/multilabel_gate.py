"""Fit the gate for several labels, and score it on studies that each fit leaves out.

    python -m tools.multilabel_gate MULTILABEL_FOLDER CLASS_FOLDER ...

The first folder holds real sets with several labels, and the others real sets of classes.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from benchmarks.common import load_sets, show
from snorkel_amcl._tasks.multilabel.answers import Answers
from snorkel_amcl._tasks.multilabel.estimate import GATE, Estimate
from snorkel_amcl._tasks.multilabel.predictor import sigmoid
from tools.gate import Example, fit_gate
from tools.multilabel_panels import FAMILIES, chosen, cut, folded, micro_f1, plain_vote, simulate

CELLS = 640  # Of each example, in the loss.
CAUTION = 2.0  # How much extra it costs to fall behind the plain vote on an example.
RIDGE = 2e-4


def example_of(data: dict, rng: np.random.Generator) -> Example:
    """A sample of the cells, which favours those that have the label or a yes.

    A label has one logit, so the place of the other class's holds the plain vote's choice.
    """
    estimate = Estimate(answers := Answers.of_codes(data["L"] + 1))
    first = sigmoid(estimate.first.logits(answers))
    n_parts = len(estimate.stack.margins) + 1
    parts = [estimate.predictor(one).logits(answers, first).ravel() for one in np.eye(n_parts)]
    truth, vote = data["y"].ravel(), plain_vote(data["L"]).ravel()
    interest = truth + np.sqrt(vote) + 0.2 * truth.mean() + 1e-3
    points = (np.arange(CELLS) + rng.random()) / CELLS * interest.sum()
    order = np.lexsort((parts[4], truth))
    cells = order[np.searchsorted(interest[order].cumsum(), points)]
    logits = np.stack(
        [np.tile(chosen(vote[cells]), (n_parts, 1)), np.array(parts)[:, cells]], axis=1
    )
    target = np.stack([1 - truth[cells], truth[cells]]) / interest[cells]
    arrays = estimate.figures(), estimate.stack.margins, logits, target / target.sum()
    return Example(*(array.astype(np.float32) for array in arrays))


def loss(logits, baseline, target) -> torch.Tensor:
    """The Brier score and some log loss for each true label, less F1, and F1 lost to the vote."""
    logits, absent, present = logits[:, 1], target[:, 0], target[:, 1]
    probs, n_true = logits.sigmoid(), present.sum(1) + 1e-3

    def f1(yes):
        return 2 * (yes * present).sum(1) / ((yes * (absent + present)).sum(1) + n_true)

    brier = (present * (1 - probs) ** 2 + absent * probs**2).sum(1) / n_true
    log_loss = -(present * (probs + 1e-4).log() + absent * (1 - probs + 1e-4).log()).sum(1) / n_true
    ours, plain = f1((8 * logits).sigmoid()), f1(baseline[:, 0])
    return 0.4 * brier + 0.04 * log_loss - ours + CAUTION * torch.relu(plain - ours - 0.005)


def drawn(
    several: Path, classes: list[Path], rng, per_family=80, per_set=80, per_study=24
) -> Iterator[tuple[str, dict]]:
    """Data sets, each with its family or study."""
    for family in FAMILIES:
        yield from ((family, simulate(family, rng)) for _ in range(per_family))
    for name, data in load_sets(several):
        yield from ((name, cut(data, rng)) for _ in range(per_set))
    studies: dict[str, list] = {}
    for name, data in (each for folder in classes for each in load_sets(folder)):
        if data["L"].shape[1] <= 200 and data["n_classes"] <= 12:
            studies.setdefault(str(data.get("study", name)), []).append(data)
    for study, sets in studies.items():
        yield from ((study, folded(sets[at % len(sets)], rng)) for at in range(per_study))


def scores(gate, example: Example) -> dict[str, float]:
    absent, present = example.target
    blend = gate.coefficients(example.figures, example.margins) @ example.logits[:, 1]
    found = {"vote": example.logits[0, 0], "blend": chosen(sigmoid(blend))}
    return {
        name: 200 * yes @ present / (yes @ (absent + present) + present.sum())
        for name, yes in found.items()
    }


def left_out(examples: list[tuple[str, Example]], several: Path) -> None:
    """One fold for each real set. It also leaves out its share of the families and studies."""
    real, groups = dict(load_sets(several)), list(dict.fromkeys(name for name, _ in examples))
    others, records = [name for name in groups if name not in real], []
    for fold, (name, data) in enumerate(real.items()):
        held = {name, *others[fold :: len(real)]}
        gate = fit_gate(
            [example for group, example in examples if group not in held], loss, ridge=RIDGE
        )
        records += [{"set": group} | scores(gate, one) for group, one in examples if group in held]
        answers = Answers.of_codes(data["L"] + 1)
        blend = Estimate(answers).blended(gate).probabilities(answers)
        whole = {"vote": plain_vote(data["L"]), "blend": blend}
        records.append(
            {"set": f"{name}, whole"} | {k: micro_f1(p, data["y"]) for k, p in whole.items()}
        )
    table = pd.DataFrame(records).groupby("set").mean()
    table["gain"] = table["blend"] - table["vote"]
    show("Micro F1, with each line's data left out of the fit", table.sort_values("gain").round(1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("several", type=Path)
    parser.add_argument("classes", type=Path, nargs="*")
    args, rng = parser.parse_args(), np.random.default_rng(0)
    sets = drawn(args.several, args.classes, rng)
    examples = [(name, example_of(data, rng)) for name, data in sets if data["y"].any()]
    fit_gate([example for _, example in examples], loss, ridge=RIDGE).save(GATE)
    left_out(examples, args.several)


if __name__ == "__main__":
    main()
