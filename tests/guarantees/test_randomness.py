"""Labeled rows that are plainly not a random sample are refused, and random ones are not."""

import numpy as np
import pytest

from benchmarks.decisions import copied, independent, noise, rare, soft, unless_refused
from snorkel_amcl._guarantees import randomness
from tests.synthetic import fitted, make_votes

L, GOLD = make_votes(3000, n_sources=6, coverage=0.3)


@pytest.fixture(scope="module")
def model():
    return fitted(L, 3)


def labels_on(rows, gold=GOLD):
    return np.where(np.isin(np.arange(len(gold)), rows), gold, -1)


def ranks(model):
    top = np.sort(model.predict_proba(L), axis=1)
    _, pattern, counts = np.unique(L, axis=0, return_inverse=True, return_counts=True)
    return {
        "margin": np.where((L >= 0).any(axis=1), top[:, -1] - top[:, -2], 1),
        "sure": -top[:, -1],
        "rare": counts[pattern],
        "voted": (L < 0).all(axis=1),
        "class": GOLD != 1,
        "source": L[:, 2] < 0,
    }


@pytest.mark.parametrize("way", ["margin", "sure", "rare", "voted", "class", "source"])
def test_picked_rows_are_refused(model, way):
    picked = np.argsort(ranks(model)[way], kind="stable")[:120]
    with pytest.raises(ValueError, match="not a random sample.*label rows drawn uniformly"):
        model.certify(L, Y=labels_on(picked))


@pytest.mark.parametrize(
    ("rows", "told"),
    [
        (L[:, 2] >= 0, "100.0% of them have a vote from the source 2, against about "),
        (L[:, 4] == 1, "100.0% of them have the output 1 from the source 4, against"),
        (GOLD == 1, "of them lean to the class 1, against"),
    ],
)
def test_the_refusal_says_what_is_amiss(model, rows, told):
    with pytest.raises(ValueError, match=told):
        model.certify(L, Y=labels_on(np.flatnonzero(rows)[:150]))


def test_one_class_that_the_votes_do_not_betray_gives_a_warning():
    votes, gold = make_votes(1000, n_classes=2, accuracy=[0.5] * 5)
    with pytest.warns(UserWarning, match="All 50 labels are 1.*picked by their class"):
        fitted(votes, 2).certify(votes, Y=labels_on(np.flatnonzero(gold)[:50], gold))


def test_it_holds_its_level(monkeypatch):
    """At a level large enough to measure."""
    monkeypatch.setattr(randomness, "LEVEL", 0.25)
    rng, refused = np.random.default_rng(0), []
    for sources in (independent, copied, rare, soft, noise):
        gold = rng.integers(3, size=400)
        votes = sources(rng, gold, 3)
        model = fitted(votes, 3)
        for _ in range(20):
            Y = labels_on(rng.permutation(400)[:80], gold)
            refused.append(
                unless_refused(model._pool, votes, None, None, Y, None, 0.1, False) is None
            )
    assert 0 < np.mean(refused) <= 0.25
