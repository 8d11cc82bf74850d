"""Raters who are independent given the class: Dawid-Skene, with tables that know the order.

A rater's table is shrunk toward a log-linear one. With d = rating - class,

    log P(rating | class) = habit[rating] - precision x d^2 / 2 + leniency x d + agreement x [d = 0]

up to a constant for each class. The three traits are shrunk toward the raters' mean.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._data.design import Design
from ..._utils.arrays import Array, softmax
from ..._utils.progress import tick
from . import constants
from .raters import Raters


@dataclass(frozen=True, eq=False)
class Tables:
    raters: Raters
    logs: Array  # (raters, ratings, classes): log P(rating | class).
    shares: Array  # Of the classes.
    graded: float  # From 0 to 1: how far errors keep near the class, rather than fall anywhere.

    @classmethod
    def fit(
        cls, raters: Raters, start: Array, balance: Array | None, labeled: Design | None = None
    ) -> Tables:
        """Expectation maximisation, from (used columns, classes) weights."""
        rows, known = raters.rows, np.zeros(1)
        if labeled is not None:
            gold = labeled.gold() * labeled.weights[:, None]
            known = raters.confusions(labeled, gold)
        model = _LogLinear(raters, anchored=labeled is None)
        probs = softmax(rows.operand @ start)
        for done in range(constants.TABLE_PASSES):
            tick("estimating")
            weighted = probs * raters.counts[:, None]
            counts = raters.confusions(rows, weighted) + known
            for _ in range(1 if done else constants.FIRST_STEPS):
                model.step(counts)
            logs = np.log(_shrunk(counts, model.tables, raters.novelty))
            shares = weighted.sum(axis=0) + constants.CLASS_ROWS if balance is None else balance
            shares = shares / shares.sum()
            probs, before = softmax(rows.operand @ _bayes(raters, logs, shares)), probs
            if (rows.share @ np.abs(probs - before)).sum() < constants.SETTLED:
                break
        precision, _, agreement = (raters.novelty * raters.n_ratings) @ model.traits
        graded = np.interp(precision / max(agreement, 1e-9), constants.ORDERED, (0, 1))
        return cls(raters, logs, shares, float(graded))

    def weights(self) -> Array:
        """(used columns, classes)."""
        return _bayes(self.raters, self.logs, self.shares)

    def evidence_for_levels_between(self) -> float:
        """The ratings' log likelihood with rows halfway between classes, less that without."""
        raters, shares = self.raters, self.shares
        halfway = np.exp((self.logs[:, :, 1:] + self.logs[:, :, :-1]) / 2)
        halfway = np.log(halfway / halfway.sum(axis=1, keepdims=True))
        both = np.concatenate([self.logs, halfway], axis=2)
        likelihood = softmax(raters.rows.operand @ _bayes(raters, both, np.ones(both.shape[2])))
        moved = 2 * constants.BETWEEN * shares[1:] * shares[:-1] / (shares[1:] + shares[:-1])
        stay = shares - (np.append(moved, 0) + np.append(0, moved)) / 2
        with_between = likelihood @ np.append(stay, moved)
        without = likelihood[:, : len(shares)] @ shares
        return float(raters.counts @ np.log(with_between / np.maximum(without, 1e-300)))


def _bayes(raters: Raters, logs: Array, shares: Array) -> Array:
    own = raters.novelty[raters.rater, None] * logs[raters.rater, raters.rating]
    return raters.weights(own, np.log(shares))


class _LogLinear:
    """The log-linear tables, which each `step` brings nearer to counts."""

    def __init__(self, raters: Raters, anchored: bool) -> None:
        """If `anchored`, the mean leniency stays 0: ratings alone cannot tell it."""
        self._novelty, self._free = raters.novelty, np.array([1, not anchored, 1])
        gap = raters.grades[:, None] - raters.grades
        self._terms = np.stack([-(gap**2) / 2, gap, gap == 0])
        self._stiffness = np.array(constants.TRAIT_SPREADS) ** -2.0
        self.traits, self._mean = np.zeros((len(raters), 3)), np.zeros(3)
        self._habits = np.zeros((len(raters), raters.n_classes))
        self._tabulate()

    def step(self, counts: Array) -> None:
        """A Newton step on the traits and their mean, and then one on the habits."""
        terms, stiffness, exposure = self._terms, self._stiffness, counts.sum(axis=1)[:, None]
        flat, expected = terms.reshape(3, -1), (exposure * self.tables).reshape(len(counts), -1)
        means = np.einsum("svc,tvc->stc", self.tables, terms)
        information = (expected @ (flat[:, None] * flat).reshape(9, -1).T).reshape(-1, 3, 3)
        information -= (means * exposure) @ means.transpose(0, 2, 1)
        slope = (counts.reshape(expected.shape) - expected) @ flat.T
        slope -= stiffness * (self.traits - self._mean)
        covariance = np.linalg.inv(information + np.diag(stiffness))
        self.traits += _limited(np.einsum("stu,su->st", covariance, slope))
        informed = self._novelty @ (1 - np.einsum("stt->st", covariance) * stiffness) + 1
        move = self._free * _limited(self._novelty @ (self.traits - self._mean) / informed) / 2
        self._mean += move
        self._tabulate()

        expected, stiffness = exposure * self.tables, constants.HABIT_SPREAD**-2
        slope = (counts - expected).sum(axis=2) - stiffness * self._habits
        self._habits += _limited(
            slope / (2 * (expected * (1 - self.tables)).sum(axis=2) + stiffness)
        )
        self._tabulate()

    def _tabulate(self) -> None:
        logits = np.tensordot(self.traits, self._terms, 1) + self._habits[:, :, None]
        odds = np.exp(logits - logits.max(axis=1, keepdims=True)) + 1e-9
        self.tables = odds / odds.sum(axis=1, keepdims=True)


def _limited(step: Array) -> Array:
    return step / np.maximum(np.abs(step).max(axis=-1, keepdims=True), 1)


def _shrunk(counts: Array, tables: Array, novelty: Array) -> Array:
    """The posterior mean under a Dirichlet prior whose strength explains the counts' misfit.

    Pearson's statistic for each degree of freedom is about 1 + exposure / strength.
    """
    exposure = counts.sum(axis=1, keepdims=True)
    expected = exposure * tables
    scale = novelty[:, None, None] / (expected + 0.5)
    freedom = scale * expected * (1 - tables)
    excess = (scale * (counts - expected) ** 2).sum() - constants.CHANCE_MISFIT * freedom.sum()
    strength = constants.STIFFNESS * ((freedom * exposure).sum() + 1) / max(excess, 1e-9)
    return (counts + strength * tables) / (exposure + strength)
