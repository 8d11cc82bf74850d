"""`Audit` as a user calls it, against SciPy's exact tests and by counting broken promises."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare, hypergeom
from sklearn.metrics import precision_score, recall_score

from benchmarks.validity import report_missed, shares_missed, triage_fails
from snorkel_amcl import Audit, plots
from tests.synthetic import fitted, make_votes

RNG = np.random.default_rng(0)
LABELS = RNG.choice(3, 3000, p=[0.7, 0.25, 0.05])
SURE = 1 - 0.5 * RNG.random(3000) ** 3
GOLD = np.where(RNG.random(3000) < SURE, LABELS, (LABELS + RNG.integers(1, 3, 3000)) % 3)
PROBS = np.where(LABELS[:, None] == np.arange(3), SURE[:, None], (1 - SURE[:, None]) / 2)
WRONG = LABELS != GOLD
NAMES = np.array(["gull", "wren", "tern"])


@pytest.mark.parametrize(("n", "delta"), [(1, 0.1), (30, 0.01), (200, 0.1), (2990, 0.1)])
def test_the_bound_inverts_the_hypergeometric_test(n, delta):
    audit = Audit(LABELS, n)
    kept = hypergeom.cdf(WRONG[audit.rows].sum(), 3000, np.arange(3001), n) > delta
    assert audit.certify(GOLD[audit.rows], delta).error_bound == (kept.sum() - 1) / 3000


@pytest.mark.parametrize("focus", ["error", "classes"])
def test_labeling_every_row_leaves_no_doubt(focus):
    audit = Audit(LABELS, 10**6, probs=PROBS, focus=focus)
    gold = GOLD[audit.rows]
    assert audit.certify(gold).error_bound == WRONG.mean()
    assert_allclose(audit.class_shares(gold).T, [np.bincount(GOLD) / 3000] * 3)
    for name, score in (("precision", precision_score), ("recall", recall_score)):
        found = audit.class_report(gold).filter(like=name)
        assert_allclose(found.T, [score(GOLD, LABELS, average=None)] * 3)
    for target in ({"error": 0.01}, {"precision": 0.99}):
        result = audit.triage(gold, **target)
        assert_array_equal(result.labels, GOLD)
        assert not result.review.any()


@pytest.mark.parametrize("focus", ["error", "classes"])
def test_no_promise_is_broken_more_often_than_it_may_be(focus):
    """At a delta of 0.3, so that 200 draws tell. Labelers skip some of the mistakes."""
    answers, broken = pd.Series(np.where(WRONG & (np.arange(3000) % 9 == 0), -1, GOLD)), []
    for seed in range(200):
        audit = Audit(LABELS, 90, probs=PROBS, focus=focus, seed=seed)
        gold = answers[audit.rows]
        line = [audit.certify(gold, 0.3).error_bound < WRONG.mean()]
        for target in ({"error": 0.05}, {"precision": 0.92}):
            line.append(triage_fails(audit.triage(gold, delta=0.3, **target), LABELS, GOLD))
        if seed < 60:
            line.append(shares_missed(audit.class_shares(gold, 0.3), GOLD).mean())
            line.extend(report_missed(audit.class_report(gold, 0.3), LABELS, GOLD).mean(axis=1))
        broken.append(dict(enumerate(line)))
    assert pd.DataFrame(broken).astype(float).mean().between(0.001, 0.3).all()


def test_every_row_is_as_likely_to_be_drawn():
    drawn = np.concatenate([Audit(LABELS[:40], 10, seed=seed).rows for seed in range(400)])
    assert chisquare(np.bincount(drawn, minlength=40)).pvalue > 0.01


@pytest.mark.parametrize("focus", ["error", "classes"])
def test_a_larger_sample_extends_a_smaller(focus):
    small, large = (Audit(LABELS, n, focus=focus, seed=3).rows for n in (50, 700))
    assert_array_equal(large[:50], small)
    assert len(set(large)) == 700


def test_the_sample_is_the_same_in_another_process_and_release():
    code = "from snorkel_amcl import Audit; print(*Audit(['a', 'b'] * 500, 5, seed=7).rows)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert printed.split() == list(map(str, Audit(LABELS[:1000], 5, seed=7).rows))
    assert printed.split() == ["748", "463", "618", "256", "705"]


def test_a_focus_on_classes_narrows_a_rare_class():
    widths = []
    for focus in ("error", "classes"):
        audit = Audit(LABELS, 210, focus=focus)
        line = audit.class_report(GOLD[audit.rows]).loc[2]
        widths.append(line.precision_upper - line.precision_lower)
    assert_array_equal(np.bincount(LABELS[audit.rows]), [70, 70, 70])
    assert widths[1] < 0.5 * widths[0]
    assert_allclose(
        audit.class_shares(GOLD[audit.rows]).estimate, np.bincount(GOLD) / 3000, atol=0.06
    )


def test_skipped_rows_and_rows_with_no_label_count_as_wrong():
    audit = Audit(GOLD, 200)
    gold = GOLD[audit.rows]
    skipped, wrong = (np.where(np.arange(200) < 20, other, gold) for other in (-1, (gold + 1) % 3))
    found = audit.certify(skipped)
    assert found.error_bound == audit.certify(wrong).error_bound > 0.1
    assert audit.certify(pd.Series(gold, audit.rows)[20:]) == found
    assert "Labels are missing on 20 of those rows" in str(found)
    assert audit.triage(skipped, error=0.5).review[audit.rows[:20]].all()
    blank = Audit(np.where(np.arange(3000) < 600, -1, GOLD), 200)
    assert 0.2 < blank.certify(gold).error_bound < 0.215
    assert not blank.triage(gold, error=0.5).accepted[:600].any()


def test_triage_sends_the_least_sure_rows_to_review():
    audit = Audit(LABELS, 400, probs=PROBS)
    result = audit.triage(GOLD[audit.rows], error=0.05)
    unseen = ~np.isin(np.arange(3000), audit.rows)
    assert SURE[result.accepted & unseen].min() > SURE[result.review].max()
    assert_array_equal(result.review, unseen & ~result.accepted)
    assert 0.02 < (np.where(result.review, GOLD, result.labels) != GOLD).mean() <= 0.05
    assert f"all but the {result.accepted.sum():,} rows that are accepted" in str(result)
    same = Audit(LABELS, 400, probs=SURE).triage(GOLD[audit.rows], error=0.05)
    assert_array_equal(same.accepted, result.accepted)
    assert set(LABELS[audit.triage(GOLD[audit.rows], precision=0.8, label=1).accepted]) == {1}


def test_triage_says_how_many_more_labels_a_precision_needs():
    audit = Audit(GOLD, 50)
    more = audit.triage(GOLD[audit.rows], precision=0.99).more_labels
    larger = Audit(GOLD, 50 + more)
    assert 100 < more < 600
    assert not larger.triage(GOLD[larger.rows], precision=0.99).review.any()


def test_segments_get_their_own_bounds():
    by = pd.Series(np.where(SURE < 0.6, "scans", "typed")).where(np.arange(3000) > 5)
    typed = by.mask((np.arange(3000) > 2000), by.str.upper() + " ")
    audit = Audit(LABELS, 300, by=typed, focus="segments", probs=PROBS)
    gold, scans = GOLD[audit.rows], (by == "scans").to_numpy()
    table = audit.certify(gold, 0.01).by_segment
    assert table.n_labels.to_dict() == {"scans": 147, "typed": 147, "(no segment)": 6}
    assert table.error_bound["typed"] < WRONG[scans].mean() < table.error_bound["scans"]
    shares = audit.class_shares(gold, 0.01)
    assert not shares_missed(shares.loc["scans"], GOLD[scans]).any()
    assert not shares_missed(shares.loc["(all rows)"], GOLD).any()
    report = audit.class_report(gold, 0.01)
    assert not report_missed(report.loc["scans"], LABELS[scans], GOLD[scans]).any()
    accepted = audit.triage(gold, error=0.1, by_segment=True).accepted
    assert 0 < (accepted & WRONG)[scans].mean() <= 0.1
    ax = pytest.importorskip("matplotlib.figure").Figure().subplots()
    assert len(plots.plot_class_report(report, ax).get_yticklabels()) == 3


def test_words_frames_and_mappings_give_the_same_as_numbers():
    plain = Audit(LABELS, 200, probs=PROBS)
    expected = plain.certify(GOLD[plain.rows]).error_bound
    labels = pd.Series(NAMES[LABELS], [f"row {at}" for at in range(3000)])
    audit = Audit(labels, 200, probs=pd.DataFrame(PROBS, labels.index, NAMES).iloc[::-1, ::-1])
    gold = pd.Series(NAMES[GOLD], labels.index).iloc[audit.rows]
    for given in (
        gold[::-1],
        gold.to_dict(),
        list(gold.str.upper() + " "),
        gold.reindex(labels.index),
    ):
        assert audit.certify(given).error_bound == expected
    result = audit.triage(gold, error=0.05)
    assert_array_equal(result.accepted, plain.triage(GOLD[plain.rows], error=0.05).accepted)
    assert_array_equal(result.labels[gold.index], gold)
    pl = pytest.importorskip("polars")
    audit = Audit(pl.Series(NAMES[LABELS]), 200, by=LABELS > 0)
    assert audit.certify(pl.Series(gold.tolist())).error_bound == expected
    assert audit.class_shares(gold.tolist())["class"].to_list()[:3] == sorted(NAMES)


def test_gold_may_come_as_a_column_on_all_the_rows_or_by_position():
    audit = Audit(LABELS)
    expected, column = audit.certify(GOLD[audit.rows]), np.full(3000, -1)
    column[audit.rows] = GOLD[audit.rows]
    assert audit.certify(column) == audit.certify(pd.Series(column)) == expected
    with pytest.raises(ValueError, match="2,800 rows that this audit did not draw"):
        audit.certify(GOLD)
    named = Audit(pd.Series(LABELS).rename("row {}".format))
    assert named.certify({row: GOLD[row] for row in named.rows}) == expected


def test_classes_that_could_be_misread_are_refused():
    audit, positive = Audit(NAMES[LABELS]), LABELS == 1
    with pytest.raises(ValueError, match="the same name in both"):
        audit.certify(GOLD[audit.rows])
    with pytest.raises(ValueError, match="a column for each class"):
        Audit(positive, probs=PROBS[:, 1])
    signs = Audit(2 * positive - 1, classes=[-1, 1])
    truth = (GOLD == 1)[signs.rows]
    with pytest.raises(ValueError, match=r"classes=\[-1, 1\]"):
        Audit(2 * positive - 1).certify(2 * truth - 1)
    assert signs.certify(2 * truth - 1) == Audit(positive).certify(truth)


def test_gold_may_name_a_class_that_no_label_does():
    audit = Audit(NAMES[np.minimum(GOLD, 1)], 200)
    assert audit.class_report(NAMES[GOLD[audit.rows]]).loc["tern", "recall_upper"] == 0


def test_gold_of_other_rows_is_refused():
    audit, other = (Audit(LABELS, 200, probs=PROBS, seed=seed) for seed in (0, 1))
    for gold in (pd.Series(GOLD)[other.rows], pd.Series(GOLD[audit.rows])):
        with pytest.raises(ValueError, match="rows that this audit did not draw"):
            audit.certify(gold)
    with pytest.raises(ValueError, match="gold has 199 entries"):
        audit.certify(GOLD[audit.rows[1:]])
    for rows in (other.rows, np.sort(audit.rows)):
        with pytest.raises(ValueError, match="may belong to other rows"):
            audit.class_shares(GOLD[rows])
    assert audit.certify(pd.Series(GOLD[other.rows], audit.rows)).error_bound > 0.4


def test_a_models_audit_counts_known_rows_as_right():
    L, gold = make_votes(1000, n_sources=9, accuracy=[0.6] * 9)
    Y = np.where(np.arange(1000) < 500, gold, -1)
    model = fitted(L, 3, Y_train=Y)
    audit, labels = model.audit(L, 100, Y=Y), model.predict(L, Y=Y)
    kept = hypergeom.cdf((labels != gold)[audit.rows].sum(), 500, np.arange(501), 100) > 0.1
    assert audit.rows.min() >= 500
    assert audit.certify(gold[audit.rows]).error_bound == (kept.sum() - 1) / 1000
    assert audit.triage(gold[audit.rows], error=0.01).accepted[:500].all()
    brier = ((model.predict_proba(L, Y=Y) - np.eye(3)[gold]) ** 2).sum(axis=1).mean()
    assert 0 < audit.certify(gold[audit.rows], 0.01, loss="brier").error_bound - brier < 0.15


def test_a_model_that_was_refitted_on_the_audits_gold_is_refused():
    L, gold = make_votes(2000, n_sources=9)
    rows = fitted(L, 3).audit(L).rows
    again = fitted(L, 3, L_dev=L[rows], Y_dev=gold[rows]).audit(L)
    with pytest.raises(ValueError, match="fitted on these gold labels"):
        again.certify(gold[rows])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": 0}, "n=0, but"),
        ({"seed": -1}, "seed=-1, but"),
        ({"focus": "rare"}, "focus='rare', but"),
        ({"focus": "segments"}, "Pass it as by="),
        ({"by": [1, 2]}, "by has 2 rows"),
        ({"probs": PROBS[1:]}, "probs has 2999 rows"),
        ({"probs": 3 * PROBS}, "must hold probabilities"),
        ({"labels": NAMES[LABELS], "probs": PROBS}, r"Pass classes=\["),
        ({"labels": SURE}, "no whole number"),
        ({"labels": [{"a"}, {"a", "b"}]}, "task='multilabel'"),
        ({"labels": [-1, -1]}, "nothing to audit"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        Audit(**{"labels": LABELS} | arguments)


@pytest.mark.parametrize("target", [{}, {"error": 0.1, "precision": 0.9}])
def test_triage_needs_one_target(target):
    with pytest.raises(ValueError, match="either error=.* or precision="):
        Audit(LABELS, 5).triage([0] * 5, **target)
