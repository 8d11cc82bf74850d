import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from benchmarks import reports
from benchmarks.reports import accuracy as true_accuracy
from benchmarks.reports import first
from snorkel_amcl import Sources
from snorkel_amcl.demo import SIGNATURES, digit_frames
from tests.synthetic import fitted, make_votes, one_hot


def test_every_form_of_input(case):
    for Y in (None, case.labels, case.gold):
        table = case.model.summary(case.L, Y)
        assert len(table) == case.L.shape[1]
        figures = table[["coverage", "lower", "accuracy", "upper", "influence"]]
        assert ((figures >= 0) & (figures <= 1 + 1e-9)).all(axis=None)
        assert ((table.lower <= table.accuracy) & (table.accuracy <= table.upper)).all()
        assert (table.labeled > 0).all() == (Y is not None)


def test_counts_and_accuracy_agree_with_the_labels():
    L, gold = make_votes(9000, 12)  # Enough distinct rows to be sampled.
    model = fitted(L, 3)
    table = model.summary(L, gold)
    assert_allclose(table.coverage, (L >= 0).mean(axis=0))
    assert_array_equal(table.labeled, (L >= 0).sum(axis=0))
    assert_allclose(table.accuracy, true_accuracy(L, gold), atol=0.01)
    assert not model.summary(L).labeled.any()


def test_without_labels_the_accuracy_is_that_of_get_weights():
    L = make_votes()[0]
    model = fitted(L, 3)
    assert_allclose(model.summary(L).accuracy, model.get_weights(), atol=1e-6)


def test_a_soft_source_is_judged_by_its_top_class():
    L, gold = make_votes()
    soft = 0.3 * one_hot(L, 3) + 0.7 / 3
    assert_allclose(fitted(soft).summary(soft, gold).accuracy, true_accuracy(L, gold), atol=0.01)


def test_ranges_narrow_with_labels():
    L, gold = make_votes(1000)
    model, widths = fitted(L, 3), []
    for count in (0, 30, 300):
        table = model.summary(L, first(gold, count))
        assert_array_equal(table.labeled, (L[:count] >= 0).sum(axis=0))
        widths.append((table.upper - table.lower).mean())
    assert (np.diff(widths) < -0.1).all()


@pytest.mark.parametrize("predictor", ["softmax", "convex"])
def test_influence_is_the_share_of_labels_that_change(predictor):
    L, gold = make_votes(coverage=0.4)
    model = fitted(L, 3, {"predictor": predictor}, Y_train=first(gold, 30))
    without = [np.where(np.arange(5) == source, -1, L) for source in range(5)]
    changed = [np.mean(model.predict(votes) != model.predict(L)) for votes in without]
    assert_allclose(model.summary(L).influence, changed)


def test_influence_of_soft_sources():
    soft = softmax(np.random.default_rng(0).normal(size=(300, 4, 3)), axis=2)
    model = fitted(soft)
    without = [np.where(np.arange(4)[:, None] == source, np.nan, soft) for source in range(4)]
    changed = [np.mean(model.predict(votes) != model.predict(soft)) for votes in without]
    assert_allclose(model.summary(soft).influence, changed)


def test_flags_and_copies():
    votes, gold = make_votes(1000, 5, 2, accuracy=[0.8, 0.75, 0.85, 0.8, 0.2])
    L = pd.DataFrame(votes, columns=["a", "b", "c", "d", "liar"])
    L = L.assign(twin=L.a, cousin=L.b.mask((L.index < 40) & (L.b == gold), -1), mute=-1, same=1)
    model = fitted(L)
    for table in (model.summary(L), model.summary(L, first(gold, 200))):
        sure = table.drop("cousin")  # Whether it can go depends on how a refit breaks ties.
        assert sure.flag[sure.flag != ""].to_dict() == {
            "liar": "worse than chance",
            "twin": "redundant",
            "mute": "dead",
            "same": "guessing",
        }
        assert list(sure.index[~sure.keep]) == ["twin", "mute"]
    copies = {name: others for name, others in table.near_copies.items() if others}
    assert copies == {"a": ["twin"], "twin": ["a"], "b": ["cousin"], "cousin": ["b"]}
    assert not table.influence[["a", "twin", "mute"]].any()
    assert table.influence["cousin"] < 0.02 < table.influence["c"]
    assert table.loc["mute", ["accuracy", "lower", "upper"]].isna().all()


