"""The shared EM loop and gate, on problems whose answers are known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from scipy.stats import norm

from snorkel_amcl._estimate.em import run_em
from snorkel_amcl._estimate.gate import load_gate


def test_em_finds_the_likeliest_share_of_a_mixture():
    rng = np.random.default_rng(0)
    values = rng.normal(2.0 * (rng.random(500) < 0.3))
    low, high = norm.pdf(values), norm.pdf(values, 2)

    def expect(share):
        return share * high / (share * high + (1 - share) * low)

    even = np.full(500, 1 / 500)
    found, _ = run_em(expect(0.5), np.mean, expect, share=even, max_steps=200, tolerance=1e-9)
    best = minimize_scalar(lambda s: -np.log(s * high + (1 - s) * low).sum(), bounds=(0, 1))
    assert found == pytest.approx(best.x, abs=1e-4)


def test_a_fitted_gate_picks_the_model_that_its_figure_points_to(tmp_path):
    """One model gives the true logits and the other noise. The figure says which is which."""
    pytest.importorskip("torch")
    from tools.gate import Example, fit_gate

    rng, examples = np.random.default_rng(0), []
    for good in np.arange(100) % 2:
        logits = 2 * rng.normal(size=(2, 50, 2))
        truth = np.exp(logits[good]) / np.exp(logits[good]).sum(axis=1, keepdims=True)
        examples.append(Example.of([good], np.zeros(2), logits, truth, rng))
    fit_gate(examples, members=2, steps=200).save(tmp_path / "gate.json")
    gate = load_gate(tmp_path / "gate.json")
    for good in (0, 1):
        found = gate.coefficients(np.array([good]), np.zeros(2))
        assert_allclose(found / found.sum(), np.eye(2)[good], atol=0.05)
        assert 0.9 < found.sum() < 1.3
