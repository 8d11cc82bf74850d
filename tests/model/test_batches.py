"""`partial_fit` gives what one fit on all the batches gives, and pickles keep rows only for it."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from snorkel_amcl import AMCLLabelModel, Sources
from tests.synthetic import fitted, make_votes

L, GOLD = make_votes(600, 9, 2, 0.4)
NAMES = np.array(["gull", "wren"])
ITEM, WORKER = np.nonzero(L >= 0)
LINES = pd.DataFrame({"item": ITEM, "source": WORKER + 100, "vote": NAMES[L[ITEM, WORKER]]})
TRUTH = pd.Series(NAMES[GOLD])[np.unique(ITEM)[:60]]
X = pd.DataFrame(np.random.default_rng(0).normal(GOLD[:, None], size=(600, 4)))
BY_WORKER = [batch for _, batch in LINES.groupby(LINES.source % 3)]
crowd = Sources.from_long


def same(model, expected, rows=None):
    rows = crowd(LINES) if rows is None else rows
    assert_allclose(model.predict_proba(rows), expected.predict_proba(rows), atol=1e-5)


@pytest.mark.parametrize("first", ["fit", "partial_fit"])
def test_an_items_votes_may_come_in_several_batches(first):
    model = getattr(AMCLLabelModel(), first)(crowd(BY_WORKER[0]))
    for batch in (*BY_WORKER[1:], BY_WORKER[0]):
        model.partial_fit(crowd(batch))
    same(model, fitted(crowd(LINES)))


@pytest.mark.parametrize("when", [[0], [2], [0, 1, 2]])
@pytest.mark.parametrize("truth", [TRUTH, TRUTH.to_dict(), TRUTH.rename_axis("item").reset_index()])
def test_an_items_label_may_come_with_any_batch(when, truth):
    model = AMCLLabelModel()
    for number, batch in enumerate(BY_WORKER):
        model.partial_fit(crowd(batch), Y_train=truth if number in when else None)
    same(model, fitted(crowd(LINES), Y_train=TRUTH))


def test_a_gold_column_labels_the_items_of_its_lines():
    model = AMCLLabelModel()
    for batch in BY_WORKER:
        batch = batch.assign(gold=batch.item.map(TRUTH))
        model.partial_fit(crowd(batch), Y_train=batch.gold)
    same(model, fitted(crowd(LINES), Y_train=TRUTH))


def test_labels_of_no_item_so_far_are_refused():
    with pytest.raises(ValueError, match="which L_train lacks"):
        AMCLLabelModel().partial_fit(crowd(LINES), Y_train=TRUTH.rename("item {}".format))


def test_labeled_samples_and_weights_are_joined_too():
    model, weights = AMCLLabelModel(), pd.Series(1 + np.arange(600) % 3)

    def arguments(lines):
        dev = lines.item.isin(TRUTH.index)
        labels = {"L_dev": crowd(lines[dev]), "Y_dev": TRUTH, "sample_weight": weights}
        return {"L_train": crowd(lines[~dev]), **labels}

    for batch in BY_WORKER:
        model.partial_fit(**arguments(batch))
    same(model, AMCLLabelModel().fit(**arguments(LINES)))


def test_features_go_with_their_items():
    model, whole = AMCLLabelModel(), Sources(crowd(LINES), features=X.loc[np.unique(ITEM)])
    for batch in BY_WORKER:
        model.partial_fit(Sources(crowd(batch), features=X.loc[batch.item.unique()]))
    assert_allclose(model.predict_proba(whole), fitted(whole).predict_proba(whole), atol=0.02)


def test_batches_with_features():
    model, whole = AMCLLabelModel(), Sources(L, features=X)
    for start in (0, 200, 400):
        model.partial_fit(whole[start : start + 200])
    same(model, fitted(whole), whole)
    with pytest.raises(ValueError, match="features but no votes"):
        model.partial_fit(Sources(features=X))


def test_a_changed_vote_follows_the_tables_rule():
    changed = LINES[:200].assign(vote="wren")
    model = AMCLLabelModel().partial_fit(crowd(LINES))
    with pytest.raises(ValueError, match="two votes"):
        model.partial_fit(crowd(changed))
    model.partial_fit(crowd(changed, repeats="last"))
    same(model, fitted(crowd(pd.concat([LINES, changed]), repeats="last")))


def test_items_beside_other_sources_are_not_split():
    def mixed(lines):
        return Sources(crowd(lines), attributes=(X.loc[lines.item.unique(), [0]] > 0.5) * 1)

    model = AMCLLabelModel().partial_fit(mixed(LINES[LINES.item < 300]))
    model.partial_fit(mixed(LINES[LINES.item >= 300]))
    with pytest.raises(ValueError, match="batch by item"):
        model.partial_fit(mixed(BY_WORKER[0]))


def test_many_items_are_sampled_whole(monkeypatch):
    monkeypatch.setattr("snorkel_amcl._data.batches.MOST_ITEMS", 200)
    model = AMCLLabelModel()
    for batch in BY_WORKER:
        model.partial_fit(crowd(batch), Y_train=TRUTH)
    evidence = model._state.evidence
    kept = model._state.batches.train_items.sources
    assert len(kept) == 260 and evidence.n_rows == pytest.approx(600, rel=0.15)
    assert_allclose(model.predict_proba(kept), model.predict_proba(crowd(LINES)).loc[kept.index])


@pytest.mark.parametrize("width", [0, 5])
def test_a_pickle_of_a_fit_holds_no_rows(width):
    sizes = []
    for n_rows in (300, 3000):
        votes, gold = make_votes(n_rows, 12)
        features = np.random.default_rng(0).normal(gold[:, None], size=(n_rows, width))
        rows = Sources(votes, features=features if width else None)
        model = fitted(rows, 3, Y_train=np.where(np.arange(n_rows) % 2, -1, gold))
        sizes.append(len(pickle.dumps(model)))
    assert sizes[1] < 1.1 * sizes[0]
    twin = pickle.loads(pickle.dumps(model))
    assert_array_equal(twin.predict_proba(rows), model.predict_proba(rows))
    pd.testing.assert_frame_equal(twin.get_intervals(), model.get_intervals())
    with pytest.raises(ValueError, match="without its training rows"):
        twin.partial_fit(rows)


def test_a_checkpoint_holds_no_other_column_of_a_long_table():
    model = AMCLLabelModel().partial_fit(crowd(LINES.assign(text="a private message")))
    assert b"private" not in pickle.dumps(model)


def test_a_copy_or_a_pickled_stream_goes_on():
    checkpoint = pickle.loads(pickle.dumps(AMCLLabelModel().partial_fit(L[:300])))
    for model in (checkpoint, copy.deepcopy(fitted(L[:300]))):
        same(model.partial_fit(L[300:]), fitted(L), L)
