"""What each source's yes and no are worth on each label: Dawid-Skene, shared across labels.

With and without the label, the logit of a source's saying yes is a sum of four effects: the
panel's, the source's, the label's and the pair's own. Each has a normal prior.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, log_expit, logit

from ..._data.design import Cells, Design
from ..._data.evidence import gather_evidence
from ..._inputs.classes import Classes
from ..._inputs.container import Sources
from ..._inputs.multilabel_answers import YES, Answers
from ..._utils.arrays import Array, Sparse
from ..._utils.progress import tick
from ..ordinal.raters import novelty_of
from . import constants
from .sampling import sample_cells

_RATER, _YES_RULE, _NO_RULE = range(3)
_TINY = 1e-12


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


class _Votes:
    """The votes on a sample of cells. A *pair* is a source and a label on which it has a say.

    A rule only ever gives one answer, so its silence on its own labels counts as the other.
    """

    def __init__(self, answers: Answers) -> None:
        cells, self.weight = sample_cells(answers)
        self.shape, table = (answers.n_sources, answers.n_labels), answers.votes_on(cells)
        self.label, self.novelty = cells % answers.n_labels, _novelty(table, self.weight)
        votes = table.tocoo()
        number = votes.col.astype(np.int64) * answers.n_labels + self.label[votes.row]
        pairs, pair = np.unique(number, return_inverse=True)
        source, label = np.divmod(pairs, answers.n_labels)
        said_yes, weight = votes.data == YES, self.weight[votes.row]
        n, yeses = (np.bincount(pair, w, len(pairs)) for w in (weight, weight * said_yes))
        kind = _kinds(source, label, n, yeses)
        self.ignored = _out_of_scope(source, label, n, yeses) & (kind == _RATER)
        self.ignored_pairs, kept = pairs[self.ignored], ~self.ignored
        self.source, self.pair_label, self.kind = source[kept], label[kept], kind[kept]

        def by_pair(answer: Array) -> Sparse:
            at = np.flatnonzero(answer & kept[pair])
            entries = np.ones(len(at)), (votes.row[at], (np.cumsum(kept) - 1)[pair[at]])
            return sp.csr_array(entries, shape=(len(cells), len(self.kind)))

        self.said = by_pair(~said_yes), by_pair(said_yes)  # Each is (cells, pairs).
        self.rule = self.kind != _RATER

    def by_label(self, values: Array) -> Array:
        return np.bincount(self.label, self.weight * values, self.shape[1])

    def count(self, by_pair: Array) -> Array:
        """For each cell, the sum over the pairs that vote on it."""
        return self.said[0] @ by_pair + self.said[1] @ by_pair

    def tally(self, probs: Array) -> tuple[Array, Array]:
        """(2, pairs), without and with the label: the cells that count, and the yeses on them."""
        mass = np.stack([1 - probs, probs], axis=1)
        no, yes = ((said.T @ (mass * self.weight[:, None])).T for said in self.said)
        every = np.stack([self.by_label(column) for column in mass.T])[:, self.pair_label]
        n = np.where(self.rule, every, no + yes)
        return n, np.where(self.kind == _NO_RULE, n - no, yes)


def fit_sources(answers: Answers) -> SourceModel:
    votes = _Votes(answers)
    novelty, label, n_labels = votes.novelty[votes.source], votes.pair_label, answers.n_labels
    raters, rules = (votes.count(novelty * kind) for kind in (~votes.rule, votes.rule))
    has_rule = np.bincount(label, votes.rule, n_labels) > 0
    informed = (raters > 0) | has_rule[votes.label]
    yeses, cast = votes.said[1] @ novelty, raters + rules
    # Where only rules speak and they agree, they are believed.
    floor = constants.RULE_PRECISION * ((raters == 0) & (rules > 0) & (yeses >= cast))
    ceiling = 1 - constants.RULE_PRECISION * ((raters == 0) & (rules > 0) & (yeses == 0))
    fired = votes.by_label(yeses > 0) / np.maximum(votes.by_label(informed), 1)
    only_no = np.bincount(label, votes.kind != _NO_RULE, n_labels) == 0
    unvoted = np.where(only_no, 0.5, np.minimum(fired / 2, 0.25))[votes.label]
    probs = np.where(cast > 0, yeses / np.maximum(cast, _TINY), unvoted)

    turnout = (votes.weight @ (cast * raters)) / max(votes.weight @ raters, _TINY)
    rates = _Rates(votes, float(np.interp(turnout, constants.VOTES_TO_TELL, (0.2, 1))))
    earlier = np.zeros(len(probs))
    for done in range(constants.PASSES):
        tick("estimating")
        n, hits = votes.tally(probs)
        for _ in range(1 if done else 4):
            rates.step(n, hits)
        positive, total = votes.by_label(probs * informed), votes.by_label(informed)
        mean = (positive.sum() + 0.5) / (total.sum() + 1)
        prior = constants.PREVALENCE_ROWS
        prevalence = (positive + prior * mean) / (total + prior)
        weights = novelty * _log_ratios(rates.logits)
        silence = np.choose(votes.kind, [0, *weights])
        intercept = logit(prevalence) + np.bincount(label, silence, n_labels)
        weights -= silence
        logits = intercept[votes.label] + votes.said[0] @ weights[0] + votes.said[1] @ weights[1]
        ahead = logits + constants.MOMENTUM * (logits - earlier) if done > 2 else logits
        probs, before, earlier = np.clip(expit(ahead), floor, ceiling), probs, logits
        if votes.weight @ np.abs(probs - before) < constants.SETTLED * positive.sum():
            break

    table = votes.novelty[:, None] * _log_ratios(rates.of_unseen_pairs())
    table[0].flat[votes.ignored_pairs] = 0
    dependence, reliability = _dependence(votes, probs, expit(rates.logits), prevalence)
    cast = n.sum(axis=0) * ~votes.rule
    total = np.bincount(label, cast * novelty, n_labels) + _TINY
    for own in weights:
        mean = novelty * (np.bincount(label, cast * own, n_labels) / total)[label]
        own += constants.POOLING * dependence * ~votes.rule * (mean - own)
    alone = votes.rule & (np.bincount(label, ~votes.rule, n_labels) == 0)[label]
    sure, yes_rule = logit(constants.RULE_PRECISION), alone & (votes.kind == _YES_RULE)
    weights[1, yes_rule] = np.maximum(weights[1], sure - intercept[label])[yes_rule]
    table[:, votes.source, label] = weights
    return SourceModel(table, intercept, prevalence, dependence, reliability)


def _log_ratios(logits: Array) -> Array:
    """What a no and a yes tell, from the logits of a yes without and with the label."""
    return np.stack([log_expit(sign * logits[1]) - log_expit(sign * logits[0]) for sign in (-1, 1)])


class _Rates:
    """The four effects. Raters and each kind of rule have a panel's and labels' of their own."""

    def __init__(self, votes: _Votes, freedom: float) -> None:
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


def _novelty(table: Sparse, weights: Array) -> Array:
    """For each source: 1 if it is like no other, and 1 / r if it is one of r copies."""
    votes = Sources.from_sparse(table, first_class=1)
    evidence = gather_evidence(Classes(2), votes, sample_weight=weights)
    rows = Design.of(evidence.pooled, Cells.of(evidence.layout, evidence.pooled, evidence.labeled))
    return novelty_of(rows)


def _kinds(source: Array, label: Array, n: Array, yeses: Array) -> Array:
    """A pair is a rule's if its source keeps to one answer by more than chance, or all do."""
    total, own = np.bincount(source, n), np.bincount(source, yeses)
    both = (own > 0) & (own < total)
    kind = np.full(len(n), _RATER)
    for rule, given in ((_NO_RULE, total - own), (_YES_RULE, own)):
        share = given @ both / max(total @ both, _TINY)
        kind[((given >= total) & (share**total < constants.BY_CHANCE))[source]] = rule
    kind[(np.bincount(label, n - yeses) == 0)[label]] = _YES_RULE
    return kind


