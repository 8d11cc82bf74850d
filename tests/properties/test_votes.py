"""Properties of the label model on votes, in each of their forms."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

from benchmarks.panels import families
from snorkel_amcl import Sources
from tests.properties.strategies import CLOSE, SEEDS, in_words, problems, seeded, to_long
from tests.synthetic import fitted, make_votes, one_hot

NAMES = ["gull", "wren", "crow", "tern"]


def declared(labels):
    """Labels that are drawn regardless of the votes would be refused if they were undeclared."""
    return {} if labels is None else {"Y_train": labels, "picked": "random"}


def probs(L, n_classes, labels, **arguments):
    return np.asarray(fitted(L, n_classes, **declared(labels), **arguments).predict_proba(L))


@seeded(40)
@given(problems(), st.data())
def test_any_valid_input_gives_distributions(problem, data):
    votes, n_classes, labels = problem
    chances = st.floats(0, 1) | st.just(np.nan)
    sources = Sources(
        votes,
        excluded=data.draw(st.none() | st.just(votes[:, :1])),
        attributes=data.draw(arrays(float, (len(votes), 2), elements=chances)),
        signatures=data.draw(st.none() | arrays(float, (n_classes, 2), elements=chances)),
    )
    balance = data.draw(st.none() | arrays(float, n_classes, elements=st.floats(0.01, 1)))
    choices = {"predictor": data.draw(st.sampled_from(["softmax", "convex"]))}
    model = fitted(sources, n_classes, choices, **declared(labels), class_balance=balance)
    found = model.predict_proba(sources)
    assert (found >= 0).all() and np.isfinite(model.get_weights()).all()
    assert_allclose(found.sum(axis=1), 1)
    assert_allclose(model.get_conditional_probs().sum(axis=1), 1)


@seeded(40)
@given(problems(), SEEDS)
def test_reordering_reorders_the_result(problem, seed):
    votes, n_classes, labels = problem
    rng, expected = np.random.default_rng(seed), probs(*problem)
    rows, sources, classes = map(rng.permutation, (*votes.shape, n_classes))
    renamed = np.append(classes, -1)
    labels = None if labels is None else renamed[labels[rows]]
    found = probs(renamed[votes[rows][:, sources]], n_classes, labels)
    assert_allclose(found[:, classes], expected[rows], atol=CLOSE)


@seeded(40)
@given(problems())
def test_a_silent_source_changes_nothing(problem):
    votes, n_classes, labels = problem
    assert_allclose(
        probs(np.insert(votes, 0, -1, axis=1), n_classes, labels), probs(*problem), atol=CLOSE
    )


@pytest.mark.parametrize("n_labels", [0, 40])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("copies", [1, 5, 20])
def test_copies_of_the_worst_source_are_harmless_where_the_others_show_them_up(
    copies, n_classes, n_labels
):
    votes, gold = make_votes(1000, 5, n_classes, seed=copies)
    labels = np.where(np.arange(1000) < n_labels, gold, -1)
    alone, copied = (
        np.mean(probs(L, n_classes, labels).argmax(axis=1) != gold)
        for L in (votes, np.column_stack([votes, *[votes[:, 0]] * copies]))
    )
    assert copied <= alone + 0.01


@seeded(20)
@given(problems())
def test_each_form_gives_the_same_result(problem):
    votes, n_classes, labels = problem
    names, expected = NAMES[:n_classes], probs(*problem)
    words = pd.DataFrame(in_words(votes, names)).add_prefix("source ")
    columns = {
        name: column.tolist() for name, column in zip(words, in_words(votes.T, names), strict=True)
    }
    for form in (
        words,
        pl.DataFrame(columns),
        pa.table(columns),
        one_hot(votes, n_classes),
        Sources.from_long(to_long(words)),
        Sources.from_sparse(sp.csr_array(votes + 1), first_class=1),
    ):
        model = fitted(form, settings={"classes": names}, **declared(in_words(labels, names)))
        found = model.predict_proba(form)
        assert isinstance(found, type(form)) or isinstance(form, Sources)
        assert_allclose(np.asarray(found), expected, atol=CLOSE)


@seeded(40)
@given(problems(), SEEDS)
def test_answers_in_text_are_read_as_their_votes(problem, seed):
    votes, n_classes, _ = problem
    rng, names = np.random.default_rng(seed), NAMES[:n_classes]
    said = ["{}", " {}.", "**{}**", '"{}"', "Gull or wren?\nAnswer: {}"]
    unread = ["I can't tell.", "gull or wren", "Not a gull", "It is a wren!"]

    def answer(vote):
        if vote < 0:
            return str(rng.choice(unread))
        return rng.choice(said).format(rng.choice([names[vote], names[vote].upper()]))

    L = Sources.from_text(
        [[answer(vote) for vote in row] for row in votes], names, unknown="abstain"
    )
    assert (L.to_numpy() == votes).all()
    assert L.unparsed.total() == (votes < 0).sum()


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
@seeded(12)
@given(lines=st.lists(st.tuples(*[st.integers(0, 2)] * 3), min_size=1, max_size=20))
def test_repeated_answers_follow_their_rule(library, lines):
    table = library(
        dict(zip(["item", "source", "vote"], map(list, zip(*lines, strict=True)), strict=True))
    )
    items, workers = (list(dict.fromkeys(line[at] for line in lines)) for at in (0, 1))
    for repeats, kept in {"first": slice(1), "last": slice(-1, None), "share": slice(None)}.items():
        soft = np.full((len(items), len(workers), 3), np.nan)
        for row, column in np.ndindex(soft.shape[:2]):
            if said := [vote for *pair, vote in lines if pair == [items[row], workers[column]]]:
                soft[row, column] = np.eye(3)[said[kept]].mean(axis=0)
        found = probs(Sources.from_long(table, repeats=repeats), 3, None)
        assert_allclose(found[:, -3:], probs(soft, 3, None), atol=CLOSE)


@pytest.mark.parametrize("n_rows", [60, 600])
def test_one_more_row_moves_few_predictions(n_rows):
    """A row counts as moved if its label changes and its probabilities move by a tenth."""
    rng, moved = np.random.default_rng(n_rows), []
    for panel in [*families(rng).values(), *families(rng).values()]:
        votes, _, posterior = panel.draw(rng, n_rows + 1)
        before, after = (
            fitted(L, posterior.shape[1]).predict_proba(votes) for L in (votes[1:], votes)
        )
        changed = before.argmax(axis=1) != after.argmax(axis=1)
        moved.append(np.mean(changed & (np.abs(before - after).max(axis=1) > 0.1)))
    assert np.mean(moved) < 0.01
    assert max(moved) < 0.1
