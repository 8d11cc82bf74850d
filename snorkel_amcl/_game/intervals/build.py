"""From evidence and the user's choice of intervals to a feasible set."""

from __future__ import annotations

from dataclasses import fields, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._data.columns import CONSTANT
from ..._data.design import Cells, Design
from ..._data.distinct import Rows
from ..._data.evidence import Evidence
from ..._data.layout import Layout
from ..._inputs.values import listed
from ..._model.reference import Reference
from ..._utils.arrays import Array, Sparse, softmax_with_normaliser
from ..options import Options
from .estimated import Doubt
from .feasible import ACCURACY, RISK, FeasibleSet, Intervals
from .frames import first_columns, from_user
from .sampled import binomial_bounds, hoeffding_radius, share_bounds
from .statistics import Opinions, accuracies, has_meaning


def feasible_set(
    evidence: Evidence, options: Options, reference: Reference | None = None
) -> FeasibleSet:
    """The labelings that the adversary may choose from. Pass the `reference` if it is at hand."""
    if options.estimated:
        reference = reference or Reference.of(evidence)
        feasible = _estimated(evidence, options, reference)
    else:
        feasible = (_stated if options.stated else _from_labels)(evidence, options)
        if evidence.balance is not None:
            ends = evidence.balance, evidence.balance
            if options.regret:  # The balance is the population's, and the rows are a sample of it.
                risk = _risk_of_each_end(evidence, options)
                ends = share_bounds(evidence.balance, feasible.design.size, risk)
            feasible = _with_shares(feasible, *ends)
    if not options.regret:
        return feasible
    reference = reference or Reference.of(evidence)
    rows = reference.design
    if not options.estimated and not options.stated:
        rows = Design.of(_unlabeled(evidence), rows.cells)
    logits = reference.estimate.logits(rows)
    return replace(feasible, reference=logits - softmax_with_normaliser(logits)[1][:, None])


def cell_intervals(doubt: Doubt) -> Intervals:
    """The estimated intervals."""
    return _on_cells(doubt.cells, *doubt.ends())


def silence_counts(evidence: Evidence, feasible: FeasibleSet, options: Options) -> bool:
    """Whether anything tells the classes of rows with no vote."""
    if options.stated and not options.regret:
        return bool((feasible.intervals.source >= evidence.layout.n_sources).any())
    return bool(len(evidence.labeled)) or evidence.balance is not None


def _unlabeled(evidence: Evidence) -> Rows:
    """If every row is labeled, the same rows stand for the new ones that will be predicted."""
    return evidence.unlabeled if len(evidence.unlabeled) else evidence.pooled


def _design(evidence: Evidence, rows: Rows) -> Design:
    return Design.of(rows, Cells.of(evidence.layout, rows, evidence.labeled, unused_too=True))


def _estimated(evidence: Evidence, options: Options, reference: Reference) -> FeasibleSet:
    design, doubt = reference.design, Doubt.of(reference, evidence)
    on_cells = cell_intervals(doubt)
    if options.constraints == "cells":
        return FeasibleSet(design, on_cells, inside=reference.labeling)
    risks, lower, upper = _risks(evidence, design), on_cells.lower, on_cells.upper
    radius = np.sqrt(_centred(risks, design).power(2) @ (upper - lower) ** 2) / 2
    intervals = _on_risks(evidence.layout, *_around(risks @ doubt.centre, radius, 2))
    feasible = FeasibleSet(design, intervals, risks, inside=reference.labeling)
    if evidence.balance is None:
        return feasible
    return _with_shares(feasible, lower[design.cells.balance], upper[design.cells.balance])


def _from_labels(evidence: Evidence, options: Options) -> FeasibleSet:
    """Lemmas 1 and 9: intervals around the labeled rows' statistics, for the unlabeled rows."""
    layout, n_classes = evidence.layout, evidence.layout.classes.count
    if not len(evidence.labeled):
        raise ValueError(
            f"intervals={options.intervals!r} needs labeled rows. Pass L_dev with Y_dev, or "
            "Y_train, or use intervals='estimated'."
        )
    design = _design(evidence, _unlabeled(evidence))
    labeled = Design.of(evidence.labeled, design.cells)
    gold = labeled.gold()
    seen, n_labeled = labeled.measure(gold), labeled.weights.sum()
    by_risk = options.constraints == "risk"
    if by_risk:
        seen, ceiling, count = _risks(evidence, labeled) @ seen, 2, layout.n_sources
    else:
        ceiling, count = 1, n_classes * int(layout.sizes.sum())

    if options.intervals == "exact":
        drawn, others, binary = _trials(evidence, design, labeled, by_risk)
        risk = _risk_of_each_end(evidence, options)
        sums = binomial_bounds(seen * n_labeled / ceiling, drawn, others, binary, risk)
        lower, upper = (ceiling * total / design.size for total in sums)
    else:
        radius = options.intervals
        if radius == "hoeffding":  # Lemma 9 has a spare factor, the number of sources.
            count *= 1 if by_risk else layout.n_sources
            radius = ceiling * hoeffding_radius(n_labeled, design.size, count, options.delta)
        lower, upper = _around(seen, radius, ceiling)
        if not by_risk:  # As published, only the sources' outputs have intervals.
            lower[design.cells.silence.start :], upper[design.cells.silence.start :] = 0, 1
    if by_risk:
        return FeasibleSet(design, _on_risks(layout, lower, upper), _risks(evidence, design))
    return FeasibleSet(design, _on_cells(design.cells, lower, upper))


