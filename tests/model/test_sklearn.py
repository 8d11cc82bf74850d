"""The label models in scikit-learn's tools, called as its users call them."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import check_is_fitted

from snorkel_amcl import AMCLLabelModel, Sources
from snorkel_amcl.baselines import MajorityVote
from tests.synthetic import fitted, make_votes

L, GOLD = make_votes(600, 5, 2, 0.6)
NAMES = np.array(["ham", "spam", None])


def probs(*arguments, **keywords):
    return AMCLLabelModel().fit(*arguments, **keywords).predict_proba(arguments[0])


@pytest.mark.parametrize("kind", [AMCLLabelModel, MajorityVote])
def test_check_is_fitted(kind):
    with pytest.raises(NotFittedError):
        check_is_fitted(kind())
    check_is_fitted(kind().fit(L))


@pytest.mark.parametrize(
    "votes", [L, np.where(L < 0, -1, 1 - L), np.c_[L, np.where(L < 0, -1, 1 - L)]]
)
def test_y_on_the_same_rows_labels_them(votes):
    assert_array_equal(probs(votes, GOLD), probs(votes, Y_train=GOLD))


@pytest.mark.parametrize("seed", range(5))
def test_snorkels_sample_of_labels_only_tells_the_balance(seed):
    others = np.random.default_rng(seed).permutation(GOLD)
    for labels in (others, others[:50]):
        assert_array_equal(probs(L, labels), probs(L, Y_dev=labels))
    assert not np.allclose(probs(L, Y_dev=GOLD), probs(L, Y_train=GOLD))
    elsewhere = pd.Series(GOLD, 1000 + np.arange(600))
    assert_array_equal(probs(pd.DataFrame(L), elsewhere), probs(L, Y_dev=GOLD))


def test_scikit_learns_y_labels_the_rows_however_few():
    found = make_pipeline(AMCLLabelModel()).fit(L[:5], GOLD[:5]).predict_proba(L[:5])
    assert_array_equal(found, probs(L[:5], Y_train=GOLD[:5]))


def test_y_beside_labeled_votes_is_their_labels():
    assert_array_equal(probs(L, GOLD[:50], L_dev=L[:50]), probs(L, L_dev=L[:50], Y_dev=GOLD[:50]))


def test_default_scoring_is_the_accuracy_on_every_row():
    folds = KFold(3)
    expected = [
        fitted(L[train], Y_train=GOLD[train]).predict(L[test], False, "random") == GOLD[test]
        for train, test in folds.split(L)
    ]
    assert_allclose(cross_val_score(AMCLLabelModel(), L, GOLD, cv=folds), np.mean(expected, axis=1))
    abstaining = MajorityVote().fit(L).score(L, GOLD)
    assert type(abstaining) is dict
    assert cross_val_score(MajorityVote(), L, GOLD).mean() < abstaining["accuracy"]


@pytest.mark.parametrize("scoring", [None, "accuracy", "f1_macro", "roc_auc", "neg_log_loss"])
@pytest.mark.parametrize(
    "votes, gold, classes",
    [
        (pd.DataFrame(NAMES[L]), pd.Series(NAMES[GOLD]), None),
        (np.where(L < 0, -1, L + 1), GOLD + 1, [1, 2]),
        (Sources(L), GOLD, None),
        (pd.DataFrame(NAMES[L]), pd.Series(NAMES[GOLD]), ["spam", "ham"]),
        (np.where(L < 0, -1, L + 1), GOLD + 1, [2, 1]),
    ],
)
def test_scorers_on_other_inputs(votes, gold, classes, scoring):
    found, expected = (
        cross_val_score(
            AMCLLabelModel(classes=names), *data, scoring=scoring, cv=2, error_score="raise"
        )
        for names, data in ((classes, (votes, gold)), (None, (L, GOLD)))
    )
    assert_allclose(found, expected, atol=1e-6)


def test_a_scorer_reads_a_model_that_was_fitted_on_words_alone():
    votes, gold = pd.DataFrame(NAMES[L]), NAMES[GOLD]
    model = AMCLLabelModel(classes=["spam", "ham"]).fit(votes)
    probs = model.predict_proba(votes)
    expected = np.log(np.where(gold == "spam", probs["spam"], probs["ham"])).mean()
    assert_allclose(get_scorer("neg_log_loss")(model, votes, gold), expected)


@pytest.mark.parametrize("scoring", ["neg_log_loss", "roc_auc_ovr"])
def test_scorers_get_classes_in_the_order_of_their_labels(scoring):
    (votes, gold), names = make_votes(), np.array(["low", "mid", "high", None])
    named = make_pipeline(AMCLLabelModel(classes=names[:3]))
    expected = cross_val_score(AMCLLabelModel(3), votes, gold, scoring=scoring, cv=KFold(2))
    for data in ((votes, gold), (names[votes], names[gold])):
        assert_allclose(cross_val_score(named, *data, scoring=scoring, cv=KFold(2)), expected)
    assert named.fit(names[votes], names[gold]).classes_.tolist() == ["low", "mid", "high"]


def test_a_search_over_a_pipeline():
    pipeline = make_pipeline(FunctionTransformer(lambda votes, n=3: votes[:, :n]), AMCLLabelModel())
    grid = {"functiontransformer__kw_args": [{"n": 1}, {"n": 3}]}
    grid["amcllabelmodel__predictor"] = ["softmax"]
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(L, GOLD)
    assert search.best_params_["functiontransformer__kw_args"] == {"n": 3}
    assert_array_equal(search.predict_proba(L), probs(L[:, :3], Y_train=GOLD))
    assert search.score(L, GOLD) == np.mean(search.predict(L) == GOLD)
    assert_array_equal(pipeline.fit(L).predict_proba(L), probs(L[:, :3]))
    assert cross_val_predict(pipeline, L, GOLD, cv=2, method="predict_proba").shape == (600, 2)
    assert "AMCLLabelModel" in search._repr_html_()


def test_a_plain_fit_imports_no_heavy_library():
    program = (
        "import sys, snorkel_amcl\n"
        "snorkel_amcl.AMCLLabelModel().fit([[0, 0], [1, 1]], [0, 1]).predict([[0, 1]])\n"
        "assert not {'sklearn', 'pandas', 'dask', 'cvxpy', 'torch', 'narwhals'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
