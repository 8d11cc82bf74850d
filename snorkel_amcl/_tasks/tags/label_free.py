"""The fitted model of the votes: it scores the tags of any sentences from the same sources."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..._estimate.gate import Gate
from ..._utils.arrays import Array, softmax
from .chain import Chain
from .sentences import Sentences
from .stack import Stack
from .votes import Conventions, Votes, Weights
from .words import Lexicon

BY_SOURCE = "base", "span", "outside", "veto", "confusion", "edge", "join", "cut"

_LEAST_PROBABILITY = 1e-4  # Of a type. Sources that agree are never as sure as their product.
_CERTAIN = 1e6  # A score that no other can outweigh.


@dataclass(frozen=True, eq=False)
class Terms:
    """The parts of some tokens' scores, in nats."""

    voted: Array
    odds: Array  # For an entity.
    types: Array  # (tokens, types)
    bounds: Array  # (tokens, 2): for B and for I.

    COUNT = 4

    def scores(self, scales: Array | tuple[float, ...] = (1,) * COUNT) -> Array:
        """(tokens, tags). The scales are on voted and other tokens' odds, types and bounds."""
        entity = np.where(self.voted, scales[0], scales[1]) * self.odds
        bounds, types = entity[:, None] + scales[3] * self.bounds, scales[2] * self.types
        scores = np.zeros((len(entity), 2 * types.shape[1] + 1))
        np.add(types, bounds[:, :1], out=scores[:, 1::2])
        np.add(types, bounds[:, 1:], out=scores[:, 2::2])
        return scores


@dataclass(frozen=True, eq=False)
class VoteModel:
    """Arrays by source have one more row, for any source that the fit never saw."""

    weights: Weights
    lexicon: Lexicon
    conventions: Conventions
    novelty: Array  # By source: 1 / r for one of r near copies.
    silence: Array  # By source: what its O says of a token that is in no span.
    missed: Array  # The weights of `missed_terms`.
    # Only files of format 2 have other values than these.
    missed_type: float = 1.0  # The weight of such a token's word on its type.
    most_missed: float = -0.5  # The most log odds of an entity that no source finds.
    obeys_votes: bool = True  # Whether unanimous spans, and vetoes that are not outvoted, stand.

    @classmethod
    def fit(cls, sentences: Sentences, gates: Mapping[str, Gate] | None = None) -> VoteModel:
        conventions = Conventions.of(sentences)
        stack = Stack(Votes(conventions.apply(sentences), conventions.patchy))
        weights, missed = stack.blend(gates)
        typical = stack.n_marked > 0 if stack.n_marked.any() else stack.n_marked == 0

        def extended(table: Array) -> Array:
            table = np.broadcast_to(table, (len(typical), *np.shape(table)[1:]))
            return np.concatenate([table, [table[typical].mean(axis=0)]])

        weights = replace(weights, **{name: extended(getattr(weights, name)) for name in BY_SOURCE})
        novelty, silence = extended(stack.novelty), extended(stack.without_copies.outside)
        return cls(weights, stack.lexicon, conventions, novelty, silence, missed)

    def read(self, sentences: Sentences) -> Votes:
        n_rows = len(self.novelty)
        runs = sentences.runs._replace(source=np.minimum(sentences.runs.source, n_rows - 1))
        known = replace(sentences, runs=runs, n_sources=n_rows)
        return Votes(self.conventions.apply(known), self.conventions.patchy)

    def terms(self, votes: Votes) -> Terms:
        """For all the tokens."""
        voted = votes.voted
        word_odds, word_logits = self.lexicon.evidence(votes, np.arange(len(voted)))
        odds = missed_terms(votes.sentences, self.silence, word_odds) @ self.missed
        odds = np.minimum(odds, self.most_missed)
        odds[voted] = self.weights.odds(votes, word_odds[voted])
        logits = np.log(self.lexicon.prior[1:]) + self.missed_type * word_logits
        logits[voted] = self.weights.type_logits(votes, word_logits[voted])
        return Terms(voted, odds, _log_probs(logits), self.weights.bounds(votes))

    def path(self, votes: Votes) -> Array:
        """The best legal tags. Only voted tokens can be in an entity, so the rest are skipped."""
        sentences, tokens = votes.sentences, np.flatnonzero(votes.voted)
        word_odds, word_logits = self.lexicon.evidence(votes, tokens)
        odds = self.weights.odds(votes, word_odds)
        types = _log_probs(self.weights.type_logits(votes, word_logits))
        scores = Terms(
            votes.voted[tokens], odds, types, self.weights.bounds(votes)[tokens]
        ).scores()
        first = sentences.first | ~np.roll(votes.voted, 1)
        if self.obeys_votes:
            vetoes = votes.vetoed(np.ones(sentences.n_sources))
            scores[(vetoes > 0) & (vetoes >= votes.in_spans(self.novelty).round()), 0] += _CERTAIN
            spans = votes.unanimous()
            token, _, tag = spans.tags()
            scores[np.searchsorted(tokens, token), tag] += _CERTAIN
            first[spans.stop % len(first)] = True  # So that nothing goes on with them.
        path = np.zeros(len(sentences), np.intp)
        path[tokens] = Chain(first[tokens], sentences.n_tags).best_path(scores)
        return path


def missed_terms(sentences: Sentences, silence: Array, word_odds: Array) -> Array:
    """(tokens, 3): a constant, the word's odds, and the O tags against an entity."""
    against = sentences.runs.take(sentences.runs.kind <= 0).totals(silence, len(sentences))
    return np.column_stack([np.ones(len(sentences)), word_odds, -against])


def _log_probs(logits: Array) -> Array:
    return np.log(softmax(logits) + _LEAST_PROBABILITY)
