"""The rows that a report is about, and a bounded sample of them with the model's opinion."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import scipy.sparse as sp

from .._data.columns import OWN
from .._data.design import Cells, Design
from .._data.distinct import Rows, distinct_rows
from .._data.evidence import Evidence, picked_on
from .._data.reader import Reader
from .._data.sampling import sample_rows
from .._estimate.undeclared import resolve_rows
from .._game.options import Options
from .._inputs.labels import labels_of
from .._inputs.picked import Picked
from .._model.fitting import Fit, fit_game
from .._predict.decisions import reader_for
from .._predict.predictor import Predictor
from .._utils.arrays import Array, Sparse, dense
from .matrices import by_row_and_source

# Limits on time and memory.
_MOST_ENTRIES = 1 << 20  # Outputs on which each source's removal is tried.
_SCORES_AT_ONCE = 1 << 20
_MOST_LABELED = 10_000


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
    rows: Rows

    @classmethod
    def of(cls, predictor: Predictor, reader: Reader) -> Sample:
        if not reader.n_rows:
            raise ValueError(f"{reader.argument} is empty, but this report needs at least one row.")
        return cls(predictor, sample_rows(reader))

    @cached_property
    def design(self) -> Design:
        """The rows on all the layout's columns."""
        cells = Cells.of(self.predictor.layout, self.rows, self._no_rows, unused_too=True)
        return Design.of(self.rows, cells)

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
        return Sample(self.predictor, distinct_rows(reader, known, None, labels[known]))

    def telling_labels(self, reader: Reader, Y: Any, picked: Any) -> Array:
        """The labels that tell of other rows: not those picked by class, or as mistakes."""
        labels, codes = labels_of(reader, Y), picked_on(reader, picked, Y)
        undeclared = (codes == Picked.UNDECLARED) & (labels >= 0)
        if undeclared.any():  # They are judged together, as in a fit.
            own = self.labeled(reader, np.where(undeclared, labels, -1))
            tables = own.design, own.probabilities, self.design, self.probabilities
            codes[undeclared] = resolve_rows(*tables, check=False)[0]
        return np.where(codes <= Picked.VOTES, labels, -1)

    def only(self, kept: Array) -> Sample:
        """The same rows, on which all the sources but the `kept` ones abstain."""
        own = self.rows.matrix[:, OWN] * kept[self.predictor.layout.source[OWN]]
        own.eliminate_zeros()
        shared = np.column_stack([own.sum(axis=1) == 0, np.ones(len(self.rows))])
        return replace(self, rows=replace(self.rows, matrix=sp.hstack([own, shared], "csr")))

    def refitted(self) -> Sample:
        """With the predictor of a default fit on these rows, if one needs no labels."""
        layout = self.predictor.layout
        if not layout.meaning.nnz:
            return self
        evidence = Evidence.of(layout, self.rows, self._no_rows, self.rows.weights.sum())
        return replace(self, predictor=fit_game(evidence, Options()).predictor)

    def thinned(self) -> Sample:
        """Fewer rows if they are very wide, drawn evenly by their weights."""
        design = self.design
        if design.matrix.nnz <= _MOST_ENTRIES:
            return self
        count = int(len(design) * _MOST_ENTRIES / design.matrix.nnz) + 1
        draws = np.searchsorted(np.cumsum(design.share), (np.arange(count) + 0.5) / count)
        rows, times = np.unique(draws, return_counts=True)
        weights = times * design.weights.sum() / count
        noise = np.maximum(weights**2 / times - weights, 0)
        return Sample(self.predictor, replace(self.rows.take(rows), weights=weights, noise=noise))

    def removals(self, taken: Sparse) -> Iterator[tuple[Array, Array, Sparse, Array]]:
        """What becomes of each row if one source's part of `taken` is subtracted from it.

        Yields batches of rows, sources, those sources' parts, and the rows' new probabilities.
        """
        predictor, design, layout = self.predictor, self.design, self.predictor.layout
        silence = dense(predictor.weights[layout.silent :])[0]
        n_votes = design.matrix[:, OWN].sum(axis=1)
        speakers = min(design.matrix.nnz / len(design), layout.n_sources)
        step = max(int(_SCORES_AT_ONCE / (speakers * layout.classes.count)), 1)
        for start in range(0, len(design), step):
            rows, sources, parts = by_row_and_source(taken[start : start + step], layout.source)
            rows = start + rows
            scores = self.scores[rows] - dense(parts @ predictor.weights[OWN])
            scores[np.isclose(n_votes[rows], parts.sum(axis=1))] += silence
            yield rows, sources, parts, predictor.linked(scores)

    @property
    def _no_rows(self) -> Rows:
        return Rows.none(self.predictor.layout.n_columns)
