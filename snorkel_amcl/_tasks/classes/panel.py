"""What the votes show of each source before any class is guessed."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ..._data.columns import OWN
from ..._data.design import Design
from ..._utils.arrays import Array
from .duplicates import Copies

TINY = 1e-12
_STUCK_VARIANCE = 0.08  # Of a source that gives the same one of two outputs on 96% of the rows.
_LEAST_CONTRAST = 0.05  # Gold labels move a source's weights by its inverse.


class Panel:
    """The sources that have a used column, and those columns, without the two shared ones.

    Every trait is read off the values, so none depends on the form that a source came in.
    """

    def __init__(self, rows: Design, balance: Array | None = None) -> None:
        self.rows, self.balance, cells = rows, balance, rows.cells
        self.n_classes, self.size = cells.n_classes, rows.size
        self.log_balance = 0.0 if balance is None else np.log(balance)
        self.counts = rows.share * self.size  # How many independent rows each row is worth.
        self.own_cells = slice(cells.silence.start)
        self.column, self.label = cells.column[self.own_cells], cells.label[self.own_cells]
        self.meaning = cells.meaning[self.own_cells]
        opens = np.ones(len(cells.source[OWN]), bool)
        opens[1:] = cells.source[OWN][1:] != cells.source[OWN][:-1]
        self.starts, self.source = np.flatnonzero(opens), np.cumsum(opens) - 1
        self.cell_source = self.source[self.column]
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
        # An output of an attribute or an exclusion fits several classes, or has no meaning.
        self.indirect = self.by_source(np.abs(self.chance * self.n_classes - 1) > 0.5) > 0

    def by_source(self, values: Array) -> Array:
        """Sum values on the columns over each source."""
        return np.add.reduceat(values, self.starts, dtype=float)

    def by_column(self, values: Array) -> Array:
        """Sum values on the cells over each column."""
        return np.bincount(self.column, values, len(self.source))

    def weights(
        self, own: Array | float, intercept: Array | float = 0.0, voted_only: bool = False
    ) -> Array:
        """Weights on all the cells. The intercept is every row's, or that of those with a vote."""
        weights, cells = np.zeros(len(self.rows.cells)), self.rows.cells
        weights[self.own_cells], weights[cells.balance] = np.ravel(own), intercept
        if voted_only:
            weights[cells.silence] = -intercept
        return weights

    @cached_property
    def voted_counts(self) -> Array:
        """`counts`, but 0 on a row where no source with a meaning speaks."""
        speaks = np.append(self.meaningful[self.source], [False, False])
        return self.counts * (self.rows.operand @ speaks > 0)

    @cached_property
    def copies(self) -> Copies:
        return Copies.of(self.rows)

    @cached_property
    def novelty(self) -> Array:
        """1 for a source that is like no other, and 1 / r for one of r near copies."""
        return self.copies.novelty[self.numbers]

    @cached_property
    def voice(self) -> Array:
        """What each source's vote counts for: 0 with no meaning, and 1 / r for r exact copies."""
        return self.copies.uniqueness[self.numbers] * self.meaningful

    @cached_property
    def turnout(self) -> float:
        """How many votes count on an average row that has one."""
        return float(self.spoken @ self.voice / self.voted_counts.sum())

    @cached_property
    def vote_share(self) -> Array:
        """Each source's share of the votes that count."""
        votes = self.spoken * self.voice
        return votes / (votes.sum() + TINY)

    @cached_property
    def class_votes(self) -> Array:
        """Each class's share of those votes, with one more vote for each."""
        counted = (self.votes * self.voice[self.source])[self.column] * self.meaning
        votes = np.bincount(self.label, counted, self.n_classes) + 1
        return votes / votes.sum()

    @cached_property
    def rule(self) -> Array:
        """The chance that each source is a rule, which gives one output or abstains.

        This is Bayes' rule against a source that chooses, and has happened to repeat itself. The
        prior is the share of the votes that come from sources with one output.
        """
        lone = (self.n_outputs == 1) & self.meaningful & (self.coverage < 1 - TINY)
        if not lone.any():
            return np.zeros(len(lone))
        prior = self.vote_share @ lone
        usual = self.by_column(self.meaning * self.class_votes[self.label])
        repeat = np.minimum(self.by_source(self.habit * usual), 1)
        repeats = repeat ** np.maximum(self.spoken - 1, 0)
        return lone * prior / (prior + (1 - prior) * repeats + TINY)

    @cached_property
    def variety(self) -> Array:
        """From 0 for a source that says the same on every row, to 1 for an ordinary one."""
        variance = self.by_source(self.votes * (1 - self.votes / self.size))
        made_up = 4 * _STUCK_VARIANCE  # So a few equal votes do not show that it is stuck.
        return np.minimum((variance + made_up) / (_STUCK_VARIANCE * self.spoken + made_up), 1)

    @cached_property
    def contrast(self) -> Array:
        """From 1 for a source whose outputs are one-hot, to near 0 if they are always even."""
        matrix = self.rows.matrix
        if (matrix.data == 1).all():
            return np.ones(len(self.starts))
        squares = self.by_source((self.rows.share @ matrix.power(2))[OWN])
        even = 1 - 1 / np.maximum(self.n_outputs, 2)
        blur = (1 - squares / self.coverage) / even * (self.n_outputs > 0)
        return np.sqrt(np.clip(1 - blur, _LEAST_CONTRAST**2, 1))
