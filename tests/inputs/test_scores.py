"""Soft votes, attributes, excluded classes, and mixes of them."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from snorkel_amcl import Sources
from tests.synthetic import fitted, make_votes, one_hot

RNG = np.random.default_rng(0)
L, GOLD = make_votes(300, 3, 3)
NAMES = ["ant", "bee", "cow"]
SOFT = 0.6 * one_hot(L, 3) + 0.4 * RNG.dirichlet(np.ones(3), size=L.shape)
SIGNATURES = np.array([[1, 0, 1, 0], [0, 1, 1, 0], [0, 0, 0, 1]])
ATTRIBUTES = np.clip(SIGNATURES[GOLD] + RNG.normal(0, 0.4, (300, 4)), 0, 1)


def probs(sources, n_classes=3, **arguments):
    return np.asarray(fitted(sources, n_classes, **arguments).predict_proba(sources))


def accuracy(found):
    return np.mean(found.argmax(axis=1) == GOLD)


def test_forms_of_soft_votes():
    frames = {f"s{at}": pd.DataFrame(SOFT[:, at], columns=NAMES) for at in range(3)}
    frames["s1"] = frames["s1"].iloc[::-1, ::-1]
    for form in (Sources(soft=frames), pd.concat(frames, axis=1), np.nan_to_num(SOFT)):
        assert_allclose(probs(form, None), probs(SOFT), atol=1e-6)
    assert_allclose(probs(SOFT.astype(np.float16)), probs(SOFT), atol=1e-2)
    assert fitted(Sources(soft=frames)).classes_.tolist() == NAMES


def test_headers_give_the_classes_in_their_order():
    expected = probs(Sources(L, SOFT[:, :1]))
    for header in (["z", "y", "x"], ["net_0", "net_1", "net_2"]):
        net = pd.DataFrame(SOFT[:, 0], columns=header)
        assert_allclose(probs(Sources(L, {"net": net})), expected)
    words = np.array([*NAMES, None])[L]
    net = pd.DataFrame(SOFT[:, 0], columns=NAMES).add_prefix("p_")
    assert_allclose(probs(Sources(words, {"net": net})), expected)
    shuffled = Sources(words, {"net": net.iloc[:, ::-1]})
    assert_allclose(probs(shuffled, settings={"classes": NAMES}), expected)


@pytest.mark.parametrize(
    "cell, text",
    [([0.5, 0.2, 0.1], "sum to 0.8"), ([2, -1, 0], "value 2"), ([0.5, np.nan, 0], "sum")],
)
def test_bad_probabilities_are_located(cell, text):
    soft = SOFT.copy()
    soft[17, 2] = cell
    with pytest.raises(ValueError, match=f"row 17, column 2 has.*{text}"):
        fitted(soft)


def test_soft_votes_must_cover_the_classes():
    with pytest.raises(ValueError, match="3 probabilities a row.*must have 4"):
        fitted(SOFT, 4)


def test_signatures_or_labels_give_attributes_a_meaning():
    assert accuracy(probs(Sources(attributes=ATTRIBUTES, signatures=SIGNATURES))) > 0.9
    Y = np.where(np.arange(300) < 60, GOLD, -1)
    assert accuracy(probs(Sources(attributes=ATTRIBUTES), Y_train=Y)) > 0.9


def test_forms_of_attributes():
    expected = probs(Sources(attributes=ATTRIBUTES, signatures=SIGNATURES))
    frame = pd.DataFrame(ATTRIBUTES, columns=list("wxyz"))
    named = pd.DataFrame(SIGNATURES, NAMES, frame.columns).iloc[:, ::-1]
    pairs = {name: np.column_stack([1 - column, column]) for name, column in frame.items()}
    for attributes, signatures in [
        (frame, named),
        (frame.astype(str), SIGNATURES.tolist()),
        (dict(frame.items()), dict(zip("wxyz", SIGNATURES.T, strict=True))),
        (pairs, {n: np.eye(2)[s] for n, s in zip("wxyz", SIGNATURES.T, strict=True)}),
    ]:
        assert_allclose(
            probs(Sources(attributes=attributes, signatures=signatures)), expected, atol=1e-6
        )


def test_a_source_with_its_own_outputs():
    colour = pd.get_dummies(np.array(["black", "gold", "black"])[GOLD]).assign(pink=False)
    model = fitted(Sources(L, attributes={"colour": colour}), 3, Y_train=GOLD)
    assert set(model.get_intervals().query("source == 'colour'").output) == set(colour)
    assert model.get_conditional_probs()[3, 2].round(1).tolist() == [0, 1, 0]
    flipped = Sources(L, attributes={"colour": colour.iloc[:, ::-1]})
    assert_allclose(
        model.predict_proba(flipped), model.predict_proba(Sources(L, attributes={"colour": colour}))
    )


def test_excluded_is_short_for_an_attribute():
    fires = (GOLD != 2) & (RNG.random(300) < 0.5)
    short = Sources(L, excluded=np.where(fires, 2, -1)[:, None])
    long = Sources(L, attributes=np.where(fires, 1, np.nan)[:, None], signatures=[[1], [1], [0]])
    assert_allclose(probs(short), probs(long), atol=1e-6)
    assert probs(short)[fires, 2].mean() < probs(L)[fires, 2].mean()


def test_a_set_shares_its_vote():
    sets = [[{"ant", "Bee"}, None], [{"cow"}, {"ant"}]] * 5
    soft = np.array([[[0.5, 0.5, 0], [0, 0, 0]], [[0, 0, 1], [1, 0, 0]]] * 5)
    assert_allclose(probs(Sources(sets=sets), None), probs(soft))


def test_sparse_votes_mix_with_other_kinds():
    votes = Sources.from_sparse(sp.csr_array(L + 1), first_class=1)
    rest = {"attributes": ATTRIBUTES, "signatures": SIGNATURES}
    assert_allclose(probs(Sources(votes, **rest)), probs(Sources(L, **rest)), atol=1e-6)


def test_rows_of_mixed_sources_are_selected_together():
    sources = Sources(pd.DataFrame(L, columns=list("abc")), SOFT, ATTRIBUTES, SIGNATURES)
    model, rows = fitted(sources), [7, 3, 3]
    assert sources.shape == (300, 10)
    assert_allclose(model.predict_proba(sources[rows]), model.predict_proba(sources).loc[rows])


@pytest.mark.parametrize(
    "arguments, text",
    [
        ({"votes": L, "attributes": ATTRIBUTES[:5]}, "5 rows"),
        (
            {"votes": pd.DataFrame(L), "attributes": pd.DataFrame(ATTRIBUTES, range(1, 301))},
            "index",
        ),
        ({"attributes": ATTRIBUTES, "signatures": SIGNATURES.T}, "Transpose"),
        ({"attributes": ATTRIBUTES, "signatures": 2 * SIGNATURES}, "value 2"),
        ({"attributes": ATTRIBUTES - 1}, "Write NaN to abstain"),
        ({"votes": L, "signatures": SIGNATURES}, "pass attributes"),
        ({}, "at least one source"),
    ],
)
def test_bad_mixes(arguments, text):
    with pytest.raises(ValueError, match=text):
        fitted(Sources(**arguments), 3)


def test_a_source_keeps_its_kind():
    with pytest.raises(ValueError, match="fitted as 'exclusion'"):
        fitted(Sources(excluded=L), 3).predict(L)
