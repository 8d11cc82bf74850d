"""The estimate with features: the votes' logits, plus a linear model that the votes teach."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..._data.columns import SILENT
from ..._data.design import Design
from ..._estimate.balance import shift_to_balance, shift_toward_counts
from ..._estimate.gate import load_gate
from ..._estimate.interface import Estimate
from ..._inputs.picked import Picked
from ..._utils.arrays import Array, softmax
from .gold import COEFFICIENTS, Corrector
from .regression import SIGNIFICANT, Evidence, Labels, regress
from .space import Space
from .stack import GATE, Linear, Stack
from .weights import FeatureWeights, linear_logits

_MOST_LABELED = 30_000  # More labeled rows than this are thinned for the features' part.


def fit_features(rows: Design, votes: Estimate, balance: Array | None = None) -> FeatureEstimate:
    """Learn without labels, from the estimate that `votes` makes of the same rows."""
    space = Space.of(rows)
    stack = stack_of(rows, space, votes, balance)
    model = stack.blend(load_gate(GATE)) if stack else None
    return FeatureEstimate.of(rows, space, votes, balance, model)


def stack_of(rows: Design, space: Space, votes: Estimate, balance: Array | None) -> Stack | None:
    """Unless the classes' shares are known, the features alone decide the rows with no vote."""
    if balance is None:
        votes = votes.with_silent_prior(np.full(rows.cells.n_classes, 1 / rows.cells.n_classes))
    return Stack.of(rows, space, votes.weights, balance is not None)


@dataclass(frozen=True, eq=False)
class FeatureEstimate:
    rows: Design
    space: Space  # Holds `rows`.
    votes: Estimate  # Without labels.
    balance: Array | None
    weights: Array
    evidence: Evidence | None  # None if the features are of no use.

    @classmethod
    def of(
        cls,
        rows: Design,
        space: Space,
        votes: Estimate,
        balance: Array | None,
        model: Linear | None,
    ) -> FeatureEstimate:
        alone = cls(rows, space, votes, balance, votes.weights, None)
        return alone._with(model) if model else alone

    def learn(
        self, labeled: Design, coefficients: dict[str, float] = COEFFICIENTS
    ) -> FeatureEstimate:
        if not len(labeled):
            return self
        cells, learned = self.rows.cells, self.votes.learn(labeled).weights
        labeled = labeled.take(np.arange(0, len(labeled), -(-len(labeled) // _MOST_LABELED)))
        corrector = Corrector(self.rows, self.space, labeled, coefficients)
        if not self.evidence and regress(corrector.seen, corrector.gold)[1] <= SIGNIFICANT:
            return replace(self, weights=learned)

        weights = self.weights.copy()
        # The votes' estimate cannot tell that rows were picked for being this one's mistakes.
        if (labeled.picked != Picked.MISTAKES).all():
            weights += coefficients["votes"] * (learned - self.votes.weights)
        # Labels that were not picked by their class show what the rows with no vote hold.
        if np.isin(labeled.picked, [Picked.RANDOM, Picked.VOTES]).all():
            on_silent_rows = learned[cells.silence] + learned[cells.balance]
            weights[cells.silence] = on_silent_rows - weights[cells.balance]
        evidence = self.evidence or Evidence.none(self.space, cells.n_classes)
        return self._with(corrector.corrected(Linear(weights, evidence)))

    def with_class_counts(self, counts: Array) -> FeatureEstimate:
        weights = shift_toward_counts(self.rows, self.weights, counts, self._from_features)
        return replace(self, weights=weights)

    def with_silent_prior(self, prior: Array) -> FeatureEstimate:
        """Where the features were learned beside rows with no vote, they speak for such rows."""
        if self.evidence and self.rows.mass[SILENT]:
            return self
        return replace(self, weights=self.rows.cells.with_silent_rows_at(self.weights, prior))

    def logits(self, rows: Design) -> Array:
        if rows is self.rows:
            return rows.spread(self.weights) + self._from_features
        limits = self.space.scaling.limits
        return rows.spread(self.weights) + linear_logits(rows.features, self._linear, limits)

    @cached_property
    def feature_weights(self) -> FeatureWeights:
        """The model for features alone learns this estimate's labels."""
        labels = Labels(softmax(self.logits(self.rows)), self.rows.weights)
        found, scaling = regress(self.space, labels)[0], self.space.scaling
        alone = scaling.linear_model(found.slopes, found.intercept + np.log(labels.class_shares))
        return FeatureWeights(self._linear, alone, scaling.limits)

    def _with(self, model: Linear) -> FeatureEstimate:
        found = replace(self, weights=model.weights, evidence=model.evidence)
        if self.balance is None:
            return found
        weights = shift_to_balance(self.rows, model.weights, self.balance, found._from_features)
        return replace(found, weights=weights)

    @cached_property
    def _from_features(self) -> Array | float:
        """What the features add to the logits of `rows`."""
        if not self.evidence:
            return 0.0
        return self.space.times(self.evidence.slopes) + self.evidence.intercept

    @property
    def _linear(self) -> Array:
        evidence = self.evidence or Evidence.none(self.space, self.rows.cells.n_classes)
        return self.space.scaling.linear_model(evidence.slopes, evidence.intercept)
