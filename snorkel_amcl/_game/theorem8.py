"""The terms of the paper's Theorem 8: the feasible set's diameter, and a Rademacher average."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from .._utils.arrays import Matrix
from .._utils.threads import one_blas_thread
from .diameter import diameter_bounds
from .intervals.feasible import FeasibleSet
from .options import Options


@dataclass(frozen=True)
class RiskTerms:
    """The terms of the paper's Theorem 8. If the true labeling is feasible, then

        risk <= the best risk in the class + loss_bound x diameter + rademacher + O(1 / sqrt(rows)).

    The diameter is the largest mean L1 distance between two feasible labelings, from 0 to 2.
    """

    diameter_lower: float
    diameter_upper: float
    rademacher: float  # At least 4 times the losses' Rademacher average, for every labeling.
    loss_bound: float

    @property
    def excess_risk(self) -> float:
        """The two terms together, with the diameter at its upper bound."""
        return self.loss_bound * self.diameter_upper + self.rademacher


def convex_terms(feasible: FeasibleSet, n_sources: int, options: Options) -> RiskTerms:
    """For weighted means of the sources, under the Brier loss.

    A mean's loss is a convex combination of n (n + 1) / 2 functions with values from 0 to 2, one
    for each pair of sources, so Massart's lemma applies.
    """
    n_pairs, n_rows = n_sources * (n_sources + 1) / 2, feasible.design.weights.sum()
    average = min(np.sqrt(2 * np.log(n_pairs) / n_rows), 1)
    return RiskTerms(*diameter_bounds(feasible, options), float(4 * average), 2.0)


@one_blas_thread
def softmax_terms(
    feasible: FeasibleSet, features: Matrix, norm_bound: float, options: Options
) -> RiskTerms:
    """For a softmax on `features` under the log loss, each class's weights within `norm_bound`.

    `features` has one row for each row of the data, with a constant column if the intercept is one
    of the bounded weights. The loss is sqrt(2)-Lipschitz in the logits, so Maurer's contraction
    inequality applies.
    """
    squares = features.multiply(features) if sp.issparse(features) else np.square(features)
    squared_norms, n_classes = np.ravel(squares.sum(axis=1)), feasible.design.cells.n_classes
    loss_bound = float(2 * norm_bound * np.sqrt(squared_norms.max()) + np.log(n_classes))
    average = 2 * n_classes * norm_bound * np.sqrt(squared_norms.sum()) / len(squared_norms)
    rademacher = float(4 * min(average, loss_bound / 2))
    return RiskTerms(*diameter_bounds(feasible, options), rademacher, loss_bound)
