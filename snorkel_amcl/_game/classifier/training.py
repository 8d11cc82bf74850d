"""The rows that a classifier trains on."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._data.distinct import distinct_rows, row_keys
from ..._data.evidence import Evidence, gather_evidence
from ..._data.reader import Reader
from ..._inputs.classes import Classes
from ..._inputs.classifier import paired, read_matrix
from ..._inputs.labels import labels_of, read_weights
from ..._tasks.features.reader import FeatureColumns
from ..._tasks.features.weights import Centred, stack_features
from ..._utils.arrays import Array, Matrix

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
