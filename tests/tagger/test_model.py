"""Predictions, reports, guarantees and files of a fitted tagger."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from snorkel_amcl import AMCLLabelModel, AMCLTagger, NotFittedError, Sources, Spans
from snorkel_amcl._tasks.tags import sentences
from tests.tagger.corpus import (
    TAGS,
    crowd,
    f1,
    first_labeled,
    make_corpus,
    read_spans,
    split,
    worker,
)

SAVED = Path(__file__).parents[1] / "saved_models" / "v2"


@pytest.fixture(scope="module")
def case():
    case = make_corpus(200)
    case.L, case.Y = crowd(case), first_labeled(case, 30)
    case.model = AMCLTagger(TAGS).fit(case.L, case.Y, **case.text)
    case.tags = case.model.predict(case.L, **case.text)
    return case


def test_gold_of_other_tokens_is_refused():
    case = make_corpus(300)
    Y = np.where(first_labeled(case, 150) < 0, -1, np.roll(case.gold, 1))
    with pytest.raises(ValueError, match="misaligned"):
        AMCLTagger(TAGS).fit(crowd(case), Y, **case.text)


@pytest.mark.parametrize("lag", [1, 37])
def test_misplaced_gold_is_refused_where_short_spans_match_by_chance(lag):
    rng, text = np.random.default_rng(0), {"lengths": np.full(300, 8)}
    gold = (rng.random(2400) < 0.3).astype(int)
    L = np.where(rng.random((2400, 4)) < 0.9, gold[:, None], 0)
    Y = np.where(np.arange(2400) < 400, np.roll(gold, lag), -1)
    with pytest.raises(ValueError, match="misaligned"):
        AMCLTagger(TAGS).fit(L, Y, **text)


@pytest.mark.parametrize("seed", range(12))
def test_any_input_gives_legal_tags_and_probabilities(seed):
    rng = np.random.default_rng(seed)
    lengths = np.append(rng.integers(0, 5, rng.integers(6)), 1)
    n, pool = lengths.sum(), [[-1], [0], [2], [-1, 0], [-1, 4], range(-1, 5)][seed % 6]
    L = rng.choice(list(pool), (n, rng.integers(1, 4)))
    text = {"lengths": lengths, "tokens": rng.choice(["a", "B", "", "é"], n) if seed % 4 else None}
    Y = np.where(
        np.repeat(rng.random(len(lengths)) < seed // 6, lengths), rng.integers(5, size=n), -1
    )

    model = AMCLTagger(TAGS).fit(L, Y, **text)

    tags, probs = model.predict(L, **text), model.predict_proba(L, **text)
    assert all(tags[start] % 2 for start, _, _ in read_spans(tags, lengths))
    assert_allclose(probs.sum(axis=1), 1)
    assert probs.min() >= 0 and len(model.summary(L, Y, **text)) == L.shape[1]
    assert model.predict(L[:0], lengths=[], tokens=[]).shape == (0,)
    assert model.predict_proba(L[:0], lengths=[], tokens=[]).shape == (0, 5)


def test_a_sentences_result_does_not_depend_on_the_others(case, monkeypatch):
    probs = case.model.predict_proba(case.L, **case.text)
    n = case.lengths[-1]
    assert_allclose(case.model.predict_proba(case.L[-n:], tokens=case.words[-n:]), probs[-n:])
    monkeypatch.setattr(sentences, "_BLOCK", 500)
    assert_allclose(case.model.predict_proba(case.L, **case.text), probs)
    assert_array_equal(case.model.predict(case.L, **case.text), case.tags)


def test_new_sentences_and_new_workers(case):
    new = make_corpus(100, seed=1)
    L = crowd(new)
    assert f1(case.model.predict(L, **new.text), new.gold, new.lengths) > 0.85
    long = pd.DataFrame(L, columns=[0, 1, 8, 9]).rename_axis("item")
    long = Sources.from_long(long.melt(ignore_index=False, var_name="source", value_name="vote"))
    assert f1(case.model.predict(long, **new.text).cat.codes, new.gold, new.lengths) > 0.85
    assert case.model.summary(long, **new.text).spans.gt(0).tolist() == [1, 1, 0, 0, 1, 1]
    with pytest.raises(ValueError, match="fitted with the words"):
        case.model.predict(L, lengths=new.lengths)
    with pytest.raises(ValueError, match="3 sources"):
        case.model.predict(L[:, :3], **new.text)


def test_known_tags_are_kept(case):
    Y = np.where(case.Y < 0, -1, 0)
    assert_array_equal(case.model.predict(case.L, Y=Y, **case.text), np.where(Y < 0, case.tags, 0))
    assert (case.model.predict_proba(case.L, Y=Y, **case.text)[Y == 0, 0] == 1).all()


def test_spans_and_training_sets_say_what_the_tags_say(case):
    rows = case.model.to_huggingface(case.L, **case.text)
    assert [row["ner_tags"] for row in rows] == split(case.tags, case.lengths)
    assert [row["tokens"] for row in rows] == split(case.words, case.lengths)
    spans = case.model.predict_spans(case.L, **case.text)
    assert spans == [read_spans(row["ner_tags"], [len(row["tokens"])]) for row in rows]
    examples = case.model.to_spacy(case.L, **case.text)
    for (text, notes), row, found in zip(examples, rows, spans, strict=True):
        expected = [(" ".join(row["tokens"][start:end]), kind) for start, end, kind in found]
        assert [(text[start:end], kind) for start, end, kind in notes["entities"]] == expected


def test_score_is_the_conll_scripts(case):
    scores = case.model.score(case.L, case.gold, **case.text)
    assert scores["f1"] == pytest.approx(f1(case.tags, case.gold, case.lengths))
    assert 2 / scores["f1"] == pytest.approx(1 / scores["precision"] + 1 / scores["recall"])


@pytest.mark.parametrize("labeled", [False, True])
def test_summary_finds_each_sources_precision_and_recall(labeled):
    corpus = make_corpus(400)
    odd = [worker(corpus, 0.3, 0, 0), worker(corpus, 0.9, 0.4, 0.1), 0 * corpus.gold]
    L, Y = np.column_stack([crowd(corpus), *odd]), first_labeled(corpus, 50 * labeled)
    table = AMCLTagger(TAGS).fit(L, Y, **corpus.text).summary(L, Y, **corpus.text)
    true = set(read_spans(corpus.gold, corpus.lengths))
    for source, row in table[:-1].iterrows():
        found = set(read_spans(L[:, source], corpus.lengths))
        assert row.spans == len(found)
        assert row.lower <= len(found & true) / len(found) <= row.upper
        assert row.recall == pytest.approx(len(found & true) / len(true), abs=0.08)
    assert table.o_weight[4] < table.o_weight[0] / 2
    assert table.flag.tolist() == [""] * 6 + ["dead"] and table.keep.sum() == 6


def true_loss(loss, tags, gold):
    if loss == "tags":
        return np.mean(np.concatenate(tags) != np.concatenate(gold))
    pairs = list(zip(tags, gold, strict=True))
    if loss == "sentences":
        return np.mean([found != true for found, true in pairs])
    return np.mean([found != true and 1 - f1(found, true, [len(true)]) for found, true in pairs])


@pytest.mark.parametrize("loss", ["f1", "tags", "sentences"])
def test_certify_holds_and_is_not_idle(loss):
    corpus = make_corpus(300)
    L, gold, margins = crowd(corpus, 2), split(corpus.gold, corpus.lengths), []
    model = AMCLTagger(TAGS).fit(L, **corpus.text)
    for _ in range(15):
        sampled = corpus.rng.permutation(300) < 100
        Y = np.where(np.repeat(sampled, corpus.lengths), corpus.gold, -1)
        result = model.certify(L, Y=Y, loss=loss, **corpus.text)
        tags, rest = split(result.labels, corpus.lengths), np.flatnonzero(~sampled)
        error = true_loss(loss, [tags[at] for at in rest], [gold[at] for at in rest])
        margins.append(result.error_bound - error)
    assert (result.n_rows, result.n_labels) == (200, 100)
    assert np.mean(np.less(margins, 0)) <= 0.2 and np.mean(margins) < 0.2


def test_certify_is_not_fooled_by_labels_that_the_fit_has_learned_by_heart():
    rng, lengths = np.random.default_rng(0), np.full(200, 3)
    gold, text = rng.choice([0, 1], 600), {"lengths": lengths, "tokens": list(map(str, range(600)))}
    L, Y = np.zeros((600, 1), int), np.where(np.arange(600) < 240, gold, -1)
    model = AMCLTagger(TAGS).fit(L, Y, **text)
    assert model.score(L, Y, **text)["f1"] > 0.9

    result = model.certify(L, Y=Y, loss="tags", **text)

    assert result.error_bound > (result.labels != gold)[240:].mean() > 0.4
    assert_array_equal(result.model.predict(L, Y=Y, **text), result.labels)


def test_certify_takes_its_sample_in_either_way_and_in_any_order(case):
    n, words = case.lengths[:30].sum(), split(case.words, case.lengths)
    back = np.concatenate(split(np.arange(n), case.lengths[:30])[::-1])
    inside = case.model.certify(case.L, Y=case.Y, **case.text)
    text = {"tokens": words[30:], "tokens_dev": words[:30][::-1]}
    beside = case.model.certify(case.L[n:], case.L[back], case.Y[back], **text)
    assert beside.error_bound == pytest.approx(inside.error_bound)
    assert_array_equal(beside.labels, inside.labels[n:])
    unlabeled = AMCLTagger(TAGS).fit(case.L, **case.text)
    held_out = unlabeled.certify(case.L[n:], case.L[back], case.Y[back], held_out=True, **text)
    assert_array_equal(held_out.labels, unlabeled.predict(case.L, **case.text)[n:])
    with pytest.raises(ValueError, match="fitted on some or all"):
        case.model.certify(case.L[n:], case.L[back], case.Y[back], held_out=True, **text)
    skipped = case.model.certify(case.L[n:], case.L[back], [None] * 29 + [[]], **text)
    assert skipped.n_missing == 29 and skipped.error_bound > 0.9


def test_no_type_or_cut_of_a_tested_sentence_reaches_the_refit():
    texts = [f"Ada{at} left" for at in range(100)]
    L = Spans({"a": [[(0, len(text) - 5, "PER")] for text in texts]}, texts=texts)
    Y = {at: [(0, 2, f"T{at}")] for at in range(0, 100, 5)}  # Too few to split, so all are tested.
    result = AMCLTagger().fit(L, Y, picked="random").certify(L, Y=Y)
    assert result.model.tags_ == ["O", "B-PER", "I-PER"]
    assert_allclose(result.model.predict_proba(L)[1], AMCLTagger().fit(L).predict_proba(L)[1])
    assert result.error_bound == 1
    assert result.labels[5:7] == [["B-T5", "O"], ["B-PER", "O"]]


def test_certify_refuses_sentences_that_were_picked_for_their_length(case):
    Y = np.where(np.repeat(case.lengths > 13, case.lengths), case.gold, -1)
    with pytest.raises(ValueError, match="not a random sample"):
        case.model.certify(case.L, Y=Y, **case.text)


@pytest.mark.parametrize("loss", ["f1", "tags", "sentences"])
def test_an_audit_of_every_sentence_gives_the_true_loss(case, loss):
    gold = split(case.gold, case.lengths)
    tags = split(case.model.predict(case.L, Y=case.Y, **case.text), case.lengths)
    audit = case.model.audit(case.L, 200, Y=case.Y, **case.text)
    assert sorted(audit.rows) == list(range(30, 200))
    result = audit.certify([gold[row] for row in audit.rows], loss=loss)
    assert result.error_bound == pytest.approx(true_loss(loss, tags, gold), abs=1e-3)
    assert_array_equal(result.labels, case.gold)


def test_an_audit_takes_spans_of_new_types_and_counts_skipped_sentences_as_wrong():
    L = Spans({"a": [[(0, 3, "PER")]] * 4}, texts=["Ada left"] * 4)
    audit = AMCLTagger().fit(L).audit(L, 4)
    gold = {0: [(0, 3, "PER")], 1: [(0, 2, "PER")], 2: [(0, 3, "PER"), (4, 8, "ACT")], 3: None}
    result = audit.certify(gold, loss="sentences")
    assert (result.error_bound, result.n_missing) == (0.75, 1)
    assert result.labels[2] == ["B-PER", "B-ACT"]
    assert audit.class_report(gold).index.tolist() == ["PER", "ACT"]


def test_an_audit_refuses_the_labels_that_the_fit_saw(case):
    gold = split(case.gold, case.lengths)
    rows = case.model.audit(case.L, 40, **case.text).rows
    known = {row: gold[row] for row in rows.tolist()}
    audit = AMCLTagger(TAGS).fit(case.L, known, **case.text).audit(case.L, 40, **case.text)
    with pytest.raises(ValueError, match="fitted on these gold labels"):
        audit.certify(known)


def test_sparse_workers_on_single_tokens_are_not_taken_for_rules():
    corpus = make_corpus(200)
    L = np.column_stack([worker(corpus, 0.95, 0.05, 0.01) for _ in range(12)])
    L[corpus.rng.random(L.shape) < 0.6] = -1
    tags = AMCLTagger(TAGS).fit(L, **corpus.text).predict(L, **corpus.text)
    assert f1(tags, corpus.gold, corpus.lengths) > 0.93


@pytest.mark.parametrize("rich", [False, True])
def test_a_loaded_tagger_gives_the_same_results(case, tmp_path, rich):
    L = Sources(votes=case.L, features=np.eye(5)[case.gold]) if rich else case.L
    text = case.text if rich else {"lengths": case.lengths}
    model = AMCLTagger(TAGS).fit(L, case.Y if rich else None, **text)
    model.save(tmp_path / "tagger")
    assert case.words[0].encode() + b'"' not in (tmp_path / "tagger").read_bytes()
    for twin in (AMCLTagger().load(tmp_path / "tagger"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(twin.predict_proba(L, **text), model.predict_proba(L, **text))
        assert twin.get_params() == model.get_params() and repr(twin) == repr(model)
    with pytest.raises(ValueError, match="holds an AMCLTagger"):
        AMCLLabelModel().load(tmp_path / "tagger")


def test_a_tagger_saved_by_release_0_2_opens():
    model = AMCLTagger().load(SAVED / "tagger.amcl")
    L = Spans({"people": [[(0, 3, "PER")]], "places": [[(9, 13, "LOC")]]}, texts=["Ada left Oslo"])
    assert model.predict_spans(L) == [[(0, 3, "PER"), (9, 13, "LOC")]]
    assert_allclose(model.predict_proba(L)[0].max(axis=1), [0.9535, 0.808, 0.8904], atol=1e-4)


def test_a_tagger_with_gold_and_features_from_release_0_2_gives_its_results(tmp_path):
    expected = json.loads((SAVED / "tagger_with_gold.json").read_text())
    L, text = Sources(votes=expected["L"], features=expected["X"]), expected["text"]
    AMCLTagger().load(SAVED / "tagger_with_gold.amcl").save(tmp_path / "once")
    AMCLTagger().load(tmp_path / "once").save(tmp_path / "again")
    assert (tmp_path / "once").read_bytes() == (tmp_path / "again").read_bytes()
    for path in SAVED / "tagger_with_gold.amcl", tmp_path / "again":
        model = AMCLTagger().load(path)
        assert model.predict(L, **text).tolist() == expected["tags"]
        assert_allclose(model.predict_proba(L, **text), expected["probs"], atol=1e-8)


def test_parameters(case):
    model = clone(case.model)
    assert model.get_params() == {"tags": TAGS, "verbose": True}
    assert model.set_params(verbose=False).verbose is False
    with pytest.raises(NotFittedError):
        model.predict(case.L)
