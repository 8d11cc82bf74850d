"""What gold labels do, whether they are a random sample or not."""

import numpy as np
import pytest

from benchmarks.common import measure, vote_counts
from benchmarks.panels import rules, voters
from snorkel_amcl import Sources
from tests.estimate.simulate import draw
from tests.synthetic import fitted, make_votes

EVEN = [0.5, 0.5]
PANELS = {
    "voters": (EVEN, voters(2, [0.6] * 5), {}),
    "rare class": ([0.9, 0.1], voters(2, [0.8, 0.6, 0.5, 0.4], 0.8), {}),
    "crowd": ([0.5, 0.3, 0.2], voters(3, np.linspace(0.2, 0.9, 30), 0.15), {}),
    "copied voter": ([0.7, 0.3], voters(2, [0.6] * 5), {"copies": 4, "slips": 0.3}),
    "rules": ([0.7, 0.3], rules(2, np.arange(8) % 2, np.linspace(0.1, 0.5, 8), 0.15), {}),
}


def picked(way, gold, probs):
    """The labeled rows, of rows that are in random order."""
    wrong, last = np.flatnonzero(probs.argmax(axis=1) != gold), probs.shape[1] - 1
    return {
        "at random": np.arange(100),
        "corrections": wrong[:100],
        "a few corrections": wrong[:10],
        "mostly corrections": np.append(wrong[:75], np.arange(len(gold))[-25:]),
        "the first class": np.flatnonzero(gold == 0)[:100],
        "the last class": np.flatnonzero(gold == last)[:100],
        "equal counts": np.concatenate([np.flatnonzero(gold == c)[:40] for c in range(last + 1)]),
        "close calls": np.argsort(probs.max(axis=1), kind="stable")[:100],
    }[way]


@pytest.mark.parametrize("name", PANELS)
@pytest.mark.parametrize(
    "way",
    ["corrections", "a few corrections", "the first class", "the last class", "equal counts",
     "close calls", "at random", "mostly corrections"],
)  # fmt: skip
def test_labels_cost_little_however_they_were_picked(name, way):
    shares, tables, copies = PANELS[name]
    for seed in range(3):
        panel = draw(shares, tables, 4000, seed, **copies)
        probs = panel.probs()
        known = np.full(len(probs), -1)
        at = picked(way, panel.gold, probs)
        known[at] = panel.gold[at]
        assert panel.ours(Y_train=known) < panel.excess(probs) + 2


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n_random", [0, 25])
@pytest.mark.parametrize("corrected", ["the estimate", "majority vote"])
def test_corrections_do_not_reverse_sources_that_err_together(corrected, n_random, seed):
    """The sources follow one cue, so the estimate is wrong where it is sure too."""
    rng = np.random.default_rng(seed)
    gold = rng.integers(2, size=4000)
    cue = 2 * gold - 1 + 1.5 * rng.normal(size=4000)
    noise = rng.normal(size=(4000, 7)) * np.linspace(0.3, 2, 7) + rng.normal(size=7) / 2
    votes = np.where(rng.random((4000, 7)) < 0.5, 1 * (cue[:, None] + noise > 0), -1)
    before = fitted(votes).predict_proba(votes)
    scores = before if corrected == "the estimate" else vote_counts(votes, 2)
    wrong = np.flatnonzero((scores.argmax(axis=1) != gold) & (votes >= 0).any(axis=1))
    at = np.append(wrong[:75], np.arange(4000 - n_random, 4000))
    after = fitted(votes, L_dev=votes[at], Y_dev=gold[at]).predict_proba(votes)
    assert measure(after, gold)["error"] < measure(before, gold)["error"] + 2


@pytest.mark.parametrize("way", ["at random", "equal counts", "close calls"])
def test_labels_show_which_of_two_sources_is_better(way):
    """The votes alone cannot show it."""
    panel = draw(EVEN, voters(2, [0.9, 0.3]))
    probs = panel.probs()
    assert panel.excess(probs) > 10
    assert panel.ours(**panel.labels(picked(way, panel.gold, probs))) < 1


@pytest.mark.parametrize("seed", range(3))
def test_random_labels_overturn_a_wrong_majority(seed):
    panel = draw(EVEN, voters(2, [0.7] * 3 + [-0.5] * 4, 0.9), 2000, seed)
    assert panel.ours() > 70
    assert panel.ours(**panel.labels(slice(100))) < 4


