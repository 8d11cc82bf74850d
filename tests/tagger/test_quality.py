"""How good the tags are, on made-up sources and on real ones."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.common import load_set
from snorkel_amcl import AMCLTagger, Sources
from snorkel_amcl._tasks.tags import labels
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


def test_the_crfs_gradient_is_that_of_its_loss(monkeypatch):
    corpus, descend, checked = make_corpus(12), labels.descend, []

    def checking(objective, start, curvature):
        point, direction = 0.1 * corpus.rng.normal(size=(2, len(start)))
        ends = [objective(point + step * direction)[0] for step in (1e-5, -1e-5)]
        checked.append([(ends[0] - ends[1]) / 2e-5, objective(point)[1] @ direction])
        return descend(objective, start, curvature)

    monkeypatch.setattr(labels, "descend", checking)
    L = Sources(votes=crowd(corpus), features=np.eye(5)[corpus.gold])
    AMCLTagger(TAGS).fit(L, Y_train=corpus.gold, **corpus.text)
    assert_allclose(*checked[0], rtol=1e-6)


def test_probabilities_are_about_as_sure_as_they_are_right():
    corpus = make_corpus(500)
    L = crowd(corpus, 3)
    probs = AMCLTagger(TAGS).fit(L, **corpus.text).predict_proba(L, **corpus.text)
    assert probs.max(axis=1).mean() == pytest.approx(
        (probs.argmax(axis=1) == corpus.gold).mean(), abs=0.02
    )


@pytest.mark.parametrize(
    ("name", "least"),
    {"bc5cdr": 83.3, "conll": 70, "crowd_conll": 75, "ncbi": 79.6, "restaurants": 48.2}.items(),
)
def test_real_sets(data_dir, name, least):
    path = data_dir.parent / "tasks" / "tags" / f"{name}.npz"
    if not path.exists():
        pytest.skip("The sets of tags are absent.")
    data = load_set(path)
    text, tags = {"lengths": data["lengths"], "tokens": data["text"]}, data["tags"].tolist()
    found = AMCLTagger(tags).fit(data["L"], **text).predict(data["L"], **text)
    assert 100 * f1(found, data["y"], data["lengths"], tags) > least
