"""The promises fail no more often than they may. benchmarks/decisions.py runs many more draws."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from benchmarks import decisions as simulation
from snorkel_amcl import Sources
from snorkel_amcl._guarantees import pool as pooling
from snorkel_amcl._guarantees.triage import Ladder
from tests.synthetic import fitted, make_votes


def test_every_promise_holds_on_every_kind_of_source():
    draws = pd.DataFrame(
        simulation.draw(case, seed) for case in simulation.CASES for seed in range(3)
    )
    assert not draws.refused.any()
    assert (draws.mean() <= 0.2).all()


@pytest.mark.filterwarnings("ignore:All .* labels are")
@pytest.mark.parametrize(("counts", "n_labeled"), [((24, 16, 0, 0), 10), ((48, 32, 0, 0), 24)])
def test_certify_holds_over_every_sample_of_a_small_pool(counts, n_labeled):
    assert 0 < simulation.exact_failure(counts, n_labeled) <= simulation.DELTA


@pytest.mark.parametrize("rate", [0.05, 0.5])
@pytest.mark.parametrize("errors", [[0.102] * 5, [0.05, 0.12, 0.1, 0.11, 0.125], [0.09] * 5])
def test_triage_holds_where_every_threshold_is_borderline(errors, rate):
    rng, size = np.random.default_rng(0), round(60 / rate)
    wrong = np.diff(np.ceil(np.cumsum(errors) * size), prepend=0).astype(int)
    cells, broken = np.concatenate([wrong, size - wrong]), 0
    for sample in rng.multivariate_hypergeometric(cells, 300, 400):
        seen, drawn = sample[:5].cumsum(), (sample[:5] + sample[5:]).cumsum()
        ladder = Ladder(size * np.arange(1, 6) - drawn, drawn, seen, rate)
        vouched = ladder.vouched(0.1, 0.2, 1 - rng.random())
        broken += (wrong.cumsum() - seen > 0.1 * ladder.unlabeled + 1e-9)[vouched].any()
    assert broken / 400 <= 0.2 + 0.04  # Two standard errors.


def test_the_refit_sees_no_tested_label(monkeypatch):
    L, gold = make_votes(1000, n_sources=30)
    model, fit_game, seen = fitted(L, 3), pooling.fit_game, []

    def spy(evidence, *settings, **keywords):
        seen.append(evidence)
        return fit_game(evidence, *settings, **keywords)

    monkeypatch.setattr(pooling, "fit_game", spy)
    pool = model._pool(L[100:], L[:100], gold[:100], None, None, 0.1, False)
    split = pool.trial(0.25).split
    assert sorted([*split.training, *split.tested]) == list(range(100))
    assert_array_equal(seen[0].labeled.keys, pool.evidence(pool.rows, split.training).labeled.keys)
    assert seen[0].labeled.weights.sum() == 25
    assert seen[0].unlabeled.weights.sum() == 1000
    assert (seen[0].unlabeled.labels == -1).all()


@pytest.mark.parametrize(("n_rows", "width"), [(3000, 0), (20_000, 0), (35_000, 2)])
def test_the_refit_cannot_tell_which_rows_are_labeled(n_rows, width):
    L, gold = make_votes(n_rows, n_sources=14)
    L[:, 0] = np.where(np.arange(n_rows) % 300, -1, L[:, 0])
    if width:
        L = Sources(L, features=np.random.default_rng(0).normal(size=(n_rows, width)))
    model = fitted(L[:300], 3)
    first, *others = (
        model._pool(*given, None, 0.1, False).rows
        for given in (
            (L[50:], L[:50], gold[:50], None),
            (L[:-200], L[-200:], gold[-200:], None),
            (L, None, None, np.where(np.arange(n_rows) % 99, -1, gold)),
        )
    )
    assert first.noise.any() == (n_rows > 5000)  # Whether it is a sample.
    for other in others:
        assert_array_equal(other.keys, first.keys)
        assert_array_equal(other.weights, first.weights)
