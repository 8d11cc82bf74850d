"""Sources on two classes, as ALL and PGMV see them. An abstention is the toss of a coin."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.optimize import Bounds, minimize

from .._data.columns import OWN
from .._data.distinct import Rows
from .._data.evidence import Evidence
from .._data.layout import Layout
from .._game.intervals.statistics import Opinions
from .._utils.arrays import Array
from .._utils.checks import MAX_TABLE, check_size
from .base import check_meaningful


def check_binary(layout: Layout, method: str) -> None:
    if layout.classes.count != 2:
        raise ValueError(
            f"{method} is defined for two classes only, but there are {layout.classes.count}. Use "
            "AMCLLabelModel or AMCLClassifier, which take any number."
        )
    check_meaningful(layout, method)


def column_leanings(layout: Layout) -> Array:
    """For each column: 1 if it means the second class, -1 if the first, and 0 if neither."""
    return Opinions(layout, np.full(2, 0.5)).shifts @ [-1, 1]


@dataclass(frozen=True, eq=False)
class BinaryVotes:
    leanings: Array  # (rows, sources), from -1 for the first class to 1 for the second.
    share: Array
    coverage: Array  # The share of the rows on which each source takes a side.

    @classmethod
    def of(cls, layout: Layout, rows: Rows) -> BinaryVotes:
        size, remedy = len(rows) * layout.n_sources, "Use fewer rows or sources."
        check_size(size, MAX_TABLE, "pairs of a distinct row and a source", remedy)
        entries = column_leanings(layout), (np.arange(layout.n_columns), layout.source)
        sides, share = sp.csr_array(entries)[:, OWN], rows.weights / rows.weights.sum()
        coverage = (share @ rows.matrix) @ (sides != 0)
        return cls((rows.matrix @ sides).toarray(), share, coverage)

    def errors(self, labeling: Array) -> Array:
        """Each source's expected error, if `labeling` is each row's chance of the second class."""
        return 0.5 - (self.share * (labeling - 0.5)) @ self.leanings

    def with_tosses(self, errors: Array) -> Array:
        """From errors on the rows where each source votes, to errors on all the rows."""
        return 0.5 + self.coverage * (errors - 0.5)

    def nearest_errors(self, errors: Array, at_most: bool = False) -> Array:
        """The errors nearest to these that some labeling gives. With `at_most`, lower ones will do.

        Estimates from a few labels can contradict how often the sources disagree.
        """
        root = np.sqrt(self.share)

        def distance(scaled: Array) -> tuple[float, Array]:
            miss = self.errors(scaled / root) - errors
            miss = np.maximum(miss, 0) if at_most else miss
            return miss @ miss / 2, -root * (self.leanings @ miss)

        stop = {"ftol": 1e-14, "gtol": 1e-10, "maxiter": 500}
        found = minimize(distance, root / 2, jac=True, bounds=Bounds(0, root), options=stop)
        return self.errors(found.x / root)


def measured_errors(evidence: Evidence) -> Array:
    """Each source's error on the labeled rows where it votes, and 1/2 if there are none."""
    votes = BinaryVotes.of(evidence.layout, evidence.labeled)
    return 0.5 + (votes.errors(evidence.labeled.labels) - 0.5) / np.maximum(votes.coverage, 1e-300)
