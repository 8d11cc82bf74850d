"""What a token says of itself: how its word and its shape are tagged, and what its features say."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice

import numpy as np
import scipy.sparse as sp

from ..._utils.arrays import Array, Matrix, Sparse, softmax, softmax_with_normaliser
from ..._utils.descent import descend
from ..._utils.progress import tick
from . import constants
from .runs import kind_of
from .sentences import SHAPE, WORD, Sentences

_NEGLIGIBLE = 1e-3  # A smaller count is not stored.
_FEATURE_STEPS = 15
_BEYOND_CHANCE = 1.5  # Times the squared covariance that unrelated features have on average.


@dataclass(frozen=True, eq=False)
class Lexicon:
    """The chances of each kind for a token, before any source is asked."""

    prior: Array  # By kind.
    keys: Array  # The words' and the shapes' hashes, in order.
    counts: Sparse  # (keys + 1, tags): how their tokens are tagged. The last row is empty.
    slopes: Array | None  # (features + 1, kinds), with the intercept last.

    def usage(self, keys: Array) -> Array:
        """(tokens, tags): the counts of each word or shape."""
        return self.counts[find(self.keys, keys)].toarray()

    def probs(self, sentences: Sentences) -> Array:
        """(tokens, kinds)."""
        counts, tilt = None, None
        if len(self.keys) and sentences.forms is not None:
            by_kind = one_hot(kind_of(np.arange(sentences.n_tags)), len(self.prior))
            table, keys = self.counts @ by_kind, sentences.forms.T
            counts = [table[find(self.keys, keys[form])].toarray() for form in (SHAPE, WORD)]
        if self.slopes is not None:
            tilt = sentences.features @ self.slopes[:-1] + self.slopes[-1]
        return _backed_off(np.tile(self.prior, (len(sentences), 1)), counts, tilt)


class LexiconFit:
    """Learns a `Lexicon` from the kinds of the `voted` tokens. The others are taken for O."""

    def __init__(self, sentences: Sentences, voted: Array) -> None:
        self.sentences, self.voted = sentences, voted
        self.keys = np.zeros(0, np.int64)
        if sentences.forms is not None:
            self.keys, ids = np.unique(sentences.forms.T[[SHAPE, WORD]], return_inverse=True)
            self.ids, self.sizes = ids.reshape(2, -1), np.bincount(ids.ravel())
            self.own = self.ids[:, voted]
            shapes, words = (one_hot(own, len(self.keys)) for own in self.own)
            self.members = shapes + words
        self.slopes: Array | None = None
        self.tilt: Array | None = None

    def left_out(self, probs: Array) -> tuple[Array, Array]:
        """The prior, and each voted token's chances by all the tokens but itself."""
        prior, counts = self._prior(probs), None
        if len(self.keys):
            table = self._counts(probs)
            counts = [np.maximum(table.take(own, axis=0) - probs, 0) for own in self.own]
        return prior, _backed_off(np.tile(prior, (len(probs), 1)), counts, self.tilt)

    def learn_features(self, probs: Array) -> None:
        """A logistic regression on the features, for what the shape leaves unexplained."""
        if (features := self.sentences.features) is None:
            return
        expected: Array = np.tile(self._prior(probs), (len(self.sentences), 1))
        if len(self.keys):
            expected = _smoothed(self._counts(probs)[self.ids[0]], expected)
        target: Array = np.zeros(expected.shape)
        target[:, 0], target[self.voted] = 1, probs
        scaled, offset = Scaled(features, target - expected), np.log(expected)

        def objective(point: Array) -> tuple[float, Array]:
            logits = offset + scaled.times(point.reshape(-1, target.shape[1]))
            fitted, normaliser = softmax_with_normaliser(logits)
            loss = normaliser.sum() - np.vdot(target, logits) + point @ point / 2
            return loss, point + scaled.total(fitted - target).ravel()

        curvature = 1 + np.outer(scaled.squares, target.var(axis=0)).ravel()
        for here in islice(descend(objective, 0 * curvature, curvature), _FEATURE_STEPS):
            point = here.point.reshape(-1, target.shape[1])
            tick("features")
        self.slopes, self.tilt = scaled.linear_model(point), scaled.times(point)[self.voted]

    def lexicon(self, probs: Array, inside: Array) -> Lexicon:
        """`inside` tells which voted tokens go on with a span."""
        tags = np.arange(2 * probs.shape[1] - 1)
        table = np.zeros((1, len(tags)))
        if len(self.keys):
            by_tag = probs[:, kind_of(tags)] * (inside[:, None] == (tags % 2 == 0))
            table = np.vstack([self._counts(by_tag), table])
        counts = sp.csr_array(table * (table > _NEGLIGIBLE))
        return Lexicon(self._prior(probs), self.keys, counts, self.slopes)

    def _prior(self, probs: Array) -> Array:
        counts = probs.sum(axis=0) + 1
        counts[0] += len(self.sentences) - len(probs)
        return counts / counts.sum()

    def _counts(self, probs: Array) -> Array:
        """By key. What the other columns leave of a key's tokens is O."""
        table = self.members.T @ probs
        table[:, 0] = np.maximum(self.sizes - table[:, 1:].sum(axis=1), 0)
        return table


