"""Properties of `AMCLTagger`."""

import numpy as np
import pandas as pd
import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from snorkel_amcl import AMCLTagger, Sources
from tests.properties.strategies import (
    CLOSE,
    SEEDS,
    assert_distributions,
    in_words,
    reloaded,
    seeded,
    to_long,
)

TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
LENGTH, N_SENTENCES = 4, 40


@st.composite
def problems(draw):
    """Tags of (tokens, sources), legal or not; the text; and gold on the first sentence or none."""
    lengths = draw(st.lists(st.integers(1, 5), min_size=1, max_size=6))
    n_tokens = sum(lengths)
    shape = n_tokens, draw(st.integers(1, 4))
    table = draw(arrays(np.int64, shape, elements=st.integers(-1, 4)))
    tokens = draw(st.none() | arrays("U3", n_tokens, elements=st.sampled_from(["a", "Ada", "."])))
    gold = draw(st.none() | arrays(np.int64, n_tokens, elements=st.sampled_from([0, 1, 3])))
    if gold is not None:
        gold[lengths[0] :] = -1
    return table, {"lengths": lengths, "tokens": tokens}, gold


def corpus(seed):
    """Three sources that miss some tags, the words, and gold on a quarter of the sentences."""
    rng = np.random.default_rng(seed)
    truth = rng.choice([[0, 1, 2, 0], [3, 0, 0, 1], [0, 0, 3, 4], [0] * 4], N_SENTENCES).ravel()
    table = truth[:, None] * (rng.random((len(truth), 3)) < [0.9, 0.8, 0.6])
    tokens = np.array([f"{tag}x{rng.integers(9)}" for tag in truth])
    return table, tokens, np.where(np.arange(len(truth)) < 10 * LENGTH, truth, -1)


def probs(L, gold, tokens, tags=TAGS):
    text = {"lengths": [LENGTH] * N_SENTENCES, "tokens": tokens}
    return AMCLTagger(tags, verbose=False).fit(L, gold, **text).predict_proba(L, **text)


@seeded(25)
@given(problem=problems())
def test_any_valid_input_gives_legal_tags_that_survive_saving(problem, tmp_path_factory):
    table, text, gold = problem
    tagger = AMCLTagger(TAGS, verbose=False).fit(table, gold, **text)
    found, path = tagger.predict_proba(table, **text), tagger.predict(table, Y=gold, **text)
    assert_distributions(found)
    assert gold is None or (path == gold)[gold >= 0].all()
    sentences = np.split(in_words(path, TAGS), np.cumsum(text["lengths"])[:-1])
    for tags, spans in zip(sentences, tagger.predict_spans(table, Y=gold, **text), strict=True):
        spelled = ["O"] * len(tags)
        for start, end, kind in spans:
            spelled[start:end] = [f"B-{kind}"] + [f"I-{kind}"] * (end - start - 1)
        assert tags.tolist() == spelled
    assert_array_equal(reloaded(tagger, tmp_path_factory).predict_proba(table, **text), found)


@seeded(4)
@given(SEEDS)
def test_reordering_reorders_the_result(seed):
    table, tokens, gold = corpus(seed)
    sentences, sources, tags = map(np.random.default_rng(seed).permutation, (N_SENTENCES, 3, 5))
    rows = np.arange(len(table)).reshape(-1, LENGTH)[sentences].ravel()
    words, labels = in_words(table[rows][:, sources], TAGS), in_words(gold[rows], TAGS)
    found = probs(words, labels, tokens[rows], [TAGS[tag] for tag in tags])
    assert_allclose(found, probs(table, gold, tokens)[np.ix_(rows, tags)], atol=CLOSE)


@seeded(2)
@given(SEEDS)
def test_each_form_gives_the_same_result(seed):
    table, tokens, gold = corpus(seed)
    expected = probs(table, gold, tokens)
    words = pd.DataFrame(in_words(table, TAGS), columns=["a", "b", "c"])
    for form in words, pl.from_pandas(words), Sources.from_long(to_long(words)):
        assert_allclose(np.asarray(probs(form, gold, tokens)), expected, atol=CLOSE)
    lists = {name: words[name].to_numpy().reshape(-1, LENGTH).tolist() for name in words}
    assert_allclose(np.vstack(probs(lists, gold, tokens)), expected, atol=CLOSE)
