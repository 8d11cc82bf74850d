"""Language models' answers in text and in records."""

import json
import re
from collections import Counter
from enum import Enum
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

# The classes, the class that is meant (None if the answer is unread), and such answers.
ANSWERS = [
    (MOODS, "positive", ["Positive.", "**positive**", '"Positive"', " POSITIVE\n", "`positive`"]),
    (MOODS, "positive", ["_Positive_", "“positive”", "positive!", "(positive)", "## Positive"]),
    (MOODS, "positive", ['["positive"]', "Label:\npositive", "Label: positive\nScore: 0.9"]),
    (MOODS, "positive", ["Answer: positive. It praises the film.", "- **Verdict**: Positive"]),
    (MOODS, "positive", ["Answer:\xa0positive\r\n", b"positive", "Label = positive\r\nWhy: joy"]),
    (MOODS, "negative", ["It starts positive, but sours.\n**Answer:** Negative"]),
    (MOODS, "negative", ["Label: positive\nWait, so my final answer: negative"]),
    (MOODS, "negative", ["[[positive]] or [[neutral]]? No.\nVerdict: negative"]),
    (MOODS, "negative", ['```json\n{"reason": "not positive",\n "label": "negative"}\n```']),
    (MOODS, "negative", ['{"label": "negative", "why": "Answer: [[positive]]", "score": 0.8}']),
    (MOODS, "negative", ['{"label": "negative", "parts": [{"label": "positive"}]}']),
    (MOODS, "negative", ['Like {"label": "positive"}? Mine is {"label": "negative"}']),
    (MOODS, "negative", ["{'predicted_label': 'negative', 'why': 'not neutral'}"]),
    (MOODS, "negative", ['{"label": "negative", "why": "cut o', "Answer: [[negative]]"]),
    (MOODS, "negative", ["{'label': 'negative', 'others': [{'label': 'positive'}]}"]),
    (MOODS, "negative", ["{'label': 'negative', 'why': 'Sad. Label: positive. No'}"]),
    (MOODS, "negative", ['{"label": "negative", "others": [{"label": "positive"}, {"lab']),
    (MOODS, "negative", ['{"why": "a "good" try", "label": "negative",}']),
    (MOODS, "negative", ["[THINK]Answer: positive[/THINK]negative"]),
    (MOODS, "negative", ["Answer: positive<|end|><|channel|>final<|message|>negative"]),
    (MOODS, None, ["[{'label': 'negative', 'score': 0.5}, {'label': 'positive', 'score': 0.4}]"]),
    (MOODS, None, ["{'label': 'positive', 'confidence': '2%'}", "Answer: positive\nNo.\nnegative"]),
    (STARS, None, ["Rating:\n1. It is long.\n2. It is right."]),
    (
        MOODS,
        "neutral",
        ["<think>Positive or negative?</think>Neutral", "[[positive]]</think>neutral"],
    ),
    (MOODS, "neutral", ["Answer: positive</think>\nNo.</think>\n\nAnswer: neutral"]),
    (MOODS, "neutral", ["<answer>neutral</answer><reasoning>Answer: positive</reasoning>"]),
    (MOODS, "neutral", [r"Positive? \boxed{neutral}", r"$\boxed{\text{Neutral}}$"]),
    (MOODS, "neutral", ["**Neutral**\n\nExplanation: it is neither positive nor negative."]),
    (MOODS, None, ["positive or negative", "Positive/Neutral", '["positive", "negative"]']),
    (MOODS, None, ["The review is positive.", "Positive?", "positively", "N/A", "2", "..."]),
    (MOODS, None, ['Answer: "positive" or "neutral"', '{"label": null, "why": "positive"}']),
    (MOODS, None, ["<think>Answer: positive", "Answer: positive</think>", "Answer:"]),
    (MOODS, None, ["Answer: positive\nFinal answer: none of them", "Wrong answer: positive"]),
    (MOODS, None, ["Answer: positive\nRevised answer: negative"]),
    (
        MOODS,
        None,
        [
            '{"answer": "positive", "verdict": "negative"}',
            '{"label": "positive", "answer": 0}',
            '{"mood": "neutral"}',
        ],
    ),
    (
        MOODS,
        None,
        ["~~positive~~", "[ ] positive", "!positive", '{"label": "positive", "score": 0}'],
    ),
    (SPAM, "not spam", ["Not spam.", "NOT_SPAM", "not-spam"]),
    (["positive", "very positive"], "very positive", ["Very positive.", "very  positive"]),
    (["A", "B", "C"], "B", ["B", "(b)", "B)", "Verdict: A is worse than B. [[B]]"]),
    (["C", "C++", "C#"], "C#", ["c#.", "Answer: C#"]),
    (["us", "US"], "US", ["US", "Answer: US"]),
    (STARS, 4, ["4", 4, 4.0, "4.0", "4.", "4/5", "Rating: 4 / 5", "Rating: [[4]]", "**4**"]),
    (STARS, 4, ['{"rating": 4, "confidence": 1}', "Two flaws, so-so. My rating: 4"]),
    (STARS, None, ["4.5", "3-4", "3 or 4", "14", "0", "-4", "4/10", "It has 2 flaws", "true"]),
    ([-1, 0, 1], -1, ["-1", "Score: \N{MINUS SIGN}1", -1]),
    ([-1, 0, 1], 1, ["+1", "1."]),
    ([0.1 * step for step in range(11)], 0.1 * 3, ["0.3", "Score: .30", 0.3]),
    ([False, True], True, ["True.", "true", True, '{"answer": true}', 1]),
    (["正面", "负面"], "负面", ["负面。", "「负面」", '{"label": "\\u8d1f\\u9762"}']),
]


