"""What gold labels change: the weights of the votes and the features, and the features' slopes."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.linalg import solve_triangular

from ..._data.columns import SHARED
from ..._data.design import Design
from ..._estimate.correction import correct_rows
from ..._estimate.directions import Columns, Tables
from ..._inputs.picked import Picked
from ..._utils.arrays import Array, by_column, dense, softmax
from .regression import Evidence, Labels, regress
from .space import Space
from .stack import SHARPNESS, Linear
from .weights import feature_keys

# The prior's standard deviations and a few weights, which tools/fit_features.py fits.
COEFFICIENTS_FILE = Path(__file__).with_name("gold.json")
COEFFICIENTS: dict[str, float] = json.loads(COEFFICIENTS_FILE.read_text(encoding="utf-8"))

_MOST_LANDMARKS = 500


def feature_directions(rows: Design) -> Array:
    """(rows, directions): labels move each class's logits by this times a standard normal."""
    space = Space.of(rows)
    scores = space.points.times(space.prior.components) * np.sqrt(space.prior.gains)
    return COEFFICIENTS["slopes"] * np.sqrt(rows.cells.n_classes) * scores


class Corrector:
    """Corrects a model of the `rows`, which `space` holds, on the `labeled` rows.

    The slopes move within the span of some labeled rows, the landmarks (Williams and Seeger, 2001).
    The regression then has a coordinate for each landmark, however many features there are.
    """

    def __init__(
        self, rows: Design, space: Space, labeled: Design, coefficients: dict[str, float]
    ) -> None:
        self.rows, self.space, self.labeled, self.coefficients = rows, space, labeled, coefficients
        self.seen, self.gold = space.on(labeled), Labels(labeled.gold(), labeled.weights)
        points, some = self.seen.points, slice(None, None, -(-len(labeled) // _MOST_LANDMARKS))
        self._landmarks = replace(points, matrix=points.matrix[some])
        kernel = space.prior.between(points, self._landmarks).astype(float)
        among = kernel[some]
        # The small ridge keeps the factor stable where landmarks repeat each other.
        self._root = np.linalg.cholesky(among + np.diag(1e-3 * (1 + among.diagonal())))
        self._coordinates = solve_triangular(self._root, kernel.T, lower=True).T

    def corrected(self, model: Linear) -> Linear:
        """Correct the logits, learn the features again from the new labels, and correct again."""
        coefficients, evidence = self.coefficients, model.evidence * self.coefficients["boost"]
        # Features that tell the votes little are likely to tell the labels little too.
        promise = evidence.size / (evidence.size + coefficients["weak"]) if evidence.size else 1
        on_labeled = self.seen.times(evidence.slopes) + evidence.intercept
        once = self._moved(model.weights, evidence, on_labeled, promise * coefficients["slopes"])
        if (self.labeled.picked == Picked.MISTAKES).any():  # They are not typical of their classes.
            return once
        evidence, on_labeled = self._self_trained(once)
        spread = promise * coefficients["slopes again"]
        return self._moved(model.weights, evidence, on_labeled, spread)

    def _self_trained(self, model: Linear) -> tuple[Evidence, Array]:
        """Evidence from the model's labels and the gold ones, and its left-out value on those."""
        rows, gold = self.rows, self.gold
        logits = rows.spread(model.weights) + model.evidence.left_out
        probs = by_column(np.vstack([softmax(SHARPNESS * logits), gold.probs]))
        # A labeled row is among `rows` too, where it would teach the regression its own label.
        unlabeled = ~np.isin(feature_keys(rows.features), feature_keys(self.labeled.features))
        weights = rows.weights * unlabeled, self.coefficients["gold weight"] * gold.weights
        found = regress(self.space.joined(self.seen), Labels(probs, np.concatenate(weights)))[0]
        # It has learned its own labels, so it keeps the scale that the gold ones chose.
        found *= self.coefficients["boost again"] * model.evidence.size / (found.size + 1e-9)
        on_rows, on_labeled = np.split(found.left_out, [len(rows)])
        return replace(found, left_out=on_rows), on_labeled

    def _moved(
        self, weights: Array, evidence: Evidence, on_labeled: Array, spread: float
    ) -> Linear:
        """One correction. `spread` is the prior's, of what the slopes add to a row's logit."""
        labeled, spreads, cells = self.labeled, self.coefficients, self.labeled.cells
        said, spread = labeled.spread(weights), spread * np.sqrt(cells.n_classes)
        scales = np.array([spreads["scale of the votes"], spreads["scale of the features"]])
        directions = (
            Tables(scales[:, None, None] * np.array([said, on_labeled])),
            Columns(spreads["intercepts"] * dense(labeled.matrix[:, SHARED])),
            Columns(spread * self._coordinates),
        )
        of_scales, intercepts, of_slopes = correct_rows(labeled, said + on_labeled, directions)

        on_votes, on_features = 1 + scales * of_scales
        weights = on_votes * weights
        weights[cells.silence.start :] += spreads["intercepts"] * intercepts.ravel()
        on_landmarks = solve_triangular(self._root.T, spread * of_slopes)
        slopes = self.space.prior.times(self._landmarks.total(on_landmarks))
        added = Evidence(slopes, np.zeros(cells.n_classes), self.space.times(slopes))
        return Linear(weights, evidence * on_features + added)
