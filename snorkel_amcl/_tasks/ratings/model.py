"""The estimate for ratings: two models of the raters, weighed by how well each fits."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from ..._data.columns import SHARED
from ..._data.design import Design
from ..._estimate.balance import shift_to_balance, shift_toward_counts
from ..._estimate.interface import Estimate
from ..._estimate.labels import Sample
from ..._utils.arrays import Array
from ..classes.model import fit_votes
from . import constants
from .factor import Factor
from .labels import corrected, explains_mistakes, follow_the_level, log_likelihood, shared_shift
from .raters import Raters
from .tables import Tables


def fit_ordinal(rows: Design, balance: Array | None = None) -> Estimate:
    """Fit without labels. A `balance` is the classes' shares in the population.

    The estimate from votes takes over as far as the order is of no use: for rules and attributes,
    and for raters whose errors ignore it.
    """
    if rows.cells.n_classes == 2 or not (raters := Raters(rows)).share:
        return fit_votes(rows, balance)
    factor = Factor.fit(raters)
    own, trust, graded = _weigh_models(factor, balance)
    share = raters.share * graded
    votes = fit_votes(rows, balance) if share < 1 - 1e-9 else None
    if votes is not None and not share:
        return votes
    return Ordinal(factor, own, votes, share, balance, own.ravel(), trust)._with(own, votes)


@dataclass(frozen=True, eq=False)
class Ordinal:
    factor: Factor
    own: Array  # (used columns, classes): the two models' weights, before any label.
    votes: Estimate | None
    share: float  # Of the two models beside `votes`, on the raters' columns.
    balance: Array | None
    weights: Array
    trust: float  # The probability that the raters are independent given the class.
    feature_weights = None

    @property
    def _rows(self) -> Design:
        return self.factor.raters.rows

    def logits(self, rows: Design) -> Array:
        return rows.spread(self.weights)

    def learn(self, labeled: Design) -> Ordinal:
        if not len(labeled) or not follow_the_level(self.factor, labeled):
            return self
        own, trust, shift = self.own, self.trust, shared_shift(self.factor, labeled)
        sample = self._sample(own, labeled)
        # Labels that set a whole panel right must not be taken for a pick of its mistakes.
        off = abs(shift) >= constants.WRONG_CLASS or sample.selection.by_mistake
        if off and not sample.selection.by_class and explains_mistakes(own, labeled):
            own = self.factor.hedged(shift)
            sample = self._sample(own, labeled)
        if sample.selection.random:
            own, trust, _ = _weigh_models(self.factor, self.balance, labeled, shift)
        own = corrected(self.factor.raters, own, sample)
        return replace(self, trust=trust)._with(own, self.votes and self.votes.learn(labeled))

    def with_class_counts(self, counts: Array) -> Ordinal:
        return replace(self, weights=shift_toward_counts(self._rows, self.weights, counts))

    def with_silent_prior(self, prior: Array) -> Ordinal:
        return replace(self, weights=self._rows.cells.with_silent_rows_at(self.weights, prior))

    def _sample(self, own: Array, labeled: Design) -> Sample:
        rows = self._rows
        return Sample.of(rows, rows.operand @ own, labeled, labeled.operand @ own, self.balance)

    def _with(self, own: Array, votes: Estimate | None) -> Ordinal:
        table = own - own.mean(axis=1, keepdims=True)
        if votes is not None:
            share = np.zeros((len(table), 1))
            share[self.factor.raters.columns] = share[SHARED] = self.share
            table = share * table + (1 - share) * votes.weights.reshape(table.shape)
        weights = table.ravel()
        if self.balance is not None:
            weights = shift_to_balance(self._rows, weights, self.balance)
        return replace(self, weights=weights)


def _weigh_models(
    factor: Factor, balance: Array | None, labeled: Design | None = None, shift: float = 0.0
) -> tuple[Array, float, float]:
    """(used columns, classes) weights, the tables' share in them, and `Tables.graded`.

    Raters who see the class itself agree on whole classes. If many rows lie between two, the
    raters share a level of their own, which may be off, and their agreement proves less.
    """
    raters, continuous = factor.raters, factor.hedged(shift)
    if raters.n_classes > constants.MOST_GRADES or raters.soft.softness == 1:
        return continuous, 0.0, 1.0
    tables = Tables.fit(raters, factor.weights(shift), balance, labeled)
    discrete, evidence = tables.weights(), tables.evidence_for_levels_between()
    if labeled is not None:
        evidence += log_likelihood(continuous, labeled) - log_likelihood(discrete, labeled)
    trust = float(expit(-evidence)) * (1 - raters.soft.softness)
    return trust * discrete + (1 - trust) * continuous, trust, tables.graded
