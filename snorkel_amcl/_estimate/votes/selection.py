"""How the labeled rows were picked, as far as their votes and labels show it.

Rows picked by their votes can be trusted as they are. Rows picked by class say nothing of the
balance. Rows picked for being wrong do not say how often the estimate is right.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import lgamma, log

import numpy as np

from ..._data.design import Design
from ..._utils.arrays import Array, by_column, softmax
from .. import constants
from .panel import TINY


@dataclass(frozen=True, eq=False)
class Selection:
    by_class: bool
    by_mistake: bool
    shares: Array  # The classes' shares among all the rows, before any label.
    anchors: Array  # For each of all the rows: how many labels its estimate is worth.
    guesses: Array  # (labeled rows, classes): 1 on the estimate's class, shared on a tie.

    @property
    def random(self) -> bool:
        """Whether a row's label had no say in its being picked."""
        return not (self.by_class or self.by_mistake)

    @classmethod
    def of(cls, rows: Design, logits: Array, labeled: Design, labeled_logits: Array) -> Selection:
        """From a label-free estimate's logits on all the rows, and on the labeled ones."""
        probs, seen = softmax(logits), softmax(labeled_logits)
        shares, n_labels = rows.share @ probs + TINY, labeled.weights.sum()
        guesses = by_column(1.0 * (seen >= seen.max(axis=1, keepdims=True) - 1e-9))
        guesses /= guesses.sum(axis=1, keepdims=True)
        finite = max(1 - n_labels / rows.weights.sum(), 1e-3)

        def log_odds(trait: Array, labeled_trait: Array, expected: float) -> float:
            """That the trait's mean moved as a selection would move it, by `expected` at most."""
            mean = rows.share @ trait
            error = np.sqrt(rows.share @ (trait - mean) ** 2 * finite / n_labels) + 1e-9
            shift, reach = (labeled.share @ labeled_trait - mean) / error, expected / error
            by_votes = _normal(shift, 1 + n_labels / finite) + log(0.2)
            otherwise = np.logaddexp(_normal(shift, 1) + log(0.8), by_votes)
            picked = np.logaddexp(_normal(shift - reach / 2, 1 + reach**2 / 4) + log(0.8), by_votes)
            return float(picked - otherwise - constants.S_ODDS)

        counts = np.bincount(labeled.labels, labeled.weights, len(shares))
        lift = counts / n_labels / shares
        # Each row's chance of being picked, had the rows been picked by class.
        chance = probs @ lift
        by_class = log_odds(chance, seen @ lift, rows.share @ (chance - 1) ** 2)
        by_class += _designed(counts, shares)

        right = labeled.weights @ guesses[np.arange(len(labeled)), labeled.labels]
        doubt, seen_doubt = 1 - probs.max(axis=1), 1 - seen.max(axis=1)
        mean = rows.share @ doubt + TINY
        picked = max(1 - right / n_labels / (1 - mean + TINY), 0)
        reach = picked * (rows.share @ doubt**2 / mean - mean)
        by_mistake = log_odds(doubt, seen_doubt, reach)
        tied = labeled.weights @ (guesses.max(axis=1) < 1)
        sure = labeled.weights @ (guesses[np.arange(len(labeled)), labeled.labels] == 1)
        decided = n_labels - tied
        even = 1 / len(shares)
        accuracy = even + constants.SKILL * (1 - labeled.share @ seen_doubt - even)
        prior = constants.S_N * np.array([accuracy, 1 - accuracy])
        usual = np.exp(_log_chance(np.array([sure, decided - sure]), prior))
        usual += constants.S_FLIP * 2 * (sure + 1) / (decided + 1) / (decided + 2)
        by_mistake += log((0.5 * (sure == 0) + 0.5 / (decided + 1)) / usual)
        order = np.argsort(seen_doubt)
        least = seen_doubt[order[np.searchsorted(labeled.share[order].cumsum(), constants.S_Q)]]
        worth = np.where(doubt < least - 1e-9, constants.S_SURE, 0) + constants.S_PICK * (
            max(by_class, by_mistake) > 0
        )
        anchors = n_labels * rows.share * worth
        return cls(
            bool(by_class > 0), bool(by_mistake > 0), shares / shares.sum(), anchors, guesses
        )


def _designed(counts: Array, shares: Array) -> float:
    """The log odds from the counts alone: people label one class, or as many of each."""
    used = counts[counts > 0]
    if len(used) > 1 and (len(used) < len(counts) or used.min() < used.max()):
        return log(0.5)
    by_chance = _log_chance(counts, 1 + len(shares) * shares)
    return log(0.25 / (len(counts) if len(used) == 1 else 1)) - by_chance


def _log_chance(counts: Array, prior: Array) -> float:
    """Of these counts, under the Dirichlet-multinomial distribution."""
    total = counts.sum()
    by_chance = lgamma(total + 1) + lgamma(prior.sum()) - lgamma(total + prior.sum())
    by_chance += sum(
        lgamma(count + pseudo) - lgamma(pseudo) - lgamma(count + 1)
        for count, pseudo in zip(counts.tolist(), prior.tolist(), strict=True)
    )
    return by_chance


def _normal(value: float, variance: float) -> float:
    return -0.5 * (value**2 / variance + log(variance))