@pytest.mark.parametrize("family", [reports.judges, reports.yes_prompts, reports.eager_judges])
def test_without_labels_prompts_that_err_together_fool_neither_ranges_nor_flags(family):
    held = []
    for seed in range(10):
        L, gold, n_classes = family(np.random.default_rng(seed), 1000)
        table, truth = fitted(L, n_classes).summary(L), true_accuracy(L, gold)
        held.append(((table.lower <= truth) & (truth <= table.upper)).mean())
        assert not table.flag[truth > 0.7].str.contains("worse").any()
    assert np.mean(held) > 0.88


@pytest.mark.parametrize("count", [0, 100])
def test_the_better_of_two_near_copies_is_kept(count):
    votes, gold = make_votes(3000, 5, 2, 1, accuracy=[0.8] * 5)
    worse = np.where(np.arange(3000) % 40, votes[:, 0], 1 - gold)
    L, Y = np.column_stack([worse, votes]), first(gold, count)
    assert list(fitted(L, Y_train=Y).summary(L, Y).keep[:2]) == [False, True]


@pytest.mark.parametrize("seed", range(5))
def test_the_filter_keeps_experts_that_are_known_only_by_their_agreement(seed):
    panel = reports.experts(np.random.default_rng(seed), 1000)
    Y = first(panel[1], 0)
    keep = fitted(panel[0], panel[2]).summary(panel[0]).keep.to_numpy()
    assert reports.error(panel, Y, keep) < reports.error(panel, Y) + 0.5


@pytest.mark.parametrize("in_fit", [False, True])
@pytest.mark.parametrize("picked", ["mistakes", "one class"])
def test_labels_that_are_no_random_sample_do_not_condemn_good_sources(picked, in_fit):
    L, gold = make_votes(3000, 5, 2, accuracy=[0.92, 0.7, 0.7, 0.7, 0.9])
    L[L[:, 4] == 1, 4] = -1  # A rule for class 0.
    chosen = fitted(L).predict(L) == 1 - gold if picked == "mistakes" else gold == 1
    Y = np.where(chosen & (np.cumsum(chosen) <= 200), gold, -1)
    model, truth = fitted(L, Y_train=Y if in_fit else None), true_accuracy(L, gold)
    table = model.summary(L, Y)
    assert (table.flag == "").all() and ((table.lower <= truth) & (truth <= table.upper)).all()
    assert model.ablate(L, Y).error_change[0] > 0.03


def test_as_many_labels_of_each_class_count_where_the_classes_are_even():
    L, gold = make_votes(2000, 5, 10)
    rank = pd.Series(gold).groupby(gold).cumcount()
    table = fitted(L, 10).summary(L, np.where(rank < 10, gold, -1))
    assert (table.upper - table.lower).max() < 0.25


def test_ratings_have_a_leniency_and_a_noise():
    rng = np.random.default_rng(0)
    gold = rng.integers(1, 6, size=2000)
    L = np.clip(np.rint(rng.normal(gold[:, None] + [0, 1, -0.5, 0], [0.4, 0.5, 0.5, 1.2])), 1, 5)
    Y, excess = first(gold, 300), L - gold[:, None]
    table = fitted(L, None, {"classes": [1, 2, 3, 4, 5], "ordinal": True}, Y_train=Y).summary(L, Y)
    assert_allclose(table.leniency, excess.mean(axis=0), atol=0.1)
    assert_allclose(table.noise, excess.std(axis=0), atol=0.1)


def test_a_rule_for_a_rare_class_need_only_beat_that_class_share():
    rng = np.random.default_rng(0)
    gold = (rng.random(3000) < 0.05).astype(int)
    fires = rng.random((3000, 2)) < np.where(gold[:, None], [0.8, 0.01], [0.1, 0.5])
    L = np.where(fires, 1, -1)
    table = fitted(L, Y_train=gold, picked="random").summary(L, gold)
    assert table.accuracy[0] < 0.5
    assert list(table.flag) == ["", "worse than chance"]


def test_a_copy_is_one_that_means_the_same():
    votes = make_votes(n_classes=3)[0]
    L = Sources(votes=votes, excluded=votes[:, :1], soft=one_hot(votes[:, 1:2], 3))
    table = fitted(L, 3).summary(L)
    assert list(table.near_copies) == [[], [6], [], [], [], [], [1]]
    assert not table.influence[[1, 6]].any()


