"""The model of Dawid and Skene (1979): each source has a table of P(output | class).

A table has two factors: whether the source speaks, and what it then says. Every source counts in
full, so this is the one model that can take sources who always agree for experts, and not copies.
"""

from __future__ import annotations

import numpy as np

from ..._data.columns import CONSTANT, OWN
from ..._utils.arrays import Array
from .one_coin import LEAST_RATIO, OneCoin, class_shares
from .panel import TINY, Panel

# The priors. A strength is a number of made-up votes.
TABLE_STRENGTH = 5.0  # Of the belief that a class's part of a table is as in the one-coin model.
RULE_LIFT = 6.0  # Of two even classes, a rule fires this much more often on its own.
RULE_STRENGTH = 2.0  # Of that belief.
COVERAGE_STRENGTH = 10.0  # Of the belief that any other source speaks as often on every class.
LEAST_SHARE = 0.05  # The prior leaves a class this share of a source's usual silence.


class DawidSkene:
    """Its maximisation step. `seen` is each cell's expected number of rows."""

    def __init__(self, panel: Panel, one_coin: OneCoin) -> None:
        self.panel, self.one_coin = panel, one_coin
        meaning = panel.meaning.reshape(-1, panel.n_classes)
        # The one-coin table is `guess + skill * gain`. An exclusion fits all classes but one.
        fitting = np.maximum(panel.by_source(panel.chance), 1)[panel.source, None]
        self.guess = panel.chance[:, None] / fitting + TINY
        self.gain = meaning / fitting - self.guess

        # A rule has no choice of output, and a source that is never silent none of speaking.
        self.chooses = (panel.meaningful * (1 - panel.rule))[panel.source, None]
        self.abstains = (panel.meaningful & (panel.coverage < 1 - TINY))[:, None]

        # The prior of how often each source speaks: its mean, and the class that a rule names.
        self.rate = np.minimum(panel.coverage, 1 - 1e-6)[:, None]
        self.named = panel.by_source(panel.habit[:, None] * meaning) * panel.rule[:, None]
        self.strength = np.interp(panel.rule, (0, 1), (COVERAGE_STRENGTH, RULE_STRENGTH))[:, None]

    def maximise(self, seen: Array) -> Array:
        """The weights on the cells."""
        weights, rates, shares = self._tables(seen)
        silence = self.abstains * np.log1p(-rates)
        weights += (self.abstains * np.log(rates) - silence).take(self.panel.source, axis=0)
        return self.panel.weights(weights, np.log(shares) + silence.sum(axis=0))

    def weighted_vote(self, seen: Array) -> Array:
        """Each output counts for its log likelihood. Silence and class shares count for nothing."""
        panel = self.panel
        weights, rates, _ = self._tables(seen)
        weights += (panel.rule[:, None] * np.log(rates))[panel.source]
        return panel.weights(weights * panel.voice[panel.source, None])

    def _tables(self, seen: Array) -> tuple[Array, Array, Array]:
        """The log of P(output | class, speaks) by column, P(speaks | class) by source, P(class)."""
        panel = self.panel
        skills = self.one_coin.skills(seen)[panel.source, None]
        usual = np.maximum(self.guess + skills * self.gain, LEAST_RATIO * self.guess)
        seen = seen.reshape(-1, panel.n_classes)
        spoken, shares = panel.by_source(seen[OWN]), class_shares(panel, seen[CONSTANT])
        votes = spoken.take(panel.source, axis=0)
        outputs = (seen[OWN] + TABLE_STRENGTH * usual) / (votes + TABLE_STRENGTH)
        rates = self._speaking_rates(spoken, seen[CONSTANT], shares)
        return self.chooses * np.log(outputs), rates, shares

    def _speaking_rates(self, spoken: Array, class_rows: Array, shares: Array) -> Array:
        """Nobody keeps a rule that is mostly wrong, so the prior lifts a rare class's rule more."""
        lift = 1 + self.named * (RULE_LIFT / np.sqrt(self.panel.n_classes * shares))
        usual = lift * (self.rate / (lift @ shares)[:, None])
        usual = np.minimum(usual, 1 - LEAST_SHARE * (1 - self.rate))
        made_up_rows = self.strength / np.maximum(usual, LEAST_SHARE)
        return np.minimum((spoken + made_up_rows * usual) / (class_rows + made_up_rows), 1 - 1e-9)
