"""What gold sentences change: a linear-chain CRF, whose prior mean is the label-free estimate."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..._estimate.correction import correct
from ..._estimate.directions import Directions, Tables
from ..._utils.arrays import Array, Sparse
from ..features.weights import linear_logits
from .chain import Chain
from .label_free import Terms, VoteModel
from .runs import VETO, is_inside, kind_of
from .sentences import LOWER, PREFIX, SHAPE, SUFFIX, WORD, Sentences
from .votes import Votes
from .words import OnFeatures, find

# The prior standard deviations of the weights on a token's columns. They are also the columns'
# values, so saved weights depend on them.
_VOTE = 1.5  # A source's tag.
_TAG = 1.0  # The label-free tag, and whether any source has a span.
_USAGE = 1.5  # How the word is tagged elsewhere.
_WORD = 2.0
_SPELLING = 1.0  # The word's shape, prefix and suffix.

_NEIGHBOUR = 0.6  # The columns of the tokens before and after count this much.
_SCALE = 0.5  # The prior standard deviation of the factors on the label-free terms.
# A column has a weight for all entity tags, for all B tags, for all I tags, and for each type. So a
# label on one tag also teaches the related ones. These are their relative standard deviations.
_ENTITY, _PREFIX, _TYPE = 0.5, 0.5, 0.8
# A sentence's tags share its topic and its labeler's slips, so a few sentences are less evidence
# than their tokens suggest. With this many, the likelihood is raised to the power 1/2.
_FEW_SENTENCES = 5
_MOST_STEPS = 40


@dataclass(frozen=True, eq=False)
class Correction:
    keys: Array  # Those of the labeled tokens' columns, in order.
    weights: Array  # (keys, 3 x tags): on a token's own tags, the next token's and the last one's.
    scales: Array  # On the label-free terms.
    slopes: Array | None = None  # (features + 1, tags), with the intercept last.
    limits: Array | None = None  # For wild values of the features.
    moves: Array | None = None  # (tags, tags). Only files of format 2 have them.

    def scores(self, model: VoteModel, votes: Votes, path: Array) -> Array:
        """(tokens, tags), given the label-free `path`."""
        sentences, columns = votes.sentences, _columns(model, votes, path, self.keys)[0]
        scores = model.terms(votes).scores(self.scales)
        scores += _gathered(columns @ self.weights, sentences.first)
        if self.slopes is not None and len(sentences):
            scores += linear_logits(sentences.features, self.slopes, self.limits)
        return scores


def fit_correction(model: VoteModel, labeled: Sentences, picked: Array) -> Correction:
    """The most probable weights, given sentences that all have gold tags, and each one's code."""
    votes, gold, n_tags = model.read(labeled), labeled.gold, labeled.n_tags
    terms, path, chain = model.terms(votes), model.path(votes), Chain(labeled.first, n_tags)
    at_gold, groups = (np.arange(len(gold)), gold), _groups(n_tags)
    power = len(picked) / (len(picked) + _FEW_SENTENCES)

    def likelihood(scores: Array) -> tuple[float, Array]:
        errors, log_normaliser = chain.posterior(scores)
        errors[at_gold] -= 1
        return power * (log_normaliser - scores[at_gold].sum()), power * errors

    matrix, keys = _columns(model, votes, path)
    # Of the types, only those that a column was seen with get a weight, as in CRFsuite.
    seen = (groups[:, gold] + groups[:, path]).T
    seen[:, :3] = 1
    on_columns = _OnColumns(matrix, labeled.first, seen)
    directions: list[Directions] = [
        Tables(np.array([terms.scores(unit) for unit in _SCALE * np.eye(Terms.COUNT)])),
        _Grouped(on_columns, groups),
    ]
    on_features = None if labeled.features is None else OnFeatures(labeled.features)
    if on_features and on_features.explain(groups[:, gold].T):
        directions.append(_Grouped(on_features, groups))
    guesses, by_token = [1.0 * (path[:, None] == np.arange(n_tags))], picked[labeled.sentence]
    scales, point, *slopes = correct(
        likelihood, terms.scores(), directions, by_token, guesses, _MOST_STEPS
    )

    weights = (on_columns.weights(point).reshape(-1, len(groups)) @ groups).reshape(len(keys), -1)
    if not (on_features and slopes):
        return Correction(keys, weights, 1 + _SCALE * scales)
    linear = on_features.linear_model(slopes[0] @ groups)
    return Correction(keys, weights, 1 + _SCALE * scales, linear, on_features.scaling.limits)


