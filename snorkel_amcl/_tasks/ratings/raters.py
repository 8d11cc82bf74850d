"""The sources that give ratings, and the views of them that both models share."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from ..._data.columns import CONSTANT, OWN
from ..._data.design import Design
from ..._utils.arrays import Array, Matrix
from ..classes.panel import Panel
from . import constants
from .soft import Soft


def novelty_of(rows: Design) -> Array:
    """For each source of the layout: 1 if it is like no other, and 1 / r for one of r copies."""
    novelty, panel = np.ones(rows.cells.layout.n_sources), Panel(rows)
    if len(panel.numbers):
        # Fewer than three sources cannot tell who is right, so there agreement counts for some.
        novelty[panel.numbers] = np.minimum(panel.novelty * max(3 / panel.novelty.sum(), 1), 1)
    return novelty


class Raters:
    """A rater is a source whose outputs are the classes. Rules and attributes are not raters.

    A rule has one output, and tells of the class by when it fires, not by what it says.
    """

    def __init__(self, rows: Design) -> None:
        cells, layout = rows.cells, rows.cells.layout
        self.rows, self.n_classes = rows, cells.n_classes
        self.counts = rows.share * rows.size  # How many independent rows each row is worth.
        source, mass = cells.source[OWN], rows.mass[OWN]
        votes = np.bincount(source, mass * rows.size, layout.n_sources)
        outputs = np.bincount(source, mass > 0, layout.n_sources)
        rates = np.isin(layout.kinds, ("vote", "soft")) & (outputs > 0)
        rates &= (
            (outputs > 1)
            | (votes < constants.RULE_VOTES)
            | (votes > constants.RULE_COVERAGE * rows.size)
        )

        # Arrays by rater.
        novelty = novelty_of(rows)
        self.novelty, self.n_ratings = novelty[rates], votes[rates]
        # Arrays by column of a rater: its place among the used columns, its rater and its rating.
        self.columns = np.flatnonzero(rates[source])
        self.rater = (np.cumsum(rates) - 1)[source[self.columns]]
        self.rating = cells.columns[self.columns] - layout.starts[source[self.columns]]

        self.soft = Soft(1.0 * self.rating)
        if len(self) and (rows.matrix.data != 1).any():
            own = rows.matrix[:, self.columns], self.counts
            self.soft = Soft.of(*own, self.rater, self.rating, self.n_classes)
        # How much of what the sources say is ratings. The rest is for the estimate from votes.
        self.share = float(self.novelty @ self.n_ratings / (novelty @ votes + 1e-300))
        self.share *= 1 - self.soft.softness * (1 - self.soft.graded)

    def __len__(self) -> int:
        return len(self.novelty)

    @property
    def grades(self) -> Array:
        """The classes' places on the scale, in quarters of its range from the middle."""
        return np.linspace(-2, 2, self.n_classes)

    def by_row(self, values: Array) -> Matrix:
        """(rows, raters): the value of each one's rating on each row, given those of `columns`."""
        shape = len(self.rows.cells.columns), len(self)
        return self.rows.operand @ sp.csr_array((values, (self.columns, self.rater)), shape=shape)

    def confusions(self, rows: Design, table: Array) -> Array:
        """(raters, ratings, classes): sums of a (rows, classes) table over each rating's rows."""
        counts = np.zeros((len(self), self.n_classes, self.n_classes))
        counts[self.rater, self.rating] = (rows.transposed @ table)[self.columns]
        return counts

    def weights(self, own: Array, intercept: Array | float) -> Array:
        """(used columns, classes), from the weights of `columns` and of the constant."""
        table = np.zeros((len(self.rows.cells.columns), own.shape[1]))
        table[self.columns], table[CONSTANT] = own, intercept
        return table
