"""Intervals as wide as the doubt about the estimate's statistics. They always hold the estimate."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._data.columns import CONSTANT
from ..._data.design import Cells
from ..._data.evidence import Evidence
from ..._model.reference import Reference
from ..._utils.arrays import Array

_STANDARD_ERRORS = 1.96  # Each interval by itself is meant to hold 19 times in 20.
_VOTES_WORTH = 6  # In labels: what an estimate whose model may be wrong tells of a column.
_MOST_TRUST = 0.9  # A wrong model can fit the votes too, above all with few sources.
_ROWS_PER_LABEL = 4  # Where its model is right, this many unlabeled rows tell as much as a label.


@dataclass(frozen=True, eq=False)
class Doubt:
    """All that the intervals need. These are sums, so a model keeps them until it is asked."""

    cells: Cells
    centre: Array  # The estimate's statistic on each cell.
    mass: Array  # Each column's mean,
    unlabeled_mass: Array  # the same on the unlabeled rows alone,
    n_rows: Array  # its number of rows,
    n_labels: Array  # and how many of those are labeled.
    trust: float
    balance: Array | None

    @classmethod
    def of(cls, reference: Reference, evidence: Evidence) -> Doubt:
        design, labeled = reference.design, reference.labeled
        n_labels, unlabeled = np.zeros(len(design.mass)), design.mass
        if labeled:
            n_labels = labeled.mass * labeled.weights.sum()
            rest = np.maximum(design.mass * design.weights.sum() - n_labels, 0)
            unlabeled = (
                rest / rest[CONSTANT] if len(evidence.unlabeled) and rest[CONSTANT] else unlabeled
            )
        n_labels[CONSTANT] += evidence.loose_labels.sum()
        centre, sizes = design.measure(reference.labeling), (design.column_sizes, n_labels)
        trust = reference.estimate.trust
        return cls(design.cells, centre, design.mass, unlabeled, *sizes, trust, evidence.balance)

    def ends(self) -> tuple[Array, Array]:
        """Each cell's lower and upper end, from a Wilson interval on its share of its column."""
        column, n_rows = self.cells.column, np.maximum(self.n_rows, 1)
        from_votes = 1 / ((1 - _MOST_TRUST * self.trust) / _VOTES_WORTH + _ROWS_PER_LABEL / n_rows)
        # The rows' own share also departs by chance from the one that is estimated.
        worth = 1 / (1 / (from_votes + self.n_labels) + 1 / n_rows)
        mass, n_rows = self.mass[column], n_rows[column]
        share = np.minimum(self.centre / np.maximum(mass, 1e-300), 1)
        lower, upper = _wilson(share, worth[column], n_rows)
        if self.balance is not None:  # Only that chance is left, but the estimate stays inside.
            at = self.cells.balance
            least, most = _wilson(self.balance, n_rows[at], n_rows[at])
            lower[at], upper[at] = np.minimum(least, share[at]), np.maximum(most, share[at])
        others = self.unlabeled_mass[column]  # They are to hold with the labeled rows or without.
        return np.minimum(mass, others) * lower, np.minimum(np.maximum(mass, others) * upper, 1)


def _wilson(share: Array, worth: Array, n_rows: Array) -> tuple[Array, Array]:
    """Widened by half a row, since a count is a whole number."""
    pull = _STANDARD_ERRORS**2 / worth
    middle = (share + pull / 2) / (1 + pull)
    radius = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull) + 0.5 / n_rows
    return np.maximum(middle - radius, 0), np.minimum(middle + radius, 1)
