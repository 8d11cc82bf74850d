"""Fit the gate for features, and the coefficients with which gold labels correct it.

python -m tools.fit_features FOLDER [--left-out]
"""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch

from benchmarks.common import measure
from benchmarks.features import feature_sets
from snorkel_amcl import Sources
from snorkel_amcl._data.design import Design
from snorkel_amcl._estimate.gate import Gate
from snorkel_amcl._tasks.choice import fit_estimate
from snorkel_amcl._tasks.features.gold import COEFFICIENTS, COEFFICIENTS_FILE
from snorkel_amcl._tasks.features.model import FeatureEstimate, stack_of
from snorkel_amcl._tasks.features.space import Space
from snorkel_amcl._tasks.features.stack import GATE
from snorkel_amcl._utils.arrays import softmax
from tools import tuning
from tools.feature_panels import FAMILIES, cut, simulate
from tools.gate import Example, fit_gate
from tools.tuning import Coefficients, Problem

PANELS_PER_FAMILY, CUTS_PER_STUDY = 120, 50
# Families in which the features can do harm count twice.
HARD = ["a rare class that the votes overstate", "a shared cue", "blurred copies of the votes"]
LABELS = 1, 10, 25, 25, 100, 300
CAUTION, CAUTION_WITH_LABELS = 4.0, 3.0  # How much extra it costs to be behind the votes alone.


def real_sets(folder: Path) -> dict[str, Problem]:
    """Each set with each kind of features."""
    return {
        f"{name}, {kind}": Problem(L, gold, n_classes, X, study=name.removeprefix("llm_"))
        for name, kind, L, X, gold, n_classes in feature_sets(folder)
    }


class Case:
    """A problem with its models fitted."""

    def __init__(self, problem: Problem, balance_known: bool = False) -> None:
        L, n_classes = Sources(problem.votes, features=problem.features), problem.n_classes
        self.rows, self.labeled = tuning.read(L, problem)
        counts = np.bincount(problem.gold, minlength=n_classes) + 0.5
        self.balance = counts / counts.sum() if balance_known else None
        self.votes = fit_estimate(self.rows.without_features(), self.balance)
        self.space = Space.of(self.rows)
        self.stack = stack_of(self.rows, self.space, self.votes, self.balance)

    def example(self, rng: np.random.Generator) -> Example:
        stack, labeled, seen = self.stack, self.labeled, self.space.on(self.labeled)
        models = [
            labeled.spread(each.weights)
            + seen.times(each.evidence.slopes)
            + each.evidence.intercept
            for each in stack.models
        ]
        figures, truth = list(stack.figures().values()), labeled.gold() * labeled.weights[:, None]
        return Example.of(figures, stack.margins, np.array(models), truth, rng, units=400)

    def estimate(self, gate: Gate) -> FeatureEstimate:
        model = self.stack and self.stack.blend(gate)
        return FeatureEstimate.of(self.rows, self.space, self.votes, self.balance, model)


def examples_of(problems: Iterable[Problem], rng: np.random.Generator) -> list[tuple[str, Example]]:
    """Of the problems in which the features pass the test against chance, with their studies."""
    usable = (each for each in problems if (each.votes >= 0).any())
    cases = ((each.study, Case(each, balance_known=rng.random() < 0.15)) for each in usable)
    return [(study, case.example(rng)) for study, case in cases if case.stack]


def loss(logits, baseline, target) -> torch.Tensor:
    """For each example: the Brier score, the error, and error beyond that of the votes alone."""
    probs = logits.softmax(1)
    brier = (target * (probs.square().sum(1, keepdim=True) - 2 * probs)).sum((1, 2))
    # On rows with no vote even slight logits decide, so the stand-in for the choice is sharp.
    error = -(target * (40 * logits).softmax(1)).sum((1, 2))
    baseline_error = -(target * (1000 * baseline).softmax(1)).sum((1, 2))
    return 0.5 * brier + 2 * error + CAUTION * torch.relu(error - baseline_error - 0.01)


def fit(examples: list[Example]) -> Gate:
    return fit_gate(examples, loss, members=6, hidden=16, steps=2000, ridge=1e-4)


def scores(estimate, rows: Design) -> np.ndarray:
    """The error in percent, and the Brier score times 100."""
    at = np.arange(len(rows)).repeat(rows.weights.astype(int))
    found = measure(softmax(estimate.logits(rows))[at], rows.labels[at])
    return np.array([found["error"], 100 * found["brier"]])


def fit_coefficients(problems: list[Problem], gate: Gate) -> Coefficients:
    rng, trials = np.random.default_rng(0), []
    for problem in problems:
        case = Case(problem)
        sample, rest = tuning.split(case.labeled, rng.choice(LABELS), rng)
        trials.append((case.estimate(gate), sample, rest, scores(case.votes.learn(sample), rest)))

    def change(coefficients: Coefficients) -> float:
        changes = np.array(
            [
                scores(estimate.learn(sample, coefficients), rest) - alone
                for estimate, sample, rest, alone in trials
            ]
        )
        return (
            np.mean(changes @ [1, 0.5] + CAUTION_WITH_LABELS * np.maximum(changes[:, 0], 0)) / 100
        )

    return tuning.tune(change, COEFFICIENTS, factors=[1.5])


def errors(problem: Problem, gate: Gate, counts=(25, 100, 300), draws: int = 3) -> dict:
    """Of the votes alone and with the features, by the number of labels."""
    case, rng = Case(problem), np.random.default_rng(0)
    even = np.full(problem.n_classes, 1 / problem.n_classes)
    found = {}
    for count in (0, *counts):
        halves = [tuning.split(case.labeled, count, rng) for _ in range(draws if count else 1)]
        for name, estimate in ("votes", case.votes), ("features", case.estimate(gate)):
            found[f"{name}, {count}"] = np.mean(
                [
                    scores(
                        estimate.learn(sample) if count else estimate.with_silent_prior(even), rest
                    )[0]
                    for sample, rest in halves
                ]
            )
    return found


def main() -> None:
    args, rng = tuning.parser_of(__doc__).parse_args(), np.random.default_rng(0)
    real = real_sets(args.folder)
    examples = examples_of(
        (simulate(family, rng) for family in (FAMILIES + HARD) * PANELS_PER_FAMILY), rng
    )
    examples += examples_of(tuning.cuts(real.values(), cut, CUTS_PER_STUDY, rng), rng)
    if args.left_out:
        tuning.show_left_out("Error in percent", real, examples, fit, errors, digits=1)
        return
    gate = fit([example for _, example in examples])
    gate.save(GATE)
    problems = [simulate(family, rng) for family in (FAMILIES + HARD) * 7]
    problems += tuning.cuts(real.values(), cut, 3, rng)
    tuning.save(fit_coefficients(problems, gate), COEFFICIENTS_FILE)


if __name__ == "__main__":
    main()
