"""Long tables as crowd tools export them."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from snorkel_amcl import AMCLLabelModel, Sources
from tests.synthetic import fitted, make_votes

L, GOLD = make_votes(150, 5, 2)
L[:, 0] = np.maximum(L[:, 0], 0)
BIRDS = np.array(["gull", "wren"], object)
ITEM, WORKER = np.nonzero(L >= 0)
TABLE = pd.DataFrame({"item": ITEM, "source": WORKER, "vote": BIRDS[L[ITEM, WORKER]]})
TABLE = TABLE.sample(frac=1, random_state=0).reset_index(drop=True)
TRUTH = pd.Series(BIRDS[GOLD[:40]], name="gold")


def probs(sources, **arguments):
    return fitted(sources, **arguments).predict_proba(sources).sort_index()


def with_changes(seed, size=200):
    rng = np.random.default_rng(seed)
    again = TABLE.sample(size, replace=True, random_state=seed)
    again["vote"] = rng.choice([*BIRDS, None, "skip"], size)
    return pd.concat([TABLE, again]).sample(frac=1, random_state=seed)


@pytest.mark.parametrize("keep", ["first", "last"])
def test_one_of_several_answers_is_kept(keep):
    table = with_changes(0)
    answered = table[table.vote.isin(BIRDS)].drop_duplicates(["item", "source"], keep=keep)
    expected = answered.pivot(index="item", columns="source", values="vote")
    found = Sources.from_long(table, repeats=keep, abstain="Skip").to_frame()
    assert found.sort_index().sort_index(axis=1).fillna("").equals(expected.fillna(""))


def test_several_answers_share_a_vote():
    table = with_changes(1)
    answered = table[table.vote.isin(BIRDS)]
    soft = np.zeros((*L.shape, 2))
    np.add.at(soft, (answered.item, answered.source, (answered.vote == "wren") * 1), 1)
    soft /= np.maximum(soft.sum(axis=2, keepdims=True), 1)
    shared = Sources.from_long(table, repeats="share", abstain=["skip"])
    assert_allclose(probs(shared), fitted(soft).predict_proba(soft), atol=1e-6)
    with pytest.raises(ValueError, match="two votes.*repeats='last'"):
        Sources.from_long(table)


@pytest.mark.parametrize("repeats", ["first", "last", "share"])
def test_repeats_are_settled_across_batches(repeats):
    table, settings = with_changes(2), {"repeats": repeats, "abstain": ["skip"]}
    model, whole = AMCLLabelModel(), Sources.from_long(table, **settings)
    for batch in (table[:300], table[300:]):
        model.partial_fit(Sources.from_long(batch, **settings))
    assert_allclose(model.predict_proba(whole).sort_index(), probs(whole), atol=1e-6)


def test_an_item_of_several_columns():
    table = TABLE.assign(doc=(TABLE.item // 10).map("d{:02}".format), line=TABLE.item % 10)
    crowd = Sources.from_long(table, item=["doc", "line"])
    gold = {(f"d{item // 10:02}", item % 10): label for item, label in TRUTH.items()}
    found = probs(crowd, Y_train=gold)
    assert found.index.names == ["doc", "line"] and found.index[11] == ("d01", 1)
    assert_allclose(found, probs(Sources.from_long(TABLE), Y_train=TRUTH))
    with pytest.raises(ValueError, match="Row 3 has a vote but no 'line'"):
        Sources.from_long(table.assign(line=table.line.where(table.index != 3)), ["doc", "line"])


def test_names_as_exports_spell_them():
    table = {"item": [7, "7 ", "8"], "source": ["Ann Lee", "Bo", " Ann\xa0Lee"], "vote": [0, 1, 1]}
    crowd = Sources.from_long(table)
    assert crowd.names == ["Ann Lee", "Bo"] and crowd.to_numpy().tolist() == [[0, 1], [1, -1]]


def test_gold_on_each_line():
    table = TABLE.assign(gold=TABLE.item.map(TRUTH))
    crowd = Sources.from_long(table)
    expected = probs(crowd, Y_train=TRUTH)
    assert np.abs(expected - probs(crowd)).max().max() > 1e-3
    once = table.gold.where(~table.item.duplicated())
    for gold in (table.gold, table.gold.to_numpy(), table.gold.dropna(), once):
        assert_allclose(probs(crowd, Y_train=gold), expected)
    for gold in (table.set_index("item").gold, table.groupby("item").gold.first()):
        assert_allclose(probs(crowd, Y_train=gold), expected)
    assert_allclose(probs(crowd, Y_train=TRUTH.rename_axis("item").reset_index()), expected)
    with pytest.raises(ValueError, match="repeats .* with different labels"):
        fitted(crowd, Y_train=table.vote)


@pytest.mark.parametrize("repeats", ["error", "share"])
def test_a_new_worker_counts_as_an_average_one(repeats, tmp_path):
    fitted(Sources.from_long(TABLE)).save(tmp_path / "model")
    model = AMCLLabelModel()
    model.load(tmp_path / "model")
    lines = pd.DataFrame({"item": range(6), "source": [*range(5), "new"], "vote": "wren"})
    found = model.predict_proba(Sources.from_long(pd.concat([lines] * 2), repeats=repeats))
    odds = np.log(found.wren / found.gull)
    assert odds[5] == pytest.approx(odds[:5].mean())


@pytest.mark.parametrize("mark", [";", "\t", "|", " "])
def test_the_wrong_separator_is_named(mark):
    def misread(frame):
        return pd.read_csv(io.StringIO(frame.to_csv(index=False, sep=mark)))

    wide = pd.DataFrame(L, columns=list("abcde"))
    for call in (lambda: Sources.from_long(misread(TABLE)), lambda: fitted(misread(wide))):
        with pytest.raises(ValueError, match="check the separator"):
            call()


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
def test_other_tables_are_matched_by_their_item_column(library):
    crowd = Sources.from_long(library(TABLE))
    rows = pd.DataFrame({"item": np.arange(150), "twice": 2 * np.arange(150)}).sample(
        frac=1, random_state=0
    )
    rows = library(rows.reset_index(drop=True))
    assert (Sources(crowd, features=rows).features.read().ravel() == 2 * crowd.index).all()
    model = fitted(crowd)
    X, y, _ = model.training_set(rows, crowd, min_weight=0.5)
    assert np.mean(y == BIRDS[GOLD[X["item"].to_numpy()]]) > 0.8
    for call in (lambda X: model.training_set(X, crowd), lambda X: Sources(crowd, features=X)):
        with pytest.raises(ValueError, match="indexed by item"):
            call(rows.to_numpy())
