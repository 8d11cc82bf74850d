import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from snorkel_amcl import AMCLLabelModel, Sources
from tests.synthetic import fitted, make_votes, one_hot

SAVED = Path(__file__).parents[1] / "saved_models"


def rules(positives=0.5, seed=0, n_rows=3000):
    """Three rules for each class, which fire on 30 to 40% of it and on 3% of the other."""
    rng = np.random.default_rng(seed)
    gold, says = 1 * (rng.random(n_rows) < positives), np.repeat([1, 0], 3)
    rates = np.where(gold[:, None] == says, [0.4, 0.3, 0.3] * 2, 0.03)
    return np.where(rng.random(rates.shape) < rates, says, -1), gold


def judges(positives=0.5, seed=0, accuracy=(0.9, 0.85, 0.8, 0.75, 0.7)):
    rng = np.random.default_rng(seed)
    gold = 1 * (rng.random((3000, 1)) < positives)
    return np.where(rng.random((3000, len(accuracy))) < accuracy, gold, 1 - gold), gold[:, 0]


def named(model, L):
    table = model.drift(L)
    assert ((table.flag != "") == table.changed).all()
    return table.flag[table.changed].to_dict()


def test_the_rows_of_the_fit_show_no_change(case):
    table = case.model.drift(case.L)
    assert len(table) == case.L.shape[1] and not table.changed.any()
    assert_allclose(table.coverage, table.coverage_before)
    assert_allclose(table.agreement, table.agreement_before)
    assert_allclose(table.output_change, 0, atol=1e-9)


def test_the_figures_are_those_counted_by_hand():
    old, new = make_votes(seed=0)[0], make_votes(seed=1, coverage=0.6)[0]
    table = fitted(old, 3).drift(old)
    for source in range(5):
        own, others = old[:, [source]], np.delete(old, source, axis=1)
        met = (own[:, 0] >= 0) & (others >= 0).any(axis=1)
        shares = (others == own).sum(axis=1)[met] / (others >= 0).sum(axis=1)[met]
        assert table.agreement[source] == pytest.approx(shares.mean())
    table = fitted(old, 3).drift(new)
    assert_allclose(table.coverage, (new >= 0).mean(axis=0))
    before, after = (np.nanmean(one_hot(votes, 3), axis=0) for votes in (old, new))
    assert_allclose(table.output_change, np.abs(after - before).sum(axis=1) / 2)


@pytest.mark.parametrize("positives", [0.05, 0.2, 0.5])
@pytest.mark.parametrize("fault", ["always", "never", "more often", "other class"])
def test_a_broken_rule_is_named_alone(fault, positives):
    model, (later, gold) = fitted(rules(positives)[0]), rules(positives, seed=1)
    extra = np.random.default_rng(2).random(len(gold)) < 0.28
    later[:, 0] = {
        "always": 1,
        "never": -1,
        "more often": np.where(extra, 1, later[:, 0]),
        "other class": np.where(later[:, 0] == 1, 0, -1),
    }[fault]
    assert list(named(model, later)) == [0]


@pytest.mark.parametrize("n_judges", [3, 5])
@pytest.mark.parametrize("soft", [False, True])
def test_a_judge_that_gets_worse_with_the_same_outputs_is_named_alone(n_judges, soft):
    old, new = judges()[0], judges(seed=1, accuracy=[0.9, 0.6, 0.8, 0.75, 0.7])[0]
    old, new = (0.1 + 0.8 * one_hot(votes, 2) if soft else votes for votes in (old, new))
    assert named(fitted(old[:, :n_judges]), new[:, :n_judges]) == {1: "agreement"}


@pytest.mark.parametrize("panel", [rules, judges])
@pytest.mark.parametrize(("before", "after"), [(0.5, 0.85), (0.05, 0.3), (0.3, 0.05)])
def test_a_new_class_balance_is_told_from_a_changed_source(panel, before, after):
    model, later = fitted(panel(before)[0]), panel(after, seed=1)[0]
    assert set(model.drift(later).cause) - {""} == {"class balance"}
    later[::2, 1] = np.where(later[::2, 1] < 0, -1, 1 - later[::2, 1])
    assert list(named(model, later)) == [1]


def test_a_change_must_be_more_than_chance_and_enough_to_matter():
    model = fitted(make_votes(100_000, 4, 2, 0.5)[0])
    assert not named(model, make_votes(100_000, 4, 2, 0.52, seed=1)[0])
    assert not named(model, make_votes(8, 4, 2, 0.7, seed=1)[0])
    assert len(named(model, make_votes(2000, 4, 2, 0.7, seed=1)[0])) == 4


def crowd(seed, turned=0, first_worker=0):
    """A thousand workers, who are not equally busy from one batch to the next."""
    rng, skill = np.random.default_rng(seed), np.random.default_rng(0).uniform(0.6, 0.9, 1100)
    skill[:turned] = 0
    busy = rng.uniform(0.2, 1, 1000) + 4 * (np.arange(1000) < 10)
    item, worker = (
        np.arange(40_000) // 5,
        first_worker + rng.choice(1000, 40_000, p=busy / busy.sum()),
    )
    gold, guess = rng.integers(3, size=8000)[item], rng.integers(3, size=40_000)
    vote = np.where(rng.random(40_000) < skill[worker], gold, guess)
    lines = pd.DataFrame({"item": item, "source": worker, "vote": vote})
    return Sources.from_long(lines.drop_duplicates(["item", "source"]))


def test_among_a_thousand_workers_only_those_who_changed_are_named():
    model = fitted(crowd(1), 3)
    assert not named(model, crowd(2))
    assert not named(model, crowd(3, first_worker=100))  # Some leave, and others are new.
    assert sorted(named(model, crowd(4, turned=10))) == list(range(10))


def test_a_saved_or_pickled_model_gives_the_same_table(tmp_path):
    model, later = fitted(judges()[0]), judges(seed=1, accuracy=[0.9, 0.6, 0.8, 0.75, 0.7])[0]
    model.save(tmp_path / "model")
    for twin in (AMCLLabelModel().load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        pd.testing.assert_frame_equal(twin.drift(later), model.drift(later))


@pytest.mark.parametrize("path", ["v1/plain.amcl", "v2/reference.amcl"])
def test_a_model_of_an_older_format_compares_all_but_agreement(path):
    model = AMCLLabelModel().load(SAVED / path)
    later = np.full((500, len(model.source_names_)), -1)
    table = model.drift(later)
    assert table.agreement_before.isna().all() and (table.coverage_before > 0).all()
    assert set(table.flag[table.coverage_before > 0.6]) == {"coverage"}


def test_summary_does_not_let_old_labels_or_old_weights_vouch_for_new_rows():
    (votes, gold), (later, truth) = rules(), rules(seed=1)
    model = fitted(votes, Y_train=np.where(np.arange(3000) < 500, gold, -1))
    table = model.summary(later)
    assert not table.labeled.any() and (table.upper - table.lower > 0.5).all()
    later[:, 0] = 1
    table = model.summary(later)
    assert table.flag.str.contains("changed").tolist() == [True] + [False] * 5
    assert table.accuracy[0] == pytest.approx(truth.mean(), abs=0.15)
