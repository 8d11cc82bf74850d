"""Fit the gate for features, and the coefficients with which gold labels correct it.

    python -m tools.fit_features FOLDER [--left-out]

FOLDER holds the real sets. With --left-out nothing is written. The gate is then fitted without
each study in turn, and that study's errors are printed.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from benchmarks.common import measure, show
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
from tools.feature_panels import FAMILIES, Problem, cut, simulate
from tools.gate import Example, fit_gate
from tools.tuning import Coefficients, read, save, split, tune

PANELS_PER_FAMILY, CUTS_PER_STUDY = 120, 60
LABELS = 10, 25, 25, 100, 300
CAUTION = 3.0  # How much extra it costs to be behind the votes alone.


class Case:
    def __init__(self, problem: Problem, balance_known: bool = False) -> None:
        L, n_classes = Sources(problem.votes, features=problem.features), problem.n_classes
        self.rows, self.labeled = read(L, problem.gold, n_classes, problem.ordinal)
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
        logits = np.array(models + [labeled.spread(term) for term in stack.terms])
        figures, truth = list(stack.figures().values()), labeled.gold() * labeled.weights[:, None]
        return Example.of(figures, stack.margins, logits, truth, rng, units=400)

    def estimate(self, gate: Gate) -> FeatureEstimate:
        model = self.stack and self.stack.blend(gate)
        return FeatureEstimate.of(self.rows, self.space, self.votes, self.balance, model)


def examples_of(problems, rng: np.random.Generator) -> list[Example]:
    """Of the problems in which the features pass the test against chance."""
    usable = (each for each in problems if (each.votes >= 0).any())
    cases = (Case(each, balance_known=rng.random() < 0.15) for each in usable)
    return [case.example(rng) for case in cases if case.stack]


def error_loss(logits, baseline, target) -> torch.Tensor:
    """For each example: the Brier score, the error, and error beyond that of the votes alone."""
    probs = logits.softmax(1)
    brier = (target * (probs.square().sum(1, keepdim=True) - 2 * probs)).sum((1, 2))
    # On rows with no vote even slight logits decide, so the stand-in for the choice is sharp.
    error = -(target * (40 * logits).softmax(1)).sum((1, 2))
    baseline_error = -(target * (1000 * baseline).softmax(1)).sum((1, 2))
    return 0.5 * brier + 2 * error + CAUTION * torch.relu(error - baseline_error - 0.01)


def scores(estimate, rows: Design) -> np.ndarray:
    """The error in percent, and the Brier score times 100."""
    at = np.arange(len(rows)).repeat(rows.weights.astype(int))
    found = measure(softmax(estimate.logits(rows))[at], rows.labels[at])
    return np.array([found["error"], 100 * found["brier"]])


def fit_coefficients(problems: list[Problem], gate: Gate) -> Coefficients:
    rng, trials = np.random.default_rng(0), []
    for problem in problems:
        case, count = Case(problem), min(rng.choice(LABELS), len(problem.gold) // 2)
        sample, rest = split(case.labeled, count, rng)
        trials.append((case.estimate(gate), sample, rest, scores(case.votes.learn(sample), rest)))

    def loss(coefficients: Coefficients) -> float:
        changes = np.array(
            [
                scores(estimate.learn(sample, coefficients), rest) - alone
                for estimate, sample, rest, alone in trials
            ]
        )
        return np.mean(changes @ [1, 0.5] + CAUTION * np.maximum(changes[:, 0], 0)) / 100

    return tune(loss, COEFFICIENTS, factors=[1.5])


def errors(problem: Problem, gate: Gate, counts=(25, 100, 300), draws: int = 3) -> dict:
    """Of the votes alone and with the features, by the number of labels."""
    case, rng = Case(problem), np.random.default_rng(0)
    even = np.full(problem.n_classes, 1 / problem.n_classes)
    found = {}
    for count in (0, *counts):
        size = min(count, len(problem.gold) // 2)
        halves = [split(case.labeled, size, rng) for _ in range(draws if count else 1)]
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


def study_of(name: str) -> str:
    return name.split()[0].removeprefix("llm_")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--left-out", action="store_true")
    args, rng = parser.parse_args(), np.random.default_rng(0)

    real = {f"{name} {kind}": Problem(*rest) for name, kind, *rest in feature_sets(args.data)}
    examples = {"": examples_of((simulate(n, rng) for n in FAMILIES * PANELS_PER_FAMILY), rng)}
    for study in sorted(set(map(study_of, real))):
        own = [problem for name, problem in real.items() if study_of(name) == study]
        cuts = (cut(own[at % len(own)], rng) for at in range(CUTS_PER_STUDY))
        examples[study] = examples_of(cuts, rng)

    def gate_without(left_out: str | None) -> Gate:
        return fit_gate(
            [each for study, own in examples.items() if study != left_out for each in own]
        )

    if args.left_out:
        gates = {study: gate_without(study) for study in examples if study}
        table = {name: errors(real[name], gates[study_of(name)]) for name in real}
        show("Error in percent, with each study left out", pd.DataFrame(table).T.round(1))
    else:
        gate = gate_without(None)
        gate.save(GATE)
        problems = [simulate(name, rng) for name in FAMILIES * 6]
        problems += [cut(problem, rng) for problem in real.values()]
        save(fit_coefficients(problems, gate), COEFFICIENTS_FILE)


if __name__ == "__main__":
    main()
