"""`certify` as a user calls it."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import hypergeom

from benchmarks.validity import certificate_gaps
from snorkel_amcl import NotFittedError, Sources
from snorkel_amcl.label_model import AMCLLabelModel
from tests.synthetic import fitted, make_votes, one_hot

VOTES, GOLD = make_votes(2200, coverage=0.5)
L, L_DEV, Y_DEV = VOTES[200:], VOTES[:200], GOLD[:200]


def gaps(certificate, model, L, gold):
    return certificate_gaps(certificate, model, L, gold, (L >= 0).any(axis=1))


@pytest.fixture(scope="module")
def model():
    return fitted(L, 3, L_dev=L_DEV, Y_dev=Y_DEV)


def test_it_counts_the_rows_and_bounds_each_kind(model):
    found = model.certify(L, L_DEV, Y_DEV, delta=0.02, confidence=0.8)
    assert type(found.error_bound) is float
    assert (found.n_rows, found.n_labels) == (2000, 200)
    assert found.n_voted == (L >= 0).any(axis=1).sum()
    assert found.n_confident == (found.model.predict_proba(L).max(axis=1) >= 0.8).sum()
    assert_array_equal(found.labels, found.model.predict(L))
    assert (gaps(found, model, L, GOLD[200:]) > 0).all()
    assert (gaps(found, model, L, GOLD[200:]) < 0.3).all()
    assert found.risk_terms is None
    with pytest.raises(dataclasses.FrozenInstanceError):
        found.error_bound = 0


def test_the_sentence_rounds_up_and_states_the_assumptions(model):
    found = model.certify(L, L_DEV, Y_DEV, delta=0.05)
    shown = np.ceil(1000 * found.error_bound - 1e-9) / 10
    assert str(found).startswith(f"With probability at least 95%, at most {shown}% of the 2,000 ")
    assert "200 labeled rows are a random sample" in str(found)
    assert "the sources and the features were made without looking at them" in str(found)


def test_the_order_of_the_rows_and_the_form_of_the_call_do_not_matter(model):
    expected, by_class = model.certify(L, L_DEV, Y_DEV), np.argsort(Y_DEV)
    Y = np.where(np.arange(len(GOLD)) < 200, GOLD, -1)
    for found in (
        model.certify(L[::-1], L_DEV[by_class], Y_DEV[by_class]),
        model.certify(VOTES, Y=Y),
        model.certify(pd.DataFrame(VOTES), Y=pd.Series(GOLD[:200])),
    ):
        assert found.error_bound == expected.error_bound
        assert found.brier_bound == pytest.approx(expected.brier_bound)


def test_it_leaves_the_global_generator_alone(model):
    before = np.random.get_state()
    model.certify(L, L_DEV, Y_DEV)
    np.testing.assert_equal(np.random.get_state(), before)


def test_a_smaller_delta_never_lowers_the_bound(model):
    bounds = [
        model.certify(L, L_DEV, Y_DEV, delta).error_bound for delta in (0.99, 0.1, 1e-4, 1e-40)
    ]
    assert bounds == sorted(set(bounds))


def test_without_labels_in_the_fit_it_is_the_exact_held_out_bound():
    votes, gold = make_votes(2100, n_sources=21, n_classes=2, coverage=1, accuracy=[0.6] * 21)
    model = fitted(votes, 2)
    seen = (model.predict(votes[:100]) != gold[:100]).sum()
    kept = hypergeom.cdf(seen, 2100, seen + np.arange(2001), 100) > 0.1 * 90 / 92
    found = model.certify(votes[100:], votes[:100], gold[:100])
    assert 0 <= found.error_bound - (kept.sum() - 1) / 2000 < 0.01


def test_held_out_labels_test_the_predictor_itself():
    """Its labels were wrong, so no refit is like it."""
    votes, gold = make_votes(2300, n_sources=20, coverage=1, accuracy=[0.6] * 20)
    model = fitted(votes, 3, Y_train=np.where(np.arange(2300) < 200, np.minimum(gold, 1), -1))
    arguments = votes[300:], votes[200:300], gold[200:300]
    seen = (model.predict(votes[200:300]) != gold[200:300]).sum()
    kept = hypergeom.cdf(seen, 2100, seen + np.arange(2001), 100) > 0.1 * 90 / 92

    found = model.certify(*arguments, held_out=True)

    assert 0 <= found.error_bound - (kept.sum() - 1) / 2000 < 0.015
    assert found.own_error_bound == found.error_bound
    assert_array_equal(found.labels, model.predict(arguments[0]))
    assert "and the model were made without looking at them." in str(found)


def test_a_tie_counts_as_wrong():
    gold = np.random.default_rng(0).integers(2, size=1200)
    votes = np.where(np.arange(1200)[:, None] % 4, np.tile(gold[:, None], 3), -1)
    found = fitted(votes, 2).certify(votes[200:], votes[:200], gold[:200])
    assert 0.25 < found.error_bound < 0.28
    assert found.voted_error_bound < 0.04


def test_a_good_refit_does_not_hide_a_bad_model():
    votes, gold = make_votes(5000, n_sources=3, n_classes=2, coverage=1)
    model = fitted(
        votes, 2, Y_train=np.where(np.arange(5000) < 1000, 1 - gold, -1), picked="random"
    )
    found = model.certify(votes[1500:], votes[1000:1500], gold[1000:1500], delta=0.01)
    assert found.own_error_bound > (model.predict(votes) != gold).mean() > 0.8


def test_leaving_out_unlabeled_rows_hardly_moves_the_bound(model):
    assert np.ptp([model.certify(L[skip:], L_DEV, Y_DEV).error_bound for skip in range(6)]) < 0.02


def test_rows_left_without_a_label_count_as_mistakes(model):
    hard = model.predict(L_DEV) != Y_DEV
    found = model.certify(L, L_DEV, np.where(hard, -1, Y_DEV), delta=0.02)
    assert (gaps(found, model, L, GOLD[200:])[[0, 1, 3, 4]] > 0).all()
    assert (found.n_labels, found.n_missing) == (200, hard.sum())
    assert f"Labels are missing on {hard.sum()} of those rows" in str(found)


def test_counted_rows_give_the_same_as_the_rows_themselves(model):
    expected = model.certify(L, L_DEV, Y_DEV, confidence=0.8)
    distinct, counts = np.unique(L, axis=0, return_counts=True)
    table = np.c_[VOTES, np.where(np.arange(len(GOLD)) < 200, GOLD, -1)]
    table, all_counts = np.unique(table, axis=0, return_counts=True)
    assert model.certify(distinct, L_DEV, Y_DEV, confidence=0.8, sample_weight=counts) == expected
    found = model.certify(table[:, :-1], Y=table[:, -1], confidence=0.8, sample_weight=all_counts)
    assert dataclasses.replace(found, brier_bound=expected.brier_bound) == expected
    assert found.brier_bound == pytest.approx(expected.brier_bound)
    assert_array_equal(found.labels[table[:, -1] >= 0], table[table[:, -1] >= 0, -1])


def test_the_tested_model_stands_alone(model, tmp_path):
    convex = fitted(L, 3, {"predictor": "convex"}, L_dev=L_DEV, Y_dev=Y_DEV)
    before, found = convex.predict_proba(L), convex.certify(L, L_DEV, Y_DEV)
    found.model.save(tmp_path / "tested.amcl")
    assert_array_equal(AMCLLabelModel().load(tmp_path / "tested.amcl").predict(L), found.labels)
    assert (found.model.predictor, convex.predictor) == ("softmax", "convex")
    assert_array_equal(convex.predict_proba(L), before)


def test_theorem_8s_terms_use_the_class_balance():
    settings = {
        "predictor": "convex",
        "constraints": "risk",
        "intervals": "exact",
        "reference": None,
    }
    votes, gold = make_votes(600, n_sources=2, n_classes=2, accuracy=[0.6, 0.6])
    kept = (gold == 0) | (np.arange(600) % 10 == 0)
    votes, labels = votes[kept][60:], {"L_dev": votes[kept][:60], "Y_dev": gold[kept][:60]}
    free, known = (
        fitted(votes, 2, settings, **labels, **balance).certify(votes, **labels).risk_terms
        for balance in ({}, {"class_balance": [0.9, 0.1]})
    )
    assert known.diameter_upper <= 0.41 < free.diameter_upper  # Each labeling moves a tenth.


def test_ratings_get_a_bound_on_the_distance_of_the_median():
    rng = np.random.default_rng(0)
    gold = rng.integers(5, size=2000)
    votes = np.clip(np.rint(gold[:, None] + rng.normal(size=(2000, 3))), 0, 4).astype(int)
    labels = {"L_dev": votes[:400], "Y_dev": gold[:400]}
    found = fitted(votes[400:], 5, {"ordinal": True}, **labels).certify(votes[400:], **labels)
    assert_array_equal(found.labels, found.model.predict(votes[400:]))
    assert 0 < found.distance_bound - np.abs(found.labels - gold[400:]).mean() < 0.2
    assert "mean distance from the true rating" in str(found)


def test_a_crowd_may_bring_workers_that_the_fit_has_not_seen():
    item, worker = np.nonzero(VOTES >= 0)
    table = pd.DataFrame({"item": item, "worker": worker + 10, "vote": VOTES[item, worker]})
    early, late = (
        Sources.from_long(rows, item="item", source="worker", vote="vote")
        for rows in (table[table.worker < 14], table)
    )
    gold = pd.Series(GOLD).loc[late.index]
    found = fitted(early, 3, Y_train=gold.loc[early.index[:50]]).certify(late, Y=gold.iloc[:200])
    assert (found.labels != gold).iloc[200:].mean() < found.error_bound + 0.02 < 0.4


@pytest.mark.parametrize(("n_labeled", "n_unlabeled"), [(1, 1), (1, 50), (2, 50), (7, 3), (50, 1)])
def test_tiny_samples_give_the_exact_bound(n_labeled, n_unlabeled):
    total = n_labeled + n_unlabeled
    votes, gold = np.tile(GOLD[:total, None], 3), GOLD[:total]
    found = fitted(votes, 3).certify(votes[n_labeled:], votes[:n_labeled], gold[:n_labeled])
    kept = hypergeom.pmf(0, total, np.arange(n_unlabeled + 1), n_labeled) > 0.1 * 90 / 92
    assert found.error_bound == (kept.sum() - 1) / n_unlabeled


def test_a_kind_of_row_that_does_not_occur_has_no_bound(model):
    silent = np.full((100, 5), -1)
    found = model.certify(silent, silent[:30], Y_DEV[:30], confidence=0.999)
    assert (found.voted_error_bound, found.n_voted) == (None, 0)
    assert (found.confident_error_bound, found.n_confident) == (None, 0)
    assert "vote" not in str(found)


def test_it_takes_soft_votes_and_attributes():
    noise = np.random.default_rng(0).random((len(GOLD), 2))
    present = 0.6 * (GOLD[:, None] == [0, 1]) + 0.4 * noise
    soft = 0.7 * one_hot(VOTES, 3) + 0.1
    rest, dev = (Sources(soft=soft[at], attributes=present[at]) for at in np.s_[200:, :200])
    model = fitted(rest, 3, L_dev=dev, Y_dev=Y_DEV)
    found = model.certify(rest, dev, Y_DEV, delta=0.02)
    assert 0 < found.error_bound - (found.labels != GOLD[200:]).mean() < 0.2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "got no labels"),
        ({"L_dev": L_DEV}, "got L_dev, but"),
        ({"Y_dev": Y_DEV}, "got Y_dev, but"),
        ({"L_dev": L_DEV, "Y_dev": Y_DEV, "Y": GOLD[200:]}, "needs one labeled sample"),
        ({"Y": np.full(2000, -1)}, "No row has a label"),
        ({"Y": GOLD[200:]}, "L has no unlabeled row"),
        ({"L_dev": L_DEV, "Y_dev": Y_DEV[:5]}, "Y_dev has 5 entries"),
        ({"L_dev": L_DEV[:, :2], "Y_dev": Y_DEV}, "L_dev has 2 sources"),
        ({"L_dev": L_DEV, "Y_dev": Y_DEV, "held_out": "no"}, "held_out='no', but"),
        ({"L_dev": L_DEV, "Y_dev": Y_DEV, "delta": 1}, "delta=1, but"),
        ({"L_dev": L_DEV, "Y_dev": Y_DEV, "confidence": 90}, "confidence=90, but"),
        ({"L_dev": L_DEV, "Y_dev": Y_DEV, "sample_weight": np.full(2000, 0.5)}, "a whole number"),
        ({"L_dev": L_DEV, "Y_dev": Y_DEV, "sample_weight": np.full(2000, 1e9)}, "past the limit"),
    ],
)
def test_bad_arguments_are_named(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.certify(L, **arguments)


def test_it_needs_a_fit():
    with pytest.raises(NotFittedError):
        AMCLLabelModel(3).certify(L, L_DEV, Y_DEV)
