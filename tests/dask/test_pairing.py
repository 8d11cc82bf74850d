"""Labels, weights, features and results stay with their rows, whatever a frame went through."""

import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from snorkel_amcl import AMCLLabelModel, Sources, filter_unlabeled
from tests.synthetic import fitted, make_votes

dask = pytest.importorskip("dask")
da, dd = map(pytest.importorskip, ["dask.array", "dask.dataframe"])

L, GOLD = make_votes(900, 4, 2, 0.5)
VOTES, FEATURES = list("abcd"), ["x0", "x1", "x2"]
X = np.random.default_rng(0).normal(GOLD[:, None], size=(900, 12))
TABLE = pd.DataFrame(L, columns=VOTES).join(pd.DataFrame(X).add_prefix("x"))
TABLE = TABLE.assign(
    id=np.arange(900), y=np.where(TABLE.index % 5, -1, GOLD), n=1 + TABLE.index % 3
)
LABELS = TABLE.loc[TABLE.y >= 0, ["id", "y"]]
MODEL = fitted(TABLE[VOTES])

STEPS = {
    "projection": lambda frame: frame,
    "merge": lambda frame: frame.drop(columns="y").merge(
        dd.from_pandas(LABELS, npartitions=3), on="id", how="left"
    ),
    "shuffle": lambda frame: frame.shuffle("id"),
    "filter": lambda frame: frame[frame.id % 7 > 0],
    "cast": lambda frame: frame.astype({"a": "int8", "y": float}),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("table")
    dd.from_pandas(TABLE, npartitions=4).to_parquet(path, write_index=False)
    return path


@pytest.fixture(params=[*STEPS, "merge in memory"])
def lazy(request, folder):
    step = request.param.split()[0]
    in_memory = step != request.param
    return STEPS[step](
        dd.from_pandas(TABLE, npartitions=4) if in_memory else dd.read_parquet(folder)
    )


def same(model, expected, rows=TABLE[VOTES]):
    assert_allclose(model.predict_proba(rows), expected.predict_proba(rows), atol=1e-6)


def test_columns_of_one_frame_fit_as_in_memory(lazy):
    tables = lazy, lazy.compute()
    same(*(fitted(t[VOTES], Y_train=t.y, sample_weight=t.n) for t in tables))


def test_votes_that_a_function_of_the_whole_frame_gives(lazy):
    votes, table = lazy.map_partitions(lambda part: part[VOTES]), lazy.compute()
    same(fitted(votes, Y_train=lazy.y), fitted(table[VOTES], Y_train=table.y))


def test_only_the_columns_of_the_votes_are_read(folder, monkeypatch):
    from dask.dataframe.io.parquet.arrow import ArrowDatasetEngine as Engine

    columns, read = set(), Engine.read_partition

    def noting(*arguments, **keywords):
        columns.update(part := read(*arguments, **keywords))
        return part

    monkeypatch.setattr(Engine, "read_partition", noting)
    fitted(dd.read_parquet(folder)[VOTES])
    assert columns == {*VOTES}


def test_results_stay_with_their_rows(lazy):
    labels = MODEL.predict(lazy[VOTES], tie_break_policy="random", Y=lazy.y)
    found = lazy.assign(label=labels).compute().reset_index(drop=True)
    expected = MODEL.predict(found[VOTES], tie_break_policy="random", Y=found.y)
    assert_array_equal(found.label, expected)

    kept = filter_unlabeled(lazy, MODEL.predict_proba(lazy[VOTES]), lazy[VOTES])
    rows, probs = dask.compute(*kept)
    assert len(rows) == (found[VOTES] >= 0).any(axis=1).sum()
    assert_allclose(probs, MODEL.predict_proba(rows[VOTES]))
    both = kept[0].assign(p=kept[1][1]).compute()
    assert_allclose(both.p, MODEL.predict_proba(both[VOTES])[1])


def test_results_for_a_whole_frame_go_beside_some_of_its_columns():
    votes = dd.from_pandas(TABLE[VOTES], npartitions=4).shuffle(["c", "d"])
    found = votes.assign(label=MODEL.predict(votes))[["a", "label"]].compute().sort_index()
    assert_array_equal(found.label, MODEL.predict(L))


def test_labels_in_memory_are_found_by_index_after_a_shuffle():
    votes, labels = dd.from_pandas(TABLE, npartitions=4).shuffle("id")[VOTES], LABELS.y[::-1]
    same(fitted(votes, Y_train=labels), fitted(TABLE[VOTES], Y_train=labels))
    found = MODEL.predict(votes, Y=labels.to_dict()).compute().sort_index()
    assert_array_equal(found, MODEL.predict(TABLE[VOTES], Y=labels))


def test_an_index_that_does_not_name_the_rows_is_refused(folder):
    with pytest.raises(ValueError, match="index of the Dask frame repeats"):
        fitted(dd.read_parquet(folder)[VOTES], Y_train=TABLE.y)
    with pytest.raises(ValueError, match="Y_train has the index 5000, which the Dask frame lacks"):
        fitted(dd.from_pandas(TABLE[VOTES], npartitions=2), Y_train={0: 1, 5000: 0})


def test_known_divisions_and_chunks_pair_rows_however_they_are_split():
    expected, frame = fitted(TABLE[VOTES], Y_train=TABLE.y), dd.from_pandas(TABLE[VOTES], 5)
    y = TABLE.y.to_numpy()
    for votes, labels in [
        (frame, y),
        (frame, da.from_array(y, chunks=200)),
        (frame, dd.from_pandas(TABLE.y, npartitions=2)),
        (frame, dd.from_pandas(LABELS.y, npartitions=3)),
        (da.from_array(L, chunks=250), da.from_array(y, chunks=200)),
    ]:
        same(fitted(votes, Y_train=labels), expected, L)
        assert_array_equal(MODEL.predict(votes, Y=labels).compute(), MODEL.predict(L, Y=y))
    with pytest.raises(ValueError, match="Y_train has 899 rows, but L_train has 900"):
        fitted(da.from_array(L), Y_train=GOLD[1:])


def test_frames_that_were_indexed_apart_are_matched_by_index():
    votes = STEPS["merge"](dd.from_pandas(TABLE, npartitions=4)).set_index("id")[VOTES]
    labels = dd.from_pandas(LABELS.sample(frac=1, random_state=0), 2, sort=False).set_index("id").y
    same(fitted(votes, Y_train=labels), fitted(TABLE[VOTES], Y_train=TABLE.y))


def test_rows_whose_order_dask_does_not_promise_are_refused():
    frame = dd.from_pandas(TABLE, npartitions=4)
    merged = STEPS["merge"](frame)
    for votes, labels in [
        (merged[VOTES].values, merged.y.values),
        (merged[VOTES].to_dask_array(True).astype(int), merged.y.to_dask_array(True)),
        (merged[VOTES].values, GOLD),
        (merged[VOTES], GOLD),
        (merged[VOTES], merged.y.values),
        (merged[VOTES], merged.y.repartition(npartitions=2)),
        (merged[VOTES].persist(), merged.y),
        (da.from_array(L), merged.y),
        (frame.shuffle("id")[VOTES], frame.shuffle("x0").y),
    ]:
        with pytest.raises(ValueError, match="columns of one Dask frame"):
            fitted(votes, Y_train=labels)
        with pytest.raises(ValueError, match="columns of one Dask frame"):
            MODEL.predict(votes, Y=labels).compute()


def test_arrays_of_unknown_length_are_paired_once_it_is_known():
    votes, labels = (da.from_array(x, chunks=250) for x in (L, TABLE.y.to_numpy()))
    kept, rows = votes[:, 0] >= 0, L[:, 0] >= 0
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        fitted(votes[kept], Y_train=labels[kept])
    found = fitted(votes[kept].compute_chunk_sizes(), Y_train=labels[kept].compute_chunk_sizes())
    same(found, fitted(L[rows], Y_train=TABLE.y.to_numpy()[rows]), L)


def test_an_array_follows_an_index_that_counts_the_rows_whatever_their_order():
    seeds, y = itertools.count(), TABLE.y.to_numpy()
    votes = dd.from_pandas(TABLE[VOTES], npartitions=3).map_partitions(
        lambda part: part.sample(frac=1, random_state=next(seeds))
    )
    for labels in (y, y.tolist(), da.from_array(y, chunks=200)):
        same(fitted(votes, Y_train=labels), fitted(TABLE[VOTES], Y_train=y))


@pytest.mark.parametrize("index", [np.arange(900)[::-1] * 2, np.r_[0, 0, 2:900]])
def test_an_array_is_refused_beside_any_other_index(index):
    votes = dd.from_pandas(TABLE[VOTES].set_axis(index), npartitions=3)  # This sorts the rows.
    with pytest.raises(ValueError, match="columns of one Dask frame"):
        fitted(votes, Y_train=GOLD)


def test_features_in_every_form():
    read, three = dd.from_pandas(TABLE, npartitions=4), X[:, :3]
    vectors = read.map_partitions(
        lambda part: pd.Series(list(part[FEATURES].to_numpy()), part.index, object),
        meta=("x", object),
    )
    in_memory = Sources(L, features=three)
    expected = fitted(in_memory, Y_train=TABLE.y)
    for votes, features in [
        (read[VOTES], read[FEATURES]),
        (read[VOTES], vectors),
        (read[VOTES], da.from_array(three, chunks=(400, 2))),
        (da.from_array(L, chunks=250), three),
        (L, da.from_array(three, chunks=400)),
    ]:
        lazy = Sources(votes, features=features)
        model = fitted(lazy, Y_train=TABLE.y)
        assert_allclose(
            model.predict_proba(lazy).compute(), expected.predict_proba(in_memory), atol=1e-5
        )
        [alone] = dask.compute(model.predict_proba(Sources(features=features)))
        assert_allclose(alone, expected.predict_proba(Sources(features=three)), atol=1e-5)


def test_sparse_features():
    counts = sp.csr_matrix(X * (X > 1))
    lazy = Sources(
        da.from_array(L, chunks=250), features=da.from_array(counts, (400, 12), asarray=False)
    )
    in_memory = Sources(L, features=counts)
    expected = fitted(in_memory).predict_proba(in_memory)
    assert_allclose(fitted(lazy).predict_proba(lazy).compute(), expected, atol=1e-5)


@pytest.mark.parametrize("rows_per_bucket", [0, 4])
def test_a_sample_with_features_is_the_one_in_memory(monkeypatch, rows_per_bucket):
    monkeypatch.setattr("snorkel_amcl._dask.fitting._ROWS_PER_BUCKET", rows_per_bucket)
    monkeypatch.setattr("snorkel_amcl._data.sampling.sample_size", lambda data: 200)
    monkeypatch.setattr("snorkel_amcl._data.sampling._ROWS_PER_COLUMN", 10)
    rows = np.random.default_rng(0).integers(900, size=2000)
    tables = L[rows], X[rows]
    lazy = [da.from_array(table, chunks=700) for table in tables]
    found, expected = (
        fitted(Sources(v, features=f))._state.evidence.unlabeled for v, f in (lazy, tables)
    )
    assert len(found) < 300
    assert_array_equal(found.features, expected.features)
    assert_allclose(found.weights, expected.weights)


def test_partial_fit_holds_a_bounded_number_of_rows(monkeypatch):
    monkeypatch.setattr("snorkel_amcl._data.sampling._MOST_ROWS", 500)
    model = AMCLLabelModel()
    for seed in range(5):
        model.partial_fit(da.from_array(make_votes(600, 20, 2, 0.5, seed=seed)[0], chunks=300))
    evidence = model._state.batches.counted
    assert len(evidence.unlabeled) <= 1100 and evidence.n_rows == 3000
    assert evidence.unlabeled.weights.sum() == pytest.approx(3000, rel=0.15)
