"""The estimate without gold tags: a few plain models of the votes, which fitted gates blend.

Whether a token is in an entity and which type it has are modelled apart. One model of all the tags,
such as a hidden Markov model, finds a use for its rare states: they come to mean "only this source
speaks here". `tools/fit_tags.py` fits the gates.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, logit

from ..._estimate.em import run_em
from ..._estimate.gate import Gate, load_gate
from ..._utils.arrays import Array, softmax
from ..._utils.checks import MAX_TABLE, check_size
from .runs import is_inside
from .votes import Votes, Weights
from .words import Lexicon, fit_lexicon

GATES = {
    name: Path(__file__).with_name(f"gate_{name}.json") for name in ("spans", "types", "missed")
}

_PRECISION = 0.9  # The prior chance that a token in a source's span is in an entity of that type.
_PRIOR_TOKENS = 5.0  # What a prior is worth beside a source's own tokens.
_COPY_POWER = 4  # Two sources count as copies by this power of the cosine between their spans.
_EM_STEPS, _EM_TOLERANCE = 8, 3e-3  # More steps would drift from the votes.
_MANY_TOKENS = 2000  # Past this many voted tokens, the gates treat all sizes alike.
_VOTE = 3.0  # The log odds of a plain vote, before a gate scales them.


class Stack:
    """The plain models of some sentences, and the figures that the gates read."""

    def __init__(self, votes: Votes) -> None:
        self.votes, sentences = votes, votes.sentences
        size, remedy = sentences.n_sources * sentences.n_tags**2, "Fit groups of types separately."
        check_size(size, MAX_TABLE, "weights (sources x tags x tags)", remedy)
        self.sentences, self.every = sentences, np.ones(sentences.n_sources)
        self.share = np.full(len(votes.count), 1 / max(len(votes.count), 1))  # Of a voted token.
        self.viewers = votes.count + votes.as_outside(self.every)  # How many sources saw it.
        self.n_marked = sentences.n_tokens(sentences.spans)
        self.n_outside = sentences.n_tokens(sentences.outside)
        self.novelty = self._novelty()
        self.dawid_skene, self.entity = self._dawid_skene(self.every)
        self.without_copies, self.entity_without_copies = self._dawid_skene(self.novelty)
        self.confusions, self.types = self._confusions()

    def blend(self, gates: Mapping[str, Gate] | None = None) -> tuple[Weights, Array]:
        """The weights for voted tokens, and those of `missed_terms` for the others."""
        gates = gates or {name: load_gate(path) for name, path in GATES.items()}
        models, coefficients = [], []
        for name, (plain, terms) in {"spans": self.span_models, "types": self.type_models}.items():
            models += [*plain, *terms]
            coefficients += [*gates[name].coefficients(self.figures, np.zeros(len(plain)))]
        missed = gates["missed"].coefficients(self.figures, np.zeros(1)) @ self.missed_models
        return Weights.blend(models, np.array(coefficients)), missed

    @cached_property
    def span_models(self) -> tuple[list[Weights], list[Weights]]:
        """The models of where the entities are, and terms that are added to their blend."""
        # Votes that err partly together add up as the square root of their number.
        vote = _VOTE / np.sqrt(max(self.share @ self.viewers, 1))
        distinct = self.novelty / np.sqrt(max(self.share @ self.votes.in_spans(self.novelty), 1))
        fitted = self.without_copies
        models = [
            Weights(plurality=vote, outside=vote),  # Majority vote.
            Weights(base=_VOTE),  # Any source's span stands, as for rules.
            self.dawid_skene,
            fitted,
            Weights(base=fitted.base + fitted.span, span=distinct),  # The same without the O tags.
        ]
        # The gate scales each term, so a number here is only the unit that its fit starts from.
        terms = [
            Weights(base=1.0),
            Weights(plurality=vote, span=-vote),  # Sources that disagree on the type.
            Weights(word=0.5),
            Weights(veto=3 * _VOTE),
            Weights(split=2.0),
            Weights(opening=1.0),
            Weights(cut=fitted.outside),  # The bounds of a source that seldom misses a token.
            *(Weights(**{name: 4 * distinct}) for name in ("edge", "join", "cut")),
        ]
        return models, terms

    @cached_property
    def type_models(self) -> tuple[list[Weights], list[Weights]]:
        """The same for the entities' types."""
        models = [self._type_vote(self.every), self._type_vote(self.novelty), self.confusions]
        return models, [Weights(word_type=1.0), Weights(type_bias=self.confusions.type_bias)]

    @cached_property
    def missed_models(self) -> Array:
        """The same for entities that no source finds, as rows of weights on `missed_terms`.

        The one model is Dawid-Skene's, and each of its parts is also a term.
        """
        return np.vstack([[logit(self.lexicon.prior[1:].sum()), 0, 0.5], np.diag([2, 0.5, 0.5])])

    @cached_property
    def lexicon(self) -> Lexicon:
        """Words are counted halfway between Dawid-Skene's verdict and taking every span."""
        entity = (1 + self.entity_without_copies) / 2 * (self.votes.vetoed(self.every) == 0)
        inside = np.bincount(self.votes.row, is_inside(self.votes.tag), len(entity)) > 0
        kinds = np.column_stack([1 - entity, entity[:, None] * self.types])
        return fit_lexicon(self.sentences, self.votes.voted, kinds, inside)

    @cached_property
    def figures(self) -> Array:
        """What the gates read. Means are over the voted tokens, or over the sources by usage."""
        votes, sentences, share = self.votes, self.sentences, self.share
        n_spans, n_voted = len(sentences.spans.start), len(share)
        usage = self.n_marked / max(self.n_marked.sum(), 1)
        by_type = (share @ votes.types).reshape(len(usage), -1)
        figures = {
            "voted tokens": np.log1p(min(n_voted, _MANY_TOKENS)),
            "their share": np.log((n_voted + 1) / len(sentences)),
            "span length": np.log((self.n_marked.sum() + 1) / (n_spans + 1)),
            "types": np.log(sentences.n_types),
            "sources that skip, as workers do": usage
            @ (self.n_marked + self.n_outside < len(sentences)),
            "sources with one type, as rules have": by_type.max(axis=1).sum()
            / (by_type.sum() or 1),
            "sure edges": np.sum(votes.edges) / max(2 * n_spans, 1),
            "viewers": np.log1p(share @ self.viewers),
            "distinct supporters": np.log1p(share @ votes.in_spans(self.novelty)),
            "supporters among viewers": share @ (votes.count / self.viewers),
            "lone votes": share @ (votes.count == 1),
            "novelty": usage @ self.novelty,
            "sureness of types": share @ self.types.max(axis=1),
            "entities by Dawid-Skene": share @ self.entity,
            "the same without copies": share @ self.entity_without_copies,
            "has features": self.lexicon.slopes is not None,
            "has words": sentences.forms is not None,
        }
        return np.array(list(figures.values()), float)

    def _novelty(self) -> Array:
        """By source: 1 / r for one of r near copies. Spans are compared without their types."""
        sentences, spans = self.sentences, self.sentences.spans
        places = self.votes.span_keys() // (sentences.n_types + 1)
        distinct, which = np.unique(places, return_inverse=True)
        entries = sentences.by_source(spans)[spans.source] ** -0.5, (which, spans.source)
        table = sp.csr_array(entries, shape=(len(distinct), sentences.n_sources))
        return 1 / np.maximum((table.T @ table).power(_COPY_POWER).sum(axis=1), 1)

    def _dawid_skene(self, power: Array) -> tuple[Weights, Array]:
        """Dawid-Skene for "in an entity or not", with each source's likelihood to a `power`.

        Also gives each voted token's posterior. The other tokens are taken for O.
        """
        votes = self.votes

        def maximise(entity: Array) -> Weights:
            """A span says its precision's log odds beyond the base rate. An O never supports."""
            base = logit((entity.sum() + 1) / (len(self.sentences) + 2))
            right, missed = votes.hits(entity), votes.misses(entity)
            precision = (right + _PRIOR_TOKENS * _PRECISION) / (self.n_marked + _PRIOR_TOKENS)
            recall = (right + 1) / (right + missed + 2)
            wrong = self.n_marked - right
            false_alarms = wrong / (wrong + self.n_outside - missed + 1)
            outside = np.maximum(np.log1p(-false_alarms) - np.log1p(-recall), 0)
            return Weights(power * base, power * (logit(precision) - base), power * outside)

        start = expit(2 * (votes.in_spans(power) - 1))  # A lone source's span has even odds.
        return self._em(start, maximise, lambda model: expit(model.odds(votes)))

    def _type_vote(self, power: Array) -> Weights:
        """A vote on the types, in which every source has the prior's precision."""
        n_types = self.sentences.n_types
        strength = np.log1p(n_types * _PRECISION / (1 - _PRECISION))
        return Weights(confusion=strength * power[:, None, None] * np.eye(n_types))

    def _confusions(self) -> tuple[Weights, Array]:
        """Dawid-Skene for the types. Half of a source's say is taken on trust, so none drifts."""
        votes, n_types = self.votes, self.sentences.n_types

        def maximise(types: Array) -> Weights:
            prior = (types.sum(axis=0) + 1) / (len(types) + n_types)
            counts = (votes.types.T @ types).reshape(-1, n_types, n_types)
            total = counts.sum(axis=2, keepdims=True)
            claimed = _PRECISION * np.eye(n_types) + (1 - _PRECISION) * prior
            posterior = (counts + (total + _PRIOR_TOKENS) * claimed) / (2 * total + _PRIOR_TOKENS)
            confusion = self.novelty[:, None, None] * np.log(posterior / prior)
            return Weights(confusion=confusion, type_bias=np.log(prior))

        def expect(model: Weights) -> Array:
            return softmax(model.type_logits(votes))

        return self._em(expect(self._type_vote(self.novelty)), maximise, expect)

    def _em(
        self, start: Array, maximise: Callable[[Array], Weights], expect: Callable[[Weights], Array]
    ) -> tuple[Weights, Array]:
        return run_em(
            start, maximise, expect, share=self.share, max_steps=_EM_STEPS, tolerance=_EM_TOLERANCE
        )
