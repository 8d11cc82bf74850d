"""Fit the gate for several labels, and the spreads of the prior under which gold labels correct it.

python -m tools.fit_multilabel FOLDER --classes CLASS_FOLDER [--left-out]

Few real sets have several labels, so more are made from the real sets of classes in CLASS_FOLDER.
"""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch

from benchmarks.common import load_sets, vote_sets
from snorkel_amcl._estimate.gate import Gate
from snorkel_amcl._inputs.picked import Picked
from snorkel_amcl._tasks.multilabel.answers import Answers
from snorkel_amcl._tasks.multilabel.gold import SPREADS, SPREADS_FILE, corrected
from snorkel_amcl._tasks.multilabel.predictor import LabelPredictor, sigmoid
from snorkel_amcl._tasks.multilabel.stack import GATE, Stack
from tools import tuning
from tools.gate import Example, fit_gate
from tools.multilabel_panels import FAMILIES, chosen, cut, folded, micro_f1, plain_vote, simulate
from tools.tuning import Coefficients, Problem

PANELS_PER_FAMILY, CUTS_PER_STUDY, FOLDED_PER_STUDY = 60, 80, 24
LABELS = 10, 25, 25, 100
CELLS = 640  # Of each example, in the loss.
CAUTION = 3.0  # How much extra it costs to be behind the plain vote.


def real_sets(folder: Path) -> dict[str, Problem]:
    return {name: Problem(data["L"], data["y"], study=name) for name, data in load_sets(folder)}


def class_sets(folder: Path) -> list[Problem]:
    return [
        Problem(data["L"], data["y"], data["n_classes"], study=data["study"])
        for data in vote_sets(folder).values()
        if data["L"].shape[1] <= 200 and data["n_classes"] <= 12
    ]


def example_of(problem: Problem, rng: np.random.Generator) -> Example:
    """A sample of the cells, which favours those that have the label or a yes.

    A label has one logit, so the place of the other class's holds the plain vote's choice.
    """
    stack = Stack(answers := Answers.of_codes(problem.votes + 1))
    first = sigmoid(stack.first.logits(answers))
    n_parts = len(stack.margins) + 1
    parts = [stack.predictor(one).logits(answers, first).ravel() for one in np.eye(n_parts)]
    truth, vote = problem.gold.ravel(), plain_vote(problem.votes).ravel()
    interest = truth + np.sqrt(vote) + 0.2 * truth.mean() + 1e-3
    points = (np.arange(CELLS) + rng.random()) / CELLS * interest.sum()
    order = np.lexsort((first.ravel(), truth))
    cells = order[np.searchsorted(interest[order].cumsum(), points)]
    baseline = np.tile(chosen(vote[cells]), (n_parts, 1))
    logits = np.stack([baseline, np.array(parts)[:, cells]], axis=1)
    target = np.stack([1 - truth[cells], truth[cells]]) / interest[cells]
    arrays = list(stack.figures().values()), stack.margins, logits, target / target.sum()
    return Example(*(np.array(array, np.float32) for array in arrays))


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


def fit(examples: list[Example]) -> Gate:
    return fit_gate(examples, loss, steps=1000, ridge=2e-4)


class Case:
    """A problem with its label-free predictor."""

    def __init__(self, problem: Problem, gate: Gate) -> None:
        self.answers, self.gold = Answers.of_codes(problem.votes + 1), problem.gold
        self.predictor = Stack(self.answers).blended(gate)

    def learn(self, rows: np.ndarray, spreads: Coefficients = SPREADS) -> LabelPredictor:
        picked = np.full(len(rows), Picked.RANDOM)
        return corrected(self.predictor, self.answers[rows], self.gold[rows] + 1, picked, spreads)

    def split(self, n_labels: int, rng: np.random.Generator) -> list[np.ndarray]:
        """A random sample of up to half of the rows, and the others."""
        return np.split(rng.permutation(len(self.gold)), [min(n_labels, len(self.gold) // 2)])


def fit_spreads(problems: list[Problem], gate: Gate, rng: np.random.Generator) -> Coefficients:
    cases = [Case(problem, gate) for problem in problems]
    trials = [(case, *case.split(rng.choice(LABELS), rng)) for case in cases]

    def mean_loss(spreads: Coefficients) -> float:
        """Some of the Brier score for each true label, less F1, as for the gate."""
        losses = []
        for case, sample, rest in trials:
            probs, gold = case.learn(sample, spreads).probabilities(case.answers), case.gold[rest]
            brier = ((probs[rest] - gold) ** 2).sum() / (gold.sum() + 1)
            losses.append(0.4 * brier - micro_f1(probs[rest], gold) / 100)
        return float(np.mean(losses))

    return tuning.tune(mean_loss, SPREADS, factors=[1.5])


def f1_scores(problem: Problem, gate: Gate, draws: int = 10) -> dict[str, float]:
    """Of the plain vote, and of the estimate with some numbers of labeled rows."""
    case, rng, gold = Case(problem, gate), np.random.default_rng(0), problem.gold
    found = {"plain vote": micro_f1(plain_vote(problem.votes), gold)}
    found["0 labels"] = micro_f1(case.predictor.probabilities(case.answers), gold)
    for count in (5, 25, 50):
        each = [
            micro_f1(case.learn(sample).probabilities(case.answers[rest]), gold[rest])
            for sample, rest in (case.split(count, rng) for _ in range(draws))
        ]
        found[f"{count} labels"] = np.mean(each)
    return found


def main() -> None:
    parser = tuning.parser_of(__doc__)
    parser.add_argument("--classes", type=Path, required=True, help="of the real sets of classes")
    args, rng = parser.parse_args(), np.random.default_rng(0)
    real = real_sets(args.folder)
    problems = [simulate(family, rng) for family in [*FAMILIES] * PANELS_PER_FAMILY]
    problems += tuning.cuts(real.values(), cut, CUTS_PER_STUDY, rng)
    problems += tuning.cuts(class_sets(args.classes), folded, FOLDED_PER_STUDY, rng)
    problems = [problem for problem in problems if problem.gold.any()]
    examples = [(problem.study, example_of(problem, rng)) for problem in problems]
    if args.left_out:
        tuning.show_left_out("Micro F1", real, examples, fit, f1_scores, digits=1)
        return
    gate = fit([example for _, example in examples])
    gate.save(GATE)
    some = [each for at, each in enumerate(problems) if at % (2 if each.study in real else 11) == 0]
    tuning.save(fit_spreads(some, gate, rng), SPREADS_FILE)


if __name__ == "__main__":
    main()
