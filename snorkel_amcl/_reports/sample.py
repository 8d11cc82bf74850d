"""A bounded sample of the rows that a report is about, with the model's opinion of them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from .._data.design import Cells, Design
from .._data.distinct import Rows
from .._data.reader import Reader
from .._data.sampling import sample_rows
from .._predict.predictor import Predictor
from .._utils.arrays import Array, dense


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
        layout = self.predictor.layout
        return Design.of(self.rows, Cells.of(layout, self.rows, Rows.none(layout.n_columns)))

    @cached_property
    def scores(self) -> Array:
        return dense(self.rows.matrix @ self.predictor.weights)

    @cached_property
    def probabilities(self) -> Array:
        return self.predictor.linked(self.scores)
