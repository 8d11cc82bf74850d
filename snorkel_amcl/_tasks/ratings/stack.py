"""The models of the raters, and the figures from which the gate weighs them."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ..._estimate.gate import Gate
from ..._utils.arrays import Array, softmax
from .factor import Factor
from .raters import Raters
from .tables import fit_mixture

GATE = Path(__file__).with_name("gate.json")  # Written by tools/fit_ratings.py.


class Stack:
    """The mean rating, the factor model and two forms of Dawid-Skene, as weights on the cells.

    `shift` is how many steps the whole panel rates too high.
    """

    def __init__(self, equals: Factor, factor: Factor, shift: int = 0) -> None:
        self.raters, self.equals, self.factor, self.shift = factor.raters, equals, factor, shift
        raters, levels = self.raters, self.raters.steps + shift
        on_scale, near = levels.clip(0, raters.steps[-1]), factor.chances(levels)
        by_factor = raters.weights(np.log(near))
        # EM starts from a softened posterior, as it cannot undo a certainty.
        start = softmax(raters.rows.spread(by_factor) / 2)
        mixture, self.knowing = fit_mixture(raters, raters.rating[:, None] == on_scale, near, start)
        self.free = mixture.freed()
        self.models = np.array(
            [equals.weights(on_scale), by_factor, mixture.weights(), self.free.weights()]
        )
        # Every model grows surer with each further rating of a row, so the gate damps by those.
        further = max(np.average(raters.per_row, weights=raters.counts) - 1, 0)
        self.margins = np.full(len(self.models), further)

    @classmethod
    def of(cls, raters: Raters) -> Stack:
        equals = Factor.of_equals(raters)
        return cls(equals, equals.fitted())

    def shifted(self, steps: int) -> Stack:
        """The same models for a panel that rates this many steps higher still."""
        return Stack(self.equals, self.factor, self.shift + steps) if steps else self

    def coefficients(self, gate: Gate) -> Array:
        """How much each model counts."""
        return gate.coefficients(np.array(list(self.figures().values())), self.margins)

    def figures(self) -> dict[str, float]:
        """What the gate reads. None changes if the scale is reversed."""
        raters, factor = self.raters, self.factor
        share, noise = raters.counts / raters.counts.sum(), self.equals.noise[0]
        level = factor.levels()[:, 0]
        variance = share @ (level - share @ level) ** 2 + noise / 100
        batch = (raters.counts * level) @ raters.spoke / raters.n_ratings  # A rater's mean level.
        leniency = factor.intercept + (factor.slope - 1) * batch
        by_mean, by_factor, mixed, free = (softmax(raters.rows.spread(w)) for w in self.models)

        def spread(by_rater: Array) -> float:
            return np.sqrt(raters.mean((by_rater - raters.mean(by_rater)) ** 2))

        def apart(first: Array, second: Array) -> float:
            return np.log(share @ np.abs((first - second) @ raters.steps) / np.sqrt(noise) + 0.02)

        return {
            "steps": np.log(len(raters.steps)),
            "ratings of a row": np.log1p(self.margins[0]),
            "ratings of a rater": np.log(raters.mean(raters.n_ratings)),
            "shifted": self.shift != 0,
            "novelty": raters.mean(raters.novelty),
            "doubt of probabilities": raters.doubt,
            "noise": np.log(noise),
            "noise beside the levels": np.log(noise / variance),
            "noise that the factor leaves": np.log(raters.mean(factor.noise) / noise),
            "spread of noise": spread(np.log(factor.noise)),
            "spread of leniency": spread(leniency) / np.sqrt(noise),
            "spread of slopes": spread(factor.slope),
            "spread of batches": spread(batch) / np.sqrt(variance),
            "knowing": self.knowing,
            "largest class": np.log(self.free.shares.max() * len(raters.steps)),
            "half steps": np.arcsinh(100 * self.free.gain_from_half_steps()),
            "mixture surer than factor": share @ (mixed.max(axis=1) - by_factor.max(axis=1)),
            "factor from mean": apart(by_factor, by_mean),
            "mixture from mean": apart(mixed, by_mean),
            "free tables from mixture": apart(free, mixed),
        }
