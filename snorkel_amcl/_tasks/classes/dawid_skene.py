"""The model for sources that are independent given the class (Dawid and Skene, 1979)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._data.columns import CONSTANT, OWN
from ..._estimate import constants
from ..._utils.arrays import Array
from .confusion import Confusion, prior_strength
from .old_em import Fitted, maximise
from .panel import TINY, Panel, below


@dataclass(frozen=True, eq=False)
class Independent(Fitted):
    novelty: Array  # By source: the power to which its likelihood is raised.


def fit_independent(panel: Panel, novelty: Array) -> Independent:
    fitted = maximise(panel.rows, panel.counts, _start(panel, novelty), _Step(panel, novelty))
    return Independent(fitted.weights, fitted.probs, fitted.seen, novelty)


def _start(panel: Panel, novelty: Array) -> Array:
    """The logits of a majority vote, in which a rule that fires on most rows counts for little.

    Sources that choose are first taken to be alike and unbiased. How often two of them agree then
    gives their skill, and with it the votes give the balance. EM is slow to find a rare class.
    """
    weight = (
        np.sqrt(novelty) * panel.voice * (1 - panel.unipolar * (1 - below(panel.coverage, 1 / 2)))
    )
    votes, n_classes = panel.count(weight), panel.n_classes
    turnout = votes.sum(axis=1)
    cautious = constants.VOTE / np.sqrt(np.maximum(turnout, 1))
    if panel.rules_share > constants.NEGLIGIBLE or panel.indirect.any():
        return votes * cautious[:, None]
    alone, prior = panel.spoken @ weight**2, constants.PANEL_VOTES
    pairs, agreeing = panel.counts @ turnout**2 - alone, (panel.counts @ votes**2).sum() - alone
    beyond_chance = (n_classes * agreeing - pairs) / (n_classes - 1)
    square = (beyond_chance + prior * constants.SKILL**2) / (pairs + prior)
    skill = np.sqrt(min(max(square, constants.NEGLIGIBLE), 1 - constants.NEGLIGIBLE))
    balance = panel.balance
    if balance is None:
        totals = panel.counts @ votes
        known = totals - (1 - skill) * totals.mean()
        balance = np.maximum(known, constants.NEGLIGIBLE * totals) + prior / n_classes
    return votes * np.log1p(n_classes * skill / (1 - skill)) + np.log(balance)


class _Step:
    """From the expected counts of each column and class to the weights on the cells."""

    def __init__(self, panel: Panel, novelty: Array) -> None:
        self.panel, self.novelty = panel, novelty * panel.meaningful
        self.choosing = self.novelty * (1 - panel.unipolar)
        self.ruling = self.novelty * panel.unipolar
        self.confusion = Confusion(panel, self.choosing) if self.choosing.max() > 1e-6 else None
        # In a crowd, who answers a row says how the work was handed out, and not what the row is.
        self.abstaining = 1e-9 < self.choosing @ (1 - panel.coverage) < 2 * constants.CROWD
        meaning = panel.meaning.reshape(-1, panel.n_classes)
        self.named = panel.by_source(panel.habit[:, None] * meaning) if self.ruling.any() else None

    def __call__(self, seen: Array) -> Array:
        panel, seen = self.panel, seen.reshape(-1, self.panel.n_classes)
        class_rows = seen[CONSTANT] + TINY
        exposure, balance = panel.by_source(seen[OWN]), panel.balance
        if balance is None:
            balance = class_rows + constants.CLASS_ROWS
            balance = balance / balance.sum()
        own, intercept = np.zeros((len(panel.source), panel.n_classes)), np.log(balance)
        speaking = []
        if self.confusion:
            tables = self.confusion.tables(seen[OWN], exposure)
            own += self.choosing[panel.source, None] * np.log(tables)
        if self.abstaining:
            speaking.append((self.choosing, self._coverage(exposure, class_rows)))
        if self.named is not None:
            speaking.append((self.ruling, self._firing(self.named, exposure, class_rows, balance)))
        for weight, rates in speaking:
            silence = np.log(np.maximum(1 - rates, 0) + 1e-9)
            own += (weight[:, None] * (np.log(rates) - silence))[panel.source]
            intercept = intercept + weight @ silence
        return panel.weights(own, intercept)

    def _coverage(self, exposure: Array, class_rows: Array) -> Array:
        """P(it speaks | class) for a source that chooses: all alike, unless the counts differ."""
        coverage = self.panel.coverage[:, None]
        expected = coverage * class_rows
        variance = expected * (1 - coverage)
        tested = self.choosing[:, None] * (variance > 1)
        misfit = (tested * (exposure - expected) ** 2 / (variance + TINY)).sum()
        freedom = tested.sum(axis=0) * (1 - 1 / len(class_rows))
        strength = prior_strength(misfit, freedom.sum(), freedom @ class_rows)
        prior = np.maximum(strength, constants.SOURCE_VOTES / coverage)
        return (exposure + prior * coverage) / (class_rows + prior)

    def _firing(self, named: Array, exposure: Array, class_rows: Array, balance: Array) -> Array:
        """P(it fires | class) for a rule, shrunk toward firing more on the class that it names."""
        panel = self.panel
        share = np.clip(named @ balance, 1e-9, 1 - 1e-9)
        rate = (panel.spoken + 1) / (panel.size + 1 / (constants.RULE_RECALL * share))
        rate = np.minimum(rate, 1 - 1 / (panel.size + 2))
        lift = (1 + constants.RULE_LIFT * (1 / share - 1) ** constants.RARITY) ** panel.rule_credit
        # The two rates that have this odds ratio, and average to the rule's own.
        middle = 1 + (lift - 1) * (share - rate)
        false = 2 * rate / (middle + np.sqrt(middle**2 + 4 * (1 - share) * (lift - 1) * rate))
        recall = lift * false / (1 + (lift - 1) * false)
        usual = false[:, None] + named * (recall - false)[:, None]
        prior = constants.RULE_VOTES / np.sqrt(usual * recall[:, None])
        return (exposure + prior * usual) / (class_rows + prior)
