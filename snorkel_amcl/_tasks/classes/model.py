"""The estimate from votes: a blend of textbook models, which gold labels then correct."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..._data.design import Design
from ..._estimate.balance import shift_to_balance, shift_toward_counts
from ..._utils.arrays import Array
from .gold import corrected
from .panel import Panel
from .stack import Stack


@dataclass(frozen=True, eq=False)
class VoteEstimate:
    panel: Panel
    weights: Array
    trust: float = 0.0  # Near 1 if the sources look independent, and near 0 if they err together.
    feature_weights = None

    def logits(self, rows: Design) -> Array:
        return rows.spread(self.weights)

    def learn(self, labeled: Design) -> VoteEstimate:
        if not len(labeled):
            return self
        weights = corrected(self.panel, self.weights, self.trust, labeled)
        return replace(self, weights=weights)

    def with_class_counts(self, counts: Array) -> VoteEstimate:
        return replace(self, weights=shift_toward_counts(self.panel.rows, self.weights, counts))

    def with_silent_prior(self, prior: Array) -> VoteEstimate:
        return replace(self, weights=self.panel.rows.cells.with_silent_rows_at(self.weights, prior))


def fit_votes(rows: Design, balance: Array | None = None) -> VoteEstimate:
    """Learn from the votes alone. A `balance` is the classes' shares in the population."""
    panel = Panel(rows, balance)
    if not panel.meaningful.any():
        return VoteEstimate(panel, panel.weights(0, panel.log_balance))
    weights, trust = Stack.of(panel).blend()
    if balance is not None:
        weights = shift_to_balance(rows, weights, balance)
    return VoteEstimate(panel, weights, trust)