@pytest.mark.parametrize("seed", range(4))
def test_random_labels_set_right_sources_that_all_lean_to_one_class(seed):
    """The estimate is right on only half the rows, as it would be on a sample of corrections."""
    rng = np.random.default_rng(seed)
    gold = (rng.random(700) < 0.85).astype(int)
    cue = gold + 0.8 * rng.normal(size=700)
    votes = 1 * (cue[:, None] + rng.normal(size=(700, 12)) > 1.2 + 0.4 * rng.normal(size=12))
    model = fitted(votes[200:], L_dev=votes[:200], Y_dev=gold[:200])
    assert measure(model.predict_proba(votes[200:]), gold[200:])["error"] < 22


@pytest.mark.parametrize("seed", range(3))
def test_random_labels_find_the_expert_beside_copies(seed):
    panel = draw(EVEN, voters(2, [0.3, 0.9]), seed=seed, copies=2, slips=0.1)
    assert panel.ours() > 20
    assert panel.ours(**panel.labels(slice(100))) < 1


@pytest.mark.parametrize("n_classes", [2, 30])
def test_a_few_labels_do_not_spoil_a_good_fit(n_classes):
    panel = draw([1 / n_classes] * n_classes, voters(n_classes, np.linspace(0.4, 0.9, 10), 0.4))
    assert panel.ours(**panel.labels(slice(25))) < panel.ours() + 0.7


@pytest.mark.parametrize("n_classes", [2, 3, 5])
def test_misaligned_labels_that_are_too_few_to_refuse_do_little_harm(n_classes):
    for seed in range(5):
        panel = draw(
            [1 / n_classes] * n_classes,
            voters(n_classes, [0.5, 0.6, 0.7, 0.7, 0.8], 0.6),
            seed=seed,
        )
        labels = {"L_dev": panel.votes[:12], "Y_dev": panel.gold[100:112]}
        assert panel.ours(**labels) < panel.ours() + 2, seed


def test_many_labels_lead_to_the_true_posterior():
    panel = draw([0.8, 0.2], voters(2, [0.4, 0.8, 0.6]), 6000, copies=3, slips=0.5)
    assert np.abs(panel.probs(Y_train=panel.gold) - panel.posterior).mean() < 0.02


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("seed", range(3))
def test_misaligned_labels_are_refused(n_classes, seed):
    panel = draw([1 / n_classes] * n_classes, voters(n_classes, [0.7] * 5, 0.8), seed=seed)
    with pytest.raises(ValueError, match="200 gold labels .* misaligned"):
        panel.probs(L_dev=panel.votes[:200], Y_dev=panel.gold[1:201])


@pytest.mark.parametrize("n_labels", [20, 100, 500])
@pytest.mark.parametrize(
    ("skills", "copies"), [([0.1] * 5, 0), ([0] * 5, 0), ([0.2] * 10, 0), ([0], 3), ([0.05], 0)]
)
def test_poor_sources_are_no_fault_of_the_labels(skills, copies, n_labels):
    for seed in range(5):
        panel = draw(EVEN, voters(2, skills), 1000, seed, copies=copies)
        assert panel.ours(**panel.labels(slice(n_labels))) < panel.majority() + 10


def test_labels_use_telling_attributes_and_ignore_irrelevant_ones():
    votes, gold = make_votes(1500, 3, 5, 0.6)
    rng = np.random.default_rng(1)
    telling = (rng.random((5, 40)) < 0.5)[gold] ^ (rng.random((1500, 40)) < 0.2)

    def error_with(attributes):
        sources = Sources(votes, attributes=attributes)
        model = fitted(sources, 5, L_dev=sources[:60], Y_dev=gold[:60])
        return measure(model.predict_proba(sources), gold)["error"]

    assert error_with(telling) < 3
    assert error_with(rng.permutation(telling)) < error_with(None) + 2


@pytest.mark.parametrize("sample", ["positives", "no positive by chance"])
def test_labels_of_one_class_show_that_silent_rows_are_negative(sample):
    tables = rules(2, 1, [0.4, 0.3, 0.3], 0.015) + rules(2, 0, [0.2, 0.2, 0.1], 0.08)
    for seed in range(8):
        panel = draw([0.94, 0.06], tables, 1000, seed)
        rows = np.flatnonzero(panel.gold == (sample == "positives"))[:25]
        model = fitted(panel.votes, **panel.labels(rows))
        assert model.predict_proba([[-1] * 6])[0, 1] < 0.4, seed
