"""`audit` and `certify` for several labels on a row."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import f1_score, hamming_loss, precision_score, zero_one_loss

from snorkel_amcl import AMCLMultiLabelModel
from snorkel_amcl.audit import Audit

NAMES = np.array(list("abcdefgh"))
LOSSES = {
    "f1": lambda Y, chosen: 1 - f1_score(Y, chosen, average="samples", zero_division=1),
    "hamming": hamming_loss,
    "subset": zero_one_loss,
}


def as_sets(table):
    return [NAMES[row > 0].tolist() for row in table]


@pytest.mark.parametrize("loss", LOSSES)
def test_an_audit_of_every_row_finds_the_usual_loss(panel, loss):
    data = panel(n_rows=100)
    model = AMCLMultiLabelModel().fit(data.L)
    audit = model.audit(data.L, 100)
    result = audit.certify(data.Y[audit.rows], loss=loss)
    assert result.error_bound == pytest.approx(LOSSES[loss](data.Y, model.predict(data.L)))
    assert_array_equal(result.labels, data.Y)


@pytest.mark.parametrize("loss", LOSSES)
def test_an_audit_holds_at_its_level(panel, loss):
    data = panel(shared=0.4)
    model = AMCLMultiLabelModel().fit(data.L)
    audits = [model.audit(data.L, 80, seed=seed) for seed in range(40)]
    bounds = np.array([a.certify(data.Y[a.rows], loss=loss).error_bound for a in audits])
    slacks = bounds - LOSSES[loss](data.Y, model.predict(data.L))
    assert (slacks < 0).mean() <= 0.2 and slacks.mean() < 0.12


def test_an_audit_reports_by_label_and_reviews_the_doubtful_rows(panel):
    data = panel(n_rows=1000)
    known = np.where(np.arange(1000)[:, None] < 50, data.Y, -1)
    model = AMCLMultiLabelModel().fit(data.L, known)
    audit = model.audit(data.L, 400, Y=known)
    gold, labels = data.Y[audit.rows], model.predict(data.L, known)
    assert audit.rows.min() >= 50
    true = precision_score(data.Y, labels, average=None)
    report = audit.class_report(gold, delta=0.01)
    assert ((report["precision_lower"] <= true) & (true <= report["precision_upper"])).all()
    result, wrong = audit.triage(gold, error=0.1), (labels != data.Y).any(axis=1)
    assert (result.labels != data.Y).any(axis=1)[~result.review].sum() <= 100
    assert wrong[result.review].mean() > 2 * wrong[result.accepted].mean()


def test_anybodys_labels_can_be_audited_as_sets_or_as_a_table(panel):
    data = panel()
    labels, probs = data.L[:, 0], pd.DataFrame(data.L.mean(axis=1), columns=NAMES)
    table = Audit(labels, 100, probs=probs.to_numpy(), task="multilabel")
    sets = Audit(as_sets(labels), 100, probs=probs.iloc[:, ::-1], task="multilabel")
    gold = data.Y[table.rows]
    by_table, by_sets = table.triage(gold, error=0.4), sets.triage(as_sets(gold), error=0.4)
    assert_array_equal(by_table.accepted, by_sets.accepted)
    assert list(map(sorted, by_sets.labels)) == as_sets(by_table.labels)
    more = sets.certify([[*own, "new"] for own in as_sets(gold)], loss="subset")
    assert more.error_bound == 1 and "new" in more.labels[sets.rows[0]]


def test_a_label_that_only_the_tested_rows_name_does_not_reach_the_refit(panel):
    data = panel()
    L = {source: as_sets(data.L[:, source]) for source in range(5)}
    gold = as_sets(data.Y[:20]) + [None] * 480  # So few rows are all tested.
    results = []
    for Y in (gold, [own if own is None else [*own, "new"] for own in gold]):
        model = AMCLMultiLabelModel().fit(L, Y, picked="random")
        results.append(model.certify(L, Y=Y))
    assert "new" in model.labels_ and results[1].model.labels_ == NAMES.tolist()
    assert_array_equal(*(result.model.predict_proba(L) for result in results))
    assert results[1].error_bound > results[0].error_bound


def test_easy_rows_are_no_random_sample_but_may_train_the_refit(panel):
    data = panel()
    easy = np.abs(data.L.mean(axis=1) - 0.5).sum(axis=1).argsort()[-100:]
    Y, picked = np.full_like(data.Y, -1), np.full(500, "", object)
    Y[easy], picked[easy] = data.Y[easy], "votes"
    model = AMCLMultiLabelModel().fit(data.L)
    with pytest.raises(ValueError, match="not a random sample"):
        model.certify(data.L, Y=Y)
    random = np.setdiff1d(np.arange(100), easy)
    Y[random], picked[random] = data.Y[random], "random"
    assert model.certify(data.L, Y=Y, picked=picked).n_labels == len(random)


@pytest.mark.parametrize("loss", LOSSES)
def test_the_bound_holds_and_is_of_use(panel, loss):
    slacks = []
    for seed in range(5):
        data = panel(seed, shared=0.4)
        dev = {"L_dev": data.L[:120], "Y_dev": data.Y[:120]}
        result = (
            AMCLMultiLabelModel().fit(data.L[120:], **dev).certify(data.L[120:], **dev, loss=loss)
        )
        assert_array_equal(result.labels, result.model.predict(data.L[120:]))
        slacks.append(result.error_bound - LOSSES[loss](data.Y[120:], result.labels))
    assert np.sum(np.less(slacks, 0)) <= 1
    assert np.mean(slacks) < (0.3 if loss == "subset" else 0.2)


def test_the_bound_is_the_same_however_the_sample_comes(panel):
    data = panel()
    gold = np.where(np.arange(500)[:, None] < 100, data.Y, -1)
    model = AMCLMultiLabelModel().fit(data.L, gold)
    whole = model.certify(data.L, Y=gold)
    apart = model.certify(data.L[100:], data.L[99::-1], data.Y[99::-1])
    assert whole.error_bound == pytest.approx(apart.error_bound, abs=1e-12)
    assert (whole.n_rows, whole.n_labels) == (400, 100)
    assert whole.model is not model and "25 of them labeled" in repr(whole.model)
    assert_array_equal(whole.labels[:100], data.Y[:100])
    with pytest.raises(ValueError, match="was fitted on"):
        model.certify(data.L, Y=gold, held_out=True)
    gold[:30, 0] = -1
    partly = model.certify(data.L, Y=gold)
    assert partly.n_missing == 30 and partly.error_bound > whole.error_bound
    with pytest.raises(ValueError, match="labeled sample"):
        model.certify(data.L)
