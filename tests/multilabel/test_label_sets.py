"""Every form of input gives what the array gives, and bad input gets a clear error."""

import io

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from snorkel_amcl import AMCLMultiLabelModel, LabelSets

LABELS = ["art", "film", "law", "tax"]
SOURCES = ["ann", "bob", "cy"]


@pytest.fixture
def data(panel):
    """Taggers, each of whom skips some rows."""
    data = panel(n_rows=60, n_labels=4, n_sources=3, shares=(0.2, 0.5))
    data.L[np.arange(0, 60, 4), np.arange(15) % 3] = -1
    data.Y[20:] = -1
    data.expected = AMCLMultiLabelModel().fit(data.L, data.Y).predict_proba(data.L)
    return data


def names(row):
    return None if row[0] < 0 else [LABELS[at] for at in np.flatnonzero(row)]


def cells(L, form=list):
    table = [[None if names(row) is None else form(names(row)) for row in rows] for rows in L]
    return pd.DataFrame(table, columns=SOURCES, dtype=object)


def wide(L):
    columns = pd.MultiIndex.from_product([SOURCES, LABELS])
    return pd.DataFrame(L.reshape(len(L), -1), columns=columns)


def answers_table(L):
    table = wide(L).rename_axis(index="item", columns=["source", "label"])
    return table.melt(ignore_index=False, value_name="vote").reset_index()


def labels_table(L):
    table = cells(L).rename_axis(index="item", columns="source")
    table = table.melt(ignore_index=False, value_name="label").dropna()
    return table.explode("label").reset_index().sort_values("item")


def through_csv(frame):
    return pd.read_csv(io.StringIO(frame.to_csv(index=False)))


