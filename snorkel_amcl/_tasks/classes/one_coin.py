"""The one-coin model: a source knows the class with some chance, its skill, or else guesses."""

from __future__ import annotations

import numpy as np

from ..._utils.arrays import Array
from .panel import TINY, Panel

# The priors. A strength is a number of made-up votes or rows.
USUAL_SKILL = 0.65
PANEL_STRENGTH = 10.0  # Of the belief that the sources' mean skill is the usual one.
SOURCE_STRENGTH = 8.0  # Of the belief that a source has that mean skill.
CLASS_STRENGTH = 1.0  # Rows of each class, so that a few rows rule none out.
MOST_SKILL = 0.9995  # So that no vote has an infinite weight.
LEAST_RATIO = 0.02  # Of an output's chance to that of a guess, however contrary its source is.


class OneCoin:
    """Its maximisation step. It needs no table of classes, so there may be any number of them."""

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        self.lucky = panel.by_source(panel.votes * panel.chance)  # The hits of a pure guesser.
        self.miss_rate = np.maximum(1 - self.lucky / panel.spoken, TINY)
        self.misses = panel.spoken * self.miss_rate * panel.meaningful
        # An output's chance over a guess's is 1 + this x the odds of the skill, up to a constant.
        self.lift = panel.meaning / (panel.chance[panel.column] + TINY)
        self.cell_source = panel.source[panel.column]
        self.choosers_share = 1 - panel.vote_share @ panel.rule

    def skills(self, hits: Array) -> Array:
        """Each source's skill, from how many of its votes fit the class. Sources come last."""
        gain = hits - self.lucky
        strength = PANEL_STRENGTH * (self.panel.vote_share @ self.miss_rate)
        total = (gain @ self.panel.voice)[..., None]
        mean = (total + strength * USUAL_SKILL) / (self.misses @ self.panel.voice + strength)
        strength = SOURCE_STRENGTH * self.miss_rate
        skills = (gain + strength * mean) / (self.misses + strength)
        return np.minimum(skills, MOST_SKILL)

    def skills_in(self, seen: Array) -> Array:
        """The same, from each cell's expected number of rows."""
        fitting = seen[self.panel.own_cells] * self.panel.meaning
        return self.skills(np.bincount(self.cell_source, fitting, len(self.lucky)))

    def maximise(self, seen: Array) -> Array:
        """The weights on the cells, from each cell's expected number of rows."""
        panel, skills = self.panel, self.skills_in(seen)
        ratios = 1 + (skills / (1 - skills))[self.cell_source] * self.lift
        evidence = panel.voice[self.cell_source] * np.log(np.maximum(ratios, LEAST_RATIO))
        # Rules pick the rows that they vote on, so their votes do not show the classes' shares.
        shares = class_shares(panel, seen[panel.rows.cells.balance])
        return panel.weights(evidence, self.choosers_share * np.log(shares))


def class_shares(panel: Panel, class_rows: Array) -> Array:
    """The known balance, or else the estimate from the expected rows of each class."""
    if panel.balance is not None:
        return np.broadcast_to(panel.balance, class_rows.shape)
    return (class_rows + CLASS_STRENGTH) / (panel.size + CLASS_STRENGTH * panel.n_classes)
