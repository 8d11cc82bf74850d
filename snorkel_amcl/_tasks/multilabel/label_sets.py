"""`LabelSets`: what sources say of rows that may each have several labels."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._inputs.alignment import aligned
from ..._inputs.frames import index_of, to_pandas
from ..._inputs.long import identify, long_columns
from ..._inputs.tables import as_array
from ..._inputs.values import folded, listed, plain
from ..._utils.optional import backend_of, is_dask, is_frame, is_series
from .answers import SILENT
from .cells import COLLECTIONS, read_cells
from .parts import YES_OR_NO, Entries, Grid

Part = Grid | Entries


class LabelSets:
    """Sources' answers on several labels. The model makes one of whatever it is given.

    Build one yourself only to give `sep`, to read a long table, or to select rows.

    Parameters
    ----------
    answers
        A (rows, sources, labels) array of 1 (yes), 0 (no) and -1 (no answer); a frame of those
        with (source, label) columns; a frame with a column of cells for each source; or a mapping
        from each source's name to such a column, or to a (rows, labels) array, frame or sparse
        matrix. A cell that is a set or a list says no to the labels that it leaves out. A single
        label, or a mapping from labels to 1 or 0, says nothing of the others. None says nothing.
    sep
        What separates the labels in cells of text, such as "sports, politics". Each is then a list.

    Examples
    --------
    >>> LabelSets({"tagger": ["sports|politics", "health"], "rule": [{"sports": 1}, None]}, sep="|")
    <LabelSets: 2 rows, 2 sources>
    """

    def __init__(self, answers: Any, sep: str | None = None, *, _argument: str = "answers") -> None:
        if sep is not None and not (isinstance(sep, str) and sep):
            raise ValueError(f"sep={sep!r}, but it must be some text, such as ',' or '|'.")
        self.names: list[Hashable] | None = None
        self.long, self.backend, self.index = False, backend_of(answers), index_of(answers)
        self.parts: list[Part] = []
        if (tables := _by_source(answers, _argument)) is None:
            self.parts = [Grid(as_array(answers, _argument), None)]
        else:
            self._hold(*tables, sep, _argument)
        if not self.n_sources:
            raise ValueError(f"{_argument} is empty: it needs at least one source.")

    def _hold(self, names: Any, tables: list[Any], sep: str | None, argument: str) -> None:
        self.names = names and [plain(name) for name in names]
        first = next((t for t in tables if index_of(t) is not None), tables[0] if tables else None)
        if self.backend is None:
            self.index, self.backend = index_of(first), backend_of(first)
        for name, table in zip(self.names or range(len(tables)), tables, strict=True):
            place = f"{argument}[{name!r}]"
            table = aligned(table, place, first, "the other sources")
            self.parts.append(_part(to_pandas(table), sep, place, self.index))

    @classmethod
    def _of(cls, parts: list[Part], names: Any, index: Any, backend: Any, long: bool) -> LabelSets:
        sets = cls.__new__(cls)
        sets.parts, sets.names, sets.index = parts, names, index
        sets.backend, sets.long = backend, long
        return sets

    @classmethod
    def from_long(
        cls,
        table: Any,
        item: Hashable = "item",
        source: Hashable | None = "source",
        label: Hashable = "label",
        vote: Hashable | None = None,
        *,
        sep: str | None = None,
    ) -> LabelSets:
        """Answers from a table with a line for each. The other arguments name its columns.

        Without `vote`, the lines list labels: a source says no to the other labels of each item
        that it has a line for, and an empty label stands for none. With `vote`, each line says yes
        or no on its own label alone. For gold labels, pass `source=None`.
        """
        if isinstance(item, list):
            raise ValueError(f"item={item!r}, but it must name one column. Join them into one.")
        wanted = [name for name in (item, label, source, vote) if name is not None]
        columns = dict(zip(wanted, long_columns(table, wanted), strict=True))
        lines = columns[item].index

        def line(at: int) -> str:
            return f"Row {listed([lines[at]])} of the table"

        _, at, labels_at, said, labels = read_cells(columns[label].tolist(), sep, line)
        if vote is not None:
            answers = YES_OR_NO.encode(columns[vote].array, line)
            for lost in np.setdiff1d(np.flatnonzero(answers != SILENT), at)[:1]:
                raise ValueError(f"{line(lost)} has a vote but no label. Fill it in, or drop it.")
            said = answers[at]
        elif "vote" not in wanted and "vote" in _headers(table):
            raise ValueError("The table has a column 'vote'. Pass vote='vote', or drop the column.")
        spoken = np.zeros(len(lines), np.intp)
        spoken[at[said != SILENT]] = 1
        row, index = identify(columns[item], spoken, np.array([-1, 1]))
        column, names = np.zeros(len(lines), np.intp), None
        if source is not None:
            column, names = identify(columns[source], spoken, np.array([-1, 1]))
            names = names.tolist()

        def place(row: int, source: int, label: int) -> str:
            by = f" by {names[source]!r}" if names else ""
            return f"The label {labels[label]!r} of the item {listed([index[row]])}{by}"

        lists = (row >= 0) & (column >= 0) & (vote is None)
        shape = len(index), 1 if names is None else len(names), len(labels)
        kept = said != SILENT
        entries = row[at][kept], column[at][kept], labels_at[kept], said[kept]
        part = Entries.of(shape, labels, (row[lists], column[lists]), entries, place)
        return cls._of([part], names, index, backend_of(table), long=True)

    @property
    def n_sources(self) -> int:
        return sum(part.shape[1] for part in self.parts)

    @property
    def sparse(self) -> bool:
        """Whether it came as sparse matrices."""
        return all(isinstance(part, Entries) and part.labels is None for part in self.parts)

    def __len__(self) -> int:
        return self.parts[0].shape[0]

    def __getitem__(self, rows: Any) -> LabelSets:
        """Some rows, chosen by a slice, by positions or by a mask."""
        if is_series(rows) and rows.dtype.kind == "b":
            rows = aligned(rows, "The mask", self, "the LabelSets")
        rows = np.atleast_1d(np.arange(len(self))[rows])
        index = None if self.index is None else self.index[rows]
        parts = [part.take(rows) for part in self.parts]
        return self._of(parts, self.names, index, self.backend, self.long)

    def __repr__(self) -> str:
        return f"<LabelSets: {len(self):,} rows, {self.n_sources:,} sources>"


def as_label_sets(L: Any, argument: str) -> LabelSets:
    """Whatever stands for the sources' answers."""
    return L if isinstance(L, LabelSets) else LabelSets(L, _argument=argument)


