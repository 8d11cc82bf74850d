"""The rows that a report is about, and a bounded sample of them with the model's opinion."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._data.design import Cells, Design
from .._data.distinct import Rows
from .._data.reader import Reader, new_workers
from .._data.sampling import sample_rows
from .._inputs.container import as_sources
from .._model.fitting import Fit
from .._predict.predictor import Predictor
from .._utils.arrays import Array, dense

_MOST_ENTRIES = 1 << 20  # Outputs on which each source's removal is tried.


def read(fit: Fit, L: Any, *, of_sources: bool = False) -> tuple[Predictor, Reader]:
    """The predictor, with any workers who are new in `L` as average ones, and the rows."""
    sources, predictor = as_sources(L), fit.predictor
    if of_sources and not sources.parts:
        raise ValueError(
            "L holds only features, but this report is about the sources. Pass their outputs too, "
            "as for the fit."
        )
    if new := new_workers(sources, predictor.layout):
        predictor = predictor.with_voters(new)
    return predictor, Reader(sources, predictor.layout)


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

    def thinned(self) -> Sample:
        """Fewer rows if they are very wide, drawn evenly by their weights."""
        design = self.design
        if design.matrix.nnz <= _MOST_ENTRIES:
            return self
        count = int(len(design) * _MOST_ENTRIES / design.matrix.nnz) + 1
        draws = np.searchsorted(np.cumsum(design.share), (np.arange(count) + 0.5) / count)
        rows, times = np.unique(draws, return_counts=True)
        return Sample(self.predictor, replace(design.take(rows), weights=times.astype(float)))
