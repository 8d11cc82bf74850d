"""The sources that give ratings, and the views of them that the models share."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from ..._data.columns import CONSTANT, OWN
from ..._data.design import Design
from ..._utils.arrays import Array, Matrix, Sparse
from ..classes.duplicates import novelty

PRIOR_RATINGS = 8.0  # Made-up ratings by an average rater, in the estimate of each one.
_RULE_VOTES = 10  # A source that gives one rating this many times, and no other, is a rule...
_RULE_COVERAGE = 0.9  # ...unless it gives it on this share of the rows, and so says nothing.


class Raters:
    """A rater is a source whose outputs are the classes. Rules and attributes are not raters.

    A rule has one output, and tells of the class by when it fires, not by what it says.
    """

    def __init__(self, rows: Design) -> None:
        cells, layout = rows.cells, rows.cells.layout
        self.rows, self.steps = rows, np.arange(cells.n_classes)
        source, counts = cells.source[OWN], rows.mass[OWN] * rows.size
        n_votes = np.bincount(source, counts, layout.n_sources)
        n_outputs = np.bincount(source, counts > 0, layout.n_sources)
        rule = (n_outputs == 1) & (n_votes >= _RULE_VOTES) & (n_votes <= _RULE_COVERAGE * rows.size)
        rates = np.isin(layout.kinds, ("vote", "soft")) & (n_outputs > 0) & ~rule
        distinct = novelty(rows)

        # By rater.
        self.novelty, self.n_ratings = distinct[rates], n_votes[rates]
        # How much of all that the sources say is ratings.
        self.share = float(self.novelty @ self.n_ratings / (distinct @ n_votes + 1e-300))
        # By column of a rater: its place among the used columns, its rater and its rating.
        self.columns = np.flatnonzero(rates[source])
        self.rater = (np.cumsum(rates) - 1)[source[self.columns]]
        self.rating = cells.columns[self.columns] - layout.starts[source[self.columns]]
        self.uses = counts[self.columns]
        # What the column counts for in a mean, and the raters' mean doubt in their likeliest step.
        self.values, self.doubt = 1.0 * self.rating, 0.0
        if self.share and (rows.matrix.data != 1).any():
            self.values, self.doubt = self._from_probabilities(rows.matrix[:, self.columns])

        self.spoke = self.by_row(np.ones(len(self.columns)))
        self.rated = self.by_row(self.values)
        self.squared = self.rated**2
        # By row: its number of distinct ratings, and how many rows it is worth if it has any.
        self.per_row = self.spoke @ self.novelty
        self.counts = rows.share * rows.size * (self.per_row > 0)

    def __len__(self) -> int:
        return len(self.novelty)

    def by_row(self, values: Array) -> Matrix:
        """(rows, raters): the value of each one's rating on each row, given those of `columns`."""
        shape = len(self.rows.cells.columns), len(self)
        return self.rows.operand @ sp.csr_array((values, (self.columns, self.rater)), shape=shape)

    def by_rater(self, table: Array) -> Array:
        """Sum values on `columns` over each rater."""
        return np.add.reduceat(table, np.flatnonzero(np.diff(self.rater, prepend=-1)))

    def mean(self, values: Array) -> float:
        """The mean over all the ratings of a value for each rater."""
        return float(np.average(values, weights=self.novelty * self.n_ratings))

    def weights(self, own: Array | float, intercept: Array | float = 0.0) -> Array:
        """Weights on the cells, from the (columns, steps) logits that each rating adds."""
        table = np.zeros((len(self.rows.cells.columns), len(self.steps)))
        table[self.columns], table[CONSTANT] = own * self.novelty[self.rater, None], intercept
        return (table - table.mean(axis=1, keepdims=True)).ravel()

    def _from_probabilities(self, matrix: Sparse) -> tuple[Array, float]:
        """`values` and `doubt`, from the rows on `columns`.

        The mean of probabilities shrinks to the middle of the scale, the more so the flatter they
        are. So it is stretched by each rater's regression of the likeliest rating on that mean.
        """
        entries = matrix.sorted_indices().tocoo()
        probs, rater, rating = entries.data, self.rater[entries.col], self.rating[entries.col]
        # An answer is the run of entries that one rater has on one row.
        starts = np.flatnonzero(np.diff(entries.row, prepend=-1) | np.diff(rater, prepend=-1))
        author, share = rater[starts], self.rows.share[entries.row[starts]]
        highest = np.maximum.reduceat(probs, starts)
        top = probs == np.repeat(highest, np.diff(starts, append=len(probs)))
        mean = np.add.reduceat(probs * rating, starts)
        mode = np.add.reduceat(top * rating, starts) / np.add.reduceat(top, starts, dtype=float)

        def average(values: Array) -> Array:
            return np.bincount(author, share * values) / np.bincount(author, share)

        centred = mean - average(mean)[author]
        stretch = (average(centred * mode) + 1e-6) / (average(centred**2) + 1e-6)
        intercept = average(mode) - stretch * average(mean)
        values = intercept[self.rater] + stretch[self.rater] * self.rating
        return values, float(1 - np.average(highest, weights=share))
