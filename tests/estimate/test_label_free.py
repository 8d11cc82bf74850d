"""The pilot from votes alone, against the models that made the votes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from snorkel.synthetic.synthetic_data import generate_simple_label_matrix

from snorkel_amcl import Sources
from snorkel_amcl._estimate.votes.model import Pilot
from tests.synthetic import fitted, make_votes


def exact_posterior(tables, votes):
    """From P(output | class) as (sources, 1 + classes, classes), for even classes."""
    return softmax(np.log(tables[np.arange(len(tables)), votes + 1]).sum(axis=1), axis=1)


@pytest.mark.parametrize("seed", range(3))
def test_independent_sources_get_nearly_the_exact_posterior(designs, seed):
    accuracy = np.linspace(0.5, 0.85, 8)
    votes, _ = make_votes(5000, 8, 3, 0.6, seed, accuracy)
    tables = np.full((8, 4, 3), 0.4)
    tables[:, 1:] = [0.6 * np.where(np.eye(3), right, (1 - right) / 2) for right in accuracy]
    assert Pilot.fit(designs(votes, 3)[0]).belief > 0.9
    assert (
        np.abs(fitted(votes, 3).predict_proba(votes) - exact_posterior(tables, votes)).mean() < 0.02
    )


@pytest.mark.parametrize("seed", [0, 8])
def test_abstention_that_depends_on_the_class_is_used(seed):
    np.random.seed(seed)
    tables, _, votes = generate_simple_label_matrix(4000, 10, 2)
    assert (
        np.abs(fitted(votes).predict_proba(votes) - exact_posterior(tables, votes)).mean() < 0.015
    )


def test_sources_that_err_together_are_not_believed(designs):
    votes, _ = make_votes(5000, 4, 2, 0.8)
    rng = np.random.default_rng(1)
    echoes = np.where(rng.random((5000, 4)) < 0.75, votes[:, :1], rng.integers(2, size=(5000, 4)))
    assert Pilot.fit(designs(np.hstack([votes, echoes]), 2)[0]).belief == 0


@pytest.mark.parametrize("seed", range(3))
def test_a_rule_that_dependent_rules_always_contradict_is_reversed(error, seed):
    """The rules fire on multiples of 2 to 8, so they are far from independent."""
    rng = np.random.default_rng(seed)
    gold, number = (rng.random(1500) < 0.38).astype(int), rng.integers(1000, size=1500)
    rules = [
        np.where((number % divisor == 0) & (gold == label), label, -1)
        for label in (0, 1)
        for divisor in range(2, 9)
    ]
    votes = np.column_stack([np.where((number % 3 == 1) & (gold == 1), 0, -1), *rules])
    voted = (votes >= 0).any(axis=1)
    model = fitted(votes)
    assert error(model, votes[voted], gold[voted]) == 0
    assert error(model, votes, gold) < 6


def test_ties_go_against_the_rules_that_oppose_a_backed_class():
    """Rules for class 1 fire together and are precise. Those for 0 also fire on much of class 1."""
    rng = np.random.default_rng(0)
    gold, clear = rng.integers(2, size=(2, 2000, 1))
    precise = np.where(rng.random((2000, 4)) < gold * (0.05 + 0.5 * clear), 1, -1)
    loose = np.where(rng.random((2000, 4)) < 0.25 - 0.08 * gold, 0, -1)
    votes = np.hstack([precise, loose])
    tied = ((votes == 1).sum(axis=1) == 1) & ((votes == 0).sum(axis=1) == 1)
    assert (fitted(votes).predict(votes[tied]) == 1).all()


def test_workers_who_always_give_one_answer_do_little_harm(error):
    votes, gold = make_votes(600, 20, 3, 0.25)
    idlers = np.where(np.random.default_rng(1).random((600, 10)) < 0.25, 1, -1)
    spammed = np.hstack([votes, idlers])
    assert error(fitted(spammed, 3), spammed, gold) < error(fitted(votes, 3), votes, gold) + 1.5


def test_attributes_with_no_meaning_have_no_say():
    votes, _ = make_votes(500, 3, 3, 0.9)
    rng = np.random.default_rng(1)
    mixed = Sources(votes, attributes=rng.random((500, 30)) < rng.random((500, 1)))
    expected = fitted(votes, 3).predict_proba(votes)
    assert_allclose(fitted(mixed, 3).predict_proba(mixed), expected, atol=0.02)


@pytest.mark.parametrize("sharpness", [0.1, 1, 3])
def test_soft_votes_do_as_well_as_their_average(sharpness):
    rng = np.random.default_rng(0)
    gold = rng.integers(3, size=2000)
    signal = 2 * np.eye(3)[gold] + rng.normal(size=(2000, 3))
    soft = softmax(sharpness * (signal[:, None] + 0.7 * rng.normal(size=(2000, 4, 3))), axis=2)
    ours, average = (
        ((probs - np.eye(3)[gold]) ** 2).sum(axis=1).mean()
        for probs in (fitted(soft, 3).predict_proba(soft), soft.mean(axis=1))
    )
    assert ours < average + 0.01


@pytest.mark.parametrize("votes", [[[1]], [[-1, -1]], [[0, 0], [0, 0]], [[2, -1], [-1, -1]]])
@pytest.mark.parametrize("balance", [None, np.array([0.001, 0.009, 0.99])])
def test_tiny_inputs_give_finite_weights(designs, votes, balance):
    design, labeled = designs(np.array(votes), 3, L_dev=np.array(votes[:1]), Y_dev=[2])
    pilot = Pilot.fit(design, balance)
    assert np.isfinite(pilot.weights).all()
    assert np.isfinite(pilot.learn(labeled).weights).all()
