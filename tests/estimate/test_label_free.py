"""The estimate from votes alone, against the models that made the votes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from benchmarks.common import measure
from benchmarks.panels import leaning, rules, voters
from snorkel_amcl import Sources
from snorkel_amcl._tasks.choice import fit_estimate
from tests.estimate.simulate import draw
from tests.synthetic import fitted, make_votes

EVEN = [0.5, 0.5]
seeds = pytest.mark.parametrize("seed", range(3))


@seeds
def test_independent_sources_get_nearly_the_true_posterior(seed):
    panel = draw([0.2, 0.3, 0.5], voters(3, np.linspace(0.2, 0.8, 8), 0.6), 5000, seed)
    assert np.abs(panel.probs() - panel.posterior).mean() < 0.03


@seeds
def test_abstention_that_depends_on_the_class_is_used(seed):
    """The tables are drawn as in Snorkel's simulator."""
    tables = np.random.default_rng(seed).random((10, 2, 3)) + np.eye(2, 3)
    panel = draw(EVEN, list(tables / tables.sum(axis=2, keepdims=True)), 4000, seed)
    assert np.abs(panel.probs() - panel.posterior).mean() < 0.02


@seeds
def test_judges_that_err_together_are_not_certain(seed):
    rng = np.random.default_rng(seed)
    gold = rng.integers(2, size=3000)
    seen = 1.2 * gold[:, None] - 0.6 + 0.7 * rng.normal(size=(3000, 1))
    votes = 1 * (seen + rng.normal(0, 0.55, (3000, 9)) > 0)
    probs = fitted(votes).predict_proba(votes)
    assert probs.max(axis=1).mean() == pytest.approx(
        (probs.argmax(axis=1) == gold).mean(), abs=0.12
    )


@seeds
def test_teams_on_batches_with_opposite_balances_match_majority_vote(seed):
    rng = np.random.default_rng(seed)
    gold = 1 * (rng.random(1000) < np.repeat([0.1, 0.9], 500))
    answers = np.where(rng.random((1000, 3)) < 0.85, gold[:, None], 1 - gold[:, None])
    votes = np.full((1000, 6), -1)
    votes[:500, :3], votes[500:, 3:] = answers[:500], answers[500:]
    majority = ((answers.sum(axis=1) > 1) == gold).mean()
    assert (fitted(votes).predict(votes) == gold).mean() > majority - 0.01


