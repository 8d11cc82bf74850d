"""The terms of the paper's Theorem 8: the feasible set's diameter, and a Rademacher average."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations_with_replacement

import numpy as np
import scipy.sparse as sp

from .._utils.arrays import Array, Matrix, softmax
from .._utils.threads import one_blas_thread
from .intervals.feasible import FeasibleSet
from .options import Options
from .solvers.dual import descend_dual

# From (rows, classes) losses: a labeling that loses much, and the most that a feasible one can.
Reply = Callable[[Array], tuple[Array, float]]

_REPLIES = 3  # For each end of the diameter.
_MOST_LP = 200_000  # Variables x intervals. Larger LPs can take minutes, so they are smoothed.
_SMOOTHING = 0.15  # The weight of the entropy. Less gives tighter bounds, but needs more steps.
_SMOOTH_STEPS = 100
_AIM = 0.9  # A smoothed reply aims at this much of each interval, so that it lands inside.
_RESIDUAL = 1e-6


@dataclass(frozen=True)
class RiskTerms:
    """The terms of the paper's Theorem 8. If the true labeling is feasible, then

        risk <= the best risk in the class + loss_bound x diameter + rademacher + O(1 / sqrt(rows)).

    The diameter is the largest mean L1 distance between two feasible labelings, from 0 to 2.
    """

    diameter_lower: float
    diameter_upper: float
    rademacher: float  # At least 4 times the losses' Rademacher average, for every labeling.
    loss_bound: float

    @property
    def excess_risk(self) -> float:
        """The two terms together, with the diameter at its upper bound."""
        return self.loss_bound * self.diameter_upper + self.rademacher


def convex_terms(feasible: FeasibleSet, n_sources: int, options: Options) -> RiskTerms:
    """For weighted means of the sources, under the Brier loss.

    A mean's loss is a convex combination of n (n + 1) / 2 functions with values from 0 to 2, one
    for each pair of sources, so Massart's lemma applies.
    """
    n_pairs, n_rows = n_sources * (n_sources + 1) / 2, feasible.design.weights.sum()
    average = min(np.sqrt(2 * np.log(n_pairs) / n_rows), 1)
    return RiskTerms(*diameter_bounds(feasible, options), float(4 * average), 2.0)


@one_blas_thread
def softmax_terms(
    feasible: FeasibleSet, features: Matrix, norm_bound: float, options: Options
) -> RiskTerms:
    """For a softmax on `features` under the log loss, each class's weights within `norm_bound`.

    `features` has one row for each row of the data, with a constant column if the intercept is one
    of the bounded weights. The loss is sqrt(2)-Lipschitz in the logits, so Maurer's contraction
    inequality applies.
    """
    squares = features.multiply(features) if sp.issparse(features) else np.square(features)
    squared_norms, n_classes = np.ravel(squares.sum(axis=1)), feasible.design.cells.n_classes
    loss_bound = float(2 * norm_bound * np.sqrt(squared_norms.max()) + np.log(n_classes))
    average = 2 * n_classes * norm_bound * np.sqrt(squared_norms.sum()) / len(squared_norms)
    rademacher = float(4 * min(average, loss_bound / 2))
    return RiskTerms(*diameter_bounds(feasible, options), rademacher, loss_bound)


def diameter_bounds(feasible: FeasibleSet, options: Options) -> tuple[float, float]:
    """Bounds on the diameter. They are 0 and 2 if no feasible labeling is found.

    Where an LP shows the set to be empty, it is widened as in a fit.
    """
    design = feasible.design
    if len(design) * design.cells.n_classes * max(len(feasible.intervals), 4) > _MOST_LP:
        return _bounds(feasible, partial(_smoothed_reply, feasible))

    from .solvers.lp import Adversary

    feasible = feasible.widened(*Adversary(feasible, options).least_widening())
    return _bounds(feasible, Adversary(feasible, options).reply)


def _bounds(feasible: FeasibleSet, reply: Reply) -> tuple[float, float]:
    # Below: each labeling runs from the one before.
    design = feasible.design
    labelings = [softmax(design.spread(design.cells.meaning))]
    for _ in range(_REPLIES):
        labelings.append(reply(-labelings[-1])[0])
    del labelings[0]

    # Above: half a row's distance is at most 1, and at most what the two labelings together
    # withhold from any one class. Each row takes a mixture of those bounds.
    upper, anchors = 2.0, []
    for _ in range(_REPLIES):
        anchors.append(np.mean(labelings, axis=0) > 0.5 + 1e-9)
        anchor = np.mean(anchors, axis=0)
        labeling, bound = reply(2 + 2 * anchor.sum(axis=1, keepdims=True) - 4 * anchor)
        upper = min(upper, bound)
        labelings.append(labeling)

    if feasible.inside is not None:
        labelings.append(feasible.inside)
    if not (members := [y for y in labelings if feasible.miss(y) <= _RESIDUAL]):
        return 0.0, 2.0
    pairs = combinations_with_replacement(members, 2)
    lower = max(float(design.share @ _distances(*pair, design.weights)) for pair in pairs)
    return min(lower, max(upper, 0.0)), max(upper, 0.0)


def _smoothed_reply(feasible: FeasibleSet, losses: Array) -> tuple[Array, float]:
    """The LP with a little entropy added, through its dual. The bound is exact all the same."""
    upper = np.clip(feasible.scale, feasible.lower, feasible.upper)  # None can pass its scale.
    margin = (1 - _AIM) * (upper - feasible.lower) / 2
    aimed = feasible.with_ends(feasible.lower + margin, upper - margin)
    aimed = replace(aimed, estimate=softmax(losses / _SMOOTHING))
    weights = descend_dual(aimed, np.zeros(len(upper)), _SMOOTH_STEPS, lambda _: False)
    labeling = softmax(aimed.spread(weights) + aimed.log_estimate)
    if feasible.inside is not None:
        mixed, _ = feasible.repair(feasible.measure(labeling), weights, tol=0)
        labeling += mixed * (feasible.inside - labeling)
    return labeling, feasible.bound(losses, -_SMOOTHING * weights)


def _distances(first: Array, second: Array, counts: Array) -> Array:
    """How far apart each distinct row's copies can be labeled, given their two mean labelings.

    Many copies can be dealt out so that the labelings agree as little as those means allow. That
    takes at most 2 k - 1 pairs of classes, and rounding loses less than one copy to each.
    """
    disagreement = np.minimum(2 - (first + second).max(axis=1), 1)
    dealt = 2 * (disagreement - (2 * first.shape[1] - 1) / counts)
    return np.maximum(np.abs(first - second).sum(axis=1), dealt)
