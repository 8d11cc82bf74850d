"""Lazy predictions and filters, a partition at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
import numpy as np

from .._inputs.frames import index_of
from .._predict.decisions import best_classes, probabilities
from .._predict.predictor import Labeling
from .._predict.results import class_array, labels_like, read_rows
from .._snorkel.ties import break_ties
from .._utils.arrays import Array
from .._utils.optional import is_dask
from .blocks import boxed, collected, is_array, no_rows, series_of
from .partitions import Partitions, Piece


def lazy_prediction(predict: Callable[..., Any], labeling: Labeling, L: Any, Y: Any) -> Any:
    """The collection of `predict(labeling, L, Y, argument)` on each partition."""
    partitions, work = Partitions(L, Y=Y), partial(_predicted, predict, labeling)
    return partitions.map(work, _on_no_rows(work, partitions, labeling))


def lazy_labels_by_position(labeling: Labeling, L: Any, Y: Any) -> Any:
    """Labels under the policy "random", which needs each row's position in the whole data.

    Only the labels wait for the number of rows before them, and not the much larger input.
    """
    partitions, work = Partitions(L, Y=Y), partial(_predicted, _TiedLabels.of, labeling)
    meta = _on_no_rows(work, partitions, labeling).labels
    if index_of(meta) is None:
        tied = partitions.tasks(work)
        ends = dask.delayed(np.cumsum)([dask.delayed(len)(block) for block in tied])
        blocks = [block.broken(ends[number]) for number, block in enumerate(tied)]
        return collected(blocks, meta, partitions.leader)
    boxes = partitions.map(partial(boxed, work), series_of(np.empty(0, object)))
    ends = boxes.map_partitions(_length, meta=(None, "int64")).cumsum()
    return boxes.map_partitions(_broken, ends, meta=meta)


@dataclass(frozen=True, eq=False)
class _TiedLabels:
    """Labels of part of the data, before "random" breaks their ties by each row's position."""

    labels: Any  # In the input's form.
    rows: Array
    tied: Array  # (rows, classes): the classes that each of those rows chooses among.
    classes: Array  # As `labels` names them.

    @classmethod
    def of(cls, labeling: Labeling, L: Any, Y: Any, argument: str) -> _TiedLabels:
        labeling, reader, known = read_rows(labeling, L, Y, argument)
        classes = reader.layout.classes
        top = best_classes(probabilities(labeling, reader, known), classes.ordinal)
        labels, rows = labels_like(top.argmax(axis=1), reader), np.flatnonzero(top.sum(axis=1) > 1)
        plain = isinstance(labels, np.ndarray)
        names = labels_like(np.arange(classes.count), reader) if plain else classes.labels
        return cls(labels, rows, top[rows], class_array(list(names)))

    def __len__(self) -> int:
        return len(self.labels)

    def broken(self, end: int) -> Any:
        """The labels, if the last is that of row `end` - 1 of the whole data."""
        labels = self.labels.copy()
        picks = break_ties(self.tied, end - len(self) + self.rows, "random")
        getattr(labels, "iloc", labels)[self.rows] = self.classes[picks]
        return labels


def _predicted(predict: Callable[..., Any], labeling: Labeling, piece: Piece) -> Any:
    return predict(labeling, piece.L, piece.beside.get("Y"), piece.name)


def _on_no_rows(work: Callable[[Piece], Any], partitions: Partitions, labeling: Labeling) -> Any:
    """The result's form. Columns that do not match are an error now, and not on computing."""
    features = labeling.layout.features
    return work(partitions.empty(features.width if features else None))


def _length(box: Any) -> Any:
    return series_of(np.array([len(box.iloc[0])]))


def _broken(box: Any, end: Any) -> Any:
    return box.iloc[0].broken(end.iloc[0])


def lazy_filter(keep: Callable[..., Any], X: Any, y: Any, L: Any) -> tuple[Any, Any]:
    """The two collections of `keep(X, y, L)` on each partition."""
    for argument, table in (("X", X), ("y", y)):
        if not is_dask(table):
            raise ValueError(f"L is a Dask collection, so {argument} must be one too.")
    partitions, metas = Partitions(L, X=X, y=y), list(enumerate(map(no_rows, (X, y))))
    if is_array(X) or is_array(y):
        pairs = partitions.tasks(partial(_kept, keep))
        X, y = (collected([pair[at] for pair in pairs], meta) for at, meta in metas)
    else:  # As two views of one collection, they can be combined again.
        boxes = partitions.tasks(partial(boxed, partial(_kept, keep)))
        both = collected(boxes, series_of(np.empty(0, object)), X)
        X, y = (both.map_partitions(_unboxed, at, meta=meta) for at, meta in metas)
    return X, y


def _kept(keep: Callable[..., Any], piece: Piece) -> tuple[Any, Any]:
    return keep(piece.beside["X"], piece.beside["y"], piece.L)


def _unboxed(box: Any, at: int) -> Any:
    return box.iloc[0][at]
