"""The two ways in which sources' answers are held until they are read: a grid, or entries."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._inputs.classes import Classes
from ..._inputs.values import listed
from ..._utils.arrays import Array, Sparse
from .answers import NO, SILENT

Place = Callable[[int, int, int], str]  # From a row, a source and a label to words.
# The rows and sources that list, and then the entries: row, source, label, said and default.
Pieces = tuple[Array, Array, Array, Array, Array, Array, Array]


class _YesOrNo(Classes):
    def refusal(self, value: Any, place: str) -> ValueError:
        return ValueError(
            f"{place} has the value {listed([value])}, but an answer on a label must be 1 (yes), "
            "0 (no), or -1 or empty (no answer). Cut scores at a threshold first."
        )


# Its codes are SILENT, NO and YES.
YES_OR_NO = _YesOrNo(2, ("no", "yes"))


@dataclass(frozen=True, eq=False)
class Grid:
    """The user's own array, which is checked and converted a block at a time."""

    values: Array  # (rows, sources, labels)
    labels: list[Hashable] | None  # None if they go by position.

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def row_size(self) -> float:
        return self.shape[1] * self.shape[2]

    def take(self, rows: Array) -> Grid:
        return replace(self, values=self.values[rows])

    def read(self, rows: Array, complete: bool, place: Place) -> Pieces:
        """If the grid's labels are not `complete`, no source can be said to list."""
        values = self.values[rows]

        def locate(at: int) -> str:
            row, source, label = map(int, np.unravel_index(at, values.shape))
            return place(rows[row], source, label)

        codes = YES_OR_NO.encode(values, locate)
        lists = complete & (2 * (codes == NO).sum(axis=2, dtype=np.int16) > codes.shape[2])
        default = (NO * lists).astype(codes.dtype)
        at = np.flatnonzero(codes != default[:, :, None])
        pair, label = np.divmod(at.astype(np.int32), codes.shape[2])
        row, source = np.divmod(pair, codes.shape[1])
        list_row, list_source = np.nonzero(lists)
        return list_row, list_source, row, source, label, codes.take(at), default.take(pair)


@dataclass(frozen=True, eq=False)
class Entries:
    """Answers that came as sets, a long table or a sparse matrix."""

    lists: Sparse  # CSR, (rows, sources): where a source says no to the labels that it leaves out.
    codes: Sparse  # CSR, (rows, sources x labels): 1 + said + 3 x default.
    labels: list[Hashable] | None
    n_labels: int

    @classmethod
    def of(
        cls,
        shape: tuple[int, int, int],
        labels: list[Hashable] | None,
        lists: tuple[Array, Array],
        entries: tuple[Array, Array, Array, Array],
        place: Place,
    ) -> Entries:
        """From the rows and sources that list, and each entry's row, source, label and answer."""
        table = sp.csr_array((np.ones(len(lists[0]), bool), lists), shape=shape[:2])
        row, source, label, said = entries
        on_list = table[row, source] if len(row) else np.zeros(0, bool)
        kept = np.flatnonzero(said != np.where(on_list, NO, SILENT))
        kept = kept[once(row[kept], source[kept], label[kept], said[kept], place)]
        codes = (1 + said + 3 * NO * on_list)[kept].astype(np.int8)
        at = row[kept], source[kept].astype(np.int64) * shape[2] + label[kept]
        matrix = sp.csr_array((codes, at), shape=(shape[0], max(shape[1] * shape[2], 1)))
        return cls(table, matrix, labels, shape[2])

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.lists.shape, self.n_labels

    @property
    def row_size(self) -> float:
        return (self.lists.nnz + self.codes.nnz) / max(self.shape[0], 1)

    def take(self, rows: Array) -> Entries:
        return replace(self, lists=self.lists[rows], codes=self.codes[rows])

    def read(self, rows: Array, complete: bool, place: Place) -> Pieces:
        lists, codes = self.lists[rows].tocoo(), self.codes[rows].tocoo()
        source, label = np.divmod(codes.col, max(self.n_labels, 1))
        default, said = np.divmod(codes.data - 1, 3)
        return lists.row, lists.col, codes.row, source, label, said, default


def once(row: Array, source: Array, label: Array, said: Array, place: Place) -> Array:
    """The positions of the entries that repeat no other. Two different answers are an error."""
    sizes = [int(column.max(initial=0)) + 1 for column in (row, source, label)]
    number = np.ravel_multi_index((row, source, label), sizes)
    _, first, group = np.unique(number, return_index=True, return_inverse=True)
    for at in np.flatnonzero(said != said[first][group])[:1]:
        raise ValueError(
            f"{place(row[at], source[at], label[at])} has two different answers. Keep one, for "
            "instance with drop_duplicates(..., keep='last')."
        )
    return first
