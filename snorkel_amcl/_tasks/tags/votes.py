"""The sources' votes on each token, and the weights that turn them into a chain's scores.

Three things are voted on. Is the token in an entity? Of which type? Where are its bounds?
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._utils.arrays import Array, Sparse
from .runs import VETO, Runs, is_inside, kind_of
from .sentences import Sentences

# What picking easy, hard or crowded sentences would shift.
TRAITS = ["the number of disputed spans", "the number of spans"]


@dataclass(frozen=True, eq=False)
class Conventions:
    """What each source means by O and by abstaining. A fit learns it once, for every later call.

    These are masks by source. Their last entries are for any source that the fit never saw.
    """

    rules: Array  # It abstains where it finds nothing, as in Snorkel, so its O is a veto.
    stop_lists: Array  # It gives only vetoes, so it says nothing of the other tokens.
    patchy: Array  # It is no rule, but abstains on parts of sentences.

    @classmethod
    def of(cls, sentences: Sentences) -> Conventions:
        """A rule abstains more often than it says O, within the sentences where it speaks.

        So do workers who were given single tokens. But then most spans are by sources that say O.
        """
        runs, shape = sentences.runs, (sentences.n_sources, len(sentences.lengths))
        cells = runs.source, sentences.sentence[runs.start]
        tokens = sp.csr_array((np.ones(len(runs.start), bool), cells), shape) @ sentences.lengths
        n_outside, n_marked = map(sentences.n_tokens, (sentences.outside, sentences.spans))
        n_abstained = tokens - sentences.n_tokens(runs)
        rules = n_abstained > n_outside
        rules &= 2 * n_marked[rules & (n_outside > 0)].sum() <= n_marked.sum()
        vetoes = rules | (sentences.by_source(runs, runs.kind == VETO) > 0)
        masks = rules, vetoes & (n_marked == 0), ~rules & (n_abstained > 0)
        return cls(*(np.append(mask, False) for mask in masks))

    def apply(self, sentences: Sentences) -> Sentences:
        """The same sentences, in which O always means that a source looked and found nothing."""
        row = np.minimum(np.arange(sentences.n_sources), len(self.rules) - 1)
        rules, stop_lists, runs = self.rules[row], self.stop_lists[row], sentences.runs
        if rules.any():
            own, sources = rules[runs.source], np.flatnonzero(rules)
            runs = runs._replace(kind=np.where(own & (runs.kind == 0), VETO, runs.kind))
            edges = np.append(0, np.cumsum(sentences.lengths))
            source = np.repeat(sources, len(sentences.lengths))
            start, stop = np.tile([edges[:-1], edges[1:]], len(sources))
            whole = Runs(source, start, stop, 0 * source)
            runs = Runs.stacked([runs, whole.without(runs.take(own))])
        if stop_lists.any():
            runs = runs.take(~stop_lists[runs.source] | (runs.kind != 0))
        return replace(sentences, runs=runs)


class Votes:
    """The sources' spans, token by token. A token is *voted* if it is in any of them."""

    def __init__(self, sentences: Sentences, patchy: Array | None = None) -> None:
        self.sentences, self.patchy = sentences, patchy  # See `Conventions`.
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
    def marks(self) -> Sparse:
        """(voted tokens, sources), of 0 and 1."""
        rows = self.types.data, self.types.indices // self.sentences.n_types, self.types.indptr
        return sp.csr_array(rows, shape=(len(self.count), self.sentences.n_sources))

    @cached_property
    def plurality(self) -> Array:
        """By voted token: how many sources give it the type that most of them give."""
        shape = len(self.count), self.sentences.n_types
        counts = sp.csr_array((np.ones(len(self.row)), (self.row, kind_of(self.tag) - 1)), shape)
        return np.maximum.reduceat(counts.data, counts.indptr[:-1])

    @cached_property
    def edges(self) -> tuple[Array, Array]:
        """Whether each span surely starts, and ends, where it does: not beside an abstention."""
        sentences, spans = self.sentences, self.sentences.spans
        if (patchy := self.patchy) is None or not patchy.any():
            return (np.ones(len(spans.start), bool),) * 2
        first, runs, size = np.append(sentences.first, True), sentences.runs, sentences.n_sources

        def sure(places: Array, neighbours: Array) -> Array:
            meets = np.isin(
                places * np.int64(size) + spans.source, neighbours * np.int64(size) + runs.source
            )
            return meets | first[places] | ~patchy[spans.source]

        return sure(spans.start, runs.stop), sure(spans.stop, runs.start)

    @cached_property
    def outside(self) -> Runs:
        return self.sentences.outside.among(self.voted)

    def in_spans(self, weights: Array) -> Array:
        """By voted token: the total weight of the sources that have it in a span."""
        return self.marks @ weights

    def as_outside(self, weights: Array) -> Array:
        """By voted token: the total weight of the sources that say O."""
        return self.outside.totals(weights, len(self.count))

    def vetoed(self, weights: Array) -> Array:
        """By voted token: the total weight of the sources that say "no entity here"."""
        runs = self.sentences.runs
        return runs.take(runs.kind == VETO).among(self.voted).totals(weights, len(self.count))

    def hits(self, values: Array) -> Array:
        """By source: the sum of the voted tokens' values over its spans."""
        return values @ self.marks

    def misses(self, values: Array) -> Array:
        """By source: the sum of the voted tokens' values where it says O."""
        return np.maximum(self.sentences.by_source(self.outside, self.outside.sums(values)), 0)

    def unanimous(self) -> Runs:
        """The spans that every source that saw their tokens gives exactly. Each is listed once."""
        spans, every = self.sentences.spans, np.ones(self.sentences.n_sources)
        whole = np.logical_and(*self.edges)
        _, example, n_votes = np.unique(
            self.span_keys()[whole], return_index=True, return_counts=True
        )
        spans, viewers = spans.take(whole).take(example), np.zeros(len(self.voted))
        viewers[self.voted] = self.count + self.as_outside(every) + self.vetoed(every)
        return spans.take(spans.sums(viewers) == n_votes * (spans.stop - spans.start))

    def traits(self) -> Array:
        """(sentences, `TRAITS`). They need no gold tags, and cuts in tokens change none."""
        sentences, spans = self.sentences, self.sentences.spans
        distinct = spans.take(np.unique(self.span_keys(), return_index=True)[1])
        n_spans, n_distinct, n_agreed = (
            np.bincount(sentences.sentence[some.start], minlength=len(sentences.lengths))
            for some in (spans, distinct, self.unanimous())
        )
        return np.column_stack([n_distinct - n_agreed, n_spans])

    def span_keys(self) -> Array:
        """A number for each of the sources' spans, which equal spans share."""
        spans, size = self.sentences.spans, len(self.voted) + 1
        sizes = size, size, self.sentences.n_types + 1
        return np.ravel_multi_index((spans.start, spans.stop, spans.kind), sizes)


