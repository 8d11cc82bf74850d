"""When to stop asking: a threshold on each stage's margin, found by backward induction.

A row's *margin* is the lead of its likeliest class over the next. Its *regret* at a stage is how
much likelier, by the label model, the label is to be wrong than if every source were asked.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from .._utils.arrays import Array, by_column

_FOLDS = 5
_NEVER = 2.0  # A threshold that no margin reaches.
# What asking every source on a row may be worth, in wrong labels. Each value gives one rule.
_EXCHANGE_RATES = np.geomspace(1e-4, 10, 200)


@dataclass(frozen=True, eq=False)
class Curve:
    """Stopping rules, from the cheapest to the one that asks every source. Figures are per row."""

    thresholds: Array  # (rules, stages): a row stops once its margin is at least this.
    cost: Array
    extra_error: Array  # Falls to 0.
    full_error: float  # The label model's own estimate of its error, with every source.

    def cheapest_within(self, tolerance: float) -> int:
        return int(np.argmax(self.extra_error <= tolerance))


def margins_of(probs: Array) -> Array:
    """Each row's margin, rounded so that equal answers give equal margins."""
    best, second = np.zeros((2, len(probs)))
    for column in by_column(probs).T:
        second = np.maximum(second, np.minimum(best, column))
        best = np.maximum(best, column)
    return (best - second).round(9)


def fit_curve(by_stage: Iterable[Array], full: Array, costs: Array) -> Curve:
    """From the pilot's probabilities after each source, and the sources' costs in that order.

    The rules are fitted on all the rows, and their extra error is cross-validated.
    """
    rows, best = np.arange(len(full)), full.max(axis=1)
    found = [(margins_of(p), best - full[rows, p.argmax(axis=1)], p.max(axis=1)) for p in by_stage]
    margins, regrets, claims = map(np.array, zip(*found, strict=True))
    stops = np.empty((len(_EXCHANGE_RATES), len(rows)), np.intp)
    for fold in range(_FOLDS):
        held = rows % _FOLDS == fold
        thresholds = _thresholds(margins[:, ~held], regrets[:, ~held], costs)
        stops[:, held] = _stops(margins[:, held], thresholds)

    # A small pilot may be lucky, and show less regret than its stages' own probabilities expect. So
    # take the larger, and add half a changed label, as Jeffreys's estimate of a rate does.
    seen, expected = regrets[stops, rows].sum(axis=1), (best - claims[stops, rows]).sum(axis=1)
    extra_error = (np.maximum(seen, expected) + margins[-1].mean() / 2) / len(rows)
    ask_all = np.append(np.full(len(costs) - 1, _NEVER), 0)
    thresholds = np.vstack([_thresholds(margins, regrets, costs), ask_all])
    cost = np.cumsum(costs)[_stops(margins, thresholds)].mean(axis=1)
    extra_error = np.append(extra_error, 0)
    kept = _pareto_front(cost, extra_error)
    return Curve(thresholds[kept], cost[kept], extra_error[kept], float(1 - best.mean()))


def _stops(margins: Array, thresholds: Array) -> Array:
    """(rules, rows): the first stage at which a row's margin reaches the rule's threshold."""
    return (margins >= thresholds[:, :, None]).argmax(axis=1)


def _thresholds(margins: Array, regrets: Array, costs: Array) -> Array:
    """(rates, stages): the thresholds that minimise regret plus cost, at each exchange rate."""
    thresholds = np.zeros((len(_EXCHANGE_RATES), len(costs)))
    losses = np.zeros((len(_EXCHANGE_RATES), margins.shape[1]))  # Of going on from the next stage.
    for stage in reversed(range(len(costs) - 1)):
        going_on = losses + _EXCHANGE_RATES[:, None] * costs[stage + 1] / costs.sum()
        ranked = np.argsort(margins[stage])
        levels, counts = np.unique(margins[stage], return_counts=True)
        # What it costs, beyond stopping every row, to go on with those up to each level.
        totals = np.cumsum((going_on - regrets[stage])[:, ranked], axis=1)[:, np.cumsum(counts) - 1]
        cuts = np.r_[0, (levels[:-1] + levels[1:]) / 2, _NEVER]
        thresholds[:, stage] = cuts[np.pad(totals, ((0, 0), (1, 0))).argmin(axis=1)]
        losses = np.where(margins[stage] >= thresholds[:, [stage]], regrets[stage], going_on)
    return thresholds


def _pareto_front(cost: Array, error: Array) -> Array:
    """The rules that no other beats on both counts, by rising cost."""
    ranked = np.lexsort((error, cost))
    lowest = np.minimum.accumulate(error[ranked])
    return ranked[np.diff(lowest, prepend=np.inf) < 0]
