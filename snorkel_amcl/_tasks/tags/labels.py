"""What gold sentences change: a linear-chain CRF, whose prior mean is the label-free estimate."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._utils.arrays import Array, Sparse
from ..._utils.descent import descend
from ..._utils.progress import tick
from . import constants
from .chain import Chain
from .runs import is_inside, kind_of
from .sentences import LOWER, PREFIX, SHAPE, SUFFIX, WORD
from .votes import Terms, Votes
from .words import Lexicon, Scaled, find

_TYPICAL_VARIANCE = 0.05  # Of a tag under the posterior. It only preconditions the descent.


@dataclass(frozen=True, eq=False)
class Correction:
    keys: Array  # Those of the labeled tokens' columns, in order.
    weights: Array  # (keys, 3 x tags): on a token's own tags, the next token's and the last one's.
    slopes: Array | None  # (features + 1, tags), with the intercept last.
    moves: Array  # (tags, tags)
    scales: Array  # On the label-free terms.

    def scores(self, terms: Terms, columns: Columns) -> Array:
        sentences = columns.sentences
        scores = terms.scores(self.scales)
        scores += _gathered(columns.matrix(self.keys) @ self.weights, sentences.first)
        if self.slopes is not None:
            scores += sentences.features @ self.slopes[:-1] + self.slopes[-1]
        return scores


class Columns:
    """What is known of each token, as keyed entries. A value is its weight's prior spread."""

    def __init__(self, votes: Votes, path: Array, lexicon: Lexicon) -> None:
        sentences = self.sentences = votes.sentences
        every, n_tags = np.arange(len(sentences)), sentences.n_tags
        groups: list[tuple[Array, Array, Array | float]] = [
            (votes.token, votes.source * n_tags + votes.tag, constants.VOTE_SPREAD),
            (every, path, constants.TAG_SPREAD),
            (every, votes.voted, constants.TAG_SPREAD),
        ]
        if len(lexicon.keys) and (forms := sentences.forms) is not None:
            usage = lexicon.usage(forms[:, WORD])
            usage *= constants.USAGE_SPREAD / (usage.sum(axis=1, keepdims=True) + 1)
            token, tag = np.nonzero(usage)
            groups += [
                (token, tag, usage[token, tag]),
                (every, forms[:, LOWER], constants.WORD_SPREAD),
            ]
            groups += [
                (every, forms[:, at], constants.SPELLING_SPREAD) for at in (SHAPE, PREFIX, SUFFIX)
            ]
        self.token = np.concatenate([token for token, _, _ in groups])
        self.key = np.concatenate(
            [key + np.int64(at << 40) for at, (_, key, _) in enumerate(groups)]
        )
        self.value = np.concatenate(
            [np.broadcast_to(value, len(token)) for token, _, value in groups]
        )

    def matrix(self, keys: Array) -> Sparse:
        """(tokens, keys). Entries with other keys are left out."""
        column = find(keys, self.key)
        known = column < len(keys)
        entries = self.value[known], (self.token[known], column[known])
        return sp.csr_array(entries, shape=(len(self.sentences), len(keys)))


def legal_moves(n_tags: int) -> Array:
    """0 for a move that BIO allows, and -inf for an I tag after anything but its own type."""
    tags = np.arange(n_tags)
    return np.where(is_inside(tags) & (kind_of(tags)[:, None] != kind_of(tags)), -np.inf, 0)


