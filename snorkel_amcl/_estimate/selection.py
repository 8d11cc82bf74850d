"""How the labeled rows were picked, as far as their votes and labels show it.

Rows picked by their votes can be trusted as they are, for rows like them. Rows picked by class say
nothing of the balance. Rows picked for being wrong do not say how often the estimate is right.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import lgamma, log

import numpy as np

from .._data.design import Design
from .._utils.arrays import Array, softmax
from . import constants
from .corrections import find_corrections
from .trait import Trait, log_doubt, log_normal, systematic

_MOST_ANCHORS = 2000


@dataclass(frozen=True, eq=False)
class Selection:
    by_class: bool
    by_mistake: bool
    close_calls: bool  # Whether the estimate is less sure of them than of the other rows.
    guesses: Array  # (labeled rows, classes): the estimate's, or those that were corrected.
    # For each of all the rows: how many labels its estimate so far is worth. It holds the rows
    # that the labeled ones do not stand for.
    anchors: Array

    @property
    def random(self) -> bool:
        """Whether a row's label had no say in its being picked."""
        return not (self.by_class or self.by_mistake)

    @classmethod
    def of(
        cls, rows: Design, logits: Array, labeled: Design, labeled_logits: Array, trust: float = 0.0
    ) -> Selection:
        """From a label-free estimate's logits on all the rows and on the labeled ones."""
        probs, seen = softmax(logits), softmax(labeled_logits)
        doubt = Trait(rows, log_doubt(probs), labeled, log_doubt(seen))
        by_class = _odds_by_class(rows, probs, labeled, seen) > 0
        guesses, by_mistake = find_corrections(rows, logits, labeled, labeled_logits, doubt, trust)
        held = np.full(len(rows), 1.0 * (by_class or by_mistake))
        if close_calls := bool(doubt.shift > constants.SIGNIFICANT):
            held += doubt.values < labeled.share @ doubt.labeled_values - 1 / 4
        anchors = systematic(held * rows.share, _MOST_ANCHORS)
        return cls(
            by_class,
            by_mistake,
            close_calls,
            guesses,
            anchors * min(labeled.weights.sum(), constants.ESTIMATE_LABELS),
        )


def _odds_by_class(rows: Design, probs: Array, labeled: Design, seen: Array) -> float:
    """The log odds that the rows were picked by class."""
    shares = rows.share @ probs + 1e-12
    counts = np.bincount(labeled.labels, labeled.weights, len(shares))
    lift = counts / counts.sum() / shares
    chance = Trait(rows, probs @ lift, labeled, seen @ lift)  # Of being picked, if they were.
    # A random sample's shares are off too, and its votes follow them.
    by_chance = (rows.share @ (probs - shares) ** 2 / shares).sum() / chance.size
    odds = _odds_of_shift(chance, by_chance)
    # People label one class, or as many of each, as often as they pick any other shares.
    used = counts[counts > 0]
    if len(used) > 1 and (len(used) < len(counts) or used.min() < used.max()):
        return odds + log(constants.PICKED)
    if chance.shift - by_chance / chance.error > constants.SIGNIFICANT:
        return np.inf
    if labeled.features is None:  # Rows with no vote say nothing of the shares.
        shares = (rows.share * (1 - rows.silent)) @ probs + 1e-12
    designed = 1 / 4 / (len(counts) if len(used) == 1 else 1)
    return odds + log(designed) - _log_chance(counts, 1 + len(shares) * shares / shares.sum())


def _odds_of_shift(chance: Trait, by_chance: float) -> float:
    """The log odds that rows were picked with this `chance`, which moves its mean by its variance.

    That is what the estimate expects. If it is overconfident, the mean moves less.
    """
    shift = chance.shift - by_chance / chance.error
    reach = max(chance.variance - by_chance, 0) / chance.error
    by_votes = log(constants.PICKED) + log_normal(shift, 1 + chance.size)  # That moves it anywhere.
    picked = np.logaddexp(log_normal(shift - reach / 2, 1 + (reach / 2) ** 2), by_votes)
    return log(constants.PICKED) + picked - np.logaddexp(log_normal(shift, 1), by_votes)


def _log_chance(counts: Array, prior: Array) -> float:
    """Of these counts, under the Dirichlet-multinomial distribution."""

    def ways(count: float, pseudo: float) -> float:
        return lgamma(count + pseudo) - lgamma(pseudo) - lgamma(count + 1)

    return sum(map(ways, counts.tolist(), prior.tolist())) - ways(counts.sum(), prior.sum())
