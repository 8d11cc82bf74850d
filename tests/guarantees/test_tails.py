"""The probabilities that every bound rests on, against SciPy's and against simulation."""

import itertools

import numpy as np
import pytest
from scipy.stats import hypergeom, norm

from snorkel_amcl._guarantees.hypergeometric import far_lower_tail, largest_kept, lower_tail
from snorkel_amcl._guarantees.mistakes import critical_score

SMALL = [
    (seen, drawn, marked, 9)
    for drawn, marked in itertools.product(range(10), repeat=2)
    for seen in range(min(drawn, marked) + 1)
]


@pytest.mark.parametrize("tie", [1.0, 0.3])
def test_the_lower_tail_is_exact_and_never_too_small(tie):
    for seen, drawn, marked, total in [*SMALL, (15, 100, 2000, 10_000), (280, 999, 300_000, 10**6)]:
        law = hypergeom(total, marked, drawn)
        exact = law.cdf(seen - 1) + tie * law.pmf(seen)
        assert exact - 1e-14 <= lower_tail(seen, drawn, marked, total, tie) <= exact + 1e-6


def test_the_far_tail_is_an_upper_bound_and_close_where_it_is_small():
    cases = [*SMALL, *((seen, 100, 4000, 10_000) for seen in range(101))]
    seen, drawn, marked, total = np.array(cases).T
    exact, bound = hypergeom.cdf(seen, total, marked, drawn), far_lower_tail(*np.array(cases).T)
    assert (bound >= exact - 1e-14).all()
    assert (bound <= 1.1 * exact)[exact < 1e-3].all()


def test_bisection_finds_each_limit():
    limits, most = np.array([0, 3, 7, 50, 0]), np.array([9, 9, 7, 20, 0])
    assert largest_kept(lambda counts: counts > limits, most).tolist() == [0, 3, 7, 20, 0]


@pytest.mark.parametrize("level", [0.5, 0.1, 1e-3, 1e-9])
def test_one_rounds_critical_score_is_the_normal_quantile(level):
    assert 0 <= 0.005 * critical_score(np.ones(1), level) - norm.isf(level) + 1e-9 <= 0.0051


@pytest.mark.parametrize("level", [0.3, 0.02])
def test_the_critical_score_of_several_rounds_has_its_level(level):
    weights = np.array([0.2, 0.4, 0.4, 0.8])
    normals = np.random.default_rng(0).normal(size=(400_000, 4))
    totals = np.floor(weights * np.maximum(normals, -1) / 0.005).sum(axis=1)
    assert (totals >= critical_score(weights, level)).mean() == pytest.approx(level, rel=0.04)
