"""Known labels, ratings, new workers, and what an end model trains on."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

from snorkel_amcl import AMCLLabelModel, Sources, filter_unlabeled, to_training_set
from snorkel_amcl.baselines import BestSource, DawidSkene, MajorityVote
from tests.synthetic import fitted, make_votes

L, GOLD = make_votes()
STARS, TRUE_STARS = (np.where(x < 0, -1, x + 1) for x in make_votes(300, 4, 5))


def test_known_labels_are_kept():
    model, Y = fitted(L, 3), np.where(np.arange(len(L)) % 4, -1, (GOLD + 1) % 3)
    labels, probs = model.predict(L, True, Y=Y)
    assert_array_equal(labels, np.where(Y < 0, model.predict(L), Y))
    assert_array_equal(probs, np.where(Y[:, None] < 0, model.predict_proba(L), np.eye(3)[Y]))
    assert_array_equal(model.predict_proba(L, Y=Y), probs)
    frame, some = pd.DataFrame(L), pd.Series(Y)[Y >= 0][::-1]
    assert_array_equal(model.predict(frame, Y=some), labels)


def test_ratings_get_their_median_and_mean():
    model = AMCLLabelModel(classes=[1, 2, 3, 4, 5], ordinal=True).fit(STARS)
    rows = STARS[(STARS > 0).any(axis=1)]
    probs = model.predict_proba(rows)
    distances = probs @ np.abs(np.arange(5) - np.arange(5)[:, None])
    labels = model.predict(rows, tie_break_policy="random")
    assert_allclose(distances[np.arange(len(rows)), labels - 1], distances.min(axis=1), atol=1e-4)
    assert (labels - 1 != probs.argmax(axis=1)).any()
    assert_allclose(model.predict_expected(rows), probs @ [1, 2, 3, 4, 5])
    assert_allclose(model.predict_expected(STARS, Y=TRUE_STARS), TRUE_STARS)
    with pytest.raises(ValueError, match="ordinal=True"):
        fitted(L, 3).predict_expected(L)


def crowd(*lines):
    return Sources.from_long(pd.DataFrame(lines, columns=["item", "source", "vote"]))


@pytest.mark.parametrize("kind", [AMCLLabelModel, MajorityVote, DawidSkene])
def test_a_new_worker_counts_as_an_average_one(kind, tmp_path):
    votes = pd.DataFrame(L).add_prefix("w")
    model = kind(3).fit(votes)
    if kind is AMCLLabelModel:
        model.save(tmp_path / "model")
        model = kind().load(tmp_path / "model")
    probs = model.predict_proba(crowd(*((name, name, 2) for name in [*votes, "new"])))[2]
    assert probs.iloc[:-1].min() <= probs["new"] <= probs.iloc[:-1].max() and probs["new"] > 0.4
    assert model.score(crowd((0, "new", 1)), pd.Series([1])) == {"accuracy": 1}
    assert model.source_names_ == list(votes)
    with pytest.raises(ValueError, match="new"):
        model.predict(votes.rename(columns={"w0": "new"}))


def test_the_best_source_ignores_a_new_worker():
    model = BestSource(3).fit(pd.DataFrame(L).add_prefix("w"), Y_train=GOLD)
    probs = model.predict_proba(crowd((0, "new", 1), (0, model.source_, 2)))
    assert probs.to_numpy().tolist() == [[0, 0, 1]]


@pytest.mark.parametrize("metric", ["precision", "recall", "f1"])
def test_metrics_of_one_class_point_to_the_report(metric):
    with pytest.raises(ValueError, match="class_report"):
        fitted(L, 3).score(L, GOLD, metrics=["accuracy", metric])


def test_an_array_of_probabilities_remembers_its_classes():
    X, model = np.arange(len(STARS)), AMCLLabelModel(classes=[1, 2, 3, 4, 5]).fit(STARS)
    probs = model.predict_proba(STARS)
    for rows, table in [(X, probs), (X[:9], probs[:9].copy()), filter_unlabeled(X, probs, STARS)]:
        at, labels, weights = to_training_set(rows, table)
        assert_array_equal(weights, np.asarray(probs)[at, labels - 1])
        assert set(labels) == {1, 2, 3, 4, 5}
    assert type(probs[:, ::-1]) is type(probs.sum(axis=1)) is type(probs * 2) is np.ndarray
    assert_array_equal(pickle.loads(pickle.dumps(probs)), probs)
    assert set(to_training_set(X, np.asarray(probs), classes="abcde")[1]) == set("abcde")
    assert type(fitted(L, 3).predict_proba(L)) is np.ndarray


def test_the_training_set_keeps_silent_rows_whose_class_is_known():
    rng = np.random.default_rng(0)
    gold = (rng.random(3000) < 0.4) * 1
    votes = np.where(rng.random((3000, 3)) < np.where(gold, 0.5, 0.02)[:, None], 1, -1)
    X, Y = rng.normal(gold[:, None], size=(3000, 8)), np.where(np.arange(3000) < 100, gold, -1)
    model = AMCLLabelModel(classes=["ham", "spam"]).fit(votes, Y_train=Y)
    rows, labels, weights = model.training_set(sp.csr_array(X), votes, Y)
    end_model = LogisticRegression().fit(rows, labels, sample_weight=weights)
    assert end_model.score(X, model.classes_[gold]) > 0.88
    assert_array_equal(labels[:100], model.classes_[gold[:100]])
    assert_array_equal(weights[:100], 1)


def test_the_training_set_drops_silent_rows_whose_class_is_unknown():
    votes = pd.DataFrame(make_votes(500, 4, 2, 0.3)[0])
    X, silent = votes.index.to_series()[::-1], votes.index[(votes < 0).all(axis=1)]
    rows, _, weights = fitted(votes).training_set(X, votes, {silent[0]: 1})
    assert set(rows) == set(votes.index) - set(silent[1:])
    assert weights.sum() == pytest.approx(rows.nunique())
    informed = fitted(votes, Y_train=make_votes(500, 4, 2, 0.3)[1])
    assert set(informed.training_set(X, votes)[0]) == set(votes.index) - set(silent)
    with_features = Sources(votes, features=np.random.default_rng(0).normal(size=(500, 2)))
    assert set(fitted(with_features).training_set(X, with_features)[0]) == set(votes.index)


def test_an_array_is_not_paired_with_items_that_are_out_of_order():
    votes = crowd((1, "a", 1), (0, "a", 0))
    with pytest.raises(ValueError, match="indexed by item"):
        fitted(votes).training_set(np.eye(2), votes)
    assert fitted(votes).training_set(pd.Series(["x", "y"]), votes, min_weight=0.5)[0].tolist() == [
        "y",
        "x",
    ]


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_polars_and_arrow(library):
    module = pytest.importorskip(library)
    table = module.DataFrame if library == "polars" else module.table
    votes = table({f"s{j}": STARS[:, j] for j in range(4)})
    X, model = table({"id": np.arange(300)}), AMCLLabelModel(classes=range(1, 6), ordinal=True)
    probs = model.fit(votes).predict_proba(votes)
    assert type(probs) is type(votes) and type(model.predict_expected(votes)) is type(X["id"])
    for rows, labels, weights in (to_training_set(X, probs), model.training_set(X, votes)):
        assert type(rows) is type(X)
        assert_allclose(weights, model.predict_proba(STARS)[np.asarray(rows["id"]), labels - 1])
    assert len(filter_unlabeled(X, probs, votes)[1]) == (STARS > 0).any(axis=1).sum()
