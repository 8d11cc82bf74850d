"""The estimate with features: the votes' logits, plus a linear model that the votes teach."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..._data.columns import SILENT
from ..._data.design import Design
from ..._data.features import FeatureWeights, feature_keys
from ..._utils.arrays import Array, by_column, dense, softmax
from ..interface import Estimate
from ..votes import prior_directions
from . import constants as c
from .labels import Corrector, label_spread
from .regression import calibrate, residuals, shares_of
from .space import Space


@dataclass(frozen=True, eq=False)
class FeatureEstimate:
    rows: Design
    space: Space
    votes: Estimate
    worth: float
    weights: Array
    slopes: Array
    intercept: Array
    balance: Array | None

    @classmethod
    def fit(
        cls, rows: Design, votes: Estimate, balance: Array | None = None, space=None
    ) -> FeatureEstimate:
        space, cells = space or Space.of(rows), rows.cells
        silent = dense(rows.matrix[:, [SILENT]])[:, 0] > 0
        said = by_column(votes.logits(rows))
        probs, voted = softmax(said), rows.weights * ~silent
        slopes, intercept = (
            np.zeros((len(space.scaling.used), cells.n_classes)),
            np.zeros(cells.n_classes),
        )
        nothing = cls(rows, space, votes, 0.0, votes.weights, slopes, intercept, balance)
        if not voted.any() or not len(slopes):
            return nothing
        base = shares_of(softmax(8 * said), voted)
        logits, weight, prior = said, voted, base**c.SILENT_RATE / (base**c.SILENT_RATE).sum()
        for number in range(c.ROUNDS):
            coefficients = residuals(softmax(c.SHARPNESS * logits), weight)
            slopes = space.kernel.times(space.points.total(coefficients))
            fitted = space.points.times(slopes)
            left_out = by_column(fitted - space.diagonal[:, None] * coefficients)
            found = calibrate(left_out, probs, voted)
            if not number:
                worth = _worth(rows, fitted, found.gain, probs, voted)
                if not worth:
                    return nothing
            scale, intercept = worth * c.BOOST * found.scale, worth * c.BOOST * found.intercept
            evidence = scale * left_out + intercept
            if silent.any():
                for _ in range(c.SILENT_EM):
                    prior = shares_of(softmax(evidence + np.log(prior)), rows.weights * silent)
            weights = votes.weights.copy()
            if balance is None:
                weights[cells.balance] += c.BASE_RATE * np.log(base)
                weights = votes.weights + worth * (
                    cells.with_silent_rows_at(weights, prior) - votes.weights
                )
            logits = rows.spread(weights) + evidence
            weight = rows.weights * np.where(silent, c.SILENT_WEIGHT, 1)
        return cls(rows, space, votes, worth, weights, scale * slopes, intercept, balance)

    def learn(self, labeled: Design) -> FeatureEstimate:
        if not len(labeled):
            return self
        rows, space, cells = self.rows, self.space, self.rows.cells
        learned = self.votes.learn(labeled)
        move = learned.weights - self.votes.weights
        weights = self.weights + move * (1 - self.worth * (1 - c.LEARNED))
        kept = self.weights[cells.silence] + self.weights[cells.balance]
        weights[cells.silence] += self.worth * (
            kept - weights[cells.silence] - weights[cells.balance]
        )
        weights *= 1 - self.worth * (1 - c.VOTES)
        if not self.worth:
            return replace(self, votes=learned, weights=weights)
        points = space.scaling.points(labeled.features)
        basis = c.JOINT * prior_directions(rows, self.votes.weights) if c.JOINT else None
        corrector = Corrector(
            labeled, points, space.gold_kernel, self.worth * label_spread(cells.n_classes), basis
        )
        slopes, intercept = self.slopes, self.intercept
        said, evidence = labeled.spread(weights), points.times(slopes) + intercept
        silent = dense(rows.matrix[:, [SILENT]])[:, 0] > 0
        others = (
            rows.weights
            * np.where(silent, c.SILENT_WEIGHT, 1)
            * ~np.isin(self._keys, feature_keys(labeled.features))
        )
        weight = np.append(others, c.GOLD_WEIGHT * labeled.weights)
        diagonal = np.append(space.diagonal, space.kernel.diagonal(points))
        gold = np.eye(cells.n_classes)[labeled.labels]
        for number in range(c.GOLD_ROUNDS + 1):
            found = corrector.fit(said + evidence, [said, evidence])
            of_votes, of_features = found.scales
            final = (
                of_votes * weights + found.cells,
                of_features * slopes + found.features,
                of_features * intercept,
            )
            if number == c.GOLD_ROUNDS:
                break
            logits = rows.spread(final[0]) + space.points.times(final[1]) + final[2]
            coefficients = residuals(np.vstack([softmax(c.SHARPNESS * logits), gold]), weight)
            slopes = space.points.total(coefficients[: len(rows)]) + points.total(
                coefficients[len(rows) :]
            )
            slopes = space.kernel.times(slopes)
            left_out = (
                np.vstack([space.points.times(slopes), points.times(slopes)])
                - diagonal[:, None] * coefficients
            )
            cal = calibrate(left_out, np.vstack([softmax(logits), gold]), weight)
            scale, intercept = (
                c.GOLD_BOOST * self.worth * cal.scale,
                c.GOLD_BOOST * self.worth * cal.intercept,
            )
            slopes, evidence = scale * slopes, scale * left_out[len(rows) :] + intercept
        return replace(self, votes=learned, weights=final[0], slopes=final[1], intercept=final[2])

    @cached_property
    def _keys(self) -> Array:
        return feature_keys(self.rows.features)

    @property
    def trust(self) -> float:
        return self.votes.trust

    def logits(self, rows: Design) -> Array:
        if not len(rows):
            return rows.spread(self.weights)
        return rows.spread(self.weights) + rows.features @ self._linear[:-1] + self._linear[-1]

    @cached_property
    def _linear(self) -> Array:
        table = self.space.scaling.linear_model(self.slopes)
        table[-1] += self.intercept
        return table

    @cached_property
    def feature_weights(self) -> FeatureWeights:
        alone = self._linear.copy()
        alone[-1] += np.log(shares_of(softmax(self.logits(self.rows)), self.rows.weights))
        return FeatureWeights(self._linear, alone)

    def with_class_counts(self, counts: Array) -> FeatureEstimate:
        move = self.votes.with_class_counts(counts).weights - self.votes.weights
        return replace(self, weights=self.weights + move)

    def with_silent_prior(self, prior: Array) -> FeatureEstimate:
        move = self.rows.cells.with_silent_rows_at(self.weights, prior) - self.weights
        return replace(self, weights=self.weights + (1 - self.worth) * move)


def _worth(rows: Design, fitted: Array, gain: float, probs: Array, voted: Array) -> float:
    share = voted / voted.sum()
    noise = (share**2 @ ((probs - share @ probs) ** 2 / shares_of(probs, voted)).sum(axis=1)) / (
        probs.shape[1] - 1
    )
    significance = gain / max(noise, 1e-300)
    return float(max(1 - c.CHANCE / max(significance, 1e-9), 0))
