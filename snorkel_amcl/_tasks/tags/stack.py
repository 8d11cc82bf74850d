"""The estimate without gold tags: a few plain models of the votes, which fitted gates blend.

Whether a token is in an entity and which type it has are modelled apart. One model of all the tags,
such as a hidden Markov model, finds a use for its rare states: they come to mean "only this source
speaks here". `tools/tag_gates.py` fits the gates.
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
from .runs import Runs, is_inside
from .sentences import WORD
from .votes import Votes, Weights
from .words import Lexicon, find, fit_lexicon

GATES = {
    name: Path(__file__).with_name(f"gate_{name}.json") for name in ("spans", "types", "missed")
}

_PRECISION = 0.9  # The prior chance that a token in a source's span is in an entity of that type.
_PRIOR_TOKENS = 5.0  # What a prior is worth beside a source's own tokens.
_COPY_POWER = 4  # Two sources count as copies by this power of the cosine between their spans.
_EM_STEPS = 8
_MOST_TOKENS = 20_000  # Of more voted tokens, a sample of the words shows how sources repeat.
_VOTE = 3.0  # The log odds of a plain vote, before a gate scales them.


class Stack:
    """The plain models of some sentences, and the figures that the gates read."""

    def __init__(self, votes: Votes) -> None:
        self.votes, sentences = votes, votes.sentences
        size, remedy = sentences.n_sources * sentences.n_tags**2, "Fit groups of types separately."
        check_size(size, MAX_TABLE, "weights (sources x tags x tags)", remedy)
        self.sentences, self.every = sentences, np.ones(sentences.n_sources)
        self.share = np.full(len(votes.count), 1 / max(len(votes.count), 1))  # Of a voted token.
        self.viewers = votes.count + votes.as_outside(self.every)
        self.n_marked = sentences.n_tokens(sentences.spans)
        self.usage = self.n_marked / max(self.n_marked.sum(), 1)
        self.n_outside = sentences.n_tokens(sentences.outside)
        self.novelty, self.agreement = self._compare_spans()
        self.recall, self.repeatability = self._recall(), self._repeatability()
        self.dawid_skene, self.entity = self._dawid_skene(self.every)
        self.without_copies, self.entity_without_copies = self._dawid_skene(self.novelty)
        self.type_vote = self._type_vote(self.novelty)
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
        careful, fitted = distinct * self.agreement, self.without_copies
        models = [
            Weights(plurality=vote, outside=vote),  # Majority vote.
            Weights(base=_VOTE),  # Any source's span stands, as for rules.
            self.dawid_skene,
            fitted,
            Weights(base=fitted.base + fitted.span, span=distinct),  # The same without the O tags.
        ]
        terms = [
            Weights(base=1.0),
            Weights(plurality=vote, span=-vote),  # Sources that disagree on the type.
            *(Weights(base=4 * (x - self.usage @ x)) for x in (self.repeatability, self.agreement)),
            Weights(outside=2 * distinct * self.recall),
            Weights(word=0.5),
            Weights(veto=3 * _VOTE),
            Weights(split=2.0),
            Weights(opening=1.0),
            Weights(cut=fitted.outside),
            *(
                Weights(**{name: 2 * w})
                for name in ("edge", "join", "cut")
                for w in (distinct, careful)
            ),
        ]
        return models, terms

    @cached_property
    def type_models(self) -> tuple[list[Weights], list[Weights]]:
        """The same for the entities' types."""
        models = [self._type_vote(self.every), self.type_vote, self.confusions]
        return models, [Weights(word_type=1.0), Weights(type_bias=self.confusions.type_bias)]

    @cached_property
    def missed_models(self) -> Array:
        """The same for entities that no source finds, as rows of weights on `missed_terms`.

        The one model is Dawid-Skene's, and each of its parts is also a term.
        """
        return np.vstack([[logit(self.lexicon.prior[1:].sum()), 0, 0.5], np.diag([2, 0.5, 0.5])])

    @cached_property
    def lexicon(self) -> Lexicon:
        entity = (1 + self.entity_without_copies) / 2 * (self.votes.vetoed(self.every) == 0)
        inside = np.bincount(self.votes.row, is_inside(self.votes.tag), len(entity)) > 0
        kinds = np.column_stack([1 - entity, entity[:, None] * self.types])
        return fit_lexicon(self.sentences, self.votes.voted, kinds, inside)

    @cached_property
    def figures(self) -> Array:
        votes, sentences, share = self.votes, self.sentences, self.share
        n_spans, n_voted, usage = len(sentences.spans.start), len(share), self.usage
        seen = (self.n_marked + self.n_outside) / len(sentences)
        by_type = (share @ votes.types).reshape(len(usage), -1)
        return np.array(
            [
                np.log(min(n_voted, 2000) + 1),
                np.log((n_voted + 1) / len(sentences)),
                np.log((self.n_marked.sum() + 1) / (n_spans + 1)),  # A span's length.
                np.log(sentences.n_types),
                usage @ (seen < 1),  # Workers skip sentences.
                np.sum(votes.edges) / max(2 * n_spans, 1),
                np.log1p(share @ self.viewers),
                np.log1p(share @ votes.in_spans(self.novelty)),
                share @ (votes.count / self.viewers),
                share @ (votes.count == 1),
                usage @ self.novelty,
                usage @ self.agreement,
                usage @ self.recall,
                by_type.max(axis=1).sum() / (by_type.sum() + 1e-9),  # Rules give one type.
                share @ self.types.max(axis=1),
                share @ self.entity,
                share @ self.entity_without_copies,
                *self._overlaps(usage),
                self.lexicon.slopes is not None,
                sentences.forms is not None,
                usage @ self.repeatability,
                *np.quantile(self.recall[self.n_marked > 0] if n_spans else 0, [0.25, 0.75]),
            ],
            float,
        )

    def _compare_spans(self) -> tuple[Array, Array]:
        """By source: 1 / r for one of r near copies, and how often overlapping spans are equal."""
        sentences, spans = self.sentences, self.sentences.spans
        places = self.votes.span_keys() // (sentences.n_types + 1)
        distinct, which = np.unique(places, return_inverse=True)
        entries = sentences.by_source(spans)[spans.source] ** -0.5, (which, spans.source)
        table = sp.csr_array(entries, shape=(len(distinct), sentences.n_sources))
        novelty = 1 / np.maximum((table.T @ table).power(_COPY_POWER).sum(axis=1), 1)

        own, marked = novelty[spans.source], np.zeros(len(sentences))
        marked[self.votes.voted] = self.votes.in_spans(novelty)
        equal = sentences.by_source(spans, np.bincount(which, own)[which] - own)
        overlapping = sentences.by_source(
            spans, spans.sums(marked) / (spans.stop - spans.start) - own
        )
        typical = (equal.sum() + _PRECISION) / (overlapping.sum() + 1)
        return novelty, (equal + _PRIOR_TOKENS * typical) / (overlapping + _PRIOR_TOKENS)

    def _dawid_skene(self, power: Array) -> tuple[Weights, Array]:
        """Dawid-Skene for "in an entity or not", with each source's likelihood to a `power`.

        Also gives each voted token's posterior. The other tokens are taken for O.
        """
        votes = self.votes

        def maximise(entity: Array) -> Weights:
            base = logit((entity.sum() + 1) / (len(self.sentences) + 2))
            right, missed = votes.hits(entity), votes.misses(entity)
            precision = (right + _PRIOR_TOKENS * _PRECISION) / (self.n_marked + _PRIOR_TOKENS)
            recall = (right + 1) / (right + missed + 2)
            wrong = self.n_marked - right
            false_alarms = wrong / (wrong + self.n_outside - missed + 1)
            outside = np.maximum(np.log1p(-false_alarms) - np.log1p(-recall), 0)
            return Weights(power * base, power * (logit(precision) - base), power * outside)

        support = votes.in_spans(power)
        start = expit(2 * (support - 1))
        return self._em(start, maximise, lambda model: expit(model.odds(votes)), _EM_STEPS)

    def _type_vote(self, power: Array) -> Weights:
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

        return self._em(expect(self.type_vote), maximise, expect, _EM_STEPS // 2)

    def _em(
        self,
        start: Array,
        maximise: Callable[[Array], Weights],
        expect: Callable[[Weights], Array],
        steps: int,
    ) -> tuple[Weights, Array]:
        return run_em(start, maximise, expect, share=self.share, max_steps=steps, tolerance=3e-3)

    def _overlaps(self, usage: Array) -> tuple[float, float]:
        """Of the shares of a source's tokens that each other one marks: the most, and the spread.

        Workers overlap evenly. Dictionaries lie within each other, or apart.
        """
        shared = (self.votes.marks.T @ self.votes.marks).tocoo()
        shares = shared.data / (self.n_marked[shared.row] + 1) * (shared.row != shared.col)
        n_others, most = max(np.count_nonzero(self.n_marked) - 1, 1), np.zeros(len(usage))
        np.maximum.at(most, shared.row, shares)
        mean, square = (
            np.bincount(shared.row, x, len(usage)) / n_others for x in (shares, shares**2)
        )
        return usage @ most, usage @ np.sqrt(np.maximum(square - mean**2, 0))

    def _recall(self) -> Array:
        """By source: the share that it finds of what the others mark."""
        votes, support = self.votes, self.votes.in_spans(self.novelty)
        found, missed = votes.hits(support) - self.novelty * self.n_marked, votes.misses(support)
        return (found + 0.5) / (found + missed + 1)

    def _repeatability(self) -> Array:
        """By source: the chance that it marks a word again, as a dictionary always does.

        Only voted tokens count, and only pairs of them that the source has both seen.
        """
        votes, forms = self.votes, self.sentences.forms
        if forms is None:
            return 0 * self.every
        size, words = self.sentences.n_sources, forms[:, WORD]
        chosen = votes.voted & (words % (1 + len(self.share) // _MOST_TOKENS) == 0)

        def word_and_source(runs: Runs) -> Array:
            runs = runs.among(chosen)
            token, run = runs.tokens()
            return words[chosen][token] * size + runs.source[run]

        marked, times = np.unique(word_and_source(self.sentences.spans), return_counts=True)
        passed = find(marked, word_and_source(self.sentences.outside))
        passed = np.bincount(passed, minlength=len(marked) + 1)
        others = times - 1 + passed[:-1]
        again = times * (times - 1) / np.maximum(others, 1)
        again, pairs = (np.bincount(marked % size, x, size) for x in (again, times * (others > 0)))
        typical = (again.sum() + 1) / (pairs.sum() + 2)
        return (again + _PRIOR_TOKENS * typical) / (pairs + _PRIOR_TOKENS)
