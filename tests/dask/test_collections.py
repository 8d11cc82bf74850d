"""Dask input gives what the same data give in memory, on real worker processes too."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from snorkel_amcl import AMCLLabelModel, SourceApplier, Sources, filter_unlabeled
from tests.synthetic import fitted, make_votes, one_hot

dask = pytest.importorskip("dask")
da, dd, distributed = map(pytest.importorskip, ["dask.array", "dask.dataframe", "distributed"])

L, GOLD = make_votes(30_000, 14, 3, 0.25)
L[:, -1] = np.where(np.arange(len(L)) % 1000 == 0, GOLD, -1)  # A rare source.
Y = np.where(np.arange(len(L)) % 300 == 0, GOLD, -1)
MODEL = fitted(L, 3)
WORDS = pd.DataFrame(np.array(["ant", "bee", "cow", None])[L[:3000]]).add_prefix("s")
WORDS.index = np.random.default_rng(0).integers(1000, size=len(WORDS))


def split(frame, n_parts):
    """Keeps the rows in their order, which `from_pandas` would sort."""
    parts = [frame.iloc[rows] for rows in np.array_split(np.arange(len(frame)), n_parts)]
    return dd.from_delayed([dask.delayed(part) for part in parts], meta=frame.iloc[:0])


@pytest.mark.parametrize("chunks", [(30_000, 14), (4100, 5), ((0, 1, 29_999), 14)])
def test_arrays_match_memory_whatever_the_chunks(chunks):
    lazy = da.from_array(L, chunks=chunks)
    model = fitted(lazy, 3)
    assert_array_equal(model.predict_proba(lazy).compute(), MODEL.predict_proba(L))
    for policy in ("abstain", "random"):
        labels = model.predict(lazy, tie_break_policy=policy)
        assert_array_equal(labels.compute(), MODEL.predict(L, tie_break_policy=policy))


def test_an_array_of_unknown_length():
    lazy = da.from_array(L, chunks=7000)
    labels = MODEL.predict(lazy[lazy[:, 0] != 1], tie_break_policy="random")
    assert_array_equal(labels.compute(), MODEL.predict(L[L[:, 0] != 1], tie_break_policy="random"))


def test_frames_of_words_match_memory():
    lazy = split(WORDS, 7)
    model, expected = fitted(lazy), fitted(WORDS)
    labels, probs = model.predict(lazy, True, "random")
    pd.testing.assert_frame_equal(
        probs.compute(), expected.predict_proba(WORDS), check_column_type=False
    )
    assert labels.compute().tolist() == expected.predict(WORDS, False, "random").tolist()
    assert lazy.assign(label=labels).compute().label.tolist() == labels.compute().tolist()


def test_the_number_of_classes_follows_from_all_the_partitions():
    votes = np.vstack([L[:100].clip(max=1), L[:100]])
    assert fitted(da.from_array(votes, chunks=100)).cardinality == 3
    assert fitted(dd.from_pandas(pd.DataFrame(votes), npartitions=2)).cardinality == 3


def test_soft_votes_match_memory():
    soft = 0.7 * one_hot(L[:2000], 3) + 0.1
    lazy = da.from_array(soft, chunks=(300, 5, 2))
    assert_allclose(fitted(lazy).predict_proba(lazy).compute(), fitted(soft).predict_proba(soft))


def test_labels_and_weights_in_every_place():
    weights = 1 + np.arange(len(L)) % 3
    expected = fitted(L, 3, Y_train=Y, sample_weight=weights).predict_proba(L[:200])
    frame = dd.from_pandas(pd.DataFrame(L).assign(y=Y, n=weights), npartitions=4)
    votes = frame.drop(columns=["y", "n"])
    for lazy, labels, counts in [
        (da.from_array(L, chunks=7000), da.from_array(Y, chunks=9000), weights),
        (votes, frame.y, frame.n),
        (votes, pd.Series(Y)[Y >= 0][::-1], weights),
    ]:
        model = fitted(lazy, 3, Y_train=labels, sample_weight=counts)
        assert_array_equal(model.predict_proba(L[:200]), expected)


def test_fit_reads_twice_and_predictions_are_lazy():
    reads = []

    def read(block):
        reads.append(len(block))
        return block

    lazy = da.from_array(L, chunks=(10_000, 14)).map_blocks(read, meta=L[:0])
    model = fitted(lazy, 3)
    assert sum(reads) == 2 * len(L)
    model.predict(lazy, True, "random")
    assert sum(reads) == 2 * len(L)


def test_errors_name_the_partition():
    bad = L.copy()
    bad[25_003, 2] = 9
    with pytest.raises(ValueError, match="Partition 2 of L_train at row 5003, column 2"):
        fitted(da.from_array(bad, chunks=(10_000, 14)), 3)
    with pytest.raises(ValueError, match="has 3 sources"):
        MODEL.predict(da.from_array(L[:, :3]))
    with pytest.raises(ValueError, match="works in memory"):
        MODEL.summary(da.from_array(L))


def test_partial_fit_takes_dask():
    model = AMCLLabelModel(3)
    model.partial_fit(L[:1000])
    model.partial_fit(da.from_array(L[1000:3000], chunks=500))
    assert_array_equal(model.predict_proba(L), fitted(L[:3000], 3).predict_proba(L))


def test_filtering_is_lazy_and_matches_memory():
    lazy = split(WORDS, 3)
    rows, probs = filter_unlabeled(lazy, fitted(WORDS).predict_proba(lazy), lazy)
    kept = WORDS.index[WORDS.notna().any(axis=1)]
    assert rows.compute().index.equals(kept) and probs.compute().index.equals(kept)
    array = da.from_array(L, chunks=(7000, 5))
    assert_array_equal(filter_unlabeled(array, array, array)[0].compute(), L[(L >= 0).any(axis=1)])


def link(x):
    return "spam" if "http" in x.text.lower() else None


def length(x):
    return {"spam": min(len(x.text) / 20, 1), "ham": 1 - min(len(x.text) / 20, 1)}


TEXTS = pd.DataFrame({"text": ["HTTP://a", "hi", "so good", "see http"] * 5}, np.arange(20)[::-1])


def test_the_applier_keeps_the_order_and_sees_only_real_rows():
    votes = SourceApplier([link], classes=["ham", "spam"]).apply(split(TEXTS, 3)).compute()
    assert votes.index.equals(TEXTS.index)
    assert votes.link.notna().tolist() == [True, False, False, True] * 5

    applier = SourceApplier([length, link], classes=["ham", "spam"])
    lazy, in_memory = applier.apply(split(TEXTS, 3), soft=True), applier.apply(TEXTS, False)
    assert_allclose(
        fitted(lazy).predict_proba(lazy).compute(),
        fitted(in_memory).predict_proba(in_memory),
        atol=1e-6,
    )
    with pytest.raises(ValueError, match="soft=True"):
        applier.apply(split(TEXTS, 3)).compute()


@pytest.fixture(scope="module")
def cluster():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, processes=True, **settings) as workers:
        yield workers


def test_parquet_in_and_out_on_a_cluster(cluster, tmp_path):
    split(pd.DataFrame(L).add_prefix("s"), 5).to_parquet(tmp_path / "votes")
    with distributed.Client(cluster):
        votes = dd.read_parquet(tmp_path / "votes")
        labels = fitted(votes, 3).predict(votes, tie_break_policy="random")
        labels.to_frame().to_parquet(tmp_path / "labels")
    found = pd.read_parquet(tmp_path / "labels").label
    assert_array_equal(found, MODEL.predict(L, tie_break_policy="random"))


def test_labels_and_features_after_a_merge_on_a_cluster(cluster):
    table = (
        WORDS[:900].reset_index(drop=True).assign(id=range(900), x=GOLD[:900] + np.sin(range(900)))
    )
    gold = pd.DataFrame(
        {"id": range(0, 900, 9), "y": np.array(["ant", "bee", "cow"])[GOLD[:900:9]]}
    )

    def labeled(frame):
        rows = Sources(frame[list(WORDS)], features=frame[["x"]])
        return frame.assign(p=fitted(rows, Y_train=frame.y).predict_proba(rows, Y=frame.y)["bee"])

    with distributed.Client(cluster):
        found = labeled(split(table, 3).merge(split(gold, 2), how="left", on="id")).compute()
    expected = labeled(table.merge(gold, how="left", on="id"))
    assert_allclose(found.sort_values("id").p, expected.p, atol=1e-5)


@pytest.mark.parametrize("fatal_read", [0, 1])
def test_a_worker_dies_in_mid_fit(cluster, tmp_path, fatal_read):
    def read(block, block_id=None):
        if block_id[0] == 3:
            earlier = len(os.listdir(tmp_path))
            Path(tmp_path, str(earlier)).touch()
            if earlier == fatal_read:
                os._exit(1)
        return block

    with distributed.Client(cluster):
        model = fitted(da.from_array(L, chunks=(5000, 14)).map_blocks(read, meta=L[:0]), 3)
    assert len(os.listdir(tmp_path)) >= 3
    assert_array_equal(model.predict_proba(L), MODEL.predict_proba(L))
