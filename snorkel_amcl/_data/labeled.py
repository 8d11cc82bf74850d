"""Set the labeled rows apart from the rest."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._inputs.labels import read_labels, read_weights
from .._utils.arrays import Array
from .distinct import Rows, distinct_rows
from .layout import Layout
from .reader import Reader

_CHANCE = 0.01  # At most this often do labels of other rows seem to follow the votes.


def split_labeled(
    reader: Reader, Y: Any, sample_weight: Any, argument: str = "Y_train"
) -> tuple[Rows, Array | None]:
    """The labeled rows, and the rows' weights with those set to 0."""
    labels = None if Y is None else read_labels(Y, reader.layout.classes, argument, reader)
    return set_apart(reader, labels, read_weights(sample_weight, reader))


def set_apart(
    reader: Reader, labels: Array | None, weights: Array | None
) -> tuple[Rows, Array | None]:
    """`split_labeled` for labels and weights that are already read."""
    if not reader.sources.parts:
        raise ValueError(
            f"{reader.argument} has features but no votes, so a fit would take its sources for "
            "silent. Pass Sources(votes=..., features=...)."
        )
    if labels is None:
        return Rows.none(reader.layout.n_columns), weights
    known = np.flatnonzero(labels >= 0)
    rows = distinct_rows(reader, known, None if weights is None else weights[known], labels[known])
    return rows, (labels < 0) * (1.0 if weights is None else weights)


def follow_the_votes(labeled: Rows, layout: Layout) -> bool:
    """Whether labels agree with majority vote, or with any source, more or less than by chance.

    Chernoff's inequality bounds each tail. With no votes to go by, the answer is yes.
    """
    votes, weights = labeled.matrix @ layout.meaning, labeled.weights
    voted = (votes.sum(axis=1) > 0) * weights
    if not voted.any():
        return True
    shares = np.bincount(labeled.labels, weights, layout.classes.count) / weights.sum()
    majority, cells = votes.argmax(axis=1), labeled.matrix.tocoo()
    source, mass = layout.source[cells.col], weights[cells.row] * cells.data
    fits = layout.meaning[cells.col, labeled.labels[cells.row]]
    trials, hits, expected = (
        np.append(np.bincount(source, mass * of_a_vote), np.sum(voted * of_the_majority))
        for of_a_vote, of_the_majority in (
            (1, 1),
            (fits, majority == labeled.labels),
            ((layout.meaning @ shares)[cells.col], shares[majority]),
        )
    )
    found, expected = (np.maximum([count, trials - count], 1e-6) for count in (hits, expected))
    surprise = (found * np.log(found / expected)).sum(axis=0)
    surprise[:-1] -= np.log(layout.n_sources)
    return bool(surprise.max() > -np.log(_CHANCE))
