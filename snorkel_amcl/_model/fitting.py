"""One fit, from evidence to a predictor and what is known about it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from .._data.columns import OWN, SILENT
from .._data.design import FULL_GRID, Cells, Design
from .._data.evidence import Evidence
from .._game.intervals.build import cell_intervals, feasible_set, silence_counts
from .._game.intervals.estimated import Doubt
from .._game.intervals.feasible import FeasibleSet, Intervals
from .._game.intervals.frames import with_unused_outputs
from .._game.intervals.statistics import Opinions, has_meaning
from .._game.options import Options
from .._game.solvers.game import play, solve_convex, solve_softmax
from .._game.solvers.solution import Solution
from .._predict.predictor import Predictor
from .._utils.arrays import Array, Matrix, softmax, softmax_with_normaliser
from .._utils.threads import one_blas_thread
from ..errors import warn
from .reference import Reference

_NO_MIXTURE = np.zeros(0)
_NO_REGRET = Solution(_NO_MIXTURE, 0.0, 0.0, ())


@dataclass(frozen=True, eq=False)
class Fit:
    """All that a fitted model knows. It holds sums over rows, and no row."""

    predictor: Predictor
    constraints: Intervals | Doubt  # The intervals, or what they are made from when asked for.
    solution: Solution  # Its parameters are the convex predictor's mixture, and otherwise empty.
    cells: Cells
    joint: Array  # The fitted labeling's statistic on each cell, of the sources as they spoke.
    mass: Array  # Each used column's mean.
    prior: Array
    n_rows: float
    n_labels: float  # Labels that came with their votes.
    n_seen: Array  # On how many of those each source spoke.
    informed: bool  # Whether labels, a balance or stated intervals had any say.
    regret: bool = False  # Whether `solution` bounds the regret against the estimate, or the loss.
    estimated: bool = False  # Whether the intervals are the estimate's, which promise nothing.
    balance: Array | None = None  # The user's `class_balance`.

    @cached_property
    def intervals(self) -> Intervals:
        if isinstance(self.constraints, Intervals):
            return self.constraints
        return with_unused_outputs(cell_intervals(self.constraints), self.cells.layout)


@dataclass(frozen=True, eq=False)
class _Outcome:
    predictor: Predictor
    constraints: Intervals | Doubt
    solution: Solution
    design: Design
    labeling: Array  # The predictor's probabilities on `design`.


@one_blas_thread
def fit_game(evidence: Evidence, options: Options, *, check_alignment: bool = True) -> Fit:
    """`check_alignment` refuses gold labels that are unrelated to every source."""
    layout, labeled = evidence.layout, evidence.labeled
    if layout.features:
        options = options.for_features()
    needed = options.estimated or options.regret
    reference = Reference.of(evidence, check_alignment) if needed else None
    outcome = _play(evidence, options, reference)
    design, constraints = _as_spoken(outcome.design), outcome.constraints
    if design is outcome.design and isinstance(constraints, Doubt):
        joint = constraints.centre
    else:
        joint = design.measure(outcome.labeling)
    if reference and options.estimated and options.regret and options.predictor == "softmax":
        joint = _with_gold(joint, reference)
    n_labels = 0.0
    n_seen: Array = np.zeros(layout.n_sources)
    if len(labeled):
        n_labels = float(labeled.weights.sum())
        n_seen = np.bincount(layout.source, labeled.weights @ labeled.matrix)[OWN]
    elif not options.stated and not layout.meaning.nnz:
        warn(
            UserWarning(
                "No source says which classes its outputs mean, so every row gets the prior. Give "
                "the attributes signatures, or pass labeled rows."
            )
        )
    informed = bool(n_labels or evidence.loose_labels.any() or options.stated)
    return Fit(
        outcome.predictor,
        constraints,
        outcome.solution,
        design.cells,
        joint,
        design.mass,
        evidence.prior,
        evidence.n_rows,
        n_labels,
        n_seen,
        informed or evidence.balance is not None,
        options.regret,
        options.estimated,
        evidence.balance,
    )


def _as_spoken(design: Design) -> Design:
    """With the sources' probabilities as they were given."""
    matrix = design.cells.layout.scale.undo(design.matrix, design.cells.source)
    return design if matrix is design.matrix else replace(design, matrix=matrix)


def _with_gold(joint: Array, reference: Reference) -> Array:
    """The estimate's statistics, with each labeled row counted under its own label."""
    if not (labeled := reference.labeled):
        return joint
    change = labeled.gold() - softmax(reference.estimate.logits(labeled))
    share = labeled.weights.sum() / reference.design.weights.sum()
    return np.maximum(joint + share * _as_spoken(labeled).measure(change), 0)


