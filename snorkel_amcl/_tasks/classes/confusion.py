"""Each source's confusion table, from a guess at the rows' classes."""

from __future__ import annotations

import numpy as np

from ..._estimate import constants
from ..._utils.arrays import Array
from .panel import TINY, Panel


class Confusion:
    """The maximisation step of Dawid-Skene, under a hierarchical prior.

    A source of skill s knows the class with probability s, and otherwise guesses. Skills are shrunk
    toward their mean, a source's guesses toward even ones, and each cell toward what those imply.
    `weight` says how far each source counts in what they all share.
    """

    def __init__(self, panel: Panel, weight: Array) -> None:
        self.panel, self.weight = panel, weight
        self.lucky = panel.by_source(panel.votes * panel.chance)
        self.room = np.maximum(panel.spoken - self.lucky, 0)
        self.wrong = 1 - self.lucky / panel.spoken + TINY  # How often a guess is.
        self.mean_wrong = (weight @ self.room + TINY) / (weight @ panel.spoken + TINY)
        # An output that rules one class out fits all the others.
        excluding = np.array(panel.rows.cells.layout.kinds)[panel.numbers] == "exclusion"
        self.spread = np.where(excluding, panel.n_classes - 1.0, 1.0)[panel.source]
        self.guess = np.where(panel.chance > 0, panel.chance / self.spread, panel.habit)
        self.unused = np.maximum(1 - panel.by_source(self.guess), 0)

    def skills(self, hits: Array) -> Array:
        """From each column's votes that fit the class."""
        gain = self.panel.by_source(hits) - self.lucky
        prior = constants.PANEL_VOTES * self.mean_wrong
        mean = (self.weight @ gain + prior * constants.SKILL) / (self.weight @ self.room + prior)
        prior = constants.SOURCE_VOTES * self.wrong
        return (gain + prior * mean) / (self.room + prior) * self.panel.meaningful

    def tables(self, seen: Array, exposure: Array) -> Array:
        """(columns, classes): P(output | class, the source speaks).

        `seen` counts each column's rows of each class, and `exposure` each source's.
        """
        panel, source, n_classes = self.panel, self.panel.source, self.panel.n_classes
        meaning, exposure = panel.meaning.reshape(-1, n_classes), exposure[source]
        hits = np.einsum("oc,oc->o", seen, meaning)
        guessing = 1 - self.skills(hits)
        prior = constants.PANEL_VOTES * (n_classes - 1)
        chances = panel.spoken[source] - np.einsum("oc,oc->o", exposure, meaning)
        false = (panel.votes - hits + prior * guessing[source] * self.guess) / (chances + prior)
        unused = guessing * self.unused * prior / (panel.spoken * self.wrong + prior)
        skill = (1 - panel.by_source(false) - unused)[source] / self.spread
        table = np.maximum(false[:, None] + skill[:, None] * meaning, 1e-3 * false[:, None] + TINY)
        if n_classes == 2:  # A skill and a guess then make every table.
            return table
        freedom = self.weight[source, None] * ((1 - 1 / n_classes) * (1 - 2 / n_classes))
        expected = exposure * table
        misfit = self.weight[source] @ ((seen - expected) ** 2 / (expected + 0.5)).sum(axis=1)
        prior = max(
            constants.SOURCE_VOTES * n_classes,
            prior_strength(misfit, freedom.sum() * n_classes, float((freedom * exposure).sum())),
        )
        return (seen + prior * table) / (exposure + prior)


def prior_strength(misfit: float, freedom: float, exposure: float) -> float:
    """The strength of a Dirichlet prior that explains the spread of counts, by moments.

    Pearson's statistic exceeds its degrees of freedom by about their total exposure over that.
    """
    return (exposure + 1e-3) / max(misfit - freedom, constants.LEAST_EXCESS * freedom, TINY)