@pytest.mark.parametrize("batch", [1, 5])
def test_workers_who_agree_on_their_few_items_are_not_copies(batch):
    """Each batch of items has five workers of its own, so the majority is the best guess."""
    answers, _ = make_votes(300, 5, 2, 1, accuracy=0.8)
    votes, items = np.full((300, 1500 // batch), -1), np.arange(300)[:, None]
    votes[items, items // batch * 5 + np.arange(5)] = answers
    assert (fitted(votes).predict(votes) == (answers.sum(axis=1) > 2)).mean() > 0.97


@seeds
def test_thousands_of_workers_on_a_few_items(seed):
    rng = np.random.default_rng(seed)
    gold = rng.integers(3, size=30)
    answers = np.where(
        rng.random((30, 3000)) < 0.3, gold[:, None], rng.integers(3, size=(30, 3000))
    )
    votes = np.where(rng.random(answers.shape) < 0.1, answers, -1)
    assert (fitted(votes, 3).predict(votes) == gold).all()


@seeds
@pytest.mark.parametrize("share", [0.02, 0.05, 0.2])
@pytest.mark.parametrize("skills", [[0.8, 0.6, 0.4], [0.7] * 5])
def test_a_rare_class_is_found_and_calibrated(share, skills, seed):
    panel = draw([1 - share, share], voters(2, skills), 10_000, seed)
    probs = panel.probs()
    assert panel.excess(probs) < min(panel.majority() + 0.2, 1.5)
    # The votes overstate the class, and the estimate undoes most of that.
    assert abs(probs[:, 1].mean() - share) < (panel.votes.mean() - share) / 4
    assert np.abs(probs - panel.posterior).mean() < 0.05


@seeds
def test_a_long_tail_of_classes_keeps_its_shares(seed):
    shares = 0.5 ** np.arange(6) / (0.5 ** np.arange(6)).sum()
    panel = draw(shares, voters(6, [0.5, 0.6, 0.7, 0.8]), 5000, seed)
    assert_allclose(panel.probs().mean(axis=0), np.bincount(panel.gold) / 5000, atol=0.01)


@pytest.mark.parametrize("n_rows", [20, 2000])
@pytest.mark.parametrize(("n_good", "n_stuck"), [(2, 1), (4, 3)])
def test_constant_voters_do_not_overrule_good_ones(n_rows, n_good, n_stuck):
    stuck = [leaning(table, 0, 1) for table in voters(2, [0] * n_stuck)]
    tables = voters(2, [0.9] * n_good) + stuck
    assert np.mean([draw(EVEN, tables, n_rows, seed).ours() for seed in range(10)]) < 0.5


@pytest.mark.parametrize("skill", [0.9, 0.98, 1])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_experts_who_agree_are_not_taken_for_copies(skill, n_classes):
    tables, shares = voters(n_classes, [skill] * 3 + [0, 0]), [1 / n_classes] * n_classes
    assert np.mean([draw(shares, tables, 500, seed).ours() for seed in range(16)]) < 0.5


@seeds
def test_one_strong_source_is_followed(seed):
    panel = draw(EVEN, voters(2, [0.95] + [0.35] * 6), seed=seed)
    assert panel.ours() < 1
    assert panel.majority() > 5


@seeds
@pytest.mark.parametrize("slips", [0, 0.05])
def test_copies_that_other_sources_show_up_are_harmless(seed, slips):
    """The paper's Table 1: ten independent sources, and fifteen copies of the first."""
    panel = draw([0.2] * 5, voters(5, [0.5] * 10), 500, seed, copies=15, slips=slips)
    assert panel.ours() < 3
    assert panel.majority() > 25


def test_three_sources_of_which_two_agree_follow_the_majority():
    """The votes cannot tell two copies beside an expert from two experts beside a poor source."""
    panel = draw(EVEN, voters(2, [0.4, 0.9]), copies=1)
    assert (panel.probs().argmax(axis=1) == panel.votes[:, 0]).all()


@seeds
def test_broad_rules_do_not_drown_precise_ones(seed):
    panel = draw(
        [0.7, 0.3], rules(2, 0, [0.8, 0.7, 0.6], 0.5) + rules(2, 1, [0.3] * 3, 0.02), 5000, seed
    )
    assert panel.ours() < panel.majority() / 3


@seeds
def test_a_default_rule_does_not_turn_a_common_class_rare(seed):
    """One rule says 0 unless the keyword for 1 fires."""
    panel = draw(
        [0.98, 0.02], rules(2, [0, 0, 1], [0.4, 0.4, 0.3], [0.25, 0.25, 0.007]), 10_000, seed
    )
    panel.votes = np.column_stack([panel.votes, np.where(panel.votes[:, 2] == 1, -1, 0)])
    assert panel.ours() < 0.5


@seeds
def test_a_rule_that_dependent_rules_always_contradict_is_reversed(seed):
    """The rules fire on multiples of 2 to 8, so they are far from independent."""
    rng = np.random.default_rng(seed)
    gold, number = (rng.random(1500) < 0.38).astype(int), rng.integers(1000, size=1500)
    right = [
        np.where((number % divisor == 0) & (gold == label), label, -1)
        for label in (0, 1)
        for divisor in range(2, 9)
    ]
    votes = np.column_stack([np.where((number % 3 == 1) & (gold == 1), 0, -1), *right])
    voted = (votes >= 0).any(axis=1)
    assert (fitted(votes).predict(votes[voted]) == gold[voted]).all()


def test_ties_go_against_the_rules_that_oppose_a_backed_class():
    """Rules for class 1 fire together and are precise. Those for 0 also fire on much of class 1."""
    rng = np.random.default_rng(0)
    gold, clear = rng.integers(2, size=(2, 2000, 1))
    precise = np.where(rng.random((2000, 4)) < gold * (0.05 + 0.5 * clear), 1, -1)
    loose = np.where(rng.random((2000, 4)) < 0.25 - 0.08 * gold, 0, -1)
    votes = np.hstack([precise, loose])
    tied = ((votes == 1).sum(axis=1) == 1) & ((votes == 0).sum(axis=1) == 1)
    assert (fitted(votes).predict(votes[tied]) == 1).all()


def test_workers_who_always_give_one_answer_do_little_harm():
    workers, idle = voters(3, np.linspace(0.4, 0.85, 20), 0.25), rules(3, 1, [0.25] * 10, 1)
    assert (
        draw([1 / 3] * 3, workers + idle, 600).ours() < draw([1 / 3] * 3, workers, 600).ours() + 1.5
    )


def test_attributes_with_no_meaning_have_no_say():
    votes, _ = make_votes(500, 3, 3, 0.9)
    rng = np.random.default_rng(1)
    mixed = Sources(votes, attributes=rng.random((500, 30)) < rng.random((500, 1)))
    expected = fitted(votes, 3).predict_proba(votes)
    voted = (votes >= 0).any(axis=1)
    assert_allclose(fitted(mixed, 3).predict_proba(mixed)[voted], expected[voted], atol=0.02)


def test_attributes_with_signatures_beat_the_nearest_signature():
    rng = np.random.default_rng(0)
    gold, signatures = rng.integers(5, size=2000), rng.random((5, 16)) < 0.5
    found = signatures[gold] ^ (rng.random((2000, 16)) < np.linspace(0.05, 0.5, 16))
    sources = Sources(attributes=found, signatures=signatures)
    nearest = measure((found[:, None] == signatures).sum(axis=2) + 1e-9, gold)["error"]
    assert measure(fitted(sources, 5).predict_proba(sources), gold)["error"] < nearest - 5


@pytest.mark.parametrize("sharpness", [0.1, 1, 3])
def test_soft_votes_do_as_well_as_their_average(sharpness):
    rng = np.random.default_rng(0)
    gold = rng.integers(3, size=2000)
    signal = 2 * np.eye(3)[gold] + rng.normal(size=(2000, 3))
    soft = softmax(sharpness * (signal[:, None] + 0.7 * rng.normal(size=(2000, 4, 3))), axis=2)
    ours = measure(fitted(soft, 3).predict_proba(soft), gold)
    average = measure(soft.mean(axis=1), gold)
    assert ours["brier"] < average["brier"] + 0.01
    assert ours["error"] < average["error"] + 1


@pytest.mark.parametrize("votes", [[[1]], [[-1, -1]], [[0, 0], [0, 0]], [[2, -1], [-1, -1]]])
@pytest.mark.parametrize("balance", [None, np.array([0.001, 0.009, 0.99])])
def test_tiny_inputs_give_finite_weights(designs, votes, balance):
    rows, labeled = designs(np.array(votes), 3, L_dev=np.array(votes[:1]), Y_dev=[2])
    estimate = fit_estimate(rows, balance)
    assert np.isfinite(estimate.weights).all()
    assert np.isfinite(estimate.learn(labeled).weights).all()
