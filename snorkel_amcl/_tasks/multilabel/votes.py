"""The votes on a sample of cells, and what they show of each source before any label is guessed."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from ..._data.design import Cells, Design
from ..._data.evidence import gather_evidence
from ..._inputs.classes import Classes
from ..._inputs.container import Sources
from ..._utils.arrays import Array, Sparse
from ..ratings.raters import novelty_of
from . import constants
from .answers import SILENT, YES, Answers
from .sampling import sample_cells

RATER, YES_RULE, NO_RULE = range(3)
TINY = 1e-12


class Votes:
    """A *pair* is a source and a label on which it has a say.

    A rule only ever gives one answer, so its silence on its own labels counts as the other.
    """

    def __init__(self, answers: Answers) -> None:
        cells, self.weight = sample_cells(answers)
        self.shape, table = (answers.n_sources, answers.n_labels), answers.votes_on(cells)
        self.label, self.novelty = cells % answers.n_labels, _novelty(table, self.weight)
        votes = table.tocoo()
        number = votes.col.astype(np.int64) * answers.n_labels + self.label[votes.row]
        pairs, pair = np.unique(number, return_inverse=True)
        source, label = np.divmod(pairs, answers.n_labels)
        said_yes, weight = votes.data == YES, self.weight[votes.row]
        n, yeses = (np.bincount(pair, w, len(pairs)) for w in (weight, weight * said_yes))
        answered = source, label, *_answer_counts(answers, source, label)
        ignored = _beside_its_one_label(*answered)
        ignored |= _out_of_scope(source, label, answered[2] * ~ignored, answered[3])
        self.ignored_pairs, kept = pairs[ignored], ~ignored
        self.source, self.pair_label = source[kept], label[kept]
        self.kind = _kinds(self.source, n[kept], yeses[kept])
        # Sources that say yes or nothing on a label are rules there, whatever they do elsewhere.
        gaps = self.by_label(np.bincount(votes.row, kept[pair], len(cells)) == 0) > 0
        nos = np.bincount(label, (n - yeses) * kept, len(gaps))
        self.kind[(gaps & (nos == 0))[self.pair_label]] = YES_RULE

        def by_pair(answer: Array) -> Sparse:
            at = np.flatnonzero(answer & kept[pair])
            entries = np.ones(len(at)), (votes.row[at], (np.cumsum(kept) - 1)[pair[at]])
            return sp.csr_array(entries, shape=(len(cells), len(self.kind)))

        self.said = by_pair(~said_yes), by_pair(said_yes)  # Each is (cells, pairs).
        self.rule = self.kind != RATER

    def by_label(self, values: Array) -> Array:
        return np.bincount(self.label, self.weight * values, self.shape[1])

    def count(self, by_pair: Array) -> Array:
        """For each cell, the sum over the pairs that vote on it."""
        return self.said[0] @ by_pair + self.said[1] @ by_pair

    def counts(self, probs: Array) -> tuple[Array, Array]:
        """(2, pairs), without and with the label: the cells that count, and the yeses on them."""
        mass = np.stack([1 - probs, probs], axis=1)
        no, yes = ((said.T @ (mass * self.weight[:, None])).T for said in self.said)
        every = np.stack([self.by_label(column) for column in mass.T])[:, self.pair_label]
        n = np.where(self.rule, every, no + yes)
        return n, np.where(self.kind == NO_RULE, n - no, yes)


def _novelty(table: Sparse, weights: Array) -> Array:
    """For each source: 1 if it is like no other, and 1 / r if it is one of r copies."""
    votes = Sources.from_sparse(table, first_class=1)
    evidence = gather_evidence(Classes(2), votes, sample_weight=weights)
    rows = Design.of(evidence.pooled, Cells.of(evidence.layout, evidence.pooled, evidence.labeled))
    return novelty_of(rows)


def _kinds(source: Array, n: Array, yeses: Array) -> Array:
    """For each pair: a rule's if its source keeps to one answer by more than chance."""
    total, own = np.bincount(source, n), np.bincount(source, yeses)
    both = (own > 0) & (own < total)
    kind = np.full(len(n), RATER)
    for rule, given in ((NO_RULE, total - own), (YES_RULE, own)):
        share = given @ both / (total @ both + TINY)
        kind[((given >= total) & (share**total < constants.BY_CHANCE))[source]] = rule
    return kind


def _answer_counts(answers: Answers, source: Array, label: Array) -> tuple[Array, Array]:
    """Each pair's answers and yeses on all the rows. A sample would show false gaps."""
    shape, at = (answers.n_sources, answers.n_labels), (answers.source, answers.label)
    more = (answers.said != SILENT) - 1.0 * (answers.default != SILENT)
    if not len(source):
        return np.zeros(0), np.zeros(0)
    n, yeses = (
        sp.csr_array((values, at), shape)[source, label]
        for values in (more, 1.0 * (answers.said == YES))
    )
    return n + answers.listed.sum(axis=0)[source], yeses


def _beside_its_one_label(source: Array, label: Array, n: Array, yeses: Array) -> Array:
    """The other labels of a source that often names one, where most would have named more.

    If most sources are such rules, so are those that seldom or never fire.
    """
    rate, named = (
        np.bincount(label, yeses) / (np.bincount(label, n) + TINY),
        np.bincount(source, yeses),
    )
    narrow = np.bincount(source, yeses > 0) <= 1
    narrow &= (named > 0) | (np.bincount(source) > len(rate) / 2)  # Not a rule that only says no.
    expected = np.bincount(source, n * rate[label] * (yeses == 0))
    sure = narrow & (np.minimum(named, expected) >= constants.RULE_VOTES)
    return (narrow if 2 * sure.sum() > len(sure) else sure)[source] & (yeses == 0)


def _out_of_scope(source: Array, label: Array, n: Array, yeses: Array) -> Array:
    """The pairs whose source says no only because it does not know the label.

    Yeses are taken to be Poisson, at a source's rate times a label's, on an unknown share of each
    source's labels, and never on the rest.
    """
    by_label, by_source = np.bincount(label, yeses), np.bincount(source, yeses)
    known, habit, never = np.ones(len(n)), np.ones(len(by_source)), yeses == 0
    n_pairs = np.bincount(source) + 1
    for done in range(10):
        rate = by_label / (np.bincount(label, known * n * habit[source]) + TINY)
        habit = (by_source + 1) / (np.bincount(source, known * n * rate[label]) + 1)
        by_chance = np.exp(-n * rate[label] * habit[source])
        if not done:  # Only a source that leaves out more labels than chance would is in question.
            error = np.sqrt(np.bincount(source, by_chance * (1 - by_chance)))
            excess = np.bincount(source, never - by_chance)
            unknown = (
                (excess > constants.SIGNIFICANT * error) * np.bincount(source, never) / n_pairs
            )
        plausible = (1 - unknown[source]) * by_chance + TINY
        known = np.where(never, plausible / (plausible + unknown[source]), 1)
        unknown = np.bincount(source, 1 - known) / n_pairs
    return known < 0.1
