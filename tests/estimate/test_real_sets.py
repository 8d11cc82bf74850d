"""The quality that docs/label-quality.md reports, on the real sets where they are present."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.common import load_set, load_sets, measure, splits
from benchmarks.features import fit, only, scores
from benchmarks.picked import changes
from benchmarks.quality import MAJORITY, on_other_inputs, on_votes
from snorkel_amcl import Sources

# The most error in percent, and the highest Brier score, with no labels and then with 100.
LIMITS = {
    "awa2": (2.1, 0.037, 2.6, 0.042),
    "basketball": (14.0, 0.250, 12.3, 0.211),
    "cancer": (45.9, 0.886, 50.5, 0.522),
    "cardio": (35.0, 0.629, 6.8, 0.144),
    "cdr": (28.8, 0.404, 27.4, 0.364),
    "chemprot": (43.0, 0.645, 41.6, 0.600),
    "cifar5": (45.8, 0.669, 44.0, 0.590),
    "commercial": (7.1, 0.128, 7.3, 0.115),
    "crowd_dog": (17.2, 0.333, 17.0, 0.279),
    "crowd_music": (20.0, 0.384, 19.8, 0.316),
    "crowd_web": (17.5, 0.274, 11.1, 0.180),
    "domainnet": (39.8, 0.524, 37.4, 0.512),
    "imdb": (26.6, 0.397, 26.4, 0.386),
    "lf_massive60": (67.7, 0.882, 52.7, 0.730),
    "lf_spouse": (38.5, 0.555, 21.1, 0.304),
    "llm_youtube": (15.5, 0.262, 16.4, 0.228),
    "obs": (28.9, 0.573, 28.3, 0.418),
    "semeval": (16.4, 0.301, 16.5, 0.276),
    "sms": (6.7, 0.131, 6.9, 0.133),
    "soft_cifar10": (4.2, 0.082, 4.5, 0.077),
    "soft_multinli": (19.3, 0.362, 19.6, 0.313),
    "tennis": (14.1, 0.262, 14.6, 0.238),
    "trec": (43.6, 0.606, 39.1, 0.486),
    "yelp": (27.7, 0.392, 27.5, 0.378),
    "youtube": (9.0, 0.191, 7.6, 0.133),
}

pytestmark = pytest.mark.filterwarnings("ignore:No source says which classes")


@pytest.fixture(scope="module")
def results(data_dir):
    return on_votes(load_sets(data_dir), [0, 100], seeds=2).set_index(["set", "labels"])


@pytest.fixture(scope="module")
def other_inputs(data_dir):
    return on_other_inputs(data_dir, [0, 100], seeds=1).set_index(["set", "method", "labels"])


@pytest.mark.parametrize("name", LIMITS)
def test_each_set_keeps_its_quality(results, name):
    figures = results.loc[name, ["error", "brier"]].to_numpy().ravel()
    assert (figures <= LIMITS[name]).all(), figures.round(3)


def test_the_means_keep_theirs(results):
    assert results.error.xs(0, level="labels").drop(["basketball", "cardio"]).mean() <= 24.9
    assert results.error.xs(100, level="labels").mean() <= 21.7


def test_without_labels_no_set_is_far_behind_majority_vote(results, data_dir):
    peers = pd.read_csv(data_dir.parent / "peers.csv").set_index(["method", "set", "labels"])
    assert (results.error - peers.error[MAJORITY]).xs(0, level="labels").max() < 3


@pytest.mark.parametrize("name", ["crowd_dog", "domainnet", "soft_cifar10", "yelp", "youtube"])
def test_copies_of_the_source_that_errs_most_cost_little(results, data_dir, name):
    data = load_set(data_dir / f"{name}.npz")
    votes = data["L"]
    worst = ((votes >= 0) & (votes != data["y"][:, None])).sum(axis=0).argmax()
    copied = data | {"L": np.hstack([votes, votes[:, [worst] * 8]])}
    assert on_votes([(name, copied)], [0]).error.item() < results.error[name, 0] + 2


@pytest.mark.parametrize("name", ["soft_multinli", "soft_cifar10"])
def test_soft_votes_match_their_average(other_inputs, name):
    brier = other_inputs.brier[name]
    assert brier["AMCL", 0] <= brier["plain average", 0] + 0.005
    assert brier["AMCL", 100] <= brier["plain average", 100] + 0.005


def test_signatures_help(other_inputs):
    error = other_inputs.error["attr_awa2"]
    assert error["AMCL, signatures", 0] < error["nearest signature", 0]
    assert other_inputs.brier["attr_awa2", "AMCL, signatures", 0] < 0.9  # That of a uniform guess.
    assert error["AMCL, signatures", 100] < error["AMCL, no signatures", 100] < 26


def test_corrections_are_neither_refused_nor_harmful(data_dir):
    """Among many classes, labels that are never right look much like those of other rows."""
    table = pd.DataFrame(changes(data_dir, range(200, 201)))
    pure = table.change[table.way.isin(["The model's mistakes", "Majority vote's mistakes"])]
    assert pure.notna().all()
    assert pure.mean() < 0
    assert pure.max() < 6


@pytest.mark.parametrize("name", ["trec", "lf_massive60"])
def test_random_labels_on_a_biased_estimate_are_not_taken_for_corrections(data_dir, name):
    """The features overrule the votes on whole classes, and are often wrong. Labels mend that."""
    data = load_set(data_dir.parent / "tasks" / "features" / f"{name}.npz")
    kept = (data["y"] % 2 == 1) | (np.random.default_rng(3).random(len(data["y"])) < 0.15)
    L, gold = Sources(data["L"], features=data["X"])[kept], data["y"][kept]
    before = scores(L, gold, data["n_classes"], 0)["error"]
    for dev, rest in splits(len(gold), 300, 3):
        after = fit(L, data["n_classes"], only(gold, dev)).predict_proba(L)
        assert measure(after[rest], gold[rest])["error"] < before - 20
