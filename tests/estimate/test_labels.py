"""What gold labels do, whether they are a random sample or not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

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


WAYS = {
    "at random": "random",
    "close calls": "votes",
    "the first class": "class",
    "the last class": "class",
    "equal counts": "class",
    "corrections": "mistakes",
    "a few corrections": "mistakes",
}
pytestmark = pytest.mark.filterwarnings("ignore:The labeled rows do not look like a random sample")


def picked(way, gold, probs):
    """The labeled rows, of rows that are in random order."""
    wrong, last = np.flatnonzero(probs.argmax(axis=1) != gold), probs.shape[1] - 1
    return {
        "at random": np.arange(100),
        "corrections": wrong[:100],
        "a few corrections": wrong[:10],
        "the first class": np.flatnonzero(gold == 0)[:100],
        "the last class": np.flatnonzero(gold == last)[:100],
        "equal counts": np.concatenate([np.flatnonzero(gold == c)[:40] for c in range(last + 1)]),
        "close calls": np.argsort(probs.max(axis=1) > 0.8, kind="stable")[:100],
    }[way]


def only(gold, rows):
    """`Y_train` with labels on these rows."""
    return np.where(np.isin(np.arange(len(gold)), rows), gold, -1)


@pytest.mark.parametrize("name", PANELS)
@pytest.mark.parametrize("way", WAYS)
def test_labels_cost_little_however_they_were_picked(name, way):
    shares, tables, copies = PANELS[name]
    for seed in range(3):
        panel = draw(shares, tables, 4000, seed, **copies)
        probs = panel.probs()
        known = only(panel.gold, picked(way, panel.gold, probs))
        assert panel.ours(Y_train=known, picked=WAYS[way]) < panel.excess(probs) + 3
        assert panel.ours(Y_train=known) < panel.excess(probs) + 5


@pytest.mark.parametrize("seed", range(3))
def test_a_mix_learns_from_its_random_rows_and_is_not_misled_by_its_mistakes(seed):
    panel = draw(EVEN, voters(2, [0.3, 0.9]), seed=seed, copies=2, slips=0.1)
    wrong = 60 + np.flatnonzero((panel.probs().argmax(axis=1) != panel.gold)[60:])[:150]
    known = only(panel.gold, np.append(np.arange(60), wrong))
    words = np.where(np.arange(len(known)) < 60, "random", "mistakes")
    assert panel.ours() > 20
    assert panel.ours(Y_train=known, picked=words) < 2


def test_mistakes_discredit_the_source_that_causes_them():
    """With two classes, a mistake's label is no news. Where the mistakes lie is."""
    votes, gold = make_votes(3000, 4, 2, coverage=0.9)
    votes = np.column_stack([votes, np.full(3000, -1)])
    votes[:300, :4], votes[:300, 4] = -1, 1 - gold[:300]
    before = fitted(votes).predict_proba(votes)[np.arange(3000), gold]
    wrong = np.random.default_rng(0).permutation(np.flatnonzero(before < 0.5))[:100]
    model = fitted(votes, Y_train=only(gold, wrong), picked="mistakes")
    after = model.predict_proba(votes)[np.arange(3000), gold]
    assert (after - before)[:300].min() > 0.1
    assert (after > 0.5)[300:].mean() > (before > 0.5)[300:].mean() - 0.02


@pytest.mark.parametrize("name", PANELS)
@pytest.mark.parametrize("word", ["random", "votes", "class", "mistakes"])
def test_one_more_label_moves_few_predictions(name, word):
    """Even one that contradicts the estimate."""
    shares, tables, copies = PANELS[name]
    panel, rng = draw(shares, tables, 2000, **copies), np.random.default_rng(0)
    for count in (0, 1, 6, 30):
        known = only(panel.gold, rng.choice(2000, count))
        before, row = panel.probs(Y_train=known, picked=word), rng.choice(np.flatnonzero(known < 0))
        known[row] = before[row].argmin()
        after = panel.probs(Y_train=known, picked=word)
        moved = (after.argmax(axis=1) != before.argmax(axis=1)) & (panel.votes >= 0).any(axis=1)
        assert moved.mean() < 0.1
        assert np.abs(after - before).mean() < 0.1


def test_undeclared_labels_that_are_not_random_bring_a_warning():
    panel = draw(EVEN, voters(2, [0.6] * 5))
    known = only(panel.gold, picked("corrections", panel.gold, panel.probs()))
    with pytest.warns(UserWarning, match="picked="):
        undeclared = panel.probs(Y_train=known)
    assert_allclose(undeclared, panel.probs(Y_train=known, picked="mistakes"), atol=1e-3)


