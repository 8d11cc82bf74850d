"""Theorem 8's terms, against the quantities that they bound."""

import itertools

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import linprog
from scipy.special import log_softmax

from snorkel_amcl._data.evidence import gather_evidence
from snorkel_amcl._game import theorem8
from snorkel_amcl._game.intervals.build import feasible_set
from snorkel_amcl._game.options import Options
from snorkel_amcl._game.theorem8 import convex_terms, softmax_terms
from tests.synthetic import fitted, make_votes


def make_feasible(L, L_dev, Y_dev, **settings):
    evidence = gather_evidence(None, L, L_dev=L_dev, Y_dev=Y_dev)
    return feasible_set(evidence, Options(reference=None, **settings))


def true_diameter(L, L_dev, Y_dev, radius):
    """Two classes, on unmerged rows: for each pattern of signs, the distance is linear."""
    columns, dev_columns = (np.hstack([x == 0, x == 1]).T / len(x) for x in (L, L_dev))
    ones, zeros = dev_columns @ Y_dev, dev_columns @ (1 - Y_dev)
    mass = columns.sum(axis=1)
    upper = np.minimum(ones, mass - zeros) + radius
    lower = np.maximum(ones, mass - zeros) - radius

    def most(signs):
        limits = np.vstack([columns, -columns]), np.concatenate([upper, -lower])
        return -linprog(-signs, *limits, bounds=(0, 1)).fun

    patterns = (np.array([1, *rest]) for rest in itertools.product([-1, 1], repeat=len(L) - 1))
    return max(2 * (most(signs) + most(-signs)) / len(L) for signs in patterns)


@pytest.mark.parametrize("most_lp", [0, 10**6], ids=["smoothed", "lp"])
@pytest.mark.parametrize(("seed", "radius"), [(0, 0.05), (1, 0.1), (2, 0.2)])
def test_the_diameter_lies_between_its_bounds(monkeypatch, most_lp, seed, radius):
    monkeypatch.setattr(theorem8, "_MOST_LP", most_lp)
    L, gold = make_votes(6, n_sources=3, n_classes=2, seed=seed)
    feasible = make_feasible(L, L, gold, intervals=radius)
    lower, upper = theorem8.diameter_bounds(feasible, Options())
    exact = true_diameter(L, L, gold, radius)
    assert exact / 4 < lower <= exact + 1e-5
    assert exact - 1e-5 <= upper <= 2


def test_equal_rows_can_trade_labels():
    """The intervals fix each distinct row's mean labeling, yet two labelings differ on 40%."""
    L = np.repeat([[0], [1]], 1000, axis=0)
    gold = np.where(np.arange(2000) % 5, L[:, 0], 1 - L[:, 0])
    bounds = theorem8.diameter_bounds(make_feasible(L, L, gold, intervals=1e-4), Options())
    assert bounds == pytest.approx((0.8, 0.8), abs=0.01)


def test_an_empty_set_is_widened():
    L, gold = make_votes(90, n_classes=2)
    feasible = make_feasible(L[30:], L[:30], gold[:30], intervals=0.0)
    lower, upper = theorem8.diameter_bounds(feasible, Options())
    assert 0 <= lower <= upper < 2


def rademacher_average(losses, rng):
    """Of (functions, rows) losses, by simulation."""
    signs = rng.choice([-1, 1], (losses.shape[1], 200))
    return (losses @ signs).max(axis=0).mean() / losses.shape[1]


def test_the_rademacher_terms_bound_simulated_averages():
    rng = np.random.default_rng(0)
    L, gold = make_votes(200, n_sources=4, n_classes=2, coverage=1)
    feasible = make_feasible(L, L, gold, intervals="hoeffding")

    mixed = np.einsum("rsc,fs->frc", np.eye(2)[L], rng.dirichlet([0.2] * 4, 500))
    average = rademacher_average(((mixed - np.eye(2)[gold]) ** 2).sum(axis=2), rng)
    assert 4 * average < convex_terms(feasible, 4, Options()).rademacher < 16 * average

    features, weights = rng.normal(size=(200, 2)), rng.normal(size=(500, 2, 2))
    weights *= 0.5 / np.linalg.norm(weights, axis=1, keepdims=True)
    losses = -log_softmax(features @ weights, axis=2)[:, np.arange(200), gold]
    terms = softmax_terms(feasible, features, 0.5, Options())
    assert 4 * rademacher_average(losses, rng) < terms.rademacher < 1
    assert losses.max() < terms.loss_bound
    sparse = softmax_terms(feasible, sp.csr_array(features), 0.5, Options())
    assert vars(sparse) == pytest.approx(vars(terms))


def test_a_convex_models_certificate_carries_the_terms():
    L, gold = make_votes(900, n_classes=2, coverage=1, accuracy=[0.95] * 5)
    labels, found = {"L_dev": L[:400], "Y_dev": gold[:400]}, []
    for radius in (0.03, 0.3):
        settings = {
            "predictor": "convex",
            "constraints": "risk",
            "intervals": radius,
            "reference": None,
        }
        found.append(fitted(L[400:], 2, settings, **labels).certify(L[400:], **labels).risk_terms)
    narrow, wide = found
    assert 0 < narrow.diameter_lower <= narrow.diameter_upper < wide.diameter_lower
    assert narrow.excess_risk == 2 * narrow.diameter_upper + narrow.rademacher
