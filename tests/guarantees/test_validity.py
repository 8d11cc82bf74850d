"""The bounds fail no more often than they may. benchmarks/certificate.py runs many more draws."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binom, hypergeom

from benchmarks import certificate as simulation
from snorkel_amcl._data.design import Cells, Design
from snorkel_amcl._data.distinct import Rows
from snorkel_amcl._estimate import fit_estimate
from snorkel_amcl._guarantees import pool as pooling
from snorkel_amcl._guarantees import procedure
from snorkel_amcl._guarantees.brier import BrierBound
from snorkel_amcl._guarantees.frequent import pinned_labels
from snorkel_amcl._guarantees.pool import read_pool
from snorkel_amcl._guarantees.references import Verdicts
from snorkel_amcl._guarantees.rounds import plan_rounds
from tests.synthetic import fitted, make_votes


def layout_of(L, n_classes):
    return fitted(L[:50], n_classes)._fitted.fit.predictor.layout


def test_all_the_bounds_hold_together_on_every_kind_of_source():
    gaps = np.array(
        [
            simulation.draw(sources, size, seed)[0]
            for sources in simulation.SOURCES
            for size in simulation.SIZES
            for seed in range(4)
        ]
    )
    assert not np.isnan(gaps[:, 0]).any()  # None is refused.
    assert (gaps < 0).any(axis=1).mean() <= simulation.DELTA
    assert np.median(gaps[:, 0]) < 0.2


@pytest.mark.parametrize("size", [(40, 100), (60, 8)])
def test_the_worst_predictor_uses_up_the_level_and_no_more(size):
    """A reference that saw its own round's labels would fail nearly always."""
    fails = sum(simulation.worst_predictor_fails(*size, seed, delta=0.3) for seed in range(120))
    least, most = binom.interval(0.999, 120, 0.3 * 75 / 82)
    assert least <= fails <= most


def test_held_out_labels_hold_the_level_for_a_model_fitted_on_others():
    L, gold = make_votes(650, coverage=0.4)
    model, rng = fitted(L[50:], 3, L_dev=L[:50], Y_dev=gold[:50]), np.random.default_rng(0)
    fails = 0
    for _ in range(150):
        dev, rest = np.split(50 + rng.permutation(600), [80])
        found = model.certify(L[rest], L[dev], gold[dev], 0.3, confidence=0.7, held_out=True)
        fails += (simulation.gaps(found, model, L[rest], gold[rest]) < 0).any()
    assert 10 < fails <= 0.3 * 150


@pytest.mark.parametrize("n_unlabeled", [10, 500])
def test_the_brier_bound_holds_at_its_own_level(n_unlabeled):
    rng, n_labeled, level = np.random.default_rng(0), 60, 0.4
    n_rows = n_labeled + n_unlabeled
    probs, gold = rng.dirichlet([0.5] * 3, n_rows), rng.integers(3, size=n_rows)
    gold = np.where(rng.random(n_rows) < 0.7, probs.argmax(axis=1), gold)
    losses, gaps = ((probs - np.eye(3)[gold]) ** 2).sum(axis=1), []
    for _ in range(200):
        dev, rest = np.split(rng.permutation(n_rows), [n_labeled])
        sample = Rows(dev.astype(np.uint64), None, None, None, gold[dev])
        rounds = plan_rounds(sample, n_unlabeled, "taught")
        rows = Verdicts(probs, [probs] * len(rounds), np.ones(n_rows, bool), None, None)
        brier = BrierBound(rounds, n_unlabeled, level)
        tally = brier.tally(rows.take(rest, np.ones(n_unlabeled), None))
        bound = brier.mean(rows.take(dev, None, gold[dev]), tally, n_unlabeled)
        gaps.append(bound - losses[rest].mean())
    assert 0 < np.mean(np.array(gaps) < 0) <= level


def test_pinned_labels_are_hypergeometric_limits():
    L = np.repeat([[0, 0], [1, 0], [0, 0], [1, 0]], [70, 30, 630, 270], axis=0)
    Y = np.repeat([0, 1, 1, -1], [60, 10, 30, 900])
    pool = read_pool(layout_of(L, 2), L, None, None, Y)

    at, pinned = pinned_labels(pool, level=0.01)

    found = {(L[pool.labeled_at[i], 0], pool.labeled.labels[i]): n for i, n in zip(at, pinned)}  # noqa: B905
    for pair, seen, drawn, total in [
        ((0, 0), 60, 70, 700),
        ((0, 1), 10, 70, 700),
        ((1, 1), 30, 30, 300),
    ]:
        tails = hypergeom.sf(seen - 1, total, seen + np.arange(total - drawn + 1), drawn)
        exact = np.argmax(tails > 0.01 * total / 1000 / 2)
        assert exact - 2 <= found.pop(pair) <= exact
    assert not found


def test_the_pools_sample_cannot_tell_which_rows_are_labeled():
    L, gold = make_votes(20_000, n_sources=14)
    L[:, 0] = np.where(np.arange(len(L)) % 300, -1, L[:, 0])
    layout = layout_of(L, 3)
    first, second, third = (
        read_pool(layout, L[500:], L[:500], gold[:500], None).sample,
        read_pool(layout, L[:-9000], L[-9000:], gold[-9000:], None).sample,
        read_pool(layout, L, None, None, np.where(gold == 1, 1, -1)).sample,
    )
    assert first.noise.any()  # It is a sample.
    for other in (second, third):
        assert_array_equal(other.keys, first.keys)
        assert_array_equal(other.weights, first.weights)


def test_a_reference_treats_each_row_on_its_own():
    """Otherwise it could tell a labeled row by the company that it keeps."""
    L, gold = make_votes()
    pool = read_pool(layout_of(L, 3), L[60:], L[:60], gold[:60], None)
    cells = Cells.of(pool.reader.layout, pool.sample, pool.labeled)
    pooled, at = Design.of(pool.sample, cells), np.array([7, 3])
    reference = fit_estimate(pooled).learn(Design.of(pool.labeled, cells))
    few = replace(pooled.take(at), weights=np.array([1.0, 500.0]))
    assert_allclose(reference.logits(few), reference.logits(pooled)[at], atol=1e-12)


def test_merging_and_splitting_rows_changes_nothing(monkeypatch):
    L, gold = make_votes(3000, coverage=0.4)
    arguments = {"L_dev": L[:200], "Y_dev": gold[:200]}
    model = fitted(L[200:], 3, **arguments)
    whole = model.certify(L[200:], **arguments, confidence=0.7)

    monkeypatch.setattr(pooling, "_CHUNK", 500)
    monkeypatch.setattr(procedure, "_PIECE", 1)
    split = model.certify(L[200:], **arguments, confidence=0.7)

    assert split.brier_bound == pytest.approx(whole.brier_bound, abs=1e-9)
    assert replace(split, brier_bound=0) == replace(whole, brier_bound=0)
