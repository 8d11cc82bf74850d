"""What the scripts `tools/fit_TASK.py` share: their examples, their check, and a small search."""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import show
from snorkel_amcl._data.design import Cells, Design
from snorkel_amcl._data.evidence import gather_evidence
from snorkel_amcl._data.layout import Scale
from snorkel_amcl._estimate.gate import Gate
from snorkel_amcl._inputs.classes import Classes

Coefficients = dict[str, float]

FOLDS = 4
LEAST_GAIN = 1e-4  # In a search's loss. A smaller one is noise.


@dataclass(frozen=True, eq=False)
class Problem:
    """A data set whose true labels are all known."""

    votes: np.ndarray
    gold: np.ndarray
    n_classes: int = 2
    features: Any = None
    ordinal: bool = False
    study: str = ""  # Real sets that share rows or sources have one. Simulated sets have none.


def log_uniform(rng: np.random.Generator, low: float, high: float) -> int:
    return round(np.exp(rng.uniform(np.log(low), np.log(high))))


def cuts(
    real: Iterable[Problem], cut: Callable[..., Problem], per_study: int, rng: np.random.Generator
) -> Iterator[Problem]:
    """The same number of random cuts of each study, from its sets in turn."""
    studies: dict[str, list[Problem]] = {}
    for problem in real:
        studies.setdefault(problem.study, []).append(problem)
    return (cut(own[at % len(own)], rng) for own in studies.values() for at in range(per_study))


def parser_of(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="of the task's real sets")
    parser.add_argument(
        "--left-out",
        action="store_true",
        help="write nothing, and score each real set with a gate that has not seen its study",
    )
    return parser


def show_left_out(
    title: str,
    real: Mapping[str, Problem],
    examples: list[tuple[str, Any]],
    fit: Callable[[list], Gate],
    score: Callable[[Problem, Gate], dict[str, float]],
    digits: int,
) -> None:
    """Cross-validate the gate by study. Each of the `examples` comes with its study's name."""
    studies, table = sorted({problem.study for problem in real.values()}), {}
    for fold in range(min(FOLDS, len(studies))):
        held = studies[fold::FOLDS]
        gate = fit([example for study, example in examples if study not in held])
        table |= {name: score(each, gate) for name, each in real.items() if each.study in held}
    frame = pd.DataFrame(table).T.sort_index()
    frame.loc["mean"] = frame.mean()
    show(f"{title}, with each set's study left out of the gate's fit", frame.round(digits))


def read(L: Any, problem: Problem) -> tuple[Design, Design]:
    """The distinct rows of `L` as a fit reads them: without their labels, and with them."""
    classes = Classes.given(problem.n_classes, None)
    evidence = gather_evidence(
        classes, L, Y_train=problem.gold, picked="random", scale=Scale.ROOT, ordinal=problem.ordinal
    )
    cells = Cells.of(evidence.layout, evidence.pooled, evidence.labeled)
    return Design.of(evidence.pooled, cells), Design.of(evidence.labeled, cells)


def split(labeled: Design, n_labels: int, rng: np.random.Generator) -> tuple[Design, Design]:
    """A random sample of up to half of the rows, and the others."""
    counts = labeled.weights.astype(int)
    drawn = rng.multivariate_hypergeometric(counts, min(n_labels, counts.sum() // 2))
    sample, rest = (
        replace(labeled, weights=weights).take(np.flatnonzero(weights))
        for weights in (1.0 * drawn, labeled.weights - drawn)
    )
    return sample, rest


def tune(
    loss: Callable[[Coefficients], float], start: Coefficients, factors=(2.0, 1.4)
) -> Coefficients:
    """Coordinate search: multiply or divide each coefficient by each factor, while that helps."""
    best, least = dict(start), loss(start)
    for factor in factors:
        for name in start:
            for step in (factor, 1 / factor):
                before = least
                while (value := loss(trial := best | {name: best[name] * step})) < (
                    least - LEAST_GAIN
                ):
                    best, least = trial, value
                if least < before:
                    break
    return {name: float(f"{value:.2g}") for name, value in best.items()}


def save(coefficients: Coefficients, path: Path) -> None:
    path.write_text(json.dumps(coefficients, indent=2) + "\n", encoding="utf-8")
