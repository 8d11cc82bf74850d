"""How the labeled rows were picked, as far as their votes and labels show it.

Rows picked by their votes can be trusted as they are, for rows like them. Rows picked by class say
nothing of the balance. Rows picked for being wrong do not say how often the estimate is right.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import exp, lgamma, log

import numpy as np

from .._data.design import Design
from .._utils.arrays import Array, softmax
from . import constants

_MOST_ANCHORS = 2000


@dataclass(frozen=True, eq=False)
class Selection:
    by_class: bool
    by_mistake: bool
    close_calls: bool  # Whether the estimate is less sure of them than of the other rows.
    guesses: Array  # (labeled rows, classes): 1 on the estimate's class, shared on a tie.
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
        guesses = 1.0 * (seen >= seen.max(axis=1, keepdims=True) - 1e-9)
        if rows.cells.layout.classes.ordinal:  # The label of a rating is the median.
            guesses = np.diff(seen.cumsum(axis=1) >= 0.5, axis=1, prepend=0.0)
        if labeled.features is None:  # Until there are labels, a row with no vote is a tie.
            guesses[labeled.silent > 0] = 1
        guesses /= guesses.sum(axis=1, keepdims=True)
        doubts = [np.maximum(1 - table.max(axis=1), 1e-9) for table in (probs, seen)]
        doubt = _Trait(rows, np.log(doubts[0]), labeled, np.log(doubts[1]))
        by_class = _odds_by_class(rows, probs, labeled, seen) > 0
        by_mistake = _odds_by_mistake(rows, doubt, guesses, trust) > 0
        held = np.full(len(rows), 1.0 * (by_class or by_mistake))
        if close_calls := bool(doubt.shift > constants.SIGNIFICANT):
            held += doubt.values < labeled.share @ doubt.labeled_values - 1 / 4
        anchors = held * rows.share
        if np.count_nonzero(anchors) > _MOST_ANCHORS:  # A systematic sample stands for them.
            step = anchors.sum() / _MOST_ANCHORS
            anchors = step * np.diff(np.floor(anchors.cumsum() / step + 0.5), prepend=0)
        return cls(
            by_class,
            by_mistake,
            close_calls,
            guesses,
            anchors * min(labeled.weights.sum(), constants.ESTIMATE_LABELS),
        )


class _Trait:
    """A number on each row, and how far its mean on the labeled rows is from that on all."""

    def __init__(self, rows: Design, values: Array, labeled: Design, labeled_values: Array) -> None:
        self.values, self.labeled, self.labeled_values = values, labeled, labeled_values
        self.mean = rows.share @ values
        self.variance = rows.share @ (values - self.mean) ** 2
        n_labels = labeled.weights.sum()
        self.size = n_labels / max(1 - n_labels / rows.weights.sum(), 1e-3)
        self.error = np.sqrt(self.variance / self.size) + 1e-9
        self.shift = (labeled.share @ labeled_values - self.mean) / self.error

    def log_odds(self, reach: float, by_chance: float = 0.0, trust: float = 0.0) -> float:
        """That the rows were picked in a way that would move the mean by `reach`.

        That is what the estimate expects. If it is overconfident, the mean moves less.
        """
        shift, reach = self.shift - by_chance / self.error, max(reach - by_chance, 0) / self.error
        by_votes = constants.PICKED * _normal(shift, 1 + self.size)  # That moves it anywhere.
        surely = _normal(shift - reach, 1 + (reach / 3) ** 2) + by_votes * (shift > reach)
        roughly = _normal(shift - reach / 2, 1 + (reach / 2) ** 2) + by_votes
        picked = trust * surely + (1 - trust) * roughly
        return log(constants.PICKED * picked / (_normal(shift, 1) + by_votes))


def _odds_by_class(rows: Design, probs: Array, labeled: Design, seen: Array) -> float:
    """The log odds that the rows were picked by class."""
    shares = rows.share @ probs + 1e-12
    counts = np.bincount(labeled.labels, labeled.weights, len(shares))
    lift = counts / counts.sum() / shares
    chance = _Trait(rows, probs @ lift, labeled, seen @ lift)  # Of being picked, if they were.
    # A random sample's shares are off too, and its votes follow them.
    by_chance = (rows.share @ (probs - shares) ** 2 / shares).sum() / chance.size
    odds = chance.log_odds(chance.variance, by_chance)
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


def _odds_by_mistake(rows: Design, doubt: _Trait, guesses: Array, trust: float) -> float:
    """The log odds that rows were picked because the estimate is wrong on them."""
    labeled, even = doubt.labeled, 1 / guesses.shape[1]
    decided = labeled.weights * (guesses.max(axis=1) == 1)
    total, right = decided.sum(), decided @ guesses[np.arange(len(labeled)), labeled.labels]
    if not total:
        return -np.inf
    wrong = rows.share * np.exp(doubt.values)
    corrections = max(1 - right / total / (1 - wrong.sum()), 0)
    odds = doubt.log_odds(
        corrections * (wrong @ doubt.values / wrong.sum() - doubt.mean), trust=trust
    )
    # A random sample finds the estimate less right than it claims, and seldom mostly wrong.
    claimed = 1 - decided @ np.exp(doubt.labeled_values) / total
    accuracy = even + constants.SKILL ** (1 - trust) * (claimed - even)

    if right >= accuracy * total:
        return -np.inf
    counts, usual = np.array([right, total - right]), np.array([accuracy, 1 - accuracy])
    chance = exp(
        _log_chance(counts, 1 + constants.ESTIMATE_LABELS * (claimed - even) / (1 - even) * usual)
    )
    # Only sources that are independent can be wrong nearly all the time.
    inverted = np.array([1 + 4 * (1 - trust), (8 - 3 * trust) / even])
    inversion = constants.NEGLIGIBLE * (even / (1 - even)) ** (1 + trust)  # Mostly of two classes.
    if doubt.shift > constants.SIGNIFICANT:  # Close calls that are also inverted are doubly rare.
        odds, inversion = max(odds, 0), inversion * constants.PICKED
    chance += inversion * exp(_log_chance(counts, inverted))
    # Labels of other rows are right by chance alone. Too few to refuse are taken as corrections.
    misaligned = constants.PICKED * trust**2 * min(constants.ESTIMATE_LABELS / total, 1)
    misaligned *= exp(_log_chance(counts, 1e6 * np.array([even, 1 - even])))  # Binomial.
    if misaligned > chance + (constants.PICKED * (1 - trust) + constants.NEGLIGIBLE) / (total + 1):
        return np.inf
    if right - even * total > np.sqrt(2 * total * even * (1 - even)):  # Copies may mislead it.
        return odds - log(2 * (total + 1) * chance + 2 * constants.PICKED)
    if right > even * total - np.sqrt(total * even):  # Sources that may be copies may be useless.
        # On close calls that is to be expected.
        useless = 2 if doubt.shift > constants.SIGNIFICANT else constants.PICKED
        chance += useless * (1 - trust) ** 2 / (total + 1)
    # Half of all such samples hold nothing but mistakes. Weak votes need not show it.
    if not right:
        return max(odds, log(constants.PICKED * (1 - trust) + 1e-9)) - log(2 * chance + 1e-300)
    odds = max(odds, log(constants.NEGLIGIBLE * trust + 1e-9))  # They may be misaligned too.
    return odds - log(2 * (total + 1) * chance + 1e-300)


def _log_chance(counts: Array, prior: Array) -> float:
    """Of these counts, under the Dirichlet-multinomial distribution."""

    def ways(count: float, pseudo: float) -> float:
        return lgamma(count + pseudo) - lgamma(pseudo) - lgamma(count + 1)

    return sum(map(ways, counts.tolist(), prior.tolist())) - ways(counts.sum(), prior.sum())


def _normal(value: float, variance: float) -> float:
    return exp(-(value**2) / variance / 2) / variance**0.5 + 1e-100
