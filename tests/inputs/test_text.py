"""Language models' answers."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from snorkel_amcl import Sources
from tests.synthetic import fitted, make_votes

MOODS = ["negative", "neutral", "positive"]
SPAM = ["not spam", "spam"]
STARS = [1, 2, 3, 4, 5]

# The classes, the class that is meant (None for no vote), and answers that mean it.
ANSWERS = [
    (MOODS, "positive", ["Positive.", "**positive**", '"Positive"', " POSITIVE\n", "`positive`"]),
    (MOODS, "positive", ["_Positive_", "“positive”", "positive!", "(positive)", "- Positive"]),
    (MOODS, "positive", ["The sentiment is positive.", "Positive, very positive", "1. Positive"]),
    (MOODS, "positive", ["Positive. The writer can't stop praising it.", "No, it's positive."]),
    (MOODS, "positive", ['["positive"]', "Positive (confidence: 0.9)", "Label:\npositive"]),
    (MOODS, "negative", ["It starts positive, but sours.\n**Answer:** Negative"]),
    (MOODS, "negative", ["Label: positive? Wait.\nFinal answer: negative"]),
    (MOODS, "negative", ['```json\n{"reason": "not positive",\n "label": "negative"}\n```']),
    (MOODS, "negative", ['{"label": "negative", "why": "no positive word", "score": 0.8}']),
    (MOODS, "negative", ["{'predicted_label': 'negative', 'why': 'not neutral'}"]),
    (MOODS, "neutral", ["<think>Positive or negative?</think>Neutral", '{"mood": "neutral"}']),
    (MOODS, "neutral", ["Not positive. <answer>neutral</answer>", r"Positive? \boxed{neutral}"]),
    (MOODS, "neutral", ["**Neutral**\n\nExplanation: it is neither positive nor negative."]),
    (MOODS, None, ["positive or negative", "Positive/Neutral", '["positive", "negative"]']),
    (MOODS, None, ["Not positive", "It isn’t negative.", "non-negative", "Positive?"]),
    (MOODS, None, ["I don't think that this is positive.", "far from positive", "positively"]),
    (MOODS, None, ["I'm sorry, I can't help with that. Stay positive!", "N/A", "2", "..."]),
    (MOODS, None, ['Answer: "positive" or "neutral"', '{"label": null, "why": "positive"}']),
    (MOODS, None, ["<think>It seems positive", "The sentiment is positive. Or negative."]),
    (MOODS, None, ["Positive, not negative", "The answer is not positive"]),
    (SPAM, "not spam", ["Not spam.", "NOT_SPAM", "not-spam", "This is **not** spam"]),
    (SPAM, "spam", ["Spam.", "This is spam", '{"is_spam": true}']),
    (SPAM, None, ["spam or not spam", "not a spam message", '{"spam": false}', "spammy"]),
    (SPAM, None, ["spam-free", "anti-spam", "I doubt it is spam"]),
    (["positive", "very positive"], "very positive", ["Very positive.", "very  positive"]),
    (["safe", "unsafe"], "unsafe", ["Unsafe.", "unsafe\nS1"]),
    (["no", "yes"], "yes", ["Yes.", "Yes, there is no doubt.", "yes it is"]),
    (["no", "yes"], "no", ["No.", "No, it is not.", "No it isn't", "No - it is fine"]),
    (["no", "yes"], None, ["There is no way to tell", "Yes and no", "no or yes", "Not sure"]),
    (["A", "B", "C"], "B", ["B", "(b)", "B) a dog", "B is a better answer", "[[B]]"]),
    (["A", "B", "C"], None, ["A or B", "a tie", "Both A and C"]),
    (["C", "C++", "C#"], "C++", ["c++.", "It is C++"]),
    (STARS, 4, ["4", 4, 4.0, "4.0", "4.", "4/5", "4 out of 5", "4 stars", "Rating: 4"]),
    (STARS, 4, ["On a scale of 1 to 5, I give it a 4.", '{"rating": 4, "confidence": 1}']),
    (STARS, 4, ["It has 2 flaws.\nScore (1-5): 4", "**4**"]),
    (STARS, None, ["4.5", "3-4", "3 or 4", "14", "0", "-4", "4/10", "It has 2 flaws"]),
    (STARS, None, ["1 out of 4", "As a language model I must give 3"]),
    (STARS, 4, ["Rating: 4 (out of 5)", "4, as the writer says sorry"]),
    ([-1, 0, 1], -1, ["-1", "Score: \N{MINUS SIGN}1", -1]),
    ([-1, 0, 1], 1, ["+1", "1."]),
    ([False, True], True, ["True.", "true", True, '{"answer": true}']),
    (["正面", "负面"], "负面", ["负面。", "答案：负面"]),
]


@pytest.mark.parametrize(
    "classes, meant, answer", [(*case[:2], answer) for case in ANSWERS for answer in case[2]]
)
def test_what_an_answer_means(classes, meant, answer):
    sources = Sources.from_text([[answer]], classes)
    assert sources.to_numpy().item() == (-1 if meant is None else classes.index(meant))
    assert sources.unparsed == ({answer: 1} if meant is None else {})


def test_aliases_and_what_is_left():
    answers = {"a": ["Pos.", "meh", "meh", None], "b": ["SKIP", "huh", "meh", "not good"]}
    aliases = {"pos": "positive", "not good": "Negative", "skip": None}
    sources = Sources.from_text(answers, MOODS, aliases=aliases)
    assert sources.to_numpy().T.tolist() == [[2, -1, -1, -1], [-1, -1, -1, 0]]
    assert sources.unparsed == Counter(meh=3, huh=1) and "unparsed answers: 4" in repr(sources)
    with pytest.raises(ValueError, match=r"4 answers .* 'meh' \(3\), 'huh' \(1\)"):
        Sources.from_text(answers, MOODS, aliases=aliases, unknown="error")
    with pytest.raises(ValueError, match="alias 'pos' has the value 'good'"):
        Sources.from_text(answers, MOODS, aliases={"pos": "good"})


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, dict, "long"])
def test_messy_answers_give_the_clean_result(form):
    votes = make_votes(200, 4, 3)[0]
    votes[:, 0] = np.maximum(votes[:, 0], 0)
    texts = np.array(["**Negative**", "Answer: neutral", "Positive.", "I can't say."])[votes]
    columns = dict(zip("abcd", texts.T.tolist(), strict=True))
    if form == "long":
        lines = pd.DataFrame(columns).rename_axis("item").melt(ignore_index=False)
        answers = Sources.from_long(lines, "item", "variable", "value")
    else:
        answers = form(columns)
    sources = Sources.from_text(answers, MOODS)
    model = fitted(sources)
    assert model.classes_.tolist() == MOODS
    assert sources.unparsed == {"I can't say.": (votes < 0).sum()}
    assert_allclose(model.predict_proba(sources), fitted(votes, 3).predict_proba(votes), atol=1e-8)


TOP = {" Pos": 0.5, "positive": 0.1, "Neg": 0.2, "Ne": 0.05, "The": 0.1}
LOGS = {token: np.log(share) for token, share in TOP.items()}


@pytest.mark.parametrize(
    "cell, expected",
    [
        (TOP, [0.25, 0, 0.75]),
        (LOGS, [0.25, 0, 0.75]),
        (list(LOGS.items()), [0.25, 0, 0.75]),
        ([{"token": t, "logprob": p, "bytes": []} for t, p in LOGS.items()], [0.25, 0, 0.75]),
        ([SimpleNamespace(token=t, logprob=p) for t, p in LOGS.items()], [0.25, 0, 0.75]),
        ([{"label": "NEUTRAL", "score": 0.6}, {"label": "POSITIVE", "score": 0.4}], [0, 0.6, 0.4]),
        ({"positive": 0.0, "negative": -np.inf}, [0, 0, 1]),
        ({"Sorry": -0.1, "positive": -5.0}, [0, 0, 0]),
        (("Positive.", 0.8), [0.1, 0.1, 0.8]),
        (("positive", "80%"), [0.1, 0.1, 0.8]),
        (["positive", "0.8"], [0.1, 0.1, 0.8]),
        (("positive", None), [0, 0, 1]),
        (("positive", 0.1), [1 / 3] * 3),
        (("huh", 0.9), [0, 0, 0]),
        ({"label": "neutral", "confidence": 0.6, "why": "not positive"}, [0.2, 0.6, 0.2]),
        ({"label": "neutral", "score": 0.6}, [0.2, 0.6, 0.2]),
        ({"label": "neutral"}, [0, 1, 0]),
        (["Positive.", "positive", "**Negative**", "huh", "positive", None], [0.25, 0, 0.75]),
        (("positive", "neutral"), [0, 0.5, 0.5]),
        ([], [0, 0, 0]),
        ({}, [0, 0, 0]),
    ],
)
def test_soft_answers(cell, expected):
    sources = Sources.from_text({"judge": [cell, "neutral", None], "plain": ["pos"] * 3}, MOODS)
    found = sources.to_frame()[[f"judge: {mood}" for mood in MOODS]]
    assert_allclose(found, [expected, [0, 1, 0], [0, 0, 0]])


@pytest.mark.parametrize(
    "cell, expected",
    [
        ([4, 1], [0.5, 0, 0, 0.5, 0]),
        (["4", "1"], [0.5, 0, 0, 0.5, 0]),
        ((4, 0.6), [0.1, 0.1, 0.1, 0.6, 0.1]),
        ([4.0, 0.6], [0.1, 0.1, 0.1, 0.6, 0.1]),
        ((4, 1.0), [0, 0, 0, 1, 0]),
        ({"4": np.log(0.6), "5": np.log(0.2), "45": -3}, [0, 0, 0, 0.75, 0.25]),
        ({"rating": 4}, [0, 0, 0, 1, 0]),
    ],
)
def test_soft_ratings(cell, expected):
    assert_allclose(Sources.from_text([[cell]], STARS).to_frame(), [expected])


@pytest.mark.parametrize(
    "cell, text", [(("positive", 85), "confidence 85"), ({"pos": 3.2, "neg": -1}, "log_softmax")]
)
def test_numbers_on_an_unknown_scale_are_refused(cell, text):
    with pytest.raises(ValueError, match=f"row 1, column 'judge' has.*{text}"):
        Sources.from_text({"judge": [None, cell]}, MOODS)


def test_lists_in_polars_and_in_arrow():
    table = pl.DataFrame({"judge": [["Positive.", "neutral"], None], "other": ["neutral", None]})
    for answers in (table, table.to_arrow(), table.to_pandas(use_pyarrow_extension_array=True)):
        frame = Sources.from_text(answers, MOODS).to_frame()
        assert np.asarray(frame["judge: positive"]).tolist() == [0.5, 0]
