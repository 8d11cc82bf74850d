"""A test of whether the labeled rows are a random sample, from their votes alone.

Sets of rows are fixed from the pooled votes. In a random sample, the number of labeled rows in each
is hypergeometric, and the level is split among the sets.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from .._data.columns import OWN, SILENT
from .._data.design import Design
from .._data.layout import Layout
from .._estimate import Estimate
from .._utils.arrays import Array, Sparse, by_column, softmax
from ..errors import warn
from .hypergeometric import far_lower_tail
from .pool import Pool

LEVEL = 1e-4
_QUANTILES = np.array([0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98])
_ROUNDING = (
    1e-6  # Equal rows must fall on the same side of a threshold, whatever block they are in.
)
_TRAITS = ("the smallest margins", "the fewest votes", "the rarest patterns of votes")


@dataclass(frozen=True, eq=False)
class RandomnessTest:
    pool: Pool
    pooled: Design  # The pool's sample.
    pilot: Estimate  # Label-free.
    thresholds: list[Array]  # For each trait.
    balance: Array  # The pilot's mean probabilities.

    @classmethod
    def of(cls, pool: Pool, pooled: Design, pilot: Estimate) -> RandomnessTest:
        probs = softmax(pilot.logits(pooled))
        traits = _traits(probs, _voters(pooled), pool.frequency(pool.sample.keys))
        thresholds = [_thresholds(trait, pooled.share) for trait in traits]
        return cls(pool, pooled, pilot, thresholds, pooled.share @ probs)

    def tally(self, rows: Design, keys: Array) -> Array:
        """How many of `rows` lie in each set: silent, by class, trait, source and output."""
        probs, voters = by_column(softmax(self.pilot.logits(rows))), _voters(rows)
        traits = _traits(probs, voters, self.pool.frequency(keys))
        pairs = zip(traits, self.thresholds, strict=True)
        by_trait = [(trait < thresholds[:, None]) @ rows.weights for trait, thresholds in pairs]
        by_class = rows.weights @ (probs > self.balance + _ROUNDING)
        by_output = rows.weights @ (rows.matrix > 0.5 + _ROUNDING)
        by_source = (rows.weights @ voters)[OWN]
        return np.concatenate([by_output[[SILENT]], by_class, *by_trait, by_source, by_output[OWN]])

    def check(self, labeled: Array, unlabeled: Array) -> None:
        """Raise ValueError if these tallies are too far apart."""
        drawn, n_unlabeled = len(self.pool.labeled), self.pool.n_unlabeled
        marked, total = labeled + unlabeled, drawn + n_unlabeled
        too_few = far_lower_tail(labeled, drawn, marked, total)
        too_many = far_lower_tail(drawn - labeled, drawn, total - marked, total)
        # The families are silence, the classes, the traits, and the sources with their outputs.
        ends = np.cumsum([1, len(self.balance), sum(map(len, self.thresholds))])
        family = np.searchsorted(ends, np.arange(len(marked)), side="right")
        tested = (marked > 0) & (marked < total)
        tested[2] &= len(self.balance) > 2  # The second of two classes would repeat the first.
        sizes = np.bincount(family, tested)
        n_tests = 2 * np.count_nonzero(sizes) * sizes[family]
        adjusted = np.where(tested, n_tests * np.minimum(too_few, too_many), 1)
        if adjusted[worst := int(adjusted.argmin())] <= LEVEL:
            raise ValueError(
                f"The labeled rows are not a random sample: {labeled[worst] / drawn:.1%} of them "
                f"{self._describe(worst, self.pool.reader.layout)}, against "
                f"{unlabeled[worst] / n_unlabeled:.1%} of L's unlabeled rows (p < {LEVEL:g}). Rows "
                "that were picked, as by suggest_rows, can be used in fit; to certify, label rows "
                "drawn uniformly at random from the same data as L."
            )
        self._warn_of_one_class()

    def _warn_of_one_class(self) -> None:
        """The votes may not show it, and the data may truly be so, so this is no refusal."""
        labels = self.pool.labeled.labels
        if (labels == labels[0]).all() and self.balance[labels[0]] < LEVEL ** (1 / len(labels)):
            name = self.pool.reader.layout.classes.labels[labels[0]]
            warn(
                UserWarning(
                    f"All {len(labels):,} labels are {name!r}, though the votes suggest that class "
                    f"for only {self.balance[labels[0]]:.0%} of the rows. If the labeled rows were "
                    "picked by their class the certificate is void: label rows drawn at random."
                )
            )

    def _describe(self, at: int, layout: Layout) -> str:
        cells = self.pooled.cells
        sets = ["have no vote", *(f"lean to the class {name!r}" for name in layout.classes.labels)]
        sets += [
            f"are among the rows with {trait}"
            for trait, thresholds in zip(_TRAITS, self.thresholds, strict=True)
            for _ in thresholds
        ]
        sets += [f"have a vote from the source {name!r}" for name in layout.names]
        if at < len(sets):
            return sets[at]
        column, source = cells.columns[at - len(sets)], cells.source[at - len(sets)]
        output = layout.outputs(source)[column - layout.starts[source]]
        return f"have the output {output!r} from the source {layout.names[source]!r}"


def _voters(rows: Design) -> Sparse:
    """CSR, (rows, sources): 1 where the source has a vote. The last two columns are empty."""
    source = rows.cells.source
    entries = 1.0 * (source < source[SILENT]), source, np.arange(len(source) + 1)
    voters = rows.matrix @ sp.csr_array(entries)
    voters.eliminate_zeros()
    voters.data[:] = 1
    return voters


def _traits(probs: Array, voters: Sparse, frequency: Array) -> list[Array]:
    """For each of `_TRAITS`, a number that is low on the rows that it names."""
    second, first = np.log(np.partition(probs, -2, axis=1)[:, -2:] + 1e-300).T
    return [first - second, np.diff(voters.indptr), np.maximum(frequency, 1)]


def _thresholds(trait: Array, share: Array) -> Array:
    """Cuts on both sides of each quantile, just clear of the value there."""
    order = np.argsort(trait)
    values = trait[order[np.searchsorted(np.cumsum(share[order]), _QUANTILES + _ROUNDING)]]
    cuts = np.sort(np.concatenate([values - _ROUNDING, values + _ROUNDING]))
    below = (trait < cuts[:, None]) @ share
    # Of two cuts with next to no rows between them, one is enough.
    return cuts[(np.diff(below, prepend=0) > 0.005) & (below < 0.999)]
