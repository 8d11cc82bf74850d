"""Judges' samples, confidences and log-probabilities."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from snorkel_amcl import Sources
from tests.synthetic import fitted, make_votes

MOODS = ["negative", "neutral", "positive"]
STARS = [1, 2, 3, 4, 5]
TOP = {" Pos": 0.5, "positive": 0.1, "Neg": 0.2, "Ne": 0.05, "The": 0.1}
LOGS = {token: np.log(share) for token, share in TOP.items()}


def shares_of(cell, classes, **options):
    """Beside a cell with a confidence, so that the judge's votes are soft ones."""
    answers = {"judge": [cell, (str(classes[0]), 0.9)]}
    return Sources.from_text(answers, classes, **options).to_frame().iloc[0].tolist()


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
        ({"positive": 0.0, "negative": -9999.0, "neutral": None}, [0, 0, 1]),
        ({"Sorry": -0.1, "positive": -5.0}, [0, 0, 0]),
        ({"positive": 0.9, "negative": 0.8}, [0, 0, 0]),
        ({"positive": 0.6, "confidence": 0.3}, [0, 0, 0]),
        ({"positive": 3.2, "negative": -1}, [0, 0, 0]),
        ({"positive": True, "negative": False}, [0, 0, 0]),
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
        ([{"label": "neutral"}, {"label": "positive"}], [0, 0.5, 0.5]),
        (("positive", "neutral"), [0, 0.5, 0.5]),
        ({"positive": 0, "score": -3}, [0, 0, 0]),
        ([{"Not": -0.01, "Pos": -5.0}, {" positive": -0.01, " negative": -5.0}], [0, 0, 0]),
        ([("Sorry", -0.1), ("positive", -3.0)], [0, 0, 0]),
        ({"role": "judge", "content": "positive", "label": "neutral"}, [0, 1, 0]),
        ([], [0, 0, 0]),
        ({}, [0, 0, 0]),
    ],
)
def test_soft_answers(cell, expected):
    assert_allclose(shares_of(cell, MOODS), expected)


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
    assert_allclose(shares_of(cell, STARS), expected)


def test_a_confidence_on_another_scale_is_refused():
    with pytest.raises(ValueError, match="row 1, column 'judge' has the confidence 85"):
        Sources.from_text({"judge": [None, ("positive", 85)]}, MOODS)


def test_judges_keep_their_order_and_it_changes_no_result():
    votes = make_votes(200, 3, 3)[0].clip(0)
    words = np.array(MOODS)[votes].T.tolist()
    answers = {"a": words[0], "b": [(word, 0.8) for word in words[1]], "c": words[2]}
    L, other = (Sources.from_text({j: answers[j] for j in js}, MOODS) for js in ("abc", "acb"))
    assert list(L.names) == list("abc")
    assert_allclose(fitted(L).predict_proba(L), fitted(other).predict_proba(L), atol=1e-6)
    assert fitted(L).summary(L).index.tolist() == list("abc")


def test_lists_in_polars_and_in_arrow():
    table = pl.DataFrame({"judge": [["Positive.", "neutral"], None], "other": ["neutral", None]})
    for answers in (table, table.to_arrow(), table.to_pandas(use_pyarrow_extension_array=True)):
        frame = Sources.from_text(answers, MOODS).to_frame()
        assert np.asarray(frame["judge: positive"]).tolist() == [0.5, 0]


def reply(*places):
    """A chat API's `logprobs.content`. A place is a token, or its top tokens, the chosen first."""
    content = []
    for top in places:
        records = [
            {"token": token, "logprob": np.log(share), "bytes": list(token.encode())}
            for token, share in (top if isinstance(top, dict) else {top: 0.5}).items()
        ]
        content.append({**records[0], "top_logprobs": records})
    return content


def as_objects(value):
    if isinstance(value, dict):
        return SimpleNamespace(**{name: as_objects(own) for name, own in value.items()})
    return list(map(as_objects, value)) if isinstance(value, list) else value


