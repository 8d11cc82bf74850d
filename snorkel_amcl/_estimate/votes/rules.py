"""What one rule's company says about it.

Agreement says little: rules that fire together are as often redundant as right. But a row that
two distinct sources back for a class is likely of that class, and a rule should not oppose it.
"""

from __future__ import annotations

import numpy as np

from ..._utils.arrays import Array, by_column
from .panel import TINY, Panel

_BREADTH = 0.04  # A rule that fires ten times as often weighs a tenth less.
# A rule's weight follows these powers of its own restraint, and of its class's.
_OWN_RESTRAINT, _CLASS_RESTRAINT = 0.1, 0.2
_MOST_CHANGE = 2.0
_REFUTED_BELOW = 0.05  # Of the support that an unrelated rule would get.
_LEAST_SUPPORT = 20  # In rows: if an unrelated rule would get less, its lack shows nothing.


def rule_merits(panel: Panel) -> Array:
    """A factor for each column's vote: about 1, and negative for a rule that is refuted."""
    if panel.rules_share < 1e-9:
        return np.ones(len(panel.rate))
    cells = panel.cells
    votes = by_column(panel.rows.spread(panel.standing[cells.column] * cells.meaning))
    restraint = _restraint(panel, votes)
    spoken = cells.meaning * (panel.rate * panel.standing * panel.ruleness)[cells.column]
    by_class = panel.by_class(spoken * restraint[cells.column]) / (panel.by_class(spoken) + TINY)
    of_class = panel.fitting(by_class) / np.maximum(panel.chance * panel.n_classes, 1)

    merit = _OWN_RESTRAINT * restraint + _CLASS_RESTRAINT * of_class
    merit -= panel.over_votes(merit * panel.ruleness) / panel.rules_share
    typical = panel.over_votes(panel.rate)
    merit -= _BREADTH * np.log(np.where(panel.rate > 0, panel.rate, typical) / typical)
    factor = np.clip(np.exp(merit * panel.ruleness), 1 / _MOST_CHANGE, _MOST_CHANGE)
    return np.where(_refuted(panel, votes), -factor, factor)


def _restraint(panel: Panel, votes: Array) -> Array:
    """The log of how much less than usual a column fires where others back a rival class by two."""
    deficit, counts = votes.max(axis=1, keepdims=True) - votes, panel.counts[:, None]
    false_alarms = panel.on_meaning(np.minimum(deficit, 1) * counts)  # Its own vote is one of two.
    opposed = np.clip(deficit - 1, 0, 1) * counts
    held_back = panel.fitting(opposed.sum(axis=0)) - panel.on_meaning(opposed)
    return np.log((panel.rows.mass * (false_alarms + held_back) + 1) / (false_alarms + 1))


def _refuted(panel: Panel, votes: Array) -> Array:
    """Which rules fire with agreeing opponents more than by chance, and hardly ever with allies."""
    backed = np.clip(votes - 1, 0, 1) * panel.counts[:, None]
    support, usual = panel.on_meaning(backed), backed.sum(axis=0)
    usual_support = panel.rate * panel.fitting(usual)
    opposition = panel.rows.transposed @ backed.sum(axis=1) - support
    opposed = opposition > panel.rate * usual.sum() - usual_support
    unsupported = (usual_support > _LEAST_SUPPORT) & (support < _REFUTED_BELOW * usual_support)
    return (panel.ruleness > 0.5) & opposed & unsupported
