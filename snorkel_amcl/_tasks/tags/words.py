"""What a token says of itself: how its word and its shape are tagged, and what its features say."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.special import logit

from ..._data.sampling import sample_units
from ..._estimate.correction import correct, softmax_likelihood
from ..._inputs.picked import Picked
from ..._utils.arrays import Array, Matrix, Sparse, softmax
from ..features.scaling import Scaling
from ..features.weights import feature_keys, linear_logits
from .runs import kind_of
from .sentences import SHAPE, WORD, Sentences
from .votes import Votes

_PRIOR_TOKENS = 5.0  # What a prior is worth beside a word's own tokens.
_LEAST_COUNT = 1e-3  # A smaller count is not stored.
_FEATURE_SPREAD = 3.0  # The prior standard deviation of the logits that features add.
_BEYOND_CHANCE = 1.5  # Times the squared covariance that unrelated features have on average.
_FEATURE_TOKENS = 30_000  # The features' weights are fitted on a sample of this many tokens,
_FEATURE_STEPS = 15  # in this many steps.


@dataclass(frozen=True, eq=False)
class Lexicon:
    """The chances of each kind for a token, before any source is asked."""

    prior: Array  # By kind.
    keys: Array  # The words' and the shapes' hashes, in order.
    counts: Sparse  # (keys + 1, tags): how their tokens are tagged. The last row is empty.
    slopes: Array | None = None  # (features + 1, kinds), with the intercept last.
    limits: Array | None = None  # For wild values of the features.
    # The fit counted each of its own voted tokens, and could not count a new one. So the word of a
    # voted token is taken to have been in an entity at least this often. It is 0 in format 2.
    own_count: float = 1.0

    @cached_property
    def _by_kind(self) -> Sparse:
        return self.counts @ one_hot(kind_of(np.arange(self.counts.shape[1])), len(self.prior))

    def evidence(self, votes: Votes, tokens: Array) -> tuple[Array, Array]:
        """What some tokens' own chances add to the log odds of an entity, and to each type's logit.

        A rare word falls back on its features and its shape, and a rare shape on all the tokens.
        """
        sentences, least = votes.sentences, self.own_count * votes.voted[tokens]
        forms = None if sentences.forms is None else sentences.forms[tokens]
        probs = self.updated(np.tile(self.prior, (len(tokens), 1)), forms, SHAPE, least)
        if self.slopes is not None and sentences.features is not None and len(tokens):
            tilt = linear_logits(sentences.features[tokens], self.slopes, self.limits)
            probs = softmax(np.log(probs) + tilt) + 1e-12
        probs = self.updated(probs, forms, WORD, least)
        odds = np.log(np.einsum("tk->t", probs[:, 1:]) / probs[:, 0]) + logit(self.prior[0])
        return odds, np.log(probs[:, 1:] / self.prior[1:])

    def updated(self, probs: Array, forms: Array | None, form: int, least: Array | int) -> Array:
        """The posterior mean under a Dirichlet prior, given the counts of each token's `form`."""
        if not len(self.keys) or forms is None:
            return probs
        counts = self._by_kind[find(self.keys, forms[:, form])].toarray()
        lacking = np.maximum(least - np.einsum("tk->t", counts[:, 1:]), 0)
        counts[:, 1:] += probs[:, 1:] * (lacking / np.einsum("tk->t", probs[:, 1:]))[:, None]
        counts += _PRIOR_TOKENS * probs
        return counts / np.einsum("tk->t", counts)[:, None]


def fit_lexicon(sentences: Sentences, voted: Array, kinds: Array, inside: Array) -> Lexicon:
    """From the `voted` tokens' chances of each kind, and whether each goes on with a span.

    The other tokens are taken for O.
    """
    prior = kinds.sum(axis=0) + 1
    prior[0] += np.count_nonzero(~voted)
    keys, counts = np.zeros(0, np.int64), sp.csr_array((1, sentences.n_tags))
    if sentences.forms is not None:
        row, kind = np.nonzero(kinds > _LEAST_COUNT)
        cells = row, np.maximum(2 * kind - ~inside[row], 0)
        by_tag = sp.csr_array((kinds[row, kind], cells), shape=(len(kinds), sentences.n_tags))
        keys = np.unique(sentences.forms[:, [SHAPE, WORD]])
        counts.resize(len(keys) + 1, sentences.n_tags)
        for ids in (find(keys, sentences.forms[:, form]) for form in (SHAPE, WORD)):
            others = ids[~voted]
            counts += sp.csr_array((np.ones(len(others)), (others, 0 * others)), counts.shape)
            counts += one_hot(ids[voted], len(keys) + 1).T @ by_tag
    lexicon = Lexicon(prior / prior.sum(), keys, counts)
    if sentences.features is None:
        return lexicon

    # A logistic regression on the features, for what the shape leaves unexplained.
    sample = np.sort(sample_units(feature_keys(sentences.features), _FEATURE_TOKENS))
    target = np.tile(np.eye(len(prior))[0], (len(sample), 1))
    target[voted[sample]] = kinds[(np.cumsum(voted) - 1)[sample[voted[sample]]]]
    forms = None if sentences.forms is None else sentences.forms[sample]
    by_shape = lexicon.updated(np.tile(lexicon.prior, (len(sample), 1)), forms, SHAPE, 0)
    slopes, picked = OnFeatures(sentences.features[sample]), np.full(len(sample), Picked.RANDOM)
    if not slopes.explain(target - by_shape):
        return lexicon
    likelihood = softmax_likelihood(target, np.ones(len(sample)))
    (point,) = correct(likelihood, np.log(by_shape), [slopes], picked, [], _FEATURE_STEPS)
    return replace(lexicon, slopes=slopes.linear_model(point), limits=slopes.scaling.limits)


class OnFeatures:
    """Directions for a regression on scaled features. A point is (features, classes)."""

    def __init__(self, features: Matrix) -> None:
        self.scaling = Scaling.of(features)
        self._scaled = self.scaling.apply(features)

    def explain(self, table: Array) -> bool:
        """Whether the features are more related to a table's columns than by chance."""
        squares = np.square(table - table.mean(axis=0)).sum()
        return bool(np.square(self._scaled.total(table)).sum() > _BEYOND_CHANCE * squares)

    def times(self, point: Array) -> Array:
        return _FEATURE_SPREAD * self._scaled.times(point)

    def total(self, table: Array) -> Array:
        return _FEATURE_SPREAD * self._scaled.total(table)

    def curvature(self, table: Array) -> Array:
        width = len(self.scaling.used)  # The features' variances add up to 1.
        return np.tile(_FEATURE_SPREAD**2 * table.sum(axis=0) / max(width, 1), (width, 1))

    def linear_model(self, point: Array) -> Array:
        """The point as (features + 1, classes) on the features as they came."""
        return self.scaling.linear_model(_FEATURE_SPREAD * point, np.zeros(point.shape[1]))


def one_hot(columns: Array, width: int) -> Sparse:
    entries = np.ones(len(columns)), columns, np.arange(len(columns) + 1)
    return sp.csr_array(entries, shape=(len(columns), width))


def find(keys: Array, wanted: Array) -> Array:
    """Positions among sorted `keys`, or their number for a key that they lack."""
    if not len(keys):
        return np.zeros(len(wanted), np.intp)
    at = np.searchsorted(keys, wanted)
    return np.where(keys.take(at, mode="clip") == wanted, at, len(keys))
