"""Hard votes in arrays, frames and sparse tables. Each reads as codes, (sources, rows)."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._utils.arrays import Array, Selection, Sparse
from .._utils.optional import is_frame, is_series
from .._utils.threads import in_threads
from .classes import Classes, factorize
from .parts import ARRAY_BLOCK, FRAME_BLOCK, Kind, Part, as_array


class Votes(Part):
    """A (rows, sources) array of votes."""

    def block_rows(self, n_classes: int) -> int:
        return ARRAY_BLOCK // self.n_sources

    def read(self, rows: Selection, classes: Classes, argument: str) -> Array:
        return self._encode(self.values[rows], rows, classes, argument)

    def _encode(self, block: Array, rows: Selection, classes: Classes, argument: str) -> Array:
        return np.ascontiguousarray(classes.encode(block, self.place(argument, rows)).T)

    @cached_property
    def _columns(self) -> list[Any]:
        return list(self.values.T)

    @property
    def numeric(self) -> bool:
        return self.values.dtype.kind in "biuf"

    def words(self) -> Iterator[tuple[Hashable, Counter[Any]]]:
        def count(source: int) -> tuple[Hashable, Counter[Any]]:
            place = partial(self.locate, "L", slice(None), source=source)
            ids, distinct = factorize(self._columns[source], place)
            counts = np.bincount(ids + 1, minlength=len(distinct) + 1)[1:]
            return self.name(source), +Counter(dict(zip(distinct, counts.tolist(), strict=True)))

        sources = range(0 if self.numeric else self.n_sources)
        return (in_threads if len(self.values) > 1 << 15 else map)(count, sources)


class FrameVotes(Votes):
    """A frame of votes, whose columns may each have a dtype of their own."""

    def block_rows(self, n_classes: int) -> int:
        return max(FRAME_BLOCK // self.n_sources, 1 if self._plain else 1 << 14)

    @cached_property
    def _columns(self) -> list[Any]:
        return [
            column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
            for _, column in self.values.items()
        ]

    @cached_property
    def _dtypes(self) -> set[Any]:
        return set(self.values.dtypes.tolist())

    @property
    def numeric(self) -> bool:
        return all(dtype.kind in "biuf" for dtype in self._dtypes)

    @cached_property
    def _plain(self) -> bool:
        """Whether the columns make one NumPy array of numbers."""
        return all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in self._dtypes)

    def read(self, rows: Selection, classes: Classes, argument: str) -> Array:
        if self._plain:
            return self._encode(self.values.iloc[rows].to_numpy(), rows, classes, argument)
        return np.stack(
            [
                classes.encode(column[rows], partial(self.locate, argument, rows, source=source))
                for source, column in enumerate(self._columns)
            ]
        )


@dataclass(frozen=True, eq=False)
class SparseVotes(Votes):
    """A CSR table whose stored entries are positions in `cast`, the distinct votes after a NaN."""

    cast: Array = field(kw_only=True)
    # A long table names its rows, sources and classes, and does not mention a silent source. A
    # matrix gives them all by position.
    long: bool = field(kw_only=True)

    def block_rows(self, n_classes: int) -> int:
        return ARRAY_BLOCK * self.values.shape[0] // max(self.values.nnz, self.values.shape[0], 1)

    def read(self, rows: Selection, classes: Classes, argument: str) -> Sparse:
        block, classes = self.values[rows], classes if self.long else replace(classes, names=None)
        used = np.flatnonzero(np.bincount(block.data))

        def place(at: int) -> str:
            entry = np.argmax(block.data == used[at])
            row = int(np.searchsorted(block.indptr, entry, side="right")) - 1
            return self.locate(argument, rows, row, block.indices[entry])

        code_of = np.zeros(len(self.cast), classes.code_type)
        code_of[used] = classes.encode(self.cast[used], place)
        codes = code_of.take(block.data)
        table = sp.csr_array((codes, block.indices, block.indptr), shape=block.shape, copy=True)
        table.eliminate_zeros()
        return table.T

    @property
    def numeric(self) -> bool:
        return self.cast.dtype.kind in "biuf"

    def shown(self) -> Iterator[tuple[Hashable | None, Any]]:
        for source in range(self.n_sources):
            yield None, self.cast[self.values[:, [source]].toarray().ravel()]

    def words(self) -> Iterator[tuple[Hashable, Counter[Any]]]:
        if not self.numeric:
            counts = np.bincount(self.values.data, minlength=len(self.cast)).tolist()
            yield "vote", +Counter(dict(zip(self.cast, counts, strict=True)))


def vote_part(values: Any, kind: Kind, argument: str) -> Part:
    """Wrap a table of votes in whatever form it came."""
    if sp.issparse(values):
        raise ValueError(
            f"{argument} is sparse, which does not say whether 0 is a class or an abstention. Use "
            "Sources.from_sparse(L, first_class=0) if a stored 0 is a vote for class 0, or "
            "first_class=1 if classes are stored as 1, 2, ... An absent entry abstains in both."
        )
    given, values = values, as_table(values, argument)
    if is_frame(values):
        return FrameVotes(values, kind, values.columns.tolist(), own_index(given, values))
    if values.ndim != 2:
        raise ValueError(
            f"{argument} has shape {values.shape}, but votes must be a table of (rows, sources). "
            "Reshape one row to (1, -1), and one source to (-1, 1)."
        )
    return Votes(values, kind)


def own_index(given: Any, frame: Any) -> Any:
    """The frame's index, unless pandas made it up for a mapping of plain columns."""
    columns = given.values() if isinstance(given, Mapping) else [given]
    plain = all(isinstance(column, list | tuple | np.ndarray) for column in columns)
    return None if plain else frame.index


def as_table(values: Any, argument: str) -> Any:
    """A frame if the columns have names, and otherwise an array."""
    if type(values) is np.ndarray or is_frame(values):
        return values
    if is_series(values):
        return values.to_frame()
    if hasattr(values, "to_pandas"):  # Arrow and Polars tables.
        return values.to_pandas()
    if isinstance(values, Mapping):
        import pandas as pd

        try:
            return pd.DataFrame(dict(values))
        except (TypeError, ValueError) as error:
            raise ValueError(f"{argument} must map names to equal columns: {error}.") from None
    return as_array(values, argument)


def is_long(part: Part) -> bool:
    return isinstance(part, SparseVotes) and part.long


def check_sorted_items(table: Any, argument: str) -> None:
    """A long table's rows follow its lines, an order that a plain array is unlikely to be in."""
    if is_long(table) and not table.index.is_monotonic_increasing:
        raise ValueError(
            f"The votes are a long table whose items are not in order, so {argument} cannot be "
            "matched to them by position. Pass a Series or a frame that is indexed by item."
        )
