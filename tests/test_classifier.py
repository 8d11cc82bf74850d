import copy
import pickle
import subprocess
import sys

import cvxpy as cp
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax, softmax
from sklearn import exceptions
from sklearn.base import clone, is_classifier
from sklearn.decomposition import PCA
from sklearn.ensemble import VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import check_is_fitted

from snorkel_amcl import (
    AMCLClassifier,
    ConvergenceWarning,
    NotFittedError,
    Sources,
    WidenedIntervalsWarning,
    filter_unlabeled,
    to_training_set,
)
from snorkel_amcl.demo import digit_sources
from tests.synthetic import fitted, make_votes, one_hot

RADIUS = 0.03


def make_task(n_rows=300, n_classes=3, seed=0, coverage=0.8, n_sources=4):
    """Features that tell the class, votes, and the classes."""
    L, gold = make_votes(n_rows, n_sources, n_classes, coverage, seed)
    rng = np.random.default_rng(seed)
    return 3 * np.eye(n_classes, 4)[gold] + rng.normal(size=(n_rows, 4)), L, gold


class Game:
    """Lemma 9's game at a fixed radius, written out for cvxpy."""

    def __init__(self, seed):
        X, L, gold = make_task(60, seed=seed, coverage=1, n_sources=2)
        self.X, self.L = X, L
        self.dev = {"L_dev": self.L, "Y_dev": gold}  # The same rows, so it is feasible.
        self.columns = one_hot(self.L, 3).reshape(60, -1)
        self.centre = self.columns.T @ np.eye(3)[gold] / 60

    def fit(self, X_dev=None, **settings):
        model = AMCLClassifier(3, intervals=RADIUS, reference=None, fit_intercept=False, **settings)
        return model.fit(self.X, self.L, X_dev=X_dev, **self.dev)

    def worst_loss(self, weights):
        labeling, losses = cp.Variable((60, 3), nonneg=True), -log_softmax(self.X @ weights, 1)
        miss = self.columns.T @ labeling / 60 - self.centre
        within = [cp.sum(labeling, axis=1) == 1, miss <= RADIUS, -miss <= RADIUS]
        return cp.Problem(cp.Maximize(cp.sum(cp.multiply(labeling, losses)) / 60), within).solve()

    def value(self, ridge=0, norm_bound=None, labeled=False):
        weights, prices = cp.Variable((4, 3)), cp.Variable((6, 3))
        logits = self.X @ weights
        normalisers = cp.sum(cp.log_sum_exp(logits, axis=1))
        worst = normalisers + cp.sum(cp.max(-logits - self.columns @ prices, axis=1))
        worst += 60 * cp.sum(cp.multiply(self.centre, prices) + RADIUS * cp.abs(prices))
        if labeled:
            worst += normalisers - cp.sum(cp.multiply(np.eye(3)[self.dev["Y_dev"]], logits))
        worst += ridge * 4 * np.median((self.X**2).mean(axis=0)) * cp.sum_squares(weights) / 2
        bound = [cp.norm(weights, axis=0) <= norm_bound] if norm_bound else []
        return cp.Problem(cp.Minimize(worst), bound).solve(cp.CLARABEL) / (60 + 60 * labeled)


@pytest.mark.parametrize("solver", ["auto", "lp"])
@pytest.mark.parametrize(
    "restraint",
    [{"ridge": 1}, {"ridge": 0}, {"norm_bound": 0.15}, {"norm_bound": 0.15, "ridge": 0.5}],
    ids=str,
)
def test_the_bounds_enclose_the_oracles_value(solver, restraint):
    game = Game(seed=1)
    model = game.fit(solver=solver, tol=1e-4, **restraint)
    value, upper = game.value(**restraint), model.minimax_value_
    assert value < np.log(3) - 0.05  # The game is not won by guessing.
    assert model.duality_gap_ <= 1e-4
    assert upper - model.duality_gap_ - 1e-6 <= value <= upper + 1e-6
    if not restraint.get("ridge"):
        assert value - 1e-6 <= game.worst_loss(model.coef_.T) <= upper + 1e-6
    if "norm_bound" in restraint:
        assert np.linalg.norm(model.coef_, axis=1).max() == pytest.approx(0.15, abs=1e-4)
        assert np.linalg.norm(model.coef_, axis=1).max() <= 0.15 + 1e-12


