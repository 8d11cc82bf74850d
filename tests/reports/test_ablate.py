import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.common import measure
from benchmarks.reports import first
from snorkel_amcl import Sources
from tests.synthetic import fitted, make_votes


def error(L, gold, n_classes, **arguments):
    return measure(fitted(L, n_classes, **arguments).predict_proba(L), gold)["error"] / 100


def test_every_form_of_input(case):
    table = case.model.ablate(case.L, case.labels)
    assert sorted(table.index, key=str) == sorted(case.model.source_names_, key=str)
    assert_array_equal(table.order, table.saved)
    assert (table.error_change.between(table.best_case - 1e-9, table.worst_case + 1e-9)).all()
    assert (table.total_change <= table.total_worst_case + 1e-9).all()


@pytest.mark.parametrize("count", [0, 40, 400])
@pytest.mark.parametrize("balance", [None, [0.3, 0.33, 0.37]])
def test_the_bounds_hold_for_real_refits_and_meet_with_every_label(count, balance):
    L, gold = make_votes(coverage=0.5, seed=count)
    given = {"Y_train": first(gold, count), "class_balance": balance}
    table, whole = fitted(L, 3, **given).ablate(L, given["Y_train"]), error(L, gold, 3, **given)
    alone = np.array([error(np.delete(L, at, 1), gold, 3, **given) for at in table.index]) - whole
    rests = [np.delete(L, table.index[:gone], 1) for gone in range(1, 5)]
    total = np.array([error(rest, gold, 3, **given) for rest in rests]) - whole
    assert ((table.best_case - 1e-9 <= alone) & (alone <= table.worst_case + 1e-9)).all()
    assert (total <= table.total_worst_case[:-1] + 1e-9).all()
    assert_allclose(table.error_change, alone, atol=1e-9 if count == 400 else 0.1)
    if count == 400:
        assert_allclose(table[["best_case", "worst_case"]].T, [alone, alone], atol=1e-9)
        assert_allclose(table.total_change[:-1], total, atol=1e-9)


def test_copies_do_not_hide_each_other_and_the_dearer_goes_first():
    votes, gold = make_votes(2000, 5, 3, 1, accuracy=[0.95, 0.6, 0.6, 0.6, 0.6])
    L = pd.DataFrame(votes, columns=["dear", *"abcd"]).assign(cheap=votes[:, 0])
    Y, costs = first(gold, 200), dict.fromkeys(L, 1) | {"dear": 10}
    table = fitted(L, 3, Y_train=Y).ablate(L, Y, costs)
    assert (table.error_change[["dear", "cheap"]].abs() < 0.02).all()
    assert (table.index[0], table.index[-1]) == ("dear", "cheap")
    assert table.saved.iloc[0] == 10 and table.total_change.iloc[:-1].max() < 0.04


def test_sources_that_mislead_the_model_have_a_negative_sign():
    votes, gold = make_votes(2000, 2, 2, 1, accuracy=[0.9, 0.6])
    L = np.column_stack([votes, np.where(np.arange(2000) % 10, votes[:, 1], -1)])
    L[:, 2] = np.where(np.arange(2000) % 3, L[:, 2], 1 - gold)
    table = fitted(L).ablate(L, first(gold, 300))
    truth = error(L[:, :1], gold, 2) - error(L, gold, 2)
    assert truth < -0.05 and table.index[-1] == 0
    assert table.total_change.iloc[1] == pytest.approx(truth, abs=0.04)


def test_the_only_source_that_bears_on_the_labels_is_kept_longest():
    L, gold = make_votes(1500, 4, 2, 1, accuracy=[0.85] * 4)
    gold = np.random.default_rng(1).permutation(gold)  # The four agree on something else.
    L = np.column_stack([L, gold])
    table = fitted(L, Y_train=gold, picked="random").ablate(L, gold, picked="random")
    assert table.index[-1] == 4 and table.error_change[4] > 0.3


