"""Fit the gate for ratings, and the spreads of the prior under which gold labels correct it.

    python -m tools.fit_ratings FOLDER [--left-out]

FOLDER holds the real sets. With --left-out nothing is written. The gate is then fitted without
each study in turn, and that study's distances are printed. The spreads are fitted on them all.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from benchmarks.common import load_sets, show
from snorkel_amcl._data.design import Design
from snorkel_amcl._estimate.gate import Gate
from snorkel_amcl._tasks.ratings.gold import SPREADS, SPREADS_FILE, shift_for_labels
from snorkel_amcl._tasks.ratings.model import RatingEstimate
from snorkel_amcl._tasks.ratings.raters import Raters
from snorkel_amcl._tasks.ratings.stack import GATE, Stack
from snorkel_amcl._utils.arrays import softmax
from tools.gate import Example, fit_gate
from tools.rating_panels import FAMILIES, Ratings, cut, simulate
from tools.tuning import Coefficients, read, save, split, tune

PANELS_PER_FAMILY, CUTS_PER_STUDY = 160, 70
LABELS = 1, 3, 5, 10, 25, 25, 100
CAUTION = 3.0  # How much extra it costs to be behind the mean rating, or behind no labels.


class Case:
    def __init__(self, ratings: Ratings) -> None:
        rows, self.labeled = read(ratings.votes, ratings.gold, ratings.n_steps, ordinal=True)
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
            logits = np.array([labeled.spread(each)[:, ::stride] for each in stack.with_terms])
            found.append(
                Example.of(
                    list(stack.figures.values()), stack.margins, logits, truth, rng, units=256
                )
            )
        return found

    def estimate(self, gate: Gate) -> RatingEstimate:
        weights = self.stack.coefficients(gate) @ self.stack.with_terms
        return RatingEstimate(self.stack, gate, None, None, weights)


def unit(n_steps: int) -> float:
    """The distance that counts as one step of a five-point scale."""
    return max(1, ((n_steps - 1) / 4) ** 0.8)


def distance_loss(logits, baseline, target) -> torch.Tensor:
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


def scores(estimate: RatingEstimate, rows: Design) -> np.ndarray:
    """The median's mean distance from the labels, and the ranked probability score."""
    below, at_most = softmax(estimate.logits(rows)).cumsum(axis=1), rows.gold().cumsum(axis=1)
    return np.array(
        [rows.share @ ((each - at_most) ** 2).sum(axis=1) for each in (below >= 0.5, below)]
    )


def fit_spreads(cases: list[Case], gate: Gate) -> Coefficients:
    rng, trials = np.random.default_rng(0), []
    for case in cases:
        if case.labeled.weights.sum() >= 200 and len(case.stack.raters.steps) <= 21:
            estimate, (sample, rest) = (
                case.estimate(gate),
                split(case.labeled, rng.choice(LABELS), rng),
            )
            trials.append((estimate, sample, rest, scores(estimate, rest)))

    def loss(spreads: Coefficients) -> float:
        changes = np.array(
            [
                (scores(estimate.learn(sample, spreads), rest) - before)
                / unit(rest.cells.n_classes)
                for estimate, sample, rest, before in trials
            ]
        )
        return np.mean(changes.sum(axis=1) + CAUTION * np.maximum(changes[:, 0], 0))

    return tune(loss, SPREADS)


def distances(ratings: Ratings, gate: Gate, spreads: Coefficients, draws: int) -> dict[str, float]:
    """Of the rounded mean, and of the estimate with some numbers of labels."""
    case, rng = Case(ratings), np.random.default_rng(0)
    estimate = case.estimate(gate)
    found = {"rounded mean": np.abs(ratings.rounded_mean() - ratings.gold).mean()}
    found["0 labels"] = scores(estimate, case.labeled)[0]
    for count in (5, 25, 100):
        halves = [
            split(case.labeled, min(count, len(ratings.gold) // 2), rng) for _ in range(draws)
        ]
        each = [scores(estimate.learn(sample, spreads), rest)[0] for sample, rest in halves]
        found[f"{count} labels"] = np.mean(each)
    return found


def study_of(name: str) -> str:
    return "llm_hanna" if name.startswith("llm_hanna") else name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--left-out", action="store_true")
    args, rng = parser.parse_args(), np.random.default_rng(0)

    real = {name: Ratings(d["L"], d["y"], d["n_classes"]) for name, d in load_sets(args.data)}
    cases = {"": [Case(simulate(name, rng)) for name in FAMILIES * PANELS_PER_FAMILY]}
    for study in sorted(set(map(study_of, real))):
        own = [ratings for name, ratings in real.items() if study_of(name) == study]
        cases[study] = [Case(cut(own[at % len(own)], rng)) for at in range(CUTS_PER_STUDY)]
    examples = {
        study: [each for case in own for each in case.examples(rng)] for study, own in cases.items()
    }

    def gate_without(left_out: str | None) -> Gate:
        kept = [each for study, own in examples.items() if study != left_out for each in own]
        return fit_gate(kept, distance_loss, hidden=16, steps=1200, ridge=5e-4)

    gate = gate_without(None)
    cuts = [case for study, own in cases.items() if study for case in own[:35]]
    spreads = fit_spreads(cases[""][: 24 * len(FAMILIES)] + cuts, gate)
    if args.left_out:
        gates = {study: gate_without(study) for study in cases if study}
        table = {n: distances(real[n], gates[study_of(n)], spreads, 10) for n in real}
        show("Each study left out of the fit", pd.DataFrame(table).T.round(3))
    else:
        gate.save(GATE)
        save(spreads, SPREADS_FILE)


if __name__ == "__main__":
    main()
