"""`triage`: accept the surest units, as many as the sample can vouch for."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betainc

from .._inputs.frames import Form, like_input
from .._inputs.values import NameIndex, listed
from .._utils.arrays import Array
from .._utils.checks import check_between
from .counts import lower_tail, most_marked
from .sample import Sample
from .units import Checked, Units
from .wording import Basis

_THRESHOLDS = 40
_RESERVE = 0.03  # The share of delta for tests of all the thresholds at once.
# The tests in sequence start where there are this many times the labels that could just pass,
_START_MARGIN = 1.3
_START_SHARE = 0.25  # or this share of the labels, if that is more.


@dataclass(frozen=True, eq=False, repr=False)
class Triage:
    """Which labels can skip review, by a promise that holds with probability 1 - `delta`."""

    accepted: Any  # For each row: whether its label can stand.
    review: Any  # Whether it is neither accepted nor has a gold label.
    labels: Any  # With the gold labels in place.
    precision: float | None  # Either this share of the accepted rows are right,
    error: float | None  # or at most this share of all the rows are accepted and wrong.
    delta: float
    label: Any  # The only class that could be accepted, or None.
    n_accepted: int
    n_rows: int
    n_labels: int
    n_missing: int  # Sampled rows that were left without a label.
    more_labels: int | None  # If a precision is out of reach: about how many it would take, if any.
    curve: dict[str, Array]  # By threshold: the `share` of rows, their `precision`, its `lower`.
    sentence: str
    held_out: bool = False

    def __repr__(self) -> str:
        return self.sentence


def in_form(result: Triage, rows: Form, n_rows: int) -> Triage:
    """For the first `n_rows` units, in the form in which those came."""
    accepted = like_input(result.accepted[:n_rows], "accepted", rows)
    review = like_input(result.review[:n_rows], "review", rows)
    return replace(result, accepted=accepted, review=review)


class Target(NamedTuple):
    """One of the two is None."""

    precision: float | None
    error: float | None

    @classmethod
    def of(cls, error: Any, precision: Any) -> Target:
        if (error is None) == (precision is None):
            raise ValueError(
                "Pass either error=, the share of all the rows that may stay wrong, or precision=, "
                "the share of the accepted rows that must be right."
            )
        if error is None:
            check_between("precision", precision, 0, 1)
            return cls(float(precision), None)
        check_between("error", error, 0, 1)
        return cls(None, float(error))

    def vouched(
        self, sample: Sample, rank: Array, units: Array, wrong: Array, delta: float
    ) -> Array:
        """The surest of `units` that meet the target, less any that were tested but not drawn."""
        if self.precision is not None:
            found = Ladder.of(sample, rank, units, wrong).precise(self.precision, delta)
        else:
            budget = math.floor((self.error or 0) * sample.covered.sum() + 1e-9)
            found = _within_budget(sample, rank, units, wrong, budget, delta)
        return found & (sample.drawn | ~sample.tested(units))

    def claim(self, n_accepted: int, n_rows: int, unit: str, label: Any) -> str:
        accepted = f"{n_accepted:,} {unit} that are accepted{_as(label)}"
        accepted += f" ({n_accepted / n_rows:.1%} of {n_rows:,})"
        if self.precision is not None:
            return f"at least {100 * self.precision:.12g}% of the {accepted} are right in `labels`"
        return (
            f"at most {100 * (self.error or 0):.12g}% of all the {unit} are wrong once people have "
            f"reviewed all but the {accepted}"
        )


def triage(
    checked: Checked,
    sample: Sample,
    rank: Any,
    target: Target,
    label: Any,
    delta: float,
    basis: Basis,
    segments: Sequence[Array] = (),
) -> Triage:
    """The result with plain arrays over the units. It meets the target in each of `segments`."""
    units, wrong, unseen = checked.units, checked.wrong, sample.unseen > 0
    eligible, label = _eligible(units, label)
    vouched, level = np.zeros(len(units), bool), delta / max(len(segments), 1)
    for at in segments or [np.arange(len(units))]:
        vouched[at] = target.vouched(sample.take(at), rank[at], eligible[at], wrong[at], level)
    accepted = np.where(sample.counted, eligible & ~wrong, vouched & unseen)
    n_accepted, n_rows = int(sample.covered @ accepted), int(sample.covered.sum())

    ladder, more_labels = Ladder.of(sample, rank, eligible, wrong), None
    if target.precision and unseen.any() and not (accepted & unseen).any():
        more_labels = ladder.more_labels(target.precision, level, basis.n_labels)
        sentence = _out_of_reach(target.precision, basis.n_labels, more_labels, label)
    else:
        claim = target.claim(n_accepted, n_rows, units.unit, label)
        sentence = basis.promise(delta, f"{claim}, and so in each segment" if segments else claim)
    return Triage(
        accepted=accepted,
        review=~accepted & (unseen | sample.counted & checked.missing),
        labels=checked.findings.labels,
        precision=target.precision,
        error=target.error,
        delta=float(delta),
        label=label,
        n_accepted=n_accepted,
        n_rows=n_rows,
        n_labels=basis.n_labels,
        n_missing=basis.n_missing,
        more_labels=more_labels,
        curve=ladder.curve(delta, n_rows),
        sentence=sentence,
        held_out=basis.held_out,
    )


def _within_budget(
    sample: Sample, rank: Array, units: Array, wrong: Array, budget: int, delta: float
) -> Array:
    """The first `units` by `rank` that hold at most `budget` mistakes, but for a chance `delta`.

    To go too far, it must pass the first `budget` + 1 mistakes. They are a fixed set, and the
    sample is allowed so few mistakes as it is unlikely to draw from that set.
    """
    units = units & sample.candidates
    if budget >= (total := sample.total(units)):
        return units
    tested = sample.tested(units)
    counts = np.arange(tested.sum() * (budget + 1) // total + 1)
    n_passing = np.count_nonzero(lower_tail(counts, tested.sum(), budget + 1, total) <= delta)
    stops = np.concatenate([[-np.inf], np.sort(rank[tested & wrong]), [np.inf]])
    stop = stops.take(n_passing, mode="clip")
    return units & (rank < max(stop, np.partition(rank[units], budget)[budget]))


@dataclass(frozen=True, eq=False)
class Ladder:
    """Counts in nested sets of rows, from the surest set to the largest."""

    rung: Array  # The first set that each unit is in. Past the last if it is in none.
    untested: Array
    tested: Array
    wrong: Array  # Among the tested.
    tie: float

    @classmethod
    def of(cls, sample: Sample, doubt: Any, units: Array, wrong: Array) -> Ladder:
        rows, tested = (sample.unseen + sample.drawn) * units, sample.tested(units)
        cuts = _thresholds(doubt, rows)
        rung = np.where(rows > 0, np.searchsorted(cuts, doubt), len(cuts))
        counts = (rows - tested, tested, tested & wrong)
        untested, tested, wrong = (
            np.bincount(rung, n, len(cuts) + 1).cumsum()[:-1] for n in counts
        )
        return cls(rung, untested, tested, wrong, sample.tie)

    def precise(self, precision: float, delta: float) -> Array:
        """The units of the largest set whose untested rows are surely right that often."""
        if not len(self.tested) or not self.untested[-1]:
            return np.zeros(len(self.rung), bool)
        vouched = self.vouched(1 - precision, delta) & (self.untested > 0)
        return self.rung <= np.flatnonzero(vouched).max(initial=-1)

    def vouched(self, error: float, delta: float) -> Array:
        """Sets whose untested rows all have at most this error, with probability 1 - `delta`."""
        total, budget = self.tested + self.untested, np.floor(error * self.untested + 1e-9)
        rate = self.tested[-1] / total[-1]
        expected = rate * total

        def p_values(most: Array) -> Array:
            return lower_tail(self.wrong, self.tested, np.clip(most + 1, 0, total), total, self.tie)

        # The claims must not depend on the sample. Each allows the mistakes that the untested rows
        # may hold, and as many tested ones as the last set to pass all but surely has.
        spread = np.sqrt(expected * error * (1 - error) / (1 - rate))
        sampled = np.maximum(error * expected - 3 * spread + 1, 0)
        claims = np.floor(error * (total - expected) + sampled)
        claims[-1] = budget[-1] + self.wrong[-1]  # No test follows, so all claims can be tried.
        start, held = _start(expected, error, delta), np.zeros(len(total), bool)
        held[start:] = np.logical_and.accumulate(p_values(claims)[start:] <= (1 - _RESERVE) * delta)
        alone = p_values(budget + self.wrong) <= _RESERVE * delta / len(total)
        return held & (claims - self.wrong <= budget) | alone

    def more_labels(self, precision: float, delta: float, n_labels: int) -> int | None:
        """How many beyond `n_labels` would make a test pass, if each set's error stays as it is."""
        if not self.tested.any():
            return None
        error, total = 1 - precision, self.tested + self.untested
        rates = np.where(self.tested > 0, self.wrong / self.tested.clip(1), 1)
        growth = max(1.25, 1 + 10 / n_labels)
        while growth * self.tested[-1] < total[-1] / 2:
            drawn = growth * self.tested[-1] * total / total[-1]
            wrong = rates * drawn
            tails = betainc(drawn - wrong + 1e-9, wrong + 1, 1 - error)  # Binomial, in real counts.
            in_sequence, alone = tails[_start(drawn, error, delta)], tails.min() * len(tails)
            if min(in_sequence, alone / _RESERVE) <= delta:
                more = (growth - 1) * n_labels
                return int(round(more, 1 - math.floor(math.log10(more))))
            growth *= 1.15
        return None

    def curve(self, delta: float, n_rows: int) -> dict[str, Array]:
        at = (self.tested > 0) & (self.untested > 0)
        wrong, tested, untested = self.wrong[at], self.tested[at], self.untested[at]
        lower = 1 - (most_marked(wrong, tested, tested + untested, delta) - wrong) / untested
        return {"share": untested / n_rows, "precision": 1 - wrong / tested, "lower": lower}