def _columns(
    model: VoteModel, votes: Votes, path: Array, keys: Array | None = None
) -> tuple[Sparse, Array]:
    """What is known of each token, as (tokens, keys), and the keys: by default, all that occur."""
    sentences, lexicon = votes.sentences, model.lexicon
    every = np.arange(len(sentences))
    said = sentences.runs.take((sentences.runs.kind > 0) | (sentences.runs.kind == VETO))
    token, run, tag = said.tags()
    parts: list[tuple[Array, Array, Array | float]] = [
        (token, said.source[run] * sentences.n_tags + tag, _VOTE),
        (every, path, _TAG),
        (every, votes.voted, _TAG),
    ]
    if len(lexicon.keys) and (forms := sentences.forms) is not None:
        usage = lexicon.counts[find(lexicon.keys, forms[:, WORD])].tocoo()
        share = usage.data / (np.bincount(usage.row, usage.data)[usage.row] + 1)
        parts += [(usage.row, usage.col, _USAGE * share), (every, forms[:, LOWER], _WORD)]
        parts += [(every, forms[:, form], _SPELLING) for form in (SHAPE, PREFIX, SUFFIX)]
    token = np.concatenate([token for token, _, _ in parts])
    key = np.concatenate([key + np.int64(at << 40) for at, (_, key, _) in enumerate(parts)])
    value = np.concatenate([np.broadcast_to(value, len(token)) for token, _, value in parts])
    keys = np.unique(key) if keys is None else keys
    column = find(keys, key)
    known = column < len(keys)
    entries = value[known], (token[known], column[known])
    return sp.csr_array(entries, shape=(len(sentences), len(keys))), keys


def _groups(n_tags: int) -> Array:
    """(groups, tags): the tags that share a weight, times that weight's standard deviation."""
    tags = np.arange(n_tags)
    types = kind_of(tags) == np.arange(1, n_tags // 2 + 1)[:, None]
    prefixes = np.array([tags % 2 == 1, is_inside(tags)])
    return np.vstack([_ENTITY * (tags > 0), _PREFIX * prefixes, _TYPE * types])


class _OnColumns:
    """Directions for the columns of a token and of its neighbours, on a table like `seen`.

    A point is flat. It has a weight wherever a column occurs with a nonzero entry of `seen`.
    """

    def __init__(self, matrix: Sparse, first: Array, seen: Array) -> None:
        self._matrix, self._transposed, self._first = matrix, matrix.T.tocsr(), first
        self._shape = matrix.shape[1], 3 * seen.shape[1]
        self._free = np.flatnonzero(self._transposed @ _scattered(seen, first))
        self._spread = np.where(self._free % self._shape[1] < seen.shape[1], 1, _NEIGHBOUR)

    def weights(self, point: Array) -> Array:
        table = np.zeros(self._shape)
        table.ravel()[self._free] = self._spread * point
        return table

    def times(self, point: Array) -> Array:
        return _gathered(self._matrix @ self.weights(point), self._first)

    def total(self, table: Array) -> Array:
        return self._spread * (self._transposed @ _scattered(table, self._first)).take(self._free)

    def curvature(self, table: Array) -> Array:
        sums = self._transposed.power(2) @ _scattered(table, self._first)
        return self._spread**2 * sums.take(self._free)


class _Grouped:
    """Directions that move groups of tags, as directions that move the tags."""

    def __init__(self, directions: Directions, groups: Array) -> None:
        self._directions, self._groups = directions, groups

    def times(self, point: Array) -> Array:
        return self._directions.times(point) @ self._groups

    def total(self, table: Array) -> Array:
        return self._directions.total(table @ self._groups.T)

    def curvature(self, table: Array) -> Array:
        return self._directions.curvature(table @ self._groups.T**2)


def _gathered(table: Array, first: Array) -> Array:
    """What each token gets from itself, from the token before it and from the token after it."""
    own, to_next, to_last = np.hsplit(table, 3)
    scores, joined = own.copy(), ~first[1:, None]
    np.add(scores[1:], to_next[:-1], out=scores[1:], where=joined)
    np.add(scores[:-1], to_last[1:], out=scores[:-1], where=joined)
    return scores


def _scattered(errors: Array, first: Array) -> Array:
    """The transpose of `_gathered`."""
    table, joined = np.zeros((len(errors), 3, errors.shape[1])), ~first[1:, None]
    table[:, 0], table[:-1, 1], table[1:, 2] = errors, errors[1:] * joined, errors[:-1] * joined
    return table.reshape(len(errors), -1)