@pytest.mark.parametrize("solver", ["auto", "lp"])
def test_labeled_features_join_the_loss(solver):
    game = Game(seed=2)
    model = game.fit(X_dev=game.X, solver=solver, tol=1e-4)
    assert model.minimax_value_ == pytest.approx(game.value(ridge=0.5, labeled=True), abs=1e-4)


def test_algorithm_1_keeps_theorem_5s_promise():
    game = Game(seed=3)
    model = game.fit(solver="subgradient", norm_bound=0.05, tol=0.03)
    assert game.worst_loss(model.coef_.T) <= game.value(norm_bound=0.05) + 0.03
    assert model.minimax_value_ < np.log(3) - 0.03


@pytest.mark.parametrize("constraints", ["cells", "risk"])
@pytest.mark.parametrize("balance", [None, [0.3, 0.3, 0.4]])
def test_the_routes_agree_on_estimated_intervals(constraints, balance):
    X, L, gold = make_task(80, coverage=0.5)
    labels = {"Y_train": np.where(np.arange(80) < 15, gold, -1), "class_balance": balance}
    dual, lp = (
        AMCLClassifier(3, constraints=constraints, solver=solver, freedom=0.5).fit(X, L, **labels)
        for solver in ("dual", "lp")
    )
    assert dual.minimax_value_ == pytest.approx(lp.minimax_value_, abs=1e-3)
    assert_allclose(dual.predict_proba(X), lp.predict_proba(X), atol=0.05)


@pytest.mark.parametrize("freedom", [0.05, 0.5, 1])
def test_its_value_is_the_worst_regret_within_the_label_models_intervals(freedom):
    X, L, _ = make_task(90, coverage=1)
    label_model = fitted(L, 3)
    estimate, intervals = label_model.predict_proba(L), label_model.get_intervals()
    columns = np.column_stack([one_hot(L, 3).reshape(90, -1), np.zeros(90), np.ones(90)])
    model = AMCLClassifier(3, freedom=freedom, ridge=0, tol=1e-4).fit(X, L)

    labeling, regrets = cp.Variable((90, 3)), np.log(estimate / model.predict_proba(X))
    seen = cp.vec(columns.T @ labeling / 90, order="C")
    within = [seen >= intervals.lower.values, seen <= intervals.upper.values]
    within += [cp.sum(labeling, axis=1) == 1, labeling >= (1 - freedom) * estimate]
    worst = cp.Problem(cp.Maximize(cp.sum(cp.multiply(labeling, regrets)) / 90), within).solve()
    assert model.minimax_value_ == pytest.approx(worst, abs=1e-4)


def test_by_default_noisy_votes_still_teach_it():
    X, _, gold = make_task(1000, n_classes=2)
    L = make_votes(1000, 4, 2, accuracy=[0.7] * 4)[0]
    assert AMCLClassifier().fit(X, L).score(X, gold) > 0.95
    published = AMCLClassifier(intervals=dict.fromkeys(range(4), 0.65), reference=None).fit(X, L)
    assert published.minimax_value_ > np.log(2) - 0.01


@pytest.mark.parametrize("settings", [{}, {"intervals": {0: 0.99}, "solver": "lp"}], ids=str)
def test_with_every_row_labeled_it_is_logistic_regression(settings):
    X, L, gold = make_task()
    model = AMCLClassifier(3, fit_intercept=False, tol=1e-6, **settings).fit(X, L, Y_train=gold)
    strength = 0.5 * 4 * np.median((X**2).mean(axis=0))
    plain = LogisticRegression(C=1 / strength, fit_intercept=False, tol=1e-8).fit(X, gold)
    assert_allclose(model.coef_, plain.coef_, atol=2e-3)


@pytest.mark.parametrize(
    "settings",
    [{}, {"intervals": "exact"}, {"intervals": dict.fromkeys(range(4), 0.6) | {3: 0.85}}],
    ids=["estimated", "exact", "stated"],
)
def test_it_learns_from_each_kind_of_interval(settings):
    X, _, gold = make_task(2000)
    L = make_votes(2000, 4, coverage=1, accuracy=[0.8, 0.8, 0.9, 0.95])[0]
    model = AMCLClassifier(3, reference=None, **settings).fit(
        X[:600], L[:600], L_dev=L[600:], Y_dev=gold[600:]
    )
    assert model.score(X[600:], gold[600:]) > 0.85


