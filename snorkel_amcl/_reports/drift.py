"""Which sources have changed since the fit.

Three kinds of share are compared: a source's coverage, the share of each of its outputs, and its
agreement with the other sources. None depends on the model's weights or on old labels. A change in
the class balance moves them too, so the new rows are also weighted back to the old mix of classes.
A source has changed only as far as that does not bring its figure back.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from scipy.special import logsumexp, ndtri, softmax

from .._data.columns import OWN
from .._data.design import Design
from .._data.evidence import has_long_table
from .._data.reader import Reader
from .._estimate.optimiser import minimise
from .._game.intervals.statistics import as_given
from .._model.fitting import Fit
from .._model.state import State
from .._utils.arrays import Array, Sparse
from .._utils.threads import one_blas_thread
from .baseline import Baseline, Meetings, votes_by_source
from .sample import Sample, read
from .table import source_frame

_LEVEL = 0.01  # The chance of any false alarm in one call, by Bonferroni's correction.
_LEAST_EFFECT = 0.15  # Cohen's h. It is the step from 50% to 57.5%, or from 2% to 4.6%.
_LEAST_SAMPLE = 5000  # A fit on more rows may have read only a sample of this many.
# The weights know a row's class only by its votes, so they undo too little for the best sources.
_OVERSHOOT = 2.0
_ASPECTS = "coverage", "outputs", "agreement"
_RIDGE = 0.01  # Keeps the weights finite where none would restore the old mix.


def drift(state: State, L: Any) -> Any:
    predictor, reader = read(state.fit, L, of_sources=True)
    columns = drift_columns(state, Sample.of(predictor, reader).design, reader)
    return source_frame(reader.layout.names, columns, reader)


@one_blas_thread
def drift_columns(state: State, rows: Design, reader: Reader) -> dict[str, Any]:
    """`rows` are on all the layout's columns."""
    # In a long table, workers come and go and take as many items as they like.
    crowd = has_long_table(reader.sources)
    comparison = _Comparison(state.fit, state.baseline, as_given(rows), crowd)

    # A changed source moves the others' agreement, and the apparent mix of classes. So suspects
    # are set aside, the surest quarter at a time, and every source is judged against the rest.
    steady = np.ones(reader.layout.n_sources, bool)
    while True:
        before, now, reweighted = comparison.against(steady)
        scores = _scores(before, now, reweighted, _LEAST_EFFECT / 2).max(axis=0) * steady
        suspects = np.argsort(-scores, kind="stable")[: math.ceil(np.count_nonzero(scores) / 4)]
        if not len(suspects) or steady.sum() - len(suspects) < 2:
            break
        steady[suspects] = False

    changes = _scores(before, now, reweighted, _LEAST_EFFECT) > 0
    changed, moved = changes.any(axis=0), _scores(before, now, now, _LEAST_EFFECT).any(axis=0)
    shift = np.bincount(now.source, np.abs(now.outputs.share - before.outputs.share)) / 2
    return {
        "coverage_before": before.coverage.share,
        "coverage": now.coverage.share,
        "output_change": shift,
        "agreement_before": before.agreement.share,
        "agreement": now.agreement.share,
        "cause": np.select([changed, moved], ["source", "class balance"], "").tolist(),
        "flag": [", ".join(compress(_ASPECTS, own)) for own in changes.T],
        "changed": changed,
    }


@dataclass(frozen=True, eq=False)
class _Shares:
    share: Array  # NaN where there is nothing to take a share of.
    n_trials: Array

    @classmethod
    def of(cls, part: Array, whole: Array, n_trials: Array) -> _Shares:
        return cls(np.minimum(part / np.where(whole > 1e-12, whole, np.nan), 1), n_trials)

    @property
    def angle(self) -> Array:
        """Anscombe's transform, whose variance is 1 / (trials + 1/2) at any share."""
        return 2 * np.arcsin(
            np.sqrt((self.share * self.n_trials + 3 / 8) / (self.n_trials + 3 / 4))
        )


@dataclass(frozen=True, eq=False)
class _Behaviour:
    source: Array  # Of each output.
    coverage: _Shares
    outputs: _Shares
    agreement: _Shares


