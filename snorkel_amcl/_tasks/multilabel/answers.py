"""What sources say of each label of some rows, held so that many labels take little room."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..._utils.arrays import Array, Sparse, scramble

SILENT, NO, YES = 0, 1, 2


@dataclass(frozen=True, eq=False)
class Answers:
    """A source that has `listed` a row says no to every label, and any other source is silent.

    The entries are the exceptions. A *cell* is a label of a row, numbered row x labels + label.
    """

    listed: Sparse  # CSR, (rows, sources).
    n_labels: int
    # By entry:
    row: Array
    source: Array
    label: Array
    said: Array  # SILENT, NO or YES.
    default: Array  # What it is an exception to: SILENT or NO.

    @classmethod
    def stacked(cls, parts: Sequence[Answers]) -> Answers:
        """The parts' rows, one after the other."""
        starts = np.cumsum([0, *map(len, parts)])
        row = np.concatenate([part.row + at for part, at in zip(parts, starts, strict=False)])
        rest = map(np.concatenate, zip(*(part._columns[1:] for part in parts), strict=True))
        listed = sp.vstack([part.listed for part in parts], format="csr")
        return cls(listed, parts[0].n_labels, row, *rest)

    def __len__(self) -> int:
        return self.listed.shape[0]

    @property
    def n_sources(self) -> int:
        return self.listed.shape[1]

    @property
    def cell(self) -> Array:
        return self.row.astype(np.int64) * self.n_labels + self.label

    @property
    def _columns(self) -> tuple[Array, ...]:
        return self.row, self.source, self.label, self.said, self.default

    def take(self, rows: Array) -> Answers:
        """Some rows, none of them twice."""
        place = np.full(len(self), -1)
        place[rows] = np.arange(len(rows))
        kept = np.flatnonzero(place[self.row] >= 0)
        row, *rest = (column[kept] for column in self._columns)
        return Answers(self.listed[rows], self.n_labels, place[row], *rest)

    def total(self, weights: Array) -> Array:
        """(rows, labels): the sum of weights[0, source, label] for a no, and [1, ...] for a yes."""
        total = np.ascontiguousarray(self.listed @ weights[0])
        no, yes = weights[:, self.source, self.label]
        change = yes * (self.said == YES) + no * ((self.said == NO) - 1.0 * (self.default == NO))
        np.add.at(total.ravel(), self.cell, change)
        return total

    def speaks(self) -> Sparse:
        """(rows, sources), as CSR: whether the source answers on any label of the row."""
        answered = np.ones(len(self.row), bool), (self.row, self.source)
        return sp.csr_array(answered, self.listed.shape) + self.listed.astype(bool)

    def table(self) -> Array:
        """(rows, labels): SILENT, NO or YES, if there is one source."""
        table = np.repeat(NO * self.listed.toarray().astype(np.int8), self.n_labels, axis=1)
        table[self.row, self.label] = self.said
        return table

    def votes_on(self, cells: Array) -> Sparse:
        """(cells, sources), as CSR with NO or YES. The cells must be in order."""
        own, at = self.cell, np.searchsorted(cells, self.cell)
        kept = np.flatnonzero(np.append(cells, -1)[at] == own)
        change = self.said[kept].astype(np.int8) - self.default[kept].astype(np.int8)
        shape = len(cells), self.n_sources
        votes = sp.csr_array((change, (at[kept], self.source[kept])), shape=shape)
        votes = votes + NO * self.listed[cells // self.n_labels]
        votes.eliminate_zeros()
        return votes

    def keys(self) -> Array:
        """A 64-bit hash of each row's answers, whichever of them are held as exceptions."""

        def salt(values: Array, seed: int) -> Array:
            return scramble((values.astype(np.uint64) + np.uint64(1)) << np.uint64(seed))

        # A no is the product of two salts, so that a whole list of them is one product.
        sources, labels = salt(np.arange(self.n_sources), 0), salt(np.arange(self.n_labels), 32)
        keys = self.listed.astype(np.uint64) @ (sources * labels.sum())
        no = sources[self.source] * labels[self.label]
        change = scramble(no) * (self.said == YES) + no * (self.said == NO)
        np.add.at(keys, self.row, change - no * (self.default == NO))
        return keys
