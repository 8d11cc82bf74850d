"""Which estimate a kind of input gets."""

from __future__ import annotations

from .._data.design import Design
from .._estimate.interface import Estimate
from .._utils.arrays import Array
from .classes.model import fit_votes
from .features.model import fit_features
from .ratings.model import fit_ordinal


def fit_estimate(rows: Design, balance: Array | None = None) -> Estimate:
    """Fit without labels. The result depends on the rows' content, and not on their order."""
    fit = fit_ordinal if rows.cells.layout.classes.ordinal else fit_votes
    votes = fit(rows.without_features(), balance)
    return votes if rows.features is None else fit_features(rows, votes, balance)
