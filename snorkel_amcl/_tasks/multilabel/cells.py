"""Cells that hold labels: sets, lists, mappings, single labels, and labels joined into text."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..._inputs.classes import Classes, abstains
from ..._inputs.tables import Place
from ..._inputs.values import listed, plain
from ..._utils.arrays import Array
from .answers import YES

COLLECTIONS = set, frozenset, list, tuple, np.ndarray


class _YesOrNo(Classes):
    def refusal(self, value: Any, place: str) -> ValueError:
        return ValueError(
            f"{place} has the value {listed([value])}, but an answer on a label must be 1 (yes), "
            "0 (no), or -1 or empty (no answer). Cut scores at a threshold first."
        )


YES_OR_NO = _YesOrNo(2, ("no", "yes"))  # Its codes are SILENT, NO and YES.


class Cells(NamedTuple):
    """The answers in a column of cells."""

    lists: Array  # For each cell: whether it says no to the labels that it leaves out.
    single: Array  # For each cell: whether it is one bare label.
    cell: Array  # For each answer: its cell, its label's position in `labels`, and NO or YES.
    label: Array
    said: Array
    labels: list[Hashable]


def read_label_cells(cells: list[Any], sep: str | None, place: Place) -> Cells:
    """With `sep`, every cell that is not missing or a mapping is a list."""
    import pandas as pd

    @lru_cache(maxsize=None, typed=True)
    def opened(value: Any) -> Any:
        if sep and isinstance(value, str) and not value.strip():
            return []
        if abstains(value):
            return {}
        if not sep:
            return {value: True}
        return value.split(sep) if isinstance(value, str) else [value]

    whole = (*COLLECTIONS, Mapping)
    for at, given in enumerate(cells):
        if getattr(given, "ndim", 0) > 1 or not isinstance(given, (*whole, Hashable)):
            raise ValueError(
                f"{place(at)} holds a {type(given).__name__} of shape {np.shape(given)}, but it "
                "must hold a set or a list of labels, or a mapping from labels to 1 or 0."
            )
    bare = np.fromiter((not isinstance(cell, whole) for cell in cells), bool, len(cells))
    cells = [opened(cell) if is_bare else cell for cell, is_bare in zip(cells, bare, strict=True)]
    lists = np.fromiter((isinstance(cell, COLLECTIONS) for cell in cells), bool, len(cells))
    sizes = np.fromiter(map(len, cells), np.intp, len(cells))
    cell = np.repeat(np.arange(len(cells)), sizes)

    said, stated = np.full(len(cell), YES, np.int8), np.flatnonzero(~lists[cell])
    mappings = (cells[at].values() for at in np.flatnonzero(~lists & (sizes > 0)))
    answers = np.fromiter(chain.from_iterable(mappings), object, len(stated))
    said[stated] = YES_OR_NO.encode(answers, lambda at: place(int(cell[stated[at]])))

    names = np.fromiter(chain.from_iterable(cells), object, len(cell))
    _check_names(names, lambda at: place(cell[at]))
    label, distinct = pd.factorize(names)
    labels = [_tidy(name) for name in distinct]
    # Sets of the labels 0 and 1 would not repeat a label, nor all hold both.
    repeats = sizes.max(initial=0) > len(set(labels) - {-1})
    all_full = len(cells) > 2 and sizes.min() > 1
    if set(labels) <= {-1, 0, 1} and (repeats or all_full):
        raise ValueError(
            f"{place(int(sizes.argmax()))} looks like a row of 1 and 0, not like a set of labels. "
            "Stack such rows into one array, with a column for each label."
        )
    # The last entry is for pandas' code of a missing value, -1.
    real = np.array([*(not abstains(name) for name in labels), False])
    kept, labels = real[label], [name for name in labels if not abstains(name)]
    single = bare & ~lists & (sizes > 0)
    return Cells(lists, single, cell[kept], (np.cumsum(real) - 1)[label[kept]], said[kept], labels)


def with_missing_settled(cells: list[Any], missing: str | None, argument: str) -> list[Any]:
    """A column of text, in which a file may have turned the empty sets into missing values."""
    gaps = [not isinstance(cell, (*COLLECTIONS, Mapping, str)) and abstains(cell) for cell in cells]
    if missing == "empty":
        return ["" if gap else cell for cell, gap in zip(cells, gaps, strict=True)]
    texts = {cell.strip() for cell in cells if isinstance(cell, str)}
    unclear = any(gap and cell is not None for cell, gap in zip(cells, gaps, strict=True))
    if missing is None and unclear and texts and "" not in texts:
        raise ValueError(
            f"{argument} has missing cells and no empty text, as when a CSV file is read. Say what "
            "they mean: LabelSets(..., missing='empty') if the source gave those rows no label, or "
            "missing='abstain' if it did not see them."
        )
    return cells


def _check_names(names: Array, place: Place) -> None:
    import pandas as pd

    fine = str, int, float, np.number, np.bool_, type(None), type(pd.NA)
    if odd := {kind for kind in set(map(type, names)) if not issubclass(kind, fine)}:
        at = next(at for at, name in enumerate(names) if type(name) in odd)
        raise ValueError(
            f"{place(at)} holds {listed([names[at]])}, but a label must be a word or a number."
        )


def _tidy(name: Any) -> Hashable:
    """pandas turns whole numbers into floats beside an empty cell."""
    name = plain(name)
    return int(name) if isinstance(name, float) and name.is_integer() else name
