"""Gold labels, row weights and the class balance, matched to the rows and the classes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .._utils.arrays import Array, dense
from .._utils.optional import is_series
from .alignment import check_sorted_items, match_rows
from .classes import ABSTAIN, Classes
from .container import lines_of
from .tables import as_column, as_floats, by_item
from .values import as_number, listed

if TYPE_CHECKING:
    from .._data.reader import Reader

# For the two checks that refuse labels which seem to be meant another way.
_FEW = 5  # So few labels of a kind show nothing.
_ENOUGH = 20_000  # The most rows whose votes they look at.
_STANDARD_ERRORS = 2.5  # Labels that are no better either way pass this once in 160 times.
_NEARLY_ALL = 0.75  # Positives that are labeled one by one are a smaller share of them all.
_MANY = 250  # Few people label more positives than this, and not one negative.


def read_labels(
    Y: Any, classes: Classes, argument: str, rows: Reader | None = None, *, sample: bool = False
) -> Array:
    """Class positions, with -1 where there is no label; one for each of `rows`, if given.

    A `sample`, as `Y_dev` always is, is meant to show every class.
    """
    Y = Y if rows is None else by_item(Y, rows.index)
    values, index = as_column(Y, argument)

    def place(at: int) -> str:
        return f"{argument} at row {listed([at if index is None else index[at]])}"

    given = classes.positions(values, place)
    labels, covered = (given, None) if rows is None else _on_rows(given, index, Y, rows, argument)
    if classes.count == 2 and classes.positional and not (given == 0).any():
        votes = None if sample or argument == "Y_dev" else rows
        _check_signs(values[given < 0], labels, covered, votes, argument)
    return labels


def _on_rows(
    labels: Array, index: Any, Y: Any, rows: Reader, argument: str
) -> tuple[Array, Array | None]:
    """The labels of `Y` in the order of `rows`, and which rows it covers (None if all do)."""
    wanted, lines = rows.index, lines_of(rows.sources)
    if isinstance(Y, Mapping) and wanted is None:  # The keys are positions.
        wanted = type(index)(range(rows.n_rows))
        if len(stray := index[~index.isin(wanted)]):
            raise ValueError(
                f"{argument} has the keys {listed(stray[:3])}, but {rows.argument} has no "
                f"index, so they must be positions from 0 to {rows.n_rows - 1}."
            )
    by_line = lines.rows_of(Y, len(labels), index) if lines and not isinstance(Y, Mapping) else None
    if by_line is not None:  # A column of the long table: each label is for its line's item.
        given = np.flatnonzero((by_line >= 0) & (labels >= 0))
        items = lines.items[by_line[given]]
        kept = items.isin(wanted)  # Some rows may have been taken since.
        labels, index = labels[given[kept]], items[kept]
    if index is not None and wanted is not None and not index.equals(wanted):
        labels, index = once_each(labels, index, rows.classes, argument)
    positions = _positions(len(labels), index, wanted, rows, argument)
    if positions is None:
        return labels, None
    matched = np.append(labels, ABSTAIN)[positions]
    if is_series(Y) and len(matched) == len(labels):
        _check_index(matched, labels, index, rows, argument)
    return matched, positions >= 0


def labels_of(rows: Reader, Y: Any, argument: str = "Y") -> Array:
    """Each row's class, or -1. `Y` may be None."""
    if Y is None:
        return np.full(rows.n_rows, ABSTAIN)
    return read_labels(Y, rows.classes, argument, rows)


def read_weights(sample_weight: Any, rows: Reader) -> Array | None:
    """How many rows each row stands for."""
    if sample_weight is None:
        return None
    values, index = as_column(sample_weight, "sample_weight")
    weights = as_floats(values, "sample_weight")
    positions = _positions(len(weights), index, rows.index, rows, "sample_weight")
    weights = weights if positions is None else np.append(weights, np.nan)[positions]
    for at in np.flatnonzero(~((weights >= 0) & (weights < 1e18)))[:1]:
        raise ValueError(
            f"sample_weight has the value {weights[at]} at position {at}, but a weight counts "
            "rows: give each row a finite number, 0 or more."
        )
    return weights


def read_balance(class_balance: Any, classes: Classes) -> Array:
    """The classes' shares, which sum to 1."""
    keyed = is_series(class_balance) or isinstance(class_balance, Mapping)
    if keyed:
        items = list(class_balance.items())
        names = [_class_name(key, classes) for key, _ in items]
        order = np.argsort(classes.index.match(names, "class_balance", "classes"))
        class_balance = [items[at][1] for at in order]
    balance = as_floats(class_balance, "class_balance")
    if balance.shape != (classes.count,):
        raise ValueError(
            f"class_balance has shape {balance.shape}. Does not match LabelModel cardinality "
            f"{classes.count}: give one share for each class, in a flat list."
        )
    for at in np.flatnonzero(~((balance > 0) & np.isfinite(balance)))[:1]:
        raise ValueError(
            f"Class balance prior is {balance[at]:g} for class(es) {classes.labels[at]!r}, but "
            "every share in class_balance must be above 0."
        )
    if classes.inferred and not keyed and np.ptp(balance):
        raise classes.no_order("class_balance is a list and not a mapping from the classes")
    balance /= balance.max()  # So that the sum cannot overflow.
    return balance / balance.sum()


