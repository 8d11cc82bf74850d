"""Fit the gate of the estimate from votes, and write it into the package.

It learns from simulated panels and, given a folder of real sets, from cuts of those.
"""

from __future__ import annotations

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.common import load_set, load_sets, vote_sets
from snorkel_amcl._data.columns import SILENT
from snorkel_amcl._data.design import Cells, Design
from snorkel_amcl._data.distinct import group
from snorkel_amcl._data.evidence import gather_evidence
from snorkel_amcl._data.layout import Scale
from snorkel_amcl._data.reader import Reader
from snorkel_amcl._estimate.gate import Gate
from snorkel_amcl._inputs.classes import Classes
from snorkel_amcl._tasks.classes.panel import Panel
from snorkel_amcl._tasks.classes.stack import GATE, Stack
from tools.gate import Example, fit_gate
from tools.simulate import Case, cut_from, simulated

N_SIMULATED = 16_000
CUTS_PER_STUDY = 160
REAL_WEIGHT = 2  # How many simulated examples a cut of a real set counts for.
JITTER = 0.55  # Of the figures of those cuts.
CAUTION = 20.0  # How much extra it costs to err more than majority vote on an example.
SETTINGS = {"members": 8, "hidden": 32, "steps": 2400, "ridge": 1e-4}
FOLDS = 5

Examples = dict[str | None, list[Example]]  # By study, which is None for the simulated ones.

# Sets of the other tasks whose votes are in no vote set. Ratings are read as plain classes.
TASK_SETS = ["features/crowd_labelme", "features/lf_banking77", "ordinal/crowd_adult"]
TASK_SETS += ["ordinal/crowd_trec", "ordinal/llm_coherence", "ordinal/llm_trec"]


def task_sets(folder: Path) -> dict[str, dict[str, Any]]:
    """`TASK_SETS`, and the multi-label sets with each label of a row as a binary row."""
    sets = {name: load_set(folder / f"{name}.npz") for name in TASK_SETS}
    for name, data in load_sets(folder / "multilabel"):
        votes = data["L"].transpose(0, 2, 1).reshape(data["y"].size, -1)
        sets[name] = data | {"L": votes, "y": data["y"].ravel(), "n_classes": 2}
    for name, data in load_sets(folder / "tags"):
        # Tags 2t - 1 and 2t are of type t. Only a crowd says O; a rule that does not fire abstains.
        types, gold = (data["L"] + 1) // 2, (data["y"] + 1) // 2
        votes = np.where(data["L"] >= (0 if (data["L"] < 0).any() else 1), types, -1)
        found = (types > 0).any(axis=1) & ((gold > 0) | (votes == 0).any())
        if gold.max() > 1:
            shift = gold[found].min()
            votes, gold = np.maximum(votes[found] - shift, -1), gold[found] - shift
            sets[name] = data | {"L": votes, "y": gold, "n_classes": int(gold.max()) + 1}
    return sets


def cases(sets: dict[str, dict[str, Any]]) -> Iterator[tuple[str | None, Case]]:
    """Each case with its study, which is None if it is simulated."""
    for number in range(N_SIMULATED):
        yield None, simulated(np.random.default_rng([0, number]))
    studies = defaultdict(list)
    for data in sets.values():
        studies[data["study"]].append(data)
    rng = np.random.default_rng(1)
    for study, members in studies.items():
        for number in range(CUTS_PER_STUDY):
            yield study, cut_from(rng, members[number % len(members)])