@pytest.mark.parametrize("solver", ["auto", "lp"])
def test_against_the_estimate_it_learns_what_the_intervals_correct(solver):
    X, _, gold = make_task(400, n_classes=2)
    L = make_votes(400, 4, 2, 1, accuracy=[0.9, 0.3, 0.3, 0.3])[0]
    assert AMCLClassifier().fit(X, L).score(X, gold) < 0.3
    labels = {"Y_train": np.where(np.arange(400) < 5, gold, -1), "picked": "random"}
    for intervals, given in [
        ({0: 0.85}, {}),
        ({0: 0.85}, labels),
        ("exact", {"L_dev": L, "Y_dev": gold, "picked": "random"}),
    ]:
        model = AMCLClassifier(intervals=intervals, reference="estimate", solver=solver)
        assert model.fit(X, L, **given).score(X, gold) > 0.9


def test_contradictory_intervals_are_widened():
    X, L, gold = make_task()
    with pytest.warns(WidenedIntervalsWarning):
        model = AMCLClassifier(3, intervals=0).fit(X[50:], L[50:], L_dev=L[:50], Y_dev=gold[:50])
    assert model.duality_gap_ <= model.tol


def test_stopping_short_warns():
    X, L, _ = make_task()
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = AMCLClassifier(3, max_iter=1, tol=1e-9).fit(X, L)
    assert model.duality_gap_ > 1e-9 and model.n_iter_ == 1


def test_without_labels_silent_rows_teach_nothing():
    X, L, _ = make_task(coverage=0.3)
    moved = np.where((L < 0).all(axis=1, keepdims=True), 9.0, X)
    first, second = (AMCLClassifier(3).fit(features, L) for features in (X, moved))
    assert_allclose(first.coef_, second.coef_, atol=1e-6)


def test_every_form_of_the_same_data_gives_the_same_model():
    X, L, _ = make_task()
    expected = AMCLClassifier(3, tol=1e-5).fit(X, L).predict_proba(X)
    for features, votes in [
        (sp.csr_matrix(X), pd.DataFrame(L)),
        (sp.coo_array(X), one_hot(L, 3)),
        (pd.DataFrame(X, columns=list("abcd")), Sources(votes=L)),
        (1000 * X + 1e6, L.tolist()),
        (pl.DataFrame(X), pl.DataFrame(L)),
    ]:
        model = AMCLClassifier(3, tol=1e-5).fit(features, votes)
        assert_allclose(model.predict_proba(features), expected, atol=5e-3)


def test_a_weight_counts_rows():
    X, L, _ = make_task()
    counts = np.arange(300) % 3
    weighted = AMCLClassifier(3, tol=1e-5).fit(X, L, sample_weight=counts)
    repeated = AMCLClassifier(3, tol=1e-5).fit(X.repeat(counts, 0), L.repeat(counts, 0))
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=5e-3)


@pytest.mark.parametrize("features", [np.zeros((40, 2)), np.ones((40, 1)), sp.csr_array((40, 3))])
@pytest.mark.parametrize("settings", [{}, {"norm_bound": 1}, {"fit_intercept": False}], ids=str)
def test_features_that_say_nothing_give_one_distribution(features, settings):
    probs = AMCLClassifier(3, **settings).fit(features, make_task(40)[1]).predict_proba(features)
    assert_allclose(probs, probs[[0] * 40])


