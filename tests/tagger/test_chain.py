"""The chain against sums over every path, and a plain loop."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax

from snorkel_amcl._tasks.tags.chain import Chain
from snorkel_amcl._tasks.tags.runs import Runs, first_tokens
from snorkel_amcl._tasks.tags.summary import span_probs
from tests.tagger.corpus import read_spans


def legal_moves(n_tags):
    """An I tag, which is even, follows itself or the B tag before it."""
    tags = range(n_tags)
    return np.array(
        [[0 if b % 2 or not b or b - a in (0, 1) else -np.inf for b in tags] for a in tags]
    )


def every_path(scores, moves):
    paths = np.array(list(product(range(len(moves)), repeat=len(scores))))
    before = np.column_stack([np.zeros(len(paths), int), paths[:, :-1]])
    return paths, before, (scores[np.arange(len(scores)), paths] + moves[before, paths]).sum(axis=1)


@pytest.mark.parametrize(
    ("n_tags", "longest", "scored"), [(5, 5, True), (5, 5, False), (41, 3, False)]
)
def test_the_chain_agrees_with_a_sum_over_all_paths(n_tags, longest, scored):
    rng, lengths = np.random.default_rng(0), np.array([3, 1, longest, 2])
    scores, moves = 2 * rng.normal(size=(lengths.sum(), n_tags)), rng.normal(size=(n_tags, n_tags))
    probs, normaliser, best = [], 0, []
    for sentence in np.split(scores, np.cumsum(lengths)[:-1]):
        paths, _, totals = every_path(sentence, legal_moves(n_tags) + scored * moves)
        probs += [np.bincount(column, softmax(totals), n_tags) for column in paths.T]
        normaliser += logsumexp(totals)
        best += paths[totals.argmax()].tolist()

    chain = Chain(first_tokens(lengths), n_tags, moves if scored else None)
    found, log_normaliser = chain.posterior(scores)

    assert_allclose(found, probs, atol=1e-12)
    assert log_normaliser == pytest.approx(normaliser)
    assert_array_equal(chain.best_path(scores), best)


@pytest.mark.parametrize("stickiness", [0, 8])
def test_a_long_document_in_pieces_agrees_with_a_plain_loop(stickiness):
    """With sticky I tags, spans run through many pieces and the chain is slow to forget."""
    rng, n = np.random.default_rng(0), 700
    scores = 0.5 * rng.normal(size=(n, 5))
    moves = legal_moves(5) + np.diag([0, 0, stickiness, 0, stickiness])
    forward, backward, best, back = [moves[0] + scores[0]], [np.zeros(5)], moves[0] + scores[0], []
    for at in range(1, n):
        forward.append(logsumexp(forward[-1][:, None] + moves, axis=0) + scores[at])
        backward.append(logsumexp(moves + scores[n - at] + backward[-1], axis=1))
        back.append((best[:, None] + moves).argmax(axis=0))
        best = (best[:, None] + moves).max(axis=0) + scores[at]
    path = [best.argmax()]
    for pointers in back[::-1]:
        path.append(pointers[path[-1]])

    chain = Chain(first_tokens(np.array([n])), 5, moves)

    expected = softmax(np.add(forward, backward[::-1]), axis=1)
    assert_allclose(chain.posterior(scores)[0], expected, atol=1e-7)
    assert_array_equal(chain.best_path(scores), path[::-1])


def test_scores_that_insist_on_an_illegal_path_give_a_legal_one():
    scores = 5000.0 * np.eye(5)[[2, 4, 2, 0, 4]]
    chain = Chain(first_tokens(np.array([5])), 5)
    assert np.isfinite(legal_moves(5)[[0, *(path := chain.best_path(scores))[:-1]], path]).all()
    assert_allclose(chain.posterior(scores)[0].sum(axis=1), 1)


def test_a_spans_probability_is_that_of_the_paths_that_have_it():
    scores, first = np.random.default_rng(0).normal(size=(4, 5)), first_tokens(np.array([4]))
    paths, _, totals = every_path(scores, legal_moves(5))
    spans = [(start, end, "PER") for start in range(4) for end in range(start + 1, 5)]
    read = [read_spans(path, [4]) for path in paths]
    expected = [softmax(totals) @ [span in found for found in read] for span in spans]

    start, stop = np.array([span[:2] for span in spans]).T
    probs = Chain(first, 5).posterior(scores)[0]

    assert_allclose(span_probs(Runs(0 * start, start, stop, 0 * start + 2), probs, first), expected)
