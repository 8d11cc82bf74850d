"""Each source's accuracy, with a range that allows for the model's being wrong."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import betainc, betaincinv

from .._data.block import Block
from .._data.columns import N_SHARED, OWN
from .._data.design import Cells, Design
from .._data.reader import Reader
from .._model.fitting import Fit
from .._model.source_tables import by_source, credit
from .._utils.arrays import Array
from .sample import Sample
from .tables import hardened

LEVEL = 0.9  # How often a range is meant to hold the true accuracy.
# The model's own estimate is worth this many labeled rows, however many unlabeled ones it saw:
# sources can err together in ways that votes do not reveal. Chosen so that the ranges hold LEVEL
# of the accuracies on the worst kinds of panel, and not only on average.
_GUESS_ROWS = 5.0
# A unipolar source has one output. How often that is right depends on the class balance, of which
# the votes say little. A source that mostly gives one output lies between the two.
_UNIPOLAR_ROWS = 1.5
_FITTED_LABEL = 0.5  # What a label counts for if it is known only through the fit that it moved.
_SURE_ENOUGH = 0.8  # The probability from which a source is called worse than chance.


def rate_with_range(
    guess: Array, surplus: Array, seen: Array, worth: Array | float = _GUESS_ROWS
) -> tuple[Array, Array, Array]:
    """An estimate of a rate, and the ends of its range.

    `guess` is the rate under the model, and is `worth` so many labeled cases. On `seen` labeled
    cases, `surplus` more were right than the model expected. Unlike a plain count of those, this
    is little misled by labels on hard cases only. The range is Clopper and Pearson's.
    """
    evidence = worth + seen
    estimate = np.clip(guess + surplus / evidence, 0, 1)
    right, wrong, tail = estimate * evidence, (1 - estimate) * evidence, (1 - LEVEL) / 2
    lower = np.where(right < 1, 0, betaincinv(right, wrong + 1, tail))
    return estimate, lower, np.where(wrong < 1, 1, betaincinv(right + 1, wrong, 1 - tail))


@dataclass(frozen=True, eq=False)
class Confusion:
    """How the sources' outputs and the classes go together. A soft source gives its top output."""

    cells: Cells
    mass: Array  # Each column's mean.
    joint: Array  # Each cell's share of the rows, under the model's probabilities.
    surplus: Array  # On the labeled rows: each cell's count, less what the model expects.
    n_labels: int
    seen: Array  # By source: the labeled rows that it speaks on, or what the fit's are worth.
    labeled: Array  # The same as a count.
    n_rows: int

    @classmethod
    def of(
        cls, fit: Fit, sample: Sample, reader: Reader, labels: Array, telling: bool
    ) -> Confusion:
        """Labels that are not `telling` of the other rows are counted, and not used."""
        design, source = sample.design, reader.layout.source
        cells, known = design.cells, np.flatnonzero(labels >= 0)

        def compare(block: Block, span: slice) -> tuple[Array, Array]:
            gold, ones = labels[known[span]], np.ones(block.n_rows)
            surprise = -sample.predictor.probabilities(block)
            surprise[np.arange(block.n_rows), gold] += 1
            rows = Design(cells, hardened(block.matrix(), source), ones, 0 * ones, gold)
            return rows.total(surprise), ones @ rows.matrix

        surplus, counts = np.zeros(len(cells)), np.zeros(len(source))
        for more, spoken in reader.map(compare, known):
            surplus, counts = surplus + more, counts + spoken
        seen = np.bincount(source, counts)[OWN].round()
        fitted = np.pad(fit.n_seen, (0, len(seen) - len(fit.n_seen)))  # New workers have none.
        # The labels here may be those of the fit, so they do not add. Only the estimate is sure
        # to have heeded the fit's: the paper's game may stay far from them.
        heeded = fitted * _FITTED_LABEL * (fit.regret or fit.estimated)
        hard = replace(design, matrix=hardened(design.matrix, source))
        sums = hard.mass, hard.measure(sample.probabilities), surplus * telling, len(known)
        labeled = np.maximum(seen, fitted).round().astype(np.int64)
        return cls(cells, *sums, np.maximum(seen, heeded) * telling, labeled, reader.n_rows)

    @cached_property
    def accuracy(self) -> tuple[Array, Array, Array]:
        """By source: the estimate, and the ends of its range."""
        guess = by_source(self.cells, self._credit * self.joint) / self._coverage
        surplus = by_source(self.cells, self._credit * self.surplus)
        return rate_with_range(guess, surplus, self.seen, self._worth)

    @cached_property
    def chance(self) -> Array:
        """The accuracy that the same outputs would have on rows drawn at random."""
        cells = self.cells
        shares = (self.joint + self.surplus / (self.n_labels + _GUESS_ROWS))[cells.balance]
        by_luck = self._credit * self.mass[cells.column] * shares[cells.label]
        return np.clip(by_source(cells, by_luck) / self._coverage, 0, 1)

    def worse_than_chance(self) -> Array:
        """Sources that are probably both below chance and wrong more often than right.

        The model may be wrong about a whole class, so only labels can tell against a source that
        mostly gives one output.
        """
        estimate, evidence = self.accuracy[0], self._worth + self.seen
        shape = estimate * evidence + 0.5, (1 - estimate) * evidence + 0.5
        probable = betainc(*shape, np.minimum(self.chance, 0.5)) > _SURE_ENOUGH
        judged = (self.seen >= _GUESS_ROWS) | (2 * self._worth > _GUESS_ROWS + _UNIPOLAR_ROWS)
        return judged & probable & (estimate < self.chance - 0.01)  # A constant one is at chance.

    def rating_errors(self, values: Array) -> tuple[Array, Array]:
        """The mean and the standard deviation of each source's rating less the true one."""
        cells, layout = self.cells, self.cells.layout
        output = cells.columns - np.append(layout.starts, [0, 0])[cells.source]
        excess = values.take(output[cells.column], mode="clip") - values[cells.label]
        mean, square = (
            by_source(cells, moment * self.joint) / self._coverage
            + by_source(cells, moment * self.surplus) / (self._worth + self.seen)
            for moment in (excess, excess**2)
        )
        rates = np.isin(layout.kinds, ["vote", "soft"]) & cells.full
        noise = np.sqrt(np.maximum(square - mean**2, 0))
        return np.where(rates, mean, np.nan), np.where(rates, noise, np.nan)

    @cached_property
    def _credit(self) -> Array:
        return credit(self.cells, self.joint)

    @cached_property
    def _coverage(self) -> Array:
        return np.maximum(np.bincount(self.cells.source, self.mass)[OWN], 1e-300)

    @cached_property
    def _worth(self) -> Array:
        """How many labeled rows the model's estimate is worth, at most those that a source has."""
        commonest = np.zeros(len(self.seen) + N_SHARED)
        np.maximum.at(commonest, self.cells.source, self.mass)
        worth = np.interp(commonest[OWN] / self._coverage, [0.5, 1], [_GUESS_ROWS, _UNIPOLAR_ROWS])
        return np.minimum(worth, np.maximum(np.round(self._coverage * self.n_rows), 1))