@dataclass(frozen=True, eq=False)
class Weights:
    """A linear model of the votes, in nats. Every model, and so any blend of them, has this form.

    A field is an array by source unless it says otherwise. A model leaves out what it does not use.
    """

    # Whether a voted token is in an entity.
    base: Any = 0.0  # Averaged over the sources that have the token in a span.
    span: Any = 0.0  # Added by each of them.
    outside: Any = 0.0  # Taken away by each source that says O,
    veto: Any = 0.0  # and by each that says "no entity here".
    plurality: Any = 0.0  # One number, for each source that gives the most common type.
    word: Any = 0.0  # One number, on the log odds that the token's word adds.
    # Its type.
    confusion: Any = 0.0  # (sources, the type it says, types)
    type_bias: Any = 0.0  # (types,)
    word_type: Any = 0.0  # One number.
    # An entity's bounds.
    edge: Any = 0.0  # Gained by starting or ending where a source's span does.
    join: Any = 0.0  # Lost by starting or ending inside a source's span.
    cut: Any = 0.0  # Lost by running over the start or the end of a source's span.
    split: Any = 0.0  # One number, lost by joining two tokens that no source joins.
    opening: Any = 0.0  # One number, gained by every entity that starts on a voted token.

    @classmethod
    def blend(cls, models: Sequence[Weights], coefficients: Array) -> Weights:
        pairs = list(zip(coefficients, models, strict=True))
        return cls(*(sum(c * getattr(m, field.name) for c, m in pairs) for field in fields(cls)))

    def odds(self, votes: Votes, word_odds: Array | float = 0.0) -> Array:
        """By voted token: the log odds that it is in an entity."""
        base, span, outside, veto = _by_source(votes, self.base, self.span, self.outside, self.veto)
        support = votes.in_spans(base) / votes.count + votes.in_spans(span)
        support += self.plurality * votes.plurality
        return support - votes.as_outside(outside) - votes.vetoed(veto) + self.word * word_odds

    def type_logits(self, votes: Votes, word_logits: Array | float = 0.0) -> Array:
        """(voted tokens, types)."""
        n_sources, n_types = votes.sentences.n_sources, votes.sentences.n_types
        confusion = np.broadcast_to(self.confusion, (n_sources, n_types, n_types))
        said = votes.types @ confusion.reshape(-1, n_types)
        return said + self.type_bias + self.word_type * word_logits

    def bounds(self, votes: Votes) -> Array:
        """(tokens, 2): what an entity's bounds add to the score of each token's B and I tags."""
        edge, join, cut = _by_source(votes, self.edge, self.join, self.cut)
        size, spans, inside = len(votes.voted) + 1, votes.sentences.spans, is_inside(votes.tag)
        joined = np.bincount(votes.token, join[votes.source] * inside, size)
        starts, stops = map(spans.take, votes.edges)
        begin = np.bincount(starts.start, edge[starts.source], size) - joined
        begin = begin + self.opening * np.append(votes.voted, False)
        end = np.bincount(stops.stop, edge[stops.source], size) - joined
        # Where two spans of a source touch, it has one edge.
        edges = np.append(starts.start, stops.stop), np.append(starts.source, stops.source)
        once = sp.csr_array((np.ones(len(edges[0]), bool), edges), shape=(size, len(cut)))
        go_on = -(once @ cut) - self.split * (np.bincount(votes.token, inside, size) == 0)
        # Every token of an entity is scored as its end, and the next I tag takes that back.
        return np.column_stack([begin, go_on - end])[:-1] + end[1:, None]


def _by_source(votes: Votes, *weights: Any) -> list[Array]:
    return [np.zeros(votes.sentences.n_sources) + each for each in weights]
