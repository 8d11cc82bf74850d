"""`certify`: an upper bound on the labels' mean loss."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from .._utils.arrays import Array
from .sample import Sample
from .units import Measure
from .wording import Basis, percent_up, round_up

if TYPE_CHECKING:
    from .._game.theorem8 import RiskTerms


@dataclass(frozen=True, repr=False)
class Certificate:
    """A bound on the mean loss of `labels`, which holds with probability 1 - `delta`."""

    error_bound: float
    measure: str  # What is bounded, such as "the share of wrong labels".
    unit: str  # What was sampled, in the plural.
    delta: float
    n_rows: int  # The units that the bound is about.
    n_labels: int  # The size of the random sample.
    n_missing: int  # Sampled units that lack some or all of their gold labels.
    sentence: str
    labels: Any = field(compare=False)  # With the gold labels in place.
    by_segment: Any = field(default=None, compare=False)  # Of an audit with `by`.
    # Only a model's own `certify` gives the rest.
    model: Any = field(default=None, compare=False)  # The one that was tested.
    held_out: bool = False
    own_error_bound: float | None = None  # For the model on which `certify` was called.
    voted_error_bound: float | None = None  # Among the rows that have a vote.
    n_voted: int | None = None
    confidence: float | None = None
    confident_error_bound: float | None = None  # Among the rows that reach `confidence`.
    n_confident: int | None = None
    brier_bound: float | None = None  # On the mean Brier score, from 0 to 2.
    distance_bound: float | None = None  # For ratings: on the mean distance, in steps.
    risk_terms: RiskTerms | None = None  # For the convex predictor.

    def __repr__(self) -> str:
        return self.sentence


def most_wrong(sample: Sample, units: Array, wrong: Array, blank: Array, level: float) -> float:
    """An upper limit on the wrong rows among `units`. Those with no label need no test."""
    certain = sample.unseen @ (units & blank) + np.count_nonzero(sample.counted & units & wrong)
    return float(certain + sample.most_marked(units & ~blank, wrong, level))


def loss_bound(
    sample: Sample, measure: Measure, losses: Array, sizes: Array, blank: Array, level: float
) -> float:
    """An upper limit on the total loss over the total size, from 0 to 1."""
    if measure.binary:
        total = most_wrong(sample, np.ones(len(losses), bool), losses > 0, blank, level)
    else:
        total = losses[sample.counted].sum() + sample.most_loss(losses, sizes, level)
    return float(min(total / max(float(sample.covered @ sizes), 1e-12), 1))


def claim(measure: Measure, bound: float) -> str:
    shown = percent_up(bound) if measure.percent else f"{round_up(bound):.3f}"
    return f"{measure.text} is at most {shown}"


def certificate_of(
    measure: Measure, bound: float, n_rows: int, delta: float, basis: Basis, labels: Any
) -> Certificate:
    about = basis.unit if basis.audited else f"unlabeled {basis.unit} of `labels`"
    return Certificate(
        error_bound=bound,
        measure=measure.text,
        unit=basis.unit,
        delta=float(delta),
        n_rows=n_rows,
        n_labels=basis.n_labels,
        n_missing=basis.n_missing,
        sentence=basis.promise(delta, f"{claim(measure, bound)} on the {n_rows:,} {about}"),
        labels=labels,
        held_out=basis.held_out,
    )