def test_good_sources_that_correct_each_other_are_not_redundant():
    L = make_votes(5000, 3, 10, coverage=1, accuracy=[0.97] * 3)[0]
    table = fitted(L, 10).summary(L)
    assert table.near_copies.map(len).all()
    assert (table.flag == "").all()


def test_rows_with_no_vote_at_all():
    model = fitted(make_votes()[0], 3)
    assert (model.summary(np.full((4, 5), -1), [0, 1, -1, 2]).flag == "dead").all()
    with pytest.raises(ValueError, match="L is empty"):
        model.summary(np.zeros((0, 5), int))


@pytest.mark.parametrize(("n_sources", "n_classes"), [(5000, 5), (20, 1500)])
def test_many_sources_or_classes_take_little_memory(n_sources, n_classes):
    rng, (rows, place) = np.random.default_rng(0), np.indices((3000, 4))
    gold = rng.integers(n_classes, size=3000)
    sources = rng.integers(n_sources // 4, size=rows.shape) * 4 + place
    right = rng.random(rows.shape) < 0.8
    votes = np.where(right, gold[:, None], rng.integers(n_classes, size=rows.shape))
    table = sp.coo_array((votes.ravel() + 1, (rows.ravel(), sources.ravel())), (3000, n_sources))
    L = Sources.from_sparse(table, first_class=1)
    model = fitted(L, n_classes)
    tracemalloc.start()
    summary, suggested = model.summary(L, gold), model.suggest_rows(L, 5, first(gold, 20))
    shares, peak = model.explain(L[:3]), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < max(n_sources**2, 15 * 3000 * n_classes) * 8  # Or a few labelings.
    assert np.average(summary.accuracy.fillna(0), weights=summary.coverage) == pytest.approx(
        np.mean(votes == gold[:, None]), abs=0.1
    )
    assert len(set(suggested)) == 5
    assert_allclose(softmax(shares.sum(axis=1), axis=1), model.predict_proba(L[:3]), atol=1e-9)


def test_a_screening_item_that_all_workers_share_takes_little_memory():
    rng, workers = np.random.default_rng(0), np.arange(10_000)
    items = np.concatenate([0 * workers, 1 + workers // 4])
    lines = pd.DataFrame({"item": items, "source": np.tile(workers, 2)})
    L = Sources.from_long(lines.assign(vote=(items + (rng.random(len(items)) < 0.2)) % 2))
    model = fitted(L)
    tracemalloc.start()
    table, rows = model.summary(L), model.suggest_rows(L, 5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6  # A table of all the pairs would take 800 MB.
    assert table.keep.all() and len(rows) == 5


def test_guessers_are_found_in_a_crowd():
    """Ten workers answer at random, and five always give the same answer."""
    accuracy = np.where(np.arange(100) < 10, 0.5, 0.8)
    L, gold = make_votes(2000, 100, 2, 0.07, accuracy=accuracy)
    L[:, 10:15] = np.where(L[:, 10:15] < 0, -1, 1)
    for Y in (None, gold):
        table = fitted(L).summary(L, Y)
        flagged = set(table.index[table.flag != ""])
        assert flagged <= set(range(15)) and len(flagged) >= 13 and table.keep.all()


def test_good_rules_for_one_class_are_not_guessers_beside_weak_detectors():
    _, rules, strokes, gold = digit_frames()
    L = Sources(rules, attributes=strokes, signatures=SIGNATURES)
    flags = fitted(L, 10).summary(L).flag[rules.columns]
    assert (true_accuracy(rules.to_numpy(), gold.to_numpy()) > 0.3).all()  # Chance is 0.1.
    assert not flags.str.contains("guessing").any()


def test_a_few_unlucky_votes_do_not_make_a_guesser():
    L = make_votes(1000, 1000, 2, 0.005, accuracy=[0.8] * 1000)[0]
    assert fitted(L).summary(L).flag.str.contains("guessing").mean() < 0.005


def test_labels_count_as_they_were_picked():
    L, gold = make_votes(1000)
    model, Y = fitted(L, 3), first(gold, 200)
    assert model.summary(L, Y, picked="mistakes").upper.equals(model.summary(L).upper)
    assert model.summary(L, Y, picked="random").equals(model.summary(L, Y))
