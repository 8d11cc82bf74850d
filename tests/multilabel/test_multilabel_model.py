"""The multi-label model's summary, files and settings."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import f1_score, precision_score, recall_score
from sklearn.model_selection import cross_val_score

from snorkel_amcl import AMCLLabelModel, AMCLMultiLabelModel, NotFittedError

SAVED = Path(__file__).parents[1] / "saved_models" / "v2"


def test_the_summary_finds_each_sources_precision_and_recall(panel):
    data = panel()
    rule = np.full((500, 2, 8), -1)
    rule[:250, 0, 0] = np.where(data.Y[:250, 0], 1, -1)
    L = np.hstack([data.L, rule])
    model = AMCLMultiLabelModel().fit(L)
    for Y, tolerance in ((None, 0.08), (data.Y, 0.01)):
        table = model.summary(L, Y)
        for name, score in (("precision", precision_score), ("recall", recall_score)):
            true = [score(data.Y, data.L[:, source], average="micro") for source in range(5)]
            assert_allclose(table[name][:5], true, atol=tolerance)
            assert (table[f"{name}_lower"][:5] < true).all()
            assert (table[f"{name}_upper"][:5] > true).all()
    assert table["recall"][5] == pytest.approx(data.Y[:250, 0].sum() / data.Y[:, 0].sum(), abs=0.01)
    assert table["coverage"].tolist() == [1] * 5 + [data.Y[:250, 0].sum() / 500, 0]
    assert table["labels"].tolist() == [8] * 5 + [1, 0]
    assert table["flag"].tolist() == [""] * 6 + ["dead"]


@pytest.mark.parametrize("n_labeled", [0, 30])
def test_a_saved_model_gives_the_same_results(panel, tmp_path, n_labeled):
    data = panel(n_rows=100, linked=0.5, shared=0.3)
    gold = np.where(np.arange(100)[:, None] < n_labeled, data.Y, -1)
    model = AMCLMultiLabelModel(list("abcdefgh")).fit(data.L, gold)
    model.save(tmp_path / "model")
    for loaded in (
        AMCLMultiLabelModel().load(tmp_path / "model"),
        pickle.loads(pickle.dumps(model)),
    ):
        assert_array_equal(loaded.predict_proba(data.L), model.predict_proba(data.L))
        assert (loaded.get_params(), repr(loaded)) == (model.get_params(), repr(model))
    with pytest.raises(ValueError, match="AMCLMultiLabelModel"):
        AMCLLabelModel().load(tmp_path / "model")


def test_a_file_of_format_2_opens_with_the_same_results():
    model = AMCLMultiLabelModel().load(SAVED / "multilabel.amcl")
    L = {"ann": [{"art"}, set()], "bob": [{"art", "law"}, None], "rule": [None, "tax"]}
    assert_allclose(model.predict_proba(L), np.loadtxt(SAVED / "multilabel.txt"), atol=1e-9)


def test_a_failed_fit_or_load_changes_nothing(panel, tmp_path):
    L = panel(n_rows=50).L
    with pytest.raises(NotFittedError):
        AMCLMultiLabelModel().predict(L)
    model = AMCLMultiLabelModel().fit(L)
    before = model.predict_proba(L)
    (tmp_path / "cut").write_bytes((SAVED / "multilabel.amcl").read_bytes()[:-40])
    with pytest.raises(ValueError, match="damaged"):
        model.load(tmp_path / "cut")
    with pytest.raises(ValueError, match="value 5"):
        model.fit(L + 5 * (L == 0))
    assert_array_equal(model.predict_proba(L), before)


def test_it_works_with_scikit_learn(panel):
    data = panel(n_rows=150)
    model = clone(AMCLMultiLabelModel().set_params(labels=list("abcdefgh")))
    assert model.get_params() == {"labels": list("abcdefgh"), "unknown": "error", "verbose": True}
    with pytest.raises(ValueError, match="repeats"):
        model.set_params(labels=["a", "a"])
    assert cross_val_score(model, data.L, data.Y, cv=2).min() > 0.7
    assert cross_val_score(model, data.L, data.Y, cv=2, scoring="f1_micro").min() > 0.7
    expected = f1_score(data.Y, model.fit(data.L).predict(data.L), average="micro")
    assert model.score(data.L, data.Y) == pytest.approx(expected)
