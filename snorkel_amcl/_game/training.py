"""A classifier's input: features, and the sources' outputs on the same rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from .._data.distinct import distinct_rows, row_keys
from .._data.evidence import Evidence, gather_evidence
from .._data.reader import Reader
from .._inputs.alignment import aligned
from .._inputs.classes import Classes
from .._inputs.container import Sources, as_sources
from .._inputs.labels import labels_of, read_weights
from .._inputs.tables import by_item
from .._inputs.votes import is_long
from .._tasks.features.reader import FeatureColumns, Features
from .._tasks.features.weights import Centred, stack_features
from .._utils.arrays import Array, Matrix
from .._utils.optional import is_dask, is_series

_LEAST_ROWS = 10  # Fewer rows may all be far out by chance.
_MOST_RATIO = 3.0  # Of two samples' typical distances from the centre.


@dataclass(frozen=True, eq=False)
class Training:
    """The rows that have features: the unlabeled ones, and then the labeled ones."""

    evidence: Evidence  # With every unlabeled row counted, and none sampled.
    columns: FeatureColumns
    matrix: Matrix
    weights: Array
    keys: Array  # Of the unlabeled rows' votes.
    gold: Array  # The labeled rows' classes.


def gather_training(
    classes: Classes | None,
    X: Any,
    L_train: Any,
    X_dev: Any = None,
    sample_weight: Any = None,
    **labels: Any,
) -> Training:
    """Read the arguments of `fit`. `labels` go on to `gather_evidence`."""
    features, sources = paired(X, "X", L_train, "L_train")
    matrix = read_matrix(features, features.columns, "X")
    if X_dev is not None:
        if labels.get("L_dev") is None:
            raise ValueError("X_dev is given without L_dev and Y_dev. Pass all three.")
        extra, labels["L_dev"] = paired(X_dev, "X_dev", labels["L_dev"], "L_dev")
        dev_matrix = read_matrix(extra, features.columns, "X_dev")
        _check_alike(matrix, dev_matrix)
        matrix = stack_features([matrix, dev_matrix])
    evidence = gather_evidence(classes, sources, sample_weight=sample_weight, **labels)
    reader = Reader(sources, evidence.layout, "L_train")
    weights = read_weights(sample_weight, reader)
    weights = np.ones(reader.n_rows) if weights is None else weights
    gold = labels_of(reader, labels.get("Y_train"), "Y_train")
    if X_dev is not None:
        dev = labels_of(Reader(labels["L_dev"], evidence.layout, "L_dev"), labels["Y_dev"], "Y_dev")
        gold, weights = np.append(gold, dev), np.append(weights, dev >= 0)
    free, known = (np.flatnonzero(kind & (weights > 0)) for kind in (gold < 0, gold >= 0))
    keys = row_keys(reader, free)
    evidence = replace(evidence, unlabeled=distinct_rows(reader, free, weights[free], keys=keys))
    order = np.append(free, known)
    return Training(evidence, features.columns, matrix[order], weights[order], keys, gold[known])


def _check_alike(matrix: Matrix, dev_matrix: Matrix) -> None:
    """Refuse labeled features that are plainly in other units than the rest."""
    if min(matrix.shape[0], dev_matrix.shape[0]) < _LEAST_ROWS:
        return
    centre = np.ravel(matrix.mean(axis=0))
    own, dev = (np.sqrt(Centred(rows, centre).squared_norms) for rows in (matrix, dev_matrix))
    low, high = np.quantile(own, [0.25, 0.75])
    if not low / _MOST_RATIO <= np.median(dev) <= high * _MOST_RATIO:
        raise ValueError(
            f"The rows of X_dev typically lie {np.median(dev):.3g} from the centre of X, and those "
            f"of X {np.median(own):.3g}, so they were not transformed alike. In a Pipeline, "
            "put the labeled rows into X and pass their labels as Y_train, or make it with "
            "transform_input=['X_dev'] and metadata routing."
        )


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
    """A flat `y` as a table of votes. As in scikit-learn, the classes are its own values."""
    votes = column_or_1d(y)
    cast = votes[pd.notna(votes) & (votes != -1)]
    if classes is None:
        check_classification_targets(cast)
        if len(values := np.unique(cast)) < 2:
            raise ValueError("y has one class or none. Give cardinality or classes, or more rows.")
        classes = Classes.given(None, values.tolist())
    elif cast.dtype.kind in "iu" and not set(cast) <= set(classes.labels):
        classes = Classes(classes.count)  # They are positions, as an ensemble passes them.
    return classes, y.to_frame() if is_series(y) else votes[:, None]
