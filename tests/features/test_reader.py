"""Features in every form that users hold them in."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from snorkel_amcl._tasks.features.reader import Features
from snorkel_amcl._tasks.features.weights import feature_keys
from snorkel_amcl._utils.arrays import dense

X = np.array([[0, 1.5], [-0.0, 2], [3, 0]])
FRAME = pd.DataFrame(X, index=["p", "q", "r"], columns=["a", "b"])
FORMS = {
    "array": X,
    "float16": X.astype(np.float16),
    "by column": np.asfortranarray(X),
    "lists": X.tolist(),
    "CSC": sp.csc_matrix(X),
    "CSR with a cell twice": sp.csr_array(([1, 0.5, 2, 0, 3], [1, 1, 1, 0, 0], [0, 2, 4, 5])),
    "pandas": FRAME,
    "nullable": FRAME.astype("Float64"),
    "numbers as text": FRAME.astype(str),
    "sparse frame": FRAME.astype(pd.SparseDtype(float, 0)),
    "column of vectors": pd.Series(list(X)),
    "frame of vectors": pd.DataFrame({"e": list(X)}),
    "Polars arrays": pl.DataFrame({"e": X}),
    "Polars vector and number": pl.DataFrame({"e": X[:, :1], "b": X[:, 1]}),
    "Arrow lists": pa.table({"e": X.tolist()}),
    "Polars": pl.from_pandas(FRAME),
    "Polars lists": pl.Series(X.tolist()),
    "Arrow": pa.Table.from_pandas(FRAME, preserve_index=False),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_values_and_keys(form):
    features, at = Features.of(FORMS[form]), np.array([2, 0])
    assert_array_equal(dense(features.read()), X)
    assert_array_equal(dense(features.take(at).read()), X[at])
    assert_array_equal(feature_keys(features.read(at)), feature_keys(X)[at])


def test_tensors_are_read_in_bfloat16_and_with_gradients():
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(X, requires_grad=True)
    for given in (tensor, tensor.bfloat16(), list(tensor.bfloat16())):
        assert_array_equal(Features.of(given).read(), X)


def test_keys_tell_apart_rows_that_barely_differ():
    bits = np.indices((2,) * 16).reshape(16, -1).T.astype(np.float32)
    seconds = 1.7e9 + np.arange(1000.0)[:, None]  # One float32 covers 128 of them.
    for table in (bits, 2 * bits - 1, seconds):
        assert len(np.unique(feature_keys(table))) == len(table)


def test_an_array_is_not_copied():
    table = np.ones((50, 3), np.float32)
    assert np.shares_memory(Features.of(table).read(slice(10, 20)), table)


def test_columns_are_matched_by_name():
    fitted = Features.of(FRAME.assign(c=[7, 8, 9])).columns
    given = pd.DataFrame({"B ": X[:, 1], "c": [7, 8, 9], "a": X[:, 0]})
    assert_array_equal(Features.of(given).matched(fitted).read(), np.c_[X, [7, 8, 9]])
    with pytest.raises(ValueError, match="lacks the features 'c' and has the unknown features 'd'"):
        Features.of(given.rename(columns={"c": "d"})).matched(fitted)
    with pytest.raises(ValueError, match=r"has 2 features \(columns\), but .* fitted on 3"):
        Features.of(X).matched(fitted)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (FRAME.replace(2, np.nan), r"row 'q', column 'b' is missing \(NaN\).*SimpleImputer"),
        (FRAME.astype("Float64").replace(3, pd.NA), "row 'r', column 'a' is missing"),
        (pl.DataFrame({"a": [1, None]}), "row 1, column 'a' is missing"),
        (np.ma.masked_equal(X, 2), "row 1, column 1 is missing"),
        (sp.csr_array(np.where(X == 3, -np.inf, X)), "row 2, column 0 is -inf"),
        (FRAME.assign(city=["Oslo", "Rome", "Lima"]), "column 'city' is 'Oslo'.*OneHotEncoder"),
        (["some text", "more text"], "row 0, column 0 is 'some text'.*TfidfVectorizer"),
        (FRAME.assign(day=pd.Timestamp(0)), "column 'day' is .*must be numbers"),
        ([[1, 2], [3]], "rows of different lengths"),
        (np.ones((2, 3, 4)), r"shape \(2, 3, 4\)"),
        (np.ones((2, 0)), "no columns"),
    ],
)
def test_bad_features_are_named(given, message):
    with pytest.raises(ValueError, match=message):
        Features.of(given).read()
