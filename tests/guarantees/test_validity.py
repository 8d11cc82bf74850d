"""The promises fail no more often than they may. benchmarks.validity.py runs many more draws."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import validity
from snorkel_amcl import Audit, Sources
from tests.synthetic import fitted, make_votes


def test_every_promise_holds_on_every_kind_of_source():
    reused = [validity.reuse_draw(case, seed) for case in validity.CASES for seed in range(3)]
    audited = [draw for case in validity.CASES for draw in validity.audit_draws(case, 3)]
    for draws in (reused, audited):
        assert (pd.DataFrame(draws).mean() <= 0.2).all()


@pytest.mark.parametrize("errors", [[0.102] * 5, [0.05, 0.12, 0.1, 0.11, 0.125], [0.09] * 5])
def test_a_precision_holds_where_every_threshold_is_borderline(errors):
    step, place = np.divmod(np.arange(5000), 1000)
    gold, labels, broken = 1 * (place < 1000 * np.array(errors)[step]), np.zeros(5000, int), []
    for seed in range(200):
        audit = Audit(labels, 300, probs=1 - step / 10, seed=seed)
        result = audit.triage(gold[audit.rows], precision=0.9, delta=0.2)
        broken.append(validity.triage_fails(result, labels, gold))
    assert np.mean(broken) <= 0.2


def test_the_refit_has_not_seen_the_labels_that_test_it():
    """The labels are noise, which features this wide let a fit learn by heart."""
    votes, _ = make_votes(400, n_sources=60, n_classes=2, accuracy=[0.5] * 60)
    rng = np.random.default_rng(1)
    L, gold = Sources(votes, features=rng.normal(size=(400, 500))), rng.integers(2, size=400)
    Y = np.where(np.arange(400) < 200, gold, -1)
    model = fitted(L, 2, Y_train=Y, picked="random")
    assert (model.predict(L) != gold)[:200].mean() < 0.35
    assert 0.5 < model.certify(L, Y=Y, delta=0.01).error_bound < 0.75


@pytest.mark.parametrize(("n_rows", "width"), [(3000, 0), (20_000, 0), (35_000, 2)])
def test_the_refit_cannot_tell_which_rows_are_labeled(n_rows, width):
    L, gold = make_votes(n_rows, n_sources=14)
    L[:, 0] = np.where(np.arange(n_rows) % 300, -1, L[:, 0])
    if width:
        L = Sources(L, features=np.random.default_rng(0).normal(size=(n_rows, width)))
    model = fitted(L[:300], 3)
    first, *others = (
        found.model.predict_proba(L[:100])
        for found in (
            model.certify(L[50:], L[:50], gold[:50]),
            model.certify(L[:-200], L[-200:], gold[-200:]),
            model.certify(L, Y=np.where(np.arange(n_rows) % 99, -1, gold)),
        )
    )
    for other in others:
        np.testing.assert_array_equal(other, first)
