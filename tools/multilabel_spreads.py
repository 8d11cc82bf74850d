"""Fit the priors by which gold labels correct the estimate for several labels.

    python -m tools.multilabel_spreads MULTILABEL_FOLDER CLASS_FOLDER ...

Run it after `tools.multilabel_gate`. It is a coordinate search on the rows that have no gold.
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

import numpy as np

from snorkel_amcl._estimate.gate import load_gate
from snorkel_amcl._inputs.picked import Picked
from snorkel_amcl._tasks.multilabel.answers import Answers
from snorkel_amcl._tasks.multilabel.estimate import GATE, Estimate
from snorkel_amcl._tasks.multilabel.gold import corrected
from snorkel_amcl._tasks.multilabel.model import SPREADS
from tools.multilabel_gate import drawn
from tools.multilabel_panels import micro_f1

START = {"shift": 0.3, "label": 1.0, "scale": 0.4, "source": 0.2, "pair": 0.3, "count": 2.0}
N_LABELED = 10, 25, 25, 100
FACTORS = 1.6, 1.25
LEAST_GAIN = 5e-4  # A smaller one is noise.


def case_of(data: dict, rng: np.random.Generator) -> tuple:
    """The label-free predictor, the labeled rows with their gold, and the other rows."""
    answers, y = Answers.of_codes(data["L"] + 1), data["y"]
    n = min(rng.choice(N_LABELED), len(y) // 3)
    predictor = Estimate(answers).blended(load_gate(GATE))
    return predictor, answers[:n], y[:n] + 1, answers[n : n + 500], y[n : n + 500]


def loss(cases: list[tuple], spreads: dict[str, float]) -> float:
    """Some of the Brier score for each true label, less F1, as for the gate."""
    losses = []
    for predictor, labeled, gold, others, y in cases:
        picked = np.full(len(gold), Picked.RANDOM)
        probs = corrected(predictor, labeled, gold, picked, spreads).probabilities(others)
        losses.append(0.4 * ((probs - y) ** 2).sum() / (y.sum() + 1) - micro_f1(probs, y) / 100)
    return float(np.mean(losses))


def search(cases: list[tuple]) -> dict[str, float]:
    spreads, least = START, loss(cases, START)
    for factor in FACTORS:
        for name in START:
            for step in (factor, 1 / factor):
                tried = spreads | {name: round(spreads[name] * step, 3)}
                if (value := loss(cases, tried)) < least - LEAST_GAIN:
                    spreads, least = tried, value
                    break
        print(f"{least:.4f}", spreads)
    return spreads


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("several", type=Path)
    parser.add_argument("classes", type=Path, nargs="*")
    args, rng = parser.parse_args(), np.random.default_rng(1)
    sets = drawn(args.several, args.classes, rng, per_family=5, per_set=50, per_study=2)
    spreads = search([case_of(data, rng) for _, data in sets])
    SPREADS.write_text(json.dumps(spreads, indent=0) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
