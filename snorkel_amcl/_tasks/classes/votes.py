"""Models that count the votes, and terms that tilt such a count. All are weights on the cells."""

from __future__ import annotations

import numpy as np

from ..._utils.arrays import Array
from .panel import TINY, Panel


def majority_vote(panel: Panel) -> Array:
    """Every vote counts the same, but exact copies share one."""
    return _weighted_vote(panel, panel.voice)


def distinct_vote(panel: Panel) -> Array:
    """Near copies share one vote, and a source that says the same on most rows counts little.

    So does a rule that fires on most rows. Attributes describe one thing from many sides, so
    together they count as the square root of their number.
    """
    weight = panel.novelty * panel.variety * (1 - panel.rule * panel.coverage) + TINY
    weight *= panel.meaningful
    weight[panel.indirect] /= np.sqrt(max(panel.coverage @ (panel.indirect & panel.meaningful), 1))
    return _weighted_vote(panel, weight)


def tilts(panel: Panel, vote: Array) -> list[Array]:
    """Terms that the gate may add to the models, with either sign.

    They are the `vote`'s mean on the rows, which may be a bias that the sources share; the known
    balance; and more weight for the rules that fire most.
    """
    mean = panel.by_class(panel.votes[panel.column] * vote[panel.own_cells])
    mean /= panel.voted_counts.sum()
    breadth = np.log(panel.spoken)
    breadth = np.tanh(breadth - panel.vote_share @ breadth) * panel.rule
    return [
        panel.weights(0, mean - mean.mean(), voted_only=True),
        panel.weights(0, panel.log_balance, voted_only=True),
        panel.weights(vote[panel.own_cells] * breadth[panel.source][panel.column]),
    ]


def _weighted_vote(panel: Panel, weight: Array) -> Array:
    """Votes err partly together, so a row's logits grow as the square root of their number."""
    lone_vote = 2 + np.log(panel.n_classes / 2)  # The log odds of a vote that is 88% right.
    weight = weight * (panel.voice @ panel.spoken) / (weight @ panel.spoken)
    weight *= lone_vote / np.sqrt(panel.turnout)
    weights = panel.weights(weight[panel.source][panel.column] * panel.meaning)
    if panel.balance is None:
        return weights
    return panel.rows.cells.with_silent_rows_at(weights, panel.balance)
