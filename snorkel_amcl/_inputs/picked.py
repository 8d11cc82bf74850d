"""How the labeled rows were picked, as the user states it in `picked=`."""

from __future__ import annotations

from collections.abc import Mapping
from enum import IntEnum
from typing import Any

import numpy as np

from .._utils.arrays import Array
from .alignment import check_length, match_rows
from .frames import index_of
from .tables import as_column, by_item, factorize
from .values import listed


class Picked(IntEnum):
    """A row's code. Users write the names in lower case."""

    UNDECLARED = 0
    RANDOM = 1
    VOTES = 2  # By looking at votes or features only, as `suggest_rows` does.
    CLASS = 3  # By the true class, such as equal counts of each.
    MISTAKES = 4  # Because a model or a majority vote is wrong on the row.


WORDS = ("", "random", "votes", "class", "mistakes")  # By code. An empty cell is undeclared.


def split_picked(picked: Any, Y_train: Any, Y_dev: Any) -> tuple[Any, Any]:
    """The parts of `picked` that are about `Y_train` and about `Y_dev`.

    One word is about both. A call with both can also pass `{"Y_train": ..., "Y_dev": ...}`.
    """
    if picked is None:
        return None, None
    if isinstance(picked, str):
        _code(picked, "picked")
        return picked, picked
    labels = {"Y_train": Y_train, "Y_dev": Y_dev}
    given = [name for name, Y in labels.items() if Y is not None]
    if isinstance(picked, Mapping) and not labels.keys().isdisjoint(picked):
        if unknown := [name for name in picked if name not in given]:
            raise ValueError(
                f"picked has the key {listed(unknown)}, but this call has no labels of that name. "
                "Its keys are 'Y_train' and 'Y_dev', for those that are given."
            )
        return picked.get("Y_train"), picked.get("Y_dev")
    if not given:
        raise ValueError("picked is given without labels. Pass Y_train or Y_dev, or leave it out.")
    if len(given) == 2:
        raise ValueError(
            "picked has a word for each row, but both Y_train and Y_dev are given. Say whose rows "
            "they are, as in picked={'Y_train': words, 'Y_dev': 'random'}."
        )
    return (picked, None) if Y_dev is None else (None, picked)


def read_picked(
    picked: Any, n_rows: int, index: Any = None, *, Y: Any = None, lines: Any = None
) -> Array:
    """An int8 `Picked` code for each of `n_rows` rows, which may have a pandas `index`.

    `picked` is None, one word, or a word for each row in the form of the labels `Y`. A list of
    words goes with the entries of `Y`. `lines` are a long table's, whose columns go by line.
    """
    if picked is None or isinstance(picked, str):
        return np.full(n_rows, _code(picked or "", "picked"), np.int8)
    if not np.iterable(picked):
        raise _refusal(picked, "picked")
    values, own = as_column(by_item(picked, index), "picked")
    codes = _codes(values, own)
    by_line = lines and not isinstance(picked, Mapping)
    if by_line and (rows := lines.rows_of(picked, len(codes), own)) is not None:
        return _by_item(codes, rows, lines.items, index)
    if own is None and (isinstance(Y, Mapping) or index_of(Y) is not None):
        keys = index_of(Y) if index_of(Y) is not None else as_column(Y, "Y")[1]
        own = keys if len(keys) == len(codes) else None
    if index is None and (isinstance(picked, Mapping) or isinstance(Y, Mapping)):
        import pandas as pd

        index = pd.RangeIndex(n_rows)  # A mapping's keys are positions.
    positions = match_rows(own, "picked", index, "the table of votes", partial=True)
    if positions is not None:
        return np.append(codes, Picked.UNDECLARED).astype(np.int8)[positions]
    check_length(len(codes), "picked", n_rows, "the table of votes")
    return codes


def _codes(values: Any, index: Any) -> Array:
    def place(at: Any) -> str:
        return f"picked at row {listed([at if index is None else index[at]])}"

    ids, words = factorize(values, place)
    codes = [_code(word, place(np.argmax(ids == at))) for at, word in enumerate(words)]
    return np.array([*codes, Picked.UNDECLARED], np.int8)[ids]


def _code(word: Any, place: str) -> int:
    if not isinstance(word, str) or word.strip().lower() not in WORDS:
        raise _refusal(word, place)
    return WORDS.index(word.strip().lower())


def _by_item(codes: Array, rows: Array, items: Any, index: Any) -> Array:
    """Each item's code from its lines'. If they differ, the one that promises least stands."""
    highest = np.zeros(len(items), np.int8)
    np.maximum.at(highest, rows[rows >= 0], codes[rows >= 0])
    return highest[items.get_indexer(index)]


def _refusal(value: Any, place: str) -> ValueError:
    return ValueError(
        f"{place} is {listed([value])}, but it must say how labeled rows were chosen: 'random', "
        "'votes' (by looking at votes or features only), 'class' or 'mistakes'."
    )
