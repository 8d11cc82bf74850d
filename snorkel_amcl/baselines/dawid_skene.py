"""Semi-supervised Dawid-Skene (Applied Statistics, 1979).

This is the plain maximum-likelihood model. `AMCLLabelModel`'s estimate adds priors, and allows for
sources that depend on each other.
"""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from .._data.columns import OWN
from .._data.design import FULL_GRID
from .._data.evidence import Evidence
from .._estimate.em import run_em
from .._predict.predictor import Predictor
from .._utils.arrays import Array, softmax, softmax_with_normaliser
from .._utils.checks import check_size
from .base import Baseline, check_meaningful

_MOST_STEPS = 5000
_SETTLED = 1e-5  # The mean change in a row's probabilities at which the steps stop.
_LEAST_RATE = 1e-9


class DawidSkene(Baseline[Predictor]):
    """Takes the sources to be independent given the class, and fits each one's confusion table.

    Expectation maximisation starts from the majority vote, and again from the labeled rows alone,
    and the likelier result is kept. Labeled rows keep their labels, an abstention is one more
    output, and a soft output is a fractional count. One made-up row of each class, on which every
    source behaves as it does on average, keeps the rates above 0.
    """

    def _learn(self, evidence: Evidence) -> Predictor:
        layout, rows, labeled = evidence.layout, evidence.unlabeled, evidence.labeled
        n_classes = layout.classes.count
        remedy = "Use AMCLLabelModel, which takes many classes."
        check_size(layout.n_columns * n_classes, 16 * FULL_GRID, "confusion rates", remedy)
        if not len(labeled):
            check_meaningful(layout, "DawidSkene without labels")
        gold = np.eye(n_classes)[labeled.labels] * labeled.weights[:, None]
        known = labeled.matrix.T @ gold
        total = rows.weights.sum() + labeled.weights.sum()
        habit = (rows.weights @ rows.matrix + known.sum(axis=1)) / total

        def maximise(probs: Array) -> Array:
            counts = rows.matrix.T @ (probs * rows.weights[:, None]) + known + habit[:, None]
            return _log_likelihoods(counts, evidence)

        def expect(weights: Array) -> Array:
            return softmax(rows.matrix @ weights)

        def log_likelihood(weights: Array) -> float:
            marginal = softmax_with_normaliser(rows.matrix @ weights)[1]
            return rows.weights @ marginal + np.vdot(known, weights)

        votes = (rows.matrix @ layout.meaning).toarray()
        starts = [votes / np.maximum(votes.sum(axis=1, keepdims=True), 1e-300)]
        starts += [np.zeros_like(votes)] if len(labeled) else []
        if not len(rows):  # Every row has a label, so counting is enough.
            return Predictor.of(layout, maximise(starts[0]))
        limits = {"share": rows.weights / total, "max_steps": _MOST_STEPS, "tolerance": _SETTLED}
        fits = [run_em(start, maximise, expect, **limits)[0] for start in starts]
        return Predictor.of(layout, max(fits, key=log_likelihood))


def _log_likelihoods(counts: Array, evidence: Evidence) -> Array:
    """From (columns, classes) counts, the weights whose sum is log P(a row's outputs, class)."""
    layout = evidence.layout
    rates, source = counts[OWN] / counts[layout.constant], layout.source[OWN]
    by_source = sp.csr_array((np.ones(len(source)), (source, np.arange(len(source)))))
    silence = np.log(np.maximum(1 - by_source @ rates, _LEAST_RATE))
    shares = counts[layout.constant] + evidence.loose_labels
    prior = shares / shares.sum() if evidence.balance is None else evidence.balance
    speech = np.log(np.maximum(rates, _LEAST_RATE)) - silence[source]
    return np.vstack([speech, np.zeros(len(prior)), np.log(prior) + silence.sum(axis=0)])
