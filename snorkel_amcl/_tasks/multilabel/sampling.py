"""Bound the work of a fit by sampling rows and cells. No sample depends on the rows' order."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..._utils.arrays import Array
from . import constants
from .answers import YES, Answers
from .reader import LabelReader


def shuffled(keys: Array) -> Array:
    """An order of the rows that looks random, and depends on their keys alone."""
    return np.random.default_rng(0).permutation(np.argsort(keys, kind="stable"))


def survey(reader: LabelReader) -> tuple[Array, Array]:
    """Check every row, and return its key and how many numbers it takes to hold."""
    keys, sizes = [], []
    for _, block in reader.blocks():
        keys.append(block.keys())
        sizes.append(np.bincount(block.row, minlength=len(block)) + np.diff(block.listed.indptr))
    return np.concatenate(keys), np.concatenate(sizes)


def sample_rows(
    readers: Sequence[LabelReader], rows: Sequence[Array], keys: Array, sizes: Array, most: int
) -> tuple[Answers, Array]:
    """As many of each reader's `rows` as fit, in random order, and their positions among those."""
    order = shuffled(keys)[:most]
    order = order[: max(np.searchsorted(np.cumsum(sizes[order]), constants.MOST_ANSWERS), 1)]
    chosen, starts = np.sort(order), np.cumsum([0, *map(len, rows)])
    parts = [
        reader.read(own[chosen[(start <= chosen) & (chosen < start + len(own))] - start])
        for reader, own, start in zip(readers, rows, starts, strict=False)
    ]
    return Answers.stacked(parts).take(np.searchsorted(chosen, order)), order


def sample_cells(answers: Answers) -> tuple[Array, Array]:
    """Cells in order, and how many each stands for. The rows must be in random order.

    Each label keeps a quota of the cells with a yes, of those with another exception, and of the
    rest, so a rare label keeps every yes.
    """
    n_rows, n_labels = len(answers), answers.n_labels
    marked, entry = np.unique(answers.cell, return_inverse=True)
    votes = 1 + answers.listed.nnz / n_rows + len(entry) / max(len(marked), 1)
    quota = int(np.clip(constants.MOST_VOTES / (2 * n_labels * votes), *constants.QUOTA))
    if n_rows <= 2 * quota:
        return np.arange(n_rows * n_labels), np.ones(n_rows * n_labels)
    stratum = 2 * (marked % n_labels)
    stratum[entry[answers.said == YES]] |= 1
    counts, order = np.bincount(stratum, minlength=2 * n_labels), np.argsort(stratum, kind="stable")
    rank = np.arange(len(order)) - np.repeat(np.cumsum(counts) - counts, counts)
    # What rare labels leave of their quotas goes to the common ones.
    most = 1 + int(np.searchsorted(np.cumsum(np.bincount(rank)), 2 * quota * n_labels))
    kept = order[rank < most]
    weights = np.maximum(counts / most, 1)[stratum[kept]]

    # Each label takes the rest from rows of its own, so that every worker of a crowd has a part.
    turn = np.arange(quota * n_labels)
    plain = np.setdiff1d(turn % n_rows * n_labels + turn // quota, marked, assume_unique=True)
    left = n_rows - counts.reshape(-1, 2).sum(axis=1)
    each = left / np.maximum(np.bincount(plain % n_labels, minlength=n_labels), 1)
    cells = np.concatenate([marked[kept], plain])
    order = np.argsort(cells)
    return cells[order], np.concatenate([weights, each[plain % n_labels]])[order]


def sample_by(interest: Array, most: int) -> tuple[Array, Array]:
    """About `most` cells of a table, with chances in proportion to it, and what each stands for."""
    interest = interest.ravel()
    if np.count_nonzero(interest) <= most:
        cells = np.flatnonzero(interest)
        return cells, np.ones(len(cells))
    chance = np.minimum(interest * np.float32(most / interest.sum(dtype=float)), 1)
    cells = np.flatnonzero(np.random.default_rng(0).random(len(chance), np.float32) < chance)
    return cells, 1 / chance[cells].astype(float)
