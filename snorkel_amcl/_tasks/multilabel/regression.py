"""What the regressions for the links and for gold share: a sample of cells, and terms on them."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import scipy.sparse as sp

from ..._estimate.correction import Likelihood, correct
from ..._estimate.directions import Columns
from ..._utils.arrays import Array, Matrix, Sparse

MOST_CELLS = 1 << 23  # In a (rows, labels) table.
_MOST_TERMS = 2_000_000  # Stored in a regression's matrix.
_STEPS = 40


def sample_by(interest: Array, terms_per_cell: float) -> tuple[Array, Array]:
    """Cells of a table, with chances in proportion to it, and how many each stands for."""
    interest, most = interest.ravel(), _MOST_TERMS / terms_per_cell
    if np.count_nonzero(interest) <= most:
        return np.flatnonzero(interest), np.ones(np.count_nonzero(interest))
    chance = np.minimum(interest * (most / interest.sum()), 1)
    cells = np.flatnonzero(np.random.default_rng(0).random(len(chance)) < chance)
    return cells, 1 / chance[cells]


def fit_terms(
    likelihood: Likelihood,
    logits: Array,
    terms: Mapping[str, Matrix],
    spreads: Mapping[str, float],
    picked: Array,
    guesses: list[Array],
) -> dict[str, Array]:
    """The coefficients of each family of terms, a (cells, coefficients) matrix, by `correct`."""
    directions = [Columns(spreads[name] * table) for name, table in terms.items()]
    columns = [guess[:, None] for guess in guesses]
    points = correct(likelihood, logits[:, None], directions, picked, columns, _STEPS)
    return {name: spreads[name] * point.ravel() for name, point in zip(terms, points, strict=True)}


def by_label(values: Array | float, label: Array, n_labels: int) -> Sparse:
    """(cells, labels): terms with a coefficient for each label."""
    entries = values * np.ones(len(label)), label, np.arange(len(label) + 1)
    return sp.csr_array(entries, (len(label), n_labels))
