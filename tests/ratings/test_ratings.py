"""`ordinal=True`, against the rounded mean, the Bayes rule and the model without an order."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import norm

from snorkel_amcl import AMCLLabelModel, Sources

WORDS = ["awful", "poor", "fair", "good", "great"]


def ratings(seed=0, n_rows=1500, noise=(0.8,) * 5, leniency=0.0, shared=0.0, n_classes=5):
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n_rows)
    level = y[:, None] + shared * rng.normal(size=(n_rows, 1)) + np.asarray(leniency)
    scores = level + np.asarray(noise) * rng.normal(size=(n_rows, len(noise)))
    return np.clip(np.rint(scores), 0, n_classes - 1).astype(int), y


def fitted(L, n_classes=5, ordinal=True, **arguments):
    return AMCLLabelModel(n_classes, ordinal=ordinal).fit(L, **arguments)


def distance(L, y, n_classes=5, ordinal=True, **arguments):
    probs = np.asarray(fitted(L, n_classes, ordinal, **arguments).predict_proba(L))
    return np.abs((probs.cumsum(axis=1) < 0.5).sum(axis=1) - y).mean()


def rounded_mean(L, y):
    return np.abs(np.rint(np.ma.masked_less(L, 0).mean(axis=1)) - y).mean()


def bayes(L, noise, leniency):
    edges = np.r_[-np.inf, np.arange(4) + 0.5, np.inf][:, None]
    logs = np.zeros((len(L), 5))
    for said, scale, shift in zip(L.T, noise, leniency, strict=True):
        table = np.diff(norm.cdf(edges, np.arange(5) + shift, scale), axis=0)
        logs += np.log(table[said] + 1e-300) * (said >= 0)[:, None]
    return softmax(logs, axis=1)


def on(rows, y):
    return np.where(np.isin(np.arange(len(y)), rows), y, -1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("noise", [0.3, 0.8, 1.2])
def test_it_matches_the_rounded_mean_of_equal_raters(seed, noise):
    L, y = ratings(seed, noise=[noise] * 5)
    assert distance(L, y) < rounded_mean(L, y) + 0.01


@pytest.mark.parametrize("n_classes", [3, 11, 101])
def test_it_does_so_on_other_scales(n_classes):
    L, y = ratings(noise=[0.4 + n_classes / 16] * 5, n_classes=n_classes)
    assert distance(L, y, n_classes) < 1.06 * rounded_mean(L, y)


@pytest.mark.parametrize("n_raters", [5, 40])
def test_unequal_raters_get_much_of_the_bayes_rules_gain(n_raters):
    rng = np.random.default_rng(1)
    noise, leniency = rng.uniform(0.4, 1.5, n_raters), np.linspace(-0.7, 0.7, n_raters)
    L, y = ratings(noise=noise, leniency=leniency, n_rows=3000)
    L[rng.random(L.shape).argsort(axis=1) >= 5] = -1
    best = np.abs(bayes(L, noise, leniency).argmax(axis=1) - y).mean()
    assert distance(L, y) < 0.6 * rounded_mean(L, y) + 0.4 * best


def test_raters_who_say_nothing_or_copy_do_little_harm():
    L, y = ratings()
    rng = np.random.default_rng(1)
    idle = np.c_[rng.integers(5, size=1500), np.full(1500, 4), np.full(1500, -1), L[:, [0, 0, 0]]]
    harm = distance(np.c_[L, idle], y) - distance(L, y)
    assert harm < (rounded_mean(np.c_[L, idle], y) - rounded_mean(L, y)) / 4


@pytest.mark.parametrize("n_rows", [200, 2000])
def test_nothing_is_lost_where_errors_ignore_the_order(n_rows):
    rng = np.random.default_rng(n_rows)
    y, tables = rng.integers(5, size=n_rows), (np.eye(5) + rng.dirichlet([0.3] * 5, (5, 5))) / 2
    L = (rng.random((n_rows, 5, 1)) > tables.cumsum(axis=2)[:, y].swapaxes(0, 1)).sum(axis=2)
    assert distance(L, y) < distance(L, y, ordinal=False) + 0.005


def test_raters_who_err_together_are_not_believed_outright():
    L, y = ratings(noise=[0.5] * 5, shared=0.7)
    probs = fitted(L).predict_proba(L)
    assert abs(probs.max(axis=1).mean() - np.mean(probs.argmax(axis=1) == y)) < 0.15


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("leniency", [-1, 0.6, 1])
def test_25_labels_set_right_a_panel_that_is_off(seed, leniency):
    L, y = ratings(seed, noise=[0.6] * 5, leniency=leniency)
    best = np.abs(bayes(L, [0.6] * 5, [leniency] * 5).argmax(axis=1) - y).mean()
    assert distance(L, y) > 0.4
    assert distance(L, y, Y_train=on(range(25), y)) < best + (distance(L, y) - best) / 3


def test_labels_that_no_rating_equals_are_not_taken_for_misaligned():
    L, y = ratings(noise=[0.5] * 5, leniency=2, n_classes=11)
    assert distance(L, y, 11, Y_train=on(range(150), y)) < 0.35


@pytest.mark.parametrize("seed", range(3))
def test_labels_of_other_rows_are_refused(seed):
    L, y = ratings(seed)
    with pytest.raises(ValueError, match="misaligned.*picked="):
        fitted(L, Y_train=on(range(25), y[::-1]))


@pytest.mark.parametrize("miss", [1, 2, 4])
@pytest.mark.parametrize("seed", range(3))
def test_one_gold_rating_moves_few_predictions(seed, miss):
    L, _ = ratings(seed, noise=[0.6] * 5)
    before = fitted(L).predict(L)
    gold = on(np.flatnonzero((L == 0).all(axis=1))[:1], before + miss)
    assert np.mean(fitted(L, Y_train=gold, picked="random").predict(L) != before) < 0.15


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("centres", [(1, 3), (0.5, 2, 3.5)])
def test_teams_on_different_batches_keep_their_unanimous_ratings(centres, seed):
    rng, team = np.random.default_rng(seed), np.arange(1800) % len(centres)
    y = np.clip(np.rint(rng.normal(np.take(centres, team), 0.8)), 0, 4).astype(int)
    said = np.clip(np.rint(y[:, None] + rng.normal(0, 0.6, (1800, 3))), 0, 4).astype(int)
    L = np.where(
        team[:, None] == np.arange(len(centres)).repeat(3), np.tile(said, len(centres)), -1
    )
    unanimous = np.ptp(said, axis=1) == 0
    assert_array_equal(fitted(L).predict(L)[unanimous], said[unanimous, 0])
    assert distance(L, y) < rounded_mean(L, y) + 0.03


@pytest.mark.parametrize("n_raters", [3, 5])
@pytest.mark.parametrize(("n_classes", "factor"), [(101, 0.1), (11, 0.4)])
def test_a_judge_on_a_smaller_scale_is_rescaled(n_classes, factor, n_raters):
    L, y = ratings(noise=[n_classes / 10] * n_raters, n_classes=n_classes)
    L[:, 0] = np.rint(L[:, 0] * factor)
    assert distance(L, y, n_classes) < rounded_mean(L[:, 1:], y)


def test_a_very_fine_scale_is_refused():
    with pytest.raises(ValueError, match="up to 201 steps"):
        fitted(ratings(n_classes=1000)[0], 1000)


def test_a_class_balance_sets_lenient_raters_right():
    L, y = ratings(noise=[0.6] * 5, leniency=1)
    probs = fitted(L, class_balance=[0.2] * 5).predict_proba(L)
    assert_allclose(probs.mean(axis=0), 0.2, atol=0.05)  # It is a prior.
    assert distance(L, y, class_balance=[0.2] * 5) < 0.25


@pytest.mark.parametrize("shared", [0, 0.6])
@pytest.mark.parametrize("picked", ["at random", "one class", "mistakes"])
def test_labels_do_no_harm_however_they_were_picked(picked, shared):
    L, y = ratings(shared=shared)
    wrong = fitted(L).predict(L) != y
    rows = np.flatnonzero({"at random": y >= 0, "one class": y == 1, "mistakes": wrong}[picked])
    assert distance(L, y, Y_train=on(rows[:50], y)) < distance(L, y) + 0.025


@pytest.mark.parametrize("flatness", [0.2, 0.6, 1.3])
def test_probabilities_do_as_well_as_their_likeliest_ratings(flatness):
    rng = np.random.default_rng(0)
    y = rng.integers(5, size=1000)
    scores = y[:, None, None] + rng.normal(0, 0.7, (1000, 4, 1))
    soft = softmax(-((np.arange(5) - scores) ** 2) / (2 * flatness**2), axis=2)
    assert distance(soft, y) < rounded_mean(soft.argmax(axis=2), y)


def test_rules_and_features_add_to_the_raters():
    L, y = ratings(noise=[0.8] * 3)
    rng, names = np.random.default_rng(1), np.arange(10) % 5
    rules = np.where(rng.random((1500, 10)) < 0.3 * 0.2 ** np.abs(y[:, None] - names), names, -1)
    features = y[:, None] * rng.normal(size=10) / 2 + rng.normal(size=(1500, 10))
    assert distance(np.c_[L, rules], y) < 0.9 * distance(L, y)
    assert distance(Sources(L, features=features), y) < 0.9 * distance(L, y)


def test_reversing_the_scale_and_shuffling_only_reverses_and_shuffles():
    L, y = ratings(n_rows=400, noise=[0.5, 0.7, 0.9, 1.1], leniency=[0, 0.4, -0.3, 0], shared=0.3)
    rows, gold = np.random.default_rng(0).permutation(400), on(range(40), y)
    mirrored = 4 - L[rows, ::-1]
    probs = fitted(mirrored, Y_train=np.where(gold < 0, -1, 4 - gold)[rows]).predict_proba(mirrored)
    assert_allclose(probs[:, ::-1], fitted(L, Y_train=gold).predict_proba(L)[rows], atol=0.01)


def test_stars_words_and_long_tables_give_the_same():
    L = ratings(n_rows=200)[0]
    expected = fitted(L).predict(L)
    assert_array_equal(AMCLLabelModel(ordinal=True).fit(L + 1).predict(L + 1), expected + 1)
    table = pd.DataFrame(np.array(WORDS)[L]).stack().rename_axis(["item", "source"])
    long = Sources.from_long(table.reset_index(name="vote"))
    words = AMCLLabelModel(classes=WORDS, ordinal=True).fit(long).predict(long)
    assert words.tolist() == [WORDS[at] for at in expected]


@pytest.mark.parametrize("seed", range(40))
def test_any_small_input_gives_probabilities(seed):
    rng = np.random.default_rng(seed)
    n_rows, n_sources, n_classes = rng.integers([1, 1, 2], [25, 6, 8])
    chances = rng.dirichlet(np.full(n_classes + 1, 0.3))
    L = rng.choice(n_classes + 1, (n_rows, n_sources), p=chances) - 1
    L = rng.dirichlet(np.full(n_classes, 0.2), L.shape) if seed % 4 == 0 else L
    gold = on(range(seed % 3), rng.integers(n_classes, size=n_rows))
    probs = fitted(L, int(n_classes), Y_train=gold, picked="random").predict_proba(L)
    assert_allclose(probs.sum(axis=1), 1)


def test_a_rating_of_minus_one_beside_empty_cells_needs_the_classes():
    L = pd.DataFrame([[-1, 0, np.nan], [1, 1, 0], [-1, -1, 0]])
    with pytest.raises(ValueError, match="-1 may be the lowest one"):
        AMCLLabelModel(ordinal=True).fit(L)
    assert AMCLLabelModel(classes=[-1, 0, 1], ordinal=True).fit(L).predict(L).iloc[2] == -1
