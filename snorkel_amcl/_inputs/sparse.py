"""Long tables and SciPy sparse matrices as votes, without making them dense."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._utils.arrays import Array
from .._utils.optional import is_frame
from .classes import abstains, factorize
from .values import NameIndex, as_number, folded, listed
from .votes import SparseVotes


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
    entries = matrix.tocoo()
    ids, cast = factorize(entries.data, str)
    votes = np.append(np.nan, cast) - first_class
    part = (None if names is None else list(names)), index
    return _assemble(entries.row, entries.col, ids + 1, votes, matrix.shape, *part, False)


def from_long(frame: Any, item: Hashable, source: Hashable, vote: Hashable) -> SparseVotes:
    import pandas as pd

    if not is_frame(frame):
        raise ValueError(f"from_long got a {type(frame).__name__}, but it takes a DataFrame.")
    wanted = NameIndex(frame.columns.tolist()).match(
        [item, source, vote], "The call to from_long", "columns", complete=False
    )
    table = frame.iloc[:, wanted]
    ids, cast = factorize(table.iloc[:, 2].array, lambda at: f"Row {frame.index[at]!r}")
    rows, items = _identify(table.iloc[:, 0], ids, cast)
    columns, sources = _identify(table.iloc[:, 1], ids, cast)
    named = (rows >= 0) & (columns >= 0)
    votes = np.array([np.nan, *cast], float if table.dtypes.iloc[2].kind in "biuf" else object)
    index = pd.Index(items, name=table.columns[0], tupleize_cols=False).infer_objects()
    entries = rows[named], columns[named], ids[named] + 1
    return _assemble(*entries, votes, (len(items), len(sources)), sources.tolist(), index, True)


def _identify(column: Any, votes: Array, cast: Array) -> tuple[Array, Array]:
    """Number the items or the sources in order of appearance, despite stray spaces."""
    ids, distinct = factorize(column.array, lambda at: f"Row {column.index[at]!r}")
    if distinct.dtype == object:
        tidy = [(name.strip() or None) if isinstance(name, str) else name for name in distinct]
        merged, distinct = factorize(np.fromiter([*tidy, None], object), str)
        ids = merged[ids]
    for row in np.flatnonzero((ids < 0) & (votes >= 0)):
        if not abstains(cast[votes[row]]):
            raise ValueError(
                f"Row {listed([column.index[row]])} has a vote but no {column.name!r}. Fill it "
                "in, or drop the row."
            )
    return ids, distinct


def _assemble(
    rows: Array,
    columns: Array,
    ids: Array,
    cast: Array,
    shape: tuple[int, int],
    names: list[Hashable] | None,
    index: Any,
    long: bool,
) -> SparseVotes:
    """Build the table. A vote given twice counts once; two different ones are an error."""
    table = sp.csr_array((ids.astype(np.int32), (rows, columns)), shape=shape)
    part = SparseVotes(table, "vote", names, index, cast=cast, long=long)
    if table.nnz == len(ids):
        return part
    # SciPy has added up the entries that share a cell.
    cell = rows.astype(np.int64) * shape[1] + columns
    order = np.argsort(cell, kind="stable")
    order = order[np.array([not _is_empty(vote) for vote in cast], bool)[ids[order]]]
    again = np.flatnonzero(np.diff(cell[order]) == 0) + 1
    for at in again[ids[order[again]] != ids[order[again - 1]]]:
        earlier, later = cast[ids[order[at - 1 : at + 1]]]
        if _meaning(earlier) != _meaning(later):
            raise ValueError(
                f"{part.locate('The table', slice(None), rows[order[at]], columns[order[at]])} has "
                f"two votes, {listed([earlier, later])}. Keep one vote for each item and source, "
                "for instance with drop_duplicates(..., keep='last')."
            )
    kept = np.delete(order, again)
    return replace(part, values=sp.csr_array((ids[kept], (rows[kept], columns[kept])), shape=shape))


def _meaning(vote: Any) -> float | str:
    number = as_number(vote)
    return folded(vote) if number is None else number


def _is_empty(vote: Any) -> bool:
    return _meaning(vote) != _meaning(vote)
