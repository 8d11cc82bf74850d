"""Probabilities and hard labels for all the rows of an input, with Snorkel's rules for ties."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._data.block import Block
from .._data.reader import Reader, new_workers
from .._inputs.classes import ABSTAIN
from .._inputs.container import as_sources
from .._snorkel.ties import TIE, break_ties
from .._utils.arrays import Array, by_column
from .._utils.checks import MAX_OUTPUT, check_size
from .predictor import Labeling

_MANY_ROWS = 1 << 12  # From here it may pay to label each possible row once.


def reader_for(labeling: Labeling, L: Any, argument: str = "L") -> tuple[Labeling, Reader]:
    """A reader of rows to predict, and the labeling, in which new workers are average ones."""
    sources = as_sources(L, argument)
    if workers := new_workers(sources, labeling.layout):
        labeling = labeling.with_voters(workers)
    return labeling, Reader(sources, labeling.layout, argument)


def _allocate(reader: Reader) -> Array:
    shape = reader.n_rows, reader.layout.classes.count
    remedy = "Predict the rows in batches, pass a Dask collection, or call predict for labels only."
    check_size(shape[0] * shape[1], MAX_OUTPUT, "probabilities (rows x classes)", remedy)
    return np.empty(shape)


def keep_known(probs: Array, known: Array | None) -> Array:
    """Make each row whose label is `known` (not -1) sure of it, in place."""
    if known is not None:
        rows = np.flatnonzero(known != ABSTAIN)
        probs[rows] = 0
        probs[rows, known[rows]] = 1
    return probs


def probabilities(labeling: Labeling, reader: Reader, known: Array | None = None) -> Array:
    """(rows, classes)."""
    probs = _allocate(reader)
    table = None  # The probabilities of every possible row, by its number.
    if reader.n_rows >= _MANY_ROWS and (first := reader.read(slice(1))).repeats_among(
        reader.n_rows
    ):
        every = first.numbered(np.arange(first.n_numbers))
        table = np.ascontiguousarray(labeling.probabilities(every))

    def work(block: Block, span: slice) -> None:
        if table is not None:  # The mode "raise" would buffer.
            table.take(block.numbers(), axis=0, out=probs[span], mode="clip")
        else:
            probs[span] = labeling.probabilities(block)

    for _ in reader.map(work):
        pass
    return keep_known(probs, known)


def decide(
    labeling: Labeling,
    reader: Reader,
    policy: Any,
    with_probs: bool,
    known: Array | None = None,
) -> tuple[Array, Array | None]:
    """Each row's class, or -1."""
    labels = np.empty(reader.n_rows, np.int64)
    probs = _allocate(reader) if with_probs else None

    def work(block: Block, span: slice) -> tuple[Array, Array]:
        own = keep_known(labeling.probabilities(block), None if known is None else known[span])
        if probs is not None:
            probs[span] = own
        top = best_classes(own, reader.layout.classes.ordinal)
        # The sum of the best classes' positions is the label, unless there is a tie.
        labels[span] = np.einsum("rc,c->r", top, np.arange(top.shape[1], dtype=np.int32))
        tied = np.flatnonzero(top.sum(axis=1, dtype=np.uint16) > 1)
        return span.start + tied, top[:0] if policy == "abstain" else top[tied]

    for rows, tied in reader.map(work):
        if rows.size:
            labels[rows] = break_ties(tied, rows, policy)
    return labels, probs


def near_top(probs: Array) -> Array:
    """(rows, classes): whether each class is its row's most probable, or tied with it."""
    probs = by_column(probs)
    return probs.max(axis=1, keepdims=True) - probs < TIE


def best_classes(probs: Array, ordinal: bool) -> Array:
    """(rows, classes): the classes that `predict` chooses among. Of ratings, the medians."""
    if not ordinal:
        return near_top(probs)
    up_to = probs.cumsum(axis=1)
    return (up_to > 0.5 - TIE) & (up_to - probs < 0.5 + TIE)


def top_class(probs: Array, ordinal: bool = False) -> Array:
    """Each row's predicted class, or -1 on a tie."""
    top = best_classes(probs, ordinal)
    return np.where(top.sum(axis=1) == 1, top @ np.arange(top.shape[1]), ABSTAIN)