def as_gold(Y: Any, argument: str) -> LabelSets:
    """Whatever stands for gold labels, as one source. A single label there is a whole set."""
    if isinstance(Y, LabelSets):
        if Y.n_sources > 1:
            raise ValueError(
                f"{argument} has {Y.n_sources} sources, but gold labels have one. For a long "
                "table, pass source=None."
            )
        return Y
    _refuse_dask(Y, argument)
    if isinstance(Y, Mapping):
        import pandas as pd

        Y = pd.Series(Y, dtype=object)
    part = _part(to_pandas(Y), None, argument, index_of(Y), gold=True)
    return LabelSets._of([part], None, index_of(Y), None, long=False)


def _headers(table: Any) -> list[Any]:
    if backend_of(table) == "polars":
        return table.collect_schema().names()
    return list(table.column_names if backend_of(table) else getattr(table, "columns", []))


def _refuse_dask(table: Any, argument: str) -> None:
    if is_dask(table):
        raise ValueError(f"{argument} is a Dask collection, but it must be in memory: compute it.")


def _by_source(L: Any, argument: str) -> tuple[Any, list[Any]] | None:
    """The sources' names, if any, and a table for each. None if `L` is one array of answers."""
    _refuse_dask(L, argument)
    if isinstance(L, Mapping):
        return list(L), list(L.values())
    if isinstance(L, list | tuple) and len(L) and all(map(sp.issparse, L)):
        return None, list(L)
    if _is_grid(L, 3):
        return None
    frame = to_pandas(L)
    names: list[Hashable] | None
    if is_frame(frame) and frame.columns.nlevels == 2:
        names = list(dict.fromkeys(frame.columns.get_level_values(0)))
        return names, [frame[name] for name in names]
    if is_frame(frame):
        names, columns = frame.columns.tolist(), [column for _, column in frame.items()]
        if backend_of(L):  # Their index is made up.
            columns = [column.to_numpy(object) for column in columns]
    else:
        names, columns = None, _columns(L)
    long = {"label", "vote"} & set(map(folded, names or []))
    if not columns or long or all(map(_holds_answers, columns)):
        raise ValueError(
            f"{argument} must be a (rows, sources, labels) array of 1, 0 and -1, or a table with a "
            f"set of labels for each row and source, but it is a {type(L).__name__} that is "
            "neither. For a long table use LabelSets.from_long, and for one label AMCLLabelModel."
        )
    return names, columns


