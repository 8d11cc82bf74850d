"""`Cascade`, on simulated judges whose true classes are known."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from snorkel_amcl import AMCLLabelModel, Audit, Cascade, NotFittedError, Sources

ACCURACIES = [0.7, 0.9, 0.8, 0.85, 0.6, 0.75, 0.8]
NAMES = list("abcdefg")
WORDS = np.array(["ham", "promo", "spam"], object)


def judges(n_rows, seed=0, accuracies=ACCURACIES, n_classes=3):
    rng = np.random.default_rng(seed)
    y, shape = rng.integers(n_classes, size=n_rows), (n_rows, len(accuracies))
    wrong = (y[:, None] + rng.integers(1, n_classes, shape)) % n_classes
    return np.where(rng.random(shape) < accuracies, y[:, None], wrong), y


def run(cascade, L):
    """Who is asked in the end. `L` holds the answers that the sources would give."""
    asked = np.zeros(L.shape[:2], bool)
    while (going := (sources := np.asarray(cascade.next_source(L, asked))) >= 0).any():
        assert not asked[going, sources[going]].any()
        asked[going, sources[going]] = True
    return asked


@pytest.fixture(scope="module")
def cascade():
    return Cascade(cardinality=3).fit(judges(1500)[0])


@pytest.mark.parametrize("tolerance", [0.005, 0.03])
def test_the_curve_foretells_the_cost_and_the_extra_error(tolerance):
    pilot, (L, y) = judges(2000)[0], judges(30_000, seed=1)
    cascade = Cascade(tolerance=tolerance, cardinality=3).fit(pilot)
    asked, line = run(cascade, L), cascade.curve_.query("chosen").squeeze()
    full_error = (AMCLLabelModel(3).fit(pilot).predict_proba(L).argmax(axis=1) != y).mean()
    luck = 2 * np.sqrt(tolerance / len(pilot))  # Two standard errors of the pilot's estimate.
    assert (cascade.predict(L, asked) != y).mean() < full_error + tolerance + luck
    assert asked.mean() == pytest.approx(line["cost_share"], abs=0.03)
    assert asked.mean() < 0.5 and line["extra_error"] <= tolerance


def test_small_pilots_keep_near_the_tolerance():
    accuracies = [0.92, 0.92, 0.9, 0.9, 0.88, 0.85, 0.8, 0.8]
    (L, y), extra = judges(4000, 99, accuracies), []
    for seed in range(12):
        cascade = Cascade(cardinality=3).fit(judges(200, seed, accuracies)[0])
        cheap, full = (cascade.predict(L, a) for a in (run(cascade, L), np.ones(L.shape, bool)))
        extra.append((cheap != y).mean() - (full != y).mean())
    assert np.mean(extra) < cascade.tolerance and max(extra) < 4 * cascade.tolerance


def test_the_curve_trades_cost_for_error_and_ends_with_every_source(cascade):
    curve = cascade.curve_
    assert (curve["cost"].diff()[1:] > 0).all() and (curve["extra_error"].diff()[1:] < 0).all()
    assert curve["cost"].iloc[[0, -1]].tolist() == [1, 7] and curve["chosen"].sum() == 1


@pytest.mark.parametrize("n_asked", range(1, 7))
def test_each_stage_is_near_the_bayes_rule(cascade, n_asked):
    L, _ = judges(2000, seed=1)
    asked = np.tile(np.isin(np.arange(7), cascade.order_[:n_asked]), (2000, 1))
    accuracy = np.array(ACCURACIES)
    weights = asked * np.log(2 * accuracy / (1 - accuracy))
    bayes = softmax(np.einsum("rs,rsc->rc", weights, np.eye(3)[L]), axis=1)
    assert np.abs(cascade.predict_proba(L, asked) - bayes).mean() < 0.04


def test_with_no_tolerance_it_is_the_label_model():
    L, y = judges(400)
    gold = np.where(np.arange(400) < 50, y, -1)
    cascade = Cascade(tolerance=0, cardinality=3).fit(L, gold)
    asked = run(cascade, L)
    assert asked.all()
    expected = AMCLLabelModel(3).fit(L, Y_train=gold).predict_proba(L)
    assert_allclose(cascade.predict_proba(L, asked), expected)


def test_a_dear_source_is_asked_only_where_the_cheap_ones_disagree():
    L, _ = judges(2000, accuracies=[0.99, 0.93, 0.93], n_classes=4)
    asked = run(Cascade([30, 1, 1], cardinality=4).fit(L), L)
    disagree = L[:, 1] != L[:, 2]
    assert not asked[~disagree, 0].any() and asked[disagree, 0].mean() > 0.5


def test_a_copy_of_a_source_is_asked_last():
    L, _ = judges(1000, accuracies=[0.9, 0.8, 0.8, 0.8])
    order = Cascade(cardinality=3).fit(np.c_[L, L[:, 0]]).order_
    assert {order[0], order[-1]} == {0, 4}


def test_an_abstention_is_an_answer_and_is_not_asked_for_again():
    L, y = judges(2000, accuracies=[0.8] * 4, n_classes=2)
    fires = np.random.default_rng(1).random(2000) < np.where(y, 0.9, 0.03)
    cascade = Cascade([1, 1, 1, 1, 0.01]).fit(np.c_[L, np.where(fires, 1, -1)])
    row, asked = np.full((2, 5), -1), np.array([[0, 0, 0, 0, 0], [0, 0, 0, 0, 1]])
    not_asked, abstained = cascade.predict_proba(row, asked)[:, 1]
    assert not_asked == pytest.approx(0.5, abs=0.1) and abstained < 0.3
    assert (cascade.next_source(row, asked) == 4).tolist() == [True, False]


def test_only_the_cells_that_were_asked_count(cascade):
    L, _ = judges(300, seed=1)
    asked = np.random.default_rng(0).random(L.shape) < 0.5
    assert_allclose(
        cascade.predict_proba(L, asked), cascade.predict_proba(np.where(asked, L, -1), asked)
    )


def test_answers_out_of_turn_count(cascade):
    L, y = judges(2000, seed=1)
    asked = np.tile(np.arange(7) != cascade.order_[0], (2000, 1))
    assert (cascade.predict(L, asked) == y).mean() > 0.93
    assert set(cascade.next_source(L, asked)) == {cascade.order_[0]}


def test_frames_of_words_are_matched_by_name(cascade):
    pilot, L = judges(1500)[0], judges(200, seed=1)[0]
    named = Cascade(dict.fromkeys(NAMES[::-1], 1)).fit(pd.DataFrame(WORDS[pilot], columns=NAMES))
    asked = pd.DataFrame(run(cascade, L), range(5, 205), NAMES)
    frame = pd.DataFrame(WORDS[L], asked.index, NAMES).where(asked)[NAMES[::-1]]
    probs = named.predict_proba(frame, asked[::-1])
    assert probs.index.equals(frame.index) and probs.columns.tolist() == WORDS.tolist()
    assert_allclose(probs, cascade.predict_proba(L, asked.to_numpy()), atol=0.01)
    assert named.predict(frame, asked).tolist() == probs.idxmax(axis=1).tolist()
    empty = pd.DataFrame(None, asked.index, NAMES[::-1])
    assert set(empty.columns[named.next_source(empty, empty.notna())]) == {named.order_[0]}


def test_a_long_table_may_lack_the_sources_that_were_not_asked():
    wide = pd.DataFrame(WORDS[judges(500)[0]], columns=NAMES).rename_axis("item")
    lines = wide.reset_index().melt("item", var_name="source", value_name="vote")
    cascade = Cascade().fit(Sources.from_long(lines))
    asked = wide.notna() & wide.columns.isin(cascade.order_[:2])
    some = Sources.from_long(lines[lines["source"].isin(cascade.order_[:2])])
    assert_array_equal(cascade.next_source(some, asked), cascade.next_source(wide, asked))


def test_soft_votes_stop_on_the_rows_where_they_are_sure():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=1500)
    soft = softmax(3 * np.eye(3)[y][:, None] + 1.5 * rng.normal(size=(1500, 4, 3)), axis=2)
    cascade = Cascade().fit(soft)
    asked = run(cascade, soft)
    sure = soft[:, cascade.order_[0]].max(axis=1) > 0.9
    assert asked[sure].mean() < 0.7 * asked[~sure].mean()
    assert (cascade.predict(soft, asked) == y).mean() > 0.98


def test_features_save_calls():
    L, y = judges(1500)
    X = np.random.default_rng(1).normal(size=(1500, 3)) + 2.5 * np.eye(3)[y]
    both = Sources(votes=L, features=X)
    with_them, without = (run(Cascade(cardinality=3).fit(rows), rows) for rows in (both, L))
    assert with_them.mean() < 0.8 * without.mean()


def test_the_order_of_the_pilot_does_not_matter(cascade):
    backwards = Cascade(cardinality=3).fit(judges(1500)[0][::-1])
    pd.testing.assert_frame_equal(backwards.curve_, cascade.curve_)


@pytest.mark.parametrize("seed", range(15))
def test_any_small_pilot_gives_a_cascade_that_ends(seed):
    rng = np.random.default_rng(seed)
    L = rng.choice([-1, 0, 1], rng.integers([2, 1], [12, 5]), p=rng.dirichlet(np.ones(3)))
    L[0, 0] = 1
    cascade = Cascade(np.r_[1, rng.integers(3, size=L.shape[1] - 1)]).fit(L)
    assert_allclose(cascade.predict_proba(L, run(cascade, L)).sum(axis=1), 1)


def test_it_is_saved_and_pickled_whole(tmp_path):
    L = pd.DataFrame(WORDS[judges(400)[0]], columns=NAMES)
    cascade = Cascade(pd.Series(np.arange(1, 8), NAMES), tolerance=0.02).fit(L)
    cascade.save(tmp_path / "cascade.amcl")
    asked, loaded = run(cascade, L), Cascade().load(tmp_path / "cascade.amcl")
    for twin in (loaded, pickle.loads(pickle.dumps(cascade))):
        assert_array_equal(run(twin, L), asked)
        assert twin.predict_proba(L, asked).equals(cascade.predict_proba(L, asked))
        assert twin.curve_.equals(cascade.curve_) and twin.costs["g"] == 7
    assert run(loaded.set_params(tolerance=0.005), L).sum() > asked.sum()
    with pytest.raises(ValueError, match="Cascade"):
        AMCLLabelModel().load(tmp_path / "cascade.amcl")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda L, fit: Cascade([1, -1]), "none negative"),
        (lambda L, fit: Cascade([1, np.nan]), "finite"),
        (lambda L, fit: Cascade(tolerance=0.5), "0.005 for half a point"),
        (lambda L, fit: Cascade([1, 2], cardinality=3).fit(L), "2 prices, but the pilot has 7"),
        (lambda L, fit: Cascade({"x": 1}, cardinality=3).fit(L), "unknown sources 'x'"),
        (lambda L, fit: fit.next_source(L, L[:, :3] > 0), r"must be \(20, 7\)"),
        (lambda L, fit: fit.next_source(L, L[:5] > 0), "5 rows, but L has 20"),
        (lambda L, fit: fit.next_source(L, L), "True where the source was asked"),
    ],
)
def test_bad_input_is_named(cascade, call, message):
    with pytest.raises(ValueError, match=message):
        call(judges(20)[0], cascade)


def test_it_must_be_fitted_first():
    with pytest.raises(NotFittedError):
        Cascade().next_source([[0]], [[True]])


def test_the_plot_shows_the_curve(cascade):
    figure = pytest.importorskip("matplotlib.figure")
    from snorkel_amcl.plots import plot_cascade

    ax = plot_cascade(cascade, figure.Figure().subplots())
    assert_allclose(ax.lines[0].get_xdata(), cascade.curve_["cost_share"])


def test_its_labels_can_be_audited(cascade):
    L, y = judges(3000, seed=1)
    asked = run(cascade, L)
    labels = cascade.predict(L, asked)
    audit = Audit(labels, 500, probs=cascade.predict_proba(L, asked))
    assert 0 < audit.certify(y[audit.rows], delta=0.01).error_bound - (labels != y).mean() < 0.04
