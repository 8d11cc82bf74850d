"""AMCL-LR's game. Rows with the same votes differ in their features, so none are merged."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..._data.columns import SILENT
from ..._data.distinct import Rows
from ..._utils.arrays import Array
from ..intervals.build import feasible_set, silence_counts
from ..intervals.feasible import FeasibleSet
from ..options import Options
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
    freedom: float  # 1 unless the intervals are estimated.


def fit_rows(training: Training, options: Options, own: Hypotheses) -> tuple[Solution, Centring]:
    """The (features, classes) weights whose worst log loss, with their penalty, is least.

    Under estimated intervals it is their worst regret against the estimate.
    """
    options = replace(options, reference=None)  # The player has its own.
    if not len(training.keys):  # The intervals have no say, and these ones are always feasible.
        options = replace(options, intervals="estimated")
    distinct, at = _distinct_set(training, options)
    matrix, weights = training.matrix, training.weights.copy()
    open_weights = training.weights[: len(at)]
    if not len(at):  # Every row is labeled. The adversary gets one that is no part of the loss.
        at, open_weights = np.zeros(1, int), np.ones(1)
        matrix, weights = matrix[np.append(0, np.arange(len(weights)))], np.append(0, weights)
    if not silence_counts(training.evidence, distinct, options):  # The loss leaves them out.
        silent = distinct.design.matrix[:, [SILENT]].toarray()[at, 0] > 0
        weights[: len(at)] *= ~silent | silent.all()

    fixed = np.zeros((len(weights), distinct.design.cells.n_classes))
    fixed[np.arange(len(at), len(weights)), training.gold] = 1
    estimate = None if distinct.inside is None else distinct.inside[at]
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
        if options.estimated:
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
    if options.stated:  # Labels then give nothing but the prior.
        labeled, none = evidence.labeled, Rows.none(evidence.layout.n_columns)
        counts = np.bincount(labeled.labels, labeled.weights, len(evidence.loose_labels))
        evidence = replace(evidence, labeled=none, loose_labels=evidence.loose_labels + counts)
    rows = evidence.pooled if options.estimated else evidence.unlabeled
    return feasible_set(evidence, options), np.searchsorted(rows.keys, training.keys)


def _on_rows(distinct: FeasibleSet, at: Array, weights: Array) -> FeasibleSet:
    """The same intervals, with a row for each of `at`."""
    inside = None if distinct.inside is None else distinct.inside[at]
    design = replace(distinct.design.take(at), weights=weights)
    return replace(distinct, design=design, inside=inside)


def _free_part(each: FeasibleSet, distinct: FeasibleSet, freedom: float) -> FeasibleSet:
    """Estimated intervals, restated for the part of the labeling that may leave the estimate.

    That is `freedom` of each unlabeled row. The intervals cover the labeled rows too, which are
    held at the estimate, or the adversary could move their mistakes to the rows it is scored on.
    """
    assert each.inside is not None and distinct.inside is not None
    before, after = distinct.measure(distinct.inside), each.measure(each.inside)
    growth = distinct.design.weights.sum() / (freedom * each.design.weights.sum())
    lower, upper = (after + growth * (end - before) for end in (each.lower, each.upper))
    return replace(each, intervals=replace(each.intervals, lower=np.maximum(lower, 0), upper=upper))