def _start(expected: Array, error: float, delta: float) -> int:
    least = max(_START_MARGIN * -np.log(delta) / error, _START_SHARE * expected[-1])
    return min(int(np.searchsorted(expected, least)), len(expected) - 1)


def _thresholds(doubt: Array, rows: Array) -> Array:
    """Evenly spaced quantiles. The last is the largest value."""
    kept = np.flatnonzero(rows)
    if not len(kept):
        return doubt[kept]
    kept = kept[np.argsort(doubt[kept])]
    totals = rows[kept].cumsum()
    at = np.searchsorted(totals, totals[-1] * np.arange(1, _THRESHOLDS + 1) / _THRESHOLDS)
    return np.unique(doubt[kept[at]])


def _eligible(units: Units, label: Any) -> tuple[Array, Any]:
    """The units that may be accepted, and the name of their class if it is only one."""
    if label is None:
        return ~units.blank, None
    at = NameIndex(units.names).find(label) if isinstance(label, Hashable) else None
    if at is None:
        raise ValueError(
            f"label={label!r}, but it must be one of the classes, {listed(units.names)}, or None "
            "for all of them."
        )
    return units.has(at), units.names[at]


def _out_of_reach(precision: float, n_labels: int, more_labels: int | None, label: Any) -> str:
    advice = (
        f"About {more_labels:,} more labels would be needed."
        if more_labels
        else "The labels so far do not suggest that more would help: ask for less precision, or "
        "add better sources."
    )
    return (
        f"Nothing unchecked can be accepted{_as(label)} at a precision of {100 * precision:.12g}% "
        f"on {n_labels:,} gold labels. {advice}"
    )


def _as(label: Any) -> str:
    return "" if label is None else f" as {label!r}"
