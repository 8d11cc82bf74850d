"""The table of sources that `summary` gives, for every task. A task supplies its counts."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from scipy.special import betainc, betaincinv

from .._inputs.frames import Form, from_pandas, to_pandas
from .._utils.arrays import Array

LEVEL = 0.9  # How often a range is meant to hold the true rate.
# The model's own figure is worth this many labeled cases, however many unlabeled ones it saw:
# sources can err together in ways that votes do not reveal. `benchmarks.reports` checks it.
MODEL_WORTH = 5.0
_SURE_ENOUGH = 0.8  # The probability from which a source is called worse than chance.


@dataclass(frozen=True, eq=False)
class Rate:
    """How often each source is right, such as its accuracy or its precision, from its counts."""

    cases: Array  # How many times it could be right.
    expected: Array  # On how many of those the model expects it to be.
    labeled: Array  # How many of those cases have a gold label,
    surplus: Array  # and how many more of them are right than the model expects.
    chance: Array | None = None  # The rate of a source that knows nothing.
    worth: Array | float = MODEL_WORTH

    @cached_property
    def estimate(self) -> Array:
        """The model's figure, corrected by its mistakes on the labeled cases. NaN with no case.

        Unlike a plain count of the labeled cases, this is little misled if they are hard ones.
        """
        by_model = self.expected / np.where(self.cases > 0, self.cases, np.nan)
        return np.clip(by_model + self.surplus / (self.worth + self.labeled), 0, 1)

    @property
    def _right_and_wrong(self) -> tuple[Array, Array]:
        trials = self.worth + self.labeled
        return self.estimate * trials, (1 - self.estimate) * trials

    def ends(self) -> tuple[Array, Array]:
        """Clopper and Pearson's range."""
        (right, wrong), tail = self._right_and_wrong, (1 - LEVEL) / 2
        lower = np.where(right < 1, 0, betaincinv(right, wrong + 1, tail))
        return lower, np.where(wrong < 1, 1, betaincinv(right + 1, wrong, 1 - tail))

    def kappa_above(self, kappa: float) -> Array:
        """Whether the estimate is over this share of the way from chance to 1."""
        chance = 0 if self.chance is None else self.chance
        return self.estimate > chance + kappa * (1 - chance)

    def worse_than_chance(self) -> Array:
        """Whether it is probably both below chance and wrong more often than right."""
        if self.chance is None:
            return np.zeros(len(self.cases), bool)
        right, wrong = self._right_and_wrong
        probable = betainc(right + 0.5, wrong + 0.5, np.minimum(self.chance, 0.5)) > _SURE_ENOUGH
        return probable & (self.estimate < self.chance - 0.01)  # A constant source is at chance.


def summary_columns(
    columns: Mapping[str, Any], flags: Mapping[str, Array] | None = None
) -> dict[str, Any]:
    """The `columns` in their order, with each `Rate` and its range, and then `flag` and `keep`.

    A single rate's range is `lower` and `upper`, and those of several carry their names. A source
    is "dead" if its `coverage` is 0, and "worse than chance" by the first rate. `flags` adds masks
    or replaces those. Sources that are "dead" or "redundant" are not worth keeping.
    """
    rates = [column for column in columns.values() if isinstance(column, Rate)]
    table: dict[str, Any] = {}
    for name, column in columns.items():
        if isinstance(column, Rate):
            prefix = f"{name}_" if len(rates) > 1 else ""
            table[name] = column.estimate
            table[f"{prefix}lower"], table[f"{prefix}upper"] = column.ends()
        else:
            table[name] = column
    masks = {"dead": table["coverage"] == 0, "worse than chance": rates[0].worse_than_chance()}
    masks |= flags or {}
    table["flag"] = [", ".join(compress(masks, own)) for own in zip(*masks.values(), strict=True)]
    table["keep"] = ~(masks["dead"] | masks.get("redundant", False))
    return table


def summary_table(
    names: Sequence[Hashable],
    columns: Mapping[str, Any],
    like: Form,
    flags: Mapping[str, Array] | None = None,
) -> Any:
    """`summary_columns` as a frame with a row for each source, in the library of `like`."""
    return source_frame(names, summary_columns(columns, flags), like)


def source_frame(names: Sequence[Hashable], columns: Mapping[str, Any], like: Form) -> Any:
    """A row for each source. Polars and Arrow have no index, so there the names are a column."""
    import pandas as pd

    index = pd.Index(storable(names, like), name="source", tupleize_cols=False)
    return from_pandas(pd.DataFrame(columns, index), like.backend, keep_index=True)


def storable(names: Sequence[Hashable], like: Form) -> list[Any]:
    """Names that fit in one column: for Polars and Arrow, as text unless all are whole numbers."""
    plain = like.backend is None or all(isinstance(name, int) for name in names)
    return list(names if plain else map(str, names))


def indexed_by(result: Any, key: str) -> Any:
    """A frame of bounds as pandas'. Of classes by segment, the first segment: all the rows."""
    frame = to_pandas(result)
    if key not in frame:
        frame = frame.rename_axis([*frame.index.names[:-1], key]).reset_index()
    if key != "segment" and "segment" in frame:
        frame = frame[frame["segment"] == frame["segment"].iloc[0]]
    return frame.set_index(key)
