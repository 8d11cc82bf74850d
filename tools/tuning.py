"""Read examples as a fit does, and tune a few positive coefficients on them."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from snorkel_amcl._data.design import Cells, Design
from snorkel_amcl._data.evidence import gather_evidence
from snorkel_amcl._data.scale import Scale
from snorkel_amcl._inputs.classes import Classes

Coefficients = dict[str, float]


def read(L, gold: np.ndarray, n_classes: int, ordinal: bool = False) -> tuple[Design, Design]:
    """The distinct rows without their labels, and with them."""
    classes = Classes.given(n_classes, None)
    evidence = gather_evidence(
        classes, L, Y_train=gold, picked="random", scale=Scale.ROOT, ordinal=ordinal
    )
    cells = Cells.of(evidence.layout, evidence.pooled, evidence.labeled)
    return Design.of(evidence.pooled, cells), Design.of(evidence.labeled, cells)


def split(labeled: Design, n_labels: int, rng: np.random.Generator) -> tuple[Design, Design]:
    """A random sample of the rows, and the others."""
    drawn = rng.multivariate_hypergeometric(labeled.weights.astype(int), n_labels)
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
                while (value := loss(trial := best | {name: best[name] * step})) < least - 1e-4:
                    best, least = trial, value
                if least < before:
                    break
    return {name: float(f"{value:.2g}") for name, value in best.items()}


def save(coefficients: Coefficients, path: Path) -> None:
    path.write_text(json.dumps(coefficients, indent=2) + "\n", encoding="utf-8")
