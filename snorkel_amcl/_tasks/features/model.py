"""The estimate with features: the votes' logits, plus a linear model that the votes teach."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..._data.columns import SILENT
from ..._data.design import Design
from ..._estimate.balance import shift_to_balance, shift_toward_counts
from ..._estimate.interface import Estimate
from ..._estimate.labels import Sample
from ..._utils.arrays import Array, by_column, softmax
from . import constants
from .end_model import fit_end_model
from .labels import Corrector
from .regression import Regression, calibrate, regress
from .space import Space
from .votes import learn_from_votes
from .weights import FeatureWeights, feature_keys, linear_logits
from .worth import regress_with_worth

_MOST_LABELED = 30_000  # More labeled rows than this are thinned for the features' part.


@dataclass(frozen=True, eq=False)
class _LabelFree:
    """What is learned without labels. Every estimate from the same rows shares it."""

    rows: Design
    space: Space  # Holds `rows`.
    balance: Array | None
    votes: Estimate
    weights: Array  # The votes', as they count beside the features.
    regression: Regression
    boost: float  # What the regression is multiplied by.

    @cached_property
    def keys(self) -> Array:
        return feature_keys(self.rows.features)


@dataclass(frozen=True, eq=False)
class FeatureEstimate:
    base: _LabelFree
    trust: float
    worth: float  # From 0 to 1: how far the features are used. At 0, this is the votes' estimate.
    weights: Array
    slopes: Array  # (scaled features, classes). Their intercept is among the weights.

    @classmethod
    def fit(cls, rows: Design, votes: Estimate, balance: Array | None = None) -> FeatureEstimate:
        """Learn without labels, from the estimate that `votes` makes of the same rows."""
        space = Space.of(rows)
        worth, boost, weights, found = learn_from_votes(rows, space, votes, balance is not None)
        base = _LabelFree(rows, space, balance, votes, weights, found, boost)
        fitted = cls(base, votes.trust, worth, weights, found.slopes)
        return fitted._finished(weights, found.scaled(boost)) if worth else fitted

    def learn(self, labeled: Design) -> FeatureEstimate:
        """Correct the logits on the labeled rows, learn all rows' new labels, and correct again."""
        if not len(labeled):
            return self
        base, rows, cells = self.base, self.base.rows, self.base.rows.cells
        votes = base.votes.learn(labeled)
        if len(labeled) > _MOST_LABELED:
            labeled = labeled.take(np.linspace(0, len(labeled) - 1, _MOST_LABELED).astype(int))
        sample = Sample.of(rows, self._own_logits, labeled, self.logits(labeled), base.balance)
        seen, worth = base.space.on(sample.rows), self.worth
        gold = np.where(np.arange(len(sample.rows)) < len(labeled), sample.rows.weights, 0)
        if worth < 1:
            worth = max(worth, regress_with_worth(seen, sample.targets, gold, rows, base.space)[1])
        if not worth:
            return replace(self, trust=votes.trust, weights=votes.weights)

        # The votes' estimate cannot tell that rows were picked for being this one's mistakes.
        move = (votes.weights - base.votes.weights) * (not sample.selection.by_mistake)
        move[cells.silence] -= self.worth * (move[cells.silence] + move[cells.balance])
        weights = base.weights + move
        doubt = worth * base.boost / constants.BOOST * (1 - constants.TRUSTED * self.trust)
        corrector = Corrector(sample, seen, doubt)

        def corrected(found: Regression, on_sample: Array) -> tuple[Array, Regression]:
            scales, shared, slopes = corrector.fit(sample.rows.spread(weights), on_sample)
            fixed, found = scales[0] * weights, found.scaled(scales[1])
            fixed[-len(shared) :] += shared
            left_out = found.left_out[: len(rows)] + base.space.times(slopes)
            return fixed, replace(found, slopes=found.slopes + slopes, left_out=left_out)

        found = base.regression.scaled(1 if sample.selection.random else base.boost)
        fixed, found = corrected(found, seen.times(found.slopes) + found.intercept)
        if not sample.selection.by_mistake:
            probs = softmax(constants.SHARPNESS * (rows.spread(fixed) + found.left_out))
            # A labeled row is among `rows` too, where it would teach the regression its own label.
            unlabeled = ~np.isin(base.keys, feature_keys(labeled.features))
            counts = np.append(rows.weights * unlabeled, constants.GOLD_WEIGHT * gold)
            probs = by_column(np.vstack([probs, sample.targets]))
            found = regress(base.space.joined(seen), probs, counts).scaled(worth * base.boost)
            fixed, found = corrected(found, found.left_out[len(rows) :])
        if sample.selection.by_class and not sample.selection.by_mistake and base.balance is None:
            # Such labels cannot move the silent rows here. The votes' estimate finds their shares.
            fixed[cells.silence] += votes.weights[cells.silence] + votes.weights[cells.balance]
        return replace(self, trust=votes.trust, worth=worth)._finished(fixed, found)

    def with_class_counts(self, counts: Array) -> FeatureEstimate:
        weights = shift_toward_counts(self.base.rows, self.weights, counts, self._evidence)
        return replace(self, weights=weights)

    def with_silent_prior(self, prior: Array) -> FeatureEstimate:
        """As far as the features are used, they and the base rate speak for silent rows."""
        move = self.base.rows.cells.with_silent_rows_at(self.weights, prior) - self.weights
        own = self.worth if self.base.rows.mass[SILENT] else 0
        return replace(self, weights=self.weights + (1 - own) * move)

    def logits(self, rows: Design) -> Array:
        if not len(rows) or not self.worth:
            return rows.spread(self.weights)
        if rows is self.base.rows:
            return self._own_logits
        limits = self.base.space.scaling.limits
        return rows.spread(self.weights) + linear_logits(rows.features, self._linear, limits)

    @cached_property
    def feature_weights(self) -> FeatureWeights:
        """The model for features alone learns this estimate's labels."""
        space = self.base.space
        alone = fit_end_model(space, softmax(self._own_logits), self.base.rows.weights)
        return FeatureWeights(
            self._linear, space.scaling.linear_model(*alone), space.scaling.limits
        )

    def _finished(self, weights: Array, found: Regression) -> FeatureEstimate:
        """The sum of the two parts, made as sure as it would be if each row were left out."""
        rows, balance = self.base.rows, self.base.balance
        said, evidence = rows.spread(weights), self.base.space.times(found.slopes)
        honest = softmax((1 - self.worth * (1 - constants.TEMPERATURE)) * (said + found.left_out))
        scale, intercept = calibrate(by_column(said + evidence), honest, rows.weights)
        weights = scale * weights
        weights[rows.cells.balance] += intercept
        if balance is not None:
            weights = shift_to_balance(rows, weights, balance, scale * evidence)
        return replace(self, weights=weights, slopes=scale * found.slopes)

    @cached_property
    def _evidence(self) -> Array:
        return self.base.space.times(self.slopes)

    @cached_property
    def _own_logits(self) -> Array:
        return self.base.rows.spread(self.weights) + self._evidence

    @cached_property
    def _linear(self) -> Array:
        return self.base.space.scaling.linear_model(self.slopes, np.zeros(self.slopes.shape[1]))
