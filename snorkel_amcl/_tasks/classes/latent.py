"""Fit the one-coin model and the forms of Dawid-Skene in one EM loop.

Nearly all the time goes on products with the rows, and one product serves all the models.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._data.design import Design
from ..._estimate.em import run_em
from ..._utils.arrays import Array
from .dawid_skene import FORMS, DawidSkene
from .one_coin import OneCoin
from .panel import Panel

N_MODELS = 1 + len(FORMS)
MAX_STEPS = 12
SETTLED = 0.5  # EM stops at a step below this share of the sampling error.


@dataclass(frozen=True, eq=False)
class LatentModels:
    """The one-coin model, and then the forms of Dawid-Skene, along the first axis."""

    weights: Array  # (models, cells)
    seen: Array  # (models, cells): the expected numbers of rows that gave those weights.
    probs: Array  # (models, classes, rows)
    skills: Array  # By source, in the one-coin model.


def fit_latent(panel: Panel, first_guess: Array) -> LatentModels:
    """Start from the rows' probabilities under the weights `first_guess`.

    With too many classes for whole tables, the one-coin model stands in for the others.
    """
    rows, one_coin = panel.rows.quick, OneCoin(panel)
    counts = panel.counts.astype(rows.matrix.dtype)

    def expect(weights: Array) -> Array:
        return _softmax(logits_of(rows, weights)).T

    def maximise(posterior: Array) -> tuple[Array, Array]:
        seen = _totals(rows, posterior.T * counts)
        if tables is None:
            return one_coin.maximise(seen[0])[None], seen
        return np.concatenate([one_coin.maximise(seen[0])[None], tables.maximise(seen[1:])]), seen

    first = expect(first_guess[None]).T
    tables = None
    if rows.cells.full:
        tables = DawidSkene(panel, one_coin, _totals(rows, first * counts)[0])
        first = first.repeat(N_MODELS, axis=0)
    (weights, seen), probs = run_em(
        first.T,
        maximise,
        lambda parameters: expect(parameters[0]),
        share=counts / counts.sum(),
        max_steps=MAX_STEPS,
        tolerance=SETTLED * len(first) * np.sqrt(panel.n_classes / panel.size),
    )
    each = np.arange(N_MODELS) % len(first)
    return LatentModels(weights[each], seen[each], probs.T[each], one_coin.skills_in(seen[0]))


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


def _softmax(logits: Array) -> Array:
    probs = np.exp(np.maximum(logits, -30))  # Smaller numbers would be slow in single precision.
    probs /= probs.sum(axis=1, keepdims=True)
    return probs


def _totals(rows: Design, tables: Array) -> Array:
    """(models, cells), from (models, classes, rows): `Design.total` for each model."""
    if not rows.cells.full:
        return np.array([rows.total(table.T) for table in tables])
    totals = (tables.reshape(-1, len(rows)) @ rows.operand).reshape(*tables.shape[:2], -1)
    return totals.transpose(0, 2, 1).astype(float, order="C").reshape(len(tables), -1)
