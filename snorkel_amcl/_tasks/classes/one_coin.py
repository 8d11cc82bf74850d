"""The one-coin model: a source knows the class with some chance, its skill, or else guesses.

It needs no table of classes, so there may be any number of them.
"""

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
    """Its maximisation step. `seen` is each cell's expected number of rows."""

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        self.lucky = panel.by_source(panel.votes * panel.chance)  # The hits of a pure guesser.
        miss_rate = np.maximum(1 - self.lucky / panel.spoken, TINY)
        self.misses = panel.spoken * miss_rate * panel.meaningful
        self.source_prior = SOURCE_STRENGTH * miss_rate
        self.panel_prior = PANEL_STRENGTH * (panel.vote_share @ miss_rate)
        self.panel_misses = self.misses @ panel.novelty + self.panel_prior
        # An output's chance over a guess's is 1 + this x the odds of the skill, up to a constant.
        self.lift = panel.meaning / (panel.chance[panel.column] + TINY)
        self.choosers_share = 1 - panel.vote_share @ panel.rule
        self.untested = panel.rule * (1 - self.choosers_share) ** 2

    def skills(self, seen: Array) -> Array:
        """Each source's skill, from how many of its votes are expected to fit the class.

        A rule among rules gets the mean skill. Its votes all name one class, so learning from them
        would only let the class with most votes take over.
        """
        panel = self.panel
        fitting = seen[panel.own_cells] * panel.meaning
        gain = np.bincount(panel.cell_source, fitting, len(self.lucky)) - self.lucky
        mean = (gain @ panel.novelty + self.panel_prior * USUAL_SKILL) / self.panel_misses
        skills = (gain + self.source_prior * mean) / (self.misses + self.source_prior)
        return np.minimum(skills + self.untested * (mean - skills), MOST_SKILL)

    def maximise(self, seen: Array) -> Array:
        """The weights on the cells."""
        # Rules pick the rows that they vote on, so their votes do not show the classes' shares.
        shares = class_shares(self.panel, seen[self.panel.rows.cells.balance])
        return self.weighted_vote(seen, self.choosers_share * np.log(shares))

    def weighted_vote(self, seen: Array, intercept: Array | float = 0.0) -> Array:
        """Each output counts for its log likelihood, and near copies share one vote."""
        panel, skills = self.panel, self.skills(seen)
        ratios = np.maximum(1 + (skills / (1 - skills))[panel.cell_source] * self.lift, LEAST_RATIO)
        return panel.weights(panel.novelty[panel.cell_source] * np.log(ratios), intercept)


def class_shares(panel: Panel, class_rows: Array) -> Array:
    """The known balance, or else the estimate from the expected rows of each class."""
    if panel.balance is not None:
        return panel.balance
    return (class_rows + CLASS_STRENGTH) / (panel.size + CLASS_STRENGTH * panel.n_classes)
