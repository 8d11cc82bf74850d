"""`triage`, `class_shares` and `class_report` as a user calls them, and their plots."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy.stats import beta
from sklearn.metrics import precision_score, recall_score

from benchmarks.validity import report_missed, shares_missed
from snorkel_amcl import Sources
from snorkel_amcl.plots.guarantees import plot_class_report, plot_class_shares, plot_triage
from tests.synthetic import fitted, make_votes

VOTES, GOLD = make_votes(3400, n_sources=8, coverage=0.5)
GIVEN = L, L_DEV, Y_DEV = VOTES[400:], VOTES[:400], GOLD[:400]
Y = np.where(np.arange(len(GOLD)) < 400, GOLD, -1)
NAMES = ["gull", "$wren$", "tern"]


@pytest.fixture(scope="module")
def model():
    return fitted(L, 3, L_dev=L_DEV, Y_dev=Y_DEV)


def test_triage_accepts_the_surest_rows(model):
    result = model.triage(*GIVEN, precision=0.92)
    right = result.labels == GOLD[400:]
    assert right[result.accepted].mean() >= 0.92 > right.mean()
    assert result.n_accepted == result.accepted.sum() > 1000
    assert result.more_labels is None
    assert f"at least 92% of the {result.n_accepted:,} rows that are accepted" in str(result)


def test_triage_for_one_class_accepts_no_other(model):
    result = model.triage(*GIVEN, precision=0.85, label=2)
    assert set(result.labels[result.accepted]) == {2}
    assert (GOLD[400:][result.accepted] == 2).mean() >= 0.85
    assert "accepted as 2" in str(result)


def test_triage_says_how_many_more_labels_it_would_take():
    votes, gold = make_votes(20_000, n_classes=2, coverage=1, accuracy=[0.97] * 5)
    model = fitted(votes, 2)
    result = model.triage(votes[100:], votes[:100], gold[:100], precision=0.99)
    assert not result.accepted.any()
    assert f"About {result.more_labels} more labels" in str(result)
    total = 100 + result.more_labels
    assert total < 1000
    assert model.triage(votes[total:], votes[:total], gold[:total], precision=0.99).n_accepted


def test_triage_says_when_labels_would_not_help():
    votes, gold = make_votes(2000, n_sources=1, coverage=1, accuracy=[0.7])
    result = fitted(votes, 3).triage(votes[200:], votes[:200], gold[:200])
    assert (result.n_accepted, result.more_labels) == (0, None)
    assert "do not suggest that more would help" in str(result)


@pytest.mark.parametrize(("n_labeled", "n_unlabeled"), [(1, 1), (1, 50), (200, 1)])
def test_tiny_inputs_give_results_in_range(model, n_labeled, n_unlabeled):
    given = L[:n_unlabeled], L_DEV[:n_labeled], Y_DEV[:n_labeled]
    shares, report = model.class_shares(*given), model.class_report(*given)
    assert model.triage(*given, precision=0.99).n_accepted <= (n_labeled > 1)
    assert ((shares.lower >= 0) & (shares.lower <= shares.upper) & (shares.upper <= 1)).all()
    assert report.filter(regex="lower|upper").stack().between(0, 1).all()


def test_a_class_that_is_never_predicted_is_never_accepted():
    votes, gold = make_votes(600, n_classes=2)
    model, given = fitted(votes, 3), (votes[100:], votes[:100], gold[:100])
    assert model.triage(*given, label=2).n_accepted == 0
    assert model.class_shares(*given).lower[2] == 0
    assert model.class_report(*given).loc[2, "n_labels"] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"precision": 95}, "precision=95, but"),
        ({"label": 3}, "label=3, but"),
        ({"label": [1]}, "label=.1., but"),
    ],
)
def test_bad_arguments_are_named(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.triage(*GIVEN, **arguments)


def test_shares_hold_the_truth_and_beat_the_labels_alone(model):
    shares, seen = model.class_shares(*GIVEN, delta=0.01), np.bincount(Y_DEV)
    alone = beta.isf(0.005, seen + 1, 400 - seen) - beta.ppf(0.005, seen, 401 - seen)
    assert list(shares) == ["estimate", "lower", "upper"]
    assert not shares_missed(shares, GOLD).any()
    assert (shares.upper - shares.lower < 0.8 * alone).all()
    assert shares.estimate.sum() == pytest.approx(1)


def test_shares_correct_sources_that_all_miss_a_class():
    shown = np.where((GOLD == 2) & (np.arange(len(GOLD)) % 2 == 0), 0, GOLD)
    votes = np.where(VOTES >= 0, shown[:, None], -1)
    assert not shares_missed(fitted(votes, 3).class_shares(votes, Y=Y, delta=0.01), GOLD).any()


def test_shares_learn_what_attributes_mean_if_nothing_says():
    present = 1.0 * (GOLD[:, None] == np.arange(3))
    table = Sources(attributes=present)
    shares = fitted(table, 3, Y_train=Y).class_shares(table, Y=Y)
    assert not shares_missed(shares, GOLD).any()
    assert (shares.upper - shares.lower < 0.03).all()


def test_rows_left_without_a_label_may_be_of_any_class(model):
    blank = np.where((Y_DEV == 1) & (np.arange(400) % 2 == 0), -1, Y_DEV)
    assert not shares_missed(model.class_shares(L, L_DEV, blank, 0.01), GOLD).any()
    report = model.class_report(L, L_DEV, blank, 0.01)
    assert not report_missed(report, model.predict(L), GOLD[400:]).any()


def test_the_report_shows_the_labels_scores_within_bounds(model):
    report = model.class_report(*GIVEN, delta=0.01)
    for name, score in (("precision", precision_score), ("recall", recall_score)):
        assert_allclose(report[name], score(Y_DEV, model.predict(L_DEV), average=None))
        assert (report[f"{name}_upper"] - report[f"{name}_lower"] < 0.45).all()
    assert not report_missed(report, model.predict(L), GOLD[400:]).any()
    assert_array_equal(report.n_predicted, np.bincount(model.predict(L) + 1)[1:])


def test_the_report_is_about_the_users_model_however_bad():
    model = fitted(VOTES, 3, Y_train=np.where(Y >= 0, np.minimum(Y, 1), -1))
    report = model.class_report(*GIVEN, delta=0.01)
    assert not report_missed(report, model.predict(L), GOLD[400:]).any()


def test_the_form_of_the_call_does_not_matter(model):
    distinct, row, counts = np.unique(L, axis=0, return_inverse=True, return_counts=True)
    by_class = np.argsort(Y_DEV)
    counted = distinct, L_DEV[by_class], Y_DEV[by_class]
    for call in (model.class_shares, model.class_report):
        assert_frame_equal(call(VOTES, Y=Y), call(*GIVEN))
        assert_frame_equal(call(*counted, sample_weight=counts), call(*GIVEN))
    accepted = model.triage(*GIVEN, 0.9).accepted
    assert_array_equal(model.triage(*counted, 0.9, sample_weight=counts).accepted[row], accepted)
    inside = model.triage(VOTES, Y=Y, precision=0.9)
    assert_array_equal(inside.accepted, np.append(np.zeros(400, bool), accepted))
    assert_array_equal(inside.labels[:400], Y_DEV)


def test_results_come_in_the_form_of_the_input():
    words = np.array([*NAMES, None])
    frame = pd.DataFrame(words[VOTES], np.arange(len(VOTES)) * 2, list("abcdefgh"))
    gold = pd.Series(words[Y], frame.index)
    model = fitted(frame, None, {"classes": NAMES}, Y_train=gold)
    result = model.triage(frame, Y=gold, precision=0.8, label="Tern ")
    assert result.accepted.index.equals(frame.index)
    assert set(result.labels[result.accepted]) == {"tern"}
    assert list(model.class_shares(frame, Y=gold).index) == NAMES
    pl = pytest.importorskip("polars")
    table = pl.from_pandas(frame)
    assert model.class_report(table, Y=pl.from_pandas(gold))["class"].to_list() == NAMES
    assert isinstance(model.triage(table, Y=pl.from_pandas(gold)).accepted, pl.Series)


def test_ratings_are_judged_by_their_median():
    rng = np.random.default_rng(0)
    gold = rng.integers(5, size=1500)
    votes = np.clip(np.rint(gold[:, None] + 1.3 * rng.normal(size=(1500, 2))), 0, 4).astype(int)
    model, given = fitted(votes, 5, {"ordinal": True}), (votes[300:], votes[:300], gold[:300])
    medians = model.predict(votes[300:])
    assert (medians != model.predict_proba(votes[300:]).argmax(axis=1)).any()
    assert_array_equal(model.triage(*given, held_out=True).labels, medians)
    counts = np.bincount(medians + 1, minlength=6)[1:]
    assert_array_equal(model.class_report(*given).n_predicted, counts)


def test_the_plots_draw_the_results(model):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    axes, result = figure.subplots(3), model.triage(*GIVEN, precision=0.9)
    shares = model.class_shares(*GIVEN).set_axis(NAMES)
    assert_array_equal(plot_triage(result, axes[0]).lines[0].get_ydata(), result.curve["precision"])
    drawn = plot_class_shares(shares, axes[1]).collections[0].get_segments()
    assert_allclose(sorted(line[0, 0] for line in drawn), sorted(shares.lower))
    assert r"\$wren\$" in [label.get_text() for label in axes[1].get_yticklabels()]
    assert len(plot_class_report(model.class_report(*GIVEN), axes[2]).collections) == 2
    for plot in (plot_triage, plot_class_report):
        with pytest.raises(TypeError, match="(triage|class_report) returns"):
            plot(shares)
