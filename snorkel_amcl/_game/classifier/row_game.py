"""AMCL-LR's game. Rows with the same votes differ in their features, so none are merged."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..._data.distinct import Rows
from ..._utils.arrays import Array, softmax
from ..intervals.build import feasible_set, silence_counts
from ..intervals.feasible import FeasibleSet
from ..options import Options
from ..solvers.dual import solve_dual
from ..solvers.game import check_feasible, play, solve_by_lp
from ..solvers.rounds import solve_in_rounds
from ..solvers.solution import Solution
from .features import Centring, Restraint
from .player import ClassifierPlayer
from .training import Training


@dataclass(frozen=True)
class Hypotheses:
    """The classifier's own settings; see `AMCLClassifier`."""

    ridge: float
    norm_bound: float
    intercept: bool
    freedom: float  # 1 unless the game is for regret.


def fit_rows(training: Training, options: Options, own: Hypotheses) -> tuple[Solution, Centring]:
    """The (features, classes) weights whose worst log loss, with their penalty, is least.

    With a reference it is their worst regret against the label model of the same settings.
    """
    if not len(training.keys):  # The intervals have no say, and these ones are always feasible.
        options = replace(options, intervals="estimated")
    distinct, at = _distinct_set(training, options)
    if options.regret:
        distinct = _around_label_model(distinct, options)
    matrix, weights = training.matrix, training.weights.copy()
    open_weights = training.weights[: len(at)]
    if not len(at):  # Every row is labeled. The adversary gets one that is no part of the loss.
        at, open_weights = np.zeros(1, int), np.ones(1)
        matrix, weights = matrix[np.append(0, np.arange(len(weights)))], np.append(0, weights)
    if not silence_counts(training.evidence, distinct, options):  # The loss leaves them out.
        silent = distinct.design.silent[at] > 0
        weights[: len(at)] *= ~silent | silent.all()

    fixed = np.zeros((len(weights), distinct.design.cells.n_classes))
    fixed[np.arange(len(at), len(weights)), training.gold] = 1
    estimate = distinct.inside[at] if options.regret and distinct.inside is not None else None
    if estimate is not None:
        fixed[: len(at)] = (1 - own.freedom) * estimate
    share, open_share = weights / weights.sum(), open_weights / open_weights.sum()
    centring = Centring.of(matrix, share, own.intercept)
    restraint = Restraint(own.ridge * centring.norm**2 / weights.sum(), own.norm_bound)
    features = centring.features(matrix)
    player = ClassifierPlayer(features, share, open_share, fixed, restraint, estimate)
    if options.by_lp or not restraint:
        player.check_newton_size()

    def solve(feasible: FeasibleSet) -> Solution:
        each = _on_rows(feasible, at, open_weights)
        if options.regret:
            each = _free_part(each, feasible, own.freedom)

        def by_dual() -> Solution:
            check_feasible(feasible, options)  # The distinct rows show that far sooner.
            return solve_in_rounds(player, each, options.tol, options.max_iter)

        return solve_by_lp(player, each, options, by_dual) if options.by_lp else by_dual()

    solution = play(solve, distinct, options)[0]
    return replace(solution, parameters=solution.parameters.reshape(player.shape)), centring


def _distinct_set(training: Training, options: Options) -> tuple[FeasibleSet, Array]:
    """The feasible set on the distinct rows of votes, and each unlabeled row's place among them."""
    evidence = training.evidence
    if options.stated and not options.regret:  # Labels then give nothing but the prior.
        labeled, none = evidence.labeled, Rows.none(evidence.layout.n_columns)
        counts = np.bincount(labeled.labels, labeled.weights, len(evidence.loose_labels))
        evidence = replace(evidence, labeled=none, loose_labels=evidence.loose_labels + counts)
    rows = evidence.pooled if options.estimated or options.stated else evidence.unlabeled
    return feasible_set(evidence, options), np.searchsorted(rows.keys, training.keys)


def _around_label_model(distinct: FeasibleSet, options: Options) -> FeasibleSet:
    """With the label model's labeling as `inside`: the estimate, as the intervals correct it."""
    if distinct.inside is None:
        solution, distinct = play(lambda f: solve_dual(f, options.tol, None), distinct, options)
        labeling = softmax(distinct.design.spread(solution.parameters) + distinct.reference)
        distinct = replace(distinct, inside=labeling)
    return replace(distinct, reference=None)


def _on_rows(distinct: FeasibleSet, at: Array, weights: Array) -> FeasibleSet:
    """The same intervals, with a row for each of `at`."""
    inside = None if distinct.inside is None else distinct.inside[at]
    design = replace(distinct.design.take(at), weights=weights)
    return replace(distinct, design=design, inside=inside)


def _free_part(each: FeasibleSet, distinct: FeasibleSet, freedom: float) -> FeasibleSet:
    """The intervals, restated for the part of the labeling that may leave the label model's.

    That is `freedom` of each unlabeled row. Where the intervals cover the labeled rows too, those
    are held still, or the adversary could move their mistakes to the rows that it is scored on.
    """
    assert each.inside is not None and distinct.inside is not None
    before, after = distinct.measure(distinct.inside), each.measure(each.inside)
    growth = distinct.design.weights.sum() / (freedom * each.design.weights.sum())
    lower = after - growth * np.maximum(before - each.lower, 0)
    upper = after + growth * np.maximum(each.upper - before, 0)
    return replace(each, intervals=replace(each.intervals, lower=np.maximum(lower, 0), upper=upper))
