"""Fit the one-coin model and Dawid-Skene in one EM loop.

Nearly all the time goes on products with the rows, and one product serves both models.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._data.design import Design
from ..._estimate.em import run_em
from ..._utils.arrays import Array
from .dawid_skene import DawidSkene
from .one_coin import OneCoin
from .panel import Panel

MAX_STEPS = 9
SETTLED = 0.5  # EM stops at a step below this share of the sampling error.
MOST_ROWS = 4000  # The sampling error of more rows is not worth the steps that it would take.


@dataclass(frozen=True, eq=False)
class LatentModels:
    """The one-coin model and then Dawid-Skene, along the first axis."""

    weights: Array  # (2, cells)
    seen: Array  # (2, cells): the expected numbers of rows that gave those weights.


def fit_latent(panel: Panel, one_coin: OneCoin, guesses: Array) -> tuple[Array, LatentModels]:
    """The weighted vote that Dawid-Skene's first tables give, and both models after EM.

    Each model starts from the rows' probabilities under its weights in `guesses`. With too many
    classes for whole tables, the one-coin model stands in for Dawid-Skene.
    """
    rows = panel.rows.quick
    counts = panel.counts.astype(rows.matrix.dtype)
    tables = DawidSkene(panel, one_coin) if rows.cells.full else one_coin

    def maximise(posterior: Array) -> LatentModels:
        seen = _totals(rows, posterior.T * counts)
        return LatentModels(np.array([one_coin.maximise(seen[0]), tables.maximise(seen[1])]), seen)

    def expect(models: LatentModels) -> Array:
        return _posterior(rows, models.weights)

    first = maximise(_posterior(rows, guesses))
    n_voted = panel.voted_counts.sum()
    sampling_error = np.sqrt(panel.n_classes / min(n_voted, MOST_ROWS))
    last, _ = run_em(
        expect(first),
        maximise,
        expect,
        share=(panel.voted_counts / n_voted).astype(counts.dtype),
        max_steps=MAX_STEPS - 1,
        tolerance=len(guesses) * SETTLED * sampling_error,
    )
    return tables.weighted_vote(first.seen[1]), last


def logits_of(rows: Design, weights: Array) -> Array:
    """(models, classes, rows), less each row's highest, from (models, cells) weights."""
    n_models, n_classes = len(weights), rows.cells.n_classes
    if rows.cells.full:
        by_class = weights.reshape(n_models, -1, n_classes).transpose(0, 2, 1)
        table = by_class.astype(rows.matrix.dtype, order="C").reshape(n_models * n_classes, -1)
        logits = np.ascontiguousarray(table @ rows.transposed).reshape(n_models, n_classes, -1)
    else:
        logits = np.array([rows.spread(each).T for each in weights])
    logits -= logits.max(axis=1, keepdims=True)
    return logits


def _posterior(rows: Design, weights: Array) -> Array:
    """(rows, classes, models), laid out with the rows running fastest."""
    logits = logits_of(rows, weights)
    # Smaller probabilities would be subnormal numbers, which are slow.
    probs = np.exp(np.maximum(logits, -30, out=logits), out=logits)
    probs /= probs.sum(axis=1, keepdims=True)
    return probs.T


def _totals(rows: Design, tables: Array) -> Array:
    """(models, cells), from (models, classes, rows): `Design.total` for each model."""
    if not rows.cells.full:
        return np.array([rows.total(table.T) for table in tables])
    totals = (tables.reshape(-1, len(rows)) @ rows.operand).reshape(*tables.shape[:2], -1)
    return totals.transpose(0, 2, 1).astype(float, order="C").reshape(len(tables), -1)
