"""A true `class_balance`, or a true `Y_dev` without votes, helps or does no harm."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.panels import rules, voters
from tests.estimate.simulate import draw
from tests.synthetic import fitted

PANELS = {
    "even voters": ([0.5, 0.5], voters(2, [0.8, 0.6, 0.4], 0.7), {}),
    "rare class": ([0.95, 0.05], voters(2, [0.8, 0.6, 0.4]), {}),
    "sure voters": ([0.9, 0.1], voters(2, [0.95] * 7), {}),
    "copied voter": ([0.85, 0.15], voters(2, [0.6] * 5), {"copies": 4, "slips": 0.3}),
    "crowd": ([0.6, 0.3, 0.1], voters(3, np.linspace(0.2, 0.9, 30), 0.15), {}),
    "positive rules": ([0.9, 0.1], rules(2, 1, [0.5] * 3, 0.04), {}),
    "rare class, rules": ([0.97, 0.03], rules(2, [0, 0, 1, 1], 0.4, [0.2, 0.2, 0.01, 0.01]), {}),
    "keywords": (
        [0.6, 0.3, 0.1],
        rules(3, np.arange(12) % 3, np.linspace(0.05, 0.4, 12), 0.05),
        {},
    ),
}


@pytest.mark.parametrize("name", PANELS)
@pytest.mark.parametrize("n_rows", [200, 4000])
def test_true_shares_do_no_harm(name, n_rows):
    shares, tables, copies = PANELS[name]
    costs = []
    for seed in range(5):
        panel = draw(shares, tables, n_rows, seed, **copies)
        sample = np.random.default_rng(seed + 100).choice(len(shares), 100, p=shares)
        told = [panel.ours(class_balance=shares), panel.ours(Y_dev=sample)]
        costs.append(np.subtract(told, panel.ours()))
    assert (np.mean(costs, axis=0) < (0.5 if n_rows > 1000 else 1)).all()


@pytest.mark.parametrize("name", ["rare class", "positive rules", "rare class, rules", "keywords"])
def test_a_rare_class_is_calibrated_under_its_balance(name):
    shares, tables, _ = PANELS[name]
    panel = draw(shares, tables, 10_000)
    rare = panel.probs(class_balance=shares)[:, -1]
    assert rare.mean() == pytest.approx(shares[-1], rel=0.1)
    for rows in (rare < 0.1, (rare >= 0.1) & (rare < 0.6), rare >= 0.6):
        assert rare[rows].mean() == pytest.approx(panel.posterior[rows, -1].mean(), abs=0.15)


def test_positive_rules_keep_their_f1_under_the_true_balance():
    shares, tables, _ = PANELS["positive rules"]
    panel = draw(shares, tables, 4000)
    ours, any_rule = (
        2 * (found & (panel.gold == 1)).sum() / (found.sum() + panel.gold.sum())
        for found in (panel.probs(class_balance=shares)[:, 1] > 0.5, panel.votes.max(axis=1) == 1)
    )
    assert ours > any_rule - 0.05


def test_precise_rules_that_agree_outweigh_a_tiny_share():
    shares = [0.999, 0.001]
    panel = draw(shares, rules(2, 0, [0.2] * 3, 0.15) + rules(2, 1, [0.5] * 3, 2e-4), 100_000)
    model = fitted(panel.votes, class_balance=shares)
    assert model.predict_proba([[-1, -1, -1, 1, 1, 1]])[0, 1] > 0.9


def test_a_row_with_no_vote_gets_the_balance_where_silence_says_nothing():
    panel = draw([0.7, 0.2, 0.1], voters(3, [0.7] * 4, 0.3), 5000)
    model = fitted(panel.votes, 3, class_balance=[0.7, 0.2, 0.1])
    assert_allclose(model.predict_proba([[-1] * 4])[0], [0.7, 0.2, 0.1], atol=0.03)


def test_class_counts_move_the_shares_as_far_as_they_are_worth():
    panel = draw([1 / 3] * 3, voters(3, [0.3, 0.4, 0.5]), 500)
    none = panel.probs().mean(axis=0)
    few, many = (
        panel.probs(Y_dev=np.repeat([0, 1, 2], counts)).mean(axis=0)
        for counts in ([4, 1, 0], [3000, 1500, 500])
    )
    assert none[0] < few[0] < 0.5
    assert few[2] > 0.15
    assert_allclose(many, [0.6, 0.3, 0.1], atol=0.04)