def _out_of_scope(source: Array, label: Array, n: Array, yeses: Array) -> Array:
    """The pairs whose source says no only because it does not know the label.

    Yeses are taken to be Poisson, at a source's rate times a label's, on an unknown share of each
    source's labels, and never on the rest.
    """
    known, n_pairs = np.ones(len(n)), np.maximum(np.bincount(source), 1)
    unknown_share = np.bincount(source, yeses == 0) / (n_pairs + 1)
    by_label, by_source = np.bincount(label, yeses), np.bincount(source, yeses)
    known -= (yeses == 0) * unknown_share[source]
    habit = np.ones(len(n_pairs))
    for _ in range(10):
        rate = by_label / (np.bincount(label, known * n * habit[source]) + _TINY)
        habit = (by_source + 1) / (np.bincount(source, known * n * rate[label]) + 1)
        plausible = (1 - unknown_share[source]) * np.exp(-n * rate[label] * habit[source])
        known = np.where(yeses > 0, 1, plausible / (plausible + unknown_share[source] + _TINY))
        unknown_share = np.bincount(source, 1 - known) / (n_pairs + 1)
    return known < 0.1


def _dependence(
    votes: _Votes, probs: Array, rates: Array, prevalence: Array
) -> tuple[float, float]:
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
    least = (products.sum() - 2 * np.sqrt(products @ products)) / max(scale, _TINY)
    n, hits = (counts * voice for counts in votes.tally(probs))
    gap = rates[1] - rates[0]
    share = prevalence[votes.pair_label]
    said = rates[0] + share * gap
    cast = n.sum(axis=0)
    explained = cast @ (share * (1 - share) * gap**2) / max(cast @ (said * (1 - said)), _TINY)
    return float(np.clip(least / constants.DEPENDENT, 0, 1)), float(np.sqrt(explained))
