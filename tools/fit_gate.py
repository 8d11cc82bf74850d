"""Fit the gate of the estimate from votes, and write it into the package.

It learns from simulated panels and, given a folder of real sets, from cuts of those.
"""

from __future__ import annotations

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import vote_sets
from snorkel_amcl._data.columns import SILENT
from snorkel_amcl._data.design import Cells, Design
from snorkel_amcl._data.distinct import group
from snorkel_amcl._data.evidence import gather_evidence
from snorkel_amcl._data.reader import Reader
from snorkel_amcl._data.scale import Scale
from snorkel_amcl._inputs.classes import Classes
from snorkel_amcl._tasks.classes.panel import Panel
from snorkel_amcl._tasks.classes.stack import GATE, Stack
from tools.gate import Example, fit_gate
from tools.simulate import Case, cut_from, simulated

N_SIMULATED = 12_000
CUTS_PER_STUDY = 200
FOLDS = 5
SETTINGS = {"members": 4, "hidden": 12, "steps": 1500, "ridge": 1e-3}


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
    # The estimate decides the rows with no vote only if it knows the balance.
    truth[rows[:, [SILENT]].toarray().ravel() > 0] *= 0.3 * case.balance_given
    return panel, rows, truth


def example_of(panel: Panel, rows: Any, truth: np.ndarray, rng: np.random.Generator) -> Example:
    stack = Stack.of(panel)
    tables = map(panel.rows.cells.table, [*stack.models, *stack.terms])
    logits = np.array([rows @ table for table in tables])
    scored = truth.any(axis=1)
    return Example.of(stack.figures, stack.margins, logits[:, scored], truth[scored], rng)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="the folder of real sets")
    parser.add_argument(
        "--left-out",
        type=Path,
        help="instead, write to this folder a gate for each study that has not seen it",
    )
    args = parser.parse_args()

    rng, examples = np.random.default_rng(2), defaultdict(list)
    for study, case in cases(vote_sets(args.data) if args.data else {}):
        panel, rows, truth = read(case)
        if panel.meaningful.any():
            examples[study].append(example_of(panel, rows, truth, rng))

    def without(studies: list[str]) -> list[Example]:
        return [each for study, own in examples.items() if study not in studies for each in own]

    if not args.left_out:
        fit_gate(without([]), **SETTINGS).save(GATE)
        return
    args.left_out.mkdir(parents=True, exist_ok=True)
    studies = sorted(study for study in examples if study)
    for fold in range(FOLDS):
        gate = fit_gate(without(studies[fold::FOLDS]), **SETTINGS)
        for study in studies[fold::FOLDS]:
            gate.save(args.left_out / f"{study}.json")


if __name__ == "__main__":
    main()
