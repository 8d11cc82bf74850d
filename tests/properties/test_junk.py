"""Any input either works or gives an error that we raised on purpose."""

import traceback
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import snorkel_amcl
from snorkel_amcl import (
    AMCLLabelModel,
    AMCLMultiLabelModel,
    AMCLTagger,
    Sources,
    Spans,
    agreement,
)
from tests.properties.strategies import seeded
from tests.synthetic import fitted

PACKAGE = Path(snorkel_amcl.__file__).parent
CELLS = st.sampled_from(
    [0, 1, -1, 2, -7, 0.5, np.nan, np.inf, 10**30, 1j, True, None, pd.NA, "a", " ", b"b"]
)
CELLS |= st.sampled_from([{0}, (1,), pd.Timestamp(0), {"a": 1}])
TABLES = st.lists(st.lists(CELLS, min_size=2, max_size=2), min_size=2, max_size=2)
NUMBERS = arrays(
    st.sampled_from([float, np.int8, np.uint64, bool]),
    array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=2),
)
JUNK = st.one_of(CELLS, st.lists(CELLS, max_size=3), TABLES, TABLES.map(pd.DataFrame), NUMBERS)
JUNK |= st.lists(CELLS, max_size=2).map(lambda cells: pd.Series(cells, dtype=object))
JUNK |= st.dictionaries(st.sampled_from([0, "a"]), JUNK, max_size=2)
GOOD = [[0, 1], [1, 1]]
SETS = {"a": [{"x"}, set()], "b": [{"x", "y"}, None]}
TAGS = [["B-X", "O"], ["I-X", "B-X"]]
CALLS = {
    "L_train": lambda junk: fitted(junk),
    "L": lambda junk: fitted(GOOD).predict(junk),
    "L_dev": lambda junk: fitted(GOOD, L_dev=junk, Y_dev=[0, 1]),
    "Y": lambda junk: fitted(GOOD).score(GOOD, junk),
    "classes": lambda junk: AMCLLabelModel(classes=junk).fit(GOOD),
    "intervals": lambda junk: AMCLLabelModel(intervals=junk).fit(GOOD),
    "signatures": lambda junk: fitted(Sources(attributes=GOOD, signatures=junk)),
    **{
        name: lambda junk, name=name: fitted(GOOD, **{name: junk})
        for name in ("Y_dev", "Y_train", "class_balance", "sample_weight")
    },
    **{
        name: lambda junk, name=name: fitted(Sources(**{name: junk}))
        for name in ("soft", "attributes", "excluded", "sets")
    },
    "features": lambda junk: fitted(Sources(GOOD, features=junk)),
    "abstain": lambda junk: fitted(Sources(GOOD, abstain=junk)),
    "ratings": lambda junk: fitted(junk, settings={"ordinal": True}),
    "answers": lambda junk: fitted(Sources.from_text(junk, ["a", "b"])),
    "aliases": lambda junk: Sources.from_text([["a"]], ["a", "b"], aliases=junk),
    "long table": lambda junk: Sources.from_long(junk),
    "known labels": lambda junk: fitted(GOOD).predict(GOOD, Y=junk),
    "training_set": lambda junk: fitted(GOOD).training_set(junk, GOOD),
    "agreement": agreement,
    "costs": lambda junk: fitted(GOOD).ablate(GOOD, costs=junk),
    "sample": lambda junk: fitted(GOOD).class_shares(GOOD, GOOD, junk),
    "triage label": lambda junk: fitted(GOOD).triage(GOOD, GOOD, [0, 1], label=junk),
    "label sets": lambda junk: AMCLMultiLabelModel().fit(junk),
    "gold sets": lambda junk: AMCLMultiLabelModel().fit(SETS, junk),
    "labels": lambda junk: AMCLMultiLabelModel(junk).fit(SETS),
    "tagged": lambda junk: AMCLTagger().fit(junk),
    "gold tags": lambda junk: AMCLTagger().fit(TAGS, junk),
    "tags": lambda junk: AMCLTagger(junk).fit(TAGS),
    "lengths": lambda junk: AMCLTagger().fit(TAGS, lengths=junk),
    "tokens": lambda junk: AMCLTagger().fit(TAGS, tokens=junk),
    "spans": lambda junk: AMCLTagger().fit(Spans({"a": junk}, texts=["a b", "c"])),
}


@pytest.mark.filterwarnings("ignore::snorkel_amcl.WidenedIntervalsWarning")
@seeded(80)
@given(junk=JUNK)
@example(junk={"a": [0, 1], "b": 0})  # Columns of different lengths.
def test_any_invalid_input_gives_one_of_our_errors(junk):
    for argument, call in CALLS.items():
        try:
            call(junk)
        except ValueError as error:
            origin = traceback.extract_tb(error.__traceback__)[-1]
            assert Path(origin.filename).is_relative_to(PACKAGE), argument
            assert origin.line.startswith("raise "), argument
