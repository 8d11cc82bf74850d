"""The limits against SciPy, and their levels by summing over every possible sample."""

from itertools import combinations, product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import beta, hypergeom, multivariate_hypergeom

from snorkel_amcl._guarantees.by_class import report_limits
from snorkel_amcl._guarantees.counts import (
    Stratum,
    joint_limits,
    lower_tail,
    most_loss,
    most_marked,
    most_points,
)
from snorkel_amcl._guarantees.sample import Sample
from snorkel_amcl._guarantees.split import Labeled, Split


@pytest.mark.parametrize(("drawn", "total"), [(1, 2), (10, 12), (75, 2000), (3000, 9000)])
@pytest.mark.parametrize("level", [0.3, 0.05, 1e-9])
def test_the_upper_limit_inverts_the_hypergeometric_test(drawn, total, level):
    seen = np.unique(np.linspace(0, drawn, 6).astype(int))
    found = most_marked(seen, drawn, total, level)
    assert (hypergeom.cdf(seen, total, found, drawn) > level * (1 - 1e-6)).all()
    below_all = found < total - drawn + seen
    assert (hypergeom.cdf(seen, total, found + 1, drawn)[below_all] <= level).all()
    assert [most_marked(one, drawn, total, level) for one in seen] == list(found)


def test_a_tail_is_rounded_up():
    exact = hypergeom.cdf(np.arange(0, 590, 37), 10**6, 200_000, 3000)
    found = lower_tail(np.arange(0, 590, 37), 3000, 200_000, 10**6)
    assert (found >= exact).all()
    assert_allclose(found, exact, rtol=1e-6)


def test_on_a_huge_pool_the_limit_is_clopper_and_pearsons():
    assert most_marked(7, 100, 10**10, 0.05) / 1e10 == pytest.approx(beta.isf(0.05, 8, 93), 1e-3)


def chances(drawn, total):
    """(marked, seen)."""
    return hypergeom.pmf(np.arange(drawn + 1), total, np.arange(total + 1)[:, None], drawn)


@pytest.mark.parametrize(
    ("first", "second"), [((6, 400), (14, 900)), ((5, 9), (12, 20)), ((0, 30), (15, 300))]
)
def test_the_limit_on_two_strata_holds_its_level_for_every_pool(first, second):
    most = np.array(
        [
            [
                np.add(*joint_limits(Stratum(x, 0, *first), Stratum(y, 0, *second), 0.1)).max()
                for y in range(second[0] + 1)
            ]
            for x in range(first[0] + 1)
        ]
    )
    ones, twos, worst = chances(*first) if first[0] else np.ones((31, 1)), chances(*second), 0
    for marked, one in enumerate(ones):
        fails = marked + np.arange(len(twos))[:, None, None] > most
        worst = max(worst, np.einsum("x,mxy,my->m", one, fails, twos).max())
    assert 0.07 < worst <= 0.1


def test_precision_and_recall_hold_their_level_for_every_pool():
    (drawn, total), (other_drawn, other_total) = inside, outside = (6, 30), (12, 70)
    ones, twos = chances(*inside), chances(*outside)
    found, missed = np.indices((total + 1, other_total + 1))
    fails, tested = np.zeros((2, 2, *found.shape)), np.ones(drawn + other_drawn, bool)
    sample = Split(tested).sample(np.array([total - drawn, other_total - other_drawn]))
    said = np.append([True, False], np.arange(len(tested)) < drawn)
    for x, y in product(range(drawn + 1), range(other_drawn + 1)):
        truth = np.concatenate([[-1, -1], np.arange(drawn) < x, np.arange(other_drawn) < y])
        limits = report_limits(sample, said, said, truth, 0.2)[..., None, None]
        cases = found - x + missed - y
        truth = np.array(
            [(found - x) / (total - drawn), (found - x) / np.where(cases, cases, np.nan)]
        )
        wrong = truth < limits[:, 0] - 1e-9, truth > limits[:, 1] + 1e-9
        fails += np.array(wrong) * np.outer(ones[:, x], twos[:, y])
    assert fails.max(axis=(2, 3)).min() > 0.05
    assert fails.max() <= 0.1


def test_the_limit_on_points_holds_its_level_for_every_pool():
    def splits(total):
        """Into rows with a whole point, half a point and none."""
        return np.array(
            [(a, b, total - a - b) for a in range(total + 1) for b in range(total - a + 1)]
        )

    (drawn, total), (other_drawn, other_total) = shapes = (4, 12), (6, 16)
    strata = [
        [[Stratum(a + b, 0, *shape), Stratum(a, 0, *shape)] for a, b, _ in splits(shape[0])]
        for shape in shapes
    ]
    most = np.array([[most_points([x, y], 0.1) for y in strata[1]] for x in strata[0]])
    ones = multivariate_hypergeom.pmf(splits(drawn), splits(total)[:, None], drawn)
    twos = multivariate_hypergeom.pmf(
        splits(other_drawn), splits(other_total)[:, None], other_drawn
    )
    points = np.add.outer(*(splits(n) @ [1, 0.5, 0] for n in (total, other_total)))
    fails = np.einsum("px,pqxy,qy->pq", ones, points[..., None, None] > most, twos)
    assert 0.07 < fails.max() <= 0.1


def test_unknown_labels_cover_every_way_to_fill_them_in():
    second = Stratum(3, 0, 40, 900)
    most = np.add(*joint_limits(Stratum(10, 4, 30, 500), second, 0.05)).max()
    for seen in range(10, 15):
        assert np.add(*joint_limits(Stratum(seen, 0, 30, 500), second, 0.05)).max() <= most + 2


@pytest.mark.parametrize("losses", [[0] * 11 + [1], [0.1] * 8 + [1] * 4, np.linspace(0, 1, 12)])
def test_the_bound_on_a_loss_holds_over_every_sample(losses):
    losses = np.array(losses, float)
    samples = [losses[list(at)] for at in combinations(range(12), 9)]
    gaps = [most_loss(sample, 0.4) - losses.mean() for sample in samples]
    assert np.mean(np.array(gaps) < -1e-9) <= 0.4


def test_a_loss_on_units_of_very_unequal_size_is_bounded():
    """The long units are all wrong, and most samples hold none."""
    rng, sizes = np.random.default_rng(0), np.repeat([5.0, 20, 400], [700, 295, 5])
    losses, gaps = np.where(sizes > 100, sizes, rng.binomial(sizes.astype(int), 0.1)), []
    for seed in range(100):
        sample, _ = Sample.draw(np.zeros(1000, bool), 100, seed)
        gaps.append((sample.most_loss(losses, sizes, 0.1) - sample.unseen @ losses) / sizes.sum())
    assert np.mean(np.array(gaps) < 0) <= 0.1
    assert np.median(gaps) < 0.12


def test_the_split_ignores_the_order_and_treats_all_units_alike():
    def training(keys):
        return ~Labeled(keys, np.ones(40), np.zeros(40, bool), False).split(0.25).tested

    rng = np.random.default_rng(0)
    samples = np.sort(rng.integers(10**6, size=(300, 40))).astype(np.uint64)
    other = rng.permutation(samples[0])
    assert set(other[training(other)]) == set(samples[0][training(samples[0])])
    assert_allclose(np.mean([training(keys) for keys in samples], axis=0), 0.25, atol=0.09)
