"""The opinion for sources that are independent given the class: Dawid-Skene, if it fits."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..._utils.arrays import Array, softmax
from ..._utils.progress import tick
from .confusion import Confusion, ConfusionEstimator
from .goodness import FitTest, noise
from .panel import TINY, Panel

_MOST_PASSES = 30
_TRIAL_PASSES = 4  # After these, a model that is far from fitting is given up.
_SETTLED = 4e-3  # The mean change in a row's probabilities at which the passes stop.
_MOMENTUM = 0.4
_COVERAGE_ROWS = 4.0  # Made-up rows of each class in the estimate of a source's coverage.
_RULES_FROM = 0.1  # If rules cast this share of the votes, silence must tell of the class.

# From the tables and a prior to weights and P(column | class), both on the cells.
Model = Callable[[Panel, Confusion, Array], tuple[Array, Array]]


@dataclass(frozen=True, eq=False)
class _Fitted:
    weights: Array
    confusion: Confusion
    rates: Array
    prior: Array


def independent_weights(panel: Panel, start: Array, balance: Array | None) -> tuple[Array, float]:
    """Weights on the cells, fitted from `start`, and the belief in them, from 0 to 1.

    Abstentions are first taken to be at random, which needs the fewest parameters.
    """
    test, weights, belief = FitTest(panel, balance), start, 0.0
    n_parameters = np.ones(panel.n_sources)
    if panel.rules_share < _RULES_FROM:
        if not test.power(n_parameters):
            return weights, belief
        fitted = _maximise(panel, _without_silence, weights, balance, test)
        weights, belief = fitted.weights, test.belief(fitted.rates, fitted.prior, n_parameters)
        if not _silence_tells(panel, fitted.confusion):
            return weights, belief
    n_parameters = panel.source_outputs * (panel.n_classes - 1)
    if not test.power(n_parameters):
        return weights, belief
    fitted = _maximise(panel, _with_silence, weights, balance, test)
    richer = test.belief(fitted.rates, fitted.prior, n_parameters)
    return (fitted.weights, richer) if richer >= belief else (weights, belief)


def _maximise(
    panel: Panel, model: Model, weights: Array, balance: Array | None, test: FitTest
) -> _Fitted:
    """Expectation maximisation, with momentum."""
    estimate = ConfusionEstimator(panel, panel.counts)
    probs = softmax(panel.rows.spread(weights))
    for done in range(1, _MOST_PASSES + 1):
        tick("pilot")
        confusion, previous = estimate(probs, calibrated=True), weights
        prior = confusion.balance if balance is None else balance
        weights, rates = model(panel, confusion, prior)
        if done == _TRIAL_PASSES and test.hopeless(rates, prior):
            break
        ahead = weights + _MOMENTUM * (weights - previous) if done > 1 else weights
        probs, before = softmax(panel.rows.spread(ahead)), probs
        if (panel.rows.share @ np.abs(probs - before)).sum() < _SETTLED:
            break
    return _Fitted(weights, confusion, rates, prior)


def _silence_tells(panel: Panel, confusion: Confusion) -> bool:
    """Whether the sources' coverage differs between the classes by more than chance."""
    column, rows = panel.cells.column, confusion.class_rows[panel.cells.label]
    coverage = panel.coverage[column]
    variance = coverage * (1 - coverage) * rows * (1 - rows / panel.rows.size)
    counted = (panel.novelty * panel.habit)[column] * (variance > 1)
    misfit = counted @ ((confusion.exposure - coverage * rows) ** 2 / np.maximum(variance, 1))
    return bool(misfit > counted.sum() * (1 + 4 * noise(counted.sum() / 2)))


def _without_silence(panel: Panel, confusion: Confusion, prior: Array) -> tuple[Array, Array]:
    """A source is as likely to speak on one class as on another."""
    column = panel.cells.column
    weights = panel.novelty[column] * np.log(confusion.table)
    return weights + panel.intercept(np.log(prior)), panel.coverage[column] * confusion.table


def _with_silence(panel: Panel, confusion: Confusion, prior: Array) -> tuple[Array, Array]:
    """Abstention is one more output, whose probability depends on the class."""
    cells, column = panel.cells, panel.cells.column
    seen = (panel.rows.mass > 0)[column]
    table = confusion.table * seen
    # Before the counts, a source is expected to speak on the classes that its outputs fit.
    fits = np.bincount(panel.source_class, table)[panel.source_class] + TINY
    expected = panel.coverage[column] * fits / (panel.by_column(fits) / panel.n_classes)[column]
    coverage = confusion.exposure + _COVERAGE_ROWS * np.minimum(expected, 1)
    coverage /= confusion.class_rows[cells.label] + _COVERAGE_ROWS
    rates = coverage * table / fits

    voice = panel.novelty[column] * seen
    silence = voice * np.log(np.maximum(1 - coverage, 0) + 1 / (panel.rows.size + 1))
    logits = np.log(prior) + panel.by_class(silence * panel.habit[column])
    return voice * np.log(rates + 1e-12) - silence + panel.intercept(logits), rates