def _columns(L: Any) -> list[Any]:
    """The columns of nested lists or of an array, if they make a table."""
    if isinstance(L, np.ndarray):
        return list(L.T) if L.ndim == 2 else []
    rows = isinstance(L, list | tuple) and all(isinstance(r, list | tuple | np.ndarray) for r in L)
    if not rows or len(set(map(len, L))) != 1:
        return []
    return [np.fromiter(column, object, len(L)) for column in zip(*L, strict=True)]


def _holds_answers(column: Any) -> bool:
    """Whether it holds yes and no, and so cannot be meant to hold labels."""
    values = np.asarray(column)
    return values.dtype.kind in "biuf" and bool((values == 0).any() and not (values > 1).any())


def _is_grid(values: Any, n_axes: int) -> bool:
    """Nested lists are a grid if they are even and hold only answers, and else sets of labels."""
    if not isinstance(values, list | tuple):
        return getattr(values, "ndim", 0) == n_axes and not sp.issparse(values)
    with contextlib.suppress(ValueError, TypeError):
        array = np.array(values, float)
        return array.ndim == n_axes and array.shape[-1] > 0 and not (array > 1).any()
    return False


def _part(table: Any, sep: str | None, argument: str, index: Any, gold: bool = False) -> Part:
    """One source: a (rows, labels) table of answers, or a column of cells."""
    if is_frame(table) and table.shape[1] == 1:
        column = table.iloc[:, 0]
        table = column if any(isinstance(c, (*COLLECTIONS, Mapping)) for c in column) else table
    if is_frame(table):
        numeric = all(getattr(kind, "kind", "O") in "biuf" for kind in table.dtypes)
        same = numeric and all(isinstance(kind, np.dtype) for kind in table.dtypes)
        values = table.to_numpy() if same or not numeric else table.to_numpy("f4", na_value=np.nan)
        return Grid(values[:, None], [plain(name) for name in table.columns])
    if _is_grid(table, 2) and (gold or not isinstance(table, list | tuple)):
        return Grid(np.asarray(as_array(table, argument))[:, None], None)

    def row_place(row: int) -> str:
        return f"{argument} at row {listed([row if index is None else index[row]])}"

    def place(row: int, source: int, label: int) -> str:
        return f"{row_place(row)}, label {label if labels is None else labels[label]!r}"

    labels: Sequence[Hashable] | None = None
    if sp.issparse(table) and table.ndim == 2:
        stored = table.tocoo()
        n_rows, n_labels = stored.shape
        row, label, lists = stored.row, stored.col, np.ones(n_rows, bool)
        said = YES_OR_NO.encode(stored.data, lambda at: place(row[at], 0, label[at]))
    elif getattr(table, "ndim", 1) == 1 and np.iterable(table) and not isinstance(table, str):
        cells = table.tolist() if hasattr(table, "tolist") else list(table)
        lists, row, label, said, labels = read_cells(cells, sep, row_place)
        if gold or lists.any():  # Beside sets, a single label is a set of one.
            lists[row] |= np.array([isinstance(cells[at], str | int | float) for at in row], bool)
        n_rows, n_labels = len(cells), len(labels)
    else:
        raise ValueError(
            f"{argument} must be a (rows, labels) table of 1, 0 and -1, or hold a set of labels "
            f"for each row, but it is a {type(table).__name__} of shape {np.shape(table)}."
        )
    at = np.flatnonzero(lists)
    entries = row, np.zeros_like(row), label, said
    names = None if labels is None else list(labels)
    return Entries.of((n_rows, 1, n_labels), names, (at, np.zeros_like(at)), entries, place)
