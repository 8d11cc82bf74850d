"""Hard votes in arrays and frames. Each table reads as codes, (sources, rows)."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from .._utils.arrays import Array, Matrix, Selection
from .._utils.optional import backend_of, is_frame
from .._utils.threads import in_threads
from .classes import ABSTAIN, Classes
from .frames import code_text, text_columns
from .parts import ARRAY_BLOCK, FRAME_BLOCK, Kind, Part
from .tables import Place, categories_of, check_table, factorize, read_table
from .values import as_list, meaning

# A wide array is read as a sparse one if few of the cells in its first rows are votes.
_PEEK, _SPARSE_BELOW = 64, 0.125


class Votes(Part):
    """A (rows, sources) array of votes in numbers."""

    def block_rows(self, n_classes: int) -> int:
        return max(ARRAY_BLOCK // self.n_sources, min(FRAME_BLOCK // self.n_sources, 1 << 13))

    def read(self, rows: Selection, classes: Classes, argument: str) -> Matrix:
        return self._encode(self.values[rows], rows, classes, argument)

    def _encode(self, block: Array, rows: Selection, classes: Classes, argument: str) -> Matrix:
        place, first = self.place(argument, rows), block[:_PEEK]
        wide = min(block.shape) >= _PEEK and block.flags.c_contiguous and classes.positional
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
        arrays, found = self._arrays(), set[float]()
        top = max(float(np.fmax.reduce(own, None, initial=0)) for own in arrays)
        start, step = 0, 256
        while start < len(self.values) and sum(n >= 0 and n % 1 == 0 for n in found) <= top:
            for own in arrays:
                found.update(n for n in np.unique(own[start : start + step]).tolist() if n == n)
            start, step = start + step, 2 * step
        return found

    def _arrays(self) -> list[Array]:
        return [self.values]

    def coded(self, argument: str = "L") -> CodedVotes:
        """The same votes as positions among their distinct values."""
        ids, distinct = factorize(self.values, self.place(argument, slice(None)))
        ids = ids.astype(np.min_scalar_type(len(distinct))).reshape(self.values.shape)
        cast = np.fromiter(
            [np.nan, *distinct], float if self.values.dtype.kind in "biuf" else object
        )
        return self._coded(np.add(ids, 1, out=ids), cast)

    def _coded(self, ids: Array, cast: Array, order: tuple[Any, ...] | None = None) -> CodedVotes:
        told: dict[str, Any] = {"order": order, "classes": self.classes, "backend": self.backend}
        return CodedVotes(ids, self.kind, self.names, self.index, cast=cast, **told)


class FrameVotes(Votes):
    """A frame of votes in numbers, whose columns may each have a dtype of their own."""

    def block_rows(self, n_classes: int) -> int:
        return max(FRAME_BLOCK // self.n_sources, 1 if self._plain else 1 << 14)

    @cached_property
    def _columns(self) -> list[Any]:
        return [
            column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
            for _, column in self.values.items()
        ]

    def _arrays(self) -> list[Array]:
        return [
            own if isinstance(own, np.ndarray) else own.to_numpy(np.float32, na_value=np.nan)
            for own in self._columns
        ]

    @cached_property
    def dtypes(self) -> list[Any]:
        return list({id(dtype): dtype for dtype in self.values.dtypes.tolist()}.values())

    @cached_property
    def _plain(self) -> bool:
        """Whether the columns make one NumPy array of numbers."""
        return all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in self.dtypes)

    def read(self, rows: Selection, classes: Classes, argument: str) -> Array:
        if self._plain:
            return self._encode(self.values.iloc[rows].to_numpy(), rows, classes, argument)
        return np.stack(
            [
                classes.encode(column[rows], partial(self.locate, argument, rows, source=source))
                for source, column in enumerate(self._columns)
            ]
        )

    def coded(self, argument: str = "L") -> CodedVotes:
        place = partial(self.locate, argument, slice(None))
        ids, cast = _code_columns(self._columns, place)
        numeric = all(dtype.kind in "biuf" for dtype in self.dtypes)
        return self._coded(ids, cast.astype(float) if numeric else cast, categories_of(self.dtypes))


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
        if len(self.cast) <= 256:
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
                column = self.classes.named(self.classes.encode(column, str).astype(np.int64) - 1)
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
    """The values and the `cast` of `CodedVotes`."""

    def code(source: int) -> tuple[Array, list[Any]]:
        column = columns[source]
        if hasattr(column, "categories"):
            return column.codes, column.categories.tolist()
        if hasattr(column, "__arrow_array__") and _is_arrow_text(column.dtype):
            column = column.__arrow_array__()
        if backend_of(column):
            ids, distinct = code_text(column)
        else:
            ids, distinct = factorize(column, partial(place, source=source))
        return ids.astype(np.min_scalar_type(-1 - len(distinct))), distinct

    found = list((in_threads if len(columns[0]) > 1 << 15 else map)(code, range(len(columns))))
    positions: dict[Any, int] = {None: 0}
    tables = [[*(positions.setdefault(v, len(positions)) for v in own), 0] for _, own in found]
    ids = np.empty((len(columns[0]), len(columns)), np.min_scalar_type(len(positions)), order="F")
    for target, table, (own, _) in zip(ids.T, tables, found, strict=True):
        target[:] = np.array(table, ids.dtype).take(own)
    return ids, np.fromiter([np.nan, *list(positions)[1:]], object)


def _is_arrow_text(dtype: Any) -> bool:
    return (
        getattr(dtype, "storage", None) == "pyarrow"
        and dtype.type is str
        and "dictionary" not in dtype.name
    )


def vote_part(values: Any, kind: Kind, argument: str) -> Votes:
    """Wrap a table of votes in whatever form it came."""
    if sp.issparse(values):
        raise ValueError(
            f"{argument} is sparse, which does not say whether 0 is a class or an abstention. Use "
            "Sources.from_sparse(L, first_class=0) if a stored 0 is a vote for class 0, or "
            "first_class=1 if classes are stored as 1, 2, ... An absent entry abstains in both."
        )
    if columns := text_columns(values):  # Going through pandas would take several times as long.
        ids, cast = _code_columns(list(columns.values()), str)
        return CodedVotes(ids, kind, list(columns), cast=cast, backend=backend_of(values))
    table, names, index, backend = read_table(values, argument)
    check_table(table, argument)
    part = (FrameVotes if is_frame(table) else Votes)(table, kind, names, index, backend=backend)
    dtypes = part.dtypes if isinstance(part, FrameVotes) else [table.dtype]
    return part if all(dtype.kind in "biuf" for dtype in dtypes) else part.coded(argument)


def is_long(part: Any) -> bool:
    """Whether the part is a long table, which names its rows and does not mention silence."""
    return getattr(part, "repeats", None) is not None


def check_sorted_items(table: Any, argument: str) -> None:
    """A long table's rows follow its lines, an order that a plain array is unlikely to be in."""
    if is_long(table) and not table.index.is_monotonic_increasing:
        raise ValueError(
            f"The votes are a long table whose items are not in order, so {argument} cannot be "
            "matched to them by position. Pass a Series or a frame that is indexed by item, or "
            "that has the items' columns."
        )