@pytest.mark.filterwarnings("error")
def test_undeclared_random_labels_count_as_random():
    panel = draw(EVEN, voters(2, [0.6] * 5))
    labels = panel.labels(slice(100))
    assert_allclose(panel.probs(**labels), panel.probs(**labels, picked="random"), atol=1e-3)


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
    assert panel.ours(**panel.labels(picked(way, panel.gold, probs)), picked=WAYS[way]) < 1


@pytest.mark.parametrize("seed", range(3))
def test_random_labels_overturn_a_wrong_majority(seed):
    panel = draw(EVEN, voters(2, [0.7] * 3 + [-0.5] * 4, 0.9), 2000, seed)
    assert panel.ours() > 70
    assert panel.ours(**panel.labels(slice(100))) < 4


def test_undeclared_labels_overturn_prompts_that_say_yes_too_often():
    errors = []
    for seed in range(20, 40):
        rng = np.random.default_rng(seed)
        gold = 1 * (rng.random(2000) < 0.07)
        cue = 1.2 * gold + 0.7 * rng.normal(size=2000)
        votes = 1 * (cue[:, None] + 0.7 * rng.normal(size=(2000, 9)) > rng.normal(-0.3, 0.4, 9))
        model = fitted(votes[25:], L_dev=votes[:25], Y_dev=gold[:25])
        errors.append(measure(model.predict_proba(votes), gold)["error"])
    assert np.mean(errors) < 14  # Without the labels, over half of the rows are wrong.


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
def test_misaligned_labels_are_refused_or_do_little_harm(n_classes):
    tables = voters(n_classes, [0.5, 0.6, 0.7, 0.7, 0.8], 0.6)
    for seed in range(5):
        panel = draw([1 / n_classes] * n_classes, tables, seed=seed)
        try:
            excess = panel.ours(L_dev=panel.votes[:50], Y_dev=panel.gold[100:150])
        except ValueError as refusal:
            assert "misaligned" in str(refusal)
        else:
            assert excess < panel.ours() + 2, seed


def test_many_labels_lead_to_the_true_posterior():
    panel = draw([0.8, 0.2], voters(2, [0.4, 0.8, 0.6]), 6000, copies=3, slips=0.5)
    assert np.abs(panel.probs(Y_train=panel.gold) - panel.posterior).mean() < 0.02


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("seed", range(3))
def test_misaligned_labels_are_refused(n_classes, seed):
    panel = draw([1 / n_classes] * n_classes, voters(n_classes, [0.7] * 5, 0.8), seed=seed)
    with pytest.raises(ValueError, match="misaligned.* picked="):
        panel.probs(L_dev=panel.votes[:200], Y_dev=panel.gold[1:201])


@pytest.mark.parametrize("word", ["random", "votes", "class", "mistakes"])
def test_declared_labels_are_never_refused(word):
    panel = draw(EVEN, voters(2, [0.7] * 5, 0.8))
    probs = panel.probs(L_dev=panel.votes[:200], Y_dev=panel.gold[1:201], picked=word)
    assert np.abs(probs - panel.probs()).mean() > 0.01


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(("n_rows", "share"), [(1000, 0.02), (1000, 0.5), (100_000, 0.3)])
def test_zeros_in_place_of_missing_labels_are_refused(n_classes, n_rows, share):
    panel = draw([1 / n_classes] * n_classes, voters(n_classes, [0.7] * 12, 0.8), n_rows)
    with pytest.raises(ValueError, match="marked as missing"):
        panel.probs(Y_train=panel.gold * (np.arange(n_rows) < share * n_rows))


@pytest.mark.parametrize("n_labels", [20, 100, 500])
@pytest.mark.parametrize(
    ("skills", "copies"), [([0.1] * 5, 0), ([0] * 5, 0), ([0.2] * 10, 0), ([0], 3), ([0.05], 0)]
)
def test_poor_sources_are_no_fault_of_the_labels(skills, copies, n_labels):
    for seed in range(5):
        panel = draw(EVEN, voters(2, skills), 1000, seed, copies=copies)
        assert panel.ours(**panel.labels(slice(n_labels)), picked="random") < panel.majority() + 10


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


def test_a_sample_that_misses_a_rare_class_shows_that_silent_rows_are_negative():
    tables = rules(2, 1, [0.4, 0.3, 0.3], 0.015) + rules(2, 0, [0.2, 0.2, 0.1], 0.08)
    for seed in range(8):
        panel = draw([0.94, 0.06], tables, 1000, seed)
        model = fitted(panel.votes, **panel.labels(np.flatnonzero(panel.gold == 0)[:25]))
        assert model.predict_proba([[-1] * 6])[0, 1] < 0.4, seed
