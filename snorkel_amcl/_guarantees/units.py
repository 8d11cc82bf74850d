"""What a task tells the guarantees: its units' labels, and what gold labels show of them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from .._utils.arrays import Array

UNKNOWN = -1


class Measure(NamedTuple):
    """A loss that can be bounded."""

    text: str  # Such as "the share of wrong tags".
    binary: bool = False  # Whether a unit's loss is always 0 or 1.
    percent: bool = True  # Whether it is printed as a percentage.


@dataclass(frozen=True, eq=False)
class Findings:
    """What gold labels show of some units. A missing label counts as the most loss it could be."""

    missing: Array  # Whether each unit lacks some or all of its gold labels.
    losses: Mapping[str, Array]  # For each of the measures. A unit with no mistake has none.
    classes: Array  # (units, classes): 1 if the unit truly has the class, 0 if not, or UNKNOWN.
    labels: Any  # The labels of all the units with these in place, in the user's form.
    keys: Array | None = None  # A hash of each unit with its gold, as in `FittedLabels`.

    @property
    def wrong(self) -> Array:
        return self.missing | (next(iter(self.losses.values())) > 0)


class Units:
    """Fixed labels on rows or sentences. Arrays have an entry for each unit."""

    unit = "rows"
    exclusive = False  # Whether a unit truly has exactly one class.
    measures: Mapping[str, Measure]  # The first is the default.
    names: Sequence[Hashable]  # The classes.
    known: Array  # Whether a unit's labels are gold ones, and so count as right.
    doubt: Array | None = None  # Any number that rises with the chance of a mistake.
    index: Any = None  # As for `like_input`.
    backend: str | None = None

    def __len__(self) -> int:
        return len(self.known)

    @property
    def blank(self) -> Array:
        """The units that were given no label, and so count as wrong."""
        return np.zeros(len(self), bool)

    def has(self, label: int) -> Array:
        """The units whose labels include this class."""
        raise NotImplementedError

    def chance(self, label: int) -> Array:
        """Each unit's probability of truly having this class, as far as it is known."""
        return 1.0 * self.has(label)

    def main_class(self) -> Array:
        """The rarest class among each unit's labels, or the number of classes if it has none."""
        main = np.full(len(self), len(self.names))
        counts = [self.has(label).sum() for label in range(len(self.names))]
        for label in np.argsort(counts, kind="stable")[::-1]:
            main[self.has(label)] = label
        return main

    def sizes(self, loss: str) -> Array:
        """The most loss that each unit can have. A bound is on total loss over total size."""
        return np.ones(len(self))

    def most(self, loss: str) -> float:
        """What a bound of 1 is in the measure's own units."""
        return 1.0

    def with_classes_of(self, gold: Any) -> Self:
        """The same labels, with any classes that only `gold` names after the others."""
        return self

    def check(self, gold: Any, rows: Array) -> Findings:
        """Compare with `gold`, which has an entry for each of `rows`, in order, and no index."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Checked:
    """Findings on some `rows`, spread over all the units. Known units count as right."""

    units: Units
    rows: Array
    findings: Findings

    def _spread(self, values: Array, others: Any) -> Array:
        spread = np.full(len(self.units), others, values.dtype)
        spread[self.rows] = values
        return spread

    @property
    def missing(self) -> Array:
        return self._spread(self.findings.missing, False)

    @property
    def wrong(self) -> Array:
        """The units that are not known to be right."""
        return self._spread(self.findings.wrong, ~self.units.known)

    def losses(self, loss: str) -> Array:
        return self._spread(self.findings.losses[loss].astype(float), 0)

    def truth(self, label: int) -> Array:
        """1 if a unit truly has this class, 0 if not, or UNKNOWN."""
        others = np.where(self.units.known, self.units.has(label), UNKNOWN)
        return self._spread(self.findings.classes[:, label].astype(np.int8), others)
