"""The label-free estimate and its correction, as one posterior over each sentence's tags."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..._utils.arrays import Array
from ..._utils.progress import tick
from ..._utils.threads import one_blas_thread
from . import constants
from .chain import Chain
from .em import fit_votes
from .labels import Columns, Correction, fit_correction, legal_moves
from .sentences import Sentences
from .votes import Terms, VoteModel, Votes


@dataclass(frozen=True, eq=False)
class SequenceEstimate:
    """It never changes. A sentence's result does not depend on the others that come with it."""

    votes: VoteModel
    correction: Correction | None = None

    @classmethod
    @one_blas_thread
    def fit(cls, sentences: Sentences) -> SequenceEstimate:
        """Learn from the votes of all the sentences, and then from those that have gold tags."""
        estimate = cls(fit_votes(sentences))
        if not sentences.labeled.any():
            return estimate
        labeled = sentences.take(sentences.labeled)
        votes, terms = estimate._read(labeled)
        columns = Columns(votes, _label_free_path(terms, labeled), estimate.votes.lexicon)
        return replace(estimate, correction=fit_correction(terms, columns))

    @property
    def uses_words(self) -> bool:
        return len(self.votes.lexicon.keys) > 0

    @one_blas_thread
    def probs(self, sentences: Sentences) -> Array:
        """(tokens, tags)."""
        tables = []
        for block in sentences.blocks():
            scores, moves, _ = self._scores(block)
            softened = scores / constants.TEMPERATURE, moves / constants.TEMPERATURE
            tables.append(Chain(block.first).posterior(*softened).probs)
        return np.concatenate(tables)

    @one_blas_thread
    def path(self, sentences: Sentences) -> Array:
        """The best legal tags."""
        paths = []
        for block in sentences.blocks():
            scores, moves, label_free = self._scores(block)
            if label_free is not None:
                scores[np.arange(len(block)), label_free] += constants.KEEP * (label_free > 0)
            paths.append(Chain(block.first).best_path(scores, moves))
        return np.concatenate(paths)

    def _read(self, sentences: Sentences) -> tuple[Votes, Terms]:
        n_rows = len(self.votes.never_outside)  # The last stands for every source that is new.
        runs = sentences.runs._replace(source=np.minimum(sentences.runs.source, n_rows - 1))
        known = replace(sentences, runs=runs, n_sources=n_rows)
        votes = Votes(known.with_gaps_outside(self.votes.never_outside))
        return votes, self.votes.terms(votes)

    def _scores(self, block: Sentences) -> tuple[Array, Array, Array | None]:
        """The chain's scores and moves and, if labels have changed them, the label-free path."""
        tick("tagging")
        (votes, terms), legal = self._read(block), legal_moves(block.n_tags)
        if self.correction is None:
            return terms.scores(), legal, None
        path = _label_free_path(terms, block)
        scores = self.correction.scores(terms, Columns(votes, path, self.votes.lexicon))
        return scores, legal + self.correction.moves, path


def _label_free_path(terms: Terms, sentences: Sentences) -> Array:
    return Chain(sentences.first).best_path(terms.scores(), legal_moves(sentences.n_tags))
