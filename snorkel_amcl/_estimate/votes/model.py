"""The pilot: a linear predictor from the votes alone, which labels then move."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

from ..._data.design import Design
from ..._utils.arrays import Array
from ..balance import shift_to_balance, shift_toward_counts
from .cautious import cautious_weights
from .independent import independent_weights
from .labels import LabelPrior
from .panel import Panel
from .tally import vote_weights, with_lean


@dataclass(frozen=True, eq=False)
class Pilot:
    panel: Panel
    weights: Array  # On the cells. The pilot is the softmax of their sums.
    belief: float  # How far the sources pass as independent given the class, from 0 to 1.
    balance: Array | None

    @classmethod
    def fit(cls, rows: Design, balance: Array | None = None) -> Pilot:
        """Learn from the votes alone. With a `balance`, those are the mean probabilities."""
        panel = Panel(rows)
        votes = vote_weights(panel)
        weights, belief = votes, 0.0
        # The test of fit needs whole tables, counts, and something that names the classes.
        if rows.cells.full and panel.softness.max() < 0.5 and panel.meaningful.any():
            start = with_lean(panel, votes) + panel.known(balance)
            weights, belief = independent_weights(panel, start, balance)
        if belief < 1:
            weights = belief * weights + (1 - belief) * cautious_weights(panel, votes, balance)
        return cls(panel, weights, belief, balance)._balanced()

    def learn(self, labeled: Design) -> Pilot:
        """The label-free pilot, moved by labeled rows on the same cells."""
        if not len(labeled):
            return self
        return replace(self, weights=self._prior.posterior_mode(labeled))._balanced()

    def with_class_counts(self, counts: Array) -> Pilot:
        """The pilot, moved by how many labels of each class there are in a sample."""
        return replace(self, weights=shift_toward_counts(self.panel.rows, self.weights, counts))

    def with_silent_prior(self, prior: Array) -> Pilot:
        """The pilot that gives `prior` to rows with no vote."""
        return replace(self, weights=self.panel.cells.with_silent_rows_at(self.weights, prior))

    def _balanced(self) -> Pilot:
        if self.balance is None:
            return self
        return replace(self, weights=shift_to_balance(self.panel.rows, self.weights, self.balance))

    @property
    def trust(self) -> float:
        return self.belief

    def logits(self, rows: Design) -> Array:
        """(rows, classes), for any rows on the same cells."""
        return rows.spread(self.weights)

    @cached_property
    def _prior(self) -> LabelPrior:
        return LabelPrior(self.panel, self.weights, self.belief)