def _play(evidence: Evidence, options: Options, reference: Reference | None) -> _Outcome:
    default = (options.predictor, options.constraints) == ("softmax", "cells")
    if reference and default and options.estimated and options.regret and not options.by_lp:
        # The estimate is feasible, so it is the game's solution.
        predictor, doubt = _predictor(reference), Doubt.of(reference, evidence)
        return _Outcome(predictor, doubt, _NO_REGRET, reference.design, reference.labeling)
    feasible = feasible_set(evidence, options, reference)
    if options.predictor == "convex":
        outcome = _play_convex(evidence, feasible, options)
    elif reference and options.regret:
        outcome = _play_for_regret(reference, feasible, options)
    else:
        outcome = _play_softmax(evidence, feasible, options)
    if not options.estimated:
        return outcome
    return replace(outcome, constraints=with_unused_outputs(feasible.intervals, evidence.layout))


def _play_convex(evidence: Evidence, feasible: FeasibleSet, options: Options) -> _Outcome:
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
    predictor = Predictor.of(layout, opinions.mixed(mix), "identity")
    solution = replace(solution, parameters=mix)
    return _Outcome(predictor, feasible.intervals, solution, design, labeling)


def _play_for_regret(reference: Reference, feasible: FeasibleSet, options: Options) -> _Outcome:
    """The game's weights correct the estimate's."""
    design = feasible.design
    solution, feasible = play(lambda f: solve_softmax(f, options), feasible, options)
    predictor = _predictor(reference, _scattered(solution.parameters, design.cells))
    labeling = softmax(design.spread(solution.parameters) + feasible.reference)
    solution = replace(solution, parameters=_NO_MIXTURE)
    return _Outcome(predictor, feasible.intervals, solution, design, labeling)


def _play_softmax(evidence: Evidence, feasible: FeasibleSet, options: Options) -> _Outcome:
    design, cells = feasible.design, feasible.design.cells
    solution, feasible = play(lambda f: solve_softmax(f, options), feasible, options)
    weights = solution.parameters
    # The rule for rows with no vote. Where silence is no evidence, they get the prior. Where it
    # is but the fit saw none, they get the classes' shares.
    telling = silence_counts(evidence, feasible, options)
    if not telling:
        logits = weights[cells.silence] + weights[cells.balance]
        played = logits - softmax_with_normaliser(logits[None])[1]
        cost = float(design.mass[SILENT] * (played - np.log(evidence.prior)).max())
        solution = replace(solution, upper=solution.upper + cost, lower=solution.lower + cost)
        weights = cells.with_silent_rows_at(weights, evidence.prior)
    labeling = softmax(design.spread(weights))
    if telling and not design.mass[SILENT]:
        weights = cells.with_silent_rows_at(weights, design.share @ labeling + 1e-12)
    predictor = Predictor.of(evidence.layout, _on_all_columns(weights, design))
    solution = replace(solution, parameters=_NO_MIXTURE)
    return _Outcome(predictor, feasible.intervals, solution, design, labeling)


def _predictor(reference: Reference, correction: Matrix = None) -> Predictor:
    estimate, design = reference.estimate, reference.design
    weights = _on_all_columns(estimate.weights, design)
    weights = weights if correction is None else weights + correction
    on_features = estimate.feature_weights if design.cells.layout.features else None
    return Predictor.of(design.cells.layout, weights, "softmax", on_features)


def _on_all_columns(weights: Array, design: Design) -> Matrix:
    """(columns, classes). An output that the fit never saw counts as an average vote."""
    cells, meaning = design.cells, design.cells.layout.meaning
    if len(cells.columns) == meaning.shape[0]:
        return cells.table(weights)
    # A class that no output has named may be ruled out, until one does.
    intercept = weights[cells.balance]
    unnamed = np.bincount(cells.label, cells.meaning) == 0
    worth = _average_vote(weights, cells, design.mass) + unnamed * (intercept.max() - intercept)
    if cells.full and meaning.shape[0] * meaning.shape[1] <= 4 * FULL_GRID:
        table = worth * meaning.toarray()
        table[cells.columns] = cells.table(weights)
        return table
    unseen = np.ones(meaning.shape[0])
    unseen[cells.columns] = 0
    unseen_votes = sp.diags_array(unseen) @ meaning @ sp.diags_array(worth)
    return sp.csr_array(unseen_votes + _scattered(weights, cells))


def _scattered(weights: Array, cells: Cells) -> Matrix:
    """Weights on the cells as CSR, (all the layout's columns, classes)."""
    places = cells.columns[cells.column], cells.label
    return sp.csr_array((weights, places), shape=cells.layout.meaning.shape)


def _average_vote(weights: Array, cells: Cells, mass: Array) -> float:
    """The slope of the cells' weights on their meanings, within columns and over all the votes."""
    meant = np.bincount(cells.column, cells.meaning)
    centred = cells.meaning - (meant / cells.n_classes)[cells.column]
    spread = mass @ (np.bincount(cells.column, cells.meaning**2) - meant**2 / cells.n_classes)
    slope = (mass[cells.column] * centred) @ weights
    return max(float(slope / spread), 0.0) if spread > 1e-9 else 1.0
