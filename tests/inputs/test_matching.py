"""Rows, sources and classes meet their own kind, however each side orders or names them."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from snorkel_amcl import AMCLClassifier, AMCLLabelModel, SourceApplier, Sources, filter_unlabeled
from tests.synthetic import fitted, make_votes

L, GOLD = make_votes(200, 5, 2)
L[:, 0] = np.maximum(L[:, 0], 0)
MODEL = fitted(L)
PROBS = MODEL.predict_proba(L)
SHUFFLE = np.random.default_rng(0).permutation(200)
ITEM, SOURCE = np.nonzero(L >= 0)
LONG = pd.DataFrame({"item": ITEM, "source": SOURCE, "vote": L[ITEM, SOURCE]})
LONG = LONG.sample(frac=1, random_state=1)


def test_numbered_sources_are_an_arrays_columns():
    shuffled = Sources.from_long(LONG)
    assert shuffled.names != sorted(shuffled.names)
    assert_allclose(MODEL.predict_proba(shuffled).sort_index(), PROBS)
    assert_allclose(fitted(shuffled).predict_proba(L), PROBS, atol=1e-6)
    assert_allclose(MODEL.predict_proba(pd.DataFrame(L).iloc[:, ::-1]), PROBS)
    with pytest.raises(ValueError, match="unknown columns 'w"):
        MODEL.predict(Sources.from_long(LONG.assign(source="w" + LONG.source.astype(str))))
    with pytest.raises(ValueError, match="indexed by item"):
        fitted(shuffled, Y_train=GOLD)


def test_new_workers_join_a_fit():
    early = (LONG.item < 100) & (LONG.source < 3)
    first, later = Sources.from_long(LONG[early]), Sources.from_long(LONG[LONG.item >= 100])
    whole = Sources.from_long(LONG[early | (LONG.item >= 100)])
    model = fitted(first)
    model.partial_fit(later)
    assert_allclose(model.predict_proba(whole), fitted(whole).predict_proba(whole), atol=1e-6)
    assert sorted(
        fitted(first, L_dev=later, Y_dev=pd.Series(GOLD), picked="random").source_names_
    ) == [*range(5)]


def test_one_sources_probabilities_are_not_several_sources():
    with pytest.raises(ValueError, match="soft={'name': table}"):
        fitted(Sources(soft=pd.DataFrame(PROBS, columns=["ham", "spam"])))


@pytest.mark.parametrize("names", [[1, 2], [-1, 1]])
def test_a_sparse_matrix_holds_positions_whatever_the_names(names):
    stored = Sources.from_sparse(sp.csr_array(L + 1), first_class=1)
    assert_allclose(fitted(stored, settings={"classes": names}).predict_proba(stored), PROBS)


def test_counting_headers_are_names_where_the_classes_are():
    signatures = pd.DataFrame({"a": [0, 1]})
    for sources in (
        Sources(soft={"net": pd.DataFrame(PROBS)}),
        Sources(attributes=pd.DataFrame({"a": PROBS[:, 1]}), signatures=signatures),
    ):
        assert fitted(sources, settings={"classes": [1, 0]}).score(sources, GOLD)["accuracy"] > 0.7


def test_plain_columns_beside_a_shuffled_frame_go_by_position():
    frame = pd.DataFrame({"silent": -1}, index=[2, 0, 1])
    for sources in (
        Sources(frame, excluded={"e": [0, 1, 1]}),
        Sources(frame, sets={"e": [{1}, {0}, {0}]}),
    ):
        assert fitted(sources).predict(sources).to_dict() == {2: 1, 0: 0, 1: 0}


def test_each_signature_finds_its_attribute():
    signatures = np.array([[1, 0, 1], [0, 1, 1], [1, 1, 0]])
    seen = 0.5 * signatures[np.arange(200) % 3] + 0.5 * np.random.default_rng(0).random((200, 3))
    frame, named = pd.DataFrame(seen, columns=[*"pqr"]), pd.DataFrame(signatures, columns=[*"pqr"])
    inner = Sources(attributes=frame[["p", "q"]], signatures=named[["p", "q"]])
    silent = np.full((200, 1), -1)
    results = [
        np.asarray(fitted(sources).predict_proba(sources))
        for sources in (
            Sources(attributes=seen, signatures=signatures),
            Sources(inner, attributes=frame[["r"]], signatures={"r": {2: 0, 0: 1, 1: 1}}),
            Sources(attributes=pd.DataFrame(seen)[[2, 0, 1]], signatures=pd.DataFrame(signatures)),
            Sources(silent, attributes=seen, signatures=dict(enumerate(signatures.T))),
            Sources(Sources(attributes=seen), signatures=named),
        )
    ]
    assert_allclose(results[1:], results[:1] * 4, atol=1e-4)


def test_attributes_that_mean_nothing_warn():
    with pytest.warns(UserWarning, match="signatures"):
        fitted(Sources(attributes=PROBS[:, :1]))


def test_an_appliers_classes_go_with_its_sources():
    rules = {"vote": lambda x: 0, "chance": lambda x: 0.1 if x else "spam", "set": lambda x: {0}}
    sources = SourceApplier(rules, classes=["spam", "ham"]).apply(pd.Series([0, 1, 2]), False)
    for model in (AMCLLabelModel(), AMCLLabelModel(classes=["ham", "spam"])):
        model.fit(sources)
        assert model.predict(sources).tolist() == ["spam"] * 3
    assert sources.drop(["chance", "set"]).to_numpy().tolist() == [[0]] * 3
    assert sources.to_frame().iloc[1, :3].to_dict() == {
        "vote": "spam",
        "chance: spam": 0.9,
        "chance: ham": 0.1,
    }
    assert fitted(SourceApplier({"f": lambda x: 2}, 3).apply(iter("ab"), False)).cardinality == 3
    with pytest.raises(ValueError, match="'f' at row 0 has the value 256"):
        SourceApplier({"f": lambda x: 256}, 2).apply("ab", False)


def test_a_classifier_must_say_what_it_reads_and_names():
    data = pd.DataFrame({"text": ["buy now", "hi there"], "size": [1, 2]})
    pipeline = make_pipeline(CountVectorizer(), LogisticRegression()).fit(data.text, [2, 3])
    with pytest.raises(ValueError, match=r"\(classifier, column\)"):
        SourceApplier([pipeline]).apply(data, False)
    with pytest.raises(ValueError, match="unknown outputs 2, 3"):
        fitted(SourceApplier([(pipeline, "text")]).apply(data, False))


def test_sources_can_be_seen_and_dropped():
    sources = Sources.from_long(LONG).drop(1)
    frame = sources.to_frame().sort_index().sort_index(axis=1)
    assert (frame.fillna(-1).to_numpy() == L[:, [0, 2, 3, 4]]).all()
    with pytest.raises(IndexError, match="to_frame"):
        sources["a"]


def test_a_pandas_index_selects_by_label():
    votes = pd.DataFrame(L, SHUFFLE)
    wanted = pd.Index([5, 0, 7])
    assert Sources(votes)[wanted].to_frame().equals(votes.loc[wanted])
    assert Sources(votes)[[5, 0, 7]].to_frame().equals(votes.iloc[[5, 0, 7]])
    assert Sources.from_long(LONG)[wanted].index.tolist() == [5, 0, 7]
    with pytest.raises(KeyError, match="no rows named 200"):
        Sources(votes)[pd.Index([5, 200])]


def test_gold_may_overlap_the_rows_in_part():
    votes, gold = pd.DataFrame(L)[:100], pd.Series(GOLD)
    expected = fitted(votes, Y_train=gold[50:100]).predict_proba(votes)
    for labels in (gold[50:150], gold[50:].to_dict()):
        assert_allclose(fitted(votes, Y_train=labels).predict_proba(votes), expected)
    with pytest.raises(ValueError, match="which L_train lacks"):
        fitted(votes, Y_train=gold[100:])
    some = pd.DataFrame(L).iloc[SHUFFLE[:100]]
    with pytest.raises(ValueError, match="seems to have been reset"):
        fitted(some, Y_train=pd.Series(GOLD[some.index]))


def test_labels_in_a_mapping():
    expected = fitted(L, Y_train=np.where(np.arange(200) < 2, GOLD, -1)).predict_proba(L)
    assert_allclose(fitted(L, Y_train={1: GOLD[1], 0: GOLD[0]}).predict_proba(L), expected)
    with pytest.raises(ValueError, match="keys 200"):
        fitted(L, Y_train={1: 0, 200: 1})


def test_the_classifier_matches_labels_to_the_features_index():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)) + GOLD[:, None])
    shuffled = pd.Series(GOLD).iloc[SHUFFLE]
    classifier = AMCLClassifier().fit(X, L, Y_train=shuffled)
    assert_allclose(classifier.coef_, AMCLClassifier().fit(X, L, Y_train=GOLD).coef_)
    assert classifier.score(X, shuffled) == classifier.score(X, GOLD)


def test_filtering_never_parts_rows_from_their_labels():
    X, probs = pd.DataFrame(L), pd.DataFrame(PROBS)
    for arguments in ((X, probs.iloc[SHUFFLE], L), (X, PROBS, X.iloc[SHUFFLE])):
        with pytest.raises(ValueError, match="same order"):
            filter_unlabeled(*arguments)
    signs = pd.DataFrame([[-1, np.nan], [np.nan, np.nan], [1, 1]])
    probs = fitted(signs, settings={"classes": [-1, 1]}).predict_proba(signs)
    assert filter_unlabeled(signs, probs, signs)[0].index.tolist() == [0, 2]


@pytest.mark.parametrize("debris", ["#VALUE!", "#NAME?", "1,0"])
def test_spreadsheet_debris_is_no_class(debris):
    with pytest.raises(ValueError, match="cannot be inferred"):
        fitted([["ham", debris], ["spam", "ham"], ["ham", debris]])


def test_weights_that_sum_to_one_still_count_each_distinct_row():
    found = fitted(L, sample_weight=np.full(200, 1e-300)).predict_proba(L)
    assert np.abs(found - PROBS).mean() < 0.03


def test_a_new_frame_is_not_matched_to_shuffled_or_fewer_rows():
    shuffled, fresh = pd.DataFrame(L).iloc[SHUFFLE], pd.DataFrame(PROBS[SHUFFLE])
    for arguments in ({"features": fresh}, {"soft": {"net": fresh}}):
        with pytest.raises(ValueError, match="counts 0, 1"):
            Sources(shuffled, **arguments)
        with pytest.raises(ValueError, match="200 rows"):
            Sources(pd.DataFrame(L[50:]), **arguments)
