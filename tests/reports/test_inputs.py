"""The reports on features, new workers and Polars."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from benchmarks.reports import accuracy, first
from snorkel_amcl import Sources, agreement
from tests.synthetic import fitted, make_votes


@pytest.fixture(scope="module")
def featured():
    votes, gold = make_votes(600, 3, 2, 0.4)
    X = np.random.default_rng(0).normal(size=(600, 8)) + gold[:, None]
    L = Sources(votes=pd.DataFrame(votes, columns=["a", "b", "features"]), features=X)
    return fitted(L, 2), L, votes, X, gold


def test_features_are_one_share(featured):
    model, L, _, X, _ = featured
    assert list(model.explain(L).columns.unique("source"))[2:] == [
        "features",
        "(features)",
        "baseline",
    ]
    for rows in (L, Sources(features=X)):
        shares = np.asarray(model.explain(rows)).reshape(600, 5, 2)
        assert_allclose(softmax(shares.sum(axis=1), axis=1), model.predict_proba(rows), atol=1e-6)
        assert shares[:, 3].std() > 0.1
    assert not np.delete(shares, 3, axis=1).any()


def test_the_other_reports_heed_the_features(featured):
    model, L, votes, X, gold = featured
    table, labels = model.summary(L), model.predict(L)
    said = np.take_along_axis(model.predict_proba(L).to_numpy(), votes, axis=1)
    assert_allclose(table.accuracy, said.mean(axis=0, where=votes >= 0), atol=1e-6)
    without = Sources(votes=np.where([True, False, False], -1, votes), features=X)
    assert table.influence["a"] == pytest.approx(np.mean(model.predict(without) != labels))
    assert set(model.disputed_labels(L, gold, None).position) == set(np.flatnonzero(labels != gold))
    assert model.ablate(L).error_change.max() < fitted(votes).ablate(votes).error_change.max()
    with pytest.raises(ValueError, match="only features"):
        model.summary(Sources(features=X))


def test_suggestions_spread_over_the_features():
    rng, cluster = np.random.default_rng(0), np.arange(900) % 6
    X = 6 * np.eye(6)[cluster] + 0.3 * rng.normal(size=(900, 6))
    L = Sources(votes=np.tile([0, 1], (900, 1)), features=X)
    model = fitted(L, 2)
    assert len(set(cluster[model.suggest_rows(L, 6)])) == 6
    Y = np.where((cluster < 3) & (np.arange(900) < 120), np.arange(900) // 6 % 2, -1)
    assert set(cluster[model.suggest_rows(L, 3, Y)]) == {3, 4, 5}


def test_a_new_worker_is_reported_on():
    votes, gold = make_votes(300, 5, 3, 1)
    rows, workers = np.indices(votes.shape).reshape(2, -1)
    lines = pd.DataFrame({"item": rows, "source": np.array(list("abcde"))[workers]})
    lines["vote"] = votes.ravel()
    model, L = (
        fitted(Sources.from_long(lines[workers < 4]), 3),
        Sources.from_long(lines[workers > 0]),
    )
    table = model.summary(L, gold)
    assert table.accuracy["e"] == pytest.approx(accuracy(votes, gold)[4], abs=0.02)
    assert table.flag["a"] == "dead"
    assert model.explain(L)["e"].to_numpy().any()
    assert sorted(model.ablate(L).index) == list("bcde")


def test_repeated_answers_are_explained_as_their_shares():
    rng = np.random.default_rng(0)
    lines = pd.DataFrame(
        rng.integers([30, 4, 3], size=(300, 3)), columns=["item", "source", "vote"]
    )
    L = Sources.from_long(lines, repeats="share")
    model = fitted(L, 3)
    logits = model.explain(L).to_numpy().reshape(30, 5, 3).sum(axis=1)
    assert_allclose(softmax(logits, axis=1), model.predict_proba(L), atol=1e-9)


def test_polars_gives_polars():
    pl = pytest.importorskip("polars")
    votes, gold = make_votes()
    frame = pd.DataFrame(votes, columns=list("abcde")).assign(twin=votes[:, 0])
    L, Y = pl.DataFrame(frame.to_dict("list")), first(gold, 50)
    model = fitted(L, 3)
    reports = {
        "accuracy": lambda rows: model.summary(rows, Y),
        "error_change": lambda rows: model.ablate(rows, Y),
        "position": lambda rows: model.disputed_labels(rows, Y),
        "kappa": lambda rows: agreement(rows).pairs,
        "alpha": lambda rows: agreement(rows).by_class,
    }
    for column, report in reports.items():
        assert isinstance(table := report(L), pl.DataFrame)
        assert_array_equal(table[column], report(frame)[column])
    assert model.summary(L).filter(source="twin")["near_copies"].to_list() == [["a"]]
    assert_array_equal(model.explain(L)["b: 2"], model.explain(frame)["b", 2])
