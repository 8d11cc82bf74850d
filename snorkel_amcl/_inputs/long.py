"""Long tables, with a line for each vote, as crowd tools export them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._utils.arrays import Array
from .._utils.checks import check_choice
from .._utils.optional import backend_of, is_dask, is_frame
from .classes import abstains
from .frames import to_pandas
from .sparse import SparseVotes, assemble
from .tables import as_table, categories_of, factorize, one_of_each
from .values import NameIndex, as_list, listed, meaning, trimmed

_UNTIDY = "[^!-~]|^$"  # Only names with a space, an unusual letter or nothing may need trimming.


@dataclass(frozen=True, eq=False)
class Lines:
    """Which item each line of a long table is about, and which source it is from."""

    table: Any  # As the user gave it.
    rows: Array  # Each line's position in `items`, or -1 on a blank line.
    items: Any  # A pandas index, in order of appearance.
    columns: Array  # Each line's position in `sources`, or -1 on a blank line.
    sources: list[Hashable] | None  # None if the table has no column for them.

    def rows_of(self, column: Any, length: int, index: Any) -> Array | None:
        """`rows` for a column, such as gold labels, that goes by line. None if it goes by item."""
        every_line = length == len(self.rows) > len(self.items)
        if index is None or not is_frame(self.table):
            return self.rows if every_line and index is None else None
        if index.names != self.table.index.names:
            return None
        if every_line and index.equals(self.table.index):
            return self.rows
        name = getattr(column, "name", None)
        if name in self.table and self.table.index.is_unique:  # Part of a column, as after dropna.
            lines = self.table.index.get_indexer(index)
            if (lines >= 0).all() and self.table[name].iloc[lines].equals(column):
                return self.rows[lines]
        return None


def read_lines(
    table: Any, item: Any, source: Hashable | None, values: list[Hashable], abstain: Any = None
) -> tuple[Lines, list[Any]]:
    """The table's lines, and its columns that `values` names, as Series.

    A line may lack its item or its source only if its values abstain or are among `abstain`.
    """
    keys, workers = as_list(item), [] if source is None else [source]
    columns = long_columns(table, [*keys, *workers, *values])
    named, said = columns[: len(keys + workers)], columns[len(keys + workers) :]
    numbered = [_numbered(column, str.strip) for column in named[: len(keys)]]
    numbered += [_numbered(column, trimmed) for column in named[len(keys) :]]
    for column, (ids, _) in zip(named, numbered, strict=True):
        if (blank := ids < 0).any():
            _check_no_votes([own[blank] for own in said], column.name, abstain)
    rows, items = reduce(_paired, numbered[: len(keys)])
    if source is None:
        return Lines(table, rows, items, np.zeros_like(rows), None), said
    return Lines(table, rows, items, numbered[-1][0], numbered[-1][1].tolist()), said


def _check_no_votes(columns: list[Any], lacking: Hashable, abstain: Any) -> None:
    silent = set() if abstain is None else set(map(meaning, as_list(abstain)))
    for line, value in itertools.chain.from_iterable(column.items() for column in columns):
        if not abstains(value) and meaning(value) not in silent:
            raise ValueError(
                f"Row {listed([line])} has a vote but no {lacking!r}. Fill it in, or drop the row."
            )


def from_long(
    table: Any, item: Any, source: Hashable, vote: Hashable, repeats: str, abstain: Any
) -> SparseVotes:
    check_choice("repeats", repeats, ("error", "last", "first", "share"))
    lines, [votes] = read_lines(table, item, source, [vote], abstain)
    if not len(votes):
        raise ValueError("The long table is empty: it needs at least one line.")
    ids, distinct = factorize(votes.array, lambda at: f"Row {listed([votes.index[at]])}")
    part = SparseVotes(
        sp.coo_array((len(lines.items), len(lines.sources or [None]))),
        "vote",
        lines.sources,
        lines.items,
        cast=np.fromiter([np.nan, *distinct], float if votes.dtype.kind in "biuf" else object),
        order=categories_of([votes.dtype]),
        repeats=repeats,
        lines=lines,
        backend=backend_of(table),
    )
    if abstain is not None:  # Before repeats are settled, since a skip does not undo an answer.
        part = part.without(abstain)
    filled = (lines.rows >= 0) & (lines.columns >= 0)
    kept = slice(None) if filled.all() else filled
    return assemble(part, lines.rows[kept], lines.columns[kept], ids[kept] + np.int32(1))


def long_columns(table: Any, names: list[Hashable]) -> list[Any]:
    """The named columns as Series. A level of a pandas index may stand for one."""
    frame = as_table(to_pandas(table, only=names), "the long table")
    if not is_frame(frame):
        kind = "Dask collection" if is_dask(table) else type(table).__name__
        raise ValueError(
            f"from_long got a {kind}, but it takes a DataFrame in memory. If the table is too "
            "large for that, pass its pieces to partial_fit."
        )
    if levels := [name for name in names if name in frame.index.names and name not in frame]:
        frame = frame.reset_index(levels)
    if frame.shape[1] < len(set(names)):
        raise ValueError(
            f"The long table needs the columns {listed(names)}, but has only "
            f"{listed(frame.columns)}. If it came from a file, check the separator (sep=)."
        )
    index = NameIndex(frame.columns.tolist())
    wanted = index.match(names, "The call to from_long", "columns", complete=False)
    return [frame.iloc[:, at] for at in wanted]


def _numbered(column: Any, trim: Callable[[str], str]) -> tuple[Array, Any]:
    """Number the items or the sources in order of appearance, despite stray spaces."""
    import pandas as pd

    ids, names = column.factorize()
    if isinstance(names, pd.CategoricalIndex):
        names = names.astype(names.categories.dtype)
    if names.dtype == object or (names.dtype.type is str and names.str.contains(_UNTIDY).any()):
        tidy = [(trim(name) or None) if isinstance(name, str) else name for name in names.tolist()]
        # Files that were read one by one may have 7 in one and "7" in the next.
        merged, texts = pd.factorize(np.array([n if n is None else str(n) for n in tidy], object))
        names = pd.Index(tidy, object, tupleize_cols=False)[one_of_each(merged, len(texts))]
        ids = np.append(merged, -1)[ids]
    return ids, names.infer_objects().rename(column.name)


def _paired(first: tuple[Array, Any], second: tuple[Array, Any]) -> tuple[Array, Any]:
    """Number the items that two numbered columns make up together."""
    import pandas as pd

    (rows, items), (more, names) = first, second
    pairs = rows.astype(np.int64) * len(names) + more
    rows, found = pd.factorize(pd.arrays.IntegerArray(pairs, (rows < 0) | (more < 0)))
    outer, inner = np.divmod(found.to_numpy(np.int64), len(names))
    levels = [items.get_level_values(at)[outer] for at in range(items.nlevels)]
    return rows, pd.MultiIndex.from_arrays([*levels, names[inner]])


def join_long(earlier: Any, later: Any) -> SparseVotes:
    """What `from_long` would give on the lines of two long tables, one after the other."""
    import pandas as pd

    rows, items = earlier.index.append(later.index).factorize()
    names = pd.Index([*earlier.names, *later.names], object, tupleize_cols=False)
    columns, sources = names.factorize()
    positions: dict[Any, int] = {np.nan: 0}
    pieces = []
    for part in (earlier, later):
        # Turn each entry back into lines: none if it abstains, and several if it is shared.
        said = [votes if isinstance(votes, tuple) else (votes,) for votes in part.cast.tolist()]
        ids = [positions.setdefault(v, len(positions)) for votes in said for v in votes if v == v]
        ends = np.cumsum([0, *(sum(v == v for v in votes) for votes in said)])
        entries = part.values.tocoo()
        lines = sp.csr_array((ids, ids, ends), (len(said), len(positions)))[entries.data].tocoo()
        pieces.append((rows[entries.row[lines.row]], columns[entries.col[lines.row]], lines.data))
        rows, columns = rows[len(part.index) :], columns[part.n_sources :]
    cast = np.fromiter(positions, float if earlier.numeric and later.numeric else object)
    empty, items = sp.coo_array((len(items), len(sources))), items.set_names(later.index.names)
    joined = {"values": empty, "kind": "vote", "names": list(sources), "index": items}
    part = SparseVotes(**vars(later) | joined | {"cast": cast, "lines": None})
    return assemble(part, *map(np.concatenate, zip(*pieces, strict=True)))