def votes_of(answers, classes, **options):
    sources = Sources.from_text({"judge": answers}, classes, **options)
    return [None if vote < 0 else classes[vote] for vote in sources.to_numpy().ravel()]


@pytest.mark.parametrize(
    "classes, meant, answer", [(*case[:2], answer) for case in ANSWERS for answer in case[2]]
)
def test_what_an_answer_means(classes, meant, answer):
    sources = Sources.from_text([[answer]], classes)
    assert sources.to_numpy().item() == (-1 if meant is None else classes.index(meant))
    assert sources.unparsed == ({answer: 1} if meant is None else {})


DENIALS = [
    *("not {}", "Nothing here suggests {}", "{} - no", "{} (No)", "{}: false", "{}? No", "non-{}"),
    *("{}-free", "kein {}", "不是{}", "pas de {}", "I doubt that it is {}", "{} probability: 0.02"),
    *(
        "anything but {}",
        "{}, no",
        "¬{}",
        "~{}",
        "-{}",
        "{} ❌",
        "{}\u2009=\u20090",
        "No, {} is wrong",
    ),
]
MARKS = [
    "{}",
    "Answer: {}",
    "[[{}]]",
    "<verdict>{}</verdict>",
    '{{"label": "{}"}}',
    "\\boxed{{{}}}",
]


@pytest.mark.parametrize("seed", range(5))
def test_an_answer_that_denies_a_class_never_votes_for_it(seed):
    rng = np.random.default_rng(seed)
    other, name = rng.choice(["spam", "toxic", "A", "very good", "垃圾", "safe"], 2, False).tolist()

    def denial():
        text = rng.choice(DENIALS).format(rng.choice([name, name.upper(), f"**{name}**"]))
        before = rng.choice(["", f"Answer: {name}</think>", f"It may be {name}.\n"])
        return before + rng.choice(MARKS).format(text) + rng.choice(["", ".", "\n"])

    records = [
        {field.format(name): value, **rest}
        for field in ("{}", "is_{}", "{}_score")
        for value in (False, 0, 0.0, 0.02, 0.4, -1, "no", None)
        for rest in ({}, {"confidence": 0.9}, {"reason": name}, {"links": 0}, {"urgent": -1})
    ]
    cells = [denial() for _ in range(300)] + records + [json.dumps(record) for record in records]
    cells += [[record, record] for record in records] + [(name, False), (name, 0), (name, 0.02)]
    sources = Sources.from_text({"j": [*cells, (name, 1.0)]}, [other, name], unknown="abstain")
    shares = sources.to_frame()[f"j: {name}"]
    assert [cell for cell, share in zip(cells, shares, strict=False) if share > 0.5] == []
    assert shares.iloc[-1] == 1


class Mood(Enum):
    GOOD = "positive"


