"""The order of the sources, and the classes' probabilities after each one has answered.

A *stage* is the state of a row on which the first few sources of the order were asked. Its model
is a softmax regression of the label model's probabilities on those sources' answers. It thus
estimates their mean over the answers still to come, and is as calibrated as the label model.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from .._data.block import Block
from .._data.columns import OWN
from .._estimate.optimiser import minimise
from .._predict.predictor import Predictor
from .._utils.arrays import Array, Sparse, dense, softmax, softmax_with_normaliser

# Standard deviations of the Gaussian priors: wide for a number that scales a whole source, and
# narrow for a single weight, of which there are many.
_SCALE_SPREAD, _WEIGHT_SPREAD = 2.0, 0.3
_STEPS = 40  # Of the optimiser, for each stage.


@dataclass(frozen=True, eq=False)
class Stages:
    """Entry t of each array is for the rows on which t sources were asked in turn."""

    model: Predictor  # The label model, which is the last stage.
    order: Array
    weights: Array  # (stages, the sources' columns, classes)
    intercepts: Array  # (stages, classes)
    feature_scales: Array  # How much the label model's scores from features count.
    usual: Array  # (sources, classes): what each source adds to the model's scores, on average.

    def probabilities(self, block: Block, stage: int, asked: Array) -> Array:
        """(rows, classes), for rows at one stage. `asked` is (rows, sources)."""
        if stage == len(self.order):
            return self.model.probabilities(block)
        answers = block.matrix()[:, OWN]
        logits = answers @ self.weights[stage] + self.intercepts[stage]
        if self.model.feature_weights:
            logits += self.feature_scales[stage] * self.model.feature_scores(block)
        out_of_turn = asked.copy()
        out_of_turn[:, self.order[:stage]] = False
        if out_of_turn.any():  # Those answers weigh what they do in the label model.
            early = answers.multiply(out_of_turn[:, self.model.layout.source[OWN]])
            logits += dense(early @ self.model.weights[OWN]) - out_of_turn @ self.usual
        return softmax(logits)


def fit_stages(model: Predictor, pilot: Block, costs: Array) -> Stages:
    layout, probs = model.layout, model.probabilities(pilot)
    answers, source = sp.csc_array(pilot.matrix()[:, OWN]), layout.source[OWN]
    from_features = model.feature_scores(pilot) if model.feature_weights else np.zeros(probs.shape)
    order = _order([answers[:, source == at] for at in range(layout.n_sources)], probs, costs)

    # A source counts by some mix of a plain vote and its weights in the label model.
    directions = np.stack([dense(layout.meaning[OWN]), dense(model.weights[OWN])])
    weights = np.zeros((len(order), *directions.shape[1:]))
    intercepts, feature_scales = np.zeros((len(order), probs.shape[1])), np.zeros(len(order))
    for stage in range(len(order)):
        seen = np.isin(source, order[:stage])
        weights[stage, seen], intercepts[stage], feature_scales[stage] = _regression(
            answers[:, seen].tocsr(), source[seen], directions[:, seen], from_features, probs
        )
    usual = np.add.reduceat(answers.mean(axis=0)[:, None] * directions[1], layout.starts)
    return Stages(model, order, weights, intercepts, feature_scales, usual)


def stage_by_stage(stages: Stages, pilot: Block) -> Iterator[Array]:
    """The probabilities of the pilot's rows after each source, from the first to the last."""
    asked = np.zeros((pilot.n_rows, len(stages.order)), bool)
    for stage, source in enumerate(stages.order, start=1):
        asked[:, source] = True
        yield stages.probabilities(pilot, stage, asked)


def _order(answers: list[Sparse], probs: Array, costs: Array) -> Array:
    """Forward selection: next comes the source that explains the most variance for its price.

    Each source is one regressor: the mean of the label model's probabilities given its answer.
    """
    target = probs - probs.mean(axis=0)
    means = [own @ (own.T @ target / (own.sum(axis=0)[:, None] + 1)) for own in answers]
    table = np.stack([(column - column.mean(axis=0)).ravel() for column in (*means, target)])
    covariance, waiting, order = table @ table.T, list(range(len(answers))), []
    while waiting:
        variance = covariance[waiting, waiting] + 1e-6
        explained = covariance[waiting, -1] ** 2 / variance
        best = int(np.argmax(explained / np.maximum(costs[waiting] / costs.sum(), 1e-12)))
        order.append(waiting.pop(best))
        covariance -= np.outer(covariance[order[-1]], covariance[order[-1]]) / variance[best]
    return np.array(order)


def _regression(
    answers: Sparse, source: Array, directions: Array, from_features: Array, probs: Array
) -> tuple[Array, Array, float]:
    """A stage's weights, intercepts and scale of the features, by the posterior's mode."""
    n_columns, n_classes = directions.shape[1:]
    of_source = 1.0 * (source[:, None] == np.unique(source))
    sizes = [len(directions) * of_source.shape[1], n_classes, 1, n_columns * n_classes]
    spreads = np.repeat([_SCALE_SPREAD, _SCALE_SPREAD, _SCALE_SPREAD, _WEIGHT_SPREAD], sizes)

    def unpack(point: Array) -> tuple[Array, Array, float]:
        scales, intercepts, scale, single = np.split(point * spreads, np.cumsum(sizes[:-1]))
        by_column = scales.reshape(len(directions), -1) @ of_source.T
        weights = np.einsum("dj,djc->jc", by_column, directions) + single.reshape(-1, n_classes)
        return weights, intercepts, scale[0]

    def objective(point: Array) -> tuple[float, Array]:
        weights, intercepts, scale = unpack(point)
        logits = answers @ weights + intercepts + scale * from_features
        fitted, normaliser = softmax_with_normaliser(logits)
        residuals = fitted - probs
        slopes = answers.T @ residuals
        gradient = np.r_[
            (np.einsum("jc,djc->dj", slopes, directions) @ of_source).ravel(),
            residuals.sum(axis=0),
            (residuals * from_features).sum(),
            slopes.ravel(),
        ]
        loss = normaliser.sum() - (probs * logits).sum()
        return loss + point @ point / 2, spreads * gradient + point

    return unpack(minimise(objective, np.zeros(sum(sizes)), 1 + spreads**2, max_steps=_STEPS))
