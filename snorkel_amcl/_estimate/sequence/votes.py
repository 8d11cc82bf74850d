"""The estimate without labels: three weighted votes, which a chain then reconciles.

Is a token in an entity, of which type, and does it go on from the token before? The first two are
Dawid-Skene models, fitted by EM. They are kept apart because one model of all the tags, such as an
HMM, finds a use for its rare states: they come to mean "only this source speaks here".
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, logit

from ..._data.sentences import Sentences
from ..._inputs.tags import Runs, is_inside, kind_of
from ..._utils.arrays import Array, softmax
from ..._utils.progress import tick
from . import constants
from .words import Lexicon, LexiconFit

_LEAST_PROBABILITY = 1e-4  # Of a type. Sources that agree are never as sure as their product.


class Votes:
    """The sources' spans, token by token. A token is *voted* if it is in any of them."""

    def __init__(self, sentences: Sentences) -> None:
        self.sentences, self.outside = sentences, sentences.outside
        self.token, run, self.tag = sentences.spans.tags()
        self.source = sentences.spans.source[run]
        self.voted = np.bincount(self.token, minlength=len(sentences)) > 0
        self.row = (np.cumsum(self.voted) - 1)[self.token]  # Among the voted tokens.
        self.count = np.bincount(self.row)  # How many sources have each in a span.

    @cached_property
    def types(self) -> sp.csr_array:
        """(voted tokens, sources x types), of 0 and 1."""
        n_types = self.sentences.n_types
        cells = self.row, self.source * n_types + kind_of(self.tag) - 1
        shape = len(self.count), self.sentences.n_sources * n_types
        return sp.csr_array((np.ones(len(self.row)), cells), shape=shape)

    def for_entity(self, weights: Array) -> Array:
        """By voted token: the total weight of the sources that have it in a span."""
        return np.bincount(self.row, weights[self.source], len(self.count))

    def for_outside(self, weights: Array) -> Array:
        """By token: the total weight of the sources that say O."""
        size, runs = len(self.voted) + 1, self.outside
        start, stop = (np.bincount(at, weights[runs.source], size) for at in runs[1:3])
        return np.cumsum(start - stop)[:-1]

    def hits(self, values: Array) -> Array:
        """By source: the sum over the tokens in its spans, of one value for each."""
        return np.bincount(self.source, values, self.sentences.n_sources)

    def misses(self, values: Array) -> Array:
        """By source: the sum over the voted tokens where it says O, of one value for each."""
        spread = np.zeros(len(self.voted))
        spread[self.voted] = values
        return np.maximum(self.sentences.by_source(self.outside, self.outside.sums(spread)), 0)


@dataclass(frozen=True, eq=False)
class VoteModel:
    """Each array has a row for each source, and one more for a source that the fit never saw."""

    weight: Array  # Below 1 for sources that copy each other.
    for_entity: Array  # The log odds of an entity that its span adds,
    against: Array  # and that its O takes away.
    for_type: Array  # (sources, the type it says, types): what that adds to each type's logit.
    never_outside: Array  # Whether it abstains where others would say O.
    base_rate: float  # The log odds that a token is in an entity.
    trust: float  # 1 if the sources are rules, and 0 if they are workers.
    lexicon: Lexicon

    def terms(self, votes: Votes) -> Terms:
        sentences, voted = votes.sentences, votes.voted
        word_odds, logits = _word_evidence(self.lexicon.prior, self.lexicon.probs(sentences))
        odds = word_odds + self.base_rate - votes.for_outside(self.against)
        odds[voted] += _span_evidence(votes, self.for_entity, self.weight, self.base_rate)
        odds[~voted] = np.minimum(odds[~voted], constants.UNVOTED)
        logits[voted] += votes.types @ self.for_type.reshape(-1, sentences.n_types)

        inside, size = is_inside(votes.tag), len(sentences) + 1
        join = np.bincount(votes.token, self.weight[votes.source] * inside, size)
        cut = constants.SPLIT * (join == 0)
        for edge in sentences.spans[1:3]:
            cut += constants.CUT * np.bincount(edge, self.against[sentences.spans.source], size)
        join *= constants.JOIN + self.trust * (constants.RULE_JOIN - constants.JOIN)
        return Terms(voted, odds, np.log(softmax(logits) + _LEAST_PROBABILITY), join, cut)


@dataclass(frozen=True, eq=False)
class Terms:
    """The three votes on some tokens, in nats."""

    voted: Array
    odds: Array  # For an entity.
    types: Array  # (tokens, types)
    join: Array  # The cost of a boundary before each token, and after the last,
    cut: Array  # and of none.

    COUNT = 4

    def scores(self, scales: Array | tuple[float, ...] = (1,) * COUNT) -> Array:
        """(tokens, tags). The scales are on voted and other tokens' odds, types and boundaries."""
        join, cut = scales[3] * self.join, scales[3] * self.cut
        # An entity pays for ending at each of its tokens, and an I tag pays that back.
        entity = np.where(self.voted, scales[0], scales[1]) * self.odds - join[1:]
        scores = np.zeros((len(entity), 2 * self.types.shape[1] + 1))
        scores[:, 1::2] = scales[2] * self.types + (entity - join[:-1])[:, None]
        scores[:, 2::2] = scales[2] * self.types + (entity + (join - cut)[:-1])[:, None]
        return scores


