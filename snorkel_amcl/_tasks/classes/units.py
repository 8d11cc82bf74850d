"""Rows with one class each, as the guarantees see them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..._data.distinct import label_keys, row_keys
from ..._data.reader import Reader
from ..._guarantees.units import UNKNOWN, Findings, Measure, Units
from ..._inputs.alignment import aligned
from ..._inputs.classes import ABSTAIN, Classes, abstains
from ..._inputs.frames import index_of, like_input, to_pandas
from ..._inputs.tables import as_column, as_floats, factorize
from ..._inputs.values import NameIndex, as_number, listed, meaning, plain
from ..._predict.decisions import best_classes, top_class
from ..._predict.results import class_array, labels_like
from ..._utils.arrays import Array, brier_losses, by_column
from ..._utils.checks import MAX_CLASSES, check_size
from ..._utils.optional import backend_of, is_frame

ERROR = Measure("the share of wrong labels", binary=True)
BRIER = Measure("the mean Brier score", percent=False)
DISTANCE = Measure("the mean distance from the true rating", percent=False)


@dataclass(frozen=True, eq=False)
class ClassUnits(Units):
    classes: Classes
    labels: Array  # Positions of classes, or -1.
    known: Array
    probs: Array | None = None
    doubt: Array | None = None
    reader: Reader | None = None  # Of the votes, if a model made the labels.
    index: Any = None
    backend: str | None = None
    complete: bool = True  # Whether the classes were stated, so that gold can name no other.
    exclusive = True

    @classmethod
    def predicted(cls, classes: Classes, probs: Array, reader: Reader | None = None) -> Self:
        """What `predict` gives with these probabilities."""
        probs = by_column(probs)
        labels, unknown = top_class(probs, classes.ordinal), np.zeros(len(probs), bool)
        form = (reader.index, reader.backend) if reader else ()
        return cls(classes, labels, unknown, probs, _doubt(probs, labels), reader, *form)

    @classmethod
    def given(cls, labels: Any, probs: Any, classes: Any) -> Self:
        """The arguments of `Audit`."""
        values, index = as_column(labels, "labels")
        distinct = _distinct(values, "labels")
        if probs is not None:
            probs = to_pandas(probs) if index_of(labels) is None else probs
            probs = to_pandas(aligned(probs, "probs", labels, "labels"))
        columns = list(probs) if is_frame(probs) else getattr(probs, "classes", None)
        table = None if probs is None else _probabilities(probs)
        stated = Classes.given(None, classes) or _classes_of(table, columns, distinct)
        found = stated or _with_classes(None, distinct)
        codes = _codes(values, found, "labels")
        if table is None:
            doubt = None
        elif table.ndim == 1:
            _check_own_probabilities(table, codes, found)
            doubt, table = 1 - table, None
        else:
            order = found.index.order(columns or range(table.shape[1]), "probs", "classes")
            table = by_column(table[:, np.argsort(order)])
            doubt = _doubt(table, codes)
        unknown, form = np.zeros(len(codes), bool), (index, backend_of(labels))
        return cls(found, codes, unknown, table, doubt, None, *form, stated is not None)

    @cached_property
    def names(self) -> Sequence[Hashable]:  # type: ignore[override]
        return self.classes.labels

    @cached_property
    def measures(self) -> dict[str, Measure]:  # type: ignore[override]
        optional = {"brier": BRIER} if self.probs is not None else {}
        return (
            {"error": ERROR} | optional | ({"distance": DISTANCE} if self.classes.ordinal else {})
        )

    @property
    def blank(self) -> Array:
        return self.labels == ABSTAIN

    def has(self, label: int) -> Array:
        return self.labels == label

    def chance(self, label: int) -> Array:
        return super().chance(label) if self.probs is None else self.probs[:, label].clip(0, 1)

    def main_class(self) -> Array:
        return self.labels + 1

    def most(self, loss: str) -> float:
        return {"error": 1, "brier": 2, "distance": self.classes.count - 1}[loss]

    def with_classes_of(self, gold: Any) -> Self:
        if self.complete:
            return self
        distinct = _distinct(as_column(gold, "gold")[0], "gold")
        classes = _with_classes(self.classes, distinct)
        if classes.count - self.classes.count == len(distinct) > 1:
            raise ValueError(
                f"gold holds {listed(distinct)}, but labels holds {listed(self.names)}. Give each "
                "class the same name in both."
            )
        return replace(self, classes=classes)

    def check(self, gold: Any, rows: Array) -> Findings:
        values = as_column(gold, "gold")[0]
        codes = _codes(values, self.classes, "gold")
        if self.blank.any() and (codes < 0).any():
            _check_not_signs(values)
        labels = self.labels.copy()
        labels[rows[codes >= 0]] = codes[codes >= 0]
        keys = row_keys(self.reader, rows) + label_keys(codes) if self.reader else None
        return replace(self.compare(codes, rows), labels=self._shaped(labels), keys=keys)

    def compare(self, gold: Array, rows: Array) -> Findings:
        """`check` for gold that is already the classes' positions, without the labels."""
        classes, missing = np.arange(self.classes.count), gold < 0
        truth = np.where(missing[:, None], np.int8(UNKNOWN), gold[:, None] == classes)
        losses = {"error": 1.0 * (missing | (self.labels[rows] != gold))}
        if self.probs is not None:
            probs, possible = self.probs[rows], truth != 0
            losses["brier"] = (possible * brier_losses(probs) / 2).max(axis=1).clip(0, 1)
            if self.classes.ordinal:  # A tie counts as the farther of the medians.
                best = best_classes(probs, ordinal=True)
                low, high = best.argmax(axis=1), classes[-1] - best[:, ::-1].argmax(axis=1)
                distance = np.maximum(classes - low[:, None], high[:, None] - classes)
                losses["distance"] = (possible * distance).max(axis=1) / classes[-1]
        return Findings(missing, losses, truth, None)

    def _shaped(self, labels: Array) -> Any:
        if self.reader:
            return labels_like(labels, self.reader)
        if self.index is not None or self.backend:
            return like_input(self.classes.named(labels), "label", self)
        whole = all(isinstance(name, int) and name != ABSTAIN for name in self.names)
        return class_array([*self.names, ABSTAIN if whole else None])[labels]


