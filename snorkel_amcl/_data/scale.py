"""The scale on which a model reads its sources' probabilities."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum
from typing import Any

import numpy as np

from .._utils.arrays import Array, Sparse, normalise

_MARK = "rooted"  # Says which scale it is, in a saved model and in a frame of intervals.


class Scale(Enum):
    """`ROOT` reads probabilities as their square roots, scaled to sum to 1.

    A model that is linear in those can tell 0.001 from 0.05. Hard votes and even sets of classes
    are the same on both scales.
    """

    LINEAR = False
    ROOT = True

    @classmethod
    def marked_in(cls, table: Mapping[str, Any]) -> Scale:
        """The scale whose `mark` a header or a frame has."""
        return cls(bool(np.any(table.get(_MARK, False))))

    @property
    def mark(self) -> dict[str, bool]:
        return {_MARK: True} if self is Scale.ROOT else {}

    def apply(self, table: Array, n_sources: int) -> Array:
        """(rows, sources x outputs) probabilities on this scale."""
        if self is Scale.LINEAR:
            return table
        roots = np.sqrt(table).reshape(-1, table.shape[1] // n_sources)
        normalise(roots)
        return roots.reshape(table.shape)

    def undo(self, matrix: Sparse, source: Array) -> Sparse:
        """The probabilities behind CSR rows whose columns belong to `source`."""
        if self is Scale.LINEAR or (matrix.data == 1).all():
            return matrix
        matrix = matrix.sorted_indices()
        # Every row ends with the constant, so a new row always starts a new run.
        opens = np.diff(source[matrix.indices], prepend=-1) != 0
        run = np.cumsum(opens) - 1
        matrix.data = matrix.data**2 / np.bincount(run, matrix.data**2)[run]
        return matrix
