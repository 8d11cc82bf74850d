"""What sources say of each label of some rows, held so that many labels take little room."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..._utils.arrays import Array, Selection, Sparse, scramble
from ..._utils.progress import tick

SILENT, NO, YES = 0, 1, 2

_BLOCK_SIZE = 1 << 20  # Bounds both the cells and the stored numbers in a block of rows.


class Entries(NamedTuple):
    row: Array
    source: Array
    label: Array
    said: Array  # SILENT, NO or YES.

    def take(self, kept: Array) -> Entries:
        return Entries(*(column[kept] for column in self))

    def once(self, place: Callable[[int, int, int], str]) -> Entries:
        """Without repeats. Two different answers are an error, which `place` locates."""
        sizes = [int(column.max(initial=0)) + 1 for column in self[:3]]
        _, first, group = np.unique(np.ravel_multi_index(self[:3], sizes), True, True)
        for at in np.flatnonzero(self.said != self.said[first][group])[:1]:
            raise ValueError(
                f"{place(self.row[at], self.source[at], self.label[at])} has two different "
                "answers. Keep one, for instance with drop_duplicates(..., keep='last')."
            )
        return self.take(first)


@dataclass(frozen=True, eq=False)
class Answers:
    """A source that has `listed` a row says no to every label, and any other source is silent.

    Only the exceptions to that are stored. A *cell* is one label of one row, and its number is
    row x labels + label. A *pair* is a source and a label, numbered source x labels + label.
    """

    listed: Sparse  # CSR of booleans, (rows, sources).
    exceptions: Sparse  # CSR, (rows, pairs): 1 + what is said, and 3 more on a listed row.
    n_labels: int

    @classmethod
    def of(cls, listed: Sparse, n_labels: int, entries: Entries) -> Answers:
        """From entries of which no two have the same row, source and label."""
        row, source, label, said = entries
        on_list = listed[row, source] if len(row) else np.zeros(0, bool)
        kept = said != np.where(on_list, NO, SILENT)
        codes = (1 + said + 3 * on_list).astype(np.int8)
        at = row[kept].astype(np.int32), (source * n_labels + label)[kept].astype(np.int32)
        shape = listed.shape[0], listed.shape[1] * n_labels
        return cls(listed, sp.csr_array((codes[kept], at), shape), n_labels)

    @classmethod
    def of_codes(cls, codes: Array, may_list: bool = True) -> Answers:
        """From a (rows, sources, labels) array of SILENT, NO and YES.

        A source that mostly says no on a row is stored as listing it, if it `may_list`.
        """
        n_rows, n_sources, n_labels = codes.shape
        listed = may_list & (np.einsum("rsl->rs", codes == NO, dtype=np.int16) > n_labels // 2)
        at = np.flatnonzero(codes != listed[:, :, None]).astype(np.int32)  # True equals NO.
        stored = 1 + codes.take(at).astype(np.int8) + np.int8(3) * listed.take(at // n_labels)
        width = n_sources * n_labels
        ends = np.searchsorted(at, np.arange(n_rows + 1) * width).astype(np.int32)
        exceptions = sp.csr_array((stored, at % width, ends), (n_rows, width))
        return cls(sp.csr_array(listed), exceptions, n_labels)

    @classmethod
    def none(cls, n_rows: int, n_labels: int) -> Answers:
        """Of one source that says nothing."""
        listed = sp.csr_array((n_rows, 1), dtype=bool)
        return cls(listed, sp.csr_array((n_rows, n_labels), dtype=np.int8), n_labels)

    @classmethod
    def stacked(cls, parts: Sequence[Answers]) -> Answers:
        """The parts' rows, one after the other."""
        if len(parts) == 1:
            return parts[0]
        listed = sp.vstack([part.listed for part in parts], format="csr")
        exceptions = sp.vstack([part.exceptions for part in parts], format="csr")
        return cls(listed, exceptions, parts[0].n_labels)

    def __len__(self) -> int:
        return self.listed.shape[0]

    def __getitem__(self, rows: Selection) -> Answers:
        return Answers(self.listed[rows], self.exceptions[rows], self.n_labels)

    def or_silent(self, rows: Array) -> Answers:
        """Some rows of one source, with a row on which it is silent for each -1."""
        return Answers.stacked([self, Answers.none(1, self.n_labels)])[rows]

    @property
    def n_sources(self) -> int:
        return self.listed.shape[1]

    @property
    def sizes(self) -> Array:
        """How many numbers are stored for each row."""
        return np.diff(self.listed.indptr) + np.diff(self.exceptions.indptr)

    @property
    def votes_per_cell(self) -> float:
        """About how many sources answer on an average cell."""
        return (self.listed.nnz + self.exceptions.nnz / self.n_labels) / len(self)

    def blocks(self) -> Iterator[tuple[slice, Answers]]:
        """Consecutive blocks of rows, each with its place. There is always at least one."""
        stored = (self.listed.nnz + self.exceptions.nnz) // max(len(self), 1)
        step = max(_BLOCK_SIZE // max(self.n_labels, stored), 1)
        for start in range(0, max(len(self), 1), step):
            tick("reading")
            rows = slice(start, start + step)
            yield rows, self if step >= len(self) else self[rows]

    @cached_property
    def entries(self) -> Entries:
        """The exceptions."""
        table = self.exceptions
        row = np.repeat(np.arange(len(self), dtype=np.int32), np.diff(table.indptr))
        source, label = np.divmod(table.indices, self.n_labels)
        return Entries(row, source, label, (table.data - 1) % 3)

    @cached_property
    def cells(self) -> Array:
        """Each exception's cell."""
        return self.entries.row.astype(np.int64) * self.n_labels + self.entries.label

    @cached_property
    def changes(self) -> Array:
        """(2, exceptions): what each adds to the count of nos (-1, 0 or 1), and of yeses."""
        said, on_list = self.entries.said, self.exceptions.data > 3
        return np.stack([(said == NO).astype(np.int8) - on_list, said == YES])

    def total(self, weights: Array) -> Array:
        """(rows, labels): the sum of weights[0, source, label] for a no, and [1, ...] for a yes."""
        no, yes = weights.reshape(2, -1).take(self.exceptions.indices, axis=1) * self.changes
        total = np.ascontiguousarray(self.listed @ weights[0])
        np.add.at(total.ravel(), self.cells, no + yes)
        return total

    def sums(self, values: Array) -> Array:
        """(2, sources): the sum of a (rows, labels) table over each source's nos, and its yeses."""
        no, yes = (
            np.bincount(self.entries.source, change, self.n_sources)
            for change in self.changes * values.take(self.cells)
        )
        return np.stack([no + values.sum(axis=1) @ self.listed, yes])

    def speaks(self) -> Sparse:
        """(rows, sources), as CSR: whether the source answers on any label of the row."""
        row, source, _, _ = self.entries
        answered = np.ones(len(row), bool), (row, source)
        return sp.csr_array(answered, self.listed.shape) + self.listed

    def table(self) -> Array:
        """(rows, labels): SILENT, NO or YES, if there is one source."""
        table = np.repeat(NO * self.listed.toarray().astype(np.int8), self.n_labels, axis=1)
        table.put(self.cells, self.entries.said)
        return table

    def votes_on(self, cells: Array) -> Sparse:
        """(cells, sources), as CSR with NO or YES. The cells must be in order."""
        at = np.searchsorted(cells, self.cells)
        kept = np.flatnonzero(np.append(cells, -1)[at] == self.cells)
        no, yes = self.changes[:, kept]
        change = NO * no + YES * yes, (at[kept], self.entries.source[kept])
        votes = sp.csr_array(change, shape=(len(cells), self.n_sources))
        return votes + self.listed[cells // self.n_labels]  # True equals NO.

    def keys(self) -> Array:
        """A 64-bit hash of each row's answers, whichever of them are stored as exceptions."""
        # A no is the product of two salts, so that a whole list of them is one product.
        by_source = scramble(np.arange(1, self.n_sources + 1, dtype=np.uint64))
        by_label = scramble(np.arange(1, self.n_labels + 1, dtype=np.uint64) << np.uint64(32))
        keys = self.listed.astype(np.uint64) @ (by_source * by_label.sum())
        for rows, block in self.blocks():
            row, source, label, _ = block.entries
            salt, (no, yes) = by_source[source] * by_label[label], block.changes.astype(np.uint64)
            np.add.at(keys[rows], row, salt * no + scramble(salt) * yes)
        return keys
