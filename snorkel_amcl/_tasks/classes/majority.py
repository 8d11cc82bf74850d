"""A weighted majority vote, for sources that may depend on each other in any way."""

from __future__ import annotations

from itertools import islice

import numpy as np

from ..._data.columns import OWN
from ..._data.scale import Scale
from ..._estimate import constants
from ..._utils.arrays import Array, by_column, softmax, softmax_with_normaliser
from ..._utils.descent import descend
from .confusion import Confusion
from .old_em import maximise
from .panel import TINY, Panel, below


def majority_weights(panel: Panel) -> Array:
    """On the cells. A row with no vote gets even odds."""
    source, counts = panel.source, panel.voted_counts
    weight = panel.distinct * panel.voice
    weight /= weight.max() + TINY
    rates = panel.votes / (counts.sum() + TINY)
    # Votes that come together are partly the same evidence.
    beside = (panel.rows.transposed @ (counts * panel.over_rows(weight[source])))[OWN] / panel.votes
    vote = panel.vote * (weight / panel.contrast)[source] / np.sqrt(np.maximum(beside, 1))
    # One that all but always gives the same output tells most by when it speaks.
    lopsided = below(1 - panel.by_source(panel.habit**2), constants.NEGLIGIBLE) * (
        panel.n_outputs > 1
    )
    rule = panel.unipolar + lopsided * (1 - panel.coverage)
    if rule.max() > constants.NEGLIGIBLE:
        vote *= _merits(panel, weight, rule, rates)
    ballots = vote[panel.column] * panel.meaning
    weights = _with_intercept(panel, ballots, rates)
    # A rule's table would only echo its own votes, and a soft source says how sure it is.
    fixed = np.maximum(rule, panel.softness)
    if (weight * (1 - fixed)).max() > constants.NEGLIGIBLE:
        kept = _with_intercept(panel, ballots * fixed[source][panel.column], rates)
        weights = _with_tables(panel, weights, kept, weight * (1 - fixed))
    return weights * _confidence(panel, weights, weight)


def _with_tables(panel: Panel, start: Array, kept: Array, choosing: Array) -> Array:
    """`kept`, plus tempered confusion tables for the sources that choose among outputs."""
    rows, confusion = panel.rows, Confusion(panel, choosing)
    known = panel.weights(0 * panel.meaning, panel.log_prior)
    logits = rows.spread(constants.SHARPNESS * start + known)
    # Where one class is plainly common, tables that ignored it would pass it off as a bias.
    believed = constants.TEMPER * (panel.spoken @ choosing) / (panel.spoken @ panel.distinct)
    dominance = _dominance(panel.voted_counts @ softmax(logits)) if panel.balance is None else 0
    believed *= min(max(3 * dominance - 1, 0), 1)

    def step(seen: Array) -> Array:
        evidence = _log_likelihoods(panel, confusion, seen[panel.own_cells])
        own = constants.TEMPER * choosing[panel.source][panel.column] * evidence
        shares = believed * np.log(seen[rows.cells.balance] + constants.CLASS_ROWS)
        return constants.SHARPNESS * (kept + panel.weights(own, shares, voted_only=True)) + known

    fitted = maximise(rows, panel.voted_counts, logits, step, constants.PASSES)
    return (fitted.weights - known) / constants.SHARPNESS


def _log_likelihoods(panel: Panel, confusion: Confusion, seen: Array) -> Array:
    """On the sources' cells. With very many classes, a source has a skill and no table."""
    floor = constants.FLOOR / panel.n_classes
    if panel.rows.cells.full:
        seen = seen.reshape(-1, panel.n_classes)
        return np.log(confusion.tables(seen, panel.by_source(seen)) + floor).ravel()
    skill = np.clip(confusion.skills(panel.by_column(seen * panel.meaning)), 0, 1)[panel.source]
    odds = skill / confusion.spread / ((1 - skill) * confusion.guess + floor)
    return np.log1p(odds[panel.column] * panel.meaning)


def _with_intercept(panel: Panel, ballots: Array, rates: Array) -> Array:
    """A class with somewhat more votes has broader sources; one with far more is common."""
    mean = panel.by_class(ballots * (rates * (1 - panel.softness[panel.source]))[panel.column])
    lean = constants.LEAN * (2 * _dominance(mean) - 1)
    return panel.weights(ballots, lean * mean, voted_only=True)


