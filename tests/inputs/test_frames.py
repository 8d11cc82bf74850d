"""Polars and Arrow go in and come out."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

from snorkel_amcl import SourceApplier, Sources
from tests.synthetic import fitted, make_votes

L, GOLD = make_votes(100, 4, 3)
L[0], L[1:, 0] = -1, np.maximum(L[1:, 0], 0)
SIZES = ["small", "medium", "large"]
WORDS = dict(zip("abcd", np.array([*SIZES, None])[L].T.tolist(), strict=True))
NUMBERS = dict(zip("abcd", np.where(L < 0, None, L).T.tolist(), strict=True))
MODEL = fitted(L, 3)
LIBRARIES = pytest.mark.parametrize("table", [pl.DataFrame, pa.table])


def as_list(column):
    return column.to_pylist() if hasattr(column, "to_pylist") else column.to_list()


@LIBRARIES
@pytest.mark.parametrize("columns", [WORDS, NUMBERS, dict(zip("abcd", L.T, strict=True))])
def test_results_are_of_the_inputs_library(table, columns):
    votes = table(columns)
    labels, probs = fitted(votes, settings={"classes": SIZES}).predict(votes, return_probs=True)
    assert type(probs) is type(votes) and type(labels) is type(votes["a"])
    assert_allclose(np.column_stack([probs[size] for size in SIZES]), MODEL.predict_proba(L))
    assert as_list(labels) == np.array([*SIZES, None])[MODEL.predict(L)].tolist()


@LIBRARIES
def test_labels_weights_and_soft_votes(table):
    soft, weights = np.linspace(0, 1, 100), np.arange(100) % 3 + 1
    gold = [int(label > 0) if row < 30 else None for row, label in enumerate(GOLD)]
    columns = table({"v": L[:, 0].clip(max=1), "p": soft, "y": gold, "w": weights})
    sources = Sources(columns.select(["v"]), soft={"p": columns["p"]})
    model = fitted(sources, Y_train=columns["y"], picked="random", sample_weight=columns["w"])
    found = model.predict_proba(sources)
    plain = Sources(L[:, :1].clip(max=1), soft=soft[:, None])
    expected = fitted(plain, Y_train=gold, picked="random", sample_weight=weights).predict_proba(
        plain
    )
    assert_allclose(found["1"], expected[:, 1])
    assert len(sources[np.arange(100) < 5].to_frame()) == 5


@LIBRARIES
def test_a_long_tables_items_come_as_a_column(table):
    item, worker = np.nonzero(L >= 0)
    big = 2**60 + item  # A float would round these.
    lines = {"item": big, "source": [f"w{w}" for w in worker], "vote": L[item, worker]}
    lines = table(lines | {"gold": np.where(item < 30, GOLD[item], -1)})
    crowd = Sources.from_long(lines)
    labels = fitted(crowd, 3, Y_train=lines["gold"]).predict(crowd)
    expected = fitted(L[1:], 3, Y_train=np.where(np.arange(100) < 30, GOLD, -1)[1:]).predict(L[1:])
    assert type(labels) is type(lines)
    assert as_list(labels["item"]) == np.unique(big).tolist()
    assert as_list(labels["label"]) == expected.tolist()


@pytest.mark.parametrize("table", [pl.DataFrame, pl.LazyFrame, pa.table, pa.record_batch, dict])
def test_the_applier_sees_rows(table):
    columns = {"text": ["buy", None, "buy it"], "size": [9, 1, 2]}
    by_size = LogisticRegression().fit(pd.DataFrame(columns)[["size"]], [1, 0, 0])
    rules = {"buy": lambda x: 1 if x.text == "buy" else -1, "big": lambda x: int(x["size"] > 1)}
    frame = SourceApplier(rules | {"model": by_size}).apply(table(columns), False).to_frame()
    assert [as_list(frame[name]) for name in rules] == [[1, -1, -1], [1, 0, 1]]
    assert_allclose(frame["model: 1"], by_size.predict_proba(pd.DataFrame(columns)[["size"]])[:, 1])


def test_the_applier_on_a_mapping_of_texts():
    sources = SourceApplier({"long": lambda x: int(len(x) > 2)}).apply(
        {"k": "a", "j": "abc"}, False
    )
    assert sources.to_frame()["long"].to_dict() == {"k": 0, "j": 1}


def test_ordered_categories_stay_ordered():
    frame = pd.DataFrame(WORDS).astype(pd.CategoricalDtype([*SIZES, "huge"], ordered=True))
    labels = fitted(frame).predict(frame)
    assert labels.dtype == frame["a"].dtype and labels.cat.ordered
    enums = pl.DataFrame(WORDS).cast(pl.Enum(SIZES))
    assert fitted(enums).predict(enums).dtype == pl.Enum(SIZES)
    arrow = pa.Table.from_pandas(frame)
    assert fitted(arrow).predict(arrow).to_pandas().dtype == frame["a"].dtype


@LIBRARIES
def test_no_rows_and_silent_columns(table):
    model = fitted(table(WORDS))
    assert len(model.predict(table(WORDS)[:0])) == 0
    assert as_list(model.predict(table({name: [None] for name in WORDS}))) == [None]
    assert as_list(model.predict(table(WORDS)[:1])) == [None]
