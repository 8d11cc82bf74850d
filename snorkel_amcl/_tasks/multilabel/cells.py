"""Cells that hold labels: sets, lists, mappings, single labels, and the same saved as text."""

from __future__ import annotations

import ast
import contextlib
import json
import re
from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np

from ..._inputs.classes import abstains
from ..._inputs.values import listed, plain
from ..._utils.arrays import Array
from .answers import YES
from .parts import YES_OR_NO

COLLECTIONS = set, frozenset, list, tuple, np.ndarray
_PRINTED_SET = re.compile(r"(?:frozen)?set\((.*)\)|\[.*\]|\{.*\}|\(.*,.*\)|\(\)", re.S)
_PRINTED_ARRAY = re.compile(
    r"""(?<=['"])\s+(?=['"])|(?<=\d)\s+(?=\d[\d\s]*\])"""
)  # NumPy prints no commas.


def read_cells(
    cells: list[Any], sep: str | None, place: Callable[[int], str]
) -> tuple[Array, Array, Array, Array, list[Hashable]]:
    """Whether each cell is a list; each answer's cell, label and code; and the labels' names."""
    import pandas as pd

    @lru_cache(maxsize=None, typed=True)
    def single(cell: Any) -> Any:
        if isinstance(cell, str) and (printed := _PRINTED_SET.fullmatch(cell.strip())):
            return _literal(printed)
        if abstains(cell):
            return {}
        return str(cell).split(sep) if sep else {cell: True}

    whole = (*COLLECTIONS, Mapping)
    allowed = (*whole, Hashable)
    for at, given in enumerate(cells):
        flat = not isinstance(given, np.ndarray) or given.ndim == 1
        if not (flat and isinstance(given, allowed)):
            raise ValueError(
                f"{place(at)} holds a {type(given).__name__} of shape {np.shape(given)}, but it "
                "must hold a set or a list of labels, or a mapping from labels to 1 or 0."
            )
    cells = [cell if isinstance(cell, whole) else single(cell) for cell in cells]
    lists = np.fromiter((isinstance(cell, COLLECTIONS) for cell in cells), bool, len(cells))
    sizes = np.fromiter(map(len, cells), np.intp, len(cells))
    cell = np.repeat(np.arange(len(cells)), sizes)
    names = np.fromiter(chain.from_iterable(cells), object, len(cell))

    said, stated = np.full(len(cell), YES, np.int8), np.flatnonzero(~lists[cell])
    mappings = (cells[at].values() for at in np.flatnonzero(~lists & (sizes > 0)))
    answers = np.fromiter(chain.from_iterable(mappings), object, len(stated))
    said[stated] = YES_OR_NO.encode(answers, lambda at: place(int(cell[stated[at]])))

    for at, name in _odd(names):
        raise ValueError(
            f"{place(cell[at])} holds {listed([name])}, but a label must be a word or a number."
        )
    label, distinct = pd.factorize(names)
    labels = [_tidy(name) for name in distinct]
    even = len(cells) > 2 and sizes.min() > 1
    if set(labels) <= {-1, 0, 1} and (even or sizes.max(initial=0) > len(set(labels) - {-1})):
        raise ValueError(
            f"{place(int(sizes.argmax()))} looks like a row of 1 and 0, not like a set of labels. "
            "Stack such rows into one array, with a column for each label."
        )
    real = np.array([*(not abstains(name) for name in labels), False], bool)
    kept = real[label]
    labels = [name for name, is_real in zip(labels, real, strict=False) if is_real]
    return lists, cell[kept], (np.cumsum(real) - 1)[label[kept]], said[kept], labels


def _odd(names: Array) -> list[tuple[int, Any]]:
    """The first name, if any, that is neither a word, a number nor missing."""
    fine = str, int, float, np.number, np.bool_, type(None)
    odd = {kind for kind in set(map(type, names)) if not issubclass(kind, fine)}
    odd = {kind for kind in odd if kind.__name__ != "NAType"}
    return [next((at, n) for at, n in enumerate(names) if type(n) in odd)] if odd else []


def _tidy(name: Any) -> Hashable:
    """pandas turns whole numbers into floats beside an empty cell."""
    name = plain(name)
    return int(name) if isinstance(name, float) and name.is_integer() else name


def _literal(printed: re.Match[str]) -> Any:
    """A collection as Python, NumPy or JSON writes it. Other text in brackets is one label."""
    text = printed[0] if printed[1] is None else printed[1] or "[]"
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)
    with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(text if "," in text else _PRINTED_ARRAY.sub(",", text))
    return {printed[0]: True}
