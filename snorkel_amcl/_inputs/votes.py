"""Hard votes in arrays and frames. Each table reads as codes, (sources, rows)."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from .._utils.arrays import Array, Matrix, Selection
from .._utils.optional import is_frame
from .._utils.threads import in_threads
from .classes import ABSTAIN, Classes
from .parts import ARRAY_BLOCK, Kind, Part
from .tables import (
    Place,
    categories_of,
    check_table,
    factorize,
    frame_values,
    holds_numbers,
    read_table,
)
from .values import as_list, meaning

# A wide array is read as a sparse one if few of the cells in its first rows are votes.
FIRST_ROWS, _SPARSE_BELOW = 64, 0.125
_LONG_RUN = 1 << 13  # Rows that are worth a call for each source. A wide table gets larger blocks.
_FEW_VALUES = 256  # It is quicker to look at this many values than to find which a block has.


class Votes(Part):
    """A (rows, sources) array of votes in numbers."""

    def block_rows(self, n_classes: int) -> int:
        rows = ARRAY_BLOCK // self.n_sources
        return max(rows, min(4 * rows, _LONG_RUN))

    def read(self, rows: Selection, classes: Classes, argument: str) -> Matrix:
        block = self.values[rows]
        place, first = self.place(argument, rows), block[:FIRST_ROWS]
        wide = min(block.shape) >= FIRST_ROWS and block.flags.c_contiguous and classes.positional
        if not wide or np.count_nonzero(first != ABSTAIN) > _SPARSE_BELOW * first.size:
            return np.ascontiguousarray(classes.encode(block, place).T)
        at = np.flatnonzero(block != ABSTAIN)
        codes = classes.encode(block.ravel().take(at), lambda vote: place(at[vote]))
        ends = np.searchsorted(at, np.arange(0, block.size + 1, block.shape[1])).astype(np.int32)
        sources = at.astype(np.int32) % np.int32(block.shape[1])
        table = sp.csc_array((codes, sources, ends), shape=block.shape[::-1])
        table.eliminate_zeros()
        return table

    def numbers(self) -> set[float]:
        """The numbers that occur. Rows are read only until every class up to the highest has."""
        top, found = float(np.fmax.reduce(self.values, None, initial=0)), set[float]()
        start, step = 0, FIRST_ROWS
        while start < len(self.values) and sum(n >= 0 and n % 1 == 0 for n in found) <= top:
            found.update(n for n in np.unique(self.values[start : start + step]).tolist() if n == n)
            start, step = start + step, 2 * step
        return found

    def coded(self, argument: str = "L") -> CodedVotes:
        """The same votes as positions among their distinct values."""
        ids, distinct = factorize(self.values, self.place(argument, slice(None)))
        ids = ids.astype(np.min_scalar_type(len(distinct))).reshape(self.values.shape)
        cast = np.fromiter(
            [np.nan, *distinct], float if self.values.dtype.kind in "biuf" else object
        )
        coded = replace(self, values=np.add(ids, 1, out=ids))
        return CodedVotes(**vars(coded), cast=cast)


@dataclass(frozen=True, eq=False)
class CodedVotes(Votes):
    """Votes of any type, as positions in `cast`: a NaN, and then the distinct values.

    So each word is looked at once, however often it occurs and its rows are read.
    """

    cast: Array = field(kw_only=True)
    order: tuple[Any, ...] | None = field(default=None, kw_only=True)  # Of ordered categories.

    @property
    def numeric(self) -> bool:
        return self.cast.dtype.kind in "biuf"

    def coded(self, argument: str = "L") -> CodedVotes:
        return self

    def read(self, rows: Selection, classes: Classes, argument: str) -> Array:
        ids = self.values[rows]
        return self._codes(ids, classes, self.place(argument, rows)).take(ids.T)

    def _codes(self, ids: Array, classes: Classes, place: Place) -> Array:
        """The code of each of `cast`. A value that is no class is an error only if `ids` has it."""
        if len(self.cast) <= _FEW_VALUES:
            positions = [classes.position(value) for value in self.cast.tolist()]
            if None not in positions:
                return (np.array(positions) + 1).astype(classes.code_type)
        used = np.flatnonzero(np.bincount(ids.ravel("K")))
        codes = np.zeros(len(self.cast), classes.code_type)
        codes[used] = classes.encode(self.cast[used], lambda at: place(np.argmax(ids == used[at])))
        return codes

    def words(self) -> Iterator[tuple[Hashable, Counter[Any]]]:
        for source, column in enumerate(self.values.T):
            yield self.name(source), self._counted(column)

    def _counted(self, ids: Array) -> Counter[Any]:
        counts = np.bincount(ids)[1:]
        used = np.flatnonzero(counts)
        return Counter(dict(zip(self.cast[used + 1].tolist(), counts[used].tolist(), strict=True)))

    def shown(self) -> Iterator[tuple[Hashable | None, Any]]:
        for source in range(self.n_sources):
            column = self.values[:, [source]]
            column = self.cast[(column.toarray() if sp.issparse(column) else column).ravel()]
            if self.classes and self.classes.names:
                column = self.classes.named(self.classes.positions(column, str))
            yield None, column

    def without(self, abstain: Any) -> Self:
        """The same with these values, in any letter case, as abstentions."""
        silent = set(map(meaning, as_list(abstain)))

        def kept(votes: Any) -> tuple[Any, ...]:
            return tuple(vote for vote in votes if meaning(vote) not in silent)

        cast = [kept(v) if isinstance(v, tuple) else (*kept([v]), np.nan)[0] for v in self.cast]
        order = self.order and kept(self.order)
        return replace(self, cast=np.fromiter(cast, self.cast.dtype), order=order)


def _code_columns(columns: list[Any], place: Callable[..., str]) -> tuple[Array, Array]:
    """The values and the `cast` of `CodedVotes`, from pandas arrays."""

    def code(source: int) -> tuple[Array, list[Any]]:
        column = columns[source]
        if hasattr(column, "categories"):
            return column.codes, column.categories.tolist()
        if _is_arrow_text(column.dtype):  # pandas would take much longer over the empty cells.
            coded = column.__arrow_array__().dictionary_encode("encode").combine_chunks()
            ids, distinct = coded.indices.to_numpy(), coded.dictionary.to_pylist()
        else:
            ids, distinct = factorize(column, partial(place, source=source))
        return ids.astype(np.min_scalar_type(-1 - len(distinct))), distinct

    each = in_threads if len(columns[0]) > _LONG_RUN else map
    found = list(each(code, range(len(columns))))
    # Each column numbers its own values, with -1 for an empty cell. Give them numbers in common.
    positions: dict[Any, int] = {None: 0}
    tables = [[*(positions.setdefault(v, len(positions)) for v in own), 0] for _, own in found]
    ids = np.empty((len(columns[0]), len(columns)), np.min_scalar_type(len(positions)), order="F")
    for target, table, (own, _) in zip(ids.T, tables, found, strict=True):
        target[:] = np.array(table, ids.dtype).take(own)
    return ids, np.fromiter([np.nan, *list(positions)[1:]], object)


def _is_arrow_text(dtype: Any) -> bool:
    in_arrow = getattr(dtype, "storage", None) == "pyarrow"
    return in_arrow and dtype.type is str and "dictionary" not in dtype.name


def vote_part(values: Any, kind: Kind, argument: str) -> Votes:
    """Wrap a table of votes in whatever form it came."""
    if sp.issparse(values):
        raise ValueError(
            f"{argument} is sparse, which does not say whether 0 is a class or an abstention. Use "
            "Sources.from_sparse(L, first_class=0) if a stored 0 is a vote for class 0, or "
            "first_class=1 if classes are stored as 1, 2, ... An absent entry abstains in both."
        )
    table, names, index, backend = read_table(values, argument)
    check_table(table, argument)
    if is_frame(table) and not holds_numbers(table):
        locate = partial(Votes(table, kind, names, index).locate, argument, slice(None))
        ids, cast = _code_columns([column.array for _, column in table.items()], locate)
        order = categories_of(table.dtypes)
        return CodedVotes(ids, kind, names, index, cast=cast, order=order, backend=backend)
    table = frame_values(table) if is_frame(table) else table
    part = Votes(table, kind, names, index, backend=backend)
    return part if part.values.dtype.kind in "biuf" else part.coded(argument)


def is_long(part: Any) -> bool:
    """Whether the part is a long table, which names its rows and does not mention silence."""
    return getattr(part, "repeats", None) is not None
