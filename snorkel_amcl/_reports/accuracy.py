"""How the sources' outputs and the classes go together, by the model and by gold labels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._data.block import Block
from .._data.columns import N_SHARED, OWN
from .._data.design import Cells, Design
from .._data.reader import Reader
from .._model.source_tables import by_source, credit
from .._utils.arrays import Array
from .matrices import hardened
from .sample import Sample
from .table import MODEL_WORTH, Rate

# A unipolar source has one output. How often that is right depends on the class balance, of which
# the votes say little, so the model's figure is worth only this many labels.
_UNIPOLAR_WORTH = 1.5


@dataclass(frozen=True, eq=False)
class Confusion:
    """A soft source counts by its top output."""

    cells: Cells
    counts: Array  # Each column's rows.
    expected: Array  # Each cell's rows, under the model's probabilities.
    labeled: Array  # Each column's labeled rows.
    surplus: Array  # Each cell's labeled rows, less what the model expects.

    @classmethod
    def of(cls, sample: Sample, reader: Reader, labels: Array) -> Confusion:
        design, source = sample.design, reader.layout.source
        cells, known = design.cells, np.flatnonzero(labels >= 0)

        def compare(block: Block, span: slice) -> tuple[Array, Array]:
            gold, ones = labels[known[span]], np.ones(block.n_rows)
            surprise = -sample.predictor.probabilities(block)
            surprise[np.arange(block.n_rows), gold] += 1
            rows = Design(cells, hardened(block.matrix(), source), ones, 0 * ones, gold)
            return ones @ rows.matrix, rows.total(surprise)

        labeled, surplus = np.zeros(len(source)), np.zeros(len(cells))
        for spoken, more in reader.map(compare, known):
            labeled, surplus = labeled + spoken, surplus + more
        hard = replace(design, matrix=hardened(design.matrix, source))
        expected = reader.n_rows * hard.measure(sample.probabilities)
        return cls(cells, reader.n_rows * hard.mass, expected, labeled, surplus)

    @cached_property
    def accuracy(self) -> Rate:
        cells, right = self.cells, credit(self.cells, self.expected)
        n_votes, n_labeled = (
            np.bincount(cells.source, x)[OWN] for x in (self.counts, self.labeled)
        )
        shares = self.expected[cells.balance] / self.counts[-1]
        shares = shares + self.surplus[cells.balance] / (self.labeled[-1] + MODEL_WORTH)
        by_luck = by_source(cells, right * self.counts[cells.column] * shares[cells.label])
        worth = np.interp(self.commonest, [0.5, 1], [MODEL_WORTH, _UNIPOLAR_WORTH])
        return Rate(
            n_votes,
            by_source(cells, right * self.expected),
            n_labeled.round(),
            by_source(cells, right * self.surplus),
            chance=np.clip(by_luck / np.maximum(n_votes, 1e-300), 0, 1),
            worth=np.minimum(worth, np.maximum(n_votes.round(), 1)),
        )

    def rating_errors(self, values: Array) -> tuple[Array, Array]:
        """The mean and the standard deviation of each source's rating less the true one."""
        cells, layout = self.cells, self.cells.layout
        output = cells.columns - np.append(layout.starts, [0, 0])[cells.source]
        excess = values.take(output[cells.column], mode="clip") - values[cells.label]
        rate = self.accuracy
        rates = np.isin(layout.kinds, ["vote", "soft"]) & (rate.cases > 0)
        mean, square = (
            by_source(cells, moment * self.expected) / np.where(rates, rate.cases, np.nan)
            + by_source(cells, moment * self.surplus) / (rate.worth + rate.labeled)
            for moment in (excess, excess**2)
        )
        return mean, np.sqrt(np.maximum(square - mean**2, 0))

    @cached_property
    def commonest(self) -> Array:
        """The share of each source's votes that its commonest output has."""
        most = np.zeros(self.cells.layout.n_sources + N_SHARED)
        np.maximum.at(most, self.cells.source, self.counts)
        return (most / np.maximum(np.bincount(self.cells.source, self.counts), 1e-300))[OWN]
