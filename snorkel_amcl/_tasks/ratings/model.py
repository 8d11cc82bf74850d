"""The estimate for ratings: a blend of models of the raters, with the mean rating among them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..._data.columns import SHARED
from ..._data.design import Design
from ..._estimate.balance import shift_to_balance, shift_toward_counts
from ..._estimate.gate import Gate, load_gate
from ..._estimate.interface import Estimate
from ..._utils.arrays import Array
from ..classes.model import fit_votes
from .gold import SPREADS, corrected, shift_for_balance, shift_for_labels
from .raters import Raters
from .stack import GATE, Stack


def fit_ordinal(rows: Design, balance: Array | None = None) -> Estimate:
    """Fit without labels. A `balance` is the classes' shares in the population."""
    if rows.cells.n_classes == 2 or not (raters := Raters(rows)).share:
        return fit_votes(rows, balance)
    stack, gate = Stack.of(raters), load_gate(GATE)
    if balance is not None:
        stack = stack.shifted(shift_for_balance(stack, balance))
    votes = None if np.isclose(raters.share, 1) else fit_votes(rows, balance)
    weights = _joined(raters, stack.coefficients(gate) @ stack.models, votes, balance)
    return RatingEstimate(stack, gate, votes, balance, weights)


@dataclass(frozen=True, eq=False)
class RatingEstimate:
    stack: Stack
    gate: Gate
    votes: Estimate | None  # The estimate for classes, if there are rules or attributes too.
    balance: Array | None
    weights: Array
    feature_weights = None

    def logits(self, rows: Design) -> Array:
        return rows.spread(self.weights)

    def learn(self, labeled: Design, spreads: dict[str, float] = SPREADS) -> RatingEstimate:
        if not len(labeled):
            return self
        stack = self.stack.shifted(shift_for_labels(labeled, self.weights, spreads))
        own = corrected(stack, stack.coefficients(self.gate), labeled, spreads)
        votes = self.votes and self.votes.learn(labeled)
        return replace(self, weights=_joined(stack.raters, own, votes, self.balance))

    def with_class_counts(self, counts: Array) -> RatingEstimate:
        rows = self.stack.raters.rows
        return replace(self, weights=shift_toward_counts(rows, self.weights, counts))

    def with_silent_prior(self, prior: Array) -> RatingEstimate:
        cells = self.stack.raters.rows.cells
        return replace(self, weights=cells.with_silent_rows_at(self.weights, prior))


def _joined(raters: Raters, own: Array, votes: Estimate | None, balance: Array | None) -> Array:
    """The raters' weights beside the other sources', each by its share of the votes."""
    weights, cells = own, raters.rows.cells
    if votes is not None:
        share = np.zeros(len(cells.columns))
        share[raters.columns] = share[SHARED] = raters.share
        weights = share[cells.column] * own + (1 - share[cells.column]) * votes.weights
    return weights if balance is None else shift_to_balance(raters.rows, weights, balance)
