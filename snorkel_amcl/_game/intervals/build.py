"""From evidence and the user's choice of intervals to a feasible set."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from ..._data.design import Cells, Design
from ..._data.distinct import Rows
from ..._data.evidence import Evidence
from ..._inputs.picked import Picked
from ..._model.reference import Reference
from ..._utils.arrays import Array, softmax
from ..options import Options
from .estimated import estimated_set
from .feasible import ROUNDING, FeasibleSet, Intervals
from .frames import stated_set
from .sampled import sampled_set
from .statistics import check_meanings


def feasible_set(
    evidence: Evidence, options: Options, reference: Reference | None = None
) -> FeasibleSet:
    """The labelings that the adversary may choose from, on the rows that `rows_in_play` gives.

    `reference` is needed if the intervals are estimated, or the game is played for regret.
    """
    layout, rows = evidence.layout, rows_in_play(evidence, options)
    if reference and rows is evidence.pooled:
        design, estimate = reference.design, reference.labeling
    elif reference:
        design = Design.of(rows, reference.design.cells)
        estimate = softmax(reference.estimate.logits(design))
    else:
        design = Design.of(rows, Cells.of(layout, rows, evidence.labeled))

    if options.constraints == "risk" and not options.stated:
        check_meanings(layout, np.arange(layout.n_sources))
    if options.estimated:
        assert reference
        feasible = estimated_set(reference, evidence, options)
    elif options.stated:
        feasible = stated_set(design, options.intervals, evidence.prior)
    else:
        sample = _random_sample(evidence, options, reference, design.cells)
        feasible = sampled_set(design, sample, evidence.prior, options)

    if not options.regret:
        return feasible if evidence.balance is None else _with_balance(feasible, evidence.balance)
    holds = options.estimated or feasible.miss(estimate) <= ROUNDING
    return replace(feasible, estimate=estimate, inside=estimate if holds else None)


def rows_in_play(evidence: Evidence, options: Options) -> Rows:
    """The rows that the intervals describe. Those from labels describe the unlabeled rows.

    If every row is labeled, the same rows stand for the new ones that will be predicted.
    """
    if options.estimated or options.stated or not len(evidence.unlabeled):
        return evidence.pooled
    return evidence.unlabeled


def silence_counts(evidence: Evidence, feasible: FeasibleSet, options: Options) -> bool:
    """Whether anything tells the classes of rows with no vote."""
    if options.stated and not options.regret:
        return bool((feasible.intervals.source >= evidence.layout.n_sources).any())
    return bool(len(evidence.labeled)) or evidence.balance is not None


def _random_sample(
    evidence: Evidence, options: Options, reference: Reference | None, cells: Cells
) -> Design:
    """The labeled rows that count as random. The paper's game takes undeclared ones as such."""
    if reference:
        sample = reference.random
    else:
        labeled = Design.of(evidence.labeled, cells)
        sample = labeled.take(np.flatnonzero(labeled.picked <= Picked.RANDOM))
    if not sample:
        raise ValueError(
            f"intervals={options.intervals!r} needs labeled rows that are a random sample. Pass "
            "L_dev with Y_dev, or Y_train, with picked='random'. Or use intervals='auto'."
        )
    return sample


def _with_balance(feasible: FeasibleSet, balance: Array) -> FeasibleSet:
    """With the classes' shares fixed, in place of any other intervals on them."""
    cells, combine = feasible.design.cells, feasible.combine
    count, constant = cells.n_classes, cells.source[-1]
    kept = np.flatnonzero(feasible.intervals.source != constant)
    about = np.full(count, constant), np.zeros(count, int), np.arange(count)
    intervals = feasible.intervals[kept] + Intervals(*about, balance, balance)
    if combine is not None:
        shares = sp.eye_array(count, len(cells), k=cells.balance.start)
        combine = sp.vstack([combine[kept], shares], format="csr")
    return FeasibleSet(feasible.design, intervals, combine, pliable=intervals.source != constant)
