"""The limits against SciPy, and their levels by summing over every possible sample."""

from itertools import combinations, product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import beta, hypergeom

from snorkel_amcl._guarantees.by_class import _limits
from snorkel_amcl._guarantees.counts import Stratum, joint_limits, lower_tail, most_marked
from snorkel_amcl._guarantees.losses import certify_loss, most_loss
from snorkel_amcl._guarantees.split import split_sample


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
    fails = np.zeros((2, 2, *found.shape))
    for x, y in product(range(drawn + 1), range(other_drawn + 1)):
        strata = Stratum(x, 0, drawn, total), Stratum(y, 0, other_drawn, other_total)
        limits = _limits(*strata, total - drawn, total - drawn, 0.1)[..., None, None]
        cases = found - x + missed - y
        truth = np.array(
            [(found - x) / (total - drawn), (found - x) / np.where(cases, cases, np.nan)]
        )
        wrong = truth < limits[:, 0] - 1e-9, truth > limits[:, 1] + 1e-9
        fails += np.array(wrong) * np.outer(ones[:, x], twos[:, y])
    assert fails.max(axis=(2, 3)).min() > 0.05
    assert fails.max() <= 0.1


def test_unknown_labels_cover_every_way_to_fill_them_in():
    second = Stratum(3, 0, 40, 900)
    most = np.add(*joint_limits(Stratum(10, 4, 30, 500), second, 0.05)).max()
    for seen in range(10, 15):
        assert np.add(*joint_limits(Stratum(seen, 0, 30, 500), second, 0.05)).max() <= most + 2


@pytest.mark.parametrize("losses", [[0] * 11 + [1], [0.1] * 8 + [1] * 4, np.linspace(0, 1, 12)])
def test_the_bound_on_a_loss_holds_over_every_sample(losses):
    losses = np.array(losses, float)
    samples = [losses[list(at)] for at in combinations(range(12), 9)]
    gaps = [most_loss(sample, 3, 0.4) + sample.sum() - losses.sum() for sample in samples]
    assert np.mean(np.array(gaps) < -1e-9) <= 0.4


def test_a_loss_on_units_of_very_unequal_size_is_bounded():
    """The long units are all wrong, and most samples hold none."""
    rng, sizes = np.random.default_rng(0), np.repeat([5.0, 20, 400], [700, 295, 5])
    losses, gaps = np.where(sizes > 100, sizes, rng.binomial(sizes.astype(int), 0.1)), []
    for _ in range(100):
        dev, rest = np.split(rng.permutation(1000), [100])
        arguments = dev.astype(np.uint64), sizes[dev], sizes[rest], 0.1
        found = certify_loss(lambda _, dev=dev: (losses[dev], None, None), *arguments, measure="x")
        gaps.append(found.error_bound - losses[rest].sum() / sizes[rest].sum())
    assert np.mean(np.array(gaps) < 0) <= 0.1
    assert np.median(gaps) < 0.12


def test_the_split_ignores_the_order_and_treats_all_units_alike():
    rng, trained = np.random.default_rng(0), []
    for _ in range(300):
        keys = np.sort(rng.integers(1000, size=40)).astype(np.uint64)
        trained.append(split_sample(keys, 0.25).training)
    other = rng.permutation(keys)
    assert list(other[split_sample(other, 0.25).training]) == list(keys[trained[-1]])
    assert_allclose(np.bincount(np.ravel(trained)) / 300, 0.25, atol=0.09)
