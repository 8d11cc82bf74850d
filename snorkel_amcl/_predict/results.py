"""Probabilities, labels and expected ratings for an input in memory, in that input's form."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from .._data.reader import Reader
from .._inputs.classes import ABSTAIN
from .._inputs.frames import like_input
from .._inputs.labels import read_labels
from .._utils.arrays import Array
from .decisions import decide, probabilities, reader_for
from .predictor import Labeling


class ClassProbabilities(np.ndarray):
    """(rows, classes), for classes that are not 0, 1, 2, ... `to_training_set` reads their names.

    Selecting or copying rows keeps the names. Arithmetic gives a plain array.
    """

    classes: Sequence[Hashable] | None = None

    def __array_finalize__(self, parent: Any) -> None:
        if self.ndim == 2 and self.shape[1:] == np.shape(parent)[1:]:
            self.classes = getattr(parent, "classes", None)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array

    def __getitem__(self, key: Any) -> Any:
        found = np.asarray(self)[key]
        columns = key[1:] if isinstance(key, tuple) else ()
        whole = all(isinstance(at, slice) and at == slice(None) for at in columns)
        return _with_classes(found, self.classes) if whole and np.ndim(found) == 2 else found

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def class_array(labels: Sequence[Hashable]) -> Array:
    """Numbers as numbers, which scikit-learn needs, and words as objects."""
    return np.array(labels, object if any(isinstance(label, str) for label in labels) else None)


def probabilities_of(labeling: Labeling, L: Any, Y: Any, argument: str = "L") -> Any:
    labeling, reader, known = read_rows(labeling, L, Y, argument)
    return _shaped(probabilities(labeling, reader, known), reader)


def labels_of(
    labeling: Labeling,
    L: Any,
    Y: Any,
    argument: str = "L",
    *,
    policy: str,
    both: bool,
) -> Any:
    """The labels, or `both` those and the probabilities."""
    labeling, reader, known = read_rows(labeling, L, Y, argument)
    labels, probs = decide(labeling, reader, policy, both, known=known)
    shaped = labels_like(labels, reader)
    return shaped if probs is None else (shaped, _shaped(probs, reader))


def expectations_of(labeling: Labeling, L: Any, Y: Any, argument: str = "L") -> Any:
    """Each row's mean rating."""
    labeling, reader, known = read_rows(labeling, L, Y, argument)
    scale = labeling.layout.classes.ratings
    return like_input(probabilities(labeling, reader, known) @ scale, "expected", reader)


def beside_gold(
    labeling: Labeling, L: Any, Y: Any, policy: str, with_probs: bool = False
) -> tuple[Array, Array, Array | None]:
    """The gold and the predicted classes' positions, and perhaps the probabilities."""
    labeling, reader = reader_for(labeling, L)
    gold = read_labels(Y, labeling.layout.classes, "Y", reader, sample=True)
    return gold, *decide(labeling, reader, policy, with_probs)


def read_rows(
    labeling: Labeling, L: Any, Y: Any, argument: str = "L"
) -> tuple[Labeling, Reader, Array | None]:
    """`reader_for`, and each row's known class or -1."""
    labeling, reader = reader_for(labeling, L, argument)
    known = None if Y is None else read_labels(Y, labeling.layout.classes, "Y", reader)
    return labeling, reader, known


def probs_like(probs: Array, reader: Reader) -> Any:
    return like_input(probs, reader.classes.labels, reader)


def labels_like(labels: Array, reader: Reader) -> Any:
    """A series for a frame. An array names the classes in the way that its votes did."""
    classes = reader.classes
    if reader.index is not None or reader.backend:
        return like_input(classes.named(labels), "label", reader)
    worded = not all(part.numeric for part in reader.sources.parts)
    if not classes.names or (classes.positional and not worded):
        return labels
    whole = all(type(name) is int and name != ABSTAIN for name in classes.names)
    names = np.array([*classes.names, ABSTAIN]) if whole else np.array([*classes.names, None])
    return names[labels]


def _shaped(probs: Array, reader: Reader) -> Any:
    """`probs_like`, in which an array remembers classes that are not 0, 1, 2, ..."""
    shaped, classes = probs_like(probs, reader), reader.layout.classes
    if shaped is probs and classes.names:
        names = labels_like(np.arange(classes.count), reader).tolist()
        return probs if names == list(range(classes.count)) else _with_classes(probs, names)
    return shaped


def _with_classes(probs: Array, classes: Sequence[Hashable] | None) -> Array:
    named = probs.view(ClassProbabilities)
    named.classes = classes
    return named
