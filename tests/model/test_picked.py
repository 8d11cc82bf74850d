"""`picked=` reaches each labeled row, in every form that the labels take."""

import numpy as np
import pandas as pd
import pytest

from snorkel_amcl import AMCLLabelModel, Sources
from tests.synthetic import fitted, make_votes

L, GOLD = make_votes(300, 4, 2, 0.9)
Y = np.where(np.arange(300) < 30, GOLD, -1)
HOW = np.array(["random"] * 20 + ["mistakes"] * 7 + [None] * 273)
FRAME = pd.DataFrame(L, 1000 + np.arange(300))
LABELS, WORDS = (pd.Series(column, FRAME.index)[:30][::-1] for column in (Y, HOW))
ITEM, WORKER = np.nonzero(L >= 0)
LINES = pd.DataFrame(
    {"item": ITEM, "source": WORKER, "vote": L[ITEM, WORKER], "gold": Y[ITEM], "how": HOW[ITEM]}
)


def counts(model):
    """How many labels are undeclared, random, by votes, by class and mistakes."""
    labeled = model._state.evidence.labeled
    return np.bincount(labeled.picked, labeled.weights, 5).tolist()


@pytest.mark.parametrize(
    "votes, labels, picked",
    [
        (L, Y, HOW),
        (L, Y, [word and f" {word.title()}" for word in HOW]),
        (L, dict(enumerate(Y[:30])), dict(enumerate(HOW[:27]))),
        (FRAME, LABELS, WORDS.dropna().sort_index().astype("category")),
        (FRAME, LABELS, WORDS.tolist()),
        (Sources.from_long(LINES), LINES.gold, LINES.how),
    ],
)
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_word_for_each_row(method, votes, labels, picked):
    model = getattr(AMCLLabelModel(), method)(votes, Y_train=labels, picked=picked)
    assert counts(model) == [3, 20, 0, 0, 7]


def test_both_kinds_of_labels():
    labels = {"Y_train": Y, "L_dev": L[:10], "Y_dev": GOLD[:10]}
    assert counts(fitted(L, picked="votes", **labels)) == [0, 0, 40, 0, 0]
    assert counts(fitted(L, picked={"Y_train": HOW, "Y_dev": "class"}, **labels)) == [
        3,
        20,
        0,
        10,
        7,
    ]
    with pytest.raises(ValueError, match="both Y_train and Y_dev"):
        fitted(L, picked=HOW, **labels)


def test_each_batch_has_its_own():
    model = fitted(L, Y_train=Y, picked="random").partial_fit(L, Y_train=Y, picked="votes")
    assert counts(model) == [0, 30, 30, 0, 0]


def test_an_items_word_may_come_before_its_votes():
    model, early = AMCLLabelModel(), LINES.item % 2 == 0
    labels = {"Y_train": pd.Series(Y[:30]), "picked": pd.Series(HOW[:30])}
    model.partial_fit(Sources.from_long(LINES[early]), **labels)
    assert counts(model.partial_fit(Sources.from_long(LINES[~early]))) == [3, 20, 0, 0, 7]


def test_with_dask():
    dd = pytest.importorskip("dask.dataframe")
    table = dd.from_pandas(FRAME.assign(y=Y, how=HOW), npartitions=3)
    votes = table[list(FRAME)]
    assert counts(fitted(votes, Y_train=table.y, picked=table.how)) == [3, 20, 0, 0, 7]
    assert counts(fitted(votes, Y_train=LABELS, picked=WORDS)) == [3, 20, 0, 0, 7]
    assert counts(fitted(votes, Y_train=table.y, picked="class")) == [0, 0, 0, 30, 0]


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"Y_train": Y, "picked": "by hand"}, "picked is 'by hand'.*'random'"),
        ({"Y_train": Y, "picked": True}, "picked is True"),
        ({"Y_train": Y, "picked": ["random", "rnd"] * 150}, "picked at row 1 is 'rnd'"),
        ({"Y_train": Y, "picked": HOW[:30]}, "picked has 30 rows"),
        ({"Y_train": Y, "picked": {"Y_dev": "random"}}, "no labels of that name"),
        ({"picked": HOW}, "without labels"),
        ({"Y_dev": GOLD[:30], "picked": "class"}, "Pass their votes as L_dev"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        fitted(L, **arguments)
