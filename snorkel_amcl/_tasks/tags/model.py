"""The label-free estimate and its correction, as one posterior over each sentence's tags."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._utils.arrays import Array
from ..._utils.progress import tick
from ..._utils.threads import one_blas_thread
from .chain import Chain
from .gold import SPREADS, Correction, fit_correction
from .label_free import VoteModel
from .runs import spans_of
from .sentences import Sentences
from .undeclared import check_gold, resolved


@dataclass(frozen=True, eq=False)
class SequenceEstimate:
    """It never changes. A sentence's result does not depend on the others that come with it."""

    votes: VoteModel
    correction: Correction | None = None
    temperature: float = 1.0  # The best weights are surer than the mean over their posterior.

    # In nats, for each token of a span that was found without labels. Span F1 gains from keeping a
    # span at less than even odds, and a few labels should not undo good ones.
    head_start: float = 0.0
    # The same against running over such a span's bounds, for each of its tokens past the first. A
    # likelihood of tokens would rather cover a long entity than get its bounds right.
    firmness: float = 0.0

    @classmethod
    @one_blas_thread
    def fit(cls, sentences: Sentences, *, check: bool = True) -> SequenceEstimate:
        """Learn from the votes of all the sentences, and then from those that have gold tags."""
        votes, labeled = VoteModel.fit(sentences), sentences.labeled
        if not labeled.any():
            return cls(votes)
        picked = resolved(votes, sentences)
        if check:
            check_gold(votes, sentences, picked)
        return cls.corrected(votes, sentences.take(labeled), picked[labeled], SPREADS)

    @classmethod
    def corrected(
        cls, votes: VoteModel, labeled: Sentences, picked: Array, spreads: dict[str, float]
    ) -> SequenceEstimate:
        correction = fit_correction(votes, labeled, picked, spreads)
        temperature = 1 + spreads["softening"]
        return cls(votes, correction, temperature, spreads["head start"], spreads["firmness"])

    @property
    def uses_words(self) -> bool:
        return len(self.votes.lexicon.keys) > 0

    @one_blas_thread
    def probs(self, sentences: Sentences) -> Array:
        """(tokens, tags)."""
        probs = np.empty((len(sentences), sentences.n_tags))
        moves = None if self.correction is None else self.correction.moves
        if moves is not None:
            moves = moves / self.temperature
        for tokens, block in sentences.blocks():
            tick("tagging")
            votes = self.votes.read(block)
            if self.correction is None:
                scores = self.votes.terms(votes).scores()
            else:
                scores = self.correction.scores(self.votes, votes, self.votes.path(votes))
            scores /= self.temperature
            probs[tokens] = Chain(block.first, block.n_tags, moves).posterior(scores)[0]
        return probs

    def expected_mistakes(self, sentences: Sentences, path: Array) -> Array:
        """By sentence: how many of a path's tags are expected to be wrong."""
        blocks = sentences.blocks()
        right = [self.probs(block)[np.arange(len(block)), path[tokens]] for tokens, block in blocks]
        return sentences.by_sentence((1 - np.concatenate(right)) * (sentences.gold < 0))

    @one_blas_thread
    def path(self, sentences: Sentences) -> Array:
        """The best legal tags."""
        paths = []
        for _, block in sentences.blocks():
            tick("tagging")
            votes = self.votes.read(block)
            path = self.votes.path(votes)
            if self.correction is not None:
                scores = self.correction.scores(self.votes, votes, path)
                self._favour(path, scores)
                path = Chain(block.first, block.n_tags, self.correction.moves).best_path(scores)
            paths.append(path)
        return np.concatenate(paths)

    def _favour(self, path: Array, scores: Array) -> None:
        """Add the head start and the firmness of the label-free spans to their tokens' scores."""
        scores[np.arange(len(path)), path] += self.head_start * (path > 0)
        spans = spans_of(path)
        # An I tag would run over a bound. None can be on token 0, which stands in past the end.
        for bound in spans.start, spans.stop % max(len(path), 1):
            scores[bound, 2::2] -= self.firmness * (spans.stop - spans.start - 1)[:, None]
