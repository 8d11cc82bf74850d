"""What each source's yes and no are worth on each label: Dawid-Skene, shared across labels.

With and without the label, the logit of a source's saying yes is a sum of four effects: the
panel's, the source's, the label's and the pair's own. Each has a normal prior.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit, logit

from ..._utils.arrays import Array
from ..._utils.progress import tick
from . import constants
from .answers import Answers
from .votes import NO_RULE, TINY, YES_RULE, Votes


@dataclass(frozen=True, eq=False)
class SourceModel:
    weights: Array  # (2, sources, labels): what a no and a yes add to the logit.
    intercept: Array
    prevalence: Array  # Each label's share of the rows.
    dependence: float  # From 0 to 1: how surely the sources err together.
    reliability: float  # The correlation of a typical vote with the sources' verdict.

    def logits(self, answers: Answers) -> Array:
        """(rows, labels), in single precision."""
        return (answers.total(self.weights) + self.intercept).astype(np.float32)

    def spreads(self, ranges: Mapping[str, tuple[float, float]]) -> dict[str, float]:
        """Each prior's spread, between those for independent and for dependent sources."""
        return {name: a + self.dependence * (b - a) for name, (a, b) in ranges.items()}


def fit_sources(answers: Answers) -> SourceModel:
    """Expectation maximisation, from the shares of the votes."""
    votes = Votes(answers)
    novelty, label, n_labels = votes.novelty[votes.source], votes.pair_label, answers.n_labels
    start = _Start(votes)
    rates = _Rates(votes, float(np.interp(start.turnout, constants.VOTES_TO_TELL, (0.2, 1))))
    probs, earlier, total = start.probs, start.probs, votes.by_label(start.informed)
    passes = min(constants.PASSES, constants.MOST_UPDATES // max(len(label), 1))
    for done in range(max(passes * start.telling, constants.FEW_PASSES)):
        tick("estimating")
        n, hits = votes.counts(probs)
        for _ in range(1 if done else 4):
            rates.step(n, hits)
        positive, prior = votes.by_label(probs * start.informed), constants.PREVALENCE_ROWS
        mean = (positive.sum() + 0.5) / (total.sum() + 1)
        prevalence = (positive + prior * mean) / (total + prior)
        weights = novelty * _log_ratios(rates.logits)
        silence = np.choose(votes.kind, [0, *weights])
        intercept = logit(prevalence) + np.bincount(label, silence, n_labels)
        weights -= silence
        logits = intercept[votes.label] + votes.said[0] @ weights[0] + votes.said[1] @ weights[1]
        ahead = logits + constants.MOMENTUM * (logits - earlier) if done > 2 else logits
        probs, before, earlier = np.clip(expit(ahead), start.floor, start.ceiling), probs, logits
        if votes.weight @ np.abs(probs - before) < constants.SETTLED * positive.sum():
            break

    dependence, reliability = _dependence(votes, probs, expit(rates.logits), prevalence)
    dependence *= start.telling
    cast = n.sum(axis=0) * ~votes.rule
    voices = np.bincount(label, cast * novelty, n_labels)
    for own in weights:
        mean = novelty * (np.bincount(label, cast * own, n_labels) / (voices + TINY))[label]
        own += constants.POOLING * dependence * ~votes.rule * (mean - own)
    least = logit(start.precision + TINY) - intercept[label]
    alone = (votes.kind == YES_RULE) & (voices == 0)[label]
    weights[1, alone] = np.maximum(weights[1], least)[alone]

    table = votes.novelty[:, None] * _log_ratios(rates.of_unseen_pairs())
    table[0].flat[votes.ignored_pairs] = 0
    table[:, votes.source, label] = weights
    return SourceModel(table, intercept, prevalence, dependence, reliability)


class _Start:
    """For each cell: a first probability, and the range that it is held to."""

    def __init__(self, votes: Votes) -> None:
        novelty, n_labels = votes.novelty[votes.source], votes.shape[1]
        raters, cast = votes.count(novelty * ~votes.rule), votes.count(novelty)
        yeses = votes.said[1] @ novelty
        yes_rules, no_rules = (
            np.bincount(votes.pair_label, novelty * (votes.kind == kind), n_labels)[votes.label]
            for kind in (YES_RULE, NO_RULE)
        )
        voices = raters + yes_rules + no_rules  # A rule's silence counts too.
        self.informed = voices > 0
        # How many voices a cell has, on average over the voices.
        self.turnout = float(votes.weight @ voices**2 / max(votes.weight @ voices, TINY))
        self.telling = self.turnout > 2.5  # Two cannot tell who errs, and more passes only drift.

        fired = votes.by_label(yeses > 0) / np.maximum(votes.by_label(self.informed), 1)
        missed = np.minimum(fired[votes.label] * (1 / constants.RULE_RECALL - 1), 1 / 3)
        unvoted = np.where(yes_rules > 0, missed / 2, 0.5)
        self.probs = np.where(cast > 0, yeses / np.maximum(cast, TINY), unvoted)
        alone = (raters == 0) & (cast > 0)
        overlap = (
            (votes.weight * yeses)
            @ (alone & (yeses > 1.5))
            / ((votes.weight * yeses) @ alone + TINY)
        )
        doubted = self.telling * np.interp(overlap, constants.RULE_OVERLAP, (0, 1))
        self.precision = constants.RULE_PRECISION * float(1 - doubted)
        self.floor = self.precision * (alone & (yeses >= cast))
        self.ceiling = 1 - constants.RULE_PRECISION * (alone & (yeses == 0))
        silent = (cast == 0) & (yes_rules > 0) & (no_rules == 0)
        self.ceiling[silent] = missed[silent]


def _log_ratios(logits: Array) -> Array:
    """What a no and a yes tell, from the logits of a yes without and with the label."""
    return np.stack([log_expit(sign * logits[1]) - log_expit(sign * logits[0]) for sign in (-1, 1)])


class _Rates:
    """The four effects. Raters and each kind of rule have a panel's and labels' of their own."""

    def __init__(self, votes: Votes, freedom: float) -> None:
        self._votes, (n_sources, n_labels) = votes, votes.shape
        self._groups = [
            (votes.kind, 3, constants.PANEL_SPREAD),
            (votes.kind * n_sources + votes.source, 3 * n_sources, constants.SOURCE_SPREAD),
            (
                votes.kind * n_labels + votes.pair_label,
                3 * n_labels,
                constants.LABEL_SPREAD * freedom,
            ),
            (np.arange(len(votes.kind)), len(votes.kind), constants.PAIR_SPREAD * freedom),
        ]
        self._effects = [np.zeros((2, size)) for _, size, _ in self._groups]
        self.logits = np.array(constants.TYPICAL)[:, None] + np.zeros(len(votes.kind))

    def step(self, n: Array, hits: Array) -> None:
        """A Newton step on each kind of effect in turn."""
        for (group, size, spread), effects in zip(self._groups, self._effects, strict=True):
            rate = expit(self.logits)
            for side, effect in enumerate(effects):
                expected = n[side] * rate[side]
                slope = np.bincount(group, hits[side] - expected, size) - effect / spread**2
                curvature = np.bincount(group, expected * (1 - rate[side]), size) + spread**-2
                move = np.clip(slope / curvature, -1.5, 1.5)
                effect += move
                self.logits[side] += move[group]

    def of_unseen_pairs(self) -> Array:
        """(2, sources, labels): the logits of a rater's yes, without a pair's own effect."""
        (n_sources, n_labels), (panel, source, label, _) = self._votes.shape, self._effects
        shared = np.array(constants.TYPICAL)[:, None] + panel[:, :1] + source[:, :n_sources]
        return shared[:, :, None] + label[:, None, :n_labels]


def _dependence(votes: Votes, probs: Array, rates: Array, prevalence: Array) -> tuple[float, float]:
    """How surely raters' residuals are correlated, and a vote's correlation with the verdict."""
    voice = votes.novelty[votes.source] * ~votes.rule
    products, scale = np.zeros(len(probs)), 0.0
    for mass, rate in zip((1 - probs, probs), rates, strict=True):
        no, yes = -rate * voice, (1 - rate) * voice
        total = votes.said[0] @ no + votes.said[1] @ yes
        products += mass * (total**2 - votes.said[0] @ no**2 - votes.said[1] @ yes**2)
        spread = np.sqrt(rate * (1 - rate)) * voice
        scale += (votes.weight * mass) @ (votes.count(spread) ** 2 - votes.count(spread**2))
    # The correlation, less twice its standard error.
    products *= votes.weight
    least = (products.sum() - 2 * np.sqrt(products @ products)) / max(scale, TINY)
    n, hits = (counts * voice for counts in votes.counts(probs))
    gap = rates[1] - rates[0]
    share = prevalence[votes.pair_label]
    said = rates[0] + share * gap
    cast = n.sum(axis=0)
    explained = cast @ (share * (1 - share) * gap**2) / max(cast @ (said * (1 - said)), TINY)
    return float(np.clip(least / constants.DEPENDENT, 0, 1)), float(np.sqrt(explained))