@pytest.mark.parametrize(
    "options, answer",
    [
        ({"key": "mood"}, {"label": "negative", "Mood": "Positive", "confidence": 9}),
        ({"key": "mood"}, 'Here: {"label": "negative", "mood": "positive"}'),
        ({"key": "mood"}, "Mood: positive\nAnswer: negative [[negative]]"),
        ({"key": "mood"}, "<mood>positive</mood>"),
        ({"key": "mood"}, SimpleNamespace(mood=Mood.GOOD, why="negative")),
        ({"key": "result.mood"}, {"mood": "negative", "result": {"mood": "positive"}}),
        ({"key": "result.mood"}, '{"result": {"mood": "positive"}, "mood": "negative"}'),
        ({"key": "mood"}, "{'mood': 'positive', 'before': {'mood': 'negative'}}"),
        ({"key": "text"}, '{"text": "Hmm.\\nAnswer: positive"}'),
        ({"key": "text"}, {"text": "Hmm.\nAnswer: positive"}),
        ({"key": "good", "aliases": {True: "positive", False: "negative"}}, '{"good": true}'),
        ({"pattern": r"I say (\w+)"}, "I say negative. No, I say positive. Answer: neutral"),
        ({"pattern": re.compile("positive|negative", re.I)}, "POSITIVE it is"),
        ({"pattern": r"<(\w+)>|=(\w+)"}, "=negative</think> <neutral> =positive"),
        ({"key": "text", "pattern": r"so (\w+)"}, '{"text": "so positive", "x": "so negative"}'),
    ],
)
def test_a_key_or_a_pattern_picks_the_verdict(options, answer):
    assert votes_of([answer, None, "Label: neutral"], MOODS, **options) == ["positive", None, None]


@pytest.mark.parametrize("long", [False, True])
def test_keys_and_patterns_may_differ_by_judge(long):
    answer = '{"a": "negative", "label": "neutral"} =positive'
    answers = pd.DataFrame({"x": [answer], "y": [answer], "z": [answer]})
    if long:
        answers = Sources.from_long(answers.melt().assign(item=0), "item", "variable", "value")
    sources = Sources.from_text(answers, MOODS, key={"x": "a"}, pattern={"z": r"=(\w+)"})
    assert sources.to_numpy().tolist() == [[0, 1, 2]]
    with pytest.raises(ValueError, match="key has the unknown judges 'w'"):
        Sources.from_text(answers, MOODS, key={"w": "a"})
    with pytest.raises(ValueError, match="no regular expression"):
        Sources.from_text(answers, MOODS, pattern="(")


def test_a_list_of_records_with_the_key_is_one_judge():
    records = [{"why": "neutral", "mood": "positive"}, {"error": 429}]
    assert Sources.from_text(records, MOODS, key="mood").to_numpy().tolist() == [[2], [-1]]


def test_a_judge_may_abstain_in_a_mark():
    assert not Sources.from_text([["**Abstain**", "Answer: abstain"]], MOODS).unparsed


def test_an_alias_outranks_a_class_of_the_same_name():
    assert votes_of(["A", "**A**", "B"], ["A", "B"], aliases={"A": "B", "B": "A"}) == [*"BBA"]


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


@pytest.mark.parametrize("cell", [str, lambda text: [text], lambda text: {"label": text}])
@pytest.mark.parametrize("unread, read, refused", [(19, 0, 0), (20, 380, 0), (20, 379, 1)])
def test_many_unread_answers_of_one_judge_are_an_error(cell, unread, read, refused):
    own = [cell("Not spam")] * unread + [cell("spam")] * read
    answers = {"good": ["ham"] * 2000, "bad": own + [None] * (2000 - len(own))}
    assert Sources.from_text(answers, ["ham", "spam"], unknown="abstain").unparsed.total() == unread
    if refused:
        with pytest.raises(ValueError, match="20 answers of 'bad' .*Not spam.*key="):
            Sources.from_text(answers, ["ham", "spam"])
    else:
        assert Sources.from_text(answers, ["ham", "spam"]).unparsed.total() == unread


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
    sources = Sources.from_text(answers, MOODS, unknown="abstain")
    model = fitted(sources)
    assert model.classes_.tolist() == MOODS
    assert sources.unparsed == {"I can't say.": (votes < 0).sum()}
    assert_allclose(model.predict_proba(sources), fitted(votes, 3).predict_proba(votes), atol=1e-8)


def test_shared_repeats_may_be_unread():
    lines = {"item": [1, 1, 2], "source": "a", "vote": ["Spam.", "Sorry", "ham"]}
    sources = Sources.from_text(Sources.from_long(lines, repeats="share"), ["ham", "spam"])
    assert sources.to_frame()["a"].tolist() == [("spam", None), ("ham",)]
    assert fitted(sources).predict(sources).tolist() == ["spam", "ham"]
