"""What the property tests draw from. Inputs are small enough that no fit samples its rows."""

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

CLOSE = 1e-4
SEEDS = st.integers(0, 999)


def seeded(examples):
    return settings(derandomize=True, database=None, deadline=None, max_examples=examples)


@st.composite
def problems(draw):
    """Votes, the number of classes, and labels on some rows or none."""
    n_classes = draw(st.integers(2, 4))
    cells = st.integers(-1, n_classes - 1)
    shape = draw(st.integers(1, 30)), draw(st.integers(1, 6))
    labels = draw(st.none() | arrays(np.int64, shape[0], elements=cells))
    return draw(arrays(np.int64, shape, elements=cells)), n_classes, labels


def in_words(codes, names):
    """Each position as its name, and -1 as None."""
    return None if codes is None else np.array([*names, None])[codes]


def to_long(frame):
    lines = frame.rename_axis("item").melt(ignore_index=False, var_name="source", value_name="vote")
    return lines.reset_index()


def assert_distributions(probs):
    assert (np.asarray(probs) >= 0).all()
    assert_allclose(np.asarray(probs).sum(axis=1), 1)


def reloaded(model, folders):
    path = folders.mktemp("model") / "model.amcl"
    model.save(path)
    return type(model)().load(path)
