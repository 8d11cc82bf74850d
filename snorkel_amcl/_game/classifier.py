"""AMCL-LR's game. Rows with the same votes differ in their features, so none are merged."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._data.distinct import Rows
from .._model.reference import Reference
from .._utils.arrays import Array, entropy, softmax
from .features import Centring, Restraint
from .intervals.build import feasible_set, rows_in_play, silence_counts
from .intervals.feasible import FeasibleSet
from .options import Options
from .solvers.game import not_empty, solve, solve_softmax
from .solvers.softmax import SoftmaxPlayer
from .solvers.solution import Solution
from .training import Training


@dataclass(frozen=True)
class Hypotheses:
    """The classifier's own settings; see `AMCLClassifier`."""

    ridge: float
    norm_bound: float
    intercept: bool
    freedom: float


def fit_rows(training: Training, options: Options, own: Hypotheses) -> tuple[Solution, Centring]:
    """The (features, classes) weights whose worst log loss, with their penalty, is least.

    With a reference it is their worst regret against the label model of the same settings.
    """
    if not len(training.keys):  # The intervals have no say, and these ones are always feasible.
        options = replace(options, intervals="estimated")
    distinct, at = _distinct_set(training, options)
    matrix, weights = training.matrix, training.weights.copy()
    open_weights = training.weights[: len(at)]  # The rows that are open to the adversary.
    if not len(at):  # Every row is labeled. The adversary gets one that is no part of the loss.
        at, open_weights = np.zeros(1, int), np.ones(1)
        matrix, weights = matrix[np.append(0, np.arange(len(weights)))], np.append(0, weights)
    if not silence_counts(training.evidence, distinct, options):  # The loss leaves them out.
        silent = distinct.design.silent[at] > 0
        weights[: len(at)] *= ~silent | silent.all()

    # The same intervals, on the unlabeled rows one by one.
    inside = None if distinct.inside is None else distinct.inside[at]
    design = replace(distinct.design.take(at), weights=open_weights)
    feasible = replace(distinct, design=design, inside=inside)

    # What the adversary cannot move: the gold labels, and most of the label model's.
    fixed = np.zeros((len(weights), design.cells.n_classes))
    fixed[np.arange(len(at), len(weights)), training.gold] = 1
    estimate = inside if options.regret else None
    if estimate is not None:
        fixed[: len(at)] = (1 - own.freedom) * estimate
    if options.regret or options.estimated:
        feasible = _free_part(feasible, distinct, own.freedom if options.regret else 1.0)

    share = weights / weights.sum()
    centring = Centring.of(matrix, share, own.intercept)
    restraint = Restraint(own.ridge * centring.norm**2 / weights.sum(), own.norm_bound)
    features = centring.features(matrix)
    player = SoftmaxPlayer(features, share, design.share, fixed, restraint)
    if estimate is not None:  # Its own log loss, on the fixed part of the labels and on the free.
        on_fixed = (1 - own.freedom) * share[: len(at)] @ entropy(estimate)
        player.baseline = on_fixed - player.stakes * np.log(np.maximum(estimate, 1e-300))
    if options.by_lp or not restraint:
        player.check_newton_size()
    solution = solve(player, feasible, options)
    return replace(solution, parameters=solution.parameters.reshape(player.shape)), centring


def _distinct_set(training: Training, options: Options) -> tuple[FeasibleSet, Array]:
    """The feasible set on the distinct rows of votes, and each unlabeled row's place among them.

    It is not empty. With a reference, its `inside` is the label model's labeling.
    """
    evidence = training.evidence
    if options.stated and not options.regret:  # Labels then give nothing but the prior.
        labeled, none = evidence.labeled, Rows.none(evidence.layout.n_columns)
        counts = np.bincount(labeled.labels, labeled.weights, len(evidence.loose_labels))
        evidence = replace(evidence, labeled=none, loose_labels=evidence.loose_labels + counts)
    reference = Reference.of(evidence) if options.regret or options.estimated else None
    random = bool(reference and reference.random and not evidence.weighted)
    options = options.with_intervals_chosen(random)
    feasible = feasible_set(evidence, options, reference)
    if options.regret:
        solution, feasible = solve_softmax(feasible, replace(options, solver="dual", max_iter=None))
        labeling = softmax(feasible.design.spread(solution.parameters) + feasible.log_estimate)
        feasible = replace(feasible, inside=labeling, estimate=None)
    else:
        feasible = not_empty(feasible, options)
    return feasible, np.searchsorted(rows_in_play(evidence, options).keys, training.keys)


def _free_part(each: FeasibleSet, distinct: FeasibleSet, freedom: float) -> FeasibleSet:
    """The intervals, restated for the part of the labeling that may leave the label model's.

    That is `freedom` of each unlabeled row. Where the intervals cover the labeled rows too, those
    are held still, or the adversary could move their mistakes to the rows that it is scored on.
    """
    assert each.inside is not None and distinct.inside is not None
    before, after = distinct.measure(distinct.inside), each.measure(each.inside)
    growth = distinct.design.weights.sum() / (freedom * each.design.weights.sum())
    lower = after - growth * np.maximum(before - each.lower, 0)
    return each.with_ends(lower, after + growth * np.maximum(each.upper - before, 0))
