"""The estimate beside plain baselines, on the real sets where they are present."""

import numpy as np
import pytest

from benchmarks.common import load_set, measure
from benchmarks.quality import on_other_inputs
from tests.synthetic import fitted

pytestmark = pytest.mark.filterwarnings("ignore:No source says which classes")


@pytest.fixture(scope="module")
def other_inputs(data_dir):
    return on_other_inputs(data_dir, [0]).set_index(["set", "method"])


@pytest.mark.parametrize("name", ["crowd_dog", "domainnet", "soft_cifar10", "yelp", "youtube"])
def test_copies_of_the_source_that_errs_most_cost_little(data_dir, name):
    data = load_set(data_dir / f"{name}.npz")
    voted = (data["L"] >= 0).any(axis=1)
    votes, gold = data["L"][voted], data["y"][voted]
    worst = ((votes >= 0) & (votes != gold[:, None])).sum(axis=0).argmax()
    alone, copied = (
        measure(fitted(L, data["n_classes"]).predict_proba(L), gold)["error"]
        for L in (votes, np.hstack([votes, votes[:, [worst] * 8]]))
    )
    assert copied < alone + 2


@pytest.mark.parametrize("name", ["soft_multinli", "soft_cifar10"])
def test_soft_votes_match_their_average(other_inputs, name):
    brier = other_inputs.brier[name]
    assert brier["AMCL"] <= brier["plain average"] + 0.005


def test_signatures_match_the_nearest_one_and_beat_a_uniform_guess(other_inputs):
    results = other_inputs.loc["attr_awa2"]
    assert results.error["AMCL, signatures"] < results.error["nearest signature"] + 2
    assert results.brier["AMCL, signatures"] < 0.9
