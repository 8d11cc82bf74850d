"""Votes as people store and type them."""

import io

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from snorkel_amcl import AMCLLabelModel, Sources
from tests.synthetic import fitted, make_votes, one_hot

L, GOLD = make_votes(120, 4, 2, seed=1)
L[:, 0] = np.maximum(L[:, 0], 0)  # Every row appears in the long form.
EXPECTED = fitted(L).predict_proba(L)
FLOATS = pd.DataFrame(L, columns=list("abcd")).where(L >= 0)


def worded(*words):
    return pd.DataFrame(np.array(words, object)[L], columns=list("abcd"))


WORDS = worded("ham", "spam", None)
LONG = WORDS.rename_axis("item").melt(ignore_index=False, var_name="source", value_name="vote")
LONG = LONG.reset_index().dropna()
VOTED = np.nonzero(L >= 0)

FORMS = {
    "list": L.tolist(),
    "int8": L.astype(np.int8),
    "fortran": np.asfortranarray(L),
    "big-endian": L.astype(">i4"),
    "float16": L.astype(np.float16),
    "nan": FLOATS.to_numpy(),
    "masked": np.ma.masked_array(np.maximum(L, 0), L < 0),
    "none": np.where(L < 0, None, L).tolist(),
    "frame": FLOATS,
    "dict": FLOATS.to_dict("list"),
    "nullable": FLOATS.astype("Int8"),
    "arrow": FLOATS.astype("int64[pyarrow]"),
    "boolean": FLOATS.astype("boolean"),
    "sparse columns": FLOATS.astype(pd.SparseDtype(float)),
    "number categories": FLOATS.astype("category"),
    "mixed dtypes": FLOATS.astype({"a": bool, "b": "Float32", "c": object}),
    "digits": worded("0", " 1.0 ", ""),
    "truth": worded("FALSE", "true ", "\N{MINUS SIGN}1"),
    "words": WORDS,
    "word array": worded("ham", "spam", "").to_numpy(str),
    "NumPy strings": worded("ham", "spam", "").to_numpy().astype(np.dtypes.StringDType()),
    "records": WORDS.to_dict("records"),
    "string": WORDS.astype("string[pyarrow]"),
    "categories": WORDS.astype(pd.CategoricalDtype(["spam", "unused", "ham"])),
    "untidy": WORDS.assign(
        b=worded(" Ham\0", "SPAM\xa0", " ").b, c=worded("HAM", "spam", "Abstain").c
    ),
    "one-hot": one_hot(L, 2),
    "second class": Sources(soft=FLOATS),
    "sets": Sources(sets=worded({0}, {1}, set())),
    "long": Sources.from_long(LONG),
    "long twice": Sources.from_long(pd.concat([LONG, LONG.assign(vote=LONG.vote.str.upper())])),
    "sparse from 1": Sources.from_sparse(sp.csr_array(L + 1), first_class=1),
    "sparse from 0": Sources.from_sparse(sp.coo_matrix((L[VOTED], VOTED)), first_class=0),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_result(form):
    assert_allclose(fitted(FORMS[form]).predict_proba(FORMS[form]), EXPECTED, atol=1e-8)


@pytest.mark.parametrize(
    "options", [{}, {"keep_default_na": False}, {"dtype": str}, {"dtype_backend": "pyarrow"}]
)
def test_a_spreadsheet_with_untidy_cells(options):
    text = WORDS.to_csv(index=False, lineterminator="\r\n").replace(",", ", ").replace("ham", "Ham")
    model = fitted(WORDS)
    assert_allclose(model.predict_proba(pd.read_csv(io.StringIO(text), **options)), EXPECTED)


def test_a_frame_gives_frames_with_its_index():
    votes = WORDS.set_axis([5, 3, 3] * 40)
    votes.iloc[0] = None
    labels, probs = fitted(votes).predict(votes, return_probs=True)
    assert probs.index.equals(votes.index) and labels.index.equals(votes.index)
    assert list(probs) == list(labels.cat.categories) == ["ham", "spam"]
    assert labels.isna().tolist() == [True] + [False] * 119
    assert fitted(FLOATS).predict(FLOATS).dtype == np.int64


def test_an_array_names_classes_as_its_votes_do():
    model = fitted(L, settings={"classes": ["ham", "spam"]})
    assert model.predict([[1] * 4, [-1] * 4]).tolist() == [1, -1]
    assert model.predict([["spam"] * 4, [None] * 4]).tolist() == ["spam", None]


@pytest.mark.parametrize("names, abstention", [([1, 2], -1), ([-1, 1], np.nan), ([1, 0], -1)])
def test_classes_named_by_numbers_are_matched_by_value(names, abstention):
    votes = np.array([*names, abstention])[L]
    model = fitted(votes, settings={"classes": names})
    assert_allclose(model.predict_proba(votes), EXPECTED, atol=1e-8)
    assert model.predict([[names[0]] * 4]).tolist() == [names[0]]


def test_classes_that_differ_by_case_stay_apart():
    votes = worded("us", " US", None)
    model = fitted(votes, settings={"classes": ["us", "US"]})
    assert_allclose(model.predict_proba(votes), EXPECTED, atol=1e-8)
    with pytest.raises(ValueError, match="'Us'"):
        model.predict(worded("Us", "US", None))


def test_cardinality_follows_from_the_words():
    votes = pd.DataFrame(np.array(["cat", "Dog", "bird", None])[make_votes()[0]])
    model = fitted(votes)
    assert (model.cardinality, model.classes_.tolist()) == (3, ["bird", "cat", "Dog"])
    model.fit(WORDS)
    assert model.cardinality == 2


@pytest.mark.parametrize(
    "votes, text",
    [
        (WORDS.assign(b=["spma"] + ["ham"] * 119), "column 'b' has the value 'spma'"),
        (worded("ham", "spam", "N/A"), "may be a class or mean no vote"),
        (worded("ham", 1, None), "the number 1"),
        (worded("spam", "spam", None), "at least two classes"),
        (WORDS.assign(d=worded("no", "yes", None).d), "'d' shares none"),
        (WORDS.assign(remarks="checked"), "'remarks' shares none"),
        (WORDS.assign(text=[f"comment {n}" for n in range(120)]), "'text' shares none"),
        (pd.read_csv(io.StringIO(WORDS.to_csv(index=False, sep=";"))), "several cells"),
        (pd.read_csv(io.StringIO(WORDS.to_csv(index=False, sep="\t"))), "several cells"),
    ],
)
def test_doubtful_words_are_not_taken_for_classes(votes, text):
    with pytest.raises(ValueError, match=text):
        fitted(votes)


def test_an_unknown_word_is_located():
    votes = WORDS.set_axis(range(1000, 1120))
    votes.loc[1007, "c"] = "eggs"
    with pytest.raises(ValueError, match="row 1007, column 'c' has the value 'eggs'"):
        fitted(votes, settings={"classes": ["ham", "spam"]})


@pytest.mark.parametrize(
    "value, text", [(3, "cardinality"), (-2, "-2"), (257, "257"), (0.7, "whole"), (np.inf, "inf")]
)
def test_a_bad_number_is_located_in_a_late_block(value, text):
    votes = np.tile(L, (1000, 1)).astype(type(value))
    votes[100_003, 2] = value
    for call in (fitted, fitted(L).predict):
        with pytest.raises(ValueError, match=f"row 100003, column 2 has.*{text}"):
            call(votes)


@pytest.mark.parametrize("votes", [L[:0], L[:, :0], L[0], [[0, 1], [1]], None, "votes.csv"])
def test_what_is_no_table_is_refused(votes):
    with pytest.raises(ValueError, match="empty|table|different lengths"):
        fitted(votes)


def test_columns_are_matched_by_name():
    model = fitted(WORDS)
    assert_allclose(model.predict_proba(WORDS[list("dbca")].rename(columns={"a": " A"})), EXPECTED)
    assert_allclose(model.predict_proba(WORDS.to_numpy()), EXPECTED)
    with pytest.raises(ValueError, match="lacks the columns 'b' and has the unknown columns 'e'"):
        model.predict(WORDS.rename(columns={"b": "e"}))
    with pytest.raises(ValueError, match="Several sources are named 'a'"):
        fitted(WORDS[["a", "a", "b"]])


def test_labels_are_matched_by_index():
    votes = WORDS.set_axis([f"r{n}" for n in range(120)])
    gold = pd.Series(np.array(["Ham", "spam"])[GOLD], votes.index)
    expected = fitted(L, Y_train=np.where(np.arange(120) < 30, GOLD, -1)).predict_proba(L)
    for model in (
        fitted(votes, Y_train=gold[:30][::-1]),
        fitted(votes[30:], L_dev=votes[:30], Y_dev=gold[::-1]),
    ):
        assert_allclose(model.predict_proba(votes), expected)
    assert model.score(votes, gold[::-1]) == model.score(WORDS, gold.to_numpy())
    with pytest.raises(ValueError, match="index 0, 1, 2, which L_train lacks"):
        fitted(votes, Y_train=gold.reset_index(drop=True))
    with pytest.raises(ValueError, match="repeats 'r0'"):
        fitted(votes.rename(index={"r1": "r0"}), Y_train=gold[:1])


def test_class_balance_by_name():
    named = fitted(WORDS, class_balance={"Spam": 0.3, "ham": 0.7})
    assert_array_equal(
        named.predict_proba(WORDS), fitted(L, class_balance=[0.7, 0.3]).predict_proba(L)
    )


def test_long_tables():
    model = fitted(Sources.from_long(LONG))
    some = pd.DataFrame({"task": ["y", "x", " y"], "worker": ["c", "c", "a "], "label": "spam"})
    probs = model.predict_proba(Sources.from_long(some, "task", "worker", "label"))
    assert probs.index.tolist() == ["y", "x"]
    assert_allclose(probs, model.predict_proba([["spam", "", "spam", ""], ["", "", "spam", ""]]))
    with pytest.raises(ValueError, match="row 0, column 'a' has two votes"):
        Sources.from_long(pd.concat([LONG, LONG[:1].assign(vote="eggs")]))
    with pytest.raises(ValueError, match="has a vote but no 'source'"):
        Sources.from_long(LONG.assign(source=LONG.source.where(LONG.index != 3)))
    with pytest.raises(ValueError, match="unknown columns 'worker'"):
        Sources.from_long(LONG, source="worker")


def test_sparse_zeros_are_never_guessed():
    with pytest.raises(ValueError, match="from_sparse"):
        fitted(sp.csr_array(L + 1))
    with pytest.raises(ValueError, match="dia format"):
        Sources.from_sparse(sp.eye_array(3), first_class=0)
    stored_zero = sp.coo_array(([0], ([0], [1])), shape=(1, 2))
    assert Sources.from_sparse(stored_zero, first_class=0).to_numpy().tolist() == [[-1, 0]]
    assert Sources.from_sparse(stored_zero, first_class=1).to_numpy().tolist() == [[-1, -1]]


def test_a_billion_classes_are_refused():
    with pytest.raises(ValueError, match="past the limit"):
        AMCLLabelModel(10**9)
