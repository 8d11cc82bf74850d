"""A classifier's input: features, and the sources' outputs on the same rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from .._tasks.features.reader import FeatureColumns, Features
from .._utils.arrays import Matrix
from .._utils.optional import is_dask, is_series
from .alignment import aligned
from .classes import Classes
from .container import Sources, as_sources
from .tables import by_item
from .votes import is_long


def paired(X: Any, x_name: str, L: Any, l_name: str) -> tuple[Features, Sources]:
    """The features on the rows of `L`. Sources with no index get that of `X`, for the labels."""
    if L is None:
        raise ValueError(f"{l_name} is None. Pass the sources' outputs on the rows of {x_name}.")
    if is_dask(X) or is_dask(L):
        raise ValueError(
            f"A classifier needs {x_name} and {l_name} in memory, but it was given a Dask "
            "collection. Compute a sample of the rows, or use AMCLLabelModel."
        )
    sources = as_sources(L, l_name)
    if sources.features is not None:
        raise ValueError(
            f"{l_name} has features of its own, but a classifier takes them as {x_name}. Pass the "
            "sources alone, or use AMCLLabelModel."
        )
    if is_long(sources.parts[0]):  # A column that names the items is no feature.
        X = by_item(X, sources.index)
    features = Features.of(aligned(X, x_name, sources, l_name), x_name)
    if features.index is not None and sources.index is None:
        sources = Sources.of_parts([replace(part, index=features.index) for part in sources.parts])
    return features, sources


def read_matrix(features: Features, columns: FeatureColumns, argument: str) -> Matrix:
    """All the rows, in the order and the form of `columns`."""
    return (
        features.matched(columns, argument).read(argument=argument).astype(np.float64, copy=False)
    )


def checked_features(X: Any) -> Any:
    """Check an array as scikit-learn does. A frame is read later, by its names and its index."""
    if is_dask(X) or isinstance(X, Features) or hasattr(X, "columns") or is_series(X):
        return X
    return check_array(X, accept_sparse="csr", input_name="X")


def is_flat(y: Any) -> bool:
    """Whether scikit-learn's `y` is a flat column, and not a table."""
    return not isinstance(y, Sources | Mapping) and not is_dask(y) and len(_shape(y)) < 2


def holds_sources(y: Any) -> bool:
    """Whether the `y` of `score` is several sources' outputs, and not a column of labels."""
    return isinstance(y, Sources) or bool(np.prod(_shape(y)[1:]) > 1)


def _shape(y: Any) -> tuple[int, ...]:
    return y.shape if hasattr(y, "shape") else np.asarray(y, object).shape


def one_source(classes: Classes | None, y: Any) -> tuple[Classes | None, Any]:
    """A flat `y` as a table of votes. By default its classes are its values, in sorted order."""
    votes = column_or_1d(y)
    if classes is None:
        cast = votes[pd.notna(votes) & (votes != -1)]
        check_classification_targets(cast)
        if len(values := np.unique(cast)) < 2:
            raise ValueError("y has one class or none. Give cardinality or classes, or more rows.")
        classes = Classes.given(None, values.tolist())
    return classes, y.to_frame() if is_series(y) else votes[:, None]
