"""Verdicts on pairs of answers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from snorkel_amcl import AMCLLabelModel, Sources
from tests.synthetic import fitted

MIRROR = np.array([1, 0, 2, -1])
LEANS = np.array([0.0, 0.8, -0.8, 0.3, 1.5])


def judged(seed, ties=False, n_rows=600):
    """Each judge's verdicts in both orders, and the gold. The first answer is better more often."""
    rng = np.random.default_rng(seed)
    lead = rng.normal(0.4, 1.5, n_rows)

    def verdict(seen):
        return np.where(ties & (np.abs(seen) < 0.4), 2, seen < 0)

    both = [sign * lead[:, None] + LEANS + rng.normal(size=(n_rows, 5)) for sign in (1, -1)]
    shown, swapped = (np.where(rng.random(s.shape) < 0.05, -1, verdict(s)) for s in both)
    return shown, swapped, verdict(lead)


@pytest.mark.parametrize("n_labels", [0, 60])
@pytest.mark.parametrize("orders", [1, 2])
@pytest.mark.parametrize("ties", [False, True])
def test_calling_the_other_answer_first_changes_nothing(ties, orders, n_labels, tmp_path):
    shown, swapped, gold = judged(0, ties)
    known = np.where(np.arange(len(gold)) < n_labels, gold, -1)
    L = Sources.from_pairs(shown, swapped if orders == 2 else np.full_like(shown, -1))
    fitted(L, Y_train=known, picked="random").save(tmp_path / "model")
    model = AMCLLabelModel().load(tmp_path / "model")
    assert model.cardinality == 2 + ties

    shown, swapped, gold = judged(1, ties)
    swapped = swapped if orders == 2 else np.full_like(shown, -1)
    labels, probs = model.predict(Sources.from_pairs(shown, swapped), return_probs=True)
    renamed = model.predict(Sources.from_pairs(swapped, shown), return_probs=True)
    assert (MIRROR[renamed[0]] == labels).all()
    assert_allclose(renamed[1][:, MIRROR[: 2 + ties]], probs, atol=1e-12)
    best_judge = (shown == gold[:, None]).mean(axis=0).max()
    assert (labels == gold).mean() > best_judge


def test_labels_correct_the_bias_in_one_order():
    rng = np.random.default_rng(0)
    lead = rng.normal(0, 1.5, 2000)
    verdicts, gold = 1 * (lead[:, None] + 2 + rng.normal(size=(2000, 5)) < 0), 1 * (lead < 0)
    L = Sources.from_pairs(verdicts)
    model = fitted(L, Y_train=np.where(np.arange(2000) < 200, gold, -1), picked="random")
    majority = verdicts.sum(axis=1) > 2
    assert (model.predict(L) == gold).mean() > (majority == gold).mean() + 0.1
    with pytest.raises(ValueError, match="fitted on one order"):
        model.predict(Sources.from_pairs(verdicts, verdicts))


def test_the_summary_shows_each_judges_bias():
    shown, swapped, _ = judged(0, ties=True)
    L = Sources.from_pairs(*(pd.DataFrame(t, columns=list("abcde")) for t in (shown, swapped)))
    bias, verdicts = fitted(L).summary(L)["position_bias"], np.r_[shown, swapped]
    first, second = (verdicts == 0).sum(axis=0), (verdicts == 1).sum(axis=0)
    assert_allclose(bias[list("abcde")], first / (first + second) - 0.5)
    assert bias.argsort().tolist() == LEANS.argsort().tolist()


def test_rows_and_judges_are_matched_by_name():
    shown, swapped, _ = judged(0)
    swapped[:, 0] = -1
    frames = [pd.DataFrame(t, columns=list("abcde")) for t in (shown, swapped)]
    found = Sources.from_pairs(frames[0], frames[1].iloc[::-1, :0:-1]).to_frame()
    assert_allclose(found, Sources.from_pairs(shown, swapped).to_frame())


def test_verdicts_in_words_and_probabilities():
    classes = ["A", "B", "tie"]
    shown = {"plain": ["[[A]]", "[[tie]]"], "sure": [("A", 0.8), ("B", 1.0)]}
    swapped = {"plain": ["[[B]]", "[[A]]"], "sure": [("B", 0.6), None]}
    L = Sources.from_pairs(*(Sources.from_text(texts, classes) for texts in (shown, swapped)))
    assert_allclose(L.to_frame(), [[1, 0, 0, 0.7, 0.15, 0.15], [0, 0.5, 0.5, 0, 1, 0]])
    assert fitted(L).predict(L).tolist() == ["A", "B"]
    with pytest.raises(ValueError, match="same order"):
        fitted(L, settings={"classes": ["tie", "A", "B"]})


def test_ties_in_only_the_verdicts_or_only_the_labels():
    shown, swapped, gold = judged(0, ties=True)
    two = fitted(Sources.from_pairs(shown, swapped), 2)
    assert_allclose(two.predict_proba(Sources.from_pairs([[2] * 5])), 0.5)
    forced = Sources.from_pairs(np.where(shown == 2, 0, shown))
    assert fitted(forced, Y_train=gold, picked="random").cardinality == 3


@pytest.mark.parametrize(
    "verdicts, swapped, text",
    [
        ([[0, 3]], None, "row 0, column 1 has the value 3"),
        ([[0, 1]], [["A", "B"]], "swapped at row 0.*from_text"),
        ([[0, 1]], [[0]], "swapped has 1 judges"),
        ([[0, 1]], [[0, 1], [1, 1]], "swapped has 2 rows"),
        (None, None, "must be a table"),
    ],
)
def test_bad_verdicts_are_located(verdicts, swapped, text):
    with pytest.raises(ValueError, match=text):
        Sources.from_pairs(verdicts, swapped)
