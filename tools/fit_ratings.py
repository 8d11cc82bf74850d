"""Fit the gate for ratings, and the spreads of the prior under which gold labels correct it.

python -m tools.fit_ratings FOLDER [--left-out]
"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.common import load_sets
from snorkel_amcl._data.design import Design
from snorkel_amcl._estimate.gate import Gate
from snorkel_amcl._tasks.ratings.gold import SPREADS, SPREADS_FILE, shift_for_labels
from snorkel_amcl._tasks.ratings.model import RatingEstimate
from snorkel_amcl._tasks.ratings.raters import Raters
from snorkel_amcl._tasks.ratings.stack import GATE, Stack
from snorkel_amcl._utils.arrays import softmax
from tools import tuning
from tools.gate import Example, fit_gate
from tools.rating_panels import FAMILIES, cut, rounded_mean, simulate
from tools.tuning import Coefficients, Problem

PANELS_PER_FAMILY, CUTS_PER_STUDY = 150, 60
LABELS = 1, 3, 5, 10, 25, 25, 100
# How much extra it costs to be behind the mean rating, and for labels to do harm.
CAUTION, CAUTION_WITH_LABELS = 4.0, 1.0


def real_sets(folder: Path) -> dict[str, Problem]:
    def study(name: str) -> str:
        return "llm_hanna" if name.startswith("llm_hanna") else name

    return {
        name: Problem(data["L"], data["y"], data["n_classes"], ordinal=True, study=study(name))
        for name, data in load_sets(folder)
    }


class Case:
    """A problem with its models fitted."""

    def __init__(self, problem: Problem) -> None:
        rows, self.labeled = tuning.read(problem.votes, problem)
        self.stack = Stack.of(Raters(rows))

    def examples(self, rng: np.random.Generator) -> list[Example]:
        """Of the stack, and of the shifted stack too if the labels call for one."""
        labeled, stacks = self.labeled, [self.stack]
        if shift := shift_for_labels(labeled, self.stack.models[1], SPREADS):
            stacks.append(self.stack.shifted(shift))
        # The gate's fit looks at every fifth step of a fine scale, which is far quicker.
        stride = 5 if labeled.cells.n_classes > 50 else 1
        nearest = np.rint(labeled.labels / stride).astype(int)
        truth = np.eye(len(self.stack.raters.steps[::stride]))[nearest] * labeled.weights[:, None]
        found = []
        for stack in stacks:
            logits = np.array([labeled.spread(each)[:, ::stride] for each in stack.models])
            figures = list(stack.figures().values())
            found.append(Example.of(figures, stack.margins, logits, truth, rng, units=200))
        return found

    def estimate(self, gate: Gate) -> RatingEstimate:
        weights = self.stack.coefficients(gate) @ self.stack.models
        return RatingEstimate(self.stack, gate, None, None, weights)


def unit(n_steps: int) -> float:
    """The distance that counts as one step of a five-point scale."""
    return max(1, ((n_steps - 1) / 4) ** 0.8)


def loss(logits, baseline, target) -> torch.Tensor:
    """The ranked probability and Brier scores, the distance, and distance beyond the baseline's."""
    weight, probs = target.sum(1, keepdim=True), logits.softmax(1)
    at_most = target.cumsum(1)

    def distance(median_at_most):
        return (at_most + median_at_most * (weight - 2 * at_most)).sum((1, 2))

    below = probs.cumsum(1)
    ranked = (weight * below.square() - 2 * below * at_most).sum((1, 2))
    brier = (target * (probs.square().sum(1, keepdim=True) - 2 * probs)).sum((1, 2))
    # A steep sigmoid is a smooth stand-in for the choice of the median.
    ours = distance(torch.sigmoid(40 * (below - 0.5)))
    behind = torch.relu(ours - distance((1000 * baseline).softmax(1).cumsum(1)) - 0.015)
    return (ranked + ours + CAUTION * behind) / unit(logits.shape[1]) + brier


def fit(examples: list[Example]) -> Gate:
    return fit_gate(examples, loss, hidden=16, steps=1200, ridge=2e-4)


def scores(estimate: RatingEstimate, rows: Design) -> np.ndarray:
    """The median's mean distance from the labels, and the ranked probability score."""
    below, at_most = softmax(estimate.logits(rows)).cumsum(axis=1), rows.gold().cumsum(axis=1)
    return np.array(
        [rows.share @ ((each - at_most) ** 2).sum(axis=1) for each in (below >= 0.5, below)]
    )


def one_slip(labeled: Design, rng: np.random.Generator) -> Design:
    """One gold rating, which is off by half the scale. It should move few predictions."""
    sample, n_steps = tuning.split(labeled, 1, rng)[0], labeled.cells.n_classes
    return replace(sample, labels=(sample.labels + n_steps // 2) % n_steps)


def fit_spreads(problems: list[Problem], gate: Gate, rng: np.random.Generator) -> Coefficients:
    trials = []
    for problem in problems:
        if len(problem.gold) >= 200 and problem.n_classes <= 21:
            case = Case(problem)
            sample, rest = tuning.split(case.labeled, rng.choice(LABELS), rng)
            estimate = case.estimate(gate)
            before = scores(estimate, rest)
            trials.append((estimate, sample, rest, before))
            if not problem.study:
                trials.append((estimate, one_slip(case.labeled, rng), rest, before))

    def change(spreads: Coefficients) -> float:
        changes = np.array(
            [
                (scores(estimate.learn(sample, spreads), rest) - before)
                / unit(rest.cells.n_classes)
                for estimate, sample, rest, before in trials
            ]
        )
        return np.mean(changes.sum(axis=1) + CAUTION_WITH_LABELS * np.maximum(changes[:, 0], 0))

    return tuning.tune(change, SPREADS, factors=[1.5])


def distances(problem: Problem, gate: Gate, draws: int = 10) -> dict[str, float]:
    """Of the rounded mean, and of the estimate with some numbers of labels."""
    case, rng = Case(problem), np.random.default_rng(0)
    estimate = case.estimate(gate)
    found = {"rounded mean": np.abs(rounded_mean(problem.votes) - problem.gold).mean()}
    found["0 labels"] = scores(estimate, case.labeled)[0]
    for count in (5, 25, 100):
        halves = [tuning.split(case.labeled, count, rng) for _ in range(draws)]
        each = [scores(estimate.learn(sample), rest)[0] for sample, rest in halves]
        found[f"{count} labels"] = np.mean(each)
    return found


def main() -> None:
    args, rng = tuning.parser_of(__doc__).parse_args(), np.random.default_rng(0)
    real = real_sets(args.folder)
    problems = [simulate(family, rng) for family in FAMILIES * PANELS_PER_FAMILY]
    problems += tuning.cuts(real.values(), cut, CUTS_PER_STUDY, rng)
    examples = [(each.study, example) for each in problems for example in Case(each).examples(rng)]
    if args.left_out:
        tuning.show_left_out("Mean distance", real, examples, fit, distances, digits=3)
        return
    gate = fit([example for _, example in examples])
    gate.save(GATE)
    some = [each for at, each in enumerate(problems) if each.study or at % 5 == 0]
    tuning.save(fit_spreads(some, gate, rng), SPREADS_FILE)


if __name__ == "__main__":
    main()
