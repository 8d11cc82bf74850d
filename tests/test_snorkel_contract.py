"""What a program written for Snorkel's LabelModel relies on."""

import copy
import logging
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from snorkel.analysis import Scorer
from snorkel.synthetic.synthetic_data import generate_simple_label_matrix
from snorkel.utils import probs_to_preds

from snorkel_amcl import AMCLLabelModel, NotFittedError
from tests.synthetic import fitted, make_votes

L, GOLD = make_votes(n_classes=2)


def test_constructor():
    assert AMCLLabelModel().cardinality == 2
    assert AMCLLabelModel(5, verbose=False, device="cpu").cardinality == 5
    with pytest.raises(TypeError):
        AMCLLabelModel(colour="red")


def test_a_missing_gpu_is_an_error(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with pytest.raises(ValueError, match="device=cuda but CUDA not available"):
        AMCLLabelModel(device="cuda")


def test_fit_returns_nothing_and_starts_afresh():
    model = fitted(make_votes(n_sources=3, n_classes=2, seed=9)[0])
    assert model.fit(L) is model
    assert_array_equal(model.predict_proba(L), fitted(L).predict_proba(L))


@pytest.mark.parametrize("n_rows", [0, 1, 400])
def test_output_types(n_rows):
    labels, probs = fitted(L).predict(L[:n_rows], return_probs=True)
    assert (labels.dtype, labels.shape) == (np.int64, (n_rows,))
    assert (probs.dtype, probs.shape) == (np.float64, (n_rows, 2))
    assert probs.flags.writeable and probs.flags.c_contiguous
    assert_allclose(probs.sum(axis=1), 1)


@pytest.mark.parametrize(
    "votes, expected",
    [
        ([[-1, -1, 1], [-1, 1, -1], [0, -1, -1]], [1, 1, 0]),
        ([[-1, -1, 1], [1, 1, 1], [0, -1, 0]], [1, 1, 0]),
        ([[1, 1, 0], [-1, -1, -1], [1, 0, 1]], [1, -1, 1]),
        ([[0, -1, 0], [0, 1, 0]], [0, 0]),
    ],
)
def test_tiny_matrices_follow_the_votes(votes, expected):
    assert_array_equal(fitted(np.array(votes)).predict(np.array(votes)), expected)


def test_a_vote_that_the_fit_never_saw_is_followed():
    model = fitted(np.where(L == 1, 2, L), 3)
    assert model.predict([[1, 1, -1, -1, -1]]) == [1]


@pytest.mark.parametrize(
    "labels, prior",
    [({}, [0.5, 0.5]), ({"Y_dev": [0, 0, 0, 1]}, [0.75, 0.25]), ({"Y_dev": [1, 1]}, [0.2, 0.8])],
)
def test_a_row_with_no_vote_gets_the_prior(labels, prior):
    assert_allclose(fitted(L, **labels).predict_proba([[-1] * 5]), [prior], atol=1e-9)


def test_class_balance_is_a_normalised_prior():
    probs = fitted(L, class_balance=[3, 1]).predict_proba(L)
    assert_allclose(probs, fitted(L, class_balance=[0.75, 0.25]).predict_proba(L))
    assert probs[:, 0].mean() > fitted(L).predict_proba(L)[:, 0].mean() + 0.03


@pytest.mark.parametrize("balance", [[1.0], [0.2, 0.3, 0.5], [0, 1], [-1, 2], [np.nan, 1], "ab"])
def test_bad_class_balance(balance):
    with pytest.raises(ValueError, match="class_balance"):
        fitted(L, class_balance=balance)


def test_ties_are_broken_as_snorkel_breaks_them():
    votes = np.vstack([make_votes(n_classes=3)[0], np.full((300, 5), -1)])
    model = fitted(votes, 3)
    probs = model.predict_proba(votes)
    for policy in ("abstain", "random"):
        assert_array_equal(model.predict(votes, False, policy), probs_to_preds(probs, policy))
    picks = []
    for seed in (0, 0, 1):
        np.random.seed(seed)
        picks.append(model.predict(votes[-300:], tie_break_policy="true-random"))
    assert set(picks[0]) == {0, 1, 2}
    assert (picks[0] == picks[1]).all() and (picks[0] != picks[2]).any()
    with pytest.raises(ValueError, match="tie_break_policy='first'"):
        model.predict(votes, tie_break_policy="first")


def test_score_is_snorkels_scorer():
    metrics = ["accuracy", "coverage", "precision", "recall", "f1", "f1_micro", "f1_macro"]
    metrics += ["matthews_corrcoef", "roc_auc"]
    model, gold = fitted(L), np.where(np.arange(len(L)) % 7, GOLD, -1)
    expected = Scorer(metrics).score(gold, *model.predict(L, return_probs=True))
    assert model.score(L, gold.tolist(), metrics) == expected
    assert list(model.score(L, gold)) == ["accuracy"]
    with pytest.raises(ValueError, match="metric"):
        model.score(L, gold, ["beauty"])


def test_training_keywords_have_no_effect():
    keywords = {
        "n_epochs": 3,
        "lr": 0.5,
        "l2": 0.1,
        "optimizer": "adamax",
        "optimizer_config": {"sgd_config": {"momentum": 0.5}},
        "lr_scheduler": "step",
        "lr_scheduler_config": {"warmup_steps": 3, "step_config": {"gamma": 0.5}},
        "prec_init": np.full(5, 0.6),
        "seed": 4,
        "log_freq": 1,
    }
    assert_array_equal(fitted(L, **keywords).predict_proba(L), fitted(L).predict_proba(L))


@pytest.mark.parametrize(
    "keywords, error, text",
    [
        ({"optimizer": "bad"}, ValueError, "Unrecognized optimizer option"),
        ({"lr_scheduler": "bad"}, ValueError, "Unrecognized lr scheduler option"),
        ({"prec_init": "high"}, TypeError, "prec_init is of type <class 'str'> which is not supp"),
        ({"prec_init": [0.7, 0.7]}, ValueError, "prec_init must have shape 5."),
        ({"epochs": 3}, ValueError, "epochs"),
        ({"config": {"a": 1}}, AttributeError, "config"),
        ({"optimizer_config": {"sgd_config": {"drag": 1}}}, ValueError, "drag"),
    ],
)
def test_bad_training_keywords(keywords, error, text):
    with pytest.raises(error, match=text):
        fitted(L, **keywords)


def test_a_vote_that_never_occurs_has_probability_mu_eps():
    table = fitted(np.array([[1, 1, 1], [1, 1, 1]]), mu_eps=0.0123).get_conditional_probs()
    assert table[0, 1, 0] == pytest.approx(0.0123, abs=1e-9)
    assert_allclose(table.sum(axis=1), 1)


@pytest.mark.parametrize("seed", range(5))
def test_weights_are_accuracies(seed):
    rng, accuracy = np.random.default_rng(seed), np.array([0.95, 0.6, 0.7, 0.55, 0.8])
    votes, _ = make_votes(1000, 5, 2, 1, seed, accuracy)
    votes = np.where(rng.random(votes.shape) < [1, 0.8, 1, 1, 1], votes, -1).astype(float)
    assert_allclose(fitted(votes).get_weights(), accuracy, atol=0.1)


@pytest.mark.parametrize("abstention, least_accuracy", [(1, 0.9), (1000, 0.65)])
def test_recovers_the_conditional_table(abstention, least_accuracy):
    np.random.seed(123)
    tables, gold, votes = generate_simple_label_matrix(10_000, 10, 2, abstention)
    model = fitted(votes)
    assert np.abs(model.get_conditional_probs() - tables).mean() <= 0.01
    assert model.score(votes, gold)["accuracy"] >= least_accuracy
    assert_array_equal(model.predict(votes) == -1, (votes == -1).all(axis=1))


def test_a_source_that_is_always_wrong_is_overruled():
    rng = np.random.default_rng(0)
    first, second, noise = rng.random((3, 20_000)) * 2 - 1
    gold = (first > second + 0.25).astype(int)
    rules = [np.where(rng.random(len(gold)) < 1 / n, gold, -1) for n in (2, 3, 4, 5, 6)]
    rules.append(np.where(noise > 0.5, 1 - gold, -1))
    votes = np.column_stack(rules)
    lone = (votes[:, :-1] == -1).all(axis=1) & (votes[:, -1] >= 0)
    assert_array_equal(fitted(votes).predict(votes)[lone], gold[lone])


def test_torch_module_manners():
    model = fitted(L)
    assert model.eval() is model.train() is model.cpu() is model.to("cpu") is model
    assert (model.mu.dtype, model.mu.shape) == (np.float32, (10, 2))
    assert_allclose(model.mu.reshape(5, 2, 2), model.get_conditional_probs()[:, 1:], rtol=1e-6)
    for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert_array_equal(twin.predict_proba(L), model.predict_proba(L))


def test_fit_leaves_generators_and_logging_alone():
    def state():
        generators = np.random.get_state(), random.getstate()
        return pickle.dumps(generators), logging.root.level, list(logging.root.handlers)

    before = state()
    AMCLLabelModel(verbose=True).fit(L, seed=3)
    assert state() == before


@pytest.mark.parametrize("call", ["predict(L)", "get_weights()", "get_intervals()", "save('m')"])
def test_an_unfitted_model_says_so(call):
    with pytest.raises(NotFittedError, match="call fit first"):
        eval(f"AMCLLabelModel().{call}")


def test_the_main_job_loads_no_heavy_library():
    program = (
        "import sys, snorkel_amcl\n"
        "L = [[0, 1, 1], [0, 0, -1], [1, 1, 1]]\n"
        "model = snorkel_amcl.AMCLLabelModel()\n"
        "model.fit(L); model.fit(L, L_dev=L, Y_dev=[1, 0, 1]); model.predict(L)\n"
        "assert not {'torch', 'cvxpy', 'pandas', 'sklearn'} & set(sys.modules)\n"
        "model.score(L, [1, 0, 1])\n"
        "assert not {'torch', 'cvxpy'} & set(sys.modules)\n"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