def _class_name(key: Any, classes: Classes) -> Any:
    """The name of the class that a key stands for, as a vote would. Else the key."""
    position = classes.position(key)
    return key if position is None or position == ABSTAIN else classes.labels[position]


def _positions(length: int, index: Any, wanted: Any, rows: Reader, argument: str) -> Array | None:
    """Each row's entry in a column, or -1. None if they are in the same order."""
    if index is not None and wanted is not None:
        return match_rows(index, argument, wanted, rows.argument, partial=True)
    if length != rows.n_rows:
        raise ValueError(
            f"{argument} has {length} entries, but {rows.argument} has {rows.n_rows} rows. "
            "Give one for each row; a label may be -1 or empty."
        )
    check_sorted_items(rows.sources.parts, argument)
    return None


def once_each(labels: Array, index: Any, classes: Classes, argument: str) -> tuple[Array, Any]:
    """A label that is repeated for one row counts once, and an empty one gives way."""
    if index.is_unique:
        return labels, index
    rows, distinct = index.factorize(use_na_sentinel=False)
    once = np.full(len(distinct), ABSTAIN)
    np.maximum.at(once, rows, labels)
    for at in np.flatnonzero((labels >= 0) & (labels != once[rows]))[:1]:
        both = listed(classes.labels[label] for label in (labels[at], once[rows[at]]))
        raise ValueError(
            f"The index of {argument} repeats {listed([index[at]])} with different labels, {both}. "
            "Keep one label for each row, or make the index unique, as reset_index does."
        )
    return once, distinct


def _check_index(
    by_index: Array, by_position: Array, index: Any, rows: Reader, argument: str
) -> None:
    """An index that only counts 0, 1, ... may have been made afresh. The votes can show that."""
    counting = np.arange(rows.n_rows)
    if not any(np.array_equal(side, counting) for side in (index, rows.index)):
        return
    changed = np.flatnonzero(by_index != by_position)[:_ENOUGH]
    if len(changed) < _FEW:
        return
    # A paired test of each row's share of votes for its label by position, less that by index.
    support, every = rows.support(changed), np.arange(len(changed))
    total = support.sum(axis=1)
    now, other = (
        np.where(labels < 0, total / rows.classes.count, support[every, labels])
        for labels in (by_index[changed], by_position[changed])
    )
    gains = (other - now) / np.maximum(total, 1)
    if gains.sum() > _STANDARD_ERRORS * np.linalg.norm(gains):
        raise ValueError(
            f"{argument} and {rows.argument} have their index in different orders, and the labels "
            "agree with the votes by position but not by index, so one index seems to have been "
            f"reset. Give both the same index, or pass {argument}.to_numpy() to match by position."
        )


def _check_signs(
    unlabeled: Any, labels: Array, covered: Array | None, rows: Reader | None, argument: str
) -> None:
    """Labels of -1 and 1 alone are either two classes or some positives, with the rest unknown."""
    if min(len(unlabeled), (labels == 1).sum()) < _FEW:
        return
    spellings = {as_number(value) == ABSTAIN for value in set(unlabeled[:_ENOUGH].tolist())}
    if True not in spellings:
        return
    # Beside empty cells there is no call for -1. Elsewhere the votes may show positives it hides.
    if rows is not None and False not in spellings and (labels == 1).sum() <= _MANY:
        given = np.arange(len(labels)) if covered is None else np.flatnonzero(covered)
        given = given[:: 1 + len(given) // _ENOUGH]
        lead, positive = dense(rows.support(given)) @ [-1, 1], labels[given] == 1
        # If 1 marks every positive, it is on nearly all the rows that most look like positives.
        surest = lead >= np.sort(lead)[-1 - positive.sum() // 2]
        surest &= lead > 0 if lead.max() > 0 else True
        if positive[surest].mean() < _NEARLY_ALL:
            return
    raise ValueError(
        f"{argument} holds only -1 and 1, which look like two classes, but -1 means 'not labeled'. "
        f"If -1 is a class, write it as 0: ({argument} + 1) // 2, or pass classes=[-1, 1] if the "
        "votes are written so too. If only positives are labeled, write NaN for the other rows."
    )
