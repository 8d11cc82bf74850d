"""The simplest model that fits: Dawid-Skene, then with duplicates merged, then a weighted vote."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..._data.design import Design
from ..._estimate import constants
from ..._estimate.balance import shift_to_balance, shift_toward_counts
from ..._utils.arrays import Array
from .dawid_skene import Independent, fit_independent
from .gold import corrected
from .goodness import Misfit, PairCounts
from .majority import majority_weights
from .panel import TINY, Panel, below


@dataclass(frozen=True, eq=False)
class VoteEstimate:
    panel: Panel
    weights: Array
    trust: float = 0.0
    independence: float = 0.0  # From 0 to 1: how surely the sources passed the test of it.
    feature_weights = None

    def logits(self, rows: Design) -> Array:
        return rows.spread(self.weights)

    def learn(self, labeled: Design) -> VoteEstimate:
        if not len(labeled):
            return self
        weights = corrected(self.panel, self.weights, self.weights[None], labeled)
        return replace(self, weights=weights)

    def with_class_counts(self, counts: Array) -> VoteEstimate:
        return replace(self, weights=shift_toward_counts(self.panel.rows, self.weights, counts))

    def with_silent_prior(self, prior: Array) -> VoteEstimate:
        return replace(self, weights=self.panel.rows.cells.with_silent_rows_at(self.weights, prior))


def fit_votes(rows: Design, balance: Array | None = None) -> VoteEstimate:
    """Learn from the votes alone. A `balance` is the classes' shares in the population."""
    panel = Panel(rows, balance)
    if not panel.meaningful.any():
        return VoteEstimate(panel, panel.weights(0 * panel.meaning, panel.log_prior))
    share, sure, independence, weights = 0.0, 0.0, 0.0, np.zeros(len(rows.cells))
    spoken = panel.spoken * panel.meaningful
    hard = 1 - float(spoken @ panel.softness / spoken.sum())
    if rows.cells.full and hard > constants.NEGLIGIBLE:  # The test needs whole tables of counts.
        fitted, misfit = _fit_with_duplicates(panel)
        share, passes = _rounded(hard * _share(panel, fitted, misfit)), _rounded(misfit.passes)
        # Three sources fit any model, but fix its weights. Two, or near copies, do not even that.
        distinct = panel.voice @ panel.novelty(below(panel.pairs[2], constants.DUPLICATE))
        unfixed = misfit.powerless * bool(distinct < 2 + constants.NEGLIGIBLE)
        independence = hard * passes * (1 - (misfit.powerless + unfixed) / 2)
        sure = passes * (1 - _rounded(unfixed) * (balance is None))  # A known balance fixes them.
        weights = share * constants.TEMPER ** (1 - sure) * fitted.weights
    if share < 1:
        majority = majority_weights(panel)
        if balance is not None:
            majority = rows.cells.with_silent_rows_at(majority, balance)
        weights += (1 - share) * majority
    if balance is not None and share * sure < 1:  # Otherwise it is in the prior, and that fits.
        weights = shift_to_balance(rows, weights, balance)
    return VoteEstimate(panel, weights, float(share * independence), float(independence))


def _rounded(share: float) -> float:
    """0 or 1 if it is all but that. A model with a negligible share then need not be fitted."""
    return min(max((share - constants.NEGLIGIBLE) / (1 - 2 * constants.NEGLIGIBLE), 0.0), 1.0)


def _fit_with_duplicates(panel: Panel) -> tuple[Independent, Misfit]:
    """Sources that agree may be right or be copies. They are merged only if the rest show it."""
    first, second, difference = panel.pairs
    counts = PairCounts(panel)

    def fit(likeness: Array) -> tuple[Independent, Misfit]:
        fitted, merged = (
            fit_independent(panel, panel.novelty(likeness)),
            (likeness > constants.NEGLIGIBLE) | panel.exact,
        )
        return fitted, counts.misfit(fitted, counts.among(first[merged], second[merged]))

    # Two rules hardly ever fire on the same rows by being right.
    rules = panel.unipolar[first] * panel.unipolar[second] * below(difference, constants.NEGLIGIBLE)
    fitted, misfit = fit(rules)
    if not len(first):
        return fitted, misfit
    # If the suspects were right, the others would have nothing left to agree on.
    suspect, likeness = np.isin(counts.source, first), below(difference, constants.DUPLICATE)
    evidence = counts.misfit(fitted, suspect | suspect[:, None]).agreement
    if len(panel.starts) - len(np.unique(first)) > 1:
        evidence = max(evidence, misfit.overall / 2)
    # The more there are of them, the less likely that they are all nearly flawless. But on many
    # rows, copies would show plainly.
    evidence += np.log((1 + np.bincount(first, likeness).max()) / 2)
    evidence -= np.log(panel.size / constants.ESTIMATE_LABELS) / 2
    if evidence > constants.SIGNIFICANT:
        return fit(likeness)
    # Exact copies are independent only if they are flawless, which any misfit rules out.
    if panel.exact.any() and not _rounded(misfit.passes):
        return fit(np.maximum(rules, panel.exact))
    return fitted, misfit


def _share(panel: Panel, fitted: Independent, misfit: Misfit) -> float:
    """From 0 to 1: the weight of Dawid-Skene beside the weighted majority vote.

    Its classes may be clusters of another kind. So short of proof that it fits, it may overrule
    few votes. Rules get no benefit of the doubt, as their firing together is all it knows of them.
    """
    rules = panel.rules_share
    harmless = (1 - rules) * below(misfit.unexplained, constants.UNEXPLAINED)
    if _rounded(misfit.proves) == 1 or _rounded(max(misfit.passes, harmless)) == 0:
        return max(misfit.passes, harmless)
    votes = panel.count(fitted.novelty * panel.voice)
    most = panel.counts @ votes.max(axis=1) + TINY

    def overruled(odds: Array) -> float:
        chosen = odds >= odds.max(axis=1, keepdims=True)
        return 1 - panel.counts @ (votes * chosen).max(axis=1) / most

    lost = overruled(fitted.probs)
    follows = max(below(lost, constants.NEGLIGIBLE), misfit.proves)
    if _rounded(follows) < 1:  # Votes for a rare class may be overruled by its rarity alone.
        shares = panel.rows.share @ fitted.probs + TINY if panel.balance is None else panel.balance
        excused = below(overruled(fitted.probs / shares), constants.NEGLIGIBLE) * (1 - rules)
        follows = max(follows, excused * (misfit.related if panel.balance is None else 1))
    if panel.balance is not None:  # It may well overrule lone rules for a rare class.
        follows = max(follows, rules)
    share = max(misfit.passes * follows, harmless * below(2.5 * lost, constants.NEGLIGIBLE))
    drift = 1 + np.log(max(panel.size / constants.ESTIMATE_LABELS, 1)) / 2  # From the priors.
    return share * (1 - min(drift * rules, 1) * misfit.powerless * (panel.balance is None))
