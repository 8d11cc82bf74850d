"""Dawid-Skene for several labels, in which a source's rates on one label inform those on the rest.

A source has a chance of saying yes without a label, and one with it. Each is shrunk toward that of
its group in turn: the panel, the source, the label, and then the pair of the source and the label.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from ..._estimate.em import run_em
from ..._utils.arrays import Array
from .predictor import Linear, sigmoid
from .votes import NO_RULE, RATER, YES_RULE, Votes

# The priors on the chance of a yes. Spreads are standard deviations of its logit.
_TYPICAL = np.array([[0.12], [0.73]])  # Without the label, and with it.
_PANEL_SPREAD, _SOURCE_SPREAD = 2.0, 0.8
_BATCH_SPREAD = 0.4  # Of a label's share on one source's rows, around that on all the rows.
_ANCHOR = 0.7  # How far EM holds a cell to the first guess where rules alone decide it.
_MOST_UPDATES = 1_500_000  # Of a pair, over the steps of one form.
_TOLERANCE = 5e-4  # EM stops at this change in the probabilities, as a share of their sum.


class Form(NamedTuple):
    """How far a label's rates may differ from the others', a pair's on top, and the most steps."""

    label_spread: float
    pair_spread: float
    steps: int
    doubts_rules: bool = False  # Whether rules that say yes must bear each other out, as raters do.


@dataclass(frozen=True, eq=False)
class DawidSkene:
    """Arrays of rates have two rows: the chance of a yes without the label, and with it."""

    rates: Array  # (2, pairs)
    by_source: Array  # (2, sources): a rater's logits.
    by_label: Array  # (2, labels): what each label adds to those.
    prevalence: Array
    weights: Array  # (2, pairs): what a no and a yes add to a cell's logit.
    intercept: Array

    def logits(self, votes: Votes) -> Array:
        return self.intercept[votes.label] + votes.total(*self.weights)

    def linear(self, votes: Votes) -> Linear:
        """With weights for the pairs that cast no vote, too."""
        rates = sigmoid(self.by_source[:, :, None] + self.by_label[:, None])
        weights = votes.novelty[:, None] * _log_ratios(rates)
        weights[0].flat[votes.ignored_pairs] = 0
        weights[:, votes.source, votes.pair_label] = self.weights
        return Linear(weights, self.intercept)


def fit_dawid_skene(votes: Votes, form: Form) -> DawidSkene:
    start, informed = votes.first_guess
    n_cells, rater = votes.by_label(informed), 1.0 * (votes.kind == RATER)
    # Rules that seldom fire together look like chance, so EM alone would stop believing them.
    # Beside rules that say no, it may even split the cells by which of those fire.
    rated, ruled = (votes.total(own, own) for own in (rater, 1 - rater))
    anchored = votes.by_label(ruled) > votes.by_label(rated)
    if form.doubts_rules:
        anchored &= votes.n_rules(NO_RULE) > 0
    held = _ANCHOR * (rated == 0) * anchored[votes.label]
    free, fixed = informed * (1 - held), held * start
    fit, _ = run_em(
        start,
        partial(_maximise, votes, form, n_cells, votes.by_pair(informed)),
        lambda fit: fixed + free * sigmoid(fit.logits(votes)),
        share=votes.weight / (votes.weight @ start + 1),
        max_steps=min(form.steps, 2 + _MOST_UPDATES // max(len(votes.source), 1)),
        tolerance=_TOLERANCE,
    )
    return fit


def _maximise(votes: Votes, form: Form, n_cells: Array, cast: Array, probs: Array) -> DawidSkene:
    """`n_cells` is by label, and `cast` is (2, pairs): their nos and yeses."""
    source, label, kind, rater = votes.source, votes.pair_label, votes.kind, votes.kind == RATER
    present, with_label = votes.by_label(probs), votes.by_pair(probs)
    no, yes = np.stack([cast - with_label, with_label], axis=1)
    # A rule has a say on every cell of its label: its silence is the other answer.
    n = np.where(rater, no + yes, np.stack([n_cells - present, present]).take(label, axis=1))
    hits = np.where(kind == NO_RULE, n - no, yes)

    panel = _posterior_mean(_sums(hits, kind, 3), _sums(n, kind, 3), _TYPICAL, _PANEL_SPREAD)
    kinds = np.full(votes.n_sources, RATER)
    kinds[source] = kind
    own_hits, own_n = (_sums(counts, source, votes.n_sources) for counts in (hits, n))
    by_source = logit(_posterior_mean(own_hits, own_n, panel[:, kinds], _SOURCE_SPREAD))
    logits = by_source.take(source, axis=1)
    by_label = _effects(rater * hits, rater * n, logits, label, votes.n_labels, form.label_spread)
    prior = sigmoid(logits + rater * by_label.take(label, axis=1))
    rates = _posterior_mean(hits, n, prior, form.pair_spread)

    prevalence = (present + 2 * (present.sum() + 0.5) / (n_cells.sum() + 1)) / (n_cells + 2)
    weights = votes.novelty[source] * _log_ratios(rates)
    silence = (kind == YES_RULE) * weights[0] + (kind == NO_RULE) * weights[1]
    intercept = logit(prevalence) + np.bincount(label, silence, votes.n_labels)
    weights += _batch_effects(votes, rater * n[1], rater * n.sum(axis=0), prevalence, n_cells)
    return DawidSkene(rates, by_source, by_label, prevalence, weights - silence, intercept)


def _batch_effects(
    votes: Votes, present: Array, seen: Array, prevalence: Array, n_cells: Array
) -> Array:
    """For each pair: how much commoner the label is on the cells that its source has `seen`.

    Without this, a team whose batch has more labels would seem to say yes too often. The raters of
    a cell share the effect between them.
    """
    source, label = votes.source, votes.pair_label
    usual = logit(prevalence)[label]
    own = _effects(present[None], seen[None], usual, source, votes.n_sources, _BATCH_SPREAD)
    logits = logit(_posterior_mean(present, seen, sigmoid(usual + own[0, source]), _BATCH_SPREAD))
    raters = np.bincount(label, seen, votes.n_labels) / np.maximum(n_cells, 1)
    return (logits - usual) / np.maximum(raters, 1)[label]


def _effects(hits: Array, n: Array, logits: Array, group: Array, size: int, spread: float) -> Array:
    """For each group of pairs: the log odds of its hits against those that `logits` foretell."""
    trials = _sums(n, group, size)
    expected = (_sums(n * sigmoid(logits), group, size) + 5e-7) / (trials + 1e-6)
    found = _posterior_mean(_sums(hits, group, size), trials, expected, spread)
    return logit(found) - logit(expected)


def _sums(table: Array, group: Array, size: int) -> Array:
    """Each row's sums over groups of pairs."""
    return np.array([np.bincount(group, row, size) for row in table], float)


def _posterior_mean(hits: Array, n: Array, prior: Array, spread: float) -> Array:
    """A rate under the beta prior with mean `prior` whose logit has about this `spread`."""
    strength = 1 / (spread**2 * prior * (1 - prior))
    return ((hits + strength * prior) / (n + strength)).clip(1e-6, 1 - 1e-6)


def _log_ratios(rates: Array) -> Array:
    """What a no and a yes tell, from the chances of a yes without and with the label."""
    return np.log([(1 - rates[1]) / (1 - rates[0]), rates[1] / rates[0]])
