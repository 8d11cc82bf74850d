"""The calls that reuse a fit's labels test only those that are random, and that no fit saw."""

import numpy as np
import pytest

from benchmarks.validity import copied, independent, noise, rare, soft
from snorkel_amcl._guarantees import assumptions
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
    with pytest.raises(ValueError, match="not a random sample.*picked="):
        model.certify(L, Y=labels_on(picked))


@pytest.mark.parametrize(
    ("rows", "told"),
    [
        (L[:, 2] >= 0, "a vote from the source 2 averages 1 on them"),
        (L[:, 4] == 1, "the output 1 of the source 4 averages 1 on them"),
        (GOLD == 1, "the share of votes for 1 averages"),
    ],
)
def test_the_refusal_says_what_is_amiss(model, rows, told):
    with pytest.raises(ValueError, match=told):
        model.certify(L, Y=labels_on(np.flatnonzero(rows)[:150]))


def test_the_test_of_randomness_holds_its_level(monkeypatch):
    """At a level large enough to measure."""
    monkeypatch.setattr(assumptions, "LEVEL", 0.25)
    rng, refused = np.random.default_rng(0), 0
    for sources in (independent, copied, rare, soft, noise):
        gold = rng.integers(3, size=400)
        votes = sources(rng, gold, 3)
        model = fitted(votes, 3)
        for _ in range(20):
            try:
                model.certify(votes, Y=labels_on(rng.permutation(400)[:80], gold), held_out=True)
            except ValueError:
                refused += 1
    assert 0 < refused <= 25


def test_only_random_labels_are_tested(model):
    """The others are those that the model gets right, which would flatter it."""
    easy = 100 + np.flatnonzero((model.predict(L) == GOLD)[100:])[:100]
    Y, picked = labels_on([*range(100), *easy]), np.where(np.arange(3000) < 100, "random", "votes")
    told = fitted(L, 3, Y_train=Y, picked=picked)
    found = told.certify(L, Y=Y, picked=picked, delta=0.01)
    assert (found.n_labels, found.n_rows) == (100, 2800)
    assert found.error_bound > (found.labels != GOLD)[Y < 0].mean()
    assert (found.labels == Y)[Y >= 0].all()
    assert told.certify(L, Y=Y, delta=0.01) == found
    with pytest.raises(ValueError, match="Say how its rows were chosen, with picked="):
        told.certify(L, Y=labels_on([*range(90), *easy]))
    with pytest.raises(ValueError, match="No row has a label that was picked at random"):
        told.certify(L, Y=Y, picked="votes")


@pytest.mark.parametrize("rows", [range(200), range(150), range(50, 250)])
def test_labels_that_the_fit_used_are_not_held_out(rows):
    model = fitted(L, 3, Y_train=labels_on(range(200)))
    with pytest.raises(ValueError, match="held_out=True, but the model was fitted on"):
        model.certify(L, Y=labels_on(rows), held_out=True)


def test_fresh_labels_are_held_out_though_their_votes_look_alike():
    model = fitted(L[:, :2], 3, Y_train=labels_on(range(200)))
    for start in range(200, 3000, 200):
        assert model.certify(
            L[:, :2], Y=labels_on(range(start, start + 200)), held_out=True
        ).held_out


def test_a_class_that_only_a_tested_label_names_does_not_reach_the_refit():
    words = np.array(["ham", "spam", "phishing", None])
    votes, Y = words[np.where(L == 2, -1, L)], words[labels_on(range(20))]
    model = fitted(votes, Y_train=Y)
    assert "phishing" in model.classes_
    assert list(model.certify(votes, Y=Y).model.classes_) == ["ham", "spam"]