FORMS = {
    "nested lists": lambda L: L.tolist(),
    "floats with NaN": lambda L: np.where(L < 0, np.nan, L),
    "masked": lambda L: np.ma.masked_less(L, 0),
    "words": lambda L: np.array(["no", " Yes", ""])[L],
    "sets": lambda L: cells(L, set),
    "tuples in nested lists": lambda L: cells(L, tuple).to_numpy().tolist(),
    "arrays": lambda L: cells(L, np.array),
    "mappings": lambda L: cells(L, lambda own: {name: name in own for name in LABELS}),
    "untidy": lambda L: cells(L, lambda own: [*own, *(f" {name.upper()}" for name in own)]),
    "joined": lambda L: LabelSets(cells(L, ", ".join), sep=","),
    "wide": lambda L: wide(L).iloc[:, ::-1],
    "nullable": lambda L: wide(L).mask(wide(L) < 0).astype("boolean"),
    "by source": lambda L: {"a": L[:, 0], "b": wide(L)["bob"], "c": cells(L)["cy"]},
    "sparse": lambda L: [sp.csr_array(L[:, source]) for source in range(3)],
    "long answers": lambda L: LabelSets.from_long(answers_table(L), vote="vote"),
    "long labels": lambda L: LabelSets.from_long(labels_table(L)),
    "repeated lines": lambda L: LabelSets.from_long(pd.concat([labels_table(L)] * 2)),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_what_the_array_gives(data, form):
    L = FORMS[form](data.L)
    model = AMCLMultiLabelModel(LABELS).fit(L, data.Y)
    assert_allclose(model.predict_proba(L), data.expected, atol=1e-4)


GOLD = {
    "frame": lambda Y: pd.DataFrame(Y, columns=LABELS).iloc[::-1, ::-1],
    "other rows too": lambda Y: pd.DataFrame(Y[:30], [*range(20), *range(90, 100)], LABELS),
    "text": lambda Y: LabelSets(
        {"gold": [n if n is None else "|".join(n) for n in map(names, Y)]}, "|"
    ),
    "some rows": lambda Y: pd.DataFrame(Y[:20] == 1, columns=LABELS),
    "list of lists": lambda Y: [*map(names, Y)],
    "series": lambda Y: pd.Series([*map(names, Y)]),
    "single labels": lambda Y: [own[0] if own and len(own) == 1 else own for own in map(names, Y)],
    "mapping": lambda Y: {row: set(names(Y[row])) for row in range(20)},
    "long": lambda Y: LabelSets.from_long(
        pd.DataFrame({"item": range(20), "label": map(names, Y[:20])}).explode("label"), source=None
    ),
}


@pytest.mark.parametrize("form", GOLD)
def test_each_form_of_gold_does_too(data, form):
    L = cells(data.L)
    model = AMCLMultiLabelModel().fit(L, GOLD[form](data.Y))
    assert_allclose(model.predict_proba(L)[LABELS], data.expected, atol=1e-4)


def test_a_single_label_says_nothing_of_the_others(data):
    rule = np.full((60, 1, 4), -1)
    rule[::5, 0, 2] = 1
    L, frame = np.hstack([data.L, rule]), cells(data.L)
    frame["rule"] = np.where(rule[:, 0, 2] == 1, "law", None)
    assert_allclose(
        AMCLMultiLabelModel().fit(frame).predict_proba(frame),
        AMCLMultiLabelModel().fit(L).predict_proba(L),
        atol=1e-6,
    )


def test_a_file_must_say_whether_its_missing_cells_are_empty_sets(panel):
    L = panel(n_rows=60, n_labels=4, n_sources=3).L
    read_back = through_csv(cells(L, ",".join))
    with pytest.raises(ValueError, match="missing='empty'"):
        LabelSets(read_back, sep=",")
    unseen = np.where(L.any(axis=2, keepdims=True), L, -1)
    for missing, meant in (("empty", L), ("abstain", unseen)):
        sets, model = LabelSets(read_back, sep=",", missing=missing), AMCLMultiLabelModel(LABELS)
        assert_allclose(model.fit(sets).predict_proba(sets), model.fit(meant).predict_proba(meant))


def test_other_labels_are_dropped_on_request(data):
    L = cells(data.L, lambda own: [*own, "golf"])
    gold = [own if own is None else [*own, "polo"] for own in map(names, data.Y)]
    with pytest.raises(ValueError, match="unknown='drop'"):
        AMCLMultiLabelModel(LABELS).fit(L)
    model = AMCLMultiLabelModel(LABELS, unknown="drop").fit(L, gold)
    assert_allclose(model.predict_proba(L), data.expected, atol=1e-4)
    with pytest.raises(ValueError, match="sep="):
        model.predict(cells(data.L, "#".join))
    with pytest.raises(ValueError, match="needs labels="):
        AMCLMultiLabelModel(unknown="drop")


def test_results_come_in_the_form_of_the_input(data):
    frame, chosen = cells(data.L).set_axis(range(100, 160)), data.expected > 0.5
    model = AMCLMultiLabelModel(LABELS).fit(frame, data.Y)
    expected = pd.DataFrame(chosen, frame.index, LABELS).astype(np.int8)
    pd.testing.assert_frame_equal(model.predict(frame[SOURCES[::-1]]), expected)
    assert model.predict_sets(frame).to_dict() == dict(
        zip(frame.index, map(names, 1 * chosen), strict=False)
    )
    assert model.predict_sets(data.L) == [*map(names, 1 * chosen)]
    assert_array_equal(model.predict(FORMS["sparse"](data.L)).toarray(), chosen)
    assert_array_equal(model.predict(data.L, threshold=0.2), data.expected > 0.2)
    assert model.predict_proba(data.L[:0]).shape == model.predict_proba(frame[:0]).shape == (0, 4)
    some = LabelSets(frame)[10:20]
    pd.testing.assert_frame_equal(model.predict(some), expected.iloc[10:20])


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_polars_and_arrow_come_back(data, library):
    module = pytest.importorskip(library)
    make = module.DataFrame if library == "polars" else module.table
    L = make(cells(data.L).to_dict("list"))
    gold = make({"gold": [*map(names, data.Y)]})["gold"]
    model = AMCLMultiLabelModel().fit(L, gold)
    probs = model.predict_proba(L)
    assert type(probs) is type(L) is type(model.summary(L))
    assert_allclose(probs.to_pandas(), data.expected, atol=1e-6)
    lists = model.predict_sets(L)
    lists = lists.to_list() if library == "polars" else lists.to_pylist()
    assert lists == [*map(names, 1 * (data.expected > 0.5))]
    long = LabelSets.from_long(make(answers_table(data.L).to_dict("list")), vote="vote")
    assert_allclose(model.predict_proba(long).to_pandas()[LABELS], data.expected, atol=1e-6)


def test_a_new_worker_counts_as_an_average_one(data):
    model = AMCLMultiLabelModel().fit(FORMS["long labels"](data.L), GOLD["frame"](data.Y))

    def probs(workers):
        table = pd.DataFrame({"item": 0, "source": workers, "label": "law"})
        return model.predict_proba(LabelSets.from_long(table))["law"][0]

    known = [probs([name]) for name in SOURCES]
    assert min(known) < probs(["dee"]) < max(known) < probs(["dee", "eve", "flo"])


def test_numbers_name_labels_too():
    L = {"a": [{10, 2}, {7}, set()], "b": [[2.0, 10], [7], None]}
    model = AMCLMultiLabelModel().fit(L)
    assert model.labels_ == [2, 7, 10]
    assert model.predict_sets(L) == [[2, 10], [7], []]
    model = AMCLMultiLabelModel().fit({"a": [[0], [1], []], "b": [[0], [1], []]})
    assert model.predict_sets({"a": [[1], [0]], "b": [[1], [0]]}) == [[1], [0]]


def conflict():
    return pd.DataFrame({"item": 1, "source": "ann", "label": "art", "vote": [0, 1]})


@pytest.mark.parametrize(
    ("L", "Y", "message"),
    [
        (np.full((2, 2, 2), 0.7), None, r"row 0, source 0, label 0 has the value 0\.7"),
        (np.zeros((2, 3), int), None, r"\(rows, sources, labels\)"),
        (np.zeros((0, 2, 2)), None, "empty"),
        (np.zeros((2, 0, 2)), None, "empty"),
        (np.zeros((2, 2, 0)), None, "label"),
        ("text", None, r"\(rows, sources, labels\)"),
        (np.zeros((2, 2, 3)), np.zeros((2, 2)), "2 labels on its last axis"),
        (np.zeros((2, 2, 3)), np.zeros((3, 3)), "3 rows"),
        (np.zeros((2, 2, 3)), np.full((2, 3), 2), "Y_train at row 0, label 0 has the value 2"),
        ({"a": [{"x"}, {"y"}]}, np.eye(2), "order was never given"),
        ({"a": [{"x"}], "b": [{"x"}, {"y"}]}, None, "2 rows"),
        ({"a": ["x, y", "x"]}, None, "sep=','"),
        ({"a": ["x#y", "x"]}, None, "sep="),
        ({"a": [["x"], "N/A"]}, None, "'N/A', which names no known label"),
        ({"a": ["['x', 'y']", "['x']"]}, None, "literal_eval"),
        ({"a": [["x"], ["N/A"]]}, None, "looks like no answer"),
        ({"a": [["x"], ["y"], ["x/y"]]}, None, "sep='/'"),
        (LabelSets({"a": ["x;y", "x"]}, sep=","), None, "sep=';'"),
        (LabelSets({"a": ["['x', 'y']", "['x']"]}, sep=","), None, "printed list"),
        ({"a": [[1, 0, 0], [0, 1, 0]], "b": [{"x"}, {"y"}]}, None, "row of 1 and 0"),
        (pd.DataFrame({"a": [[1, 0, 0], [0, 1, 0]]}), None, "row of 1 and 0"),
        ({"a": [[["x"]], ["y"]]}, None, "a word or a number"),
        ({"a": [{"x": 0.4}]}, None, "0.4"),
        ({"a": [set(), None]}, None, "No source names any label"),
        (conflict(), None, "from_long"),
        (labels_table(np.ones((3, 3, 4), int)), None, "from_long"),
    ],
)
def test_bad_input_is_refused_with_its_cause(L, Y, message):
    with pytest.raises(ValueError, match=message):
        AMCLMultiLabelModel().fit(L, Y)


def test_bad_long_tables_are_refused():
    with pytest.raises(ValueError, match="'art' of the item 1 by 'ann' has two different"):
        LabelSets.from_long(conflict(), vote="vote")
    with pytest.raises(ValueError, match="vote='vote'"):
        LabelSets.from_long(conflict())
    with pytest.raises(ValueError, match="no label"):
        LabelSets.from_long(conflict().assign(label=None), vote="vote")
    shuffled = LabelSets.from_long(conflict().assign(item=[2, 1]), vote="vote")
    with pytest.raises(ValueError, match="not in order"):
        AMCLMultiLabelModel(["art"]).fit(shuffled, [[1], [0]])


def test_input_that_does_not_match_the_fit_is_refused(data):
    frame = cells(data.L)
    model = AMCLMultiLabelModel().fit(frame)
    with pytest.raises(ValueError, match="lacks the columns 'cy'"):
        model.predict(frame[SOURCES[:2]])
    with pytest.raises(ValueError, match="labels 'golf'"):
        model.predict(frame.assign(cy=[{"golf"}] * 60))
    with pytest.raises(ValueError, match="threshold"):
        model.predict(frame, threshold=2)


def test_too_many_labels_are_refused_before_anything_is_built():
    with pytest.raises(ValueError, match="labels, past the limit"):
        AMCLMultiLabelModel().fit([sp.csr_array((5, 100_000))])