def _doubt(probs: Array, labels: Array) -> Array:
    """The other classes' probability. Summing it tells apart rows whose own rounds to 1."""
    others = (probs * (np.arange(probs.shape[1]) != labels[:, None])).sum(axis=1)
    return np.log(others + 1e-300).astype(np.float32)


def _place(argument: str) -> Callable[[Any], str]:
    return lambda at: f"{argument} at position {at}"


def _codes(values: Any, classes: Classes, argument: str) -> Array:
    return classes.encode(values, _place(argument)).astype(np.int64) - 1


def _distinct(values: Any, argument: str) -> list[Any]:
    """One spelling of each class in a column."""
    if values.dtype == object and len(values) and np.ndim(values[0]) + isinstance(values[0], set):
        raise ValueError(
            f"{argument} holds {listed([values[0]])}, which is not one class. For sets of labels "
            "or lists of tags, pass task='multilabel' or task='tags'."
        )
    distinct = map(plain, factorize(values, _place(argument))[1])
    spellings = {meaning(value): value for value in distinct if not abstains(value)}
    check_size(len(spellings), MAX_CLASSES, "classes", f"Check that {argument} holds classes.")
    whole = [int(v) if isinstance(v, float) and v.is_integer() else v for v in spellings.values()]
    return sorted(whole, key=lambda value: (as_number(value) is None, meaning(value)))


def _check_not_signs(gold: Any) -> None:
    if set(map(as_number, factorize(gold, _place("gold"))[1])) == {ABSTAIN, 1}:
        raise ValueError(
            "gold holds only -1 and 1. If -1 is a class, pass classes=[-1, 1]. If it marks the "
            "rows that were skipped, write None there."
        )


def _check_own_probabilities(probs: Array, codes: Array, classes: Classes) -> None:
    """Among two classes, one number a row may be meant as that of the positive class."""
    for label, name in enumerate(classes.labels if classes.count == 2 else []):
        if len(own := probs[codes == label]) and own.mean() < 0.5:
            raise ValueError(
                f"probs averages {own.mean():.2f} on the rows labeled {name!r}, but one number a "
                "row must be the probability of that row's label. Pass a column for each class."
            )


def _with_classes(classes: Classes | None, distinct: list[Any]) -> Classes:
    names = classes.labels if classes else []
    index, meanings = NameIndex(names), set(map(meaning, names))
    names += [v for v in distinct if index.find(v) is None and meaning(v) not in meanings]
    for name in (name for name in names if isinstance(name, float)):
        raise ValueError(
            f"A label is {name}, which is no whole number. Pass probabilities as probs=, or list "
            "the steps of a scale with classes=[...]."
        )
    if not names:
        raise ValueError("labels has no label, so there is nothing to audit. Pass the predictions.")
    return Classes(len(names), tuple(names), inferred=all(as_number(n) is None for n in names))


def _classes_of(probs: Array | None, columns: Any, distinct: list[Any]) -> Classes | None:
    """The classes, if a table of probabilities shows them."""
    if probs is None or probs.ndim == 1:
        return None
    if columns and all(NameIndex(columns).find(value) is not None for value in distinct):
        return Classes.given(None, columns)
    if not all(as_number(value) in range(probs.shape[1]) for value in distinct):
        raise ValueError(
            f"labels holds {listed(distinct)}, but nothing says which column of probs is for "
            "which. Pass classes=[...] in the order of the columns."
        )
    return Classes(probs.shape[1])


def _probabilities(probs: Any) -> Array:
    table = as_floats(probs, "probs")
    for at in np.argwhere(~((table >= 0) & (table <= 1 + 1e-6)))[:1]:
        raise ValueError(
            f"probs has the value {table[tuple(at)]} at row {at[0]}, but it must hold "
            "probabilities: a column for each class, or one number for each row's label."
        )
    return table