class _Comparison:
    """The sums of the fit's rows and of the new ones, on the new rows' layout."""

    def __init__(self, fit: Fit, baseline: Baseline | None, rows: Design, crowd: bool) -> None:
        layout = rows.cells.layout
        self.rows, self.crowd, self.source = rows, crowd, layout.source[OWN]
        self.old_mass = np.zeros(len(self.source))
        self.old_mass[fit.cells.columns[OWN]] = fit.mass[OWN]
        if baseline is None:  # Older files hold the outputs' means, and nothing of agreement.
            n_rows, nothing = min(fit.n_rows, _LEAST_SAMPLE), np.zeros((layout.n_sources, 1))
            n_votes = n_rows * np.bincount(self.source, self.old_mass)
            baseline = Baseline(n_rows, n_votes, np.zeros(0, int), nothing, nothing)
        new_workers = 0, layout.n_sources - len(baseline.n_votes)
        self.old_sizes = baseline.n_rows, np.pad(baseline.n_votes, new_workers)
        self.old_sums = [np.pad(x, (new_workers, (0, 0))) for x in (baseline.met, baseline.agreed)]
        self.peers, self.meetings = baseline.peers, Meetings(rows, baseline.peers)
        self.sizes, self.sums = (rows.size, votes_by_source(rows)), self.meetings.sums(rows.share)

    def against(self, steady: Array) -> tuple[_Behaviour, _Behaviour, _Behaviour]:
        """Before, now, and now at the old mix of classes, with the `steady` sources as peers."""
        rows, old_mass = self.rows, self.old_mass * steady[self.source]
        if self.crowd:  # As if each worker had been as busy as now.
            before, now = (np.bincount(self.source, mass) for mass in (old_mass, rows.mass[OWN]))
            old_mass = old_mass / np.maximum(before, 1e-300)[self.source] * now[self.source]
        share, peers = _rebalanced(rows, old_mass), np.append(steady[self.peers], True)
        reweighted = (share @ rows.matrix)[OWN], self.meetings.sums(share)
        return (
            self._behaviour(self.old_mass, self.old_sums, peers, *self.old_sizes),
            self._behaviour(rows.mass[OWN], self.sums, peers, *self.sizes),
            self._behaviour(*reweighted, peers, *self.sizes),
        )

    def _behaviour(
        self, mass: Array, sums: list[Array], peers: Array, n_rows: float, n_votes: Array
    ) -> _Behaviour:
        coverage, (met, agreed) = np.bincount(self.source, mass), (x @ peers for x in sums)
        compared = np.minimum(sums[0].sum(axis=1) / np.maximum(coverage, 1e-300), 1) * n_votes
        return _Behaviour(
            self.source,
            _Shares(np.minimum(coverage, 1), np.full(len(coverage), 0 if self.crowd else n_rows)),
            _Shares.of(mass, coverage[self.source], n_votes[self.source]),
            _Shares.of(agreed, met, compared),
        )


def _scores(before: _Behaviour, now: _Behaviour, reweighted: _Behaviour, least: float) -> Array:
    """(aspects, sources): the z-score of each change that is significant and at least `least`."""
    n_sources = len(now.coverage.share)
    critical = -ndtri(_LEVEL / 2 / (2 * n_sources + len(now.source)))
    scores = np.zeros((len(_ASPECTS), n_sources))
    for line, aspect in zip(scores, _ASPECTS, strict=True):
        old, new, other = (getattr(each, aspect) for each in (before, now, reweighted))
        ends = new.angle, new.angle + _OVERSHOOT * (other.angle - new.angle)
        nearest = np.clip(old.angle, np.fmin(*ends), np.fmax(*ends))
        effect = np.nan_to_num(np.abs(old.angle - nearest))
        score = effect / np.sqrt(1 / (old.n_trials + 0.5) + 1 / (new.n_trials + 0.5))
        source = now.source if aspect == "outputs" else np.arange(n_sources)
        np.maximum.at(line, source, score * (effect >= least) * (score > critical))
    return scores


def _rebalanced(rows: Design, old_mass: Array) -> Array:
    """Shares for the new rows, under which each class gets as many votes as it used to.

    `old_mass` is each output's old mean, or 0 to leave the output out.
    """
    meaning = rows.cells.layout.meaning[OWN] * (old_mass > 0)[:, None]
    half_a_row = 0.5 / rows.size
    by_output = np.log((rows.mass[OWN] + half_a_row) / (old_mass + half_a_row))
    growth = _shared_growth(meaning.tocoo(), old_mass, by_output)
    growth -= np.clip(0, growth.min(), growth.max())  # No new balance makes every class grow.
    votes = (rows.matrix[:, OWN] @ meaning.tocsr()).tocsc()
    named = np.flatnonzero(np.diff(votes.indptr))
    return _tilted(rows.share, votes[:, named], (rows.share @ votes / np.exp(growth))[named])


def _shared_growth(meaning: Sparse, old: Array, growth: Array) -> Array:
    """For each class, the log growth that outputs with two thirds of its old votes all show.

    A class that grows lifts all the outputs that name it, and a changed source only its own. So
    this is the nearer to 0 of the weighted terciles, or 0 if they differ in sign. `meaning` is COO.
    """
    shared = np.zeros(meaning.shape[1])
    used = np.flatnonzero(meaning.data)
    output, label = meaning.row[used], meaning.col[used]
    order = np.lexsort([growth[output], label])
    output, label, votes = output[order], label[order], (meaning.data[used] * old[output])[order]
    labels, place = np.unique(label, return_inverse=True)
    shares = votes / np.bincount(place, votes)[place]
    running = np.cumsum(shares)  # Each class adds 1.
    low, high = np.searchsorted(running, np.add.outer([1 / 3, 2 / 3], np.arange(len(labels))))
    shared[labels] = np.clip(0, growth[output[low]], growth[output[high]])
    shared[label[shares > 2 / 3]] = 0  # No output vouches for a class on its own.
    return shared


def _tilted(share: Array, votes: Sparse, target: Array) -> Array:
    """The shares nearest to `share` under which the mean of `votes` is `target`.

    This is entropy balancing (Hainmueller, Political Analysis 2012), with a small ridge.
    """
    if np.allclose(share @ votes, target):
        return share
    log_share, ridge = np.log(share), _RIDGE * target

    def dual(tilt: Array) -> tuple[float, Array]:
        logits = log_share + votes @ tilt
        value = logsumexp(logits) - target @ tilt + ridge @ tilt**2 / 2
        return value, softmax(logits) @ votes - target + ridge * tilt

    tilt = minimise(dual, np.zeros(len(target)), share @ votes.power(2), tolerance=1e-3)
    return softmax(log_share + votes @ tilt)
