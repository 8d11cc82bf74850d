"""The model of Dawid and Skene (1979): each source has a table of P(output | class).

Two forms of it are fitted side by side, along the first axis of every array. `FULL` takes an
abstention as one more output. `DISTINCT` lets near copies share one vote, and reads only the
abstentions of rules.
"""

from __future__ import annotations

import numpy as np

from ..._data.columns import CONSTANT, OWN
from ..._utils.arrays import Array
from .one_coin import LEAST_RATIO, OneCoin, class_shares
from .panel import TINY, Panel

FULL, DISTINCT = FORMS = range(2)

# The priors. A strength is a number of made-up votes.
TABLE_STRENGTH = 5.0  # Of the belief that a class's part of a table is as in the one-coin model.
RULE_LIFT = 6.0  # Of two even classes, a rule fires this much more often on its own.
RULE_STRENGTH = 2.0  # Of that belief.
COVERAGE_STRENGTH = 10.0  # Of the belief that any other source speaks as often on every class.


class DawidSkene:
    """The maximisation step of both forms."""

    def __init__(self, panel: Panel, one_coin: OneCoin) -> None:
        self.panel, self.one_coin = panel, one_coin
        self.meaning = panel.meaning.reshape(-1, panel.n_classes)
        # The one-coin table is `guess + skill * gain`. An exclusion fits all classes but one.
        fitting = np.maximum(panel.by_source(panel.chance), 1)[panel.source, None]
        self.guess = panel.chance[:, None] / fitting + TINY
        self.gain = self.meaning / fitting - self.guess

        # The power to which each source's likelihood is raised, by form.
        power = np.array([np.ones_like(panel.novelty), panel.novelty])
        power *= panel.meaningful
        self.output_power = (power * (1 - panel.rule))[:, panel.source, None]
        self.speaking_power = power * panel.rule
        self.speaking_power[FULL] = power[FULL] * (panel.coverage < 1 - TINY)
        self.abstains = bool(self.speaking_power.any())

        # The prior of how often each source speaks: its mean, and the class that a rule names.
        self.rate = np.minimum(panel.coverage, 1 - 1e-6)[:, None]
        self.named = (panel.by_source(panel.habit[:, None] * self.meaning).T * panel.rule).T
        strength = COVERAGE_STRENGTH + panel.rule * (RULE_STRENGTH - COVERAGE_STRENGTH)
        self.speaking_strength = strength[:, None]

    def maximise(self, seen: Array) -> Array:
        """(forms, cells) weights, from each cell's expected number of rows under each form."""
        panel = self.panel
        seen = seen.reshape(len(FORMS), -1, panel.n_classes)
        spoken = panel.by_source(seen[:, OWN], axis=1)
        shares = class_shares(panel, seen[:, CONSTANT])

        weights = np.zeros(seen.shape)
        weights[:, OWN] = self.output_power * np.log(self._tables(seen[:, OWN], spoken))
        weights[:, CONSTANT] = np.log(shares)
        if self.abstains:
            rates = self._speaking_rates(spoken, seen[:, CONSTANT, None], shares[:, None])
            silence = self.speaking_power[:, :, None] * np.log1p(-rates)
            log_odds = self.speaking_power[:, :, None] * np.log(rates) - silence
            weights[:, OWN] += log_odds.take(panel.source, axis=1)
            weights[:, CONSTANT] += silence.sum(axis=1)
        return weights.reshape(len(FORMS), -1)

    def _tables(self, seen: Array, spoken: Array) -> Array:
        """(forms, columns, classes): P(output | class, the source speaks)."""
        source = self.panel.source
        hits = self.panel.by_source(np.einsum("foc,oc->fo", seen, self.meaning), axis=1)
        skills = self.one_coin.skills(hits).take(source, axis=1)[:, :, None]
        prior = TABLE_STRENGTH * np.maximum(
            self.guess + skills * self.gain, LEAST_RATIO * self.guess
        )
        return (seen + prior) / (spoken.take(source, axis=1) + TABLE_STRENGTH)

    def _speaking_rates(self, spoken: Array, class_rows: Array, shares: Array) -> Array:
        """(forms, sources, classes): P(the source speaks | class).

        Nobody keeps a rule that is mostly wrong, so the prior lifts a rule for a rare class more.
        """
        lift = 1 + self.named * (RULE_LIFT / np.sqrt(self.panel.n_classes * shares))
        usual = lift * (self.rate / (lift @ shares.transpose(0, 2, 1)))
        usual = np.minimum(usual, 0.95 + 0.05 * self.rate)  # No silence rules a class out.
        strength = self.speaking_strength / np.maximum(usual, 0.05)  # From votes to rows.
        return np.minimum((spoken + strength * usual) / (class_rows + strength), 1 - 1e-9)
