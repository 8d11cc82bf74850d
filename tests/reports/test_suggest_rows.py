import numpy as np
import pytest
from numpy.testing import assert_array_equal

from benchmarks.suggestions import trial
from tests.synthetic import fitted, make_votes


def test_rows_are_unlabeled_distinct_and_repeatable(case):
    state = np.random.get_state()[1].copy()
    rows = case.model.suggest_rows(case.L, 10, case.labels)
    assert rows.dtype.kind == "i" and len(set(rows)) == 10
    assert (case.labels[rows] == -1).all()
    assert_array_equal(rows, case.model.suggest_rows(case.L, 10, case.labels))
    assert_array_equal(state, np.random.get_state()[1])


def test_a_batch_holds_close_calls_that_differ():
    L = make_votes(5000, 6)[0]
    model = fitted(L, 3)
    rows = model.suggest_rows(L, 20)
    lead = np.diff(np.sort(model.predict_proba(L))[:, -2:])
    assert lead[rows].mean() < 0.7 * lead.mean()
    assert len(np.unique(L[rows], axis=0)) >= 18


def test_a_pattern_that_has_many_labels_gives_way():
    L = np.repeat([[0, 1, -1, -1], [-1, -1, 0, 1]], 200, axis=0)
    model = fitted(L)
    for labeled, other in ((slice(0, 40), 1), (slice(200, 240), 0)):
        Y = np.full(400, -1)
        Y[labeled] = np.arange(40) % 2
        assert (model.suggest_rows(L, 3, Y) // 200 == other).all()


@pytest.mark.parametrize("n", [0, 1, 250, 2000])
def test_any_size_of_batch(n):
    L, gold = make_votes(1500, 9, coverage=0.25)
    Y = np.where(np.arange(1500) < 700, gold, -1)
    rows = fitted(L, 3).suggest_rows(L, n, Y)
    assert len(set(rows)) == len(rows) == min(n, 800)
    assert (rows >= 700).all()


def test_rows_with_no_vote_do_not_take_over():
    L = make_votes(2000, 5, 2, coverage=0.1)[0]  # Three rows in five are silent.
    assert (L[fitted(L).suggest_rows(L, 20)] < 0).all(axis=1).sum() <= 6


def test_nothing_to_suggest_and_bad_arguments():
    L, gold = make_votes()
    model = fitted(L, 3)
    assert not len(model.suggest_rows(L, 5, gold))
    assert not len(model.suggest_rows(L[:0], 5))
    assert sorted(model.suggest_rows(np.full((3, 5), -1), 5)) == [0, 1, 2]
    for n in (-1, 2.5, True, None):
        with pytest.raises(ValueError, match="whole number"):
            model.suggest_rows(L, n)


def test_suggested_labels_beat_as_many_random_ones(real_set):
    sets = map(real_set, ("youtube", "crowd_web", "trec", "sms"))
    trials = [trial(L, gold, seed) for L, gold in sets for seed in range(3)]
    assert np.mean([each["40 suggested"] - each["40 random"] for each in trials]) < -0.5
