"""Spans keep their bounds, in any script and from any tool."""

import numpy as np
import pytest

from snorkel_amcl import AMCLTagger, Spans

ALPHABETS = ["abc Z", "我住在北京市。", "दिल्ली में", "กรุงเทพฯ", "🎉é\u0301-'x \n", "서울에서 "]
TEXT = "🎉🎉 Ada Byron is in Oslo"
WANTED = [(3, 12, "PER"), (19, 23, "LOC")]


def agreed(cells, texts, n_sources=3, **text):
    L = Spans(dict.fromkeys(range(n_sources), cells), texts=texts)
    return AMCLTagger().fit(L, **text), L


def random_spans(rng, text):
    """They may touch each other, and start or end anywhere but in white space."""
    places = np.unique(rng.integers(len(text) + 1, size=rng.integers(8))).tolist()
    pairs = [(a, b) for a, b in zip(places, places[1:], strict=False) if rng.random() < 0.6]
    pairs = [(a, b) for a, b in pairs if text[a:b] == text[a:b].strip()]
    return [(a, b, str(rng.choice(["LOC", "ORG", "PER"]))) for a, b in pairs]


@pytest.mark.parametrize("seed", range(18))
def test_unanimous_spans_come_back_unchanged(seed):
    rng, letters = np.random.default_rng(seed), list(ALPHABETS[seed % 6])
    texts = ["".join(rng.choice(letters, rng.integers(30))) for _ in range(rng.integers(5, 200))]
    cells = [random_spans(rng, text) for text in texts]
    model, L = agreed(cells, texts, rng.integers(1, 6))
    assert model.predict_spans(L) == cells
    for (text, notes), spans in zip(model.to_spacy(L), cells, strict=True):
        assert notes["entities"] == spans
        if "words" in notes:
            spaced = [w + " " * s for w, s in zip(notes["words"], notes["spaces"], strict=True)]
            starts = np.cumsum([0, *map(len, spaced)])[:-1]
            ends = starts + list(map(len, notes["words"]))
            assert "".join(spaced) == text
            assert all(start in starts and end in ends for start, end, _ in spans)


def test_spacy_keeps_every_entity():
    spacy = pytest.importorskip("spacy")
    texts = ["see youtube.com/Ada!!  #Oslo2020 ", "\ufeffAda's\nchannel", "Ada left"]
    cells = [[(4, 11, "ORG"), (16, 19, "PER"), (24, 28, "LOC")], [(1, 4, "PER")], [(0, 3, "PER")]]
    model, L = agreed(cells, texts)
    for (text, notes), spans in zip(model.to_spacy(L), cells, strict=True):
        doc = spacy.training.Example.from_dict(spacy.blank("en").make_doc(text), notes).reference
        assert [(e.start_char, e.end_char, e.label_) for e in doc.ents] == spans


def test_words_with_combining_marks_stay_whole():
    text = "मैं दिल्ली में रहता हूँ"
    model, L = agreed([[(4, 10, "LOC")]], [text])
    assert model.to_huggingface(L) == [{"tokens": text.split(), "ner_tags": [0, 1, 0, 0, 0]}]


def test_tags_stay_on_the_users_own_tokens_while_spans_are_exact():
    texts, tokens = ["anti-Oslo Fjord talk"], [["anti-Oslo", "Fjord", "talk"]]
    L = Spans({"a": [[(5, 15, "LOC")]]}, texts=texts, features=np.eye(3))
    model = AMCLTagger().fit(L, tokens=tokens)
    assert model.predict_spans(L, tokens=tokens) == [[(5, 15, "LOC")]]
    assert model.predict(L, tokens=tokens) == [["B-LOC", "I-LOC", "O"]]
    assert model.predict_proba(L, tokens=tokens)[0].shape == (3, 3)
    gold = [["O", "B-LOC", "I-LOC"]]
    assert model.predict_spans(L, tokens=tokens, Y=gold) == [[(10, 20, "LOC")]]
    assert model.predict_spans(L, tokens=tokens, Y=[[(0, 2, "LOC")]]) == [[(0, 2, "LOC")]]


def test_tags_can_be_corrected_and_passed_back_as_gold():
    model, L = agreed([[(5, 9, "LOC")]], ["near_Oslo now"])
    assert model.to_huggingface(L)[0]["tokens"] == ["near_", "Oslo", "now"]
    assert model.predict_spans(L, Y=[["O", "B-LOC", "I-LOC"]]) == [[(5, 13, "LOC")]]
    assert model.predict(L, Y=[[(6, 9, "LOC")]]) == [["O", "O", "B-LOC", "O"]]