DECOY, VERDICT = {" 2": 0.9, " 1": 0.1}, {" 4": 0.6, " 5": 0.2, " good": 0.2}
CONTENT = reply("Only", DECOY, " slips", ".\n", "Rating", ":", VERDICT, "<|im_end|>")
CHOICE = {"message": {"role": "assistant", "content": "..."}, "logprobs": {"content": CONTENT}}


@pytest.mark.parametrize("form", [lambda cell: cell, as_objects])
@pytest.mark.parametrize(
    "cell", [CONTENT, CHOICE["logprobs"], CHOICE, {"choices": [CHOICE]}, reply(VERDICT)[0]]
)
def test_only_the_verdicts_token_of_a_reply_counts(cell, form):
    assert_allclose(shares_of(form(cell), STARS), [0, 0, 0, 0.75, 0.25])


@pytest.mark.parametrize(
    "content, options",
    [
        (reply('{"', "slips", '":', DECOY, ',"', "mark", '":', VERDICT, "}"), {"key": "mark"}),
        (reply('{"rating":', VERDICT, ',"pages":', {" 4": 0.5, " 1": 0.5}, "}"), {}),
        (reply("I", " give", VERDICT, " for", DECOY, " slips"), {"pattern": r"give (\d)"}),
        (reply("Rating:", DECOY, "</think>", "\n\n", VERDICT, "."), {}),
        (reply("Rating", {":4": 0.6, ":5": 0.2}), {}),
        (reply("Rating: ", {"[[4": 0.6, "[[5": 0.2}, "]]"), {}),
    ],
)
def test_the_verdicts_token_is_found_as_the_verdict_is(content, options):
    answers = {"judge": [content]}
    assert_allclose(
        Sources.from_text(answers, STARS, **options).to_frame(), [[0, 0, 0, 0.75, 0.25]]
    )


def test_classes_that_begin_alike_follow_the_chain_rule():
    content = reply({"Very": 0.8, "Fair": 0.2}, {" good": 0.75, " bad": 0.25}, ".")
    assert_allclose(shares_of(content, ["very bad", "fair", "very good"]), [0.2, 0.2, 0.6])
    content = reply({"1": 0.8, "9": 0.2}, {"0": 0.75, "\n": 0.25})
    assert_allclose(shares_of(content, [1, 9, 10]), [0.2, 0.2, 0.6])


def test_a_character_in_several_tokens():
    content = reply({"\\xe8\\xb4": 0.75, "正面": 0.25}, {"\\x9f": 1}, {"面": 1})
    for token, own in zip(content, (b"\xe8\xb4", b"\x9f"), strict=False):
        token["bytes"] = list(own)
    assert_allclose(shares_of(content, ["正面", "负面"]), [0.25, 0.75])


def test_a_reply_with_no_rivals_or_no_log_probabilities():
    content = [{"token": "4", "logprob": np.log(0.6), "bytes": None, "top_logprobs": []}]
    assert_allclose(shares_of(content, STARS), [0.1, 0.1, 0.1, 0.6, 0.1])
    choices = [{"message": {"role": "assistant", "content": n}, "logprobs": None} for n in "45"]
    assert_allclose(shares_of({"choices": choices}, STARS), [0, 0, 0, 0.5, 0.5])


def test_a_reply_with_no_verdict_is_unread():
    answers = {"judge": [reply("Only", DECOY, " slips")]}
    assert Sources.from_text(answers, STARS).unparsed == {"Only 2 slips": 1}


def test_replies_that_were_stored_in_parquet(tmp_path):
    pd.DataFrame({"judge": [CONTENT, None]}).to_parquet(tmp_path / "replies")
    for read in (pd.read_parquet, pl.read_parquet):
        frame = Sources.from_text(read(tmp_path / "replies"), STARS).to_frame()
        assert_allclose(frame.to_numpy(), [[0, 0, 0, 0.75, 0.25], [0] * 5])
