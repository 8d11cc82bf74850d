"""The applier, and the step from probabilities to an end model."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from snorkel.labeling import PandasLFApplier, labeling_function
from snorkel.preprocess import preprocessor

from snorkel_amcl import SourceApplier, Sources, filter_unlabeled, to_training_set
from snorkel_amcl._data.layout import Layout
from snorkel_amcl._data.reader import Reader
from snorkel_amcl._inputs.classes import Classes
from tests.synthetic import fitted, one_hot

DATA = pd.DataFrame({"text": ["buy now", "hello", "BUY it", "nice song"], "size": [9, 1, 7, 2]})
DATA.index = [8, 2, 2, 5]


@preprocessor(memoize=True)
def lowered(x):
    x.lowered = x.text.lower()
    return x


@labeling_function(pre=[lowered])
def buy(x):
    return 1 if "buy" in x.lowered else -1


def columns(sources, names=("ham", "spam")):
    layout = Layout.of(sources, Classes(len(names), names))
    return Reader(sources, layout).read().matrix().toarray()[:, :-2]


def test_labeling_functions_give_snorkels_matrix(capsys):
    sources = SourceApplier([buy]).apply(DATA)
    assert "Applying" in capsys.readouterr().err
    assert (sources.to_numpy() == PandasLFApplier([buy]).apply(DATA, False)).all()
    assert sources.names == ["buy"] and sources.index.equals(DATA.index)
    assert SourceApplier([buy]).apply(DATA[:0], False).shape == (0, 1)


@pytest.mark.parametrize(
    "results, expected",
    [
        ([0.7, -1, 1, None], [[0.3, 0.7], [0, 0], [0, 1], [0, 0]]),
        ([[0.3, 0.7], None, "Spam", {"ham", "spam"}], [[0.3, 0.7], [0, 0], [0, 1], [0.5, 0.5]]),
        ([{"spam": 0.7, "ham": 0.3}, -1, {"spam": 1}, 0], [[0.3, 0.7], [0, 0], [0, 1], [1, 0]]),
        ([{0, 1}, set(), 1, None], [[0.5, 0.5], [0, 0], [0, 1], [0, 0]]),
        (["ham", -1, True, None], [[1, 0], [0, 0], [0, 1], [0, 0]]),
    ],
)
def test_nothing_that_a_function_says_is_lost(results, expected):
    applier = SourceApplier({"f": results.__getitem__}, classes=["ham", "spam"])
    assert_allclose(columns(applier.apply(range(4), False)), expected)


def test_classifiers():
    labels = ["spam", "ham", "spam", "ham"]
    by_size = LogisticRegression().fit(DATA[["size"]], labels)
    by_text = make_pipeline(CountVectorizer(), LinearSVC()).fit(DATA.text, labels)
    mood = LogisticRegression().fit(DATA[["size"]], ["loud", "calm", "loud", "glad"])
    applier = SourceApplier(
        {"size": by_size, "text": (by_text, "text"), "mood": mood}, classes=["spam", "ham"]
    )
    sources = applier.apply(DATA, False)
    assert repr(sources) == "<Sources: 4 rows; vote: 1, soft: 1, attribute: 1>"
    expected = [
        np.eye(2)[[1, 0, 1, 0]],
        *(m.predict_proba(DATA[["size"]]) for m in (by_size, mood)),
    ]
    assert_allclose(columns(sources), np.hstack(expected))


def test_a_failing_function_is_named_or_tolerated():
    applier = SourceApplier({"fragile": lambda x: 1 // (x["size"] - 2) * 0})
    with pytest.raises(ZeroDivisionError) as caught:
        applier.apply(DATA, False)
    assert caught.value.__notes__ == ["Raised by the source 'fragile' at row 5."]
    assert applier.apply(DATA, False, fault_tolerant=True).to_numpy().T.tolist() == [[0, 0, 0, -1]]


def test_bad_sources():
    with pytest.raises(ValueError, match="Several sources are named"):
        SourceApplier([lambda x: 0, lambda x: 1])
    with pytest.raises(ValueError, match="must be a function"):
        SourceApplier({"a": 3})
    with pytest.raises(ValueError, match="'f' at row 8 returned"):
        SourceApplier({"f": lambda x: [0.2, 0.3, 0.5]}, 2).apply(DATA, False)


VOTES = np.array([[0, -1], [-1, -1], [2, 7], [-1, -1]])


@pytest.mark.parametrize(
    "L",
    [
        VOTES,
        VOTES.tolist(),
        pd.DataFrame(VOTES, DATA.index).where(VOTES >= 0),
        pd.DataFrame(np.where(VOTES >= 0, "spam", " "), DATA.index),
        one_hot(VOTES, 8),
        Sources.from_sparse(sp.csr_array(VOTES + 1), first_class=1),
        Sources(excluded=VOTES[:, 1:], attributes=[[0], [np.nan], [None], [None]]),
    ],
)
def test_filter_unlabeled_takes_every_form(L):
    rows, probs = filter_unlabeled(DATA, np.arange(4), L)
    assert rows.text.tolist() == ["buy now", "BUY it"] and probs.tolist() == [0, 2]


def test_filter_unlabeled_matches_frames_by_index():
    L = pd.DataFrame(VOTES, list("abcd"))
    rows, _ = filter_unlabeled(pd.Series(list("DCBA"), list("dcba")), L, L)
    assert rows.tolist() == ["A", "C"]
    with pytest.raises(ValueError, match="X has 3 rows, but L has 4"):
        filter_unlabeled(np.zeros(3), L, L)


def test_the_training_set_teaches_the_probabilities():
    votes = pd.DataFrame({"a": ["ham", "spam"] * 5, "b": ["ham", "spam", "spam", "spam", None] * 2})
    probs = fitted(votes).predict_proba(votes)
    for features in (np.eye(10), sp.coo_array(np.eye(10)), pd.DataFrame(np.eye(10))[::-1]):
        rows, labels, weights = to_training_set(features, probs)
        end_model = LogisticRegression(C=1e8, tol=1e-9).fit(rows, labels, sample_weight=weights)
        assert end_model.classes_.tolist() == ["ham", "spam"]
        assert_allclose(end_model.predict_proba(np.eye(10)), probs, atol=1e-3)
    with pytest.raises(ValueError, match="predict_proba"):
        to_training_set(np.eye(3), [0, 1, 1])
