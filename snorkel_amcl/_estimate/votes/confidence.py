"""How sure the label-free pilot is allowed, and obliged, to be."""

from __future__ import annotations

from itertools import islice

import numpy as np

from ..._data.scale import Scale
from ..._utils.arrays import Array, by_column, softmax_with_normaliser
from ..._utils.descent import descend
from .panel import TINY, Panel

# The most that the top logit may lead the mean one by, on average, and how that grows with the
# log of the number of classes.
_MOST_LEAD, _PER_CLASSES = 2.0, 1.6
_SOFT_FLOOR = 0.75  # Soft sources that claim little keep this share of a hard count's weights.
_MOST_STEPS = 12


def confidence_factor(panel: Panel, weights: Array) -> float:
    """The factor for weights that are learned without assuming independence.

    Many sources that err together would add up to certainty, so the mean lead is capped. Soft
    sources say how sure they are, and the pilot is about as sure as their average, or more.
    """
    logits = by_column(panel.rows.spread(weights))
    share = panel.voted_counts / max(panel.voted_counts.sum(), TINY)
    lead = share @ (logits.max(axis=1) - logits.mean(axis=1))
    if lead < 1e-9:
        return 1.0
    ceiling = (_MOST_LEAD + _PER_CLASSES * np.log(panel.n_classes)) / lead
    factor = min(1.0, ceiling)
    if panel.soft_share > 0:
        claimed = _nearest_scale(logits / lead, _average_vote(panel), share) / lead
        factor += panel.soft_share * (max(claimed, _SOFT_FLOOR * factor) - factor)
    return float(factor)


def _average_vote(panel: Panel) -> Array:
    """(rows, classes): the mean of the distributions that the sources' outputs mean."""
    cells = panel.cells
    weight = panel.standing / np.maximum(panel.chance, 1e-9)
    average = by_column(panel.rows.spread(weight[cells.column] * cells.meaning))
    average = average**2 if cells.layout.scale is Scale.ROOT else average
    return average / np.maximum(average.sum(axis=1, keepdims=True), TINY)


def _nearest_scale(logits: Array, target: Array, share: Array) -> float:
    """The multiple of `logits` whose softmax has the least cross-entropy to `target`."""
    share = share * target.sum(axis=1)  # A row without a meaningful output has no target.
    wanted = (share @ (target * logits)).sum()

    def objective(scale: Array) -> tuple[float, Array]:
        probs, normaliser = softmax_with_normaliser(scale[0] * logits)
        slope = (share @ (probs * logits)).sum() - wanted
        return share @ normaliser - scale[0] * wanted, np.array([slope])

    for here in islice(descend(objective, np.ones(1), 0.1), _MOST_STEPS):
        if abs(here.gradient[0]) < 1e-4:
            break
    return float(here.point[0])
