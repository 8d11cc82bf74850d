"""Snorkel's door and scikit-learn's, each called as its users call it."""

import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    cross_val_predict,
    cross_val_score,
    cross_validate,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from snorkel_amcl import AMCLLabelModel, Sources
from snorkel_amcl.baselines import MajorityVote
from snorkel_amcl.sklearn import LabelModelClassifier
from tests.synthetic import fitted, make_votes

L, GOLD = make_votes(300, 5, 3, 0.7)
NAMES = np.array(["low", "mid", "high", None])
UNSORTED = NAMES[:3].tolist()

# The checks draw X at random, but here its values are votes, which name classes as y does.
EXPECTED_FAILURES = {
    "check_classifiers_train": "X votes for more classes than y has, and each class gets a column.",
    "check_classifiers_classes": "X is in numbers and y in words, and no classes= links them.",
    "check_classifiers_one_label": "The votes name a second class, though y has only one.",
    "check_positive_only_tag_during_fit": "X holds fractions, which are no votes.",
    "check_sample_weight_equivalence_on_dense_data": "X holds fractions, which are no votes.",
}


@parametrize_with_checks(
    [LabelModelClassifier()], expected_failed_checks=lambda _: EXPECTED_FAILURES
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_has_the_label_models_settings_and_defaults():
    own, theirs = LabelModelClassifier(verbose=True).get_params(), AMCLLabelModel().get_params()
    del own["class_balance"], theirs["device"]
    assert own == theirs


@pytest.mark.parametrize("kind", [AMCLLabelModel, MajorityVote])
def test_snorkels_second_argument_is_y_dev(kind):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        expected = kind(3).fit(L, Y_dev=GOLD).predict_proba(L)
        kind(3).fit(L, GOLD[:50])
        kind(3).fit(L, GOLD, L_dev=L)
    with pytest.warns(UserWarning, match="pass them as Y_train="):
        model = kind(3).fit(L, GOLD)
    assert_array_equal(model.predict_proba(L), expected)
    assert type(model.score(L, GOLD)) is dict


def test_labels_are_not_lost_in_scikit_learns_tools():
    with pytest.raises(TypeError, match="LabelModelClassifier"):
        cross_val_score(AMCLLabelModel(3), L, GOLD, scoring="accuracy")
    with pytest.raises(ValueError, match="as Y_train="):
        AMCLLabelModel(3).fit(L, y=GOLD)


def test_y_labels_the_rows_however_few():
    y = np.where(np.arange(300) < 5, GOLD, -1)
    model = LabelModelClassifier().fit(L, y)
    assert_array_equal(model.predict_proba(L), fitted(L, Y_train=y).predict_proba(L))
    assert model.score(L, y) == np.mean(model.predict(L[:5]) == GOLD[:5])
    assert_array_equal(LabelModelClassifier().fit(L).predict_proba(L), fitted(L).predict_proba(L))


@pytest.mark.parametrize("scoring", [None, "f1_macro", "roc_auc_ovr", "neg_log_loss"])
@pytest.mark.parametrize(
    "votes, gold, classes",
    [
        (pd.DataFrame(NAMES[L]), pd.Series(NAMES[GOLD]), None),
        (NAMES[L], NAMES[GOLD], UNSORTED),
        (L, NAMES[GOLD], UNSORTED),
        (np.where(L < 0, -1, L + 1), GOLD + 1, [3, 1, 2]),
        (np.where(L < 0, -1, 10 * L + 10), 10 * GOLD + 10, None),
        (Sources(L), GOLD, None),
    ],
)
def test_scores_do_not_depend_on_how_classes_are_written(votes, gold, classes, scoring):
    found, expected = (
        cross_val_score(
            LabelModelClassifier(classes=names),
            *data,
            scoring=scoring,
            cv=KFold(2),
            error_score="raise",
        )
        for names, data in ((classes, (votes, gold)), (None, (L, GOLD)))
    )
    assert_allclose(found, expected, atol=0.01)


@pytest.mark.parametrize(
    "votes, gold, classes",
    [
        (NAMES[L], NAMES[GOLD], None),
        (NAMES[L], NAMES[GOLD], UNSORTED),
        (np.where(L < 0, -1, L + 1), GOLD + 1, [3, 1, 2]),
        (np.where(L < 0, -1, L + 1), GOLD + 1, None),
        (pd.DataFrame(NAMES[L]), pd.Series(NAMES[GOLD], np.arange(300)[::-1]), None),
    ],
)
def test_tools_that_encode_y(votes, gold, classes):
    model = LabelModelClassifier(classes=classes)
    expected = model.fit(votes, gold).predict_proba(votes)
    assert model.classes_.tolist() == sorted(set(gold))
    soft = VotingClassifier([("one", model)], voting="soft").fit(votes, gold)
    assert_allclose(soft.predict_proba(votes), expected)
    hard = VotingClassifier([("one", model)]).fit(votes, gold)
    assert_array_equal(hard.predict(votes), model.predict(votes))
    probs = cross_val_predict(model, votes, gold, cv=2, method="predict_proba")
    assert np.mean(model.classes_[probs.argmax(axis=1)] == gold) > 0.8
    assert StackingClassifier([("one", model)], cv=2).fit(votes, gold).score(votes, gold) > 0.8


@pytest.mark.parametrize("votes", [L, NAMES[L]])
def test_numbers_in_y_count_the_classes_as_their_writer_did(votes):
    model = LabelModelClassifier(classes=UNSORTED)
    expected = LabelModelClassifier().fit(L, GOLD).predict(L)
    assert_array_equal(model.fit(votes, GOLD).predict(votes), expected)
    ensemble = VotingClassifier([("one", model)]).fit(votes, NAMES[GOLD])
    assert_array_equal(ensemble.predict(votes), NAMES[expected])
    few = np.where(np.arange(300) < 30, GOLD, -1)
    assert_array_equal(
        model.fit(votes, few).predict_proba(votes), fitted(L, Y_train=few).predict_proba(L)
    )


def test_some_numbers_beside_words_need_the_classes():
    with pytest.raises(ValueError, match="nothing says which of them comes first"):
        LabelModelClassifier().fit(NAMES[L], np.where(np.arange(300) < 30, GOLD, -1))


def test_classes_are_spelled_as_in_y():
    shouted = np.char.upper(NAMES[GOLD].astype(str))
    assert LabelModelClassifier().fit(NAMES[L], shouted).classes_.tolist() == ["HIGH", "LOW", "MID"]
    assert LabelModelClassifier().fit(L.clip(None, 1), GOLD > 0).classes_.dtype == bool


def test_a_subclass_of_snorkels_door_may_have_its_own_arguments(tmp_path):
    class Subclass(AMCLLabelModel):
        def __init__(self, k=3, **settings):
            super().__init__(k, **settings)

    model = Subclass(delta=0.2).fit(L)
    model.save(tmp_path / "model")
    assert "Subclass" in repr(model) and AMCLLabelModel().load(tmp_path / "model").delta == 0.2


def test_subclasses_and_custom_scorers():
    class Subclass(LabelModelClassifier):
        def score(self, X, y):
            return -log_loss(y, self.predict_proba(X))

    def scorer(model, X, y):
        return model.score(X, y)

    data = NAMES[L], NAMES[GOLD]
    found = cross_val_score(Subclass(classes=UNSORTED), *data, scoring=scorer, cv=2)
    expected = cross_val_score(Subclass(classes=UNSORTED), *data, scoring="neg_log_loss", cv=2)
    assert_allclose(found, expected)


def test_weights_count_rows():
    weights = np.arange(300) % 3
    repeated = LabelModelClassifier(intervals="exact").fit(
        L.repeat(weights, axis=0), GOLD.repeat(weights)
    )
    weighted = LabelModelClassifier(intervals="exact").fit(L, GOLD, weights)
    assert_allclose(weighted.predict_proba(L), repeated.predict_proba(L))


def test_a_stray_vote_is_no_class():
    with pytest.raises(ValueError, match="has the value 99"):
        LabelModelClassifier().fit(np.vstack([L, [99] * 5]), [*GOLD, 0])


def test_metadata_is_routed():
    weights, picked = 1 + np.arange(300) % 3, np.array(["votes", "random"] * 150)
    with sklearn.config_context(enable_metadata_routing=True):
        model = LabelModelClassifier().set_fit_request(sample_weight=True, picked=True)
        found = cross_validate(
            make_pipeline(model.set_score_request(sample_weight=True)),
            L,
            GOLD,
            params={"sample_weight": weights, "picked": picked},
            cv=KFold(2),
            return_estimator=True,
        )
    half = slice(150, None)
    expected = fitted(L[half], Y_train=GOLD[half], sample_weight=weights[half], picked=picked[half])
    first = found["estimator"][0]
    assert_array_equal(first.predict_proba(L), expected.predict_proba(L))
    right = first.predict(L[:150]) == GOLD[:150]
    assert found["test_score"][0] == pytest.approx(np.average(right, weights=weights[:150]))


def test_a_search_over_a_pipeline():
    first_columns = FunctionTransformer(lambda votes, n=5: votes[:, :n])
    grid = {"functiontransformer__kw_args": [{"n": 1}, {"n": 5}]}
    pipeline = make_pipeline(first_columns, LabelModelClassifier())
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(L, GOLD)
    assert search.best_params_["functiontransformer__kw_args"] == {"n": 5}
    assert search.score(L, GOLD) == np.mean(search.predict(L) == GOLD)


def test_ratings_are_predicted_by_their_median():
    ratings = np.where(L < 0, np.nan, L + 1)
    model = LabelModelClassifier(ordinal=True).fit(ratings, GOLD + 1)
    below = model.predict_proba(ratings).cumsum(axis=1) < 0.5
    assert_array_equal(model.predict(ratings), 1 + below.sum(axis=1))
    ensemble = VotingClassifier([("one", model)]).fit(ratings, GOLD + 1)
    assert_array_equal(ensemble.predict(ratings), model.predict(ratings))


def test_a_plain_fit_imports_no_heavy_library():
    program = (
        "import sys, snorkel_amcl\n"
        "snorkel_amcl.AMCLLabelModel().fit([[0, 0], [1, 1]], Y_dev=[0, 1]).predict([[0, 1]])\n"
        "assert not {'sklearn', 'pandas', 'dask', 'cvxpy', 'torch', 'narwhals'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
