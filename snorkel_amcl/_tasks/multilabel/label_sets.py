"""`LabelSets`: what sources say of rows that may each have several labels."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._inputs.alignment import aligned
from ..._inputs.frames import index_of, to_pandas
from ..._inputs.long import read_lines
from ..._inputs.tables import Place, as_array, frame_values, read_table, with_whole_cells
from ..._inputs.values import folded, listed, plain
from ..._utils.checks import check_choice
from ..._utils.optional import backend_of, is_dask, is_frame, is_series
from .answers import SILENT, Answers, Entries
from .cells import COLLECTIONS, YES_OR_NO, read_label_cells, with_missing_settled


@dataclass(frozen=True, eq=False)
class Part:
    """Some sources' answers, on the labels that they name themselves."""

    values: Any  # `Answers`, or the user's (rows, sources, labels) array, as yet unchecked.
    labels: list[Hashable] | None  # None if they go by position.
    texts: frozenset[Hashable] = frozenset()  # Labels that came only as bare text, without `sep`.

    @property
    def is_grid(self) -> bool:
        return not isinstance(self.values, Answers)

    @property
    def shape(self) -> tuple[int, ...]:
        values = self.values
        return values.shape if self.is_grid else (*values.listed.shape, values.n_labels)


class LabelSets:
    """Sources' answers on several labels. The model makes one of whatever it is given.

    Build one yourself only to read text or a long table, or to select rows.

    Parameters
    ----------
    answers
        A (rows, sources, labels) array of 1 (yes), 0 (no) and -1 (no answer); a frame of those
        with (source, label) columns; a frame with a column of cells for each source; or a mapping
        from each source's name to such a column, or to a (rows, labels) array, frame or sparse
        matrix. A cell that is a set or a list says no to the labels that it leaves out. A single
        label, or a mapping from labels to 1 or 0, says nothing of the others. None says nothing.
    sep
        What separates the labels in cells of text, such as "sports, politics". Each is then a
        list, and an empty text is the empty list.
    missing
        With `sep`, whether a missing cell is the "empty" list or means to "abstain". It must be
        given if a column has NaN and no empty text, since reading a file turns one into the other.

    Examples
    --------
    >>> LabelSets({"tagger": ["sports|politics", ""], "rule": [{"sports": 1}, None]}, sep="|")
    <LabelSets: 2 rows, 2 sources>
    """

    def __init__(
        self,
        answers: Any,
        sep: str | None = None,
        *,
        missing: str | None = None,
        _argument: str = "answers",
    ) -> None:
        _check_settings(sep, missing)
        _refuse_dask(answers, _argument)
        self.names: list[Hashable] | None = None
        self.long, self.backend, self.index = False, backend_of(answers), index_of(answers)
        if _is_grid(answers, 3):
            self.parts = [Part(as_array(answers, _argument), None)]
        else:
            self.names, tables = _by_source(answers, _argument)
            first = next((t for t in tables if index_of(t) is not None), tables[0])
            if self.backend is None:
                self.index, self.backend = index_of(first), backend_of(first)
            self.parts = []
            for name, table in zip(self.names or range(len(tables)), tables, strict=True):
                place = f"{_argument}[{name!r}]"
                table = aligned(table, place, first, "the other sources")
                self.parts.append(_part(table, place, self.index, sep, missing))
        if not self.n_sources:
            raise ValueError(f"{_argument} is empty: it needs at least one source.")

    @classmethod
    def _of(cls, part: Part, names: Any, index: Any, backend: Any, long: bool) -> LabelSets:
        sets = cls.__new__(cls)
        sets.parts, sets.names, sets.index = [part], names, index
        sets.backend, sets.long = backend, long
        return sets

    @classmethod
    def from_long(
        cls,
        table: Any,
        item: Hashable | list[Hashable] = "item",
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
        _check_settings(sep, None)
        lines, columns = read_lines(table, item, source, [label] if vote is None else [label, vote])

        def line(at: int) -> str:
            return f"Row {listed([columns[0].index[at]])} of the table"

        def place(row: int, source: int, label: int) -> str:
            by = f" by {lines.sources[source]!r}" if lines.sources else ""
            return f"The label {cells.labels[label]!r} of the item {listed([lines.items[row]])}{by}"

        cells = read_label_cells(columns[0].tolist(), sep, line)
        said = cells.said
        if vote is not None:
            votes = YES_OR_NO.encode(columns[1].array, line)
            for lost in np.setdiff1d(np.flatnonzero(votes != SILENT), cells.cell)[:1]:
                raise ValueError(f"{line(lost)} has a vote but no label. Fill it in, or drop it.")
            said = votes[cells.cell]
        elif "vote" not in (item, source, label) and "vote" in _headers(table):
            raise ValueError("The table has a column 'vote'. Pass vote='vote', or drop the column.")
        entries = Entries(lines.rows[cells.cell], lines.columns[cells.cell], cells.label, said)
        lists = (lines.rows >= 0) & (lines.columns >= 0) & (vote is None)
        at = lines.rows[lists], lines.columns[lists]
        shape = len(lines.items), len(lines.sources or [None])
        listed_rows = sp.csr_array((lists[lists], at), shape)
        entries = entries.take(said != SILENT).once(place)
        part = Part(Answers.of(listed_rows, len(cells.labels), entries), cells.labels)
        return cls._of(part, lines.sources, lines.items, backend_of(table), long=True)

    @property
    def n_sources(self) -> int:
        return sum(part.shape[1] for part in self.parts)

    @property
    def sparse(self) -> bool:
        """Whether it came as sparse matrices."""
        return all(not part.is_grid and part.labels is None for part in self.parts)

    def __len__(self) -> int:
        return self.parts[0].shape[0]

    def __getitem__(self, rows: Any) -> LabelSets:
        """Some rows, chosen by a slice, by positions or by a mask."""
        if is_series(rows) and rows.dtype.kind == "b":
            rows = aligned(rows, "The mask", self, "the LabelSets")
        rows, some = np.atleast_1d(np.arange(len(self))[rows]), copy.copy(self)
        some.parts = [replace(part, values=part.values[rows]) for part in self.parts]
        some.index = None if self.index is None else self.index[rows]
        return some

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
    if keyed := isinstance(Y, Mapping):  # Like a long table, it names the rows that it has.
        import pandas as pd

        Y = pd.Series(Y, dtype=object)
    part = _part(Y, argument, index_of(Y), gold=True)
    return LabelSets._of(part, None, index_of(Y), None, long=keyed)


def _check_settings(sep: Any, missing: Any) -> None:
    if sep is not None and not (isinstance(sep, str) and sep):
        raise ValueError(f"sep={sep!r}, but it must be some text, such as ',' or '|'.")
    if missing is not None:
        check_choice("missing", missing, ("empty", "abstain"))
        if sep is None:
            raise ValueError("missing= is about cells of text, so it needs sep= too.")


def _refuse_dask(table: Any, argument: str) -> None:
    if is_dask(table):
        raise ValueError(f"{argument} is a Dask collection, but it must be in memory: compute it.")


def _headers(table: Any) -> list[Any]:
    if backend_of(table) == "polars":
        return table.collect_schema().names()
    return list(getattr(table, "column_names", getattr(table, "columns", [])))


def _is_grid(values: Any, n_axes: int) -> bool:
    """Nested lists are a grid if they are even and hold only answers, and else sets of labels."""
    if not isinstance(values, list | tuple):
        return getattr(values, "ndim", 0) == n_axes and not sp.issparse(values)
    with contextlib.suppress(ValueError, TypeError):
        array = np.array(values, float)
        return array.ndim == n_axes and array.shape[-1] > 0 and not (array > 1).any()
    return False


def _by_source(L: Any, argument: str) -> tuple[Any, list[Any]]:
    """The sources' names, if they have any, and a table or a column of cells for each."""
    if isinstance(L, Mapping) and L:
        return list(map(plain, L)), list(L.values())
    if isinstance(L, list | tuple) and L and all(map(sp.issparse, L)):
        return None, list(L)
    values, names, index, _ = read_table(with_whole_cells(L), argument)
    if is_frame(values) and values.columns.nlevels == 2:
        names = list(dict.fromkeys(values.columns.get_level_values(0)))
        return names, [values[name] for name in names]
    if is_frame(values):
        columns = [c if index is not None else c.to_numpy(object) for _, c in values.items()]
    else:
        columns = list(values.T) if values.ndim == 2 else []
    long = {"label", "vote"} & set(map(folded, names or []))
    if long or all(map(_holds_answers, columns)):
        raise ValueError(
            f"{argument} must be a (rows, sources, labels) array of 1, 0 and -1, or a table with a "
            f"set of labels for each row and source, but it is a {type(L).__name__} that is "
            "neither. For a long table use LabelSets.from_long, and for one label AMCLLabelModel."
        )
    return names, columns


def _holds_answers(column: Any) -> bool:
    """Whether it holds yes and no, and so cannot be meant to hold labels."""
    numbers = all(isinstance(cell, int | float | np.number | np.bool_) for cell in column)
    return numbers and bool((column == 0).any() and not (column > 1).any())


def _part(
    table: Any,
    argument: str,
    index: Any,
    sep: str | None = None,
    missing: str | None = None,
    gold: bool = False,
) -> Part:
    """One source: a (rows, labels) table of answers, or a column of cells."""

    def place(row: int) -> str:
        return f"{argument} at row {listed([row if index is None else index[row]])}"

    table = to_pandas(table)
    if is_frame(table) and table.shape[1] == 1:
        column = table.iloc[:, 0]
        table = column if any(isinstance(c, (*COLLECTIONS, Mapping)) for c in column) else table
    if is_frame(table):
        return Part(frame_values(table)[:, None], [plain(name) for name in table.columns])
    # Among a source's answers, nested lists are sets of labels. As gold they may be a table.
    if _is_grid(table, 2) and (gold or not isinstance(table, list | tuple)):
        return Part(as_array(table, argument)[:, None], None)
    if sp.issparse(table) and table.ndim == 2:
        return _sparse_part(table, place)
    if getattr(table, "ndim", 1) != 1 or not np.iterable(table) or isinstance(table, str):
        raise ValueError(
            f"{argument} must be a (rows, labels) table of 1, 0 and -1, or hold a set of labels "
            f"for each row, but it is a {type(table).__name__} of shape {np.shape(table)}."
        )
    column = table.tolist() if hasattr(table, "tolist") else list(table)
    column = with_missing_settled(column, missing, argument) if sep else column
    return _column_part(column, sep, place, gold)


def _column_part(column: list[Any], sep: str | None, place: Place, gold: bool) -> Part:
    lists, single, row, label, said, labels = read_label_cells(column, sep, place)
    if gold or lists.any():  # Beside sets, a single label is a set of one.
        lists |= single
    entries = Entries(row, np.zeros_like(row), label, said)
    entries = entries.once(lambda row, _, label: f"{place(row)}, label {labels[label]!r}")
    in_sets = set(np.unique(label[~single[row]]).tolist())
    texts = (name for at, name in enumerate(labels) if isinstance(name, str) and at not in in_sets)
    answers = Answers.of(sp.csr_array(lists[:, None]), len(labels), entries)
    return Part(answers, labels, frozenset(texts))


def _sparse_part(table: Any, place: Place) -> Part:
    """An absent entry is a no."""
    stored = table.tocoo(copy=True)
    stored.sum_duplicates()
    said = YES_OR_NO.encode(
        stored.data, lambda at: f"{place(stored.row[at])}, label {stored.col[at]}"
    )
    entries = Entries(stored.row, np.zeros_like(stored.row), stored.col, said)
    everywhere = sp.csr_array(np.ones((stored.shape[0], 1), bool))
    return Part(Answers.of(everywhere, stored.shape[1], entries), None)
