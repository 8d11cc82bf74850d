"""Settings, labels, progress and safety of `AMCLLabelModel`."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from snorkel_amcl import AMCLLabelModel, Sources
from snorkel_amcl._utils import threads
from tests.synthetic import fitted, make_votes, one_hot

L, GOLD = make_votes()


def test_params_and_clone():
    model = fitted(L, settings={"classes": ["a", "b", "c"], "tol": 1e-4})
    twin = clone(model)
    assert twin.get_params() == model.get_params() and not hasattr(twin, "duality_gap_")
    assert twin.set_params(classes=None, cardinality=4).cardinality == 4
    with pytest.raises(ValueError, match="tolerance"):
        twin.set_params(tolerance=1)
    with pytest.raises(ValueError, match="solver='fast'"):
        twin.set_params(tol=0.5, solver="fast")
    assert twin.tol == 1e-4


@pytest.mark.parametrize(
    "settings",
    [
        {"cardinality": 1},
        {"cardinality": 2.5},
        {"cardinality": 3, "classes": ["a", "b"]},
        {"classes": "ab"},
        {"classes": ["a", "a"]},
        {"classes": ["a", None]},
        {"predictor": "tree"},
        {"constraints": None},
        {"intervals": "wide"},
        {"intervals": -0.1},
        {"delta": 1},
        {"tol": 0},
        {"max_iter": 0},
        {"lp_options": {"max_iters": 5}},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        AMCLLabelModel(**settings)


def test_labels_on_training_rows_are_a_labeled_sample():
    Y = np.where(np.arange(len(L)) < 60, GOLD, -1)
    together, apart = fitted(L, 3, Y_train=Y), fitted(L[60:], 3, L_dev=L[:60], Y_dev=GOLD[:60])
    assert_array_equal(together.predict_proba(L), apart.predict_proba(L))
    assert np.abs(together.predict_proba(L) - fitted(L, 3).predict_proba(L)).max() > 1e-3


def test_all_rows_or_none_may_be_labeled():
    assert fitted(L, 3, Y_train=GOLD).score(L, GOLD)["accuracy"] > 0.8
    unlabeled = fitted(L, 3, Y_train=[None] * len(L))
    assert_array_equal(unlabeled.predict_proba(L), fitted(L, 3).predict_proba(L))


@pytest.mark.parametrize(
    "arguments, text",
    [
        ({"L_dev": L}, "without Y_dev"),
        ({"L_dev": L, "Y_dev": GOLD[:5]}, "Y_dev has 5 entries, but L_dev has 400"),
        ({"L_dev": L[:, :2], "Y_dev": GOLD}, "L_dev has 2 sources"),
        ({"Y_dev": [0, 5, 7]}, "Y_dev at row 1 has the value 5"),
        ({"Y_train": np.eye(3)[GOLD]}, "one value a row"),
        ({"sample_weight": -np.ones(400)}, "sample_weight has the value -1"),
        ({"sample_weight": np.zeros(400)}, "empty"),
    ],
)
def test_bad_arguments_leave_the_last_fit(arguments, text):
    model = fitted(L, 3)
    before = model.predict_proba(L)
    with pytest.raises(ValueError, match=text):
        model.fit(L, **arguments)
    assert_array_equal(model.predict_proba(L), before)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_an_interrupted_fit_leaves_the_last_fit(monkeypatch, method):
    def interrupt(*args):
        raise KeyboardInterrupt

    model = fitted(L[:200], 3)
    before = model.predict_proba(L)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("snorkel_amcl._model.reference.fit_estimate", interrupt)
        getattr(model, method)(L[200:])
    assert_array_equal(model.predict_proba(L), before)
    model.partial_fit(L[200:])
    assert_array_equal(model.predict_proba(L), fitted(L, 3).predict_proba(L))


def test_no_call_changes_its_inputs():
    arrays = [L.astype(np.int8), one_hot(L, 3), L[:, :2] / 4 + 0.25, GOLD.copy(), np.ones(400)]
    arrays.append(np.array([2.0, 1.0, 1.0]))
    for array in arrays:
        array.flags.writeable = False  # Any write is then an error.
    votes, soft, attributes, Y, weights, balance = arrays
    sources = Sources(votes, soft, attributes)
    model = fitted(sources, Y_train=Y, sample_weight=weights, class_balance=balance)
    assert model.score(sources, Y)["accuracy"] > 0.7


def test_results_do_not_share_memory_with_the_model():
    model = fitted(L, 3)
    for get in (model.get_weights, model.get_conditional_probs, lambda: model.predict_proba(L)):
        before = get().copy()
        get()[...] = 0
        assert_array_equal(get(), before)
    frame, before = model.get_intervals(), model.get_intervals().copy()
    frame.loc[:, "lower"] = 7.0
    pd.testing.assert_frame_equal(model.get_intervals(), before)


def test_predicting_from_several_threads():
    model, batches = fitted(L, 3), [make_votes(3000, seed=seed)[0] for seed in range(16)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(model.predict_proba, batches))
    for batch, result in zip(batches, results, strict=True):
        assert_array_equal(result, model.predict_proba(batch))


def test_a_blas_that_loads_after_the_first_fit_is_limited_too():
    program = """
import runpy, sys, threadpoolctl
one_blas_thread = runpy.run_path(sys.argv[1])["one_blas_thread"]  # Without NumPy and SciPy.

def threads():
    pools = threadpoolctl.threadpool_info()
    return [pool["num_threads"] for pool in pools if pool["user_api"] == "blas"]

with one_blas_thread:
    pass
import numpy
threadpoolctl.threadpool_limits(2)
before = threads()
with one_blas_thread:
    assert set(threads()) <= {1}, threads()
assert threads() == before
"""
    subprocess.run([sys.executable, "-c", program, threads.__file__], check=True)


@pytest.mark.parametrize(
    "shape",
    [
        (90_000, 4, 3, 0.5),
        (300_000, 11, 2, 0.4),
        (3000, 40, 3, 0.9),
        (3000, 200, 5, 0.01),
        (500, 4, 300, 0.8),
    ],
)
def test_every_route_of_prediction_is_the_same_linear_model(shape):
    votes, _ = make_votes(*shape)
    model = fitted(votes[:500], shape[2])
    weights = model._state.fit.predictor.weights
    some = np.random.default_rng(0).choice(len(votes), 60)
    probs = model.predict_proba(votes)[some]
    for row, found in zip(votes[some], probs, strict=True):
        columns = [source * shape[2] + vote for source, vote in enumerate(row) if vote >= 0]
        odds = np.exp(weights[[*(columns or [-2]), -1]].sum(axis=0))
        assert_allclose(found, odds / odds.sum(), atol=1e-14)
        assert_allclose(model.predict_proba([row])[0], found, atol=1e-15)


@pytest.mark.parametrize(
    "verbose, progress_bar, delay, shown",
    [
        (True, True, 0, True),
        (True, True, 60, False),
        (False, True, 0, False),
        (True, False, 0, False),
    ],
)
def test_only_long_fits_show_a_bar(monkeypatch, capsys, verbose, progress_bar, delay, shown):
    monkeypatch.setattr("snorkel_amcl._utils.progress.DELAY", delay)
    AMCLLabelModel(3, verbose=verbose).fit(L, progress_bar=progress_bar)
    assert ("Fitting" in capsys.readouterr().err) == shown
