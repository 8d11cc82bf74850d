"""`triage`: accept as many rows as the labels can vouch for at a stated precision."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betainc

from .._data.block import Block
from .._inputs.classes import Classes
from .._inputs.frames import like_input
from .._inputs.values import listed
from .._predict.decisions import top_class
from .._predict.outputs import labels_like
from .._utils.arrays import Array, by_column
from .._utils.threads import one_blas_thread
from .counts import lower_tail, most_marked
from .pool import Pool
from .split import TRAINING_SHARE
from .wording import sentence

_THRESHOLDS = 40
_RESERVE = 0.03  # The share of delta for tests of all the thresholds at once.
# The tests in sequence start where there are this many times the labels that could just pass,
_START_MARGIN = 1.3
_START_SHARE = 0.25  # or this share of the labels, if that is more.


@dataclass(frozen=True, eq=False, repr=False)
class Triage:
    """With probability 1 - `delta`, at least `precision` of the accepted rows' labels are right."""

    accepted: Any  # For each row of `L`. False where it has a gold label.
    labels: Any  # For each row of `L`, from the model that was tested.
    precision: float
    delta: float
    label: Any  # The only class that could be accepted, or None.
    n_accepted: int
    n_rows: int  # Unlabeled rows.
    n_labels: int
    n_missing: int  # Sampled rows that were left without a label.
    held_out: bool
    more_labels: int | None  # If none is accepted: about how many it would take, if any number.
    curve: dict[str, Array]  # By threshold: the `share` of rows, their `precision`, its `lower`.

    def __repr__(self) -> str:
        target = f"{100 * self.precision:.12g}%"
        kind = "" if self.label is None else f" as {self.label!r}"
        if self.n_accepted:
            claim = (
                f"at least {target} of the {self.n_accepted:,} rows that are accepted{kind} "
                f"({self.n_accepted / self.n_rows:.1%} of {self.n_rows:,}) are right in `labels`"
            )
            return sentence(self.delta, claim, self.n_labels, self.n_missing, self.held_out)
        advice = (
            f"About {self.more_labels:,} more labels would be needed."
            if self.more_labels
            else "The labels so far do not suggest that more would help: ask for less precision, "
            "or add better sources."
        )
        missing = f" Labels are missing on {self.n_missing:,} rows, and count as mistakes."
        return (
            f"No row can be accepted{kind} at a precision of {target} on {self.n_labels:,} labeled "
            f"rows. {advice}{missing if self.n_missing else ''}"
        )


@dataclass(frozen=True, eq=False)
class Ladder:
    """Counts in nested sets of rows, from the surest set to the largest."""

    unlabeled: Array
    drawn: Array
    wrong: Array  # Among the drawn.
    rate: float  # The share of all the rows that were drawn.

    def budget(self, error: float) -> Array:
        """The most mistakes that the unlabeled rows may hold."""
        return np.floor(error * self.unlabeled + 1e-9)

    def p_values(self, most: Array, tie: float = 1.0) -> Array:
        """Against more than `most` mistakes in each set."""
        total = self.drawn + self.unlabeled
        return lower_tail(self.wrong, self.drawn, np.clip(most + 1, 0, total), total, tie)

    def passes(self, error: float, level: float) -> Array:
        """Whether each set is within its budget, by a test of its own."""
        return self.p_values(self.budget(error) + self.wrong) <= level

    def vouched(self, error: float, delta: float, tie: float) -> Array:
        """Sets that are all within their budgets, with probability 1 - `delta`."""
        total, budget = self.drawn + self.unlabeled, self.budget(error)
        expected, reserve = self.rate * total, _RESERVE * delta / len(total)
        # The claims must not depend on the sample. Each allows the mistakes that the unlabeled rows
        # may hold, and as many sampled ones as the last set to pass all but surely has.
        spread = np.sqrt(expected * error * (1 - error) / (1 - self.rate))
        sampled = np.maximum(error * expected - 3 * spread + 1, 0)
        claims = np.floor(error * (total - expected) + sampled)
        claims[-1] = budget[-1] + self.wrong[-1]  # No test follows, so all claims can be tried.
        start = _start(expected, error, delta)
        level = (1 - _RESERVE) * delta
        held = np.zeros(len(total), bool)
        held[start:] = np.logical_and.accumulate(self.p_values(claims, tie)[start:] <= level)
        return held & (claims - self.wrong <= budget) | self.passes(error, reserve)


def _start(expected: Array, error: float, delta: float) -> int:
    least = max(_START_MARGIN * -np.log(delta) / error, _START_SHARE * expected[-1])
    return min(int(np.searchsorted(expected, least)), len(expected) - 1)


