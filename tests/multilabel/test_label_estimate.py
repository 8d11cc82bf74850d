"""The multi-label estimate, against the Bayes rule and majority vote."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import f1_score, log_loss

from snorkel_amcl import AMCLMultiLabelModel, LabelSets
from snorkel_amcl._tasks.multilabel import constants


def posterior(L, Y=None):
    return AMCLMultiLabelModel().fit(L, Y).predict_proba(L)


def brier(probs, Y):
    return np.mean((probs - Y) ** 2)


def f1(probs, Y):
    return f1_score(Y, probs > 0.5, average="micro")


def bayes(data):
    """With the true rates, and labels that are independent."""
    yes, no = data.L == 1, data.L == 0
    present = data.prevalence * (data.hit**yes * (1 - data.hit) ** no).prod(axis=1)
    absent = (1 - data.prevalence) * (data.false**yes * (1 - data.false) ** no).prod(axis=1)
    return present / (present + absent)


def first_rows(Y, n):
    return np.where(np.arange(len(Y))[:, None] < n, Y, -1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", [{}, {"n_labels": 60, "shares": (0.005, 0.04)}], ids=str)
def test_it_comes_near_the_bayes_rule(panel, seed, kind):
    data = panel(seed, **kind)
    assert brier(posterior(data.L), data.Y) < 1.2 * brier(bayes(data), data.Y)


def test_a_sparse_crowd_is_weighed_across_labels(panel):
    data = panel(n_sources=60, n_labels=20)
    data.L[data.rng.random((500, 60)).argsort(axis=1) >= 3] = -1
    assert brier(posterior(data.L), data.Y) < 1.1 * brier(bayes(data), data.Y)


def test_labels_that_go_together_beat_the_bayes_rule_for_independent_ones(panel):
    data = panel(linked=0.8, n_labels=12, n_sources=3)
    assert brier(posterior(data.L), data.Y) < 0.85 * brier(bayes(data), data.Y)


def test_labels_that_exclude_each_other_do_too(panel):
    data = panel(n_labels=20, n_sources=3)
    data.Y, data.prevalence = np.eye(20, dtype=int)[data.rng.integers(20, size=500)], 0.05
    data.L = 1 * (data.rng.random(data.L.shape) < np.where(data.Y[:, None], data.hit, data.false))
    assert brier(posterior(data.L), data.Y) < 0.9 * brier(bayes(data), data.Y)


def test_sources_that_err_together_are_not_believed_outright(panel):
    data = panel(shared=0.5)
    probs = posterior(data.L)
    assert log_loss(data.Y.ravel(), probs.ravel()) < log_loss(data.Y.ravel(), bayes(data).ravel())
    assert probs.max() < 0.95


def test_copies_do_not_outvote_the_rest(panel):
    data = panel()
    assert (
        f1(posterior(data.L[:, [0, 0, 0, 0, 1, 2, 3, 4]]), data.Y) > f1(bayes(data), data.Y) - 0.02
    )


def test_a_no_from_a_source_that_lacks_the_label_counts_for_nothing(panel):
    data = panel()
    lacking, silent = data.L.copy(), data.L.copy()
    lacking[:, :2, :5], silent[:, :2, :5] = 0, -1
    assert np.abs(posterior(lacking) - posterior(silent)).mean() < 0.005


@pytest.mark.parametrize("n_rules", [1, 3])
def test_rules_that_only_say_yes_are_believed_though_they_never_overlap(panel, n_rules):
    data = panel(shares=(0.05, 0.15))
    which = data.rng.integers(2 * n_rules, size=data.Y.shape)
    L = np.full((500, 8 * n_rules, 8), -1)
    for rule in range(8 * n_rules):
        label = rule % 8
        L[(data.Y[:, label] == 1) & (which[:, label] == rule // 8), rule, label] = 1
    assert_array_equal(posterior(L) > 0.5, (L == 1).any(axis=1))


@pytest.mark.parametrize("otherwise", [-1, 0], ids=["None", "an empty set"])
def test_rules_may_give_their_one_label_as_a_set(panel, otherwise):
    data = panel()
    fires = (data.Y == 1) & (data.rng.random(data.Y.shape) < np.linspace(0.02, 0.8, 8))
    L = np.where(fires[:, :, None], np.eye(8, dtype=int), otherwise)
    assert_array_equal(posterior(L) > 0.5, fires)


def test_many_sources_that_only_say_yes_check_each_other(panel):
    data = panel()
    assert f1(posterior(2 * data.L - 1), data.Y) > f1(bayes(data), data.Y) - 0.02


def test_a_rule_for_one_label_leaves_the_others_almost_alone(panel):
    data = panel()
    rule = np.full((500, 1, 8), -1)
    rule[(data.Y[:, 0] == 1) & (data.rng.random(500) < 0.6), 0, 0] = 1
    with_rule, without = posterior(np.hstack([data.L, rule])), posterior(data.L)
    assert brier(with_rule[:, 0], data.Y[:, 0]) < 0.8 * brier(without[:, 0], data.Y[:, 0])
    assert np.abs(with_rule - without)[:, 1:].mean() < 0.005


def test_gold_on_one_label_corrects_a_shared_bias_there(panel):
    data = panel(shared=0.5)
    data.L[:, :, 0] |= data.rng.random((500, 1)) < 0.3
    gold = np.full_like(data.Y, -1)
    gold[:80, 0] = data.Y[:80, 0]
    before, after = (posterior(data.L, Y)[80:, 0] for Y in (None, gold))
    assert brier(after, data.Y[80:, 0]) < 0.85 * brier(before, data.Y[80:, 0])


@pytest.mark.parametrize("picked", ["at random", "yeses", "mistakes", "rows with one"])
def test_gold_does_no_harm_to_a_model_that_is_right(panel, picked):
    data = panel()
    before = posterior(data.L)
    wrong = (before > 0.5) != data.Y
    ways = {"at random": True, "yeses": data.Y == 1, "mistakes": wrong}
    given = ways.get(picked, wrong.any(axis=1, keepdims=True))
    after = posterior(data.L, first_rows(np.where(given, data.Y, -1), 100))
    assert brier(after[100:], data.Y[100:]) < 1.05 * brier(before[100:], data.Y[100:])


def test_rows_picked_for_having_a_label_do_not_make_labels_common(panel):
    data = panel(n_rows=2000, n_sources=3, shares=(0.02, 0.06))
    Y = np.where(data.Y.any(axis=1, keepdims=True), data.Y, -1)
    assert posterior(data.L, Y).mean() < 1.15 * data.Y.mean()


def test_gold_of_other_rows_is_refused(panel):
    data = panel()
    with pytest.raises(ValueError, match="misaligned"):
        posterior(data.L, first_rows(data.Y[::-1], 40))


def test_known_labels_stay_and_tell_of_the_others(panel):
    data = panel(linked=0.8, n_labels=6, n_sources=3)
    model, known = AMCLMultiLabelModel().fit(data.L), data.Y.copy()
    known[:, 3:] = -1
    probs = model.predict_proba(data.L, Y=known)
    assert_array_equal(probs[:, :3], data.Y[:, :3])
    assert_array_equal(model.predict(data.L, Y=known)[:, :3], data.Y[:, :3])
    assert brier(probs[:, 3:], data.Y[:, 3:]) < brier(
        model.predict_proba(data.L)[:, 3:], data.Y[:, 3:]
    )


@pytest.fixture
def small_samples(monkeypatch):
    for name, value in {"QUOTA": (50, 400), "MOST_TERMS": 40_000, "MOST_ANSWERS": 30_000}.items():
        monkeypatch.setattr(constants, name, value)


def test_samples_lose_little(panel, request):
    data = panel(n_rows=4000, n_labels=20, linked=0.6, shares=(0.01, 0.1))
    whole = posterior(data.L)
    request.getfixturevalue("small_samples")
    sampled = posterior(data.L)
    assert not np.allclose(whole, sampled)
    assert brier(sampled, data.Y) < 1.08 * brier(whole, data.Y)


def test_a_sample_misjudges_no_worker_of_a_large_crowd(panel, monkeypatch):
    data = panel(n_rows=3000, n_labels=100, n_sources=3, shares=(0.002, 0.02))
    worker = 3 * data.rng.integers(50, size=(3000, 3)) + np.arange(3)
    row, seat, label = np.nonzero(np.dstack([data.L, np.ones((3000, 3))]))
    lines = {"item": row, "source": worker[row, seat], "label": np.where(label < 100, label, -1)}
    crowd = LabelSets.from_long(pd.DataFrame(lines))
    monkeypatch.setattr(constants, "QUOTA", (100, 100))
    probs = AMCLMultiLabelModel(range(100)).fit(crowd).predict_proba(crowd).to_numpy()
    assert brier(probs, data.Y) < 1.2 * brier(bayes(data), data.Y)


def test_neither_the_rows_order_nor_their_split_changes_a_sampled_fit(panel, small_samples):
    data = panel(n_rows=3000)
    gold, order = first_rows(data.Y, 600), data.rng.permutation(3000)
    expected = posterior(data.L, gold)
    assert_allclose(posterior(data.L[order], gold[order]), expected[order], atol=1e-9)
    split = AMCLMultiLabelModel().fit(data.L[600:], L_dev=data.L[:600], Y_dev=data.Y[:600])
    assert_allclose(split.predict_proba(data.L), expected, atol=1e-9)


def test_the_order_of_sources_and_labels_changes_nothing(panel):
    data = panel(linked=0.5)
    sources, labels = data.rng.permutation(5), data.rng.permutation(8)
    gold = first_rows(data.Y, 30)
    shuffled = posterior(data.L[:, sources][:, :, labels], gold[:, labels])
    assert_allclose(shuffled, posterior(data.L, gold)[:, labels], atol=2e-3)


@pytest.mark.parametrize("seed", range(40))
def test_any_small_input_gives_probabilities(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, [12, 5, 5])
    L = rng.choice([-1, 0, 1], shape, p=rng.dirichlet(np.full(3, 0.3)))
    Y = rng.choice([-1, 0, 1], shape[::2], p=rng.dirichlet(np.full(3, 0.3)))
    model = AMCLMultiLabelModel().fit(L, Y)
    probs = model.predict_proba(L)
    assert probs.shape == Y.shape and ((probs >= 0) & (probs <= 1)).all()
    assert len(model.summary(L, Y)) == shape[1]


@pytest.mark.parametrize("n_sources", [1, 2, 3])
@pytest.mark.parametrize("n_rows", [1, 4, 200])
def test_sources_that_agree_are_followed(panel, n_rows, n_sources):
    Y = panel(n_rows=n_rows, shares=(0.2, 0.5)).Y
    assert_array_equal(posterior(np.repeat(Y[:, None], n_sources, axis=1)) > 0.5, Y)