def _dominance(totals: Array) -> float:
    """From 0 to 1: whether one class has far more than the others together."""
    return 1 - below(max(totals.max() / (totals.sum() + TINY) - 0.5, 0), constants.DOMINANT - 0.5)


def _merits(panel: Panel, weight: Array, rule: Array, rates: Array) -> Array:
    """A factor for each column: above 1 for a rule that holds back where others back a rival.

    Agreement says little, since rules that fire together are as often redundant as right.
    """
    rows, counts, rule = panel.rows, panel.counts[:, None], rule[panel.source]

    def on_meaning(table: Array) -> Array:
        return panel.by_column(rows.total(table * counts)[panel.own_cells] * panel.meaning)

    def of_class(values: Array) -> Array:
        fits = panel.by_column(values[panel.label] * panel.meaning)
        return fits / np.maximum(panel.chance * panel.n_classes, 1)

    votes = panel.count(weight)
    deficit = votes.max(axis=1, keepdims=True) - votes
    false_alarms, opposed = on_meaning(np.minimum(deficit, 1)), np.clip(deficit - 1, 0, 1)
    held_back = np.maximum(of_class(panel.counts @ opposed) - on_meaning(opposed), 0)
    expected = panel.votes / panel.size * (false_alarms + held_back)
    restraint = np.log((expected + 1) / (false_alarms + 1))
    spoken = rates * weight[panel.source] * rule + TINY
    by_cell = spoken[panel.column] * panel.meaning
    by_class = panel.by_class(by_cell * restraint[panel.column]) / (
        panel.by_class(by_cell) + 1e-300
    )
    merit = restraint + of_class(by_class)
    factor = np.exp(constants.RESTRAINT * rule * np.tanh(merit - spoken @ merit / spoken.sum()))
    # A rule that fires where two others back a rival, and never with two allies, is reversed.
    backed = np.clip(votes - 1, 0, 1)
    support, usual = on_meaning(backed), rates * of_class(panel.counts @ backed)
    against = (rows.transposed @ (panel.counts * backed.sum(axis=1)))[OWN] - support
    opposed_more = against > rates * (panel.counts @ backed).sum() - usual
    refuted = (rule > 0.5) & opposed_more & (support + 1 < constants.NEGLIGIBLE * usual)
    return np.where(refuted, -factor, factor)


def _confidence(panel: Panel, weights: Array, weight: Array) -> float:
    """The factor that keeps sources that err together from adding up to certainty.

    Soft sources say how sure they are, so with those the vote is about as sure as their average.
    """
    logits = by_column(panel.rows.spread(weights))
    share = panel.voted_counts / (panel.voted_counts.sum() + TINY)
    lead = share @ (logits.max(axis=1) - logits.mean(axis=1))
    if lead < 1e-9:
        return 1.0
    indirect = (panel.spoken * weight) @ panel.indirect / (panel.spoken @ weight)
    factor = min(1.0, constants.MOST_VOTES * panel.vote / panel.pack ** (indirect / 2) / lead)
    if (soft := (panel.spoken * weight) @ panel.softness / (panel.spoken @ weight)) > 0:
        ballots = panel.ballots(weight) / np.maximum(panel.chance, 1e-9)[panel.column]
        average = by_column(panel.rows.spread(panel.weights(ballots)))
        average = average**2 if panel.rows.cells.layout.scale is Scale.ROOT else average
        average /= average.sum(axis=1, keepdims=True) + TINY
        claimed = _nearest_scale(logits / lead, average, share) / lead
        factor += soft * (max(claimed, factor / 2) - factor)
    return float(factor)


def _nearest_scale(logits: Array, target: Array, share: Array) -> float:
    """The multiple of `logits` whose softmax has the least cross-entropy to `target`."""
    share = share * target.sum(axis=1)  # A row without a meaningful output has no target.
    wanted = (share @ (target * logits)).sum()

    def objective(scale: Array) -> tuple[float, Array]:
        probs, normaliser = softmax_with_normaliser(scale[0] * logits)
        slope = (share @ (probs * logits)).sum() - wanted
        return share @ normaliser - scale[0] * wanted, np.array([slope])

    for here in islice(descend(objective, np.ones(1), 0.1), 12):
        if abs(here.gradient[0]) < 1e-4:
            break
    return float(here.point[0])
