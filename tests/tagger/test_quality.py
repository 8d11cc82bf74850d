"""How good the tags are, on made-up sources."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from snorkel_amcl import AMCLTagger, Sources
from tests.tagger.corpus import TAGS, crowd, f1, first_labeled, gazetteer, make_corpus, worker


def scored(corpus, L, Y=None, words=True):
    text = corpus.text if words else {"lengths": corpus.lengths}
    tags = AMCLTagger(TAGS).fit(L, Y_train=Y, **text).predict(L, **text)
    rest = slice(None) if Y is None else Y < 0
    lengths = corpus.lengths if Y is None else corpus.lengths[rest[np.cumsum(corpus.lengths) - 1]]
    return f1(tags[rest], corpus.gold[rest], lengths)


def majority(corpus, L):
    counts = np.stack([(tag == L).sum(axis=1) for tag in range(len(TAGS))], axis=1)
    return f1(counts.argmax(axis=1), corpus.gold, corpus.lengths)


@pytest.mark.parametrize("words", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_a_workers_o_is_a_vote_and_a_spammer_is_ignored(seed, words):
    corpus = make_corpus(300, seed)
    L = np.column_stack([crowd(corpus), worker(corpus, 0.1, 0.5, false_alarms=0.3)])
    assert scored(corpus, L, words=words) > majority(corpus, L) + 0.03


@pytest.mark.parametrize("words", [True, False])
@pytest.mark.parametrize("silence", [0, -1])
def test_a_rules_o_is_silence_even_beside_copies_that_agree(words, silence):
    corpus = make_corpus(300)
    lists = [range(20), range(20), range(20), range(5, 25), range(25, 35), range(35, 50)]
    L = np.column_stack([gazetteer(corpus, list(numbers)) for numbers in lists])
    text = corpus.text if words else {"lengths": corpus.lengths}
    given = np.where(L > 0, L, silence)
    assert_array_equal(AMCLTagger(TAGS).fit(given, **text).predict(given, **text), L.max(axis=1))


@pytest.mark.parametrize("noise", [0.05, 0.2])
def test_noise_on_single_tokens_does_not_split_spans(noise):
    corpus = make_corpus(300)
    shape = len(corpus.gold), 5
    random = corpus.rng.integers(len(TAGS), size=shape)
    L = np.where(corpus.rng.random(shape) < noise, random, corpus.gold[:, None])
    assert scored(corpus, L) > majority(corpus, L) - 0.01


def test_names_that_the_fit_never_saw_are_kept():
    corpus = make_corpus(300)
    L = np.column_stack([gazetteer(corpus, range(*ends)) for ends in [(0, 30), (20, 40), (35, 55)]])
    model = AMCLTagger(TAGS).fit(L, **corpus.text)
    words = [word.replace("x", "y") for word in corpus.words]
    assert_array_equal(model.predict(L, lengths=corpus.lengths, tokens=words), L.max(axis=1))


def test_a_name_is_joined_where_rules_find_parts_of_it():
    L = [[3, 0], [4, 3], [0, 4], [0, 0]] * 20
    assert AMCLTagger(TAGS).fit(L, lengths=[4] * 20).predict(L[:4]).tolist() == [3, 4, 4, 0]


def test_the_words_settle_what_two_workers_dispute():
    corpus = make_corpus(400)
    L = crowd(corpus, 2)
    assert scored(corpus, L) > scored(corpus, L, words=False) + 0.03


def test_labels_correct_a_source_and_teach_a_type_that_no_source_knows():
    corpus = make_corpus(300)
    L = np.column_stack([gazetteer(corpus, range(0, 60, 2)), gazetteer(corpus, range(0, 30, 2))])
    L[np.isin(corpus.words, ["w1", "w2", "w3", "w4"]), 1] = 1
    scores = [scored(corpus, L, first_labeled(corpus, n) if n else None) for n in (0, 10, 60)]
    assert scores[0] + 0.05 < scores[1] < scores[2]
    assert scores[2] > 0.95


@pytest.mark.parametrize("n_labeled", [1, 5, 30])
def test_labels_do_not_harm_a_good_crowd(n_labeled):
    corpus = make_corpus(400)
    L, Y = crowd(corpus, 6), first_labeled(corpus, n_labeled)
    assert scored(corpus, L, Y) > scored(corpus, L) - 0.005


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_features_help_if_they_say_something_and_change_nothing_if_not(form):
    corpus = make_corpus(300)
    L, Y, noise = (
        crowd(corpus, 2),
        first_labeled(corpus, 20),
        corpus.rng.normal(size=(len(corpus.gold), 30)),
    )
    telling = noise + 1.5 * corpus.rng.normal(size=(3, 30))[(corpus.gold + 1) // 2]
    for known in (None, Y):
        plain = scored(corpus, L, known, words=False)
        with_noise, with_signal = (
            scored(corpus, Sources(votes=L, features=form(X)), known, words=False)
            for X in (noise, telling)
        )
        assert with_noise == pytest.approx(plain, abs=0.005)
        assert with_signal > plain + 0.03


def test_probabilities_are_about_as_sure_as_they_are_right():
    corpus = make_corpus(500)
    L = crowd(corpus, 3)
    probs = AMCLTagger(TAGS).fit(L, **corpus.text).predict_proba(L, **corpus.text)
    assert probs.max(axis=1).mean() == pytest.approx(
        (probs.argmax(axis=1) == corpus.gold).mean(), abs=0.02
    )


@pytest.mark.parametrize("n_sentences", [1, 5, 40, 1000])
@pytest.mark.parametrize("n_rules", [1, 2])
def test_a_rule_can_say_that_there_is_no_entity(n_sentences, n_rules):
    tokens = [[f"Ida{at % 7}", "left", "in", "May"] for at in range(n_sentences)]
    names = {rule: [[(0, 1, "PER"), (3, 4, "PER")]] * n_sentences for rule in range(n_rules)}
    spans = names | {"months": [[(3, 4, "O")]] * n_sentences}
    table = np.tile(
        [[3] * n_rules + [-1], [-1] * (n_rules + 1), [-1] * (n_rules + 1), [3] * n_rules + [0]],
        (n_sentences, 1),
    )
    for L in spans, table:
        model = AMCLTagger(TAGS).fit(L, tokens=tokens)
        assert model.predict_spans(L, tokens=tokens) == [[(0, 1, "PER")]] * n_sentences
    assert AMCLTagger().fit(spans, tokens=tokens).tags_ == ["O", "B-PER", "I-PER"]


@pytest.mark.parametrize("wrong", [0, 1])
def test_one_gold_sentence_moves_few_tags_even_if_it_is_wrong(wrong):
    corpus = make_corpus(300)
    L, sentence = crowd(corpus, 3), np.repeat(np.arange(300), corpus.lengths)
    before = AMCLTagger(TAGS).fit(L, **corpus.text).predict(L, **corpus.text)
    for chosen in range(5):
        Y = np.where(sentence == chosen, corpus.gold * (1 - wrong), -1)
        after = AMCLTagger(TAGS).fit(L, Y, **corpus.text).predict(L, **corpus.text)
        assert (after != before).mean() < 0.03


@pytest.mark.parametrize("picked", [None, "random"])
@pytest.mark.parametrize("n_labeled", [0, 20, 150])
def test_empty_lists_for_unlabeled_sentences_are_refused(n_labeled, picked):
    corpus = make_corpus(300)
    L, Y = crowd(corpus), np.maximum(first_labeled(corpus, n_labeled), 0)
    with pytest.raises(ValueError, match="write None"):
        AMCLTagger(TAGS).fit(L, Y, picked=picked, **corpus.text)


def test_gold_that_is_declared_random_is_believed():
    corpus = make_corpus(200)
    L, Y = crowd(corpus), np.minimum(first_labeled(corpus, 100), 0)
    model = AMCLTagger(TAGS).fit(L, Y, picked="random", **corpus.text)
    assert (model.predict(L, **corpus.text) > 0).mean() < 0.01


def test_corrections_of_mistakes_do_no_harm():
    corpus = make_corpus(600)
    L, sentence = crowd(corpus, 3), np.repeat(np.arange(600), corpus.lengths)
    before = AMCLTagger(TAGS).fit(L, **corpus.text).predict(L, **corpus.text)
    chosen = np.unique(sentence[before != corpus.gold])[:30]
    Y = np.where(np.isin(sentence, chosen), corpus.gold, -1)
    words = dict.fromkeys(chosen.tolist(), "mistakes")
    model = AMCLTagger(TAGS).fit(L, Y, picked=words, **corpus.text)
    after = model.predict(L, Y=Y, **corpus.text)
    by_token = AMCLTagger(TAGS).fit(L, Y, picked=np.where(Y < 0, "", "mistakes"), **corpus.text)
    assert_array_equal(by_token.predict(L, Y=Y, **corpus.text), after)
    assert (
        f1(after, corpus.gold, corpus.lengths)
        >= f1(np.where(Y < 0, before, Y), corpus.gold, corpus.lengths) - 0.005
    )
