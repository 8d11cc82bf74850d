"""Properties of `AMCLMultiLabelModel`."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal

from snorkel_amcl import AMCLMultiLabelModel
from tests.properties.strategies import CLOSE, SEEDS, reloaded, seeded

NAMES = ["law", "art", "sport", "food"]
ANSWERS = st.integers(-1, 1)


@st.composite
def problems(draw):
    """Answers of (rows, sources, labels), and gold on some labels of some rows or none."""
    shape = draw(st.integers(1, 20)), *draw(array_shapes(min_dims=2, max_dims=2, max_side=4))
    gold = draw(st.none() | arrays(np.int64, shape[::2], elements=ANSWERS))
    return draw(arrays(np.int64, shape, elements=ANSWERS)), gold


def panel(seed):
    """Four taggers who each skip some rows, and gold on a quarter of the rows."""
    rng = np.random.default_rng(seed)
    truth = rng.random((80, 4)) < 0.35
    answers = (truth[:, None] ^ (rng.random((80, 4, 4)) < 0.15)).astype(int)
    answers[rng.random((80, 4)) < 0.2] = -1
    return answers, np.where(np.arange(80)[:, None] % 4, -1, truth)


def probs(L, gold, labels=None):
    return np.asarray(AMCLMultiLabelModel(labels, verbose=False).fit(L, gold).predict_proba(L))


@seeded(25)
@given(problem=problems())
def test_any_valid_input_gives_probabilities_that_survive_saving(problem, tmp_path_factory):
    answers, gold = problem
    model = AMCLMultiLabelModel(verbose=False).fit(answers, gold)
    found = model.predict_proba(answers, Y=gold)
    assert ((found >= 0) & (found <= 1)).all()
    assert_array_equal(model.predict(answers, Y=gold), found > 0.5)
    assert gold is None or (found == gold)[gold >= 0].all()
    assert_array_equal(reloaded(model, tmp_path_factory).predict_proba(answers, Y=gold), found)


@seeded(5)
@given(SEEDS)
def test_reordering_reorders_the_result(seed):
    answers, gold = panel(seed)
    rows, sources, labels = map(np.random.default_rng(seed).permutation, answers.shape)
    found = probs(answers[np.ix_(rows, sources, labels)], gold[np.ix_(rows, labels)])
    assert_allclose(found, probs(answers, gold)[np.ix_(rows, labels)], atol=CLOSE)


@seeded(3)
@given(SEEDS)
def test_each_form_gives_the_same_result(seed):
    def as_sets(table):
        return [None if row[0] < 0 else np.compress(row, NAMES).tolist() for row in table]

    answers, gold = panel(seed)
    cells = {f"source {at}": as_sets(answers[:, at]) for at in range(4)}
    for form in cells, pd.DataFrame(cells), pl.DataFrame(cells), pa.table(cells):
        assert_allclose(probs(form, as_sets(gold), NAMES), probs(answers, gold), atol=CLOSE)
