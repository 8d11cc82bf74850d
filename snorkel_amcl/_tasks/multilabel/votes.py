"""The votes on a sample of cells, and what they show of each source before any label is guessed."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from ..._utils.arrays import Array, Sparse, scramble
from .answers import YES, Answers

RATER, YES_RULE, NO_RULE = range(3)

SILENCE = 0.1  # What the silence of a label's rules counts for, as a share of a vote.

_MOST_VOTES = 2_000_000  # Counted in each step of EM.
_QUOTA = 50, 20_000  # The least and the most cells of a label to keep, with a yes and without.
_BY_CHANCE = 0.01  # A source is a rule if one-sided answers like its own are less likely than this.
_YESES_TO_TELL = 5  # A source with this many yeses is a specialist if it names less than
_NARROW = 0.6  # this share of the labels that it would name by chance.


class Votes:
    """Distinct cells with weights, and the votes on them by pair of a source and a label.

    A *rule* only ever gives one answer, so its silence on its own labels is evidence too. A
    *specialist* knows few labels, so its nos on those that it never names are left out.
    """

    def __init__(self, answers: Answers) -> None:
        self.n_rows = len(answers)
        self.n_sources, self.n_labels = answers.n_sources, answers.n_labels
        cells, weights = _sample_cells(answers)
        table, self.label, n_sampled, self.weight = _distinct(answers, cells, weights)
        self.novelty = _novelty(table == YES, n_sampled)

        cast = table.tocoo()
        said_yes, number = cast.data == YES, cast.col * self.n_labels + self.label[cast.row]
        pairs, pair = np.unique(number, return_inverse=True)
        source, label = np.divmod(pairs, self.n_labels)
        n, yeses = (np.bincount(pair, n_sampled[cast.row] * w, len(pairs)) for w in (1, said_yes))
        known = ~_unknown_to_specialists(source, label, n, yeses)
        self.ignored_pairs = pairs[~known]
        self.source, self.pair_label = source[known], label[known]
        self.kind = _kinds(self.source, n[known], yeses[known])

        kept, n_pairs = known[pair], len(self.source)
        column = (np.cumsum(known) - 1)[pair] + n_pairs * said_yes
        entries = np.ones(kept.sum()), (cast.row[kept], column[kept])
        # A column for each pair's no, and then one for each pair's yes.
        self.said = sp.csr_array(entries, shape=(len(self.label), 2 * n_pairs))
        self._by_column = self.said.T.tocsr()

    def by_label(self, values: Array) -> Array:
        """The weighted sum over each label's cells."""
        return np.bincount(self.label, self.weight * values, self.n_labels)

    def by_pair(self, values: Array) -> Array:
        """(2, pairs): the weighted sum over the cells where the pair says no, and yes."""
        return (self._by_column @ (self.weight * values)).reshape(2, -1)

    def total(self, no: Array, yes: Array) -> Array:
        """For each cell, the sum of what each pair's no or yes is worth."""
        return self.said @ np.concatenate([no, yes])

    def n_rules(self, kind: int) -> Array:
        """For each label, its number of rules of one kind."""
        return np.bincount(self.pair_label, self.kind == kind, self.n_labels)

    @cached_property
    def first_guess(self) -> tuple[Array, Array]:
        """Each cell's share of yeses, and whether any vote or any rule's silence tells of it."""
        voice, against = self.novelty[self.source], self.n_rules(NO_RULE)
        rules = self.n_rules(YES_RULE) + against
        voices = self.total(voice, voice) + SILENCE * (rules > 0)[self.label]
        # Silence is a no from a rule that says yes, and half a yes from one that says no.
        unsaid = SILENCE * against / np.maximum(2 * rules, 1)
        yeses = self.total(0 * voice, voice) + unsaid[self.label]
        return yeses / np.maximum(voices, 1e-9), voices > 0


def _sample_cells(answers: Answers) -> tuple[Array, Array]:
    """Cells in order, and how many each stands for. A rare label keeps every cell with a yes."""
    n_rows, n_labels = len(answers), answers.n_labels
    quota = np.clip(_MOST_VOTES / (2 * n_labels * (1 + answers.votes_per_cell)), *_QUOTA)
    if n_rows <= 2 * quota:
        return np.arange(n_rows * n_labels), np.ones(n_rows * n_labels)
    rng, named = np.random.default_rng(0), np.unique(answers.cells[answers.entries.said == YES])
    chance = np.minimum(quota / np.bincount(named % n_labels)[named % n_labels], 1)
    kept = rng.random(len(named)) < chance
    # Each label takes its other cells from rows of its own, so that all of a crowd has a part.
    turn = np.arange(int(quota) * n_labels)
    others = np.setdiff1d(turn % n_rows * n_labels + turn // int(quota), named, assume_unique=True)
    cells = np.concatenate([named[kept], others])
    weights = np.concatenate([1 / chance[kept], np.full(len(others), n_rows / int(quota))])
    order = np.argsort(cells)
    return cells[order], weights[order]


def _distinct(answers: Answers, cells: Array, weights: Array) -> tuple[Sparse, Array, Array, Array]:
    """Merge the cells that have the same label and votes: those, their counts and their weights."""
    table, label = answers.votes_on(cells), cells % answers.n_labels
    salts = scramble(np.arange(1, answers.n_sources + 1, dtype=np.uint64))
    keys = table.astype(np.uint64) @ salts + label.astype(np.uint64)
    _, first, group, counts = np.unique(keys, True, True, True)
    return table[first], label[first], counts, np.bincount(group, weights)


def _novelty(yeses: Sparse, counts: Array) -> Array:
    """For each source: 1 if it is like no other, and 1 / r if it is one of r copies."""
    together = (yeses.T @ yeses.multiply(counts[:, None]).astype(float)).tocoo()
    norm = np.sqrt(together.diagonal() + 1)
    cosine = together.data / (norm[together.row] * norm[together.col])
    # The power leaves out sources that agree merely because both are accurate.
    copies = np.bincount(together.row, (together.row != together.col) * cosine**16, len(norm))
    return 1 / (1 + copies)


def _unknown_to_specialists(source: Array, label: Array, n: Array, yeses: Array) -> Array:
    """The pairs of a specialist and a label that it never names. Pairs have `n` answers.

    By chance, a pair's yeses would be Poisson, at a rate for the source times one for the label.
    """
    own = np.bincount(source, yeses)
    expected = n * (np.bincount(label, yeses)[label] / np.bincount(label, n)[label])
    expected *= own[source] / np.maximum(np.bincount(source, expected)[source], 1e-9)
    named = np.bincount(source, yeses > 0)
    narrow = (named < _NARROW * np.bincount(source, -np.expm1(-expected))) & (own >= _YESES_TO_TELL)
    if 2 * narrow.sum() > len(narrow):  # Among such sources, so is one that has hardly spoken.
        narrow |= named <= 1
    return narrow[source] & (yeses == 0)


def _kinds(source: Array, n: Array, yeses: Array) -> Array:
    """For each pair: a rule's if its source keeps to one answer by more than chance."""
    total, own = np.bincount(source, n), np.bincount(source, yeses)
    mixed, kind = (own > 0) & (own < total), np.full(len(n), RATER)
    for rule, given in ((NO_RULE, total - own), (YES_RULE, own)):
        usual = given @ mixed / (total @ mixed).clip(1)
        kind[((given == total) & (usual**total < _BY_CHANCE))[source]] = rule
    return kind
