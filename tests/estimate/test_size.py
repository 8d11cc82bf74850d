"""Memory follows the votes, and not the square of the sources or of the classes."""

import tracemalloc

import numpy as np
import pandas as pd

from snorkel_amcl import Sources
from tests.synthetic import fitted, make_votes


def with_peak(work):
    """The result, and the most megabytes that it took."""
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def test_a_crowd_that_shares_one_screening_item():
    """A table of the pairs of 20,000 workers would take 3,200 MB."""
    rng = np.random.default_rng(0)
    items = rng.integers(1, 20_000, size=(20_000, 6))
    items[:, 0] = 0
    table = pd.DataFrame({"worker": np.repeat(np.arange(20_000), 6), "item": items.ravel()})
    table = table.drop_duplicates()
    table["answer"] = table["item"] % 2 ^ (rng.random(len(table)) < 0.2)
    answers = Sources.from_long(table, item="item", source="worker", vote="answer")
    model, peak = with_peak(lambda: fitted(answers))
    assert peak < 100
    labels = model.predict_proba(answers).idxmax(axis=1)
    majority = table.groupby("item")["answer"].mean()
    majority_error = (np.sign(majority - 0.5) / 2 + 0.5 - majority.index % 2).abs().mean()
    assert (labels != labels.index % 2).mean() < majority_error + 0.005


def test_thousands_of_dense_sources():
    peaks = []
    for n_sources in (1000, 4000):
        votes, gold = make_votes(60, n_sources, 2, 1, accuracy=0.6)
        model, peak = with_peak(lambda votes=votes: fitted(votes))
        assert (model.predict(votes) == gold).all()
        peaks.append(peak)
    assert peaks[1] < 5 * peaks[0]


def test_very_many_classes_learn_which_source_is_better():
    """A confusion table for each source would have 7 million entries."""
    votes, gold = make_votes(1500, 4, 1300, 1, accuracy=[0.9, 0.4, 0.4, 0.4])
    model, peak = with_peak(lambda: fitted(votes, 1300))
    assert peak < 200
    split = (np.diff(np.sort(votes, axis=1), axis=1) > 0).all(axis=1)
    assert (model.predict(votes[split]) == votes[split, 0]).mean() > 0.95
    assert (model.predict(votes) == gold).mean() > 0.92
