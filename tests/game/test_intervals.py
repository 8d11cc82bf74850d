"""Each way of making intervals, against the statistics worked out by hand."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import hypergeom

from snorkel_amcl import Sources, WidenedIntervalsWarning
from snorkel_amcl._game.intervals.sampled import binomial_bounds
from tests.synthetic import fitted, make_votes, one_hot

L, GOLD = make_votes(500, 3, 3)
SOFT = 0.7 * one_hot(L, 3) + 0.3 * np.random.default_rng(0).dirichlet(np.ones(3), size=L.shape)


def with_labels(votes, gold=GOLD, **settings):
    return fitted(
        votes[100:], 3, {"reference": None, **settings}, L_dev=votes[:100], Y_dev=gold[:100]
    )


def cell_statistics(soft, gold):
    return np.einsum("rso,rc->soc", np.nan_to_num(soft), np.eye(3)[gold]).ravel() / len(gold)


def brier_risks(soft, gold, prior):
    opinions = np.where(np.isnan(soft), prior, soft)
    return ((opinions - np.eye(3)[gold][:, None]) ** 2).sum(axis=2).mean(axis=0)


def of_sources(model):
    return model.get_intervals().dropna(subset="output")


@pytest.mark.parametrize("votes, soft", [(L, one_hot(L, 3)), (SOFT, SOFT)])
def test_hoeffding_intervals_are_lemmas_9_and_1(votes, soft):
    spread = (100 + 400) / (2 * 100 * 400)
    cells, seen = (
        of_sources(with_labels(votes, intervals="hoeffding")),
        cell_statistics(soft[:100], GOLD[:100]),
    )
    gamma = np.sqrt(spread * np.log(2 * 3 * 27 / 0.1))
    assert_allclose(cells[["lower", "upper"]].T, [np.maximum(seen - gamma, 0), seen + gamma])

    risks = with_labels(
        votes, intervals="hoeffding", constraints="risk", predictor="convex", delta=0.2
    )
    seen = brier_risks(soft[:100], GOLD[:100], np.bincount(GOLD[:100]) / 100)
    gamma = 2 * np.sqrt(spread * np.log(2 * 3 / 0.2))
    assert_allclose(risks.get_intervals().upper, seen + gamma)


@pytest.mark.parametrize("pool, drawn", [(12, 10), (60, 20), (400, 30)])
def test_binomial_bounds_hold_without_replacement(pool, drawn):
    seen = np.arange(drawn + 1.0)
    lower, upper = binomial_bounds(seen, drawn, pool - drawn, True, 0.05)
    for total in range(pool + 1):
        chance = hypergeom.pmf(seen, pool, total, drawn)
        assert chance @ (total - seen < lower - 1e-9) <= 0.05
        assert chance @ (total - seen > upper + 1e-9) <= 0.05


@pytest.mark.parametrize("votes, soft", [(L, one_hot(L, 3)), (SOFT, SOFT)])
def test_exact_intervals_hold_the_truth_and_are_narrower(votes, soft):
    held = []
    for seed in range(20):
        order = np.random.default_rng(seed).permutation(500)
        exact = of_sources(with_labels(votes[order], GOLD[order], intervals="exact"))
        truth = cell_statistics(soft[order[100:]], GOLD[order[100:]])
        held.append(((exact.lower <= truth + 1e-12) & (truth <= exact.upper + 1e-12)).all())
    assert np.mean(held) >= 0.9
    hoeffding = of_sources(with_labels(votes, intervals="hoeffding"))
    assert (exact.upper - exact.lower).mean() < (hoeffding.upper - hoeffding.lower).mean()


def test_with_every_row_labeled_the_same_rows_stand_for_the_unlabeled():
    whole = fitted(L, 3, {"intervals": "exact", "reference": None}, Y_train=GOLD)
    twice = fitted(L, 3, {"intervals": "exact", "reference": None}, L_dev=L, Y_dev=GOLD)
    assert_allclose(whole.predict_proba(L), twice.predict_proba(L), atol=1e-6)


def test_exact_risk_intervals_hold_the_truth():
    found = with_labels(SOFT, intervals="exact", constraints="risk").get_intervals()
    truth = brier_risks(SOFT[100:], GOLD[100:], np.bincount(GOLD[:100]) / 100)
    assert ((found.lower < truth) & (truth < found.upper)).all()


def test_every_output_and_class_has_an_estimated_interval():
    votes = np.where(L == 2, -1, L)
    found = of_sources(fitted(votes, 3))
    assert len(found) == 27 and (found.lower <= found.upper).all()
    assert found.query("output == 2").upper.max() == 0


def test_estimated_intervals_hold_the_estimate_and_mostly_the_truth_and_narrow_with_labels():
    votes, gold = make_votes(1500, 3, 3, accuracy=[0.5, 0.6, 0.9])
    votes = votes[:, [0, 0, 0, 1, 2]]  # Copies, so that the votes alone leave real doubt.
    truth, widths = cell_statistics(one_hot(votes, 3), gold), []
    for count in (0, 100, 1000):
        model = fitted(
            votes,
            3,
            {"intervals": "estimated"},
            Y_train=np.where(np.arange(1500) < count, gold, -1),
        )
        found = of_sources(model)
        own = np.einsum("rso,rc->soc", np.nan_to_num(one_hot(votes, 3)), model.predict_proba(votes))
        assert ((found.lower <= own.ravel() / 1500) & (own.ravel() / 1500 <= found.upper)).all()
        assert not count or ((found.lower <= truth) & (truth <= found.upper)).mean() > 0.85
        widths.append((found.upper - found.lower).mean())
    assert widths[0] > widths[1] > widths[2]


def test_an_empty_feasible_set_is_widened_by_the_least_amount():
    votes = np.zeros((10, 1), int)  # Its two cells sum to 1, so 0.7 + 0.7 is 0.2 too much for each.
    stated = pd.DataFrame({"source": 0, "output": 0, "class": [0, 1], "lower": 0.7, "upper": 0.9})
    for settings in ({}, {"solver": "lp"}, {"predictor": "convex"}):
        with pytest.warns(WidenedIntervalsWarning, match="by 0.2,"):
            model = fitted(votes, 2, {"intervals": stated, **settings})
        assert_allclose(model.get_intervals().lower, 0.5, atol=1e-5)


def test_widening_spares_the_class_balance():
    with pytest.warns(WidenedIntervalsWarning):
        model = fitted(
            L,
            3,
            {"intervals": 0, "reference": None},
            L_dev=L[:30],
            Y_dev=GOLD[:30],
            class_balance=[2, 1, 1],
        )
    assert_allclose(model.predict_proba(L).mean(axis=0), [0.5, 0.25, 0.25], atol=1e-3)


@pytest.mark.parametrize("settings", [{}, {"constraints": "risk", "predictor": "convex"}])
def test_shown_intervals_can_be_given_back(settings):
    first = fitted(L, 3, {"tol": 1e-6, **settings})
    second = fitted(L, 3, {"tol": 1e-6, **settings, "intervals": first.get_intervals().copy()})
    assert_allclose(second.predict_proba(L), first.predict_proba(L), atol=5e-3)


def test_a_user_can_state_an_accuracy():
    votes = pd.DataFrame({"good": [0, 1, 0, 1, -1] * 4, "bad": [0, 1, 1, 0, 1] * 4})
    model = fitted(votes, 2, {"intervals": {"Good": 0.8}, "reference": None, "tol": 1e-6})
    assert_allclose(model.predict_proba(votes)[1][:5], [0.2, 0.8, 0.2, 0.8, 0.5], atol=1e-3)
    model = fitted(
        votes, 2, {"intervals": {"good": 0.8, "bad": (0.1, 0.3)}, "reference": None, "tol": 1e-6}
    )
    assert_allclose(model.get_weights(), [0.8, 0.3], atol=1e-3)


@pytest.mark.parametrize(
    "intervals, text",
    [
        ({9: 0.8}, "names no source"),
        ({0: 80}, "not percentages"),
        ({0: (0.9, 0.2)}, "lower <= upper"),
        ({}, "empty"),
        (pd.DataFrame({"source": [0], "output": 7, "class": 0, "lower": 0}), "names no output"),
        (pd.DataFrame({"source": [0], "output": 0, "class": 7, "lower": 0}), "names no class"),
        (pd.DataFrame({"rule": [0]}), "needs source"),
        ("hoeffding", "needs labeled rows"),
    ],
)
def test_bad_intervals(intervals, text):
    with pytest.raises(ValueError, match=text):
        fitted(L, 3, {"intervals": intervals})


def test_an_attribute_without_a_signature_has_cells_but_no_risk():
    sources = Sources(L, attributes=(GOLD == 0)[:, None])
    model = with_labels(sources, predictor="convex", intervals="exact")
    assert model.mixture_[3] == 0 and len(of_sources(model)) == 27 + 6
    with pytest.raises(ValueError, match="Give them signatures"):
        with_labels(sources, constraints="risk")
