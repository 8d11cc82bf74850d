"""Votes in sparse tables, which are never made dense."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._utils.arrays import Array, Selection, Sparse, normalise
from .classes import ABSTAIN, Classes
from .parts import ARRAY_BLOCK
from .tables import Place, factorize, read_cells
from .values import listed, meaning
from .votes import CodedVotes

_MANY_VOTES = 50  # Among so many, none for class 0 is more likely a loss than chance.


@dataclass(frozen=True, eq=False)
class SparseVotes(CodedVotes):
    """A CSR table whose stored entries are positions in `cast`."""

    # A long table says what becomes of repeats, and names its classes. A matrix has positions.
    repeats: str | None = field(default=None, kw_only=True)
    lines: Any = field(default=None, kw_only=True)  # A long table's `Lines`.

    def block_rows(self, n_classes: int) -> int:
        return ARRAY_BLOCK * self.values.shape[0] // max(self.values.nnz, self.values.shape[0], 1)

    def read(self, rows: Selection, classes: Classes, argument: str) -> Sparse:
        block, place = self._block(rows, argument)
        if not self.repeats and not classes.inferred:
            classes = replace(classes, names=None)
        codes = self._codes(block.data, classes, place).take(block.data)
        silent = not codes.all()
        table = sp.csc_array((codes, block.indices, block.indptr), block.shape[::-1], copy=silent)
        if silent:
            table.eliminate_zeros()
        return table

    def _block(self, rows: Selection, argument: str) -> tuple[Sparse, Place]:
        """Some rows, and what locates their entries."""
        table = self.values
        if isinstance(rows, slice) and rows.step is None:  # SciPy would copy them, twice.
            start, stop, _ = rows.indices(table.shape[0])
            ends = table.indptr[start : max(start, stop) + 1]
            entries = table.data[ends[0] : ends[-1]], table.indices[ends[0] : ends[-1]]
            block = sp.csr_array((*entries, ends - ends[0]), (len(ends) - 1, table.shape[1]))
        else:
            block = table[rows]

        def place(entry: int) -> str:
            row = int(np.searchsorted(block.indptr, entry, side="right")) - 1
            return self.locate(argument, rows, row, block.indices[entry])

        return block, place

    def words(self) -> Iterator[tuple[Hashable, Counter[Any]]]:
        yield "vote", self._counted(self.values.data)


class SharedVotes(SparseVotes):
    """Soft votes: each of `cast` is a tuple of one source's votes on one row, which share it."""

    @property
    def numeric(self) -> bool:
        return not any(isinstance(vote, str) for votes in self.cast[1:] for vote in votes)

    def shares(
        self, rows: Selection, classes: Classes, argument: str, scaled: Callable[[Array], Array]
    ) -> Sparse:
        """(rows, sources x classes), with each distribution `scaled`."""
        block, place = self._block(rows, argument)
        ids, used = factorize(block.data, str)
        counts = np.zeros((len(used), classes.count))
        for at, entry in enumerate(used):
            for vote in self.cast[entry] if entry else ():
                if (position := classes.position(vote)) is None:
                    raise classes.refusal(vote, place(np.argmax(ids == at)))
                counts[at, position] += position != ABSTAIN
        normalise(counts)
        shares = sp.csr_array(scaled(counts))[ids]
        first = np.repeat(block.indices * classes.count, np.diff(shares.indptr))
        shape = block.shape[0], self.n_sources * classes.count
        return sp.csr_array(
            (shares.data, first + shares.indices, shares.indptr[block.indptr]), shape
        )

    def shown(self) -> Iterator[tuple[Hashable | None, Any]]:
        return replace(self, classes=None).shown() if self.classes else super().shown()

    def _counted(self, ids: Array) -> Counter[Any]:
        counts: Counter[Any] = Counter()
        for votes, count in super()._counted(ids).items():
            for vote in votes:
                counts[vote] += count
        return counts


def set_part(values: Any) -> SharedVotes:
    """A table of sets of classes. A vote is shared evenly within its set."""
    cells, names, index, backend = read_cells(values, "sets")
    ids, sets = factorize(np.fromiter(map(_members, cells.flat), object), str)
    table, cast = sp.csr_array(ids.reshape(cells.shape) + 1), np.fromiter([np.nan, *sets], object)
    return SharedVotes(table, "soft", names, index, cast=cast, backend=backend)


def _members(cell: Any) -> tuple[Any, ...]:
    many = isinstance(cell, Collection) and not isinstance(cell, str | bytes)
    members = (m if isinstance(m, Hashable) else repr(m) for m in (cell if many else [cell]))
    return tuple(dict.fromkeys(members))