def fit_votes(sentences: Sentences) -> VoteModel:
    spoke = sentences.by_source(sentences.spans) > 0
    never_outside = spoke & (sentences.by_source(sentences.outside) == 0)
    votes = Votes(sentences := sentences.with_gaps_outside(never_outside))
    words = LexiconFit(sentences, votes.voted)
    weight = _copy_weights(sentences.spans, sentences.n_sources, len(sentences))
    trust, n_types = _trust(votes, weight), sentences.n_types
    n_tokens, shared = votes.hits(np.ones(len(votes.row))), votes.count > 1

    entity = np.where(votes.for_entity(weight) > constants.TWO_SOURCES, 1, trust)
    types = votes.types @ np.kron(weight[:, None], np.eye(n_types))
    types /= types.sum(axis=1, keepdims=True)
    for number in range(constants.ROUNDS):
        # Rules are written to find different things, so that a span has no second vote is little
        # reason to doubt it. Left to itself, EM would drop every rule but those that overlap.
        believed = trust * constants.PRECISION + (1 - trust) * entity
        base_rate = float(logit((believed.sum() + 1) / (len(sentences) + 2)))
        right = votes.hits(believed[votes.row]) + constants.PRIOR_TOKENS * constants.PRECISION
        for_entity = weight * (logit(right / (n_tokens + constants.PRIOR_TOKENS)) - base_rate)
        # Nor does a rule's own lone span show that it finds what others do.
        found = votes.hits((believed * np.where(shared, 1, 1 - trust))[votes.row])
        against = weight * np.log1p((found + 0.5) / (votes.misses(believed) + 1.5))
        for_type = weight[:, None, None] * _type_evidence(votes, entity[:, None] * types)

        probs = np.column_stack([1 - entity, entity[:, None] * types])
        if number == constants.ROUNDS // 2:
            words.learn_features(probs)
        odds, logits = _word_evidence(*words.left_out(probs))
        odds += base_rate + _span_evidence(votes, for_entity, weight, base_rate)
        entity = expit(odds - votes.for_outside(against)[votes.voted])
        types = softmax(logits + votes.types @ for_type.reshape(-1, n_types))
        tick("sources")

    inside = np.bincount(votes.row, is_inside(votes.tag), len(entity)) > 0
    lexicon = words.lexicon(np.column_stack([1 - entity, entity[:, None] * types]), inside)
    typical = spoke if spoke.any() else ~spoke
    weight, for_entity, against = (
        np.append(x, x[typical].mean()) for x in (weight, for_entity, against)
    )
    for_type = np.concatenate([for_type, for_type[typical].mean(axis=0, keepdims=True)])
    never_outside = np.append(never_outside, False)
    return VoteModel(
        weight, for_entity, against, for_type, never_outside, base_rate, trust, lexicon
    )


def _copy_weights(spans: Runs, n_sources: int, n_tokens: int) -> Array:
    """One over the number of sources that give much the same spans, itself included."""
    keys = spans.start.astype(np.int64) * (n_tokens + 1) + spans.stop
    distinct, which = np.unique(keys, return_inverse=True)
    size = np.bincount(spans.source, minlength=n_sources)[spans.source]
    table = sp.csr_array((size**-0.5, (which, spans.source)), shape=(len(distinct), n_sources))
    return 1 / np.maximum((table.T @ table).power(constants.COPY_POWER).sum(axis=1), 1)


def _trust(votes: Votes, weight: Array) -> float:
    """Tell rules from workers, by how much the median source finds of what two others agree on."""
    support, sentences = votes.for_entity(weight), votes.sentences
    found = votes.hits(support[votes.row] - weight[votes.source] > constants.TWO_SOURCES)
    recall = found / (found + votes.misses(support > constants.TWO_SOURCES) + 2)
    seen = sentences.by_source(sentences.runs, sentences.runs.stop - sentences.runs.start)
    order = np.argsort(recall)
    mass = np.cumsum((weight * seen)[order])
    median = recall[order[np.searchsorted(mass, mass[-1] / 2)]]
    return float(np.interp(median, [constants.RULE_RECALL, constants.WORKER_RECALL], [1, 0]))


def _span_evidence(votes: Votes, for_entity: Array, weight: Array, base_rate: float) -> Array:
    """By voted token. The base rate is discounted as the votes are, or no lone copy could win."""
    return votes.for_entity(for_entity) + base_rate * (votes.for_entity(weight) / votes.count - 1)


def _type_evidence(votes: Votes, probs: Array) -> Array:
    """(sources, the type it says, types): the log of the posterior over the prior."""
    n_types = probs.shape[1]
    prior = (probs.sum(axis=0) + 1) / (probs.sum() + n_types)
    counts = (votes.types.T @ probs).reshape(-1, n_types, n_types)
    total = counts.sum(axis=2, keepdims=True)
    claimed = constants.PRECISION * np.eye(n_types) + (1 - constants.PRECISION) * prior
    trusted = constants.TYPE_TRUST * total + constants.PRIOR_TOKENS
    posterior = (1 - constants.TYPE_TRUST) * counts + trusted * claimed
    return np.log(posterior / (total + constants.PRIOR_TOKENS) / prior)


def _word_evidence(prior: Array, probs: Array) -> tuple[Array, Array]:
    """What the tokens themselves add to the log odds of an entity, and the types' logits."""
    odds = np.log(np.einsum("tk->t", probs[:, 1:]) / probs[:, 0]) + logit(prior[0])
    logits = np.log(prior[1:]) + constants.WORD_WEIGHT * np.log(probs[:, 1:] / prior[1:])
    return constants.WORD_WEIGHT * odds, logits
