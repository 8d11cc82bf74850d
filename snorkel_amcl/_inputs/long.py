"""Long tables, with a line for each vote, as crowd tools export them."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._utils.arrays import Array
from .._utils.checks import check_choice
from .._utils.optional import backend_of, is_dask, is_frame
from .classes import abstains
from .frames import to_pandas
from .sparse import SparseVotes, assemble
from .tables import as_table, categories_of, check_separator, factorize, one_of_each
from .values import NameIndex, as_list, listed, trimmed
from .votes import CodedVotes

_UNTIDY = "[^!-~]|^$"  # Only names with a space, an unusual letter or nothing may need trimming.


@dataclass(frozen=True, eq=False)
class Lines:
    """Which item each line of a long table is about."""

    table: Any  # As the user gave it.
    rows: Array  # Each line's position in `items`, or -1.
    items: Any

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


def from_long(
    table: Any, item: Any, source: Hashable, vote: Hashable, repeats: str, abstain: Any
) -> SparseVotes:
    import pandas as pd

    check_choice("repeats", repeats, ("error", "last", "first", "share"))
    *keys, workers, votes = long_columns(table, [*as_list(item), source, vote])
    if not len(votes):
        raise ValueError("The long table is empty: it needs at least one line.")
    ids, distinct = factorize(votes.array, lambda at: f"Row {listed([votes.index[at]])}")
    cast = np.fromiter([np.nan, *distinct], float if votes.dtype.kind in "biuf" else object)
    ids, order = ids + np.int32(1), categories_of([votes.dtype])
    if abstain is not None:  # Before repeats are settled, since a skip does not undo an answer.
        kept = CodedVotes(ids[:, None], "vote", cast=cast, order=order).without(abstain)
        cast, order = kept.cast, kept.order

    columns, sources = identify(workers, ids, cast, trimmed)
    rows, items = identify(keys[0], ids, cast)
    for key in keys[1:]:
        more, names = identify(key, ids, cast)
        pairs = rows.astype(np.int64) * len(names) + more
        rows, found = pd.factorize(pd.arrays.IntegerArray(pairs, (rows < 0) | (more < 0)))
        first, second = np.divmod(found.to_numpy(np.int64), len(names))
        levels = [items.get_level_values(at)[first] for at in range(items.nlevels)]
        items = pd.MultiIndex.from_arrays([*levels, names[second]])

    told: dict[str, Any] = {
        "cast": cast,
        "order": order,
        "repeats": repeats,
        "backend": backend_of(table),
    }
    empty, lines = sp.coo_array((len(items), len(sources))), Lines(table, rows, items)
    part = SparseVotes(empty, "vote", sources.tolist(), items, lines=lines, **told)
    if min(rows.min(initial=0), columns.min(initial=0)) < 0:
        rows, columns, ids = (x[(rows >= 0) & (columns >= 0)] for x in (rows, columns, ids))
    return assemble(part, rows, columns, ids)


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
    check_separator(frame, "the long table", several=True)
    index = NameIndex(frame.columns.tolist())
    wanted = index.match(names, "The call to from_long", "columns", complete=False)
    return [frame.iloc[:, at] for at in wanted]


def identify(
    column: Any, votes: Array, cast: Array, trim: Callable[[str], str] = str.strip
) -> tuple[Array, Any]:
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
    if ids.min(initial=0) < 0:
        spoken = ~np.array([abstains(vote) for vote in cast])
        for row in np.flatnonzero((ids < 0) & spoken[votes])[:1]:
            raise ValueError(
                f"Row {listed([column.index[row]])} has a vote but no {column.name!r}. Fill it "
                "in, or drop the row."
            )
    return ids, names.infer_objects().rename(column.name)


def join_long(earlier: Any, later: Any) -> SparseVotes:
    """What `from_long` would give on the lines of two long tables, one after the other."""
    import pandas as pd

    rows, items = earlier.index.append(later.index).factorize()
    names = pd.Index([*earlier.names, *later.names], object, tupleize_cols=False)
    columns, sources = names.factorize()
    positions: dict[Any, int] = {np.nan: 0}
    pieces = []
    for part in (earlier, later):
        said = [votes if isinstance(votes, tuple) else (votes,) for votes in part.cast.tolist()]
        ids = [positions.setdefault(v, len(positions)) for votes in said for v in votes if v == v]
        ends = np.cumsum([0, *(sum(v == v for v in votes) for votes in said)])
        entries = part.values.tocoo()
        lines = sp.csr_array((ids, ids, ends), (len(said), len(positions)))[entries.data].tocoo()
        pieces.append((rows[entries.row[lines.row]], columns[entries.col[lines.row]], lines.data))
        rows, columns = rows[len(part.index) :], columns[part.n_sources :]
    cast = np.fromiter(positions, float if earlier.numeric and later.numeric else object)
    told: dict[str, Any] = {
        "order": later.order,
        "classes": later.classes,
        "backend": later.backend,
    }
    empty, items = sp.coo_array((len(items), len(sources))), items.set_names(later.index.names)
    part = SparseVotes(
        empty, "vote", list(sources), items, cast=cast, repeats=later.repeats, **told
    )
    return assemble(part, *map(np.concatenate, zip(*pieces, strict=True)))
