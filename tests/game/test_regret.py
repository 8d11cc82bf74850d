"""The game for regret, against the projection of the estimate, written out afresh for cvxpy."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from snorkel_amcl import Sources
from tests.synthetic import fitted, make_votes, one_hot

# Four sources lean the wrong way together, so the estimate sides with them against the good one.
VOTES, GOLD = make_votes(200, 5, 3, 0.9, accuracy=[0.95, 0.9, 0.9, 0.8, 0.8])
VOTES[:, 1:] = np.where(VOTES[:, 1:] < 0, -1, (VOTES[:, 1:] + 1) % 3)
KNOWN = {0: 0.9, 1: (0, 0.2)}
REGRET = {"reference": "estimate", "tol": 1e-5}


def feasible_labelings():
    labeling = cp.Variable((200, 3), nonneg=True)
    good, bad = (
        cp.sum(cp.multiply(np.nan_to_num(one_hot(votes, 3)), labeling)) / (votes >= 0).sum()
        for votes in VOTES.T[:2]
    )
    return labeling, [cp.sum(labeling, axis=1) == 1, good >= 0.9, bad <= 0.2]


def worst(losses):
    labeling, limits = feasible_labelings()
    mean = cp.sum(cp.multiply(labeling, losses)) / 200
    return cp.Problem(cp.Maximize(mean), limits).solve(cp.CLARABEL)


def log_loss(probs, gold):
    return -np.log(probs[np.arange(len(gold)), gold]).mean()


@pytest.mark.parametrize("solver", ["dual", "lp"])
def test_the_solution_is_the_feasible_labeling_nearest_to_the_estimate(request, solver):
    estimate, (labeling, limits) = fitted(VOTES, 3).predict_proba(VOTES), feasible_labelings()
    divergence = -cp.sum(cp.entr(labeling) + cp.multiply(labeling, np.log(estimate))) / 200
    least = cp.Problem(cp.Minimize(divergence), limits).solve(cp.CLARABEL)
    assert least > 1 and np.abs(labeling.value - estimate).sum(axis=1).mean() > 1

    if solver == "lp":
        request.getfixturevalue("no_dual")
    model = fitted(VOTES, 3, {**REGRET, "intervals": KNOWN, "solver": solver})
    probs = model.predict_proba(VOTES)
    assert_allclose(probs, labeling.value, atol=0.01)
    assert model.minimax_value_ == pytest.approx(-least, abs=2e-4)
    assert worst(np.log(estimate / probs)) == pytest.approx(model.minimax_value_, abs=1e-4)
    # The guarantee: the truth is feasible, so its log loss falls by at least the divergence.
    assert log_loss(probs, GOLD) <= log_loss(estimate, GOLD) + model.minimax_value_
    assert np.mean(probs.argmax(axis=1) == GOLD) > 0.8 > 0.3 > np.mean(estimate.argmax(1) == GOLD)


@pytest.mark.parametrize("solver", ["dual", "lp"])
def test_the_convex_predictor_has_the_least_worst_brier_regret(solver):
    def brier(probs):
        return ((probs[:, None] - np.eye(3)) ** 2).sum(axis=2)

    baseline = brier(fitted(VOTES, 3).predict_proba(VOTES))
    settings = {**REGRET, "intervals": KNOWN, "predictor": "convex", "solver": solver}
    model, opinions = fitted(VOTES, 3, settings), np.nan_to_num(one_hot(VOTES, 3), nan=1 / 3)
    value = model.minimax_value_
    assert worst(brier(model.predict_proba(VOTES)) - baseline) == pytest.approx(value, abs=1e-5)
    assert model.mixture_[0] > 0.6 and value < -0.3
    for source in np.eye(5):
        other = np.einsum("rsc,s->rc", opinions, 0.95 * model.mixture_ + 0.05 * source)
        assert worst(brier(other) - baseline) >= value - 1e-5


@pytest.mark.parametrize(
    "settings",
    [
        {"solver": "lp"},
        {"constraints": "risk"},
        {"intervals": "exact", "reference": "estimate"},
        {"intervals": "hoeffding", "reference": "estimate", "solver": "lp"},
        {"intervals": {4: 0.6}, "reference": "estimate"},
    ],
    ids=str,
)
@pytest.mark.parametrize("balance", [None, [1, 1, 1]])
def test_a_feasible_estimate_is_left_as_it_is(settings, balance):
    votes, gold = make_votes()
    votes[votes[:, 0] == 2, 0] = -1  # An output that the fit never sees.
    given = {"L_dev": votes[:60], "Y_dev": gold[:60], "class_balance": balance}
    model, new = fitted(votes[60:], 3, settings, **given), make_votes(seed=1)[0]
    assert_allclose(
        model.predict_proba(new), fitted(votes[60:], 3, **given).predict_proba(new), atol=1e-6
    )
    assert model.minimax_value_ == pytest.approx(0, abs=1e-9)


def test_soft_votes_keep_their_estimate_under_exact_intervals():
    votes, gold = make_votes()
    soft = 0.7 * one_hot(votes, 3) + 0.3 * np.random.default_rng(0).dirichlet([1] * 3, votes.shape)
    labels = np.where(np.arange(400) < 60, gold, -1)
    exact = fitted(soft, 3, {"intervals": "exact", "reference": "estimate"}, Y_train=labels)
    assert_allclose(
        exact.predict_proba(soft), fitted(soft, 3, Y_train=labels).predict_proba(soft), atol=1e-6
    )


def test_a_sources_accuracy_counts_labeled_rows_under_their_own_labels():
    votes, gold = make_votes()
    known = np.where(np.arange(400) < 150, gold, -1)
    model = fitted(votes, 3, Y_train=known)
    labeling = np.where(known[:, None] < 0, model.predict_proba(votes), np.eye(3)[gold])
    right = np.einsum("rsc,rc->s", np.nan_to_num(one_hot(votes, 3)), labeling)
    assert_allclose(model.get_weights(), right / (votes >= 0).sum(axis=0), atol=1e-8)


@pytest.mark.parametrize("solver", ["auto", "lp"])
def test_by_default_random_labels_correct_an_estimate_that_they_contradict(solver):
    """The classes are even, but the estimate is told that one is rare, and believes it."""
    votes, gold = make_votes(400, 3, 2, 0.6, accuracy=[0.65] * 3)
    given = {"L_dev": votes[:200], "Y_dev": gold[:200], "class_balance": [0.98, 0.02]}
    votes, gold = votes[200:], gold[200:]
    estimate = fitted(votes, 2, {"intervals": "estimated"}, **given).predict_proba(votes)
    model = fitted(votes, 2, {"solver": solver}, **given)
    probs, intervals = model.predict_proba(votes), model.get_intervals()

    labeling, columns = cp.Variable((200, 2), nonneg=True), np.nan_to_num(one_hot(votes, 2))
    columns = np.column_stack([columns.reshape(200, -1), (votes < 0).all(axis=1), np.ones(200)])
    seen = cp.vec(columns.T @ labeling / 200, order="C")
    limits = [
        cp.sum(labeling, axis=1) == 1,
        seen >= intervals.lower.values,
        seen <= intervals.upper.values,
    ]
    divergence = cp.sum(cp.rel_entr(labeling, estimate)) / 200
    least = cp.Problem(cp.Minimize(divergence), limits).solve(cp.CLARABEL)
    assert least > 0.1
    assert model.minimax_value_ == pytest.approx(-least, abs=1e-3)
    assert_allclose(probs, labeling.value, atol=0.03)
    assert log_loss(probs, gold) <= log_loss(estimate, gold) + model.minimax_value_


def test_labels_that_are_not_random_give_no_exact_intervals():
    votes, gold = make_votes()
    known = np.where(np.arange(400) < 90, gold, -1)

    def intervals(picked, **settings):
        return fitted(votes, 3, settings, Y_train=known, picked=picked).get_intervals()

    assert intervals("random").equals(intervals("random", intervals="exact"))
    assert intervals("votes").equals(intervals("votes", intervals="estimated"))
    with pytest.raises(ValueError, match="picked='random'"):
        intervals("mistakes", intervals="exact")

    mixed = intervals(np.where(np.arange(400) < 30, "random", "class"))
    settings = {"intervals": "exact", "reference": None}
    alone = fitted(votes[90:], 3, settings, L_dev=votes[:30], Y_dev=gold[:30]).get_intervals()
    assert_allclose(mixed[["lower", "upper"]], alone[["lower", "upper"]])


def test_heavy_weights_do_not_pass_for_many_labels():
    votes, gold = make_votes()
    given = {"Y_train": np.where(np.arange(400) < 50, gold, -1), "picked": "random"}
    given["sample_weight"] = np.full(400, 1000)
    estimate = fitted(votes, 3, {"intervals": "estimated"}, **given).predict_proba(votes)
    assert_allclose(fitted(votes, 3, **given).predict_proba(votes), estimate)


def test_the_default_intervals_all_hold_as_often_as_promised():
    held = []
    for seed in range(60):
        votes, gold = make_votes(400, 3, 2, seed=seed)
        model = fitted(votes[100:], 2, L_dev=votes[:100], Y_dev=gold[:100], picked="random")
        lines = model.get_intervals().dropna(subset="output")
        outputs = np.nan_to_num(one_hot(votes[100:], 2))
        truth = np.einsum("rso,rc->soc", outputs, np.eye(2)[gold[100:]]).ravel() / 300
        held.append(((lines.lower <= truth + 1e-12) & (truth <= lines.upper + 1e-12)).all())
        assert ((lines.upper - lines.lower) < 0.8 * np.repeat(outputs.mean(axis=0), 2)).all()
    assert np.mean(held) >= 0.9


def test_a_soft_sources_accuracy_is_stated_for_its_probabilities_as_given():
    rng = np.random.default_rng(0)
    soft = 0.8 * one_hot(VOTES, 3) + 0.2 * rng.dirichlet([1] * 3, VOTES.shape)
    estimate = fitted(soft, 3).predict_proba(soft)
    true = np.nanmean(soft[np.arange(200), 0, GOLD])
    assert_allclose(fitted(soft, 3, {"intervals": {0: 0.01}}).predict_proba(soft), estimate)

    model = fitted(soft, 3, {"intervals": {0: true}, "tol": 1e-5})
    assert model.get_weights()[0] == pytest.approx(true, abs=0.02)
    assert model.minimax_value_ < -0.5
    assert (
        log_loss(model.predict_proba(soft), GOLD) <= log_loss(estimate, GOLD) + model.minimax_value_
    )

    again = fitted(soft, 3, {"intervals": model.get_intervals(), "tol": 1e-5})
    assert_allclose(again.predict_proba(soft), model.predict_proba(soft), atol=1e-6)
    with pytest.raises(ValueError, match="rooted"):
        fitted(soft, 3, {"intervals": model.get_intervals(), "reference": None})


def test_a_stated_accuracy_corrects_an_estimate_with_features():
    L = Sources(
        votes=VOTES, features=np.random.default_rng(0).normal(size=(200, 3)) + np.eye(3)[GOLD]
    )
    estimate, model = fitted(L, 3).predict_proba(L), fitted(L, 3, {"intervals": KNOWN, "tol": 1e-5})
    regrets = np.log(estimate / model.predict_proba(L))
    assert worst(regrets) == pytest.approx(model.minimax_value_, abs=1e-4)
    assert model.minimax_value_ < -1
    with pytest.raises(ValueError, match="reference=None cannot use"):
        fitted(L, 3, {"reference": None})


def test_the_worst_loss_covers_silent_rows_that_get_an_uneven_prior():
    model = fitted(
        VOTES[:, :2],
        3,
        {"intervals": KNOWN, "tol": 1e-5, "reference": None},
        Y_dev=[0] * 50 + [1, 2],
    )
    losses = -np.log(model.predict_proba(VOTES[:, :2]))
    assert (VOTES[:, :2] < 0).all(axis=1).any()
    assert worst(losses) == pytest.approx(model.minimax_value_, abs=1e-4)


def test_a_bad_reference():
    with pytest.raises(ValueError, match="'estimate' or None"):
        fitted(VOTES, 3, {"reference": "majority"})
