"""The quality that docs/label-quality.md reports, on the real sets where they are present."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.quality import measure, records

MEAN_ERRORS = {0: 25.3, 25: 22.9, 100: 21.8, 300: 21.2}


@pytest.fixture(scope="module")
def results(data_dir):
    paths = sorted(data_dir.glob("*.npz"))
    table = pd.DataFrame([record for path in paths for record in records(path, [*MEAN_ERRORS])])
    return table.groupby(["kind", "set", "method", "labels"]).mean()


def test_mean_errors(results):
    means = results.loc["votes"].error.groupby("labels").mean()
    assert (means <= pd.Series(MEAN_ERRORS)).all()


def test_never_much_worse_than_majority_vote(results, real_set):
    for name, errors in results.loc["votes"].error.groupby("set"):
        votes, gold = real_set(name)
        counts = np.stack([(votes == label).sum(axis=1) for label in range(gold.max() + 1)], axis=1)
        voted = counts.any(axis=1)
        assert errors.max() < measure(counts[voted], gold[voted])["error"] + 3, name


@pytest.mark.parametrize("name", ["soft_multinli", "soft_cifar10"])
def test_soft_votes_match_their_average(results, name):
    brier = results.loc["other", name].brier
    assert brier["AMCL", 0] <= brier["plain average", 0] + 0.005
    assert brier["AMCL", 100] <= brier["plain average", 100]


def test_signatures_only_help(results):
    table = results.loc["other", "attr_awa2"]
    assert (table.loc["AMCL, signatures"] < table.loc["AMCL, no signatures"]).all(axis=None)
    assert table.error["AMCL, signatures", 0] < table.error["nearest signature", 0]
    assert table.brier["AMCL, no signatures", 100] <= 0.345
