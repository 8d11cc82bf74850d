"""Compare the labeled rows with all the rows, by a number that needs no label."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._data.design import Design
from .._utils.arrays import Array, systematic_counts


class Trait:
    """A number on each row. `shift` is the labeled rows' departure, in standard errors."""

    def __init__(self, rows: Design, values: Array, labeled: Design, labeled_values: Array) -> None:
        self.values, self.labeled_values = values, labeled_values
        self.mean = rows.share @ values
        self.variance = rows.share @ (values - self.mean) ** 2
        n_labels = labeled.weights.sum()
        self.size = n_labels / max(1 - n_labels / rows.weights.sum(), 1e-3)
        self.error = np.sqrt(self.variance / self.size) + 1e-9
        self.shift = (labeled.share @ labeled_values - self.mean) / self.error


def log_doubt(probs: Array) -> Array:
    """The log of each row's chance not to be of its likeliest class."""
    return np.log(np.maximum(1 - probs.max(axis=1), 1e-9))


def log_normal(value: Any, variance: Any) -> Any:
    """The log density of a centred normal distribution, less a constant."""
    return -(value**2) / variance / 2 - np.log(variance) / 2


def systematic(weights: Array, most: int) -> Array:
    """Weights with the same sum that stand for these, and of which at most `most` are not 0."""
    if np.count_nonzero(weights) <= most:
        return weights
    step = weights.sum() / most
    return step * systematic_counts(weights.cumsum() / step)
