"""A weighted count of the votes, which assumes nothing about how the sources depend."""

from __future__ import annotations

import numpy as np

from ..._utils.arrays import Array
from .panel import Panel
from .rules import rule_merits

_LONE_VOTE = 2.1  # The log odds that a vote with no company gives its class, among two.
_PER_CLASSES = 0.45  # How that grows with the log of the number of classes.
_LEAN = 0.22  # The share of a class's mean score that is put down to the sources' bias.


def class_scale(n_classes: int) -> float:
    """How much larger log odds are among this many classes than among two."""
    return 1 + _PER_CLASSES * float(np.log(n_classes / 2))


def vote_weights(panel: Panel) -> Array:
    """On the cells: each output's meaning, over the square root of its company."""
    weight = _LONE_VOTE * class_scale(panel.n_classes) / np.sqrt(panel.company)
    weight *= panel.standing / panel.contrast * rule_merits(panel)
    return weight[panel.cells.column] * panel.cells.meaning


def with_lean(panel: Panel, votes: Array) -> Array:
    """Add an intercept against the classes that the votes favour: a common vote says less."""
    mean = panel.by_class(votes * (panel.rate * (1 - panel.softness))[panel.cells.column])
    return votes + panel.intercept(-_LEAN * mean, voted_only=True)
