"""Every form of the same sentences gives the same tags, and bad input a clear error."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from snorkel_amcl import AMCLTagger, Sources, Spans
from tests.tagger.corpus import TAGS, crowd, first_labeled, make_corpus, read_spans, split

NAMES = ["ann", "bob", "cat", "dan"]


@pytest.fixture(scope="module")
def case():
    case = make_corpus(40)
    case.L, case.Y = crowd(case), first_labeled(case, 8)
    case.L[np.repeat(case.rng.random((40, 4)) < [0, 0.3, 0.3, 0.3], case.lengths, axis=0)] = -1
    model = AMCLTagger(TAGS).fit(case.L, case.Y, **case.text)
    case.probs, case.tags = (
        model.predict_proba(case.L, **case.text),
        model.predict(case.L, **case.text),
    )
    case.named = np.array([*TAGS, None], object)
    case.sentences = split(case.words, case.lengths)
    keys = [(f"s{at}", token) for at, length in enumerate(case.lengths) for token in range(length)]
    case.index = pd.MultiIndex.from_tuples(keys, names=["sentence", "token"])
    case.frame = pd.DataFrame(case.named[case.L], case.index, NAMES)
    return case


def span_cells(column, lengths):
    cells = split(column, lengths)
    return [None if tags[0] < 0 else read_spans(tags, [len(tags)]) for tags in cells]


def in_characters(cells, sentences):
    def offset(words, token):
        return sum(len(word) + 2 for word in words[:token])

    return [
        cell and [(offset(words, start), offset(words, end) - 2, kind) for start, end, kind in cell]
        for cell, words in zip(cells, sentences, strict=True)
    ]


def probs_of(L, Y, tags=TAGS, **text):
    return AMCLTagger(tags).fit(L, Y, **text).predict_proba(L, **text)


def test_words_in_any_spelling_with_the_tags_inferred(case):
    messy = np.array([" o", "b-LOC ", "I_LOC", "B-PER", "I-per", ""], object)
    L = np.where(case.rng.random(case.L.shape) < 0.5, messy[case.L], case.named[case.L])
    model = AMCLTagger().fit(L, case.named[case.Y], **case.text)
    assert model.tags_ == TAGS
    assert_allclose(model.predict_proba(L, **case.text), case.probs)
    assert_array_equal(model.predict(L, **case.text), case.named[case.tags])


def test_tags_in_any_order(case):
    order = np.array([4, 1, 0, 3, 2])
    position = np.append(np.argsort(order), -1)
    model = AMCLTagger([TAGS[at] for at in order]).fit(
        position[case.L], position[case.Y], **case.text
    )
    assert_allclose(model.predict_proba(position[case.L], **case.text), case.probs[:, order])
    assert_array_equal(model.predict(position[case.L], **case.text), position[case.tags])


def test_a_frame_names_its_sentences_and_gold_and_words_go_by_index(case):
    gold = pd.Series(case.named[case.Y], case.index).dropna().sample(frac=1, random_state=0)
    words = pd.Series(case.words, case.index)[::-1]
    model = AMCLTagger().fit(case.frame, gold, tokens=words)
    probs = model.predict_proba(case.frame[NAMES[::-1]], tokens=words)
    assert probs.index.equals(case.index) and list(probs) == TAGS
    assert_allclose(probs, case.probs)
    assert model.predict(case.frame, tokens=words).tolist() == case.named[case.tags].tolist()
    spans = model.predict_spans(case.frame, tokens=words)
    assert spans["s9"] == span_cells(case.tags, case.lengths)[9]


def test_a_shuffled_long_table(case):
    long = case.frame.melt(ignore_index=False, var_name="source", value_name="vote").dropna()
    long = long.reset_index().assign(sentence=lambda lines: lines.sentence.str[1:].astype(int))
    L = Sources.from_long(long.sample(frac=1, random_state=0), item=["sentence", "token"])
    gold = dict(enumerate(split(case.named[case.gold], case.lengths)[:8]))
    assert_allclose(probs_of(L, gold, tokens=case.sentences), case.probs, atol=1e-6)


@pytest.mark.parametrize("backend", ["polars", "pyarrow"])
def test_polars_and_arrow(case, backend):
    library = pytest.importorskip(backend)
    table = library.DataFrame if backend == "polars" else library.table
    L = table(
        {name: column.tolist() for name, column in zip(NAMES, case.named[case.L].T, strict=True)}
    )
    probs = probs_of(L, case.Y, **case.text)
    assert type(probs) is type(L)
    assert_allclose(probs.to_pandas(), case.probs)

    cells = [
        [None if None in tags else tags for tags in split(c, case.lengths)]
        for c in case.named[case.L].T
    ]
    L, tokens = table(dict(zip(NAMES, cells, strict=True))), table({"w": case.sentences})["w"]
    model = AMCLTagger(TAGS).fit(L, case.Y, tokens=tokens)
    again = table({"tagger": model.predict_spans(L, tokens=tokens)})
    tags = model.predict(L, tokens=tokens, Y=again["tagger"])
    assert tags.to_pandas().map(list).tolist() == split(case.named[case.tags], case.lengths)


def test_lists_of_tags_give_lists(case):
    L = {name: split(column, case.lengths) for name, column in zip(NAMES, case.L.T, strict=True)}
    model = AMCLTagger(TAGS).fit(L, split(case.Y, case.lengths), tokens=case.sentences)
    assert model.predict(L, tokens=case.sentences) == split(case.tags, case.lengths)
    assert_allclose(np.vstack(model.predict_proba(L, tokens=case.sentences)), case.probs)
    assert_allclose(
        np.vstack(probs_of(L, [None] * 40)), probs_of(case.L, None, lengths=case.lengths)
    )


def test_spans_in_tokens_in_characters_and_in_a_long_table(case):
    cells = {
        name: span_cells(column, case.lengths) for name, column in zip(NAMES, case.L.T, strict=True)
    }
    gold = span_cells(case.Y, case.lengths)
    assert_allclose(np.vstack(probs_of(cells, gold, None, tokens=case.sentences)), case.probs)

    texts = ["  ".join(words) for words in case.sentences]
    counted = {name: in_characters(column, case.sentences) for name, column in cells.items()}
    L, gold = Spans(counted, texts=texts), in_characters(gold, case.sentences)
    expected = in_characters(span_cells(case.tags, case.lengths), case.sentences)
    assert AMCLTagger().fit(L, gold).predict_spans(L) == expected

    lines = [
        (f"s{at}", name, *span)
        for name, column in counted.items()
        for at, cell in enumerate(column)
        if cell is not None
        for span in cell or [(None, None, None)]
    ]
    long = pd.DataFrame(lines, columns=["sentence", "source", "start", "end", "label"])
    L = Spans.from_long(long, unlisted="abstain", texts={f"s{at}": t for at, t in enumerate(texts)})
    assert AMCLTagger().fit(L, gold).predict_spans(L).tolist() == expected


def test_a_rule_with_no_line_in_a_later_table_says_o():
    lines = [(at, name, 0, 1, "PER") for at in range(30) for name in "abc"[at % 3 :]]
    long = pd.DataFrame(lines, columns=["sentence", "source", "start", "end", "label"])
    model = AMCLTagger().fit(Spans.from_long(long, unlisted="O"), lengths=[3] * 30)
    alone = Spans.from_long(long[long.sentence == 2].assign(sentence=0), unlisted="O")
    among = model.predict_proba(Spans.from_long(long, unlisted="O"), lengths=[3] * 30)[2]
    assert_allclose(model.predict_proba(alone, lengths=[3])[0], among)


def test_spans_as_other_libraries_give_them_and_overlaps():
    doc_span = SimpleNamespace(start=0, end=2, start_char=0, end_char=8, label_="LOC")
    doc_span.text = "New York"
    cells = [
        [{"start": 0, "end": 8, "entity_group": "LOC", "score": 0.9}],
        [doc_span],
        [(4, 8, "PER"), (0, 8, "LOC"), (0, 3, "PER")],
    ]
    L = Spans({"model": cells}, texts=["New York, today"] * 3)
    assert AMCLTagger().fit(L).predict_spans(L) == [[(0, 8, "LOC")]] * 3


@pytest.mark.parametrize("seed", range(3))
def test_illegal_tags_are_read_as_the_conll_script_reads_them(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(0, 7, 50)
    given = rng.integers(len(TAGS), size=(lengths.sum(), 3))
    legal = np.zeros_like(given)
    for source, column in enumerate(given.T):
        for start, end, kind in read_spans(column, lengths):
            legal[start:end, source] = TAGS.index(f"I-{kind}")
            legal[start, source] -= 1
    assert_allclose(probs_of(given, None, lengths=lengths), probs_of(legal, None, lengths=lengths))
    model = AMCLTagger(TAGS).fit(given, lengths=lengths)
    assert_array_equal(model.predict(given, lengths=lengths, Y=given[:, 0]), legal[:, 0])


def test_io_and_bilou_tags_come_out_as_bio():
    io, bilou = ["I-PER", "I-PER", "O", "I-PER", "O"], ["B-PER", "L-PER", "O", "U-PER", "O"]
    for tags in (io, bilou):
        L = {"model": [tags]}
        assert AMCLTagger().fit(L).predict(L) == [["B-PER", "I-PER", "O", "B-PER", "O"]]
    assert AMCLTagger(["O", "I-PER"]).fit({"model": [io]}).tags_ == ["O", "I-PER", "B-PER"]


def test_gold_on_other_sentences_is_the_same_as_gold_on_these(case):
    n = case.lengths[:8].sum()
    dev = {"lengths_dev": case.lengths[:8], "tokens_dev": case.words[:n], "Y_dev": case.Y[:n]}
    model = AMCLTagger(TAGS).fit(case.L[n:], tokens=case.sentences[8:], L_dev=case.L[:n], **dev)
    assert_allclose(model.predict_proba(case.L, **case.text), case.probs, atol=1e-6)


TABLE = np.array([[1, 1], [2, 0], [0, 0], [3, 3]])
TEXTS = {"texts": ["to Rome"]}


@pytest.mark.parametrize(
    ("L", "keywords", "message"),
    [
        (TABLE, {"lengths": [2, 3]}, "lengths add up to 5 tokens, but L_train has 4 rows"),
        (TABLE, {"lengths": [5, -1]}, "-1 at position 1"),
        (TABLE, {"lengths": [1.5, 2.5]}, "whole number"),
        (TABLE, {"tokens": ["a", "b"]}, "2 words, but the sentences have 4"),
        (TABLE, {"tokens": [["a"], ["b"]]}, "tokens add up to 2"),
        (TABLE, {"tokens": [["a"], ["b", "c", "d"]], "lengths": [2, 2]}, "not the lengths"),
        (TABLE, {"tokens": "a b c d"}, "must be a list"),
        (TABLE, {"lengths": [2, 2], "Y_train": [1, 2, -1, 3]}, "only some tokens of sentence 1"),
        (TABLE, {"lengths": [2, 2], "Y_train": [[1], None]}, "1 tags for sentence 0"),
        (TABLE, {"Y_train": [1, 2]}, "2 entries, but L_train has 4"),
        (TABLE, {"Y_dev": [1, 2]}, "together"),
        (TABLE + 2, {}, "row 3, column 0 has the value 5, which is none of the tags"),
        (TABLE[:0], {}, "empty"),
        (np.ones((4, 2, 5)) / 5, {}, "most probable tags"),
        (pd.DataFrame(TABLE, [0, 1, 0, 1]), {}, "reading order"),
        ({"a": [["O", "B-ORG"]]}, {}, "'a' in L_train, at sentence 0, has the value 'B-ORG'"),
        ({"a": [[(0, 1, "LOC")]]}, {}, "how long every sentence is"),
        ({"a": [[(3, 7, "LOC")]]}, {"lengths": [2]}, "If it counts characters"),
        ({"a": [[(1, 1, "LOC")]]}, {"lengths": [2]}, "past its start"),
        ({"a": [[(0, 1, "LOC", 0.9)]]}, {"lengths": [2]}, r"a span is \(start, end, type\)"),
        ({"a": [[], "[(0, 1, 'LOC')]"]}, {"lengths": [2, 2]}, "parse them first"),
        ({"a": [[]]}, {"lengths": [2, 2]}, "has 1 sentences, but there are 2"),
        ({"a": {7: []}}, {"lengths": [2, 2]}, "has the sentence 7"),
        (Spans({"a": [[(3, 9, "LOC")]]}, **TEXTS), {}, "past the sentence's end"),
        (Spans({"a": [[(3, 7, "LOC")]]}, **TEXTS), {"tokens": [["to", "rome"]]}, "not in its text"),
    ],
)
def test_bad_input_is_named(L, keywords, message):
    with pytest.raises(ValueError, match=message):
        AMCLTagger(TAGS).fit(L, **keywords)


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        (["O", "PER"], "a prefix and a type"),
        (["O", "B-PER", "b-per"], "repeats"),
        (["O"], "No tag names an entity type"),
        ("O B-PER", "must be a list"),
        (None, "list the tags"),
    ],
)
def test_bad_tags_are_named(tags, message):
    with pytest.raises(ValueError, match=message):
        AMCLTagger(tags).fit(TABLE)


def test_too_many_sources_for_so_many_types_are_refused():
    tags = [f"B-T{number}" for number in range(250)]
    with pytest.raises(ValueError, match="past the limit"):
        AMCLTagger(tags).fit(np.zeros((2, 500), int))