def test_named_classes_and_binary_shapes():
    X, L, gold = make_task(n_classes=2)
    words, frame = np.array(["ham", "spam", None]), pd.DataFrame(X, columns=list("abcd"))
    model = AMCLClassifier().fit(frame, pd.DataFrame(words[L]))
    assert model.classes_.tolist() == ["ham", "spam"]
    assert model.feature_names_in_.tolist() == list("abcd") and model.n_features_in_ == 4
    assert model.coef_.shape == (1, 4) and model.intercept_.shape == (1,)
    odds = model.decision_function(frame)
    assert_allclose(model.predict_proba(frame), softmax(np.outer(odds, [0, 1]), axis=1))
    assert model.score(frame, words[gold]) == np.mean(model.predict(frame) == words[gold]) > 0.9
    assert_array_equal(model.predict(frame[list("dcba")]), model.predict(frame))
    with pytest.raises(ValueError, match="'e'"):
        model.predict(frame.rename(columns={"d": "e"}))
    assert not hasattr(model.fit(X, L), "feature_names_in_")


def test_classes_that_are_given_out_of_order_are_sorted():
    X, L, gold = make_task()
    words, plain = np.array(["z", "a", "m"]), AMCLClassifier(3).fit(X, L)
    model = AMCLClassifier(classes=words.tolist()).fit(X, L)
    assert model.classes_.tolist() == ["a", "m", "z"]
    assert_array_equal(model.predict(X), words[plain.predict(X)])
    assert model.score(X, words[gold]) == plain.score(X, gold)
    assert model.score(X, L) == pytest.approx(plain.score(X, L))
    loss = log_loss(gold, plain.predict_proba(X))
    assert log_loss(words[gold], model.predict_proba(X)) == pytest.approx(loss)
    for voting in ("soft", "hard"):
        ensemble = VotingClassifier([("only", clone(model))], voting=voting)
        assert ensemble.fit(X, words[gold]).score(X, words[gold]) > 0.9


def test_scikit_learns_tools_take_it():
    X, L, gold = make_task()
    pipeline = clone(Pipeline([("scale", StandardScaler()), ("end", AMCLClassifier(3, ridge=2))]))
    assert is_classifier(pipeline) and pipeline.get_params()["end__ridge"] == 2
    pipeline.fit(X[50:], L[50:], end__L_dev=L[:50], end__Y_dev=gold[:50])
    assert pipeline.score(X, gold) > 0.9
    assert_array_equal(pickle.loads(pickle.dumps(pipeline)).predict(X), pipeline.predict(X))
    for error in (NotFittedError, exceptions.NotFittedError):
        with pytest.raises(error, match="call fit first"):
            clone(pipeline[-1]).predict(X)


