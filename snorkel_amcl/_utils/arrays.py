"""Array types, and the few numerical helpers that every stage uses."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Sparse: TypeAlias = Any  # A SciPy sparse array.
Matrix: TypeAlias = Any  # Dense or sparse.
Selection: TypeAlias = slice | Array  # Rows, by position.

# NumPy reduces a short last axis one row at a time, which is ten times as slow as adding columns.
_FEW_CLASSES = 48


def dense(table: Matrix) -> Array:
    return table if isinstance(table, np.ndarray) else table.toarray()


def by_column(table: Array) -> Array:
    """The same (rows, classes) table, laid out so that reducing over the classes is fast."""
    return np.asfortranarray(table) if table.shape[1] < _FEW_CLASSES else table


def softmax_with_normaliser(logits: Array) -> tuple[Array, Array]:
    """Each row's softmax, and its logsumexp."""
    probs, top, total = _softmax(logits)
    return probs, top + np.log(total)


def softmax(logits: Array) -> Array:
    """Each row's softmax."""
    return _softmax(logits)[0]


def _softmax(logits: Array) -> tuple[Array, Array, Array]:
    logits = by_column(logits)
    top = logits.max(axis=1)
    probs = logits - top[:, None]
    np.exp(probs, out=probs)
    total = probs.sum(axis=1)
    probs /= total[:, None]
    return probs, top, total


def normalise(table: Array) -> Array:
    """Scale the rows in place to sum to 1, and return their former sums. Rows of zeros stay."""
    columns = [table.T] if table.shape[1] > 4 else list(table.T)
    total = np.einsum("rc->r", table) if len(columns) == 1 else sum(columns[1:], columns[0])
    divisor = np.maximum(total, 1e-300)
    for column in columns:
        column /= divisor
    return total


def entropy(probs: Array) -> Array:
    """Each row's entropy, in nats."""
    return -np.einsum("rc,rc->r", probs, np.log(np.maximum(probs, 1e-300)))


def brier_losses(probs: Array) -> Array:
    """The Brier loss of each distribution on the last axis, were each class the true one."""
    return (probs**2).sum(axis=-1, keepdims=True) - 2 * probs + 1


def systematic_counts(running: Array) -> Array:
    """How often a systematic sample draws each row, from the running total of expected draws."""
    return np.diff(np.floor(running + 0.5), prepend=0)


def scramble(values: Array) -> Array:
    """Map uint64 to uint64, one to one, so that the bits look random (SplitMix64's finaliser)."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values ^= values >> np.uint64(27)
    values *= np.uint64(0x94D049BB133111EB)
    values ^= values >> np.uint64(31)
    return values
