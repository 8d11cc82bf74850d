"""The parts of the correction by gold labels that every task shares, against oracles."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.optimize import nnls
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from snorkel_amcl._estimate.correction import (
    bernoulli_likelihood,
    correct,
    softmax_likelihood,
    top_classes,
)
from snorkel_amcl._estimate.directions import Columns, Tables
from snorkel_amcl._estimate.optimiser import minimise
from snorkel_amcl._estimate.undeclared import resolve_picked
from snorkel_amcl._inputs.picked import Picked


def test_the_optimiser_matches_non_negative_least_squares():
    rng = np.random.default_rng(0)
    matrix, target = rng.normal(size=(40, 8)) * np.logspace(-1, 2, 8), rng.normal(size=40)

    def objective(point):
        residual = matrix @ point - target
        return residual @ residual / 2, matrix.T @ residual

    curvature = (matrix**2).sum(axis=0)
    found = minimise(objective, np.ones(8), curvature, tolerance=1e-8, lower=np.zeros(8))
    assert_allclose(found, nnls(matrix, target)[0], atol=1e-6)


@pytest.mark.parametrize("ways", [[1], [1, 2], [3], [4], [1, 3, 4]])
def test_the_softmax_correction_matches_a_convex_solver(ways):
    rng = np.random.default_rng(0)
    logits, matrix = rng.normal(size=(90, 3)), rng.normal(size=(90, 4))
    gold = np.eye(3)[(logits + matrix[:, :3] + rng.gumbel(size=(90, 3))).argmax(axis=1)]
    weights, picked, guess = rng.integers(1, 4, 90), rng.choice(ways, 90), top_classes(logits)
    directions = [Tables(0.5 * logits[None]), Columns(sp.csr_array(matrix))]
    found = correct(softmax_likelihood(gold, weights), logits, directions, picked, [guess])

    unknowns = [cp.Variable(shape) for shape in ((), (4, 3), (1, 3), (1, 3), ())]
    scale, slopes, of_class, of_mistake, of_guess = unknowns
    by_class, mistakes = (20.0 * (picked == way)[:, None] for way in (3, 4))
    moved = logits + 0.5 * scale * logits + matrix @ slopes
    moved += by_class @ of_class + mistakes @ of_mistake + of_guess * (mistakes * guess)
    losses = cp.log_sum_exp(moved, axis=1) - cp.sum(cp.multiply(moved, gold), axis=1)
    prior = sum(cp.sum_squares(unknown) for unknown in unknowns) / 2
    cp.Problem(cp.Minimize(weights @ losses + prior)).solve(canon_backend="SCIPY")
    assert_allclose(found[0], scale.value, atol=0.03)
    assert_allclose(np.diff(found[1]), np.diff(slopes.value), atol=0.03)  # The log odds.


def test_the_bernoulli_correction_matches_logistic_regression():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(200, 3))
    gold = 1.0 * (matrix[:, :2] + rng.logistic(size=(200, 2)) > 0)
    known, logits = rng.random((200, 2)) < 0.7, np.zeros((200, 2))
    likelihood, picked = bernoulli_likelihood(gold, 1.0 * known), np.full(200, Picked.RANDOM)
    (slopes,) = correct(likelihood, logits, [Columns(matrix)], picked, [logits])
    for label, rows in enumerate(known.T):
        oracle = LogisticRegression(fit_intercept=False).fit(matrix[rows], gold[rows, label])
        assert_allclose(slopes[:, label], oracle.coef_[0], atol=0.01)


@pytest.mark.parametrize("lean", [0, 6])
def test_random_samples_are_seldom_taken_for_picked_ones(lean):
    rng = np.random.default_rng(0)
    probs = softmax(2 * rng.normal(size=(1000, 3)) + [lean, 0, 0], axis=1)
    traits = np.column_stack([np.log(1 - probs.max(axis=1)), probs])

    def resolved(rows):
        undeclared = np.zeros(len(rows), int)
        return resolve_picked(undeclared, np.ones(len(rows)), traits[rows], np.ones(1000), traits)

    samples = [resolved(rng.choice(1000, 20, replace=False))[0] for _ in range(1000)]
    assert samples.count(Picked.MISTAKES) <= 20
    assert (resolved(np.argsort(-traits[:, 0])[:20]) == Picked.MISTAKES).all()
