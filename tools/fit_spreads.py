"""Fit the spreads of the prior under which gold labels move the estimate from votes.

Each step labels random rows of a few cases, corrects their estimates, and lowers the Brier score on
their other rows. Its gradient comes from implicit differentiation of the posterior mode.
"""

from __future__ import annotations

import argparse
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import expit

from benchmarks.common import vote_sets
from snorkel_amcl import Sources
from snorkel_amcl._data.design import Design
from snorkel_amcl._estimate.correction import correct_rows
from snorkel_amcl._estimate.directions import OnCells
from snorkel_amcl._inputs.picked import Picked
from snorkel_amcl._tasks.classes import stack
from snorkel_amcl._tasks.classes.gold import LABELS, SPREADS, Prior
from snorkel_amcl._tasks.classes.model import fit_votes
from snorkel_amcl._utils.arrays import brier_losses, softmax
from tools.fit_gate import read
from tools.simulate import Case, cut_from, simulated

N_SIMULATED, N_MIXED, CUTS_PER_STUDY = 600, 400, 24
STEPS, BATCH, RATE = 800, 60, 0.06
START = defaultdict(lambda: 0.25, {"class of silent rows": 1.0})  # Spreads before the fit.
RIDGE = 3e-5  # On the coefficients of the figures.
CAUTION = 1.0  # How much extra it costs where the labels make the score worse.
SLIPS = 0.2  # In this share of the trials, the labeler gets one row wrong.
N_SCORED = 400

Coefficients = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Example:
    prior: Prior
    weights: np.ndarray  # The label-free estimate's.
    rows: Design  # A line for each row of the case, with a label that is drawn from its truth.

    @classmethod
    def of(cls, case: Case, rng: np.random.Generator) -> Example:
        # `read` keeps rows with no vote only for a known balance, which the fit is not told.
        panel, distinct, truth = read(replace(case, balance_given=True))
        estimate = fit_votes(panel.rows)
        counts = np.diff(np.floor(truth.cumsum() + rng.random()), prepend=0).astype(int)
        at, labels = np.divmod(np.arange(truth.size).repeat(counts), truth.shape[1])
        ones, picked = np.ones(len(at)), np.full(len(at), Picked.RANDOM)
        rows = Design(panel.rows.cells, distinct[at], ones, 0 * ones, labels, picked=picked)
        return cls(Prior.of(panel, estimate.weights, estimate.trust), estimate.weights, rows)

    def trial(self, coefficients: Coefficients, rng: np.random.Generator) -> tuple[float, dict]:
        """The change in the Brier score from some labels, and the loss's gradient by family."""
        n_labels = int(min(np.exp(rng.uniform(*np.log(LABELS))), 0.6 * len(self.rows)))
        order = rng.permutation(len(self.rows))
        labeled, scored = map(self.rows.take, (order[:n_labels], order[n_labels:][:N_SCORED]))
        if rng.random() < SLIPS:
            labeled.labels[0] = (labeled.labels[0] + 1) % labeled.cells.n_classes
        basis = self.prior.basis(n_labels, coefficients)
        on_labeled = OnCells(labeled, basis)
        (point,) = correct_rows(labeled, labeled.spread(self.weights), [on_labeled])
        moved = self.weights + basis @ point
        before, after = (softmax(scored.spread(weights)) for weights in (self.weights, moved))
        change = np.vdot(brier_losses(after) - brier_losses(before), scored.gold()) / len(scored)

        probs = softmax(labeled.spread(moved))
        hessian = LinearOperator(
            (len(point), len(point)),
            lambda step: step + on_labeled.total(through_softmax(probs, on_labeled.times(step))),
            dtype=float,
        )
        slope = through_softmax(after, 2 * (after - scored.gold()) / len(scored))
        adjoint = cg(hessian, OnCells(scored, basis).total(slope), rtol=0.03, maxiter=40)[0]
        by_direction = 2 * point * adjoint * (1 + CAUTION * (change > 0))
        parts = np.split(by_direction, np.cumsum(list(self.prior.widths.values()))[:-1])
        by_family = zip(self.prior.widths, parts, strict=True)
        return change, {name: part.sum() * self.prior.figures(n_labels) for name, part in by_family}


