"""From the votes' logits to probabilities, and what the regressions that fit this step share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np
import scipy.sparse as sp
from scipy.special import expit

from ..._utils.arrays import Array, Matrix, Sparse
from ..._utils.descent import descend
from ..._utils.progress import tick
from .answers import Answers

_MOST_STEPS = 60
_SETTLED = 1e-4  # The squared gradient for each parameter, in the posterior's standard deviations.


@dataclass(frozen=True, eq=False)
class Head:
    """With z the votes' logits and q their probabilities, a label's logit is

        scale z + intercept + q @ links + by_count log(1 + the sum of q over the other labels)

    plus `extra` weights on the votes. With probability `noise` that verdict is beside the point,
    and the label is there at its `base` rate. Arrays are by label.
    """

    scale: Array
    intercept: Array
    links: Sparse  # CSR, (labels, labels).
    by_count: Array
    noise: float
    base: Array
    extra: Array | None = None  # (2, sources, labels)

    def logits(self, answers: Answers, votes: Array, probs: Array) -> Array:
        logits = self.scale * votes + self.intercept + self.by_count * count_of_others(probs)
        if self.links.nnz:
            logits += probs @ self.links
        return logits if self.extra is None else logits + answers.total(self.extra)

    def probabilities(self, logits: Array) -> Array:
        return (1 - self.noise) * expit(logits) + self.noise * self.base


def count_of_others(probs: Array) -> Array:
    """(rows, labels): the log of one plus the row's expected number of other labels."""
    return np.log(np.maximum(1 + probs.sum(axis=1, keepdims=True) - probs, 1))


class Regression:
    """Named families of terms, each a (cells, coefficients) matrix, with normal priors at 0."""

    def __init__(self, terms: Mapping[str, Matrix], spreads: Mapping[str, float]) -> None:
        self._spreads = {name: spreads[name] for name in terms}
        self._ends = np.cumsum([table.shape[1] for table in terms.values()])
        scaled = [spreads[name] * sp.csr_array(table) for name, table in terms.items()]
        self.matrix = sp.hstack(scaled, format="csr")

    def mode(
        self, loss: Callable[[Array], tuple[float, Array]], variance: Array
    ) -> dict[str, Array]:
        """Each family's likeliest coefficients.

        `loss` takes them all, divided by their spreads, and `variance` is each cell's curvature.
        """
        curvature = 1 + self.matrix.power(2).T @ variance

        def objective(point: Array) -> tuple[float, Array]:
            value, gradient = loss(point)
            return value + point @ point / 2, gradient + point

        for here in islice(descend(objective, np.zeros(len(curvature)), curvature), _MOST_STEPS):
            tick("estimating")
            if np.mean(here.gradient**2 / curvature) < _SETTLED:
                break
        found = zip(self._spreads.items(), np.split(here.point, self._ends[:-1]), strict=True)
        return {name: spread * values for (name, spread), values in found}


def by_label(values: Array | float, label: Array, n_labels: int) -> Sparse:
    """(cells, labels): terms with a coefficient for each label."""
    entries = values * np.ones(len(label)), label, np.arange(len(label) + 1)
    return sp.csr_array(entries, (len(label), n_labels))


def link_terms(near: Sparse, probs: Array, mean: Array, row: Array, label: Array) -> Sparse:
    """(cells, entries of `near`): each neighbour's probability on the cell's row, less its mean."""
    links = with_values(near, np.arange(1, near.nnz + 1)).T.tocsr()[label].tocoo()
    values = probs[row[links.row], links.col] - mean[links.col]
    return sp.csr_array((values, (links.row, links.data - 1)), (len(row), near.nnz))


def with_values(table: Sparse, values: Array) -> Sparse:
    """A CSR matrix with other values in the same places."""
    return sp.csr_array((values, table.indices, table.indptr), table.shape)
