"""The estimate without labels: three weighted votes on each token, which a chain then reconciles.

Is the token in an entity? Of which type? Does it go on from the token before?
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.special import logit

from ..._utils.arrays import Array, Sparse, softmax
from . import constants
from .runs import Runs, is_inside, kind_of
from .sentences import Sentences
from .words import Lexicon

_LEAST_PROBABILITY = 1e-4  # Of a type. Sources that agree are never as sure as their product.


class Votes:
    """The sources' spans, token by token. A token is *voted* if it is in any of them."""

    def __init__(self, sentences: Sentences) -> None:
        self.sentences = sentences
        self.token, run, self.tag = sentences.spans.tags()
        self.source = sentences.spans.source[run]
        self.voted = np.bincount(self.token, minlength=len(sentences)) > 0
        self.row = (np.cumsum(self.voted) - 1)[self.token]  # Among the voted tokens.
        self.count = np.bincount(self.row)  # How many sources have each in a span.

    @cached_property
    def types(self) -> Sparse:
        """(voted tokens, sources x types), of 0 and 1."""
        n_types = self.sentences.n_types
        cells = self.row, self.source * n_types + kind_of(self.tag) - 1
        shape = len(self.count), self.sentences.n_sources * n_types
        return sp.csr_array((np.ones(len(self.row)), cells), shape=shape)

    @cached_property
    def _spans(self) -> Sparse:
        """(voted tokens, sources), of 0 and 1."""
        rows = self.types.data, self.types.indices // self.sentences.n_types, self.types.indptr
        return sp.csr_array(rows, shape=(len(self.count), self.sentences.n_sources))

    @cached_property
    def _outside(self) -> Runs:
        """The runs of O, counted in voted tokens. Those that have none are left out."""
        before, runs = np.append(0, np.cumsum(self.voted)), self.sentences.outside
        runs = Runs(runs.source.astype(np.intp), before[runs.start], before[runs.stop], runs.kind)
        return runs.take(runs.start < runs.stop)

    def in_spans(self, weights: Array) -> Array:
        """By voted token: the total weight of the sources that have it in a span."""
        return self._spans @ weights

    def as_outside(self, weights: Array) -> Array:
        """By voted token: the total weight of the sources that say O."""
        return self._outside.totals(weights, len(self.count))

    def hits(self, values: Array) -> Array:
        """By source: the sum of the voted tokens' values over its spans."""
        return values @ self._spans

    def misses(self, values: Array) -> Array:
        """By source: the sum of the voted tokens' values where it says O."""
        return np.maximum(self.sentences.by_source(self._outside, self._outside.sums(values)), 0)


@dataclass(frozen=True, eq=False)
class Reliability:
    """What the sources' tags are worth. Each array has a row for each source."""

    weight: Array  # Below 1 for sources that copy each other.
    for_entity: Array  # The log odds of an entity that its span adds,
    against: Array  # and that its O takes away.
    for_type: Array  # (sources, the type it says, types): what that adds to each type's logit.
    base_rate: float  # The log odds that a token is in an entity.
    trust: float  # 1 if the sources are rules, and 0 if they are workers.

    def odds(self, votes: Votes) -> Array:
        """By voted token: the log odds of an entity."""
        # The base rate is discounted as the votes are, or a copy could never carry a span alone.
        prior = self.base_rate * votes.in_spans(self.weight) / votes.count
        return prior + votes.in_spans(self.for_entity) - votes.as_outside(self.against)

    def type_logits(self, votes: Votes) -> Array:
        """(voted tokens, types)."""
        return votes.types @ self.for_type.reshape(-1, self.for_type.shape[-1])

    def boundary_costs(self, votes: Votes) -> tuple[Array, Array]:
        """Before each token, and after the last: the cost of a boundary, and of none."""
        size, spans = len(votes.voted) + 1, votes.sentences.spans
        join = np.bincount(votes.token, self.weight[votes.source] * is_inside(votes.tag), size)
        edges = np.append(spans.start, spans.stop), np.tile(spans.source, 2)
        once = sp.csr_array((np.ones(len(edges[0]), bool), edges), shape=(size, len(self.weight)))
        cut = constants.CUT * (once @ np.minimum(self.against, self.weight))
        return join * np.interp(self.trust, [0, 1], constants.JOIN), cut + constants.SPLIT * (
            join == 0
        )


@dataclass(frozen=True, eq=False)
class VoteModel:
    """Arrays by source have one more row, for any source that the fit never saw."""

    reliability: Reliability
    never_outside: Array  # Whether a source abstains where others would say O.
    lexicon: Lexicon

    def terms(self, votes: Votes) -> Terms:
        odds, logits = word_evidence(self.lexicon.prior, self.lexicon.probs(votes.sentences))
        silence = votes.sentences.outside.totals(self.reliability.against, len(odds))
        voted = odds[votes.voted] + self.reliability.odds(votes)
        odds = np.minimum(odds + self.reliability.base_rate - silence, constants.UNVOTED)
        odds[votes.voted] = voted
        logits[votes.voted] += self.reliability.type_logits(votes)
        types = np.log(softmax(logits) + _LEAST_PROBABILITY)
        return Terms(votes.voted, odds, types, *self.reliability.boundary_costs(votes))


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


def word_evidence(prior: Array, probs: Array) -> tuple[Array, Array]:
    """From tokens' own chances by kind: what they add to an entity's odds, and types' logits."""
    odds = np.log(np.einsum("tk->t", probs[:, 1:]) / probs[:, 0]) + logit(prior[0])
    logits = np.log(prior[1:]) + constants.WORD_WEIGHT * np.log(probs[:, 1:] / prior[1:])
    return constants.WORD_WEIGHT * odds, logits
