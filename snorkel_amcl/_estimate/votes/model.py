"""The simplest model that fits: Dawid-Skene, then with duplicates merged, then a weighted vote."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..._data.design import Design
from ..._utils.arrays import Array, by_column
from .. import constants
from ..balance import shift_to_balance, shift_toward_counts
from .dawid_skene import Independent, fit_independent, teach
from .goodness import Misfit, PairCounts
from .labels import posterior_mode
from .majority import majority_weights
from .panel import TINY, Panel
from .selection import Selection


@dataclass(frozen=True, eq=False)
class VoteEstimate:
    panel: Panel
    weights: Array
    trust: float
    independent: Independent | None = None
    feature_weights = None

    def logits(self, rows: Design) -> Array:
        return rows.spread(self.weights)

    def learn(self, labeled: Design) -> VoteEstimate:
        if not len(labeled):
            return self
        panel, centre = self.panel, self.weights
        selection = Selection.of(panel.rows, self.logits(panel.rows), labeled, self.logits(labeled))
        if constants.L_SEMI and self.independent and self.trust > 0.03 and selection.random:
            taught = teach(panel, self.independent, labeled)
            centre = centre + self.trust * (taught - self.independent.weights)
        by_class = selection.by_class or panel.balance is not None
        weights = posterior_mode(
            panel, centre, self.trust, labeled, replace(selection, by_class=by_class)
        )
        if panel.balance is not None:
            weights = shift_to_balance(panel.rows, weights, panel.balance)
        return replace(self, weights=weights)

    def with_class_counts(self, counts: Array) -> VoteEstimate:
        return replace(self, weights=shift_toward_counts(self.panel.rows, self.weights, counts))

    def with_silent_prior(self, prior: Array) -> VoteEstimate:
        return replace(self, weights=self.panel.rows.cells.with_silent_rows_at(self.weights, prior))


def fit_votes(rows: Design, balance: Array | None = None) -> VoteEstimate:
    """Learn from the votes alone. A `balance` is the classes' shares in the population."""
    panel = Panel(rows, balance)
    if not panel.meaningful.any():
        prior = 0.0 if balance is None else np.log(balance)
        return VoteEstimate(panel, panel.weights(0 * panel.meaning, prior), 0.0)
    fitted, trust, weights = None, 0.0, np.zeros(len(rows.cells))
    hard = 1 - panel.spoken @ panel.softness / panel.spoken.sum()
    if rows.cells.full and hard > 0.03:
        fitted, misfit = _fit_with_duplicates(panel)
        trust = hard * _trust(panel, fitted, misfit)
        trust = float(np.clip((trust - 0.05) / 0.9, 0, 1))
        weights = trust * fitted.weights
    if trust < 1:
        majority = majority_weights(panel)
        if balance is not None:
            majority = rows.cells.with_silent_rows_at(majority, balance)
            majority = shift_to_balance(rows, majority, balance)
        weights += (1 - trust) * majority
    return VoteEstimate(panel, weights, trust, fitted)


def _fit_with_duplicates(panel: Panel) -> tuple[Independent, Misfit]:
    """Sources that agree may be right or be copies. They are merged only if the rest show it."""
    first, second, correlation = panel.pairs
    counts = PairCounts(panel)
    # Two rules hardly ever fire on the same rows by being right.
    likeness = correlation**constants.LIKENESS * panel.unipolar[first] * panel.unipolar[second]
    fitted = fit_independent(panel, panel.novelty(likeness))
    misfit = counts.misfit(fitted, counts.among(first[likeness > 0.05], second[likeness > 0.05]))
    if not len(first):
        return fitted, misfit
    suspect = np.isin(counts.source, first)
    evidence = counts.misfit(fitted, suspect | suspect[:, None]).agreement
    if len(panel.starts) - len(np.unique(first)) > 1:
        evidence = max(evidence, misfit.overall / 2)
    # The more there are of them, the less likely that they are all nearly flawless.
    evidence += constants.ZR * (np.bincount(first, correlation > 0.85).max() - 2)
    if evidence < constants.SIGNIFICANT:
        return fitted, misfit
    likeness = _logistic(25 * (correlation - constants.DUPLICATE))
    fitted = fit_independent(panel, panel.novelty(likeness))
    return fitted, counts.misfit(
        fitted, counts.among(first[likeness > 0.1], second[likeness > 0.1])
    )


def _trust(panel: Panel, fitted: Independent, misfit: Misfit) -> float:
    """From 0 to 1: the weight of Dawid-Skene beside the weighted majority vote."""
    rules = panel.spoken @ panel.unipolar / panel.spoken.sum()
    passes = _logistic(1.5 * (constants.ZT - max(misfit.overall, -rules * misfit.agreement)))
    harmless = (1 - rules) / (1 + (misfit.unexplained / constants.UNEXPLAINED) ** 2)
    rows = panel.rows
    votes = by_column(rows.spread(panel.weights(panel.ballots(fitted.novelty * panel.voice))))
    most = panel.counts @ votes.max(axis=1) + TINY

    def following(probs: Array) -> float:
        chosen = probs >= probs.max(axis=1, keepdims=True)
        return float(panel.counts @ (votes * chosen).max(axis=1) / most)

    follows, least = following(fitted.probs), constants.FOLLOWS
    if panel.balance is not None:
        follows, least = max(follows, following(fitted.probs / panel.balance)), constants.F1
    trust = max(passes, harmless) * _logistic(80 * (follows - least))
    return float(trust * (1 - constants.RT * rules * (panel.balance is None)))


def _logistic(value: Array | float) -> Array:
    return 0.5 + 0.5 * np.tanh(np.divide(value, 2))