def from_sparse(
    matrix: Any, first_class: int, names: Sequence[Hashable] | None, index: Any
) -> SparseVotes:
    if not sp.issparse(matrix) or matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise ValueError(
            f"from_sparse got a {type(matrix).__name__}, but it takes a scipy.sparse table of "
            "real numbers, (rows, sources). Pass dense votes as they are."
        )
    if first_class not in (0, 1):
        raise ValueError(f"first_class is {first_class!r}, but it must be 0 or 1.")
    if first_class == 0 and matrix.format in ("bsr", "dia", "lil", "dok"):
        raise ValueError(
            f"The {matrix.format} format adds or drops zeros as it pleases, so a stored 0 cannot "
            "be a vote. Build the matrix as coo, csr or csc, or store classes from first_class=1."
        )
    for given, size, what in ((index, matrix.shape[0], "index"), (names, matrix.shape[1], "names")):
        if given is not None and len(given) != size:
            raise ValueError(f"{what} has {len(given)} entries, but the matrix needs {size}.")
    if index is not None:
        import pandas as pd

        index = pd.Index(index)
    entries = matrix.tocoo(copy=False)
    ids, stored = factorize(entries.data, str)
    _check_zeros(stored, entries, first_class)
    names, cast = None if names is None else list(names), np.append(np.nan, stored) - first_class
    part = SparseVotes(entries, "vote", names, index, cast=cast)
    return assemble(part, entries.row, entries.col, ids + 1)


def _check_zeros(stored: Array, entries: Any, first_class: int) -> None:
    """A Snorkel matrix that was made sparse as it stood has kept its -1 and lost its 0."""
    absent = entries.nnz < entries.shape[0] * entries.shape[1]
    many = entries.nnz >= _MANY_VOTES
    if first_class == 1 and ABSTAIN in stored:
        found = "The matrix stores -1, which is no class when they count from 1"
    elif first_class == 0 and absent and 0 not in stored and (many or ABSTAIN in stored):
        found = "The matrix stores no 0, so its votes for class 0 seem to be lost"
    else:
        return
    raise ValueError(
        f"{found}. If it is a Snorkel matrix L that was made sparse, pass L itself, or "
        "from_sparse(csr_array(L + 1), first_class=1). If no source votes for class 0, add 1 to "
        "matrix.data and pass first_class=1."
    )


def assemble(part: SparseVotes, rows: Array, columns: Array, ids: Array) -> SparseVotes:
    """The part with these entries, in the order of time, and with its repeats settled."""
    shape, cast = part.values.shape, part.cast

    def table(ids: Array, kept: Selection) -> Sparse:
        cells = rows[kept].astype(np.int32), columns[kept].astype(np.int32)
        return sp.csr_array((ids[kept].astype(np.int32), cells), shape=shape)

    if (whole := table(ids, slice(None))).nnz == len(ids):
        return replace(part, values=whole)
    # SciPy has added up the entries that share a cell.
    cell = rows.astype(np.int64) * shape[1] + columns
    order = np.argsort(cell, kind="stable")
    filled = np.array([meaning(vote) == meaning(vote) for vote in cast])  # NaN is an empty cell.
    order = order[filled[ids[order]]]
    opens = np.diff(cell[order], prepend=-1) != 0  # Whether each entry is its cell's first.
    if part.repeats == "share" and not opens.all():
        ids, cast = _shared(ids, cast, order, np.flatnonzero(opens))
        changed = {"values": table(ids, order[opens]), "kind": "soft", "cast": cast}
        return SharedVotes(**vars(part) | changed)
    if part.repeats not in ("first", "last"):
        same = factorize(np.fromiter(map(meaning, cast), object), str)[0][ids[order]]
        for at in np.flatnonzero(~opens & (same != np.roll(same, 1)))[:1]:
            remedy = "Pass repeats='last', 'first' or 'share'" if part.repeats else "Keep one"
            raise ValueError(
                f"{part.locate('The table', slice(None), rows[order[at]], columns[order[at]])} has "
                f"two votes, {listed(cast[ids[order[at - 1 : at + 1]]])}. {remedy}."
            )
    kept = np.roll(opens, -1) if part.repeats == "last" else opens
    return replace(part, values=table(ids, order[kept]))


def _shared(ids: Array, cast: Array, order: Array, starts: Array) -> tuple[Array, Array]:
    """A `cast` of tuples, and `ids` in which each cell's first entry stands for all its votes."""
    shared: dict[tuple[Any, ...], int] = {}
    said, ids = cast[ids[order]].tolist(), ids.astype(np.int32)
    stops = np.append(starts[1:], len(order))
    for start, stop in np.c_[starts, stops][stops - starts > 1].tolist():
        ids[order[start]] = shared.setdefault(tuple(said[start:stop]), len(cast) + len(shared))
    return ids, np.fromiter([np.nan, *zip(cast[1:].tolist()), *shared], object)
