"""The parts of the estimate with features, each against a plain computation."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from snorkel_amcl import Sources
from snorkel_amcl._data.design import Cells, Design
from snorkel_amcl._data.evidence import gather_evidence
from snorkel_amcl._estimate.labels import Sample
from snorkel_amcl._inputs.classes import Classes
from snorkel_amcl._tasks.choice import fit_estimate
from snorkel_amcl._tasks.features import constants, labels
from snorkel_amcl._tasks.features.regression import calibrate, regress
from snorkel_amcl._tasks.features.space import Space
from snorkel_amcl._utils.arrays import dense
from tests.synthetic import make_votes


def designs(n_classes=3, width=8, form=np.asarray, n_labels=40):
    L, gold = make_votes(300, 3, n_classes)
    rng = np.random.default_rng(1)
    X = rng.normal(size=(n_classes, width))[gold] + rng.normal(size=(300, width))
    X[:, ::2] *= X[:, ::2] > 0
    known = np.where(np.arange(300) < n_labels, gold, -1)
    evidence = gather_evidence(Classes(n_classes), Sources(L, features=form(X)), Y_train=known)
    cells = Cells.of(evidence.layout, evidence.pooled, evidence.labeled)
    return Design.of(evidence.pooled, cells), Design.of(evidence.labeled, cells)


def points_of(space):
    return dense(space.points.matrix) - space.points.offset


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_the_kernel_is_the_inverse_of_the_covariance_and_a_ridge(form):
    rows = designs(form=form)[0]
    space = Space.of(rows)
    points = points_of(space)
    covariance = np.cov(points.T, bias=True)
    inverse = constants.RIDGE * np.linalg.inv(covariance + constants.RIDGE * np.eye(8))
    assert np.trace(covariance) == pytest.approx(1, abs=1e-4)
    assert_allclose(space.precision.matrix(space.points), points @ inverse @ points.T, atol=1e-5)
    assert_allclose(space.leverage, np.diag(points @ inverse @ points.T), atol=1e-5)


def test_a_rows_own_label_has_no_say_in_its_left_out_score():
    """With more features than rows, a regression repeats even labels that are noise."""
    rows, rng = designs(2)[0], np.random.default_rng(0)
    noise = rng.normal(size=(len(rows), 2000))
    found = regress(
        Space.of(replace(rows, features=noise)), np.eye(2)[rng.integers(2, size=300)], rows.weights
    )
    assert abs(found.significance) < 3
    assert np.abs(found.left_out).mean() < 0.1


def test_calibration_is_maximum_likelihood():
    rng = np.random.default_rng(0)
    scores, weights = rng.normal(size=(5000, 3)), rng.random(5000)
    probs = softmax(1.7 * scores + [1, 0, -1], axis=1)
    scale, intercept = calibrate(scores, probs, weights)
    assert scale == pytest.approx(1.7, rel=0.02)
    assert_allclose(intercept - intercept[1], [1, 0, -1], atol=0.03)


@pytest.mark.parametrize(("n_classes", "width"), [(2, 8), (3, 8), (2, 60), (3, 60)])
def test_the_correction_is_the_posterior_mode(n_classes, width, monkeypatch):
    """In the features' own coordinates where they are fewer than the labels, else in the rows'."""
    monkeypatch.setattr(labels, "_SPREAD_RANGE", (1.0, 1.0))
    rows, labeled = designs(n_classes, width)
    votes, space = fit_estimate(rows.without_features()), Space.of(rows).on(labeled)
    said, points = votes.logits(labeled), points_of(space)
    sample = Sample.of(rows, votes.logits(rows), labeled, said, None)
    scales, shared, slopes = labels.Corrector(sample, space, 1.0).fit(said, 0 * said)
    columns = labeled.matrix.toarray()[:, -2:]
    found = scales[0] * said + columns @ shared.reshape(2, -1) + points @ slopes

    values, vectors = np.linalg.eigh(space.prior.matrix(space.points).astype(float))
    root = constants.SPREAD * np.sqrt(n_classes) * vectors * np.sqrt(np.maximum(values, 0))
    root = np.hstack([root, constants.INTERCEPT_SPREAD * columns])

    def logits(x):
        return (1 + constants.SCALE_SPREAD * x[0]) * said + root @ x[1:].reshape(-1, n_classes)

    def loss(x):
        return x @ x / 2 - log_softmax(logits(x), axis=1)[np.arange(40), labeled.labels].sum()

    oracle = logits(minimize(loss, np.zeros(1 + 42 * n_classes), method="L-BFGS-B").x)
    assert_allclose(softmax(found, axis=1), softmax(oracle, axis=1), atol=0.05)


def test_the_logits_are_those_of_the_weights():
    rows, labeled = designs()
    estimate = fit_estimate(rows).learn(labeled)
    linear = rows.spread(estimate.weights) + estimate.feature_weights.logits(rows.features)
    assert_allclose(estimate.logits(rows), linear, atol=1e-4)
    assert_allclose(estimate.logits(rows.take(np.arange(5))), linear[:5], atol=1e-10)
