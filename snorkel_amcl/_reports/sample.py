"""The rows that a report is about, and a bounded sample of them with the model's opinion."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from .._data.design import Cells, Design
from .._data.distinct import Rows, distinct_rows
from .._data.reader import Reader
from .._data.sampling import sample_rows
from .._estimate.selection import Selection
from .._model.fitting import Fit
from .._predict.decisions import reader_for
from .._predict.predictor import Predictor
from .._utils.arrays import Array, dense

_MOST_ENTRIES = 1 << 20  # Outputs on which each source's removal is tried.
_MOST_LABELED = 2000
_SKEWED = (
    0.2  # Picking by class matters once it has moved this share of the labels to other classes.
)


def read(fit: Fit, L: Any, *, of_sources: bool = False) -> tuple[Predictor, Reader]:
    """The predictor, with any workers who are new in `L` as average ones, and the rows."""
    predictor, reader = reader_for(fit.predictor, L)
    if of_sources and not reader.sources.parts:
        raise ValueError(
            "L holds only features, but this report is about the sources. Pass their outputs too, "
            "as for the fit."
        )
    return cast(Predictor, predictor), reader


@dataclass(frozen=True, eq=False)
class Sample:
    predictor: Predictor
    design: Design  # On all the layout's columns.

    @classmethod
    def of(cls, predictor: Predictor, reader: Reader) -> Sample:
        if not reader.n_rows:
            raise ValueError(f"{reader.argument} is empty, but this report needs at least one row.")
        layout, rows = predictor.layout, sample_rows(reader)
        cells = Cells.of(layout, rows, Rows.none(layout.n_columns), unused_too=True)
        return cls(predictor, Design.of(rows, cells))

    @cached_property
    def scores(self) -> Array:
        scores = dense(self.design.operand @ self.predictor.weights)
        if weights := self.predictor.feature_weights:
            scores += weights.logits(self.design.features)
        return scores

    @cached_property
    def probabilities(self) -> Array:
        return self.predictor.linked(self.scores)

    def labeled(self, reader: Reader, labels: Array) -> Sample:
        """The rows that have a label; of very many, an evenly spaced few."""
        known = np.flatnonzero(labels >= 0)
        known = known[:: len(known) // _MOST_LABELED + 1]
        rows = distinct_rows(reader, known, None, labels[known])
        return Sample(self.predictor, Design.of(rows, self.design.cells))

    def is_told_by(self, reader: Reader, labels: Array) -> bool:
        """Whether labels tell of other rows: not if picked by class, or as the model's mistakes."""
        if not 0 < np.sum(labels >= 0) < self.design.weights.sum() / 2:  # Most rows speak for all.
            return True
        labeled = self.labeled(reader, labels)
        logits, seen = (np.log(rows.probabilities + 1e-12) for rows in (self, labeled))
        picked, shares = Selection.of(self.design, logits, labeled.design, seen), self.design.share
        shown = np.bincount(labeled.design.labels, labeled.design.share, logits.shape[1])
        skew = np.abs(shown - shares @ self.probabilities).sum() / 2
        return not (picked.by_mistake or (picked.by_class and skew > _SKEWED))

    def thinned(self) -> Sample:
        """Fewer rows if they are very wide, drawn evenly by their weights."""
        design = self.design
        if design.matrix.nnz <= _MOST_ENTRIES:
            return self
        count = int(len(design) * _MOST_ENTRIES / design.matrix.nnz) + 1
        draws = np.searchsorted(np.cumsum(design.share), (np.arange(count) + 0.5) / count)
        rows, times = np.unique(draws, return_counts=True)
        return Sample(self.predictor, replace(design.take(rows), weights=times.astype(float)))
