import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import cohen_kappa_score

from snorkel_amcl import Sources, agreement
from tests.synthetic import make_votes, one_hot


def long_table(votes):
    rows, sources = np.nonzero(votes >= 0)
    return pd.DataFrame({"item": rows, "source": sources, "vote": votes[rows, sources]})


@pytest.mark.parametrize("ordinal", [False, True])
@pytest.mark.parametrize(("n_sources", "coverage"), [(2, 1), (5, 0.5), (40, 0.06)])
def test_alpha_is_that_of_the_krippendorff_package(n_sources, coverage, ordinal):
    oracle = pytest.importorskip("krippendorff").alpha
    L = make_votes(300, n_sources, 4, coverage, seed=n_sources)[0]
    report, level = agreement(L, ordinal=ordinal), "ordinal" if ordinal else "nominal"
    table = np.where(L < 0, np.nan, L).T
    assert report.alpha == pytest.approx(oracle(table, level_of_measurement=level))
    by_class = [oracle(table * 0 + (table == c), level_of_measurement="nominal") for c in range(4)]
    assert_allclose(report.by_class["alpha"], by_class)
    assert report.n_rows == np.sum((L >= 0).sum(axis=1) > 1)


def test_two_raters_by_hand():
    # 8 votes, 4 of each class, and 4 of the 8 ordered pairs differ. The last row has no pair.
    report = agreement([[0, 0], [0, 1], [1, 1], [1, 0], [0, -1]])
    assert report.alpha == pytest.approx(1 - (4 / 8) / (32 / 56))
    assert "alpha (nominal) is 0.125, on 4 rows" in repr(report)


@pytest.mark.parametrize("weights", [None, "quadratic"])
@pytest.mark.parametrize(("n_sources", "coverage"), [(4, 0.7), (12, 0.15)])
def test_kappa_is_that_of_scikit_learn(n_sources, coverage, weights):
    L = make_votes(900, n_sources, 4, coverage)[0]
    report, settings = agreement(L, ordinal=bool(weights)), {"weights": weights, "labels": range(4)}
    assert len(report.pairs) == n_sources * (n_sources - 1) / 2
    for pair in report.pairs.iloc[::5].itertuples():
        both = L[:, [pair.source, pair.other]]
        one, other = both[(both >= 0).all(axis=1)].T
        assert (pair.rows, pair.agreement) == pytest.approx((len(one), np.mean(one == other)))
        assert pair.kappa == pytest.approx(cohen_kappa_score(one, other, **settings))
    rows, others = np.nonzero((L[:, 1:] >= 0) & (L[:, :1] >= 0))
    met = L[rows, 0], L[rows, others + 1]
    pooled = cohen_kappa_score(*met, sample_weight=1 / np.bincount(rows)[rows], **settings)
    assert report.by_source["kappa"][0] == pytest.approx(pooled)


def test_every_form_of_votes_gives_the_same():
    L = make_votes()[0]
    words = pd.DataFrame(np.array(["a", "b", "c", None])[L], columns=list("vwxyz"))
    forms = [words, Sources.from_long(long_table(L)), 0.5 * one_hot(L, 3) + 0.5 / 3]
    for form in [*forms, Sources(votes=L, features=np.eye(len(L)))]:
        report = agreement(form)
        assert report.alpha == pytest.approx(agreement(L).alpha)
        assert_allclose(sorted(report.pairs["kappa"]), sorted(agreement(L).pairs["kappa"]))
    assert list(agreement(words).by_class.index) == ["a", "b", "c"]
    assert tuple(agreement(words).pairs.iloc[0, :2]) == ("v", "w")


def test_ratings_follow_their_stated_order():
    L = make_votes(n_classes=3)[0]
    words = np.array(["low", "mid", "high", None])[L]
    expected = agreement(L, ordinal=True).alpha
    assert agreement(words, ["low", "mid", "high"], ordinal=True).alpha == pytest.approx(expected)
    assert agreement(np.where(L < 0, -1, L + 1), ordinal=True).alpha == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("L", [[[1, 1], [1, 1]], [[0, -1], [-1, 1]], [[0], [1]], [[-1, -1]]])
@pytest.mark.parametrize("ordinal", [False, True])
def test_where_nothing_varies_or_nobody_meets_it_is_nan(L, ordinal):
    report = agreement(L, [0, 1], ordinal=ordinal)
    assert np.isnan([report.alpha, *report.by_source["kappa"], *report.pairs["kappa"]]).all()


def test_a_screening_item_that_all_workers_share_takes_little_memory():
    workers = np.arange(20_000)
    items = np.concatenate([0 * workers, 1 + workers // 2])
    table = pd.DataFrame({"item": items, "source": np.tile(workers, 2), "vote": items % 3})
    L = Sources.from_long(table)
    tracemalloc.start()
    report, peak = agreement(L), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    assert report.alpha == pytest.approx(1)
    assert_array_equal(report.by_source["rows"], 2)
    assert len(report.pairs) == 200 * 199 / 2


def test_sources_that_name_no_class_are_refused():
    with pytest.raises(ValueError, match="'exclusion'.*drop"):
        agreement(Sources(votes=[[0, 1]], excluded=[[1]]))