def _risk_of_each_end(evidence: Evidence, options: Options) -> float:
    """The union bound: `delta`, shared out among the ends of all the intervals."""
    layout, n_classes = evidence.layout, evidence.layout.classes.count
    if options.constraints == "cells":
        return options.delta / (2 * n_classes * layout.n_columns)
    shares = options.regret and evidence.balance is not None
    return options.delta / (2 * (layout.n_sources + n_classes * shares))


def _trials(
    evidence: Evidence, design: Design, labeled: Design, by_risk: bool
) -> tuple[Array, Array, Array]:
    """For each statistic: the labeled and unlabeled rows it sums over, and if it sums 0s and 1s."""
    sizes = labeled.weights.sum(), design.size
    if by_risk:
        opinions = Opinions(evidence.layout, evidence.prior)
        binary = np.minimum(opinions.sharpness(design), opinions.sharpness(labeled)) > 1 - 1e-12
        return np.full(len(binary), sizes[0]), np.full(len(binary), sizes[1]), binary
    binary = np.ones(len(design.cells.columns), bool)
    for matrix in (design.matrix, labeled.matrix):
        binary[matrix.indices[matrix.data != 1]] = False
    # Where a column is 0 or 1, it is known which rows count, so only those are trials.
    drawn, others = (
        size * np.where(binary, rows.mass, 1)[design.cells.column]
        for size, rows in zip(sizes, (labeled, design), strict=True)
    )
    return drawn, others, binary[design.cells.column]


def _stated(evidence: Evidence, options: Options) -> FeasibleSet:
    """The user's own intervals, on any mix of cells, risks and accuracies."""
    layout = evidence.layout
    design = _design(evidence, evidence.pooled)
    cells, intervals = design.cells, from_user(options.intervals, layout)
    _check_meanings(layout, intervals.source[intervals.output < 0])
    # A source that never votes has no accuracy to state.
    votes = np.bincount(cells.source, design.mass)[intervals.source] > 0
    intervals = _select(intervals, (intervals.output != ACCURACY) | votes)

    pair = (first_columns(layout)[intervals.source] + intervals.output) * cells.n_classes
    flat = cells.column * cells.n_classes + cells.label
    row = np.searchsorted(flat, pair + intervals.label)
    if ((flat[row % len(flat)] != pair + intervals.label) & (intervals.output >= 0)).any():
        raise ValueError(
            "With this many classes, intervals can be stated only for the class that an output "
            "names. Drop the other lines, or state each source's accuracy."
        )
    tables = [sp.eye_array(len(cells), format="csr"), accuracies(design, layout.n_sources)]
    if (intervals.output == RISK).any():
        tables.append(Opinions(layout, evidence.prior).risks(design))
    whole = len(cells) + layout.n_sources * (intervals.output == RISK) + intervals.source
    combine = sp.vstack(tables, format="csr")[np.where(intervals.output < 0, whole, row)]
    return FeasibleSet(design, intervals, combine)


def _with_shares(feasible: FeasibleSet, lower: Array, upper: Array) -> FeasibleSet:
    """These intervals on the classes' shares, in place of any others. They are never widened."""
    cells, old, combine = feasible.design.cells, feasible.intervals, feasible.combine
    constant, count = cells.source[CONSTANT], cells.n_classes
    kept = old.source != constant
    pinned = np.full(count, constant), np.zeros(count, int), np.arange(count), lower, upper
    columns = zip(_columns(_select(old, kept)), pinned, strict=True)
    intervals = Intervals(*(np.concatenate(pair) for pair in columns))
    if combine is not None:
        shares = sp.eye_array(count, len(cells), k=cells.balance.start)
        combine = sp.vstack([combine[np.flatnonzero(kept)], shares], format="csr")
    return replace(
        feasible, intervals=intervals, combine=combine, rigid=intervals.source == constant
    )


def _columns(intervals: Intervals) -> list[Array]:
    return [getattr(intervals, field.name) for field in fields(intervals)]


def _select(intervals: Intervals, kept: Array) -> Intervals:
    return Intervals(*(column[kept] for column in _columns(intervals)))


def _around(centre: Array, radius: Any, ceiling: float) -> tuple[Array, Array]:
    return np.maximum(centre - radius, 0), np.minimum(centre + radius, ceiling)


def _on_cells(cells: Cells, lower: Array, upper: Array) -> Intervals:
    output = cells.columns - first_columns(cells.layout)[cells.source]
    return Intervals(cells.source[cells.column], output[cells.column], cells.label, lower, upper)


def _on_risks(layout: Layout, lower: Array, upper: Array) -> Intervals:
    count = layout.n_sources
    return Intervals(np.arange(count), np.full(count, RISK), np.full(count, -1), lower, upper)


def _risks(evidence: Evidence, design: Design) -> Sparse:
    _check_meanings(evidence.layout, np.arange(evidence.layout.n_sources))
    return Opinions(evidence.layout, evidence.prior).risks(design)


def _centred(risks: Sparse, design: Design) -> Sparse:
    """Risks without their fixed part, which no labeling moves."""
    return risks.multiply(np.arange(len(design.cells)) < design.cells.balance.start).tocsr()


def _check_meanings(layout: Layout, sources: Array) -> None:
    if (unknown := sources[~has_meaning(layout)[sources]]).size:
        raise ValueError(
            f"The sources {listed(layout.names[at] for at in unknown)} have no risk or accuracy, "
            "since nothing says which classes their outputs mean. Give them signatures, or use "
            "constraints='cells'."
        )
