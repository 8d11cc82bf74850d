"""The label model with features, as users call it."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from snorkel_amcl import AMCLLabelModel, Sources
from snorkel_amcl._data import sampling
from tests.synthetic import fitted


def problem(n_rows=1500, shares=(0.5, 0.5), width=12, seed=0):
    """Four voters who leave a quarter of the rows silent, and a normal cloud for each class."""
    rng, n_classes = np.random.default_rng(seed), len(shares)
    gold = rng.choice(n_classes, n_rows, p=shares)
    wrong = (gold[:, None] + rng.integers(1, n_classes, (n_rows, 4))) % n_classes
    L = np.where(rng.random((n_rows, 4)) < 0.8, gold[:, None], wrong)
    L[rng.random(L.shape) > 0.3] = -1
    return L, 2 * np.eye(n_classes, width)[gold] + rng.normal(size=(n_rows, width)), gold


def probabilities(L, X=None, **arguments):
    sources = Sources(L, features=X)
    return fitted(sources, int(L.max()) + 1, **arguments).predict_proba(sources)


def error(probs, gold):
    """A tie is broken at random."""
    jitter = 1e-9 * np.random.default_rng(0).random(probs.shape)
    return np.mean((probs + jitter).argmax(axis=1) != gold)


def first(gold, count):
    return np.where(np.arange(len(gold)) < count, gold, -1) if count else None


@pytest.mark.parametrize("n_labels", [0, 60, 1000])
@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.93, 0.07), (0.4, 0.3, 0.2, 0.1)])
def test_the_labels_are_near_the_bayes_rules(shares, n_labels):
    (L, X, gold), n_classes = problem(2500, shares), len(shares)
    votes = (L[:, :, None] == np.arange(n_classes)).sum(axis=1)
    bayes = np.log(shares) + 2 * X[:, :n_classes] + votes * np.log(4 * (n_classes - 1))
    # The rule knows the classes' shares, so the model gets those or labels that show them.
    given = {"Y_train": first(gold, n_labels)} if n_labels else {"class_balance": shares}
    ours, slack = probabilities(L, X, **given), 0.025 if n_labels else 0.05
    assert error(ours[1000:], gold[1000:]) < error(bayes[1000:], gold[1000:]) + slack


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.93, 0.07), (0.4, 0.3, 0.2, 0.1)])
def test_features_help_with_nothing_else_known(shares):
    L, X, gold = problem(2500, shares)
    voted = (L >= 0).any(axis=1)
    ours, alone = probabilities(L, X), probabilities(L)
    assert error(ours[voted], gold[voted]) < error(alone[voted], gold[voted]) + 0.015
    assert error(ours[~voted], gold[~voted]) < error(alone[~voted], gold[~voted]) / 2


@pytest.mark.parametrize("n_classes", [5, 10])
def test_weak_features_do_not_overrule_precise_rules(n_classes):
    """Each class has two rules that mostly fire together, so their votes are weighed cautiously."""
    rng, labels = np.random.default_rng(0), np.arange(2 * n_classes) % n_classes
    gold = rng.integers(n_classes, size=4000)
    cue = np.where(rng.random(4000) < 0.9, gold, rng.integers(n_classes, size=4000))
    L = np.where((cue[:, None] == labels) & (rng.random((4000, len(labels))) < 0.6), labels, -1)
    L, gold = L[(L >= 0).any(axis=1)], gold[(L >= 0).any(axis=1)]
    X = np.eye(n_classes, 30)[gold] + rng.normal(size=(len(L), 30))
    with_features, without = probabilities(L, X), probabilities(L)
    assert error(with_features, gold) < error(without, gold) + 0.005


@pytest.mark.parametrize("n_labels", [0, 100])
@pytest.mark.parametrize("n_classes", [2, 12])
def test_noise_changes_nothing(n_classes, n_labels):
    L, _, gold = problem(shares=[1 / n_classes] * n_classes)
    rng, known = np.random.default_rng(3), first(gold, n_labels)
    alone = probabilities(L, Y_train=known)
    for X in (rng.normal(size=(len(L), 300)), np.ones((len(L), 2)), sp.eye_array(len(L))):
        assert_allclose(probabilities(L, X, Y_train=known), alone, atol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("others", [0, 15, 300, "words"])
def test_copies_of_the_votes_do_no_harm(others, n_classes):
    (L, _, gold), rng = problem(4000, [1 / n_classes] * n_classes), np.random.default_rng(3)
    copies = (L[:, :, None] == np.arange(n_classes)).reshape(len(L), -1)
    if others == "words":
        X = sp.csr_array(np.hstack([copies, rng.random((len(L), 2000)) < 0.01]))
    else:
        X = np.hstack([copies, rng.normal(size=(len(L), others))])
    assert error(probabilities(L, X), gold) < error(probabilities(L), gold) + 0.015


@pytest.mark.parametrize("n_labels", [0, 25])
@pytest.mark.parametrize("seed", range(3))
def test_a_cue_that_some_sources_share_is_not_spread(seed, n_labels):
    rng = np.random.default_rng(seed)
    gold, cue = rng.integers(2, size=(2, 3000))
    follows = np.where(rng.random((3000, 6)) < [0.6] * 3 + [0] * 3, cue[:, None], gold[:, None])
    L = np.where(rng.random(follows.shape) < 0.85, follows, 1 - follows)
    L[rng.random(L.shape) < 0.3] = -1
    X, known = rng.normal(size=(3000, 10)) + cue[:, None], first(gold, n_labels)
    with_features, without = (error(probabilities(L, x, Y_train=known), gold) for x in (X, None))
    assert with_features < without + 0.02


def test_units_order_and_storage_do_not_matter():
    L, X, gold = problem(shares=(0.5, 0.3, 0.2), width=40)
    known, order = first(gold, 50), np.random.default_rng(0).permutation(len(L))
    expected = probabilities(L, X, Y_train=known)
    units = X * np.logspace(-20, 20, 40)
    for same in (units, units.astype(np.float32), X + 1e9, sp.csr_array(X), sp.csr_array(X + 1e9)):
        assert np.abs(probabilities(L, same, Y_train=known) - expected).mean() < 0.002
    assert_allclose(probabilities(L[order], X[order], Y_train=known[order]), expected[order])


def test_new_rows_are_labeled_with_or_without_votes():
    L, X, gold = problem(4000, (0.8, 0.2))
    old, new = Sources(L, features=X)[:2000], Sources(L, features=X)[2000:]
    model, seen = (fitted(rows, class_balance=[0.8, 0.2]) for rows in (old, new))
    errors = [error(either.predict_proba(new), gold[2000:]) for either in (model, seen)]
    assert errors[0] < errors[1] + 0.01
    bayes = np.log([0.8, 0.2]) + 2 * X[2000:, :2]
    alone = model.predict_proba(Sources(features=X[2000:]))
    assert error(alone, gold[2000:]) < error(bayes, gold[2000:]) + 0.02


def test_rows_that_no_source_has_seen_are_not_silent():
    """Both rules are for class 1, so silence means class 0. Features alone do not mean that."""
    L, X, gold = problem()
    L = np.where((gold == 1)[:, None] & (np.random.default_rng(1).random((len(L), 2)) < 0.8), 1, -1)
    model = fitted(Sources(L, features=X), 2, Y_train=first(gold, 100))
    assert model.predict_proba(Sources(0 * L - 1, features=X))[:, 1].mean() < 0.35
    assert model.predict_proba(Sources(features=X))[:, 1].mean() == pytest.approx(0.5, abs=0.06)


def test_silent_rows_do_not_take_the_rate_of_lopsided_rules():
    L, X, gold = problem(3000, (0.85, 0.15))
    rng = np.random.default_rng(1)
    fires = rng.random((3000, 4)) < np.where(gold[:, None] == [1, 1, 1, 0], [0.3] * 3 + [0.02], 0)
    silent = ~fires.any(axis=1)
    probs = probabilities(np.where(fires, [1, 1, 1, 0], -1), X)
    assert error(probs[silent], gold[silent]) < 0.2


@pytest.mark.parametrize(("spoiled", "cost"), [("rows", 0.01), ("cells", 0.025), ("skewed", 0.04)])
def test_wild_values_do_not_drown_the_features(spoiled, cost):
    (L, X, gold), rng = problem(), np.random.default_rng(1)
    clean = error(probabilities(L, X), gold)
    if spoiled == "skewed":
        X = np.exp(2 * X)
    else:
        X[slice(5) if spoiled == "rows" else rng.random(X.shape) < 0.01] = -9999
    assert error(probabilities(L, X), gold) < clean + cost
    assert error(probabilities(L), gold) > clean + 0.15


def test_a_wild_value_does_not_decide_its_row_in_a_saved_model(tmp_path):
    L, X, gold = problem()
    X[::20, 5] = -9999  # In a column that says nothing of the class.
    fitted(Sources(L, features=X)).save(tmp_path / "model")
    model, new = AMCLLabelModel().load(tmp_path / "model"), X.copy()
    new[:, 5] = -1e20
    for votes in (L, None):
        assert error(model.predict_proba(Sources(votes, features=new)), gold) < 0.1


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
@pytest.mark.parametrize("wild", [-999, -9999, -1e20])
def test_a_wild_value_in_a_new_row_does_not_overrule_its_votes(wild, form):
    L, X, _ = problem(width=2)
    model = fitted(Sources(L, features=form(X)))
    row = Sources(np.ones((1, 4), int), features=form([[0.0, wild]]))
    assert model.predict_proba(row)[0, 1] > 0.9


def test_a_class_balance_is_met():
    L, X, gold = problem(shares=(0.9, 0.1))
    probs = probabilities(L, X, class_balance=[0.9, 0.1])
    assert probs[:, 1].mean() == pytest.approx(0.1, abs=0.015)
    assert error(probs, gold) < error(probabilities(L, class_balance=[0.9, 0.1]), gold) - 0.02


@pytest.mark.parametrize("picked", ["mistakes", "one class"])
def test_labels_that_are_no_random_sample_do_no_harm(picked):
    L, X, gold = problem()
    before = probabilities(L, X)
    chosen = before.argmax(axis=1) != gold if picked == "mistakes" else gold == 1
    known = np.where(chosen & (chosen.cumsum() <= 50), gold, -1)
    after, rest = probabilities(L, X, Y_train=known), known < 0
    assert error(after[rest], gold[rest]) < error(before[rest], gold[rest]) + 0.01


def test_ratings_gain_from_features_on_a_line():
    rng = np.random.default_rng(0)
    gold = rng.integers(5, size=1500)
    L = np.clip(np.rint(gold[:, None] + 0.8 * rng.normal(size=(1500, 5))), 0, 4).astype(int)
    X = gold[:, None] * rng.normal(size=10) / 2 + rng.normal(size=(1500, 10))
    ordinal = {"settings": {"ordinal": True}}
    with_features, without = (error(probabilities(L, x, **ordinal), gold) for x in (X, None))
    assert with_features < without - 0.01


def test_batches_and_partitions_give_the_same_model(monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 500)
    monkeypatch.setattr(sampling, "_FEATURE_ROWS", 800)
    L, X, _ = problem(2000)
    sources, model = Sources(L, features=X), AMCLLabelModel(2, verbose=False)
    expected = probabilities(L, X)
    for start in range(0, 2000, 700):
        model.partial_fit(sources[start : start + 700])
    assert_allclose(model.predict_proba(sources), expected, atol=1e-5)
    lazy = Sources(da.from_array(L, (700, 4)), features=da.from_array(X, (700, 12)))
    assert_allclose(fitted(lazy, 2).predict_proba(sources), expected, atol=1e-5)


def test_a_saved_model_is_whole_and_holds_no_row(tmp_path):
    sizes = []
    for n_rows in (500, 5000):
        L, X, _ = problem(n_rows)
        frame, path = pd.DataFrame(X).add_prefix("x"), tmp_path / "model"
        model = fitted(Sources(L, features=frame))
        model.save(path)
        sizes.append(path.stat().st_size)
    loaded, shuffled = AMCLLabelModel().load(path), frame.iloc[:, ::-1]
    for votes in (L, None):
        expected = model.predict_proba(Sources(votes, features=frame))
        assert_allclose(loaded.predict_proba(Sources(votes, features=shuffled)), expected)
    assert sizes[1] < 1.1 * sizes[0]


@pytest.mark.parametrize("seed", range(25))
def test_any_small_input_gives_probabilities(seed):
    rng = np.random.default_rng(seed)
    n_rows, width, n_classes = rng.choice([1, 2, 5, 60]), rng.choice([1, 2, 90]), rng.integers(2, 6)
    gold = rng.integers(n_classes, size=n_rows)
    L = np.where(rng.random((n_rows, 3)) < rng.choice([0, 0.5, 1]), gold[:, None], -1)
    X = (gold[:, None] + rng.choice([0, 0.3]) * rng.standard_cauchy((n_rows, width))).round(1)
    X = sp.csr_array(X) if seed % 2 else X
    known = first(gold, rng.choice([0, 1, 40]))
    model = fitted(Sources(L, features=X), int(n_classes), Y_train=known)
    for sources in (Sources(L, features=X), Sources(features=X), Sources(L, features=X)[:0]):
        probs = model.predict_proba(sources)
        assert probs.shape == (len(sources), n_classes)
        assert_allclose(probs.sum(axis=1), 1)


def test_the_certificate_holds():
    L, X, gold = problem(400)
    sources, failures = Sources(L, features=X), 0
    for seed in range(20):
        known = np.where(np.random.default_rng(seed).permutation(400) < 80, gold, -1)
        found = fitted(sources, Y_train=known).certify(sources, Y=known, delta=0.2)
        failures += np.mean((found.labels != gold)[known < 0]) > found.error_bound
        assert found.error_bound < 0.3
    assert failures <= 7  # More happen in 3% of runs at the rate of delta.
