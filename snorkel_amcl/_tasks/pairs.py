"""A model of pairs must name the same winner whichever answer is called the first."""

from __future__ import annotations

import numpy as np

from .._data.columns import N_SHARED
from .._data.layout import Layout
from .._inputs.pairs import MIRROR
from .._utils.arrays import Matrix


def with_mirror_image(weights: Matrix, layout: Layout) -> Matrix:
    """The mean of (columns, classes) weights and of those with the two answers' names swapped."""
    classes = MIRROR[: layout.classes.count]
    own = (layout.starts[:, None] + classes).ravel()
    columns = np.append(own, len(own) + np.arange(N_SHARED))
    return (weights + weights[columns][:, classes]) / 2
