"""From probabilistic labels to what an end model trains on."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._data.layout import Layout
from .._data.reader import Reader
from .._inputs.alignment import aligned
from .._inputs.classes import ABSTAIN, Classes, abstains
from .._inputs.container import Sources, as_sources
from .._inputs.frames import index_of, take_rows, to_pandas
from .._inputs.tables import as_floats
from .._inputs.values import as_number, listed
from .._utils.arrays import Array
from .._utils.optional import backend_of, is_dask, is_frame
from .decisions import TIE, probabilities
from .predictor import Labeling
from .results import class_array, read_rows

# How many times higher a class's odds must be on rows with no vote, for those to be trained on.
# Rows that are like the rest only blur an end model, and a few labels can make odds seem to double.
_TELLING = 3.0


def filter_unlabeled(
    X: Any, y: Any, L: Any, classes: Sequence[Hashable] | None = None
) -> tuple[Any, Any]:
    """Drop the rows of `X` and `y` on which every source of `L` abstains.

    This is Snorkel's `filter_unlabeled_dataframe` for every form of `L`. Frames are matched by
    index. If `L` has features, every row has a label and none is dropped. `classes` is needed only
    if one is named "abstain", or -1 and `y` is no frame.

    >>> filter_unlabeled(["a", "b", "c"], [0, -1, 1], [[0], [-1], [1]])
    (['a', 'c'], [0, 1])
    """
    if not is_dask(L):
        return _drop_silent_rows(X, y, L, classes)
    from .._dask.predicting import lazy_filter

    return lazy_filter(partial(_drop_silent_rows, classes=classes), X, y, L)


def to_training_set(
    X: Any, probs: Any, min_weight: float = 0.0, *, classes: Sequence[Hashable] | None = None
) -> tuple[Any, Array, Array]:
    """Rows, classes and `sample_weight` that teach a scikit-learn classifier the probabilities.

    Each row of `X` appears once for each class whose probability is above `min_weight`, and that
    probability is its weight. A weighted log loss is then the cross-entropy with `probs`. The
    classes are those that came with `probs` from `predict_proba`, else `classes`, else 0, 1, ...

    >>> to_training_set(["a", "b"], [[0.25, 0.75], [1.0, 0.0]])
    (['a', 'a', 'b'], array([0, 1, 0]), array([0.25, 0.75, 1.  ]))
    """
    _check_in_memory("to_training_set", X, probs)
    table = as_floats(to_pandas(probs), "probs")
    if table.ndim != 2:
        raise ValueError(
            f"probs has shape {table.shape}, but it must be (rows, classes), as predict_proba "
            "gives it."
        )
    valid = (table >= 0).all(axis=1) & (np.abs(table.sum(axis=1) - 1) < 1e-2)
    for row in np.flatnonzero(~valid)[:1]:
        raise ValueError(
            f"probs at position {row} is {listed(table[row])}, but each row must be "
            "probabilities that sum to 1, as predict_proba gives them."
        )
    names = _classes_of(probs) if classes is None else list(classes)
    if names is not None and len(names) != table.shape[1]:
        raise ValueError(f"classes has {len(names)} names, but probs has {table.shape[1]} columns.")
    X = aligned(X, "X", probs, "probs")
    return _weighted_rows(X, table, names or range(table.shape[1]), min_weight)


def training_set(
    labeling: Labeling, prior: Array, X: Any, L: Any, Y: Any, min_weight: float
) -> tuple[Any, Array, Array]:
    _check_in_memory("training_set", X, L)
    labeling, reader, known = read_rows(labeling, L, Y)
    X, probs = aligned(X, "X", reader.sources, "L"), probabilities(labeling, reader, known)
    if not reader.layout.features:
        silent = ~reader.voted() if known is None else ~reader.voted() & (known == ABSTAIN)
        if silent.any() and not _silence_is_informative(probs, silent, prior):
            probs[silent] = 0
    return _weighted_rows(X, probs, reader.layout.classes.labels, min_weight)


def _silence_is_informative(probs: Array, silent: Array, prior: Array) -> bool:
    """Whether the rows with no vote, which all get one answer, show a class that the rest lack."""
    answer = probs[silent.argmax()]
    if np.abs(answer - prior).max() <= TIE:  # Silence was no evidence to this fit.
        return False
    # Compare the odds of their likeliest class with its odds on the other rows.
    own, rest = answer.max(), 0.0 if silent.all() else probs[~silent, answer.argmax()].mean()
    return own * (1 - rest) > _TELLING * rest * (1 - own)


def _drop_silent_rows(
    X: Any, y: Any, L: Any, classes: Sequence[Hashable] | None = None
) -> tuple[Any, Any]:
    """`filter_unlabeled` in memory."""
    if classes is None and ABSTAIN in (names := _classes_of(y) or ()):
        classes = names
    sources = as_sources(L)
    tables = {"L": sources, "y": y, "X": X}
    indexed = [name for name, table in tables.items() if index_of(table) is not None]
    leader = indexed[0] if indexed else "L"
    ordered = {name: aligned(table, name, tables[leader], leader) for name, table in tables.items()}
    if len(indexed) == 2 and ordered[indexed[1]] is not tables[indexed[1]]:
        raise ValueError(
            f"The index of {indexed[1]} differs from that of {leader}, and the third argument has "
            "none, so its rows could follow either. Give them the same index, in the same order."
        )
    every = sources.features is not None
    rows = np.arange(len(sources)) if every else np.flatnonzero(_voted(sources, classes))
    return take_rows(ordered["X"], rows), take_rows(ordered["y"], rows)


def _weighted_rows(
    X: Any, probs: Array, classes: Sequence[Hashable], min_weight: float
) -> tuple[Any, Array, Array]:
    rows, labels = np.nonzero(probs > max(min_weight, 0))
    return take_rows(X, rows), class_array(classes)[labels], probs[rows, labels]


def _classes_of(probs: Any) -> list[Hashable] | None:
    if not is_frame(frame := to_pandas(probs)):
        return getattr(probs, "classes", None)
    names = frame.columns.tolist()
    if backend_of(probs):  # Their headers are always text.
        numbers: list[Any] = [as_number(name) for name in names]
        if None not in numbers:
            return numbers if any(number % 1 for number in numbers) else list(map(int, numbers))
    return names


def _check_in_memory(function: str, *tables: Any) -> None:
    if any(map(is_dask, tables)):
        raise ValueError(f"{function} works in memory. Compute its arguments, or a sample of rows.")


@dataclass(frozen=True)
class _AnyClass(Classes):
    """Reads every vote as the first class, whatever the real classes are."""

    def position(self, value: Any) -> int:
        return ABSTAIN if abstains(value) else 0

    def _encode_positions(self, values: Array) -> Array:
        return ((values == values) & (values != ABSTAIN)).astype(self.code_type)


def _voted(sources: Sources, names: Sequence[Hashable] | None) -> Array:
    voted = np.zeros(len(sources), bool)
    for part in sources.parts:
        own = Sources.of_parts([replace(part, outputs=None, signatures=None)])
        known = Classes.given(None, names) or part.classes
        classes = known or _AnyClass(max(part.n_outputs or 2, 2))
        voted |= Reader(own, Layout.of(own, classes)).voted()
    return voted
