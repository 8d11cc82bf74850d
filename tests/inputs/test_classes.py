"""Nothing becomes a class, or takes a class's place, on a guess."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from snorkel_amcl import AMCLLabelModel, SourceApplier, Sources
from tests.synthetic import fitted, make_votes, one_hot

L, GOLD = make_votes(600, 5, 2)
EXPECTED = fitted(L).predict_proba(L)


def worded(*words, votes=L):
    return pd.DataFrame(np.array(words, object)[votes])


WORDS = worded("safe", "fraud", None)


def test_numbers_are_never_matched_to_names_that_we_sorted(tmp_path):
    fitted(WORDS).save(tmp_path / "model")
    model = AMCLLabelModel()
    model.load(tmp_path / "model")
    keyed = SourceApplier({"f": lambda x: {"safe": 0.2, "fraud": 0.8}, "g": lambda x: 1})
    for call in (
        lambda: fitted(WORDS, Y_train=GOLD),
        lambda: fitted(WORDS, Y_dev=GOLD.astype(bool)),
        lambda: fitted(WORDS, L_dev=WORDS, Y_dev=GOLD.astype(str)),
        lambda: fitted(WORDS, class_balance=[0.9, 0.1]),
        lambda: fitted(keyed.apply(range(9), False)),
        lambda: model.score(WORDS, GOLD),
        lambda: model.predict(L),
        lambda: model.predict(one_hot(L, 2)),
        lambda: model.predict(Sources.from_sparse(sp.csr_array(L + 1), first_class=1)),
    ):
        with pytest.raises(ValueError, match="nothing says which of them comes first"):
            call()
    stated = fitted(WORDS, settings={"classes": ["safe", "fraud"]}, Y_train=GOLD)
    assert stated.score(WORDS, GOLD) == fitted(L, Y_train=GOLD).score(L, GOLD)


@pytest.mark.parametrize(
    "silence",
    ["no vote", "NO_ANSWER", "Skipped", "don’t know", "Not sure", "I cannot help with that", "-"]
    + ['["ham", "spam"]', "[]", "Ham.", "**spam**", "ham|spam", "(blank)", "Error: 429", "keine"],
)
def test_what_is_no_class_is_refused_until_it_is_said_to_abstain(silence):
    votes = worded("ham", "spam", silence)
    lines = votes.melt(ignore_index=False).reset_index()
    for sources in (votes, Sources.from_long(lines, "index", "variable", "value")):
        with pytest.raises(ValueError, match="mean no vote.*abstain=") as caught:
            fitted(sources)
        assert repr(silence) in str(caught.value)
        sources = Sources(sources, abstain=[silence.upper()])
        assert_allclose(fitted(sources).predict_proba(sources), EXPECTED, atol=1e-8)


@pytest.mark.parametrize("name", ["not spam", "no relation", "Sci/Tech", "other", "👍", "C++"])
def test_ordinary_names_are_classes(name):
    assert name in fitted(worded("ham", "spam", name, None, votes=make_votes()[0])).classes_


@pytest.mark.parametrize("seed", range(5))
def test_a_rare_class_is_a_class(seed):
    rng = np.random.default_rng(seed)
    gold = rng.choice(3, 3000, p=[0.6, 0.38, 0.02])[:, None]
    votes = np.where(rng.random((3000, 5)) < 0.75, gold, (gold + rng.integers(1, 3, (3000, 5))) % 3)
    assert fitted(worded(*"xyz", votes=votes)).cardinality == 3


@pytest.mark.parametrize(
    "form",
    [
        np.array,
        pd.DataFrame,
        lambda votes: np.where(votes < 0, np.nan, votes),
        lambda votes: pd.DataFrame(votes).where(votes >= 0).astype("Int8"),
        lambda votes: votes.astype(str),
        lambda votes: Sources.from_sparse(sp.csr_array(votes + 1), first_class=1),
    ],
)
def test_the_number_of_classes_follows_from_integer_votes(form):
    votes = np.tile(L, (3, 1))
    votes[-1] = [2, 3, 3, 3, -1]
    assert fitted(form(votes)).cardinality == 4
    assert fitted(form(L.clip(None, 0))).cardinality == 2
    votes[-1] = [2, 99, 2, 2, -1]
    with pytest.raises(ValueError, match="row 1799, column 1 has the value '?99"):
        fitted(form(votes))


def test_labels_fill_a_gap_in_the_votes_but_add_no_class():
    votes = np.where(L == 1, 2, L)
    with pytest.raises(ValueError, match="no vote or label is 1.*set cardinality"):
        fitted(votes)
    assert fitted(votes, Y_dev=[0, 1, 2]).cardinality == 3
    with pytest.raises(ValueError, match="Y_train at row . has the value 2"):
        fitted(L, Y_train=GOLD + 1)


@pytest.mark.parametrize("ids", [np.arange(600), np.arange(600) // 20])
def test_a_column_of_ids_makes_no_classes(ids):
    with pytest.raises(ValueError, match="column 'id' has far more values"):
        fitted(pd.DataFrame(L).assign(id=ids))
    assert fitted(make_votes(600, 3, 30)[0]).cardinality == 30


@pytest.mark.parametrize("classes", [[1, 2, 3], [0.0, 1.0, 2.0, 3.0]])
def test_whole_numbers_match_within_rounding(classes):
    found = Sources([[(0.1 + 0.2) * 10, 1, np.nan]]).to_numpy(classes)
    assert found.tolist() == [[classes.index(3), classes.index(1), -1]]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("scale", [np.linspace(0, 1, 11), np.arange(-0.3, 0.75, 0.1), None])
def test_fractions_match_within_rounding(scale, dtype):
    steps = np.arange(44).reshape(-1, 2) % 11
    ratings = ((steps * 0.1) if scale is None else scale.round(1)[steps]).astype(dtype)
    ratings[:11] = ratings[:11].round(1)
    classes = fitted(ratings, settings={"ordinal": True}).classes_
    found = Sources(ratings).to_numpy(classes if scale is None else scale)
    assert (found == steps).all()
    with pytest.raises(ValueError, match="0.35, which is none of the classes"):
        Sources([[0.35]]).to_numpy(classes)


def test_numbers_may_abstain():
    signs = Sources(np.array([-1, 1, 0])[L], abstain=0)
    assert_allclose(fitted(signs, settings={"classes": [-1, 1]}).predict_proba(signs), EXPECTED)


@pytest.mark.parametrize("first_class", [0, 1])
def test_a_snorkel_matrix_made_sparse_is_refused(first_class):
    with pytest.raises(ValueError, match=r"L \+ 1"):
        Sources.from_sparse(sp.csr_array(L), first_class=first_class)
    with pytest.raises(ValueError, match="stores no 0"):
        Sources.from_sparse(sp.csr_array(L.clip(0)), first_class=0)


def test_gold_of_minus_one_and_one():
    signs, few = 2 * GOLD - 1, np.arange(600) < 100
    for call in (
        lambda: fitted(L, Y_train=signs),
        lambda: fitted(L, Y_train=np.where(few, signs, np.nan)),
        lambda: fitted(pd.DataFrame(L), Y_train=pd.Series(signs)[few]),
        lambda: fitted(L, L_dev=L[few], Y_dev=signs[few]),
        lambda: fitted(L, Y_dev=signs),
        lambda: fitted(L).score(L, signs),
    ):
        with pytest.raises(ValueError, match="only -1 and 1"):
            call()
    positives = fitted(L, Y_train=np.where(few, signs, -1), picked="class").predict_proba(L)
    with_nan = np.where(few & (GOLD == 1), 1, np.nan)
    assert_allclose(positives, fitted(L, Y_train=with_nan, picked="class").predict_proba(L))


def test_an_index_that_was_reset():
    shuffled, gold = pd.DataFrame(L).sample(frac=1, random_state=0), pd.Series(GOLD)
    in_step = gold[shuffled.index]
    for votes, labels in [
        (shuffled, in_step.reset_index(drop=True)),
        (shuffled.reset_index(drop=True), in_step),
    ]:
        with pytest.raises(ValueError, match="seems to have been reset"):
            fitted(votes, Y_train=labels)
    assert fitted(L).score(shuffled, gold) == fitted(L).score(L, GOLD)


@pytest.mark.parametrize(
    "votes, expected",
    [
        ([[1, 2], [5, -1], [4, 2]], [1, 2, 3, 4, 5]),
        ([[0, 2], [1, -1]], [0, 1, 2]),
        ([[-2, -1], [2, 1]], [-2, -1, 0, 1, 2]),
        ([["9", "10"], ["8", ""]], [8, 9, 10]),
        ([[1, 1.5], [2, np.nan]], [1, 1.5, 2]),
        ([["10 stars", "9 stars"], ["9 stars", "10 stars"]], ["9 stars", "10 stars"]),
        (pd.Series(pd.Categorical(["low"], ["low", "high"], ordered=True)), ["low", "high"]),
    ],
)
def test_ratings_whose_order_is_plain(votes, expected):
    assert fitted(votes, settings={"ordinal": True}).classes_.tolist() == expected


@pytest.mark.parametrize(
    "votes, classes",
    [
        (worded("low", "high", None), None),
        (worded("low", "high", None).astype("category"), None),
        (Sources(soft={"net": pd.DataFrame(EXPECTED, columns=["high", "low"])}), None),
        ([[1, 2], [3, 99]], None),
        ([[1, 2], [3, 3]], [3, 1, 2]),
    ],
)
def test_ratings_are_never_put_in_alphabetical_order(votes, classes):
    with pytest.raises(ValueError, match="classes in order|evenly spaced"):
        fitted(votes, settings={"ordinal": True, "classes": classes})
