"""The multi-label estimate, against the Bayes rule and majority vote."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import f1_score, log_loss

from snorkel_amcl import AMCLMultiLabelModel, LabelSets


def posterior(L, Y=None, picked=None):
    return AMCLMultiLabelModel().fit(L, Y, picked=picked).predict_proba(L)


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
    assert f1(posterior(data.L), data.Y) > f1(bayes(data), data.Y)


def test_sources_that_err_together_are_not_believed_outright(panel):
    data = panel(shared=0.5)
    probs = posterior(data.L)
    assert log_loss(data.Y.ravel(), probs.ravel()) < log_loss(data.Y.ravel(), bayes(data).ravel())
    ours, naive = (np.mean((each - data.Y)[each > 0.8]) for each in (probs, bayes(data)))
    assert ours < 0.9 * naive  # By how much the sure yeses are overconfident.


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
    assert f1(posterior(L), (L == 1).any(axis=1)) > 0.99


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
    before, after = posterior(data.L)[80:, 0], posterior(data.L, gold, "random")[80:, 0]
    assert brier(after, data.Y[80:, 0]) < 0.85 * brier(before, data.Y[80:, 0])


@pytest.mark.filterwarnings("ignore:The labeled rows do not look like a random sample")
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
    assert posterior(data.L, Y, "class").mean() < 1.25 * data.Y.mean()


def test_teams_on_different_batches_keep_their_unanimous_votes(panel):
    few, many = panel(shares=(0.05, 0.1), n_sources=3), panel(1, shares=(0.5, 0.7), n_sources=3)
    L, Y = np.full((1000, 6, 8), -1), np.vstack([few.Y, many.Y])
    L[:500, :3], L[500:, 3:] = few.L, many.L
    probs, yeses = posterior(L), (L == 1).sum(axis=1)
    assert (probs[yeses == 3] > 0.5).all() and (probs[yeses == 0] < 0.5).all()
    assert f1(probs, Y) > f1(yeses / 3, Y) - 0.02


@pytest.mark.parametrize("seed", range(3))
def test_one_wrong_gold_label_or_one_more_row_moves_few_predictions(panel, seed):
    data = panel(seed)
    before = posterior(data.L) > 0.5
    gold = first_rows(data.Y, 1)
    gold[0, 0] = 1 - gold[0, 0]
    for after in (
        posterior(data.L, gold, "random"),
        posterior(np.vstack([data.L, 1 - data.L[:1]]))[:-1],
    ):
        assert ((after > 0.5) != before).mean() < 0.03


@pytest.mark.parametrize("n_labeled", [20, 250])
@pytest.mark.parametrize("shares", [(0.1, 0.4), (0.02, 0.04)])
def test_zeros_or_empty_lists_on_the_unlabeled_rows_are_refused(panel, n_labeled, shares):
    data = panel(shares=shares)
    zeros = np.maximum(first_rows(data.Y, n_labeled), 0)
    for gold in (zeros, [np.flatnonzero(row).tolist() for row in zeros]):
        with pytest.raises(ValueError, match="mark unlabeled rows"):
            posterior(data.L, gold)


def test_random_gold_overturns_judges_who_say_yes_too_often(panel):
    data = panel(shares=(0.05, 0.1))
    L = data.L | (data.rng.random((500, 1, 8)) < 0.5) * (np.arange(8) < 4)
    before, after = posterior(L), posterior(L, first_rows(data.Y, 50), "random")
    assert brier(after[50:], data.Y[50:]) < 0.4 * brier(before[50:], data.Y[50:])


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


def test_a_large_crowd_with_many_rare_labels_is_fitted_on_a_sample(panel):
    data = panel(n_rows=6000, n_labels=400, n_sources=3, shares=(0.002, 0.01))
    worker = 3 * data.rng.integers(50, size=(6000, 3)) + np.arange(3)
    row, seat, label = np.nonzero(np.dstack([data.L, np.ones((6000, 3))]))
    lines = {"item": row, "source": worker[row, seat], "label": np.where(label < 400, label, -1)}
    crowd = LabelSets.from_long(pd.DataFrame(lines))
    model = AMCLMultiLabelModel(range(400), verbose=False)
    probs = model.fit(crowd).predict_proba(crowd).to_numpy()
    assert brier(probs, data.Y) < 1.2 * brier(bayes(data), data.Y)
    assert_allclose(model.fit(crowd[::-1]).predict_proba(crowd), probs, atol=1e-9)


def test_labeled_rows_may_come_apart_or_in_place(panel):
    data = panel()
    split = AMCLMultiLabelModel().fit(data.L[60:], L_dev=data.L[:60], Y_dev=data.Y[:60])
    assert_allclose(split.predict_proba(data.L), posterior(data.L, first_rows(data.Y, 60)))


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
    model = AMCLMultiLabelModel().fit(L, Y, picked="random")
    probs = model.predict_proba(L)
    assert probs.shape == Y.shape and ((probs >= 0) & (probs <= 1)).all()
    assert len(model.summary(L, Y)) == shape[1]


@pytest.mark.parametrize("n_sources", [1, 2, 3])
@pytest.mark.parametrize("n_rows", [1, 4, 200])
def test_sources_that_agree_are_followed(panel, n_rows, n_sources):
    Y = panel(n_rows=n_rows, shares=(0.2, 0.5)).Y
    assert_array_equal(posterior(np.repeat(Y[:, None], n_sources, axis=1)) > 0.5, Y)