TO_TOL = "It asks for 1e-7, and the solver stops at tol. test_a_weight_counts_rows checks this."
EXPECTED_FAILURES = {
    "check_classifiers_classes": "It names a class -1, which is an abstention here.",
    "check_supervised_y_2d": "A y of one column is a table of one source, so it gets no warning.",
    "check_sample_weight_equivalence_on_dense_data": TO_TOL,
    "check_sample_weight_equivalence_on_sparse_data": TO_TOL,
}


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")  # In scikit-learn.
@parametrize_with_checks([AMCLClassifier()], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_labels_and_how_they_were_picked_are_routed_to_each_fold():
    X, L, gold = make_task()
    given = {"Y_train": np.where(np.arange(300) % 5, -1, gold), "picked": np.full(300, "random")}
    with sklearn.config_context(enable_metadata_routing=True):
        end = AMCLClassifier(3).set_fit_request(Y_train=True, picked=True)
        pipeline = make_pipeline(StandardScaler(), end)
        assert (cross_val_score(pipeline, X, L, cv=2, params=given) > 0.7).all()
        with pytest.raises(ValueError, match="'votes'"):
            pipeline.fit(X, L, Y_train=given["Y_train"], picked="by hand")
    by_name = AMCLClassifier(3).fit(X, L_train=L)
    assert_array_equal(by_name.coef_, AMCLClassifier(3).fit(X, L).coef_)


def test_frames_are_matched_by_index():
    X, L, gold = make_task()
    expected = AMCLClassifier(3).fit(X, L, Y_train=np.where(np.arange(300) < 30, gold, -1))
    shuffled, labels = pd.DataFrame(X).sample(frac=1, random_state=0), pd.Series(gold)[29::-1]
    model = AMCLClassifier(3).fit(shuffled, pd.DataFrame(L), Y_train=labels)
    assert_allclose(model.coef_, expected.coef_, atol=1e-9)
    assert model.score(shuffled, labels) == model.score(X[:30], gold[:30])
    assert model.score(shuffled, pd.DataFrame(L)) == pytest.approx(model.score(X, L))


def test_a_crowds_items_are_matched_by_their_column_which_is_no_feature():
    X, L, _ = make_task(coverage=1)
    lines = pd.DataFrame(L).rename_axis("item").reset_index().melt("item", None, "source", "vote")
    frame = pd.DataFrame(X, columns=list("abcd")).assign(item=range(300))[::-1]
    model = AMCLClassifier(3).fit(frame, Sources.from_long(lines))
    assert model.feature_names_in_.tolist() == list("abcd")
    assert_allclose(model.coef_, AMCLClassifier(3).fit(X, L).coef_, atol=1e-3)


def test_without_gold_the_score_is_the_accuracy_that_the_label_model_expects():
    X, L, _ = make_task(coverage=0.4)
    model, voted = AMCLClassifier(3).fit(X[:200], L[:200]), (L[200:] >= 0).any(axis=1)
    right = fitted(L[:200], 3).predict_proba(L[200:])[np.arange(100), model.predict(X[200:])]
    assert not voted.all()
    assert model.score(X[200:], L[200:]) == pytest.approx(right[voted].mean())


@pytest.mark.parametrize(
    "form",
    [np.asarray, pd.DataFrame, pl.DataFrame, Sources, lambda L: one_hot(L, 3)],
    ids=["array", "pandas", "polars", "Sources", "soft"],
)
def test_model_selection_needs_no_gold(form):
    X, L, gold = make_task(200)
    pipeline = make_pipeline(StandardScaler(), AMCLClassifier(3))
    assert (cross_val_score(pipeline, X, form(L), cv=2, error_score="raise") > 0.6).all()
    grid = {"amclclassifier__norm_bound": [None], "amclclassifier__ridge": [1.0]}
    search = GridSearchCV(
        make_pipeline(PCA(), AMCLClassifier(3)), grid | {"pca__n_components": [1, 4]}, cv=2
    )
    search.fit(X, form(L), amclclassifier__Y_train=np.where(np.arange(200) % 10, -1, gold))
    assert search.best_params_["pca__n_components"] == 4
    check_is_fitted(search.best_estimator_)
    with pytest.raises(exceptions.NotFittedError):
        check_is_fitted(pipeline)


@pytest.mark.parametrize("step", [StandardScaler(), PCA()])
def test_labeled_features_are_routed_through_a_pipelines_transformers(step):
    X, L, gold = make_task()
    dev = {"X_dev": X[:50], "L_dev": L[:50], "Y_dev": gold[:50]}
    with sklearn.config_context(enable_metadata_routing=True):
        end = AMCLClassifier(3).set_fit_request(**dict.fromkeys(dev, True))
        make_pipeline(step, end, transform_input=["X_dev"]).fit(X[50:], L[50:], **dev)
    dev["X_dev"] = step.transform(X[:50])
    by_hand = AMCLClassifier(3).fit(step.transform(X[50:]), L[50:], **dev)
    assert_allclose(end.coef_, by_hand.coef_, atol=1e-3)


@pytest.mark.parametrize(("unit", "origin"), [(50, 0), (0.01, 0), (1, 100)])
def test_labeled_features_that_skipped_a_scaler_are_refused(unit, origin):
    X, L, gold = make_task()
    X = unit * X + origin
    dev = {"X_dev": X[:50], "L_dev": L[:50], "Y_dev": gold[:50]}
    prefixed = {f"amclclassifier__{name}": value for name, value in dev.items()}
    with pytest.raises(ValueError, match="not transformed alike"):
        make_pipeline(StandardScaler(), AMCLClassifier(3)).fit(X[50:], L[50:], **prefixed)
    one_class = {name: value[gold[:50] == 0] for name, value in dev.items()}
    assert AMCLClassifier(3).fit(X, L, picked="class", **one_class).score(X, gold) > 0.85


X, L, GOLD = make_task(60)
DEV = {"L_dev": L[:9], "Y_dev": GOLD[:9]}


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({}, {"X": X[:9]}, "X has 9 rows, but L_train has 60"),
        ({}, {"X": np.where(X > 3, np.nan, X)}, "X contains NaN"),
        ({}, {"X": pd.DataFrame(X, range(1, 61)), "L_train": pd.DataFrame(L)}, "same index"),
        ({}, {"L_train": Sources(votes=L, features=X)}, "features of its own"),
        ({}, {"L_train": None}, "y is None"),
        ({}, {"X_dev": X}, "X_dev is given without"),
        ({}, {"X_dev": X[:9, :2], **DEV}, "X_dev has 2 features"),
        ({}, {"X_dev": X[:5], **DEV}, "X_dev has 5 rows, but L_dev has 9"),
        ({"norm_bound": 0}, {}, "norm_bound=0"),
        ({"freedom": 0}, {}, "freedom=0"),
        ({"ridge": -1}, {}, "ridge=-1"),
        ({"solver": "newton"}, {}, "solver='newton'"),
        ({"intervals": "exact"}, {}, "needs labeled rows"),
        ({"solver": "lp"}, {"X": sp.eye_array(60, 5000)}, "past the limit"),
    ],
)
def test_a_refused_fit_leaves_the_earlier_one(settings, arguments, message):
    model = AMCLClassifier(3).fit(X, L)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match=message):
        model.set_params(**settings).fit(**{"X": X, "L_train": L, **arguments})
    assert_array_equal(model.predict_proba(X), before)


