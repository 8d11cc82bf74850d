"""Which estimate a kind of input gets."""

from __future__ import annotations

from .._data.design import Design
from .._utils.arrays import Array
from .interface import Estimate
from .votes import fit_votes


def fit_estimate(rows: Design, balance: Array | None = None) -> Estimate:
    """Fit without labels. The result depends on the rows' content, and not on their order."""
    return fit_votes(rows, balance)
