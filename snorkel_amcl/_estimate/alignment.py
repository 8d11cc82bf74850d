"""Refuse gold labels that belong to other rows."""

from __future__ import annotations

import numpy as np

from .._data.design import Design
from .._tasks.classes.duplicates import correlated_pairs
from .._utils.arrays import softmax
from . import constants
from .interface import Estimate
from .selection import Selection


def look_misaligned(estimate: Estimate, rows: Design, labeled: Design) -> bool:
    """Whether three or more distinct sources agree on the rows, but not with their labels.

    Poor sources are no fault of the labels. So this takes many labels, and more of them if the
    sources may be erring together.
    """
    logits, share = estimate.logits(labeled), labeled.share
    probs, one_hot = softmax(logits), labeled.gold()
    gold, by_class = one_hot, one_hot - share @ one_hot
    if rows.cells.layout.classes.ordinal:  # Lenient raters miss every class, but keep the order.
        places = np.linspace(0, 1, logits.shape[1])
        probs, gold = (np.c_[table @ places, 1 - table @ places] for table in (probs, gold))
    probs, gold = probs - share @ probs, gold - share @ gold
    of_probs, of_gold = (share @ table**2 for table in (probs, gold))
    n_labels = labeled.weights.sum()
    if (
        of_probs.sum() < 1e-9
        or n_labels * (share @ by_class**2).sum() < constants.ESTIMATE_LABELS / 2
    ):
        return False  # Too few labels differ from the rest.
    # The slope of the labels on the estimate is 1 if that is calibrated, and 0 by chance.
    slope = (share @ (probs * gold)).sum() / of_probs.sum()
    error = np.sqrt(2 * of_probs @ of_gold / n_labels) / of_probs.sum()
    least = constants.RELATED * max(estimate.trust, constants.PICKED)
    if abs(slope) + error > least or slope + 2 * constants.SIGNIFICANT * error > 1:
        return False
    # Each source's agreement with the labels beyond chance, in standard deviations.
    cells = rows.cells
    source = cells.source[cells.column]
    surplus = np.bincount(source, labeled.measure(by_class) * cells.meaning)
    spread = np.bincount(source, labeled.measure(by_class**2) * cells.meaning) / n_labels
    if np.mean(surplus[spread > 0] ** 2 / spread[spread > 0]) > constants.SIGNIFICANT**2:
        return False
    # A few sources, some of them near copies, may all rest on one poor signal.
    copies = np.unique(correlated_pairs(rows, 1 - constants.DUPLICATE / 2).first)
    if np.count_nonzero(spread) - len(copies) < 3:
        return False
    picked = Selection.of(rows, estimate.logits(rows), labeled, logits, estimate.trust)
    # Labels of other rows would match some guesses by luck. Corrections match none.
    guesses = labeled.weights[:, None] * picked.guesses * (picked.guesses == 1)
    if not np.vdot(guesses, one_hot) and guesses.sum(axis=0) @ (share @ one_hot) > 1:
        return False
    return not picked.close_calls and _agreement(rows) > 2 * constants.SIGNIFICANT


def _agreement(rows: Design) -> float:
    """How many more pairs of votes on a row agree than would by chance, in standard deviations."""
    votes = rows.spread(rows.cells.meaning)
    turnout, counts = votes.sum(axis=1), rows.share * rows.size
    by_chance = np.square(counts @ votes / (counts @ turnout)).sum()
    pairs, agreeing = (counts @ (n * (n - 1)) / 2 for n in (turnout, votes))
    spread = np.sqrt(max(pairs * by_chance * (1 - by_chance), 1))
    return float((agreeing.sum() - by_chance * pairs) / spread)
