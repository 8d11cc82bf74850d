"""What the votes show of each source before any class is guessed."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from ..._data.columns import OWN
from ..._data.design import Design
from ..._estimate import constants
from ..._utils.arrays import Array, by_column
from .duplicates import correlated_pairs

TINY = 1e-12


def below(value: Array | float, limit: float) -> Any:
    """A soft test: 1 at 0, a half at the `limit`, and soon 0 beyond it."""
    return 1 / (1 + (value / limit) ** 4)


class Panel:
    """The sources that have a used column, and those columns, without the two shared ones.

    Every trait is read off the values, so none depends on the form that a source came in.
    """

    def __init__(self, rows: Design, balance: Array | None = None) -> None:
        self.rows, self.balance, cells = rows, balance, rows.cells
        self.n_classes, self.size = cells.n_classes, rows.size
        self.log_prior = 0.0 if balance is None else np.log(balance)
        self.vote = constants.VOTE + np.log(self.n_classes / 2)  # The log odds of a lone vote.
        self.counts = rows.share * self.size  # How many independent rows each row is worth.
        self.own_cells = slice(cells.silence.start)
        self.column, self.label = cells.column[self.own_cells], cells.label[self.own_cells]
        self.meaning = cells.meaning[self.own_cells]
        opens = np.ones(len(cells.source[OWN]), bool)
        opens[1:] = cells.source[OWN][1:] != cells.source[OWN][:-1]
        self.starts, self.source = np.flatnonzero(opens), np.cumsum(opens) - 1
        self.numbers = cells.source[self.starts]  # Each source's number in the layout.

        # By column: its votes, and how well it fits a class that is drawn evenly.
        self.votes = rows.mass[OWN] * self.size + TINY
        self.chance = self.by_column(self.meaning) / self.n_classes

        # By source.
        self.spoken = self.by_source(self.votes)
        self.coverage = np.minimum(self.spoken / self.size, 1)
        self.meaningful = self.by_source(self.chance) > 0
        self.n_outputs = self.by_source(self.votes > TINY)
        self.habit = self.votes / self.spoken[self.source]  # By column: its share of those votes.
        self.unipolar, self.rule_credit = self._unipolarity()
        # An output of an attribute fits several classes, or has no meaning.
        self.indirect = self.by_source(np.abs(self.chance * self.n_classes - 1) > 0.5) > 0
        # Attributes describe one thing from many sides, so they err together.
        self.pack = np.sqrt(max(float(self.coverage @ self.indirect), 1))

    def by_source(self, values: Array) -> Array:
        """Sum values on the columns, or rows of a table, over each source."""
        return np.add.reduceat(values, self.starts, axis=0, dtype=float)

    def by_column(self, values: Array) -> Array:
        """Sum values on the cells over each column."""
        return np.bincount(self.column, values, len(self.source))

    def by_class(self, values: Array) -> Array:
        """Sum values on the cells over each class."""
        return np.bincount(self.label, values, self.n_classes)

    def weights(
        self, own: Array, intercept: Array | float = 0.0, voted_only: bool = False
    ) -> Array:
        """Weights on all the cells. The intercept is every row's, or that of those with a vote."""
        weights, cells = np.zeros(len(self.rows.cells)), self.rows.cells
        weights[self.own_cells], weights[cells.balance] = own.ravel(), intercept
        if voted_only:
            weights[cells.silence] = -intercept
        return weights

    def ballots(self, weight: Array) -> Array:
        """On the sources' cells: each output's meaning, times a weight for each source."""
        return weight[self.source][self.column] * self.meaning

    def count(self, weight: Array) -> Array:
        """(rows, classes): the votes for each class, with a weight for each source."""
        return by_column(self.rows.spread(self.weights(self.ballots(weight))))

    def over_rows(self, by_column: Array) -> Array:
        """For each row, the sum of values on its sources' columns."""
        return self.rows.operand @ np.append(by_column, [0, 0])

    @cached_property
    def voice(self) -> Array:
        """What each source's word counts for in a vote: nothing if it always says the same."""
        gaps = 1 - self.spoken / (self.size + 1)
        constant = (self.n_outputs == 1) * below(gaps, constants.NEGLIGIBLE)
        voice = (1 - constant) * (1 - self.unipolar * (1 - self.rule_credit)) * self.meaningful
        return voice / np.where(self.indirect, self.pack, 1)

    @cached_property
    def rules_share(self) -> float:
        """Of all the votes that count."""
        votes = self.spoken * self.voice
        return float(votes @ self.unipolar / (votes.sum() + TINY))

    @cached_property
    def pairs(self) -> tuple[Array, Array, Array]:
        """Both orders of each two sources that may be duplicates, and 1 less their correlation."""
        found = correlated_pairs(self.rows, 1 - 1.75 * constants.DUPLICATE)
        first, second = (np.searchsorted(self.numbers, at) for at in (found.first, found.second))
        return (
            first,
            second,
            1 - found.correlation * (1 - 0.5**self.size),
        )  # Few rows agree by chance.

    def novelty(self, likeness: Array) -> Array:
        """1 for a source that is like no other, and 1 / r for one of r duplicates."""
        (first, second, _), size = self.pairs, len(self.starts)
        # Exact copies first merge into one, so that they do not crowd their neighbours twice.
        copies = 1 + np.bincount(first, likeness * self.exact, size)
        return 1 / (1 + copies * np.bincount(first, likeness / copies[second], size))

    @cached_property
    def exact(self) -> Array:
        """Whether each of the `pairs` is the same on all but a trace of the rows."""
        return self.pairs[2] < constants.NEGLIGIBLE**2

    @cached_property
    def distinct(self) -> Array:
        """`novelty`, where every near copy counts as a duplicate."""
        first, _, difference = self.pairs
        # Probabilities correlate more than their votes do, without being copies.
        return self.novelty(below(difference, constants.NEGLIGIBLE ** (1 + self.softness[first])))

    @cached_property
    def blur(self) -> Array:
        """For each source: 0 if its outputs are one-hot, and 1 if they are always even."""
        matrix = self.rows.matrix
        if (matrix.data == 1).all():
            return np.zeros(len(self.starts))
        squares = self.by_source((self.rows.share @ matrix.power(2))[OWN])
        even = 1 - 1 / np.maximum(self.n_outputs, 2)
        return np.clip((1 - squares / self.coverage) / even, 0, 1) * (self.n_outputs > 0)

    @cached_property
    def softness(self) -> Array:
        """From 0 to 1: how far each source gives probabilities rather than votes."""
        return 1 - below(self.blur, 2 * constants.NEGLIGIBLE)

    @cached_property
    def contrast(self) -> Array:
        """How much each source's outputs vary, beside those of hard votes."""
        return np.sqrt(np.maximum(1 - self.blur, constants.NEGLIGIBLE**2))

    @cached_property
    def voted_counts(self) -> Array:
        """`counts`, but 0 on a row where no source with a meaning speaks."""
        return self.counts * (self.over_rows(self.meaningful[self.source]) > 0)

    def _unipolarity(self) -> tuple[Array, float]:
        """The chance that each source only ever names one class, and what such a source is worth.

        One that chooses among the classes may also give a few equal answers. And in a large crowd,
        a worker who always gives one answer is more likely idle than a rule.
        """
        lone = (self.n_outputs == 1) & self.meaningful
        if not lone.any():
            return np.zeros(len(lone)), 1.0
        shares = self.balance
        if shares is None:
            shares = self.by_class(self.votes[self.column] * self.meaning) + 1
        skill = constants.SKILL
        usual = skill * self.by_column(self.meaning * (shares / shares.sum())[self.label])
        repeat = self.by_source(self.habit * (usual + (1 - skill) * self.chance))
        by_chance, share = self.n_classes * np.minimum(repeat, 1) ** self.spoken, 0.5
        for _ in range(3):
            unipolar = lone * share / (share + (1 - share) * by_chance)
            share = (unipolar.sum() + 0.5) / (len(lone) + 1)
        breadth = self.n_outputs / np.clip(self.spoken, 1, self.n_classes)
        rules, workers = unipolar.sum(), (1 - unipolar) @ np.minimum(breadth, 1)
        return unipolar, min((2 * rules + constants.CROWD) / (rules + workers + TINY), 1.0)