def through_softmax(probs: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Each row of `table` times the Jacobian of its softmax."""
    return probs * (table - (probs * table).sum(axis=1, keepdims=True))


def mixed(rng: np.random.Generator) -> Case:
    """Attributes, often with no signatures, alone or beside votes. Any of them may be useless."""
    k, m = rng.choice([2, 3, 5, 10]), int(np.exp(rng.uniform(1.5, 4.6)))
    gold = rng.integers(k, size=600)

    def scores(n_sources: int, most_skill: float) -> np.ndarray:
        skills = rng.uniform(0, most_skill, (n_sources, 1))
        return skills * np.eye(k)[gold][:, None] + rng.normal(size=(600, n_sources, k))

    effects = rng.choice([0, 0.25, 0.5, 1]) * rng.normal(size=(k, m))
    looks = effects[gold] + rng.normal(size=(600, m)) + rng.normal(0, 0.5, m)
    parts = {"attributes": expit(2 * looks) if rng.random() < 0.5 else looks > 0}
    if rng.random() < 0.5:
        roughness = rng.uniform(1, 8) * (effects.std() + 0.01)  # Experts' signatures fit loosely.
        parts["signatures"] = effects + rng.normal(0, roughness, (k, m)) > 0
    if rng.random() < 0.5:
        parts["votes"] = scores(rng.choice([1, 3, 6]), 3).argmax(axis=2)
    if rng.random() < 0.3:
        parts["soft"] = softmax(rng.uniform(0.5, 3) * scores(1, 4)[:, 0])[:, None]
    return Case(Sources(**parts), np.eye(k)[gold], np.full(k, 1 / k))


def whole(rng: np.random.Generator, data: dict) -> Case:
    """A real set with all its sources and classes, and at most 3,000 rows."""
    rows, k = rng.permutation(len(data["y"]))[:3000], data["n_classes"]
    return Case(data["L"][rows], np.eye(k)[data["y"][rows]], np.full(k, 1 / k))


def gather(folder: Path | None, gates: Path | None) -> dict[str | None, list[Example]]:
    """The examples by study. The simulated ones are under None."""
    rng, examples = np.random.default_rng(0), defaultdict(list)
    cases = [mixed(rng) for _ in range(N_MIXED)]
    while len(cases) < N_MIXED + N_SIMULATED:
        if len((case := simulated(rng)).truth) >= 150:
            cases.append(case)
    examples[None] = [Example.of(case, rng) for case in cases]
    studies = defaultdict(list)
    for data in (vote_sets(folder) if folder else {}).values():
        studies[data["study"]].append(data)
    for study, members in studies.items():
        if gates:
            stack.GATE = gates / f"{study}.json"
        for number in range(CUTS_PER_STUDY):
            data = members[number % len(members)]
            case = cut_from(rng, data) if number >= CUTS_PER_STUDY / 2 else whole(rng, data)
            examples[study].append(Example.of(case, rng))
    return {study: [e for e in own if len(e.rows) >= 40] for study, own in examples.items()}


def fit_spreads(examples: list[Example]) -> Coefficients:
    """Adam with no momentum, and a rate that falls to 0."""
    rng = np.random.default_rng(1)
    names = [name for each in examples for name in each.prior.widths]
    zeros = np.zeros(len(examples[0].prior.figures(1)) - 1)
    coefficients = {name: np.append(np.log(START[name]), zeros) for name in names}
    squares = dict.fromkeys(coefficients, 0.0)
    for step in range(STEPS):
        trials = [
            examples[at].trial(coefficients, rng)[1] for at in rng.choice(len(examples), BATCH)
        ]
        for name, line in coefficients.items():
            gradient = sum(trial.get(name, 0) for trial in trials) / BATCH
            gradient = gradient + RIDGE * np.append(0, line[1:])
            squares[name] = 0.95 * squares[name] + 0.05 * gradient**2
            size = np.sqrt(squares[name] / (1 - 0.95 ** (step + 1))) + 1e-9
            line -= RATE * (1 - step / STEPS) * gradient / size
    return coefficients


def mean_change(examples: list[Example], coefficients: Coefficients) -> float:
    rng = np.random.default_rng(2)
    return float(np.mean([each.trial(coefficients, rng)[0] for each in examples]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="the folder of real sets")
    parser.add_argument("--gates", type=Path, help="the folder of `tools.fit_gate --left-out`")
    parser.add_argument("--check", action="store_true", help="also fit without half the studies")
    args = parser.parse_args()

    examples = gather(args.data, args.gates)
    simulations, studies = examples.pop(None), list(examples.values())
    coefficients = fit_spreads(sum(studies, simulations))
    rounded = {name: line.round(2).tolist() for name, line in coefficients.items()}
    lines = ",\n".join(f'  "{name}": {line}' for name, line in rounded.items())
    SPREADS.write_text(f"{{\n{lines}\n}}\n")
    if args.check:
        left_out, blind = sum(studies[::2], []), fit_spreads(sum(studies[1::2], simulations))
        seen, unseen = (mean_change(left_out, each) for each in (coefficients, blind))
        print(f"Change in Brier score on half the studies: {seen:.4f}; left out, {unseen:.4f}")


if __name__ == "__main__":
    main()
