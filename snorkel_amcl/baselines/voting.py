"""Baselines that count votes: those of all the sources, or of the best one."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from .._data.block import Block
from .._data.columns import OWN
from .._data.design import Cells, Design
from .._data.evidence import Evidence
from .._data.layout import Layout
from .._game.intervals.statistics import Opinions, has_meaning
from .._predict.decisions import near_top
from .._predict.predictor import Predictor
from .._utils.arrays import Array, Matrix
from .base import Baseline, check_labeled, check_meaningful


@dataclass(frozen=True, eq=False)
class VoteShares:
    """Each class's share of the chosen sources' votes. A row with none gets the prior."""

    counter: Predictor
    prior: Array
    voters: tuple[Hashable, ...]

    @classmethod
    def of(cls, evidence: Evidence, chosen: Array, meaning: Matrix | None = None) -> VoteShares:
        layout = evidence.layout
        counted = sp.diags_array(np.isin(layout.source, chosen).astype(float))
        weights = sp.csr_array(counted @ (layout.meaning if meaning is None else meaning))
        voters = tuple(layout.names[source] for source in chosen)
        return cls(Predictor.of(layout, weights, "identity"), evidence.prior, voters)

    @property
    def layout(self) -> Layout:
        return self.counter.layout

    def with_voters(self, names: Sequence[Hashable]) -> VoteShares:
        """A new worker has one vote like the others, unless only some of those were chosen."""
        old, counter = self.counter, self.counter.with_voters(names)
        if len(self.voters) < old.layout.n_sources:
            own = sp.csr_array(old.weights)[OWN]
            own.resize(counter.weights.shape)
            counter = Predictor.of(counter.layout, own, "identity")
        return replace(self, counter=counter)

    def probabilities(self, block: Block) -> Array:
        votes = self.counter.scores(block)
        votes[~votes.any(axis=1)] = self.prior
        return self.counter.linked(votes)


class MajorityVote(Baseline[VoteShares]):
    """Each class's share of the votes. An output counts for every class that it fits.

    Labels and `class_balance` only set the prior, which rows with no vote get.

    Examples
    --------
    >>> model = MajorityVote(cardinality=2).fit([[0, 0, 1], [-1, 1, 1]])
    >>> model.predict([[0, 0, 1], [-1, 1, 1], [0, 1, -1]])
    array([ 0,  1, -1])
    """

    def _learn(self, evidence: Evidence) -> VoteShares:
        check_meaningful(evidence.layout, "MajorityVote")
        return VoteShares.of(evidence, np.arange(evidence.layout.n_sources))


class BestSource(Baseline[VoteShares]):
    """The one source that is right on most labeled rows. Where it abstains, the prior speaks."""

    @property
    def source_(self) -> Hashable:
        """The chosen source's name, or its position if it has none."""
        return self._fitted.voters[0]

    def _learn(self, evidence: Evidence) -> VoteShares:
        layout, rows = evidence.layout, evidence.labeled
        check_meaningful(layout, "BestSource")
        check_labeled(evidence, "BestSource")
        labeled = Design.of(rows, Cells.of(layout, rows, rows))
        opinions = Opinions(layout, evidence.prior).table(labeled)

        def accuracy(source: np.integer) -> float:
            top = near_top(opinions[:, source].reshape(len(rows), -1))
            return rows.weights @ (top[np.arange(len(rows)), rows.labels] / top.sum(axis=1))

        best = max(np.flatnonzero(has_meaning(layout)), key=accuracy)
        return VoteShares.of(evidence, np.array([best]))
