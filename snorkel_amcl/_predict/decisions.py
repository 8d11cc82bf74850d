"""Probabilities and hard labels for all the rows of an input, with Snorkel's rules for ties."""

from __future__ import annotations

import hashlib
from typing import Any

import numpy as np

from .._data.block import Block
from .._data.reader import Reader
from .._inputs.classes import ABSTAIN
from .._utils.arrays import Array, by_column
from .._utils.checks import check_choice
from .._utils.limits import MAX_OUTPUT, check_size
from .predictor import Labeling

TIE = 1e-5  # Classes that are less than this below the top are tied.


def _allocate(reader: Reader) -> Array:
    shape = reader.n_rows, reader.layout.classes.count
    remedy = "Predict the rows in batches, pass a Dask collection, or call predict for labels only."
    check_size(shape[0] * shape[1], MAX_OUTPUT, "probabilities (rows x classes)", remedy)
    return np.empty(shape)


def _store(target: Array, probs: Array) -> None:
    if probs.shape[1] > 4 or len(probs) < 64:
        target[...] = probs
    else:  # NumPy would copy one short row at a time.
        for label in range(probs.shape[1]):
            target[:, label] = probs[:, label]


def probabilities(labeling: Labeling, reader: Reader) -> Array:
    """(rows, classes)."""
    probs = _allocate(reader)

    def work(block: Block, span: slice) -> None:
        if every := block.possible_rows(block.n_rows):
            table = np.ascontiguousarray(labeling.probabilities(every))
            table.take(
                block.numbers(), axis=0, out=probs[span], mode="clip"
            )  # "raise" would buffer.
        else:
            _store(probs[span], labeling.probabilities(block))

    for _ in reader.map(work):
        pass
    return probs


def decide(
    labeling: Labeling, reader: Reader, policy: Any, with_probs: bool, first_row: int = 0
) -> tuple[Array, Array | None]:
    """Each row's class, or -1. `first_row` is the first row's position in the whole data."""
    labels = np.empty(reader.n_rows, np.int64)
    probs = _allocate(reader) if with_probs else None

    def work(block: Block, span: slice) -> tuple[Array, Array]:
        own = labeling.probabilities(block)
        if probs is not None:
            _store(probs[span], own)
        top = near_top(own)
        labels[span] = np.einsum("rc,c->r", top, np.arange(top.shape[1], dtype=np.int32))
        tied = np.flatnonzero(top.sum(axis=1, dtype=np.uint16) > 1)
        return span.start + tied, top[:0] if policy == "abstain" else top[tied]

    for rows, tied in reader.map(work):
        if rows.size:
            labels[rows] = _break_ties(tied, first_row + rows, policy)
    return labels, probs


def near_top(probs: Array) -> Array:
    """(rows, classes): whether each class is its row's most probable, or tied with it."""
    probs = by_column(probs)
    return probs.max(axis=1, keepdims=True) - probs < TIE


def top_class(probs: Array) -> Array:
    """Each row's most probable class, or -1 on a tie."""
    top = near_top(probs)
    return np.where(top.sum(axis=1) == 1, top @ np.arange(top.shape[1]), ABSTAIN)


def _break_ties(tied: Array, positions: Array, policy: Any) -> Array | int:
    check_choice("tie_break_policy", policy, ("abstain", "random", "true-random"))
    if policy == "abstain":
        return ABSTAIN
    counts = tied.sum(axis=1)
    if policy == "true-random":
        picks = np.random.randint(counts)
    else:
        sha1, picks = hashlib.sha1, np.zeros_like(counts)
        digests = b"".join([sha1(b"%d" % position).digest() for position in positions.tolist()])
        for word in np.frombuffer(digests, ">u4").reshape(-1, 5).T:
            picks = ((picks << 32) + word) % counts
    return np.nonzero(tied)[1][np.cumsum(counts) - counts + picks]
