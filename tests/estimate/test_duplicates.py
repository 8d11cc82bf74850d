"""`correlated_pairs`, against NumPy's correlations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from snorkel_amcl._tasks.classes.duplicates import correlated_pairs


def as_table(pairs, n_sources):
    table = np.zeros((n_sources, n_sources))
    table[pairs.first, pairs.second] = pairs.correlation
    assert np.count_nonzero(table) == len(pairs.first), "A pair is listed twice."
    return table


def correlations(outputs):
    """Of (rows, sources, classes) indicators, each centred on its own mean."""
    centred = outputs - outputs.mean(axis=0)
    table = np.corrcoef(centred.transpose(1, 0, 2).reshape(outputs.shape[1], -1))
    return table - np.eye(len(table))


def with_copies(n_rows, n_originals, n_classes, coverage, slips):
    """Each random source has one copy, in a random place."""
    rng = np.random.default_rng(0)
    shape = 2, n_rows, n_originals
    first, other = np.where(rng.random(shape) < coverage, rng.integers(n_classes, size=shape), -1)
    copies = np.where(rng.random(first.shape) < slips, other, first)
    return rng.permutation(np.hstack([first, copies]), axis=1)


@pytest.mark.parametrize(("n_classes", "coverage"), [(2, 1), (3, 0.5), (20, 0.02)])
@pytest.mark.parametrize("n_originals", [2, 40])
def test_correlations_match_numpy(designs, n_classes, coverage, n_originals):
    votes = with_copies(1000, n_originals, n_classes, coverage, np.linspace(0, 0.9, n_originals))
    expected = correlations(votes[:, :, None] == np.arange(n_classes))
    found = as_table(correlated_pairs(designs(votes, n_classes)[0], 0.3123), votes.shape[1])
    assert found.any()
    assert_allclose(found, expected * (expected > 0.3123), atol=1e-5)


@pytest.mark.parametrize("coverage", [1, 0.05])
@pytest.mark.parametrize(("slips", "recall"), [(0, 0.98), (0.02, 0.9)])
def test_among_many_sources_most_copies_are_found_and_nothing_else(
    designs, coverage, slips, recall
):
    """Past 256 sources, only those that sort near each other are compared."""
    votes = with_copies(600, 300, 2, coverage, slips)
    expected = correlations(votes[:, :, None] == np.arange(2))
    found = as_table(correlated_pairs(designs(votes, 2)[0], 0.8), 600)
    assert_allclose(found[found > 0], expected[found > 0], atol=1e-5)
    assert_allclose(found, found.T)
    assert (found > 0).sum() >= recall * (expected > 0.8).sum()


def test_a_silent_or_constant_source_is_like_no_other(designs):
    votes = np.column_stack([[-1] * 50, [0] * 50, [0, 1] * 25, [1, 0] * 25, [0, 1] * 25])
    pairs = correlated_pairs(designs(votes, 2)[0], 0.5)
    assert sorted(zip(pairs.first, pairs.second, strict=True)) == [(2, 4), (4, 2)]
