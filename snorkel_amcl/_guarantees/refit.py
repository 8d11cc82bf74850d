"""The label model's guarantees from labels that its fit may have seen: a split, then the bounds."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .._data.sampling import sample_rows
from .._game.options import Options
from .._inputs.frames import from_pandas
from .._model.fitting import Fit
from .._tasks.classes.units import ERROR
from .._utils.arrays import Array
from . import by_class
from .certificate import Certificate, certificate_of, claim, loss_bound, most_wrong
from .pool import Pool, Trial
from .split import TRAINING_SHARE, Split
from .triage import Target, Triage, in_form, triage
from .wording import percent_up

if TYPE_CHECKING:
    from .._game.theorem8 import RiskTerms

# How delta is split, in proportion, among the bounds that a certificate needs.
_PARTS = {"all": 90, "voted": 8, "confident": 30, "brier": 2, "distance": 90}
# A report pays for each row on which the refit differs from the user's model, so it learns more.
_REPORT_TRAINING_SHARE = 0.5


def certify(
    pool: Pool,
    delta: float,
    confidence: float | None,
    options: Options,
    as_model: Callable[[Fit], Any],
) -> Certificate:
    # A model that has seen no label is best compared with a refit that sees none either.
    trial = pool.trial(TRAINING_SHARE * pool.fit.informed)
    units, unseen = trial.units, pool.sample(trial).unseen
    scopes = {"all": np.ones(len(units), bool), "voted": pool.tables.voted()}
    if confidence is not None and units.probs is not None:
        scopes["confident"] = units.probs.max(axis=1) >= confidence
    sizes = {name: int(unseen @ rows) for name, rows in scopes.items()}
    bounds = _bounds(pool, trial, scopes, sizes, delta)
    own = units if pool.labeled.held_out else pool.own_units()
    differing = unseen @ ((own.labels != units.labels) & ~units.blank)
    own_bound = float(min(bounds["all"] + differing / pool.n_unlabeled, 1))
    basis = pool.labeled.basis(units.unit)
    return replace(
        certificate_of(ERROR, bounds["all"], sizes["all"], delta, basis, pool.labels(trial)),
        sentence=_sentence(pool, trial, bounds, sizes, own_bound, delta, confidence),
        model=as_model(trial.fit),
        own_error_bound=own_bound,
        voted_error_bound=bounds.get("voted"),
        n_voted=sizes["voted"],
        confidence=None if confidence is None else float(confidence),
        confident_error_bound=bounds.get("confident"),
        n_confident=sizes.get("confident"),
        brier_bound=bounds["brier"],
        distance_bound=bounds.get("distance"),
        risk_terms=_risk_terms(pool, options),
    )


def _bounds(
    pool: Pool, trial: Trial, scopes: dict[str, Array], sizes: dict[str, int], delta: float
) -> dict[str, float]:
    """On the error in each scope that has rows, and on the other losses. All hold together."""
    units, checked, sample = trial.units, trial.checked, pool.sample(trial)
    tested = [
        name for name in scopes if name != "voted" or not scopes[name][sample.candidates].all()
    ]
    losses = [name for name in units.measures if name != "error"]
    share = delta / sum(_PARTS[name] for name in tested + losses)
    most: dict[str, float] = dict(sizes)
    for name in tested:
        most[name] = most_wrong(
            sample, scopes[name], checked.wrong, units.blank, share * _PARTS[name]
        )
    overall = min(most["all"], most["voted"] + sizes["all"] - sizes["voted"])
    bounds = {name: min(most[name], overall) / size for name, size in sizes.items() if size}
    for name in losses:
        arrays = checked.losses(name), units.sizes(name), units.blank
        bound = loss_bound(sample, units.measures[name], *arrays, share * _PARTS[name])
        bounds[name] = units.most(name) * bound
    return bounds


def _sentence(
    pool: Pool,
    trial: Trial,
    bounds: dict[str, float],
    sizes: dict[str, int],
    own_bound: float,
    delta: float,
    confidence: float | None,
) -> str:
    claims = [
        f"at most {percent_up(bounds['all'])} of the {sizes['all']:,} unlabeled rows are wrong"
    ]
    if 0 < sizes["voted"] < sizes["all"]:
        claims.append(
            f"at most {percent_up(bounds['voted'])} of the {sizes['voted']:,} with a vote"
        )
    if "confident" in bounds:
        claims.append(
            f"at most {percent_up(bounds['confident'])} of the {sizes['confident']:,} with a "
            f"confidence of {confidence:g} or more"
        )
    claims += [claim(m, bounds[name]) for name, m in trial.units.measures.items() if name in bounds]
    claimed = f"{', '.join(claims[:-1])}, and {claims[-1]}"
    text = pool.labeled.basis(trial.units.unit).promise(delta, claimed)
    if own_bound <= bounds["all"]:
        return text
    return (
        f"{text} This is for the certificate's `labels`, which come from a refit that could be "
        f"tested. Of your model's own labels, at most {percent_up(own_bound)} are wrong, and "
        "`audit` gives a tighter bound."
    )


def _risk_terms(pool: Pool, options: Options) -> RiskTerms | None:
    """Theorem 8's terms, on the feasible set that a fit on these rows has."""
    if pool.predictor.link != "identity" or pool.fit.regret:
        return None
    from .._game.intervals.build import feasible_set
    from .._game.theorem8 import convex_terms

    tables = pool.tables
    unlabeled = sample_rows(tables.reader, tables.counts)
    evidence = tables.evidence(unlabeled, pool.gold, pool.labeled.picked)
    feasible = feasible_set(replace(evidence, balance=pool.fit.balance), options)
    return convex_terms(feasible, pool.predictor.layout.n_sources, options)


def refit_triage(pool: Pool, precision: float, delta: float, label: Any) -> Triage:
    target, trial = Target.of(None, precision), pool.trial(TRAINING_SHARE)
    sample, basis, reader = pool.sample(trial), pool.labeled.basis("rows"), pool.tables.reader
    result = triage(trial.checked, sample, trial.units.doubt, target, label, delta, basis)
    return replace(in_form(result, reader, reader.n_rows), labels=pool.labels(trial))


def label_free_trial(pool: Pool) -> Trial:
    """Labels narrow a share more in the test, unless nothing else says what the sources mean."""
    return pool.trial(0 if pool.predictor.layout.meaning.nnz else TRAINING_SHARE)


def class_shares(pool: Pool, delta: float) -> Any:
    trial = label_free_trial(pool)
    units, sample = trial.units, pool.sample(trial, with_labeled=True)
    lines = [
        by_class.share_line(sample, units.chance(label), trial.checked.truth(label), delta)
        for label in range(len(units.names))
    ]
    frame = by_class.shares_frame(lines, units.names, exclusive=True)
    return from_pandas(frame, pool.tables.reader.backend, keep_index=True)


def class_report(pool: Pool, delta: float) -> Any:
    trial, own = pool.trial(_REPORT_TRAINING_SHARE * pool.fit.informed), pool.own_units()
    sample, lines = pool.sample(trial), []
    everyone = Split(pool.labeled.random).sample(pool.tables.counts)
    for label in range(len(own.names)):
        said, truth = own.has(label), trial.checked.truth(label)
        limits = by_class.report_limits(sample, said, trial.units.has(label), truth, delta)
        lines.append(by_class.report_line(everyone, said, truth, limits))
    frame = by_class.class_frame(lines, own.names)
    return from_pandas(frame, pool.tables.reader.backend, keep_index=True)
