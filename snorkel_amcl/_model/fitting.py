"""One fit, from evidence to a predictor and what is known about it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from .._data.columns import OWN, SILENT
from .._data.design import Cells, Design
from .._data.evidence import Evidence
from .._estimate.balance import shift_to_balance
from .._game.intervals.build import feasible_set, silence_counts
from .._game.intervals.feasible import FeasibleSet, Intervals
from .._game.intervals.frames import with_unused_outputs
from .._game.intervals.statistics import Opinions, has_meaning
from .._game.options import Options
from .._game.solvers.game import play, solve_convex, solve_softmax
from .._game.solvers.solution import Solution
from .._predict.predictor import Predictor
from .._utils.arrays import Array, Matrix, softmax
from .._utils.threads import one_blas_thread
from ..errors import warn


@dataclass(frozen=True, eq=False)
class Fit:
    """All that a fitted model knows. It holds sums over rows, and no row."""

    predictor: Predictor
    intervals: Intervals
    solution: Solution  # For the convex predictor, its parameters are the sources' shares.
    cells: Cells
    joint: Array  # The fitted labeling's statistic on each cell, of the sources as they spoke.
    mass: Array  # Each used column's mean.
    prior: Array
    n_rows: float
    n_labels: float  # Labels that came with their votes.
    n_seen: Array  # On how many of those each source spoke.
    informed: bool  # Whether labels, a balance or stated intervals had any say.


@one_blas_thread
def fit_game(evidence: Evidence, options: Options) -> Fit:
    feasible = feasible_set(evidence, options)
    fit_predictor = _fit_convex if options.predictor == "convex" else _fit_softmax
    predictor, labeling, solution, feasible = fit_predictor(evidence, feasible, options)
    design, labeled = feasible.design, evidence.labeled
    n_labels = float(labeled.weights.sum())
    matrix = evidence.layout.scale.undo(design.matrix, design.cells.source)
    if matrix is not design.matrix:
        design = replace(design, matrix=matrix)
    if not n_labels and not options.stated and not has_meaning(evidence.layout).any():
        warn(
            UserWarning(
                "No source says which classes its outputs mean, so every row gets the prior. Give "
                "the attributes signatures, or pass labeled rows."
            )
        )
    intervals = feasible.intervals
    if options.estimated and len(design.cells.columns) < evidence.layout.n_columns:
        intervals = with_unused_outputs(intervals, evidence.layout)
    informed = bool(n_labels or evidence.loose_labels.any() or options.stated)
    return Fit(
        predictor,
        intervals,
        solution,
        design.cells,
        design.measure(labeling),
        design.mass,
        evidence.prior,
        evidence.n_rows,
        n_labels,
        np.bincount(evidence.layout.source, labeled.weights @ labeled.matrix)[OWN],
        informed or evidence.balance is not None,
    )


def _fit_convex(
    evidence: Evidence, feasible: FeasibleSet, options: Options
) -> tuple[Predictor, Array, Solution, FeasibleSet]:
    layout, design = evidence.layout, feasible.design
    opinions = Opinions(layout, evidence.prior)
    mixed = has_meaning(layout)
    if not mixed.any():
        raise ValueError(
            "predictor='convex' mixes the sources' opinions, but no source says which classes its "
            "outputs mean. Give signatures, or use predictor='softmax'."
        )
    mixed &= np.bincount(design.cells.source, design.mass, len(mixed))[: len(mixed)] > 0
    mixed |= not mixed.any()
    table = opinions.table(design)[:, mixed]
    solution, feasible = play(
        lambda f: solve_convex(f, table, evidence.prior, options), feasible, options
    )
    mix = np.zeros(layout.n_sources)
    mix[mixed] = solution.parameters
    labeling = (table @ solution.parameters).reshape(len(design), -1)
    solution = replace(solution, parameters=mix)
    return Predictor.of(layout, opinions.mixed(mix), "identity"), labeling, solution, feasible


def _fit_softmax(
    evidence: Evidence, feasible: FeasibleSet, options: Options
) -> tuple[Predictor, Array, Solution, FeasibleSet]:
    design, cells = feasible.design, feasible.design.cells
    solution, feasible = play(lambda f: solve_softmax(f, options), feasible, options)
    weights = solution.parameters
    if evidence.balance is not None:  # This only lowers the worst loss, and meets it exactly.
        weights = shift_to_balance(design, weights, evidence.balance)
    # The rule for rows with no vote. Where silence is no evidence, they get the prior. Where it
    # is but the fit saw none, they get the classes' shares.
    telling = silence_counts(evidence, feasible, options)
    if not telling:
        weights = cells.with_silent_rows_at(weights, evidence.prior)
    labeling = softmax(design.spread(weights))
    if telling and not design.mass[SILENT]:
        weights = cells.with_silent_rows_at(weights, design.share @ labeling + 1e-12)
    predictor = Predictor.of(evidence.layout, _on_all_columns(weights, design, evidence))
    return predictor, labeling, replace(solution, parameters=np.zeros(0)), feasible


def _on_all_columns(weights: Array, design: Design, evidence: Evidence) -> Matrix:
    """(columns, classes). An output that the fit never saw counts as an average vote."""
    cells, meaning = design.cells, evidence.layout.meaning
    meant = np.bincount(cells.column, cells.meaning)
    centred = cells.meaning - (meant / cells.n_classes)[cells.column]
    spread = design.mass @ (
        np.bincount(cells.column, cells.meaning**2) - meant**2 / cells.n_classes
    )
    average = (
        max((design.mass[cells.column] * centred) @ weights / spread, 0.0) if spread > 1e-9 else 1.0
    )
    if cells.full and meaning.shape[0] * meaning.shape[1] <= 4 * len(cells):
        table = average * meaning.toarray()
        table[cells.columns] = cells.table(weights)
        return table
    unseen = np.full(meaning.shape[0], average)
    unseen[cells.columns] = 0
    seen = sp.csr_array((weights, (cells.columns[cells.column], cells.label)), shape=meaning.shape)
    return sp.csr_array(sp.diags_array(unseen) @ meaning + seen)
