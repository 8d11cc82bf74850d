"""The simplest model that fits: Dawid-Skene, then with duplicates merged, then a weighted vote."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..._data.design import Design
from ..._utils.arrays import Array
from .. import constants
from ..balance import shift_to_balance, shift_toward_counts
from ..labels import CellDirections, Sample
from .dawid_skene import Independent, fit_independent
from .goodness import Misfit, PairCounts
from .majority import majority_weights
from .panel import TINY, Panel, below
from .prior import prior_basis


@dataclass(frozen=True, eq=False)
class VoteEstimate:
    panel: Panel
    weights: Array
    trust: float
    feature_weights = None

    def logits(self, rows: Design) -> Array:
        return rows.spread(self.weights)

    def learn(self, labeled: Design) -> VoteEstimate:
        if not len(labeled):
            return self
        rows, balance = self.panel.rows, self.panel.balance
        sample = Sample.of(rows, self.logits(rows), labeled, self.logits(labeled), balance)
        basis = prior_basis(self.panel, self.weights, self.trust, labeled)
        kept = constants.KEPT ** (1 - self.trust)
        point = sample.posterior_mode(
            kept * self.logits(sample.rows), CellDirections(sample.rows, basis)
        )
        weights = kept * self.weights + basis @ point
        return replace(
            self, weights=weights if balance is None else shift_to_balance(rows, weights, balance)
        )

    def with_class_counts(self, counts: Array) -> VoteEstimate:
        return replace(self, weights=shift_toward_counts(self.panel.rows, self.weights, counts))

    def with_silent_prior(self, prior: Array) -> VoteEstimate:
        return replace(self, weights=self.panel.rows.cells.with_silent_rows_at(self.weights, prior))


def fit_votes(rows: Design, balance: Array | None = None) -> VoteEstimate:
    """Learn from the votes alone. A `balance` is the classes' shares in the population."""
    panel = Panel(rows, balance)
    if not panel.meaningful.any():
        return VoteEstimate(panel, panel.weights(0 * panel.meaning, panel.log_prior), 0.0)
    trust, weights = 0.0, np.zeros(len(rows.cells))
    hard = 1 - panel.spoken @ panel.softness / panel.spoken.sum()
    if rows.cells.full and hard > constants.NEGLIGIBLE:  # The test needs whole tables of counts.
        fitted, misfit = _fit_with_duplicates(panel)
        # A model with a negligible share is left out, to save fitting it.
        trust = (hard * _trust(panel, fitted, misfit) - 0.5) / (1 - 2 * constants.NEGLIGIBLE) + 0.5
        trust = min(max(trust, 0.0), 1.0)
        weights = trust * fitted.weights
    if trust < 1:
        majority = majority_weights(panel)
        if balance is not None:
            majority = rows.cells.with_silent_rows_at(majority, balance)
            majority = shift_to_balance(rows, majority, balance)
        weights += (1 - trust) * majority
    return VoteEstimate(panel, weights, float(trust))


def _fit_with_duplicates(panel: Panel) -> tuple[Independent, Misfit]:
    """Sources that agree may be right or be copies. They are merged only if the rest show it."""
    first, second, difference = panel.pairs
    counts = PairCounts(panel)

    def fit(likeness: Array) -> tuple[Independent, Misfit]:
        fitted, merged = (
            fit_independent(panel, panel.novelty(likeness)),
            likeness > constants.NEGLIGIBLE,
        )
        return fitted, counts.misfit(fitted, counts.among(first[merged], second[merged]))

    # Two rules hardly ever fire on the same rows by being right.
    rules = panel.unipolar[first] * panel.unipolar[second]
    fitted, misfit = fit(rules * below(difference, constants.NEGLIGIBLE))
    if not len(first):
        return fitted, misfit
    # If the suspects were right, the others would have nothing left to agree on.
    suspect, likeness = np.isin(counts.source, first), below(difference, constants.DUPLICATE)
    evidence = counts.misfit(fitted, suspect | suspect[:, None]).agreement
    if len(panel.starts) - len(np.unique(first)) > 1:
        evidence = max(evidence, misfit.overall / 2)
    # The more there are of them, the less likely that they are all nearly flawless.
    evidence += constants.ZR * np.log(1 + np.bincount(first, likeness).max())
    return fit(likeness) if evidence > constants.SIGNIFICANT else (fitted, misfit)


def _trust(panel: Panel, fitted: Independent, misfit: Misfit) -> float:
    """From 0 to 1: the weight of Dawid-Skene beside the weighted majority vote."""
    rules = panel.spoken @ panel.unipolar / panel.spoken.sum()
    passes = below(max(misfit.overall, -rules * misfit.agreement, 0), constants.SIGNIFICANT)
    harmless = (1 - rules) * below(misfit.unexplained, constants.UNEXPLAINED)
    trust = max(passes, harmless)
    if panel.balance is not None and constants.FB:
        return float(trust)
    # Its classes may be clusters of another kind, so it must not overrule many votes.
    votes = panel.count(fitted.novelty * panel.voice)
    chosen = fitted.probs >= fitted.probs.max(axis=1, keepdims=True)
    followed, most = (panel.counts @ table.max(axis=1) for table in (votes * chosen, votes))
    untested = below(misfit.freedom / len(panel.starts), constants.RT)
    follows = below(1 - followed / (most + TINY), constants.NEGLIGIBLE)
    return float(trust * follows * (1 - rules * untested))
