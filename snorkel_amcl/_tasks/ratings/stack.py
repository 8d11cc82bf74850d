"""The models of the raters, and the figures from which the gate weighs them."""

from __future__ import annotations

from functools import cached_property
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
        on_scale = levels.clip(0, raters.steps[-1])
        exact, near = raters.rating[:, None] == on_scale, factor.chances(levels)
        graded = raters.weights(np.log(near + 1e-9))
        # A shift piles classes up at one end, where only open-ended ratings can tell them apart.
        by_mean, by_factor = equals.weights(on_scale), graded if shift else factor.weights(levels)
        start = softmax(raters.rows.spread(graded) / 2)
        self.mixture, self.ways = fit_mixture(raters, exact, near, start)
        self.free = self.mixture.freed()
        self.models = np.array([by_mean, by_factor, self.mixture.weights(), self.free.weights()])

    @classmethod
    def of(cls, raters: Raters) -> Stack:
        equals = Factor.of_equals(raters)
        return cls(equals, equals.fitted())

    def shifted(self, steps: int) -> Stack:
        """The same models for a panel that rates this many steps higher still."""
        return Stack(self.equals, self.factor, self.shift + steps) if steps else self

    @cached_property
    def with_terms(self) -> Array:
        """The models, and then two intercepts: for the scale's ends, and for the classes' shares.

        An end stands for all the levels beyond it, so it takes the tail of a normal density.
        """
        raters, steps = self.raters, self.raters.steps
        tail = np.exp(-steps * (steps + 1) / (2 * self.equals.noise[0])).sum()
        ends = np.log(1 + tail) * np.isin(steps, [0, steps[-1]])
        shares = np.log(self.free.shares + 0.25 / len(steps))
        return np.vstack([self.models, raters.weights(0.0, ends), raters.weights(0.0, shares)])

    @property
    def margins(self) -> Array:
        """Every model grows surer with each further rating of a row, so the gate damps by those."""
        per_row = np.average(self.raters.per_row, weights=self.raters.counts)
        return np.full(len(self.models), max(per_row - 1, 0))

    def coefficients(self, gate: Gate) -> Array:
        """Of `with_terms`."""
        return gate.coefficients(np.array(list(self.figures.values())), self.margins)

    @cached_property
    def figures(self) -> dict[str, float]:
        """What the gate reads. None changes if the scale is reversed."""
        raters, factor = self.raters, self.factor
        share, noise = raters.counts / raters.counts.sum(), self.equals.noise[0]
        level, deviation = factor.levels().T
        centre = share @ level
        variance = share @ (level - centre) ** 2 + noise / 100
        batch = (raters.counts * level) @ raters.spoke / raters.n_ratings
        leniency = factor.intercept + (factor.slope - 1) * batch
        knowing, _, guessing = (raters.mean(way) for way in self.ways)

        def spread(by_rater: Array) -> float:
            return np.sqrt(raters.mean((by_rater - raters.mean(by_rater)) ** 2))

        by_mean, by_factor, mixed, free = (softmax(raters.rows.spread(w)) for w in self.models)

        def apart(first: Array, second: Array) -> float:
            return np.log(share @ np.abs((first - second) @ raters.steps) / np.sqrt(noise) + 0.02)

        return {
            "rows": np.log(raters.counts.sum()),
            "steps": np.log(len(raters.steps)),
            "ratings of a row": np.log1p(self.margins[0]),
            "ratings of a rater": np.log(raters.mean(raters.n_ratings)),
            "coverage": np.log(raters.mean(raters.n_ratings) / raters.counts.sum()),
            "shifted": self.shift != 0,
            "novelty": raters.mean(raters.novelty),
            "doubt of probabilities": raters.doubt,
            "noise": np.log(noise),
            "noise beside the levels": np.log(noise / variance),
            "noise that the factor leaves": np.log(raters.mean(factor.noise) / noise),
            "doubt of a level": np.log(share @ deviation),
            "spread of noise": spread(np.log(factor.noise)),
            "spread of leniency": spread(leniency) / np.sqrt(noise),
            "spread of slopes": spread(factor.slope),
            "spread of batches": spread(batch) / np.sqrt(variance),
            "distance from the middle": abs(centre / raters.steps[-1] - 0.5),
            "knowing": knowing,
            "guessing": guessing,
            "largest class": np.log(self.mixture.shares.max() * len(raters.steps)),
            "half steps": np.arcsinh(100 * self.free.gain_from_half_steps()),
            "doubt of the mixture": np.log(1.01 - share @ mixed.max(axis=1)),
            "mixture surer than factor": share @ (mixed.max(axis=1) - by_factor.max(axis=1)),
            "free tables surer than mixture": share @ (free.max(axis=1) - mixed.max(axis=1)),
            "factor from mean": apart(by_factor, by_mean),
            "mixture from mean": apart(mixed, by_mean),
            "mixture from factor": apart(mixed, by_factor),
            "free tables from mixture": apart(free, mixed),
        }
