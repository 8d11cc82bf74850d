"""Set the labeled rows apart from the rest."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._inputs.labels import read_labels, read_weights
from .._utils.arrays import Array
from .distinct import Rows, distinct_rows
from .reader import Reader


def split_labeled(
    reader: Reader, Y: Any, sample_weight: Any, argument: str = "Y_train"
) -> tuple[Rows, Array | None]:
    """The labeled rows, and the rows' weights with those set to 0."""
    weights = read_weights(sample_weight, reader)
    if Y is None:
        return Rows.none(reader.layout.n_columns), weights
    labels = read_labels(Y, reader.layout.classes, argument, reader)
    known = np.flatnonzero(labels >= 0)
    rows = distinct_rows(reader, known, None if weights is None else weights[known], labels[known])
    return rows, (labels < 0) * (1.0 if weights is None else weights)
