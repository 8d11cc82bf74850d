"""Properties of the label model with features, with ratings, with both and with neither."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

from snorkel_amcl import AMCLLabelModel, Sources
from tests.properties.strategies import (
    CLOSE,
    SEEDS,
    assert_distributions,
    in_words,
    problems,
    reloaded,
    seeded,
    to_long,
)
from tests.synthetic import make_votes

NAMES = ["poor", "fair", "good"]  # Not in sorted order.
N_ROWS = 150


class Case:
    def __init__(self, ordinal, has_features):
        self.ordinal, self.has_features = ordinal, has_features
        # Regressions on features stop within a small share of a standard error.
        self.tolerance = 0.01 if has_features else CLOSE
        self.rng = np.random.default_rng(0)
        self.votes, gold = make_votes(N_ROWS, 4, 3)
        self.X = self.rng.normal(size=(3, 4))[gold] + self.rng.normal(size=(N_ROWS, 4))
        self.Y = np.where(np.arange(N_ROWS) % 3, -1, gold)
        self.L = self.sources(self.votes, self.X)
        self.model = self.new().fit(self.L, Y_train=self.Y)
        self.probs = self.model.predict_proba(self.L)

    def new(self, classes=NAMES):
        return AMCLLabelModel(classes=classes, ordinal=self.ordinal, verbose=False)

    def sources(self, votes, X):
        return Sources(votes, features=X if self.has_features else None)

    def rows(self, rows):
        return self.L[rows], self.Y[rows]


KINDS = {"plain": (False, False), "ratings": (True, False), "features": (False, True)}
KINDS["both"] = True, True


@pytest.fixture(scope="module", params=KINDS)
def case(request):
    return Case(*KINDS[request.param])


def guarantees(model, L, Y):
    """Every number that the four guarantees give."""
    certificate = model.certify(L, Y=Y)
    frames = model.class_shares(L, Y=Y), model.class_report(L, Y=Y)
    frames = [frame.to_pandas() if isinstance(frame, pl.DataFrame) else frame for frame in frames]
    return np.hstack(
        [
            [certificate.error_bound, certificate.own_error_bound, certificate.brier_bound],
            model.triage(L, Y=Y, precision=0.7).n_accepted,
            *(frame.select_dtypes("number").to_numpy(float).ravel() for frame in frames),
        ]
    )


@seeded(15)
@given(problems(), SEEDS)
def test_any_valid_input_gives_distributions(case, problem, seed):
    votes, n_classes, labels = problem
    rng = np.random.default_rng(seed)
    X = rng.integers(-2, 3, (len(votes), rng.integers(1, 5))) * 10.0 ** rng.integers(-6, 7)
    L = case.sources(votes, X)
    model = case.new(list(range(n_classes))).fit(L, Y_train=labels, picked="random")
    assert_distributions(model.predict_proba(L))


def test_reordering_rows_sources_and_features_changes_nothing_else(case):
    rows, sources, features = map(np.random.default_rng(1).permutation, (N_ROWS, 4, 4))
    L = case.sources(case.votes[rows][:, sources], case.X[rows][:, features])
    found = case.new().fit(L, Y_train=case.Y[rows]).predict_proba(L)
    assert_allclose(found, case.probs[rows], atol=case.tolerance)


def test_reversing_the_classes_reverses_the_result(case):
    turned = np.array([2, 1, 0, -1])
    L = case.sources(turned[case.votes], case.X)
    found = case.new().fit(L, Y_train=turned[case.Y]).predict_proba(L)
    assert_allclose(found[:, ::-1], case.probs, atol=case.tolerance)


def test_each_form_gives_the_same_probabilities_and_guarantees(case):
    words = pd.DataFrame(in_words(case.votes, NAMES)).add_prefix("source ")
    words.index = [f"item {row}" for row in range(N_ROWS)]
    X = pd.DataFrame(case.X, words.index).add_prefix("feature ")
    labels = pd.Series(in_words(case.Y, NAMES), words.index)
    expected = guarantees(case.model, case.L, case.Y)
    for votes, features, Y in (
        (words, X[::-1], labels.dropna()[::-1]),
        (pl.from_pandas(words), pl.from_pandas(X), pl.from_pandas(labels)),
        (Sources.from_long(to_long(words)), X[::-1], labels.dropna().to_dict()),
        (Sources.from_sparse(sp.csr_array(case.votes + 1), first_class=1), case.X, case.Y),
    ):
        L = case.sources(votes, features)
        model = case.new().fit(L, Y_train=Y)
        assert_allclose(np.asarray(model.predict_proba(L)), case.probs, atol=CLOSE)
        assert_allclose(guarantees(model, L, Y), expected, atol=1e-3)


def test_batches_and_a_labeled_sample_apart_give_the_same_fit(case):
    model = case.new()
    for L, Y in map(case.rows, np.split(np.arange(N_ROWS), [2, 60])):
        model = pickle.loads(pickle.dumps(model.partial_fit(L, Y_train=Y)))
    assert_allclose(model.predict_proba(case.L), case.probs, atol=CLOSE)
    L_dev, Y_dev = case.rows(case.Y >= 0)
    model.fit(case.L[case.Y < 0], L_dev=L_dev, Y_dev=Y_dev)
    assert_allclose(model.predict_proba(case.L), case.probs, atol=CLOSE)


def test_a_weight_stands_for_that_many_rows(case):
    counts = np.where(case.Y < 0, np.arange(N_ROWS) % 4, 1)
    L, Y = case.rows(np.repeat(np.arange(N_ROWS), counts))
    weighted = case.new().fit(case.L, Y_train=case.Y, sample_weight=counts)
    repeated = case.new().fit(L, Y_train=Y)
    assert_allclose(weighted.predict_proba(L), repeated.predict_proba(L), atol=CLOSE)


def test_a_loaded_or_unpickled_model_gives_the_same_results(case, tmp_path_factory):
    def results(model):
        L, Y = case.L, case.Y
        found = [model.predict_proba(L), model.predict(L), model.explain(L), model.mu]
        found += [model.suggest_rows(L, Y=Y), model.summary(L, Y)["accuracy"]]
        return [*found, model.training_set(case.X, L)[2], guarantees(model, L, Y)]

    expected = results(case.model)
    for twin in reloaded(case.model, tmp_path_factory), pickle.loads(pickle.dumps(case.model)):
        for found, wanted in zip(results(twin), expected, strict=True):
            assert_allclose(found, wanted, atol=1e-9)


def test_known_labels_are_kept_and_other_rows_do_not_change(case):
    wrong = np.where(case.Y < 0, -1, (case.Y + 1) % 3)
    expected = np.where(wrong[:, None] < 0, case.probs, np.eye(3)[wrong])
    assert_array_equal(case.model.predict_proba(case.L, Y=wrong), expected)


def test_the_guarantees_agree_with_each_other(case):
    model, L, Y = case.model, case.L, case.Y
    strict, lax = (model.certify(L, Y=Y, delta=delta) for delta in (0.01, 0.2))
    assert 0 <= lax.error_bound <= strict.error_bound <= 1
    assert_array_equal(lax.labels[Y < 0], lax.model.predict(L)[Y < 0])
    shares = model.class_shares(L, Y=Y)
    assert (np.diff(shares[["lower", "estimate", "upper"]]) >= 0).all()
    assert shares["estimate"].sum() == pytest.approx(1)
    assert (shares["lower"] >= np.bincount(Y[Y >= 0]) / N_ROWS).all()
    result = model.triage(L, Y=Y, precision=0.6, label="good")
    assert not result.accepted[Y >= 0].any() and (result.labels[result.accepted] == 2).all()
