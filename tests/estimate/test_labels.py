"""What gold labels and class shares do to the pilot and to its intervals."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from snorkel_amcl import Sources
from snorkel_amcl._estimate.votes.labels import LabelPrior
from snorkel_amcl._estimate.votes.model import Pilot
from snorkel_amcl._game.intervals.estimated import estimate
from tests.synthetic import fitted, make_votes

EVEN, NO_COUNTS = np.full(3, 1 / 3), np.zeros(3)


def test_the_posterior_mode_matches_a_convex_solver(designs):
    votes, gold = make_votes(300, 4)
    design, labeled = designs(votes, 3, L_dev=votes[:100], Y_dev=gold[:100])
    pilot = Pilot.fit(design)
    prior = LabelPrior(pilot.panel, pilot.weights, pilot.belief)

    shift = cp.Variable(prior.basis.shape[1])  # At 100 labels its prior is standard normal.
    weights = cp.reshape(prior.centre + prior.basis @ shift, (-1, 3), order="C")
    logits = labeled.matrix @ weights
    on_gold = cp.sum(cp.multiply(logits, np.eye(3)[labeled.labels]), axis=1)
    loss = labeled.weights @ (cp.log_sum_exp(logits, axis=1) - on_gold)
    cp.Problem(cp.Minimize(loss + cp.sum_squares(shift) / 2)).solve(canon_backend="SCIPY")
    assert_allclose(prior.posterior_mode(labeled), weights.value.ravel(), atol=0.05)


def test_labels_overturn_a_wrong_majority(error):
    votes, gold = make_votes(2000, 7, 2, 0.9, accuracy=[0.85] * 3 + [0.25] * 4)
    assert error(fitted(votes), votes, gold) > 80
    assert error(fitted(votes, L_dev=votes[:100], Y_dev=gold[:100]), votes, gold) < 8


@pytest.mark.parametrize("n_classes", [2, 30])
def test_a_few_labels_do_not_spoil_a_good_fit(error, n_classes):
    votes, gold = make_votes(3000, 10, n_classes, 0.4)
    taught = fitted(votes, n_classes, L_dev=votes[:25], Y_dev=gold[:25])
    assert error(taught, votes, gold) < error(fitted(votes, n_classes), votes, gold) + 0.7


def test_labels_use_telling_attributes_and_ignore_irrelevant_ones(error):
    votes, gold = make_votes(1500, 3, 5, 0.6)
    rng = np.random.default_rng(1)
    telling = (rng.random((5, 40)) < 0.5)[gold] ^ (rng.random((1500, 40)) < 0.2)

    def error_with(attributes):
        sources = Sources(votes, attributes=attributes)
        return error(fitted(sources, 5, L_dev=sources[:60], Y_dev=gold[:60]), sources, gold)

    assert error_with(telling) < 3
    assert error_with(rng.permutation(telling)) < error_with(None) + 2


@pytest.mark.parametrize("balance", [[0.2, 0.3, 0.5], [1e-6, 1e-3, 1 - 1.001e-3]])
@pytest.mark.parametrize("n_sources", [1, 60])
def test_the_labeling_meets_a_balance_exactly(designs, balance, n_sources):
    design, labeled = designs(make_votes(300, n_sources)[0], 3)
    labeling = estimate(design, labeled, np.array(balance), NO_COUNTS, EVEN).labeling
    assert labeling.min() >= 0
    assert_allclose(labeling.sum(axis=1), 1)
    assert_allclose(design.share @ labeling, balance, atol=1e-12)


def test_class_counts_move_the_shares_as_far_as_they_are_worth(designs):
    design, labeled = designs(make_votes(500, 3, 3, 1)[0], 3)
    none, few, many = (
        design.share @ estimate(design, labeled, None, np.array([4, 1, 0]) * size, EVEN).labeling
        for size in (0, 1, 1000)
    )
    assert none[0] < few[0] < 0.6
    assert few[2] > 0.1
    assert many[0] == pytest.approx(0.8, abs=0.03)


def test_intervals_are_open_and_narrow_with_labels(designs):
    votes, gold = make_votes(600, 4)
    widths = []
    for count in (0, 30, 300):
        design, labeled = designs(votes, 3, Y_train=np.where(np.arange(600) < count, gold, -1))
        guess = estimate(design, labeled, None, NO_COUNTS, EVEN)
        assert (guess.radius[design.mass[design.cells.column] > 0] > 0).all()
        widths.append(guess.radius.sum())
    assert widths == sorted(widths, reverse=True)


def test_a_large_problem_needs_no_step_of_the_dual():
    votes, _ = make_votes(3000, 40, 20, 0.5, accuracy=np.linspace(0.1, 0.3, 40))
    assert fitted(votes, 20, {"max_iter": 1}).duality_gap_ <= 1e-3
