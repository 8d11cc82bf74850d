"""One fit: the estimate, the intervals, the game, and what the result says of the sources."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._data.columns import OWN, SILENT
from .._data.design import Cells, Design
from .._data.evidence import Evidence
from .._data.layout import Layout
from .._game.intervals.build import feasible_set, silence_counts
from .._game.intervals.feasible import FeasibleSet, Intervals
from .._game.intervals.frames import with_unused_outputs
from .._game.intervals.statistics import Opinions, as_given, has_meaning
from .._game.options import Options
from .._game.solvers.game import solve_convex, solve_softmax
from .._game.solvers.solution import Solution
from .._predict.predictor import Predictor
from .._utils.arrays import Array, dense, softmax
from .._utils.threads import one_blas_thread
from ..errors import warn
from .reference import Reference
from .unseen import on_all_columns

_Played = tuple[Predictor, Solution, FeasibleSet]


@dataclass(frozen=True, eq=False)
class Fit:
    """All that a fitted model knows. It holds sums over rows, and no row."""

    predictor: Predictor
    intervals: Intervals
    solution: Solution  # Its parameters are the convex predictor's mixture, and otherwise empty.
    cells: Cells
    joint: Array  # The fitted labeling's statistic on each cell, of the outputs as they were given.
    mass: Array  # Each used column's mean.
    prior: Array
    n_rows: float
    n_labels: float  # Labels that came with their votes.
    informed: bool  # Whether labels, a balance or stated intervals had any say.
    regret: bool  # Whether `solution` bounds the regret against the estimate, or the loss.
    estimated: bool  # Whether the intervals are the estimate's, which promise nothing.
    balance: Array | None  # The user's `class_balance`.


@one_blas_thread
def fit_game(evidence: Evidence, options: Options, *, check_alignment: bool = True) -> Fit:
    """`check_alignment` refuses gold labels that are unrelated to every source."""
    layout, labeled = evidence.layout, evidence.labeled
    _check_sources(layout, options, has_labels=bool(len(labeled)))

    # 1. The estimate. Only the paper's game on the paper's intervals goes without it.
    needed = options.regret or options.estimated
    reference = Reference.of(evidence, check_alignment) if needed else None

    # 2. The intervals.
    random_labels = bool(reference and reference.random and not evidence.weighted)
    options = options.with_intervals_chosen(random_labels)
    feasible = feasible_set(evidence, options, reference)

    # 3. The game.
    if options.predictor == "convex":
        predictor, solution, feasible = _play_convex(feasible, evidence.prior, options)
    elif reference and options.regret:
        predictor, solution, feasible = _play_for_regret(feasible, reference, options)
    else:
        predictor, solution, feasible = _play_for_loss(feasible, evidence, options)

    # 4. What the result says of the sources.
    intervals, cells = feasible.intervals, feasible.design.cells
    if feasible.combine is None:
        intervals = with_unused_outputs(intervals, layout)
    rows = reference.design if reference else Design.of(evidence.pooled, cells)
    unmoved = reference and options.regret and not solution.parameters.any()
    labeling = reference.labeling if reference and unmoved else _labeling(predictor, rows)
    given = as_given(rows)
    joint = given.measure(labeling)
    if len(labeled):
        joint = _with_gold(joint, predictor, Design.of(labeled, cells), rows.weights.sum())
    knows = len(labeled) or evidence.loose_labels.any() or evidence.balance is not None
    return Fit(
        predictor,
        intervals,
        solution if options.predictor == "convex" else replace(solution, parameters=np.zeros(0)),
        cells,
        joint,
        given.mass,
        evidence.prior,
        evidence.n_rows,
        n_labels=float(labeled.weights.sum()),
        informed=bool(knows or options.stated),
        regret=options.regret,
        estimated=options.estimated,
        balance=evidence.balance,
    )


def _check_sources(layout: Layout, options: Options, has_labels: bool) -> None:
    if layout.features and (not options.regret or options.predictor == "convex"):
        setting = "predictor='convex'" if options.regret else "reference=None"
        raise ValueError(
            f"L_train has features, which {setting} cannot use. Leave that setting at its "
            "default, or pass the sources without the features."
        )
    if layout.meaning.nnz:
        return
    if options.predictor == "convex":
        raise ValueError(
            "predictor='convex' mixes the sources' opinions, but no source says which classes its "
            "outputs mean. Give signatures, or use predictor='softmax'."
        )
    if not has_labels and not options.stated:
        warn(
            UserWarning(
                "No source says which classes its outputs mean, so every row gets the prior. Give "
                "the attributes signatures, or pass labeled rows."
            )
        )


def _play_for_regret(feasible: FeasibleSet, reference: Reference, options: Options) -> _Played:
    """The game's weights correct the estimate's. They are 0 if the estimate is feasible."""
    solution, feasible = solve_softmax(feasible, options)
    estimate, layout = reference.estimate, feasible.design.cells.layout
    weights = on_all_columns(estimate.weights + solution.parameters, reference.design)
    return Predictor.of(layout, weights, "softmax", estimate.feature_weights), solution, feasible


def _play_for_loss(feasible: FeasibleSet, evidence: Evidence, options: Options) -> _Played:
    """The paper's game, with a rule for the rows that have no vote."""
    solution, feasible = solve_softmax(feasible, options)
    design, cells, weights = feasible.design, feasible.design.cells, solution.parameters
    if not silence_counts(evidence, feasible, options):
        # They get the prior. The game did not choose that, so its bounds bear the cost.
        played = softmax((weights[cells.silence] + weights[cells.balance])[None])[0]
        cost = float(design.mass[SILENT] * np.log((played / evidence.prior).max()))
        solution = replace(solution, upper=solution.upper + cost, lower=solution.lower + cost)
        weights = cells.with_silent_rows_at(weights, evidence.prior)
    elif not design.mass[SILENT]:  # The fit saw none, so they get the classes' shares.
        shares = design.share @ softmax(design.spread(weights))
        weights = cells.with_silent_rows_at(weights, shares + 1e-12)
    return Predictor.of(cells.layout, on_all_columns(weights, design)), solution, feasible


def _play_convex(feasible: FeasibleSet, prior: Array, options: Options) -> _Played:
    """AMCL-CC, over the sources that have an opinion of some row."""
    design, layout = feasible.design, feasible.design.cells.layout
    opinions = Opinions(layout, prior)
    mixed = has_meaning(layout) & (np.bincount(design.cells.source, design.mass)[OWN] > 0)
    mixed |= not mixed.any()
    solution, feasible = solve_convex(feasible, opinions.table(design)[:, mixed], options)
    mix = np.zeros(layout.n_sources)
    mix[mixed] = solution.parameters
    predictor = Predictor.of(layout, opinions.mixed(mix), "identity")
    return predictor, replace(solution, parameters=mix), feasible


def _labeling(predictor: Predictor, rows: Design) -> Array:
    scores = dense(rows.operand @ predictor.weights[rows.cells.columns])
    if predictor.feature_weights:
        scores += predictor.feature_weights.logits(rows.features, alone=False)
    return predictor.linked(scores)


def _with_gold(joint: Array, predictor: Predictor, labeled: Design, n_rows: float) -> Array:
    """The same statistics, with each labeled row counted under its own label."""
    change = as_given(labeled).measure(labeled.gold() - _labeling(predictor, labeled))
    return np.maximum(joint + change * labeled.weights.sum() / n_rows, 0)