def read(case: Case) -> tuple[Panel, Any, np.ndarray]:
    """The case as a fit sees it, its distinct rows, and how many of those are in each class."""
    k = case.truth.shape[1]
    evidence = gather_evidence(Classes(k), case.sources, scale=Scale.ROOT)
    cells = Cells.of(evidence.layout, evidence.pooled, evidence.labeled)
    panel = Panel(Design.of(evidence.pooled, cells), case.shares if case.balance_given else None)
    block = Reader(case.sources, evidence.layout).read()
    first, position = group(block.keys())
    rows = block.matrix()[first][:, cells.columns]
    truth = np.column_stack([np.bincount(position, column) for column in case.truth.T])
    # The estimate decides the rows with no vote only if it knows the balance. They are often most
    # of the rows, and matter less, so they get at most a quarter of the weight.
    silent = rows[:, [SILENT]].toarray().ravel() > 0
    if truth[silent].any():
        truth[silent] *= case.balance_given * min(truth[~silent].sum() / truth[silent].sum() / 3, 1)
    return panel, rows, truth


def example_of(panel: Panel, rows: Any, truth: np.ndarray, rng: np.random.Generator) -> Example:
    stack = Stack.of(panel)
    tables = map(panel.rows.cells.table, [*stack.models, *stack.terms])
    logits = np.array([rows @ table for table in tables])
    scored = truth.any(axis=1)
    return Example.of(stack.figures, stack.margins, logits[:, scored], truth[scored], rng)


def vote_loss(logits: torch.Tensor, baseline: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    """For each example: the distance from the truth, the error, and error beyond the majority's.

    The squared distance is the Brier score less the truth's own. Its root is added so that a model
    which fits the votes is followed closely, and not only roughly.
    """
    weight = target.sum(1, keepdim=True)
    squared = (weight * (logits.softmax(1) - target / weight).square()).sum((1, 2))
    # A sharp softmax is a smooth stand-in for the best class. As that does not depend on the size
    # of the logits, the gradient must not either: it would reward being too sure.
    size = (
        (weight * logits.square().mean(1, keepdim=True)).sum((1, 2), keepdim=True) + 1e-4
    ).sqrt()
    chosen = (12 * size.detach().clamp(min=1) * logits / size).softmax(1)
    right = (target * chosen).sum((1, 2))
    # A row on which the majority ties counts for less, since the tie must be broken somehow.
    best = baseline >= baseline.amax(1, keepdim=True) - 1e-4
    n_tied = best.sum(1, keepdim=True)
    behind = (target * (best / n_tied - chosen) / n_tied).sum((1, 2))
    return 1.5 * squared + (squared + 1e-4).sqrt() - right + CAUTION * torch.relu(behind - 0.01)


def examples_by_study(sets: dict[str, dict[str, Any]]) -> Examples:
    rng, examples = np.random.default_rng(2), defaultdict(list)
    for study, case in cases(sets):
        panel, rows, truth = read(case)
        if panel.meaningful.any():
            examples[study].append(example_of(panel, rows, truth, rng))
    return examples


def fit_without(examples: Examples, left_out: list[str]) -> Gate:
    studies = [study for study in examples if study and study not in left_out]
    cuts = [replace(each, jitter=JITTER) for study in studies for each in examples[study]]
    return fit_gate(examples[None] + REAL_WEIGHT * cuts, vote_loss, **SETTINGS)


def fit_left_out(examples: Examples, folder: Path) -> None:
    """Write a gate for each study. A fifth of the studies are left out at a time."""
    folder.mkdir(parents=True, exist_ok=True)
    studies = [study for study in examples if study]
    for fold in range(FOLDS):
        gate = fit_without(examples, studies[fold::FOLDS])
        for study in studies[fold::FOLDS]:
            gate.save(folder / f"{study}.json")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="the folder of real vote sets")
    parser.add_argument("--tasks", type=Path, help="the folder of the other tasks' sets")
    parser.add_argument(
        "--left-out", type=Path, help="also write here, for each study, a gate that has not seen it"
    )
    args = parser.parse_args()

    sets = vote_sets(args.data) if args.data else {}
    sets |= task_sets(args.tasks) if args.tasks else {}
    examples = examples_by_study(sets)
    fit_without(examples, []).save(GATE)
    if args.left_out:
        fit_left_out(examples, args.left_out)


if __name__ == "__main__":
    main()
