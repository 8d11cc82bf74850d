"""The estimate for ratings: two models of the raters, weighed by how well each fits."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from ..._data.columns import SHARED
from ..._data.design import Design
from ..._utils.arrays import Array
from ..balance import shift_to_balance, shift_toward_counts
from ..interface import Estimate
from ..labels import Sample
from ..votes import fit_votes
from . import constants
from .factor import Factor
from .labels import corrected, explains_mistakes, log_likelihood, shared_shift
from .raters import Raters
from .tables import evidence_for_levels_between, fit_tables, table_weights


def fit_ordinal(rows: Design, balance: Array | None = None) -> Estimate:
    """Fit without labels. With a `balance`, those are the mean probabilities."""
    raters = Raters(rows)
    if not raters.share:
        return fit_votes(rows, balance)
    factor = Factor.fit(raters)
    others = fit_votes(rows, balance) if raters.share < 1 - 1e-9 else None
    weights, trust = _weigh_models(factor, balance)
    return Ordinal(
        factor, others, balance, weights, _finish(raters, weights, others, balance), trust
    )


@dataclass(frozen=True, eq=False)
class Ordinal:
    factor: Factor
    others: Estimate | None  # The estimate from votes, if some sources are no raters.
    balance: Array | None
    own: Array  # (used columns, classes): the raters' weights, before any label.
    weights: Array  # On the cells.
    trust: float  # The probability that the raters are independent given the class.
    feature_weights = None

    def logits(self, rows: Design) -> Array:
        return rows.spread(self.weights)

    def learn(self, labeled: Design) -> Ordinal:
        if not len(labeled):
            return self
        raters, shift = self.factor.raters, shared_shift(self.factor, labeled)
        weights, trust = self.own, self.trust
        sample = self._sample(weights, labeled)
        # Labels that set a whole panel right must not be taken for a pick of its mistakes.
        if not sample.selection.by_class and explains_mistakes(shift, weights, labeled):
            weights = self.factor.hedged(shift)
            sample = self._sample(weights, labeled)
        if sample.selection.random:
            weights, trust = _weigh_models(self.factor, self.balance, labeled, shift)
        weights = corrected(raters, weights, sample)
        others = self.others and self.others.learn(labeled)
        return replace(self, weights=_finish(raters, weights, others, self.balance), trust=trust)

    def _sample(self, weights: Array, labeled: Design) -> Sample:
        rows = self.factor.raters.rows
        logits = rows.operand @ weights
        return Sample.of(rows, logits, labeled, labeled.operand @ weights, self.balance)

    def with_class_counts(self, counts: Array) -> Ordinal:
        rows = self.factor.raters.rows
        return replace(self, weights=shift_toward_counts(rows, self.weights, counts))

    def with_silent_prior(self, prior: Array) -> Ordinal:
        cells = self.factor.raters.rows.cells
        return replace(self, weights=cells.with_silent_rows_at(self.weights, prior))


def _weigh_models(
    factor: Factor, balance: Array | None, labeled: Design | None = None, shift: float = 0.0
) -> tuple[Array, float]:
    """(used columns, classes) weights, and the share of the confusion tables in them.

    Raters who see the class itself agree on whole classes. If many rows lie between two, the
    raters share a level of their own, which may be off, and their agreement proves less.
    """
    raters = factor.raters
    if raters.n_classes > constants.MOST_GRADES or raters.soft.softness == 1:
        return factor.hedged(shift), 0.0
    tables = fit_tables(raters, factor.weights(shift), balance, labeled)
    discrete, continuous = table_weights(raters, *tables), factor.hedged(shift)
    evidence = evidence_for_levels_between(raters, *tables)
    if labeled is not None:
        evidence += log_likelihood(continuous, labeled) - log_likelihood(discrete, labeled)
    trust = float(expit(-evidence)) * (1 - raters.soft.softness)
    return trust * discrete + (1 - trust) * continuous, trust


def _finish(raters: Raters, table: Array, others: Estimate | None, balance: Array | None) -> Array:
    """Weights on the cells. The estimate from votes counts as far as its sources are no raters."""
    table = table - table.mean(axis=1, keepdims=True)
    if others is not None:
        share = np.zeros((len(table), 1))
        share[raters.columns] = share[SHARED] = raters.share
        table = share * table + (1 - share) * others.weights.reshape(table.shape)
    weights = table.ravel()
    return weights if balance is None else shift_to_balance(raters.rows, weights, balance)
