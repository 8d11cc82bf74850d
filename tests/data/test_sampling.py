"""Distinct rows, their sample, and what is built on merging them."""

from collections import Counter

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from snorkel_amcl import AMCLLabelModel, Sources
from snorkel_amcl._data import sampling
from snorkel_amcl._data.distinct import group
from snorkel_amcl._data.evidence import gather_evidence
from snorkel_amcl._inputs.classes import Classes
from tests.synthetic import fitted, make_votes

LARGE = make_votes(60_000, 16, 2, 0.4)[0]


def sample(L, **arguments):
    return gather_evidence(Classes(2), L, **arguments).unlabeled


def as_votes(rows):
    table = rows.matrix.toarray()[:, :-2].reshape(len(rows), -1, 2)
    return (table @ [1, 2] - 1).astype(int)


@pytest.mark.parametrize("n_keys, n_distinct", [(0, 1), (50, 9), (9000, 40), (300_000, 200_000)])
def test_grouping_matches_numpy(n_keys, n_distinct):
    rng = np.random.default_rng(0)
    keys = rng.choice(rng.integers(2**64, size=n_distinct, dtype=np.uint64), n_keys)
    first, inverse = group(keys)
    assert_array_equal(keys[first], np.unique(keys))
    assert_array_equal(keys[first][inverse], keys)


def test_keys_that_differ_only_in_their_last_bits_are_grouped():
    keys = np.array([5, 2, 5, 3, 2, 5, 0], np.uint64)
    first, inverse = group(keys)
    assert keys[first].tolist() == [0, 2, 3, 5]
    assert_array_equal(keys[first][inverse], keys)


@pytest.mark.parametrize("columns", [range(6), [*range(6)] * 2])
def test_few_distinct_rows_are_counted_exactly(columns):
    rows = sample(LARGE[:, columns])
    assert (np.diff(rows.keys.astype(float)) > 0).all()
    found = dict(zip(map(tuple, as_votes(rows)), rows.weights, strict=True))
    assert found == Counter(map(tuple, LARGE[:, columns]))


def test_the_sample_is_bounded_and_stands_for_the_data():
    rows = sample(LARGE)
    assert len(rows) < 1.1 * sampling.SAMPLE_ROWS
    assert rows.weights.sum() == pytest.approx(len(LARGE), rel=0.04)
    assert_allclose(
        np.average(as_votes(rows) == 1, 0, rows.weights), (LARGE == 1).mean(0), atol=0.02
    )


def test_a_frequent_row_is_counted_exactly():
    rows = sample(np.vstack([LARGE, np.ones((500, 16), int)]))
    assert rows.weights[(as_votes(rows) == 1).all(axis=1)].tolist() == [500]


def test_a_rare_source_is_kept_whole():
    rare = np.full(len(LARGE), -1)
    rare[::5000] = 1
    rows = sample(np.column_stack([LARGE, rare]))
    assert rows.weights[as_votes(rows)[:, -1] == 1].sum() == 12


@pytest.mark.parametrize("n_classes", [3, 20])
def test_rare_outputs_are_sampled_alike_in_every_form(n_classes):
    votes = make_votes(20_000, 12, n_classes, np.geomspace(0.002, 0.9, 12))[0]
    stored = Sources.from_sparse(sp.csr_array(votes + 1), first_class=1)
    dense, sparse = (fitted(L, n_classes).predict_proba(votes[:500]) for L in (votes, stored))
    assert_array_equal(dense, sparse)


def test_order_form_and_grouping_do_not_change_a_sampled_fit():
    expected = fitted(LARGE).predict_proba(LARGE[:500])
    distinct, counts = np.unique(LARGE, axis=0, return_counts=True)
    streamed = AMCLLabelModel()
    for batch in np.array_split(LARGE, 3):
        streamed.partial_fit(batch)
    for model in (
        fitted(LARGE[::-1]),
        fitted(distinct, sample_weight=counts),
        fitted(Sources.from_sparse(sp.csr_array(LARGE + 1), first_class=1)),
        streamed,
    ):
        assert_array_equal(model.predict_proba(LARGE[:500]), expected)


def test_a_long_stream_stays_bounded_and_unbiased(monkeypatch):
    monkeypatch.setattr(sampling, "_MOST_ROWS", 2000)
    model = AMCLLabelModel(2)
    for batch in np.array_split(LARGE, 60):
        held = model.partial_fit(batch)._state.batches.counted.unlabeled
        assert len(held) <= 4000
    sparse = (as_votes(held) >= 0).sum(axis=1) <= 3  # These recur in many batches.
    assert held.weights.sum() == pytest.approx(len(LARGE), rel=0.1)
    assert held.weights[sparse].sum() == pytest.approx(((LARGE >= 0).sum(1) <= 3).sum(), rel=0.2)


def test_a_sample_of_units_fits_its_budget_whatever_their_order():
    rng = np.random.default_rng(0)
    keys, sizes = rng.integers(2**64, size=1000, dtype=np.uint64), rng.integers(1, 20, 1000)
    chosen = sampling.sample_units(keys, 500, sizes)
    assert 480 < sizes[chosen].sum() <= 500
    assert_array_equal(999 - sampling.sample_units(keys[::-1], 500, sizes[::-1]), chosen)
    assert sorted(sampling.sample_units(keys, 5000)) == list(range(1000))


def test_partial_fit_goes_on_from_fit_and_keeps_labels():
    L, gold = make_votes()
    model = fitted(L[50:200], 3, L_dev=L[:20], Y_dev=gold[:20], class_balance=[1, 1, 2])
    model.partial_fit(L[200:], L_dev=L[20:50], Y_dev=gold[20:50])
    whole = fitted(L[50:], 3, L_dev=L[:50], Y_dev=gold[:50], class_balance=[1, 1, 2])
    assert_array_equal(model.predict_proba(L), whole.predict_proba(L))


@pytest.mark.parametrize("intervals", ["estimated", "exact"])
def test_weights_repeat_rows_and_their_labels(intervals):
    L, gold = make_votes()
    Y, counts = np.where(np.arange(400) < 50, gold, -1), np.arange(400) % 4
    settings = {"intervals": intervals}
    weighted = fitted(L, 3, settings, Y_train=Y, sample_weight=counts)
    repeated = fitted(L.repeat(counts, axis=0), 3, settings, Y_train=Y.repeat(counts))
    assert_array_equal(weighted.predict_proba(L), repeated.predict_proba(L))