@one_blas_thread
def triage(pool: Pool, precision: float, delta: float, label: Any) -> Triage:
    classes, error = pool.layout.classes, 1 - precision
    only = None if label is None else _position(label, classes)
    trial = pool.trial(TRAINING_SHARE)

    def work(block: Block) -> tuple[Array, Array]:
        probs = by_column(trial.predictor.probabilities(block))
        labels = top_class(probs, classes.ordinal)
        # Summing the other classes tells apart rows whose top probabilities all round to 1.
        doubt = (probs * (np.arange(classes.count) != labels[:, None])).sum(axis=1)
        doubt = np.log(doubt + 1e-300).astype(np.float32)
        return labels, np.where(labels >= 0 if only is None else labels == only, doubt, np.inf)

    (labels, doubt), (guesses, sample_doubt) = pool.scan(work)
    tested, checks = trial.split.tested, trial.split.checks
    cuts = _thresholds(
        np.concatenate([doubt, sample_doubt[tested]]), np.append(pool.counts, np.ones(len(tested)))
    )
    rung, sample_rung = np.searchsorted(cuts, doubt), np.searchsorted(cuts, sample_doubt)

    def within(rungs: Array, weights: Array | None = None) -> Array:
        return np.bincount(rungs, weights, len(cuts) + 1).cumsum()[:-1]

    unlabeled, wrong = within(rung, pool.counts), guesses != pool.gold
    ladders = [
        Ladder(
            unlabeled,
            within(sample_rung[at]),
            within(sample_rung[at], wrong[at]),
            len(at) / (len(at) + pool.n_unlabeled),
        )
        for at in (check.rows for check in checks)
    ]
    last, more_labels = -1, None
    if len(cuts):
        vouched = ladders[0].vouched(error, delta, checks[0].tie)
        # The test on all the rows only caps a lucky shuffle, unless it is to be cautious.
        share = 2 if checks[-1].share == 1 else checks[-1].share
        vouched &= ladders[-1].passes(error, delta * share) & (unlabeled > 0)
        last = np.flatnonzero(vouched).max(initial=-1)
        if last < 0:
            expected = within(rung, pool.counts * np.exp(doubt.clip(max=0))) / unlabeled.clip(1)
            more_labels = _more_labels(ladders[-1], expected, error, delta, pool)
    return Triage(
        like_input((rung <= last) & (pool.counts > 0), "accepted", pool.reader),
        labels_like(pool.with_gold(labels), pool.reader),
        float(precision),
        float(delta),
        None if only is None else classes.labels[only],
        int(unlabeled[last]) if last >= 0 else 0,
        pool.n_unlabeled,
        *pool.sample_facts,
        more_labels,
        _curve(ladders[0], delta, pool.n_unlabeled),
    )


def _position(label: Any, classes: Classes) -> int:
    at = classes.position(label) if isinstance(label, Hashable) else None
    if at is None or at < 0:
        raise ValueError(
            f"label={label!r}, but it must be one of the classes, {listed(classes.labels)}, or "
            "None for all of them."
        )
    return at


def _thresholds(doubt: Array, counts: Array) -> Array:
    """Evenly spaced quantiles of the finite values. The last is the largest."""
    kept = np.flatnonzero(np.isfinite(doubt) & (counts > 0))
    if not len(kept):
        return doubt[kept]
    kept = kept[np.argsort(doubt[kept])]
    totals = counts[kept].cumsum()
    at = np.searchsorted(totals, totals[-1] * np.arange(1, _THRESHOLDS + 1) / _THRESHOLDS)
    return np.unique(doubt[kept[at]])


def _more_labels(
    ladder: Ladder, expected: Array, error: float, delta: float, pool: Pool
) -> int | None:
    """How many more labels would make a test pass, if each set's error stayed as it looks now."""
    n_labels = len(pool.gold)
    rates = (ladder.wrong + expected) / (ladder.drawn + 1)  # The model's view counts as one label.
    shares = (ladder.drawn + ladder.unlabeled) / (n_labels + pool.n_unlabeled)
    more = max(n_labels / 4, 10)
    while more < pool.n_unlabeled / 2:
        drawn = shares * (n_labels + more) * (1 if pool.held_out else 1 - TRAINING_SHARE)
        wrong = np.minimum(rates * drawn + 0.5, drawn)
        tails = betainc(drawn - wrong + 1e-9, wrong + 1, 1 - error)  # Binomial, for any real count.
        if min(tails[_start(drawn, error, delta)], tails.min() * len(tails) / _RESERVE) <= delta:
            return int(round(more, 1 - math.floor(math.log10(more))))
        more *= 1.2
    return None


def _curve(ladder: Ladder, delta: float, n_rows: int) -> dict[str, Array]:
    at = (ladder.drawn > 0) & (ladder.unlabeled > 0)
    wrong, drawn, unlabeled = ladder.wrong[at], ladder.drawn[at], ladder.unlabeled[at]
    lower = 1 - (most_marked(wrong, drawn, drawn + unlabeled, delta) - wrong) / unlabeled
    return {"share": unlabeled / n_rows, "precision": 1 - wrong / drawn, "lower": lower}