def fit_correction(terms: Terms, columns: Columns) -> Correction:
    """The most probable weights, given sentences that all have gold tags."""
    sentences = columns.sentences
    gold, first, n_tags = sentences.gold, sentences.first, sentences.n_tags
    chain, legal, keys = Chain(first), legal_moves(n_tags), np.unique(columns.key)
    matrix = columns.matrix(keys)
    transposed = matrix.T.tocsr()
    scaled = (
        None if sentences.features is None else Scaled(sentences.features, np.eye(n_tags)[gold])
    )
    parts = np.stack([terms.scores(unit).ravel() for unit in np.eye(Terms.COUNT)])
    gold_moves = np.zeros((n_tags, n_tags))
    np.add.at(gold_moves, (np.where(first, 0, np.roll(gold, 1)), gold), 1)
    at_gold, basis = (np.arange(len(gold)), gold), _tag_basis(n_tags)
    window = np.kron(np.diag([1, constants.NEIGHBOUR, constants.NEIGHBOUR]), basis)
    pairs = np.sqrt(constants.MOVE_SPREAD) * basis

    # The variables have a standard normal prior. Each is listed with its column's sum of squares.
    squares = [
        np.outer(matrix.power(2).sum(axis=0), (window**2).sum(axis=1)),
        np.outer([] if scaled is None else scaled.squares, (basis**2).sum(axis=1)),
        pairs**2 @ gold_moves @ (pairs**2).T,
        constants.SCALE_SPREAD**2 * (parts**2).sum(axis=1) / n_tags,
    ]
    ends = np.cumsum([part.size for part in squares])[:-1]

    def unpacked(point: Array) -> list[Array]:
        pieces = zip(np.split(point, ends), squares, strict=True)
        weights, slopes, moves, scales = (piece.reshape(like.shape) for piece, like in pieces)
        scales = 1 + constants.SCALE_SPREAD * scales
        return [weights @ window, slopes @ basis, pairs.T @ moves @ pairs, scales]

    def objective(point: Array) -> tuple[float, Array]:
        weights, slopes, moves, scales = unpacked(point)
        scores = (scales @ parts).reshape(-1, n_tags) + _gathered(matrix @ weights, first)
        if scaled is not None:
            scores += scaled.times(slopes)
        posterior = chain.posterior(scores, moves + legal)
        errors = posterior.probs
        errors[at_gold] -= 1
        gradient: list[Any] = [
            transposed @ _scattered(errors, first) @ window.T,
            [] if scaled is None else scaled.total(errors) @ basis.T,
            pairs @ (posterior.moves - gold_moves) @ pairs.T,
            constants.SCALE_SPREAD * (parts @ errors.ravel()),
        ]
        loss = posterior.log_normaliser - scores[at_gold].sum() - np.vdot(moves, gold_moves)
        return loss + point @ point / 2, point + np.concatenate(gradient, axis=None)

    curvature, values = 1 + _TYPICAL_VARIANCE * np.concatenate(squares, axis=None), []
    for here in islice(descend(objective, 0 * curvature, curvature), constants.MOST_STEPS):
        values.append(here.value)
        tick("labels")
        if len(values) > 3 and values[-4] - here.value < constants.SETTLED * (
            values[0] - here.value
        ):
            break
    weights, slopes, moves, scales = unpacked(here.point)
    linear = None if scaled is None else scaled.linear_model(slopes)
    return Correction(keys, weights, linear, moves, scales)


def _tag_basis(n_tags: int) -> Array:
    """A standard normal row times this has the prior covariance of one column's weights."""
    tags = np.arange(n_tags)
    groups = tags > 0, kind_of(tags), (tags > 0) + 1 * is_inside(tags), tags
    shared = zip(constants.SHARED_SPREADS, groups, strict=True)
    return np.linalg.cholesky(sum(s**2 * np.equal.outer(group, group) for s, group in shared)).T


def _gathered(table: Array, first: Array) -> Array:
    """What each token gets from itself, from the token before it and from the token after it."""
    own, to_next, to_last = np.hsplit(table, 3)
    scores, joined = own.copy(), ~first[1:, None]
    scores[1:] += to_next[:-1] * joined
    scores[:-1] += to_last[1:] * joined
    return scores


def _scattered(errors: Array, first: Array) -> Array:
    """The transpose of `_gathered`."""
    table, joined = np.zeros((len(errors), 3, errors.shape[1])), ~first[1:, None]
    table[:, 0], table[:-1, 1], table[1:, 2] = errors, errors[1:] * joined, errors[:-1] * joined
    return table.reshape(len(errors), -1)