class Scaled:
    """Features as if centred, and scaled so that standard normal weights suit them.

    They shrink to nothing if they are no more related to the `targets` than chance would make them.
    """

    def __init__(self, features: Matrix, targets: Array) -> None:
        self.features, n_rows = features, features.shape[0]
        self.mean = np.asarray(features.mean(axis=0, dtype=float))
        if sp.issparse(features):  # A rare word's column must not be blown up.
            variance = features.astype(float).power(2).mean(axis=0) - self.mean**2
            unit = np.ones(len(variance))
        else:
            unit = variance = features.var(axis=0, dtype=float)
        varies = variance > 1e-12 * self.mean**2
        share = np.where(varies, variance / np.where(varies, unit, 1), 0)
        size = constants.FEATURE_SPREAD**2 / (share.sum() or 1)
        self.scale = np.sqrt(size * varies / np.where(varies, unit, 1))[:, None]
        related = (self.total(targets) ** 2).sum()
        chance = size * share.sum() * n_rows * targets.var(axis=0).sum()
        worth = 1 - _BEYOND_CHANCE * chance / related if related > _BEYOND_CHANCE * chance else 0
        self.scale *= np.sqrt(worth)
        self.squares = worth * n_rows * size * share  # Each scaled column's sum of squares.

    def linear_model(self, weights: Array) -> Array:
        """The same weights for the features as they are, with the intercept last."""
        return np.vstack([self.scale * weights, -self.mean @ (self.scale * weights)])

    def times(self, weights: Array) -> Array:
        table = self.linear_model(weights)
        return self.features @ table[:-1].astype(self.features.dtype) + table[-1]

    def total(self, table: Array) -> Array:
        sums = self.features.T @ table.astype(self.features.dtype)
        return self.scale * (sums - np.outer(self.mean, table.sum(axis=0)))


def one_hot(columns: Array, width: int) -> Sparse:
    entries = np.ones(len(columns)), columns, np.arange(len(columns) + 1)
    return sp.csr_array(entries, shape=(len(columns), width))


def find(keys: Array, wanted: Array) -> Array:
    """Positions among sorted `keys`, or their number for a key that they lack."""
    at = np.searchsorted(keys, wanted)
    return np.where(np.append(keys, -1)[at] == wanted, at, len(keys))


def _backed_off(probs: Array, counts: list[Array] | None, tilt: Array | None) -> Array:
    """A rare word falls back on its features and its shape, and a rare shape on all the tokens."""
    if counts:
        probs = _smoothed(counts[0], probs)
    if tilt is not None:
        probs = softmax(np.log(probs) + tilt) + 1e-12
    return _smoothed(counts[1], probs) if counts else probs


def _smoothed(counts: Array, prior: Array) -> Array:
    total = np.einsum("tk->t", counts)[:, None]
    return (counts + constants.PRIOR_TOKENS * prior) / (total + constants.PRIOR_TOKENS)
