"""`win_rates` as a user calls it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from benchmarks.guarantees import width
from benchmarks.validity import missed, noisy_votes, true_win_rates
from snorkel_amcl import Sources, plots
from tests.synthetic import fitted

RNG = np.random.default_rng(0)
FIRST = RNG.integers(3, size=900)
SECOND = (FIRST + RNG.integers(1, 3, 900)) % 3
GOLD = np.where(RNG.random(900) < 0.1, 2, RNG.logistic(size=900) > 1.2 * (FIRST - SECOND))
L = noisy_votes(RNG, GOLD, 3, [0.9, 0.85, 0.8])
Y = np.where(np.arange(900) < 90, GOLD, -1)
TRUTH = true_win_rates(FIRST, SECOND, GOLD)


@pytest.fixture(scope="module")
def rates():
    return fitted(L, 3, Y_train=Y).win_rates(L, FIRST, SECOND, Y=Y)


def test_the_intervals_are_narrower_than_from_the_labels_alone(rates):
    assert list(rates.index) == [2, 1, 0]
    assert_allclose(rates.estimate, TRUTH[::-1], atol=0.05)
    alone = width(TRUTH[::-1] * rates.n_labels, rates.n_labels)
    assert (rates.upper - rates.lower < 0.8 * alone).all()
    assert list(rates.best_rank) == list(rates.worst_rank) == [1, 2, 3]


def test_few_labels_leave_the_ranks_open():
    found = fitted(L, 3).win_rates(L, FIRST, SECOND, Y=np.where(np.arange(900) < 2, GOLD, -1))
    assert (set(found.best_rank), set(found.worst_rank)) == ({1}, {3})


def test_people_overrule_judges_who_favour_a_system():
    biased = np.where((FIRST == 0)[:, None], 0, np.where((SECOND == 0)[:, None], 1, L))
    found = fitted(biased, 3).win_rates(biased, FIRST, SECOND, Y=Y, delta=0.01).sort_index()
    assert not missed(TRUTH, found.lower, found.upper).any()
    assert found.upper[0] < 0.5


def test_names_and_which_answer_comes_first_do_not_matter():
    names, mirror = np.array(["small", "medium", "large"]), np.array([1, 0, 2, -1])
    pairs, mirrored = Sources.from_pairs(L), Sources.from_pairs(mirror[L])
    model = fitted(pairs)
    typed = pd.Series(names[SECOND]).str.upper() + " "
    assert_frame_equal(
        model.win_rates(pairs, names[FIRST], typed, Y=Y),
        model.win_rates(mirrored, names[SECOND], names[FIRST], Y=mirror[Y]),
    )


def test_it_holds_on_real_pairs(data_dir):
    data = np.load(data_dir.parent / "tasks" / "pairs" / "pandalm.npz")
    votes, gold, first, second = (data[name].astype(int) for name in ("L", "y", "first", "second"))
    model, truth, misses = fitted(votes, 3), true_win_rates(first, second, gold), []
    for seed in range(10):
        known = np.where(np.random.default_rng(seed).permutation(len(gold)) < 50, gold, -1)
        found = model.win_rates(votes, first, second, Y=known).sort_index()
        misses.append(missed(truth, found.lower, found.upper))
    assert np.mean(misses) <= 0.1


def test_the_plot_names_the_ranks(rates):
    ax = pytest.importorskip("matplotlib.figure").Figure().subplots()
    shown = plots.plot_win_rates(rates.set_axis(["$a$", "b", "c"]), ax).get_yticklabels()
    assert [name.get_text() for name in shown] == [r"\$a\$ (rank 1)", "b (rank 2)", "c (rank 3)"]


@pytest.mark.parametrize(
    ("second", "message"),
    [(FIRST, "meets itself"), (SECOND[1:], "899 rows"), ([None, *SECOND[1:]], "second is empty")],
)
def test_bad_systems_are_named(second, message):
    with pytest.raises(ValueError, match=message):
        fitted(L, 3).win_rates(L, FIRST, second, Y=Y)