def test_no_input_changes():
    arguments = {"X": X, "L_train": L, "X_dev": X[:9], "sample_weight": np.ones(60), **DEV}
    before = copy.deepcopy(arguments)
    AMCLClassifier(3).fit(**arguments)
    np.testing.assert_equal(arguments, before)


def test_theorem_8s_terms_need_the_published_classifier():
    model = AMCLClassifier(
        3, norm_bound=0.1, fit_intercept=False, intervals="exact", reference=None
    )
    terms = model.risk_terms(X, L, **DEV)
    assert terms.loss_bound == pytest.approx(0.2 * np.linalg.norm(X, axis=1).max() + np.log(3))
    assert 0 < terms.diameter_lower <= terms.diameter_upper <= 2
    skewed = model.risk_terms(X, L, class_balance=[0.9, 0.05, 0.05], **DEV)
    assert skewed.diameter_lower <= 0.4 + 1e-6 < terms.diameter_lower  # Each has 0.1 to move.
    with pytest.raises(ValueError, match="norm_bound"):
        AMCLClassifier(3).risk_terms(X, L)


def test_on_unscaled_digits_it_stands_beside_the_two_step_end_model():
    pixels, sources, gold = digit_sources()
    train, dev = slice(600, None), {"L_dev": sources[500:600], "Y_dev": gold[500:600]}
    model = AMCLClassifier(10).fit(pixels[train], sources[train], **dev)
    probs = fitted(sources[train], 10, **dev).predict_proba(sources[train])
    rows, labels, weights = to_training_set(pixels[train] / 16, probs)
    two_step = LogisticRegression(max_iter=500).fit(rows, labels, sample_weight=weights)
    accuracy = two_step.score(pixels[:500] / 16, gold[:500])
    assert model.score(pixels[:500], gold[:500]) > accuracy - 0.04


def test_it_converges_on_a_bag_of_words(data_dir):
    from tests.youtube import RULES, load_comments

    comments = load_comments(data_dir / "youtube_spam")
    votes = np.array([[rule(row) for rule in RULES] for row in comments[400:].itertuples()])
    pipeline = Pipeline([("words", CountVectorizer(binary=True)), ("end", AMCLClassifier())])
    pipeline.fit(comments.text[400:], votes)
    assert pipeline[-1].n_features_in_ > 3000
    assert pipeline[-1].duality_gap_ <= 1e-3

    train, test = (pipeline[0].transform(comments.text[at]) for at in (np.s_[400:], np.s_[:400]))
    labeled = filter_unlabeled(train, fitted(votes).predict_proba(votes), votes)
    two_step = LogisticRegression().fit(*to_training_set(*labeled))
    gold = comments.label[:400]
    assert pipeline[-1].score(test, gold) > two_step.score(test, gold) - 0.02


def test_importing_the_package_leaves_scikit_learn_out():
    code = "import sys, snorkel_amcl; assert 'sklearn' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
