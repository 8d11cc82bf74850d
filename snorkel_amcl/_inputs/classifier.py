"""A classifier's input: features, and the sources' outputs on the same rows."""

from __future__ import annotations

import traceback
from dataclasses import replace
from typing import Any

import numpy as np

from .._tasks.features.reader import FeatureColumns, Features
from .._utils.arrays import Matrix
from .._utils.optional import is_dask
from .alignment import aligned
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


def holds_sources(y: Any) -> bool:
    """Whether scikit-learn's `y` is the sources' outputs, and not a column of labels."""
    shape = y.shape if hasattr(y, "shape") else np.shape(y)
    return isinstance(y, Sources) or np.prod(shape[1:]) > 1


def check_transformed(argument: str) -> None:
    """Refuse a fit parameter that a calling Pipeline has led past its transformers.

    A Pipeline tells its last step nothing of the others, and values cannot show whether they were
    transformed, so this looks for one among the callers.
    """
    from sklearn.pipeline import Pipeline

    for frame, _ in traceback.walk_stack(None):
        caller = frame.f_locals.get("self") if frame.f_code.co_name == "fit" else None
        if not isinstance(caller, Pipeline) or argument in (caller.transform_input or ()):
            continue
        if skipped := [
            name for name, step in caller.steps[:-1] if step not in (None, "passthrough")
        ]:
            raise ValueError(
                f"{argument} would skip the Pipeline's transformers {skipped}. Put the labeled "
                "rows into X and L_train and pass their labels as Y_train, or leave X_dev out, or "
                f"make the Pipeline with transform_input=['{argument}'] and metadata routing."
            )
