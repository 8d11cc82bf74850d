"""Intervals around the estimate's statistics. They always hold the estimate."""

from __future__ import annotations

import numpy as np

from ..._data.evidence import Evidence
from ..._model.reference import Reference
from ..._utils.arrays import Array
from ..options import Options
from .feasible import FeasibleSet, Intervals
from .statistics import Opinions

_STANDARD_ERRORS = 1.96  # Each interval by itself is meant to hold 19 times in 20.
# What the votes tell of a column, in labels. `benchmarks.intervals` measures how often it holds.
_VOTES_WORTH = 6


def estimated_set(reference: Reference, evidence: Evidence, options: Options) -> FeasibleSet:
    """A Wilson interval on each class's share of each column's rows."""
    design, labeled, cells = reference.design, reference.labeled, reference.design.cells
    n_labels = labeled.mass * labeled.weights.sum() if labeled else 0
    n_rows = np.maximum(design.column_sizes, 1)
    # The share among these rows also departs by chance from the one that is estimated.
    worth = 1 / (1 / (_VOTES_WORTH + n_labels) + 1 / n_rows)
    centre, mass = design.measure(reference.labeling), design.mass[cells.column]
    ends = _wilson(np.minimum(centre / (mass + 1e-300), 1), worth[cells.column])
    half_a_row = np.outer([-0.5, 0.5], 1 / n_rows[cells.column])  # A count is a whole number.
    lower, upper = mass * np.clip(ends + half_a_row, 0, 1)
    if options.constraints == "cells":
        intervals = Intervals.on_cells(cells, lower, upper)
        return FeasibleSet(design, intervals, inside=reference.labeling)

    # A risk is a sum over cells, whose variances add. The constant column's part of it is fixed.
    risks = Opinions(cells.layout, evidence.prior).risks(design)
    varying = slice(cells.balance.start)
    radius = np.sqrt(risks[:, varying].power(2) @ (upper - lower)[varying] ** 2) / 2
    ends = np.clip([risks @ centre - radius, risks @ centre + radius], 0, 2)
    return FeasibleSet(design, Intervals.on_risks(*ends), risks, inside=reference.labeling)


def _wilson(share: Array, n_trials: Array) -> Array:
    pull = _STANDARD_ERRORS**2 / n_trials
    radius = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (share + pull / 2 + np.array([-radius, radius])) / (1 + pull)
