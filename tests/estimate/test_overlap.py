"""Counts over pairs of sources, and the traits that are read off the votes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from snorkel_amcl._data.overlap import Overlap
from snorkel_amcl._estimate.votes.panel import Panel
from tests.synthetic import make_votes


@pytest.fixture(params=["dense", "sparse"])
def storage(request, monkeypatch):
    if request.param == "sparse":
        monkeypatch.setattr("snorkel_amcl._data.overlap._MOST_DENSE", 0)
        monkeypatch.setattr("snorkel_amcl._data.overlap._BLOCK", 2)


def test_pair_counts_match_a_direct_count(designs, storage):
    votes, _ = make_votes(300, 6, 4)
    sources = np.array([0, 2, 3, 5])
    agree, meet = Overlap.of(designs(votes, 4)[0]).among(sources)
    first, second = votes[:, sources, None], votes[:, None, sources]
    both = (first >= 0) & (second >= 0)
    assert_allclose(meet, both.mean(axis=0))
    assert_allclose(agree, (both & (first == second)).mean(axis=0))


def test_copies_share_one_vote(designs, storage):
    votes = make_votes(300, 3)[0][:, [0, 1, 1, 2, 1, 2]]
    novelty = Panel(designs(votes, 3)[0]).source_novelty[:-2]
    assert_allclose(novelty, [1, 1 / 3, 1 / 3, 1 / 2, 1 / 3, 1 / 2], atol=1e-3)


def test_rules_that_fire_together_for_different_classes_are_no_copies(designs):
    fires = np.arange(100) % 3 == 0
    votes = np.where(fires[:, None], [0, 1], -1)
    assert_allclose(Panel(designs(votes, 2)[0]).source_novelty[:-2], 1)


def test_a_rule_a_chooser_and_a_constant_are_told_apart(designs):
    coin = np.arange(1000) % 2
    votes = np.column_stack([np.where(np.arange(1000) % 5 == 0, 1, -1), coin, np.ones(1000, int)])
    panel = Panel(designs(votes, 2)[0])
    assert_allclose(panel.by_source(panel.ruleness * panel.habit)[:3], [1, 0, 0], atol=0.05)
    assert_allclose(panel.source_novelty[:3], [1, 1, 0], atol=0.05)