def test_labels_come_on_the_rows_or_beside_them():
    L, gold = make_votes(600)
    dev = {"L_dev": L[:100], "Y_dev": gold[:100]}
    table = fitted(L[100:], 3, **dev).ablate(L[100:], **dev)
    whole = error(L[100:], gold[100:], 3, **dev)
    for at, line in table.iterrows():
        rest = np.delete(L, at, 1)
        true = error(rest[100:], gold[100:], 3, L_dev=rest[:100], Y_dev=gold[:100]) - whole
        assert line.best_case <= true <= line.worst_case and abs(line.error_change - true) < 0.04


def test_of_many_sources_the_useful_stay_longest_even_if_copied():
    skill = np.where(np.arange(120) < 4, 0.9, 0.36)
    L, gold = make_votes(500, 120, 3, 0.5, accuracy=skill)
    L, Y = np.column_stack([L, L[:, :4], L[:, :4]]), first(gold, 100)
    table = fitted(L, 3, Y_train=Y).ablate(L, Y)
    assert sorted(table.index) == list(range(128))
    assert {at % 120 % 4 for at in table.index[-12:] if at % 120 < 8 and at not in range(4, 8)} == {
        0,
        1,
        2,
        3,
    }
    assert table[["error_change", "total_change"]].notna().all(axis=None)
    whole = error(L, gold, 3, Y_train=Y)
    for line in table.dropna(subset="total_worst_case").iloc[:6].itertuples():
        true = error(np.delete(L, table.index[: line.order], 1), gold, 3, Y_train=Y) - whole
        assert true <= line.total_worst_case + 1e-9


def test_ratings_are_judged_by_distance():
    L, gold = make_votes(300, 4, 5, 1)
    model = fitted(L, 5, {"ordinal": True}, Y_train=gold)
    refit = fitted(L[:, :3], 5, {"ordinal": True}, Y_train=gold)
    rise = np.abs(refit.predict(L[:, :3]) - gold).mean() - np.abs(model.predict(L) - gold).mean()
    assert model.ablate(L, gold).error_change[3] == pytest.approx(rise)


def test_stated_intervals_go_with_their_source():
    votes, gold = make_votes(n_sources=3)
    L = pd.DataFrame(votes, columns=list("abc"))
    for stated in ({"a": 0.5, "c": 0.8}, fitted(L, 3).get_intervals()):
        rest = (
            {"a": 0.5}
            if isinstance(stated, dict)
            else stated[~stated.source.isin(["c", "(no vote)"])]
        )
        refit, whole = (
            fitted(L[["a", "b"]], 3, {"intervals": rest}),
            fitted(L, 3, {"intervals": stated}),
        )
        errors = [
            measure(model.predict_proba(L[model.source_names_]), gold)["error"]
            for model in (refit, whole)
        ]
        assert whole.ablate(L, gold).error_change["c"] == pytest.approx(
            (errors[0] - errors[1]) / 100
        )


def test_costs_follow_the_names_or_the_columns():
    L = pd.DataFrame(make_votes(n_sources=3)[0], columns=list("abc"))
    model, expected = fitted(L, 3), {"a": 0, "b": 2, "c": 50}
    for rows, costs in ((L, pd.Series(expected)[::-1]), (L[["c", "a", "b"]], [50, 0, 2])):
        table = model.ablate(Sources(rows), costs=costs)
        assert table.cost.to_dict() == expected and list(table.index) == ["c", "b", "a"]
    for costs, words in (
        ({"a": 1}, "lacks the sources 'b', 'c'"),
        (expected | {"d": 1}, "unknown sources 'd'"),
        ([1, 2], "3 sources"),
        (dict.fromkeys(expected, [1, 2]), "one number for each"),
        ([1, -2, 3], "-2.0 for the source 'b'"),
        ([1, np.nan, 3], "nan for the source 'b'"),
    ):
        with pytest.raises(ValueError, match=words):
            model.ablate(L, costs=costs)