def test_white_space_at_the_ends_of_a_span_is_left_out():
    model, L = agreed([[(2, 13, "PER")]], [TEXT])
    assert model.predict_spans(L) == [WANTED[:1]]


def label_studio(start, end, label):
    """It counts UTF-16 units, and each emoji has two."""
    return {"start": start + 2, "end": end + 2, "text": TEXT[start:end], "labels": [label]}


@pytest.mark.parametrize(
    "cell",
    [
        [label_studio(*span) for span in WANTED],
        [{"type": "labels", "value": label_studio(*span)} for span in WANTED]
        + [{"type": "relation", "from_id": "a", "to_id": "b"}],
        [list(span) for span in WANTED],
        [{"id": 1, "start_offset": a, "end_offset": b, "label": c} for a, b, c in WANTED],
        [{"start": a, "end": b, "entity_group": c, "word": "[UNK]"} for a, b, c in WANTED],
        [
            {"start": a, "end": b, "entity_group": c, "word": TEXT[a:b].lower()}
            for a, b, c in WANTED
        ],
        [
            {"entity": "B-PER", "start": 3, "end": 6},
            {"entity": "E-PER", "start": 7, "end": 12},
            {"entity": "S-LOC", "start": 19, "end": 23},
        ],
        [
            {"entity": "B-PER", "index": 2, "start": 3, "end": 6, "word": "Ada"},
            {"entity": "I-PER", "index": 3, "start": 7, "end": 9, "word": "By"},
            {"entity": "I-PER", "index": 4, "start": 9, "end": 12, "word": "##ron"},
            {"entity": "I-LOC", "index": 7, "start": 19, "end": 23, "word": "Oslo"},
        ],
    ],
)
def test_the_records_of_label_studio_doccano_and_hugging_face(cell):
    model, L = agreed([cell], [TEXT])
    assert model.predict_spans(L) == [WANTED]
    assert model.score(L, [cell])["f1"] == 1


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"start": 0, "end": 3, "text": "Ada", "label": "PER"}, "does not match its offsets"),
        ({"start": 7, "end": 10, "word": "Ada", "entity_group": "PER"}, "does not match"),
        ({"start": 3, "end": 6, "labels": ["PER", "ORG"]}, "one type's name"),
        ({"start": None, "end": None, "entity_group": "PER"}, "whole numbers"),
    ],
)
def test_a_faulty_record_is_named(record, message):
    with pytest.raises(ValueError, match=f"source 0 in L_train, at sentence 1, .*{message}"):
        agreed([[], [record]], ["", TEXT])


def test_a_span_that_ends_its_text_with_an_emoji():
    model, L = agreed([[{"start": 0, "end": 5, "text": "Ada🎉", "labels": ["PER"]}]], ["Ada🎉"])
    assert model.predict_spans(L) == [[(0, 4, "PER")]]


def test_spans_with_no_type():
    model, L = agreed([[(3, 12)]], [TEXT])
    assert model.predict_spans(L) == [[(3, 12, "ENTITY")]]


def test_a_span_in_characters_is_not_read_as_one_in_tokens():
    tokens, span = [["Al", "met", "Bo"]], {"start": 0, "end": 2, "label": "PER", "text": "Al"}
    with pytest.raises(ValueError, match="If it counts characters"):
        AMCLTagger().fit({"a": [[span]]}, tokens=tokens)
    L = {"a": [[span | {"end": 1}]]}
    assert AMCLTagger().fit(L, tokens=tokens).predict(L, tokens=tokens) == [["B-PER", "O", "O"]]


def test_gold_spans_that_overlap_are_refused():
    with pytest.raises(ValueError, match="overlaps another span"):
        agreed([WANTED], [TEXT], Y_train=[[(3, 12, "PER"), (7, 12, "LOC")]])


def test_tags_with_no_type():
    L = {"a": [["O", "B", "I", "b "]], "b": [["O", "B", "E", "S"]]}
    model = AMCLTagger().fit(L)
    assert model.tags_ == ["O", "B", "I", "E", "S"]
    assert model.predict(L) == [["O", "B", "I", "B"]]
    assert model.predict_spans(L) == [[(1, 3, "ENTITY"), (3, 4, "ENTITY")]]
    assert model.score(L, model.predict_spans(L))["f1"] == 1
    assert AMCLTagger(["O", "I"]).fit([[1], [0]]).tags_ == ["O", "I", "B"]
    with pytest.raises(ValueError, match="have no type"):
        AMCLTagger().fit({"a": [["B", "B-PER"]]})
