"""The classes, and how a cell names one of them."""

from __future__ import annotations

import math
import numbers
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._utils.arrays import Array
from .._utils.checks import MAX_CLASSES, check_size
from .tables import Place, factorize, not_one_class
from .values import NameIndex, as_number, folded, listed, plain, repeated, rounded

ABSTAIN = -1


def abstains(value: Any) -> bool:
    number = as_number(value)
    return folded(value) == "abstain" if number is None else number == ABSTAIN or math.isnan(number)


@dataclass(frozen=True)
class Classes:
    """How many classes there are, and their names if they have any.

    A *code* is a class's position plus one, and 0 for an abstention.
    """

    count: int
    names: tuple[Hashable, ...] | None = None
    ordinal: bool = False  # Whether they are ratings, so that a near miss is a small one.
    ordered: bool = False  # Whether they came as ordered categories, as results then do.
    inferred: bool = False  # Whether we sorted the names, so that a position means nothing.

    @classmethod
    def given(cls, cardinality: Any, names: Any) -> Classes | None:
        """Check the user's settings. None means that the data are to decide."""
        if names is not None:
            names = _checked_names(names)
            if cardinality is not None and cardinality != len(names):
                raise ValueError(
                    f"cardinality={cardinality!r}, but classes has {len(names)} names. "
                    "Leave cardinality out: it follows from classes."
                )
            cardinality = len(names)
        if cardinality is None:
            return None
        if not isinstance(cardinality, numbers.Integral) or cardinality < 2:
            raise ValueError(
                f"cardinality is {cardinality!r}, but it must be a whole number of classes, at "
                "least 2. To name the classes, pass classes=[...]."
            )
        remedy = "Lower the cardinality: group the classes, and fit a model for each group."
        check_size(int(cardinality), MAX_CLASSES, "classes", remedy)
        return cls(int(cardinality), names)

    @property
    def labels(self) -> list[Hashable]:
        """What users see: the names, or else the positions."""
        return list(self.names or range(self.count))

    @cached_property
    def index(self) -> NameIndex:
        return NameIndex(self.labels)

    @cached_property
    def _by_number(self) -> dict[float, int]:
        """Positions by the number that a cell holds: a name if names are numbers."""
        if self.inferred:
            return {}
        spelled = [as_number(label) for label in self.labels]
        named = {n: at for at, n in enumerate(spelled) if n is not None and math.isfinite(n)}
        return named or {float(position): position for position in range(self.count)}

    @cached_property
    def _by_rounded(self) -> dict[float, int]:
        return {rounded(number): at for number, at in self._by_number.items()}

    @cached_property
    def positional(self) -> bool:
        """Whether the number in a cell is a class's position."""
        return self._by_number == {position: position for position in range(self.count)}

    @cached_property
    def code_type(self) -> np.dtype[Any]:
        return np.min_scalar_type(self.count)

    def position(self, value: Any) -> int | None:
        """The class that a cell names, ABSTAIN, or None if it is neither."""
        number = as_number(value)
        if number in self._by_number and not (self.names and isinstance(value, str)):
            return self._by_number[number]
        found = self.index.find(value) if isinstance(value, Hashable) else None
        if found is None and number is not None:
            found = self._by_number.get(number, self._by_rounded.get(rounded(number)))
        return ABSTAIN if found is None and abstains(value) else found

    def encode(self, values: Any, place: Place) -> Array:
        """The codes of a NumPy array of any shape, or of a pandas array."""
        if self.positional and values.dtype.kind in "biuf":
            if not isinstance(values, np.ndarray):
                values = values.to_numpy(np.float32, na_value=np.nan)
            if (codes := self._encode_positions(values)) is not None:
                return codes
        ids, distinct = factorize(values, place)
        positions = []
        for at, value in enumerate(distinct):
            if (position := self.position(value)) is None:
                raise self.refusal(value, place(int(np.argmax(ids == at))))
            positions.append(position)
        codes = (np.array([*positions, ABSTAIN]) + 1).astype(self.code_type)
        return codes.take(ids).reshape(values.shape)

    def positions(self, values: Any, place: Place) -> Array:
        """The same as positions, with -1 for an abstention."""
        return self.encode(values, place).astype(np.int64) - 1

    def _encode_positions(self, values: Array) -> Array | None:
        """The quick way, for a plain label matrix. None if any value needs a closer look."""
        if values.dtype.kind == "f":
            filled = np.fmax(values, ABSTAIN)  # NaN abstains.
            if not (values < ABSTAIN).any() and filled.max(initial=0) < self.count:
                whole = filled.astype(np.int16)
                if (whole == filled).all():
                    return (whole + 1).astype(self.code_type)
        elif values.min(initial=0) >= ABSTAIN and values.max(initial=0) < self.count:
            codes = values.astype(self.code_type)  # It has no sign, so -1 + 1 wraps round to 0.
            codes += 1
            return codes
        return None

    @property
    def ratings(self) -> Array:
        """The classes themselves if they are numbers, and otherwise their positions."""
        values = [as_number(label) for label in self.labels]
        return np.arange(len(values)) if None in values else np.array(values)

    def named(self, positions: Array) -> Any:
        """For a frame: a categorical in which -1 is missing, if the classes have names."""
        import pandas as pd

        ordered = self.ordered or self.ordinal
        return (
            pd.Categorical.from_codes(positions, self.labels, ordered) if self.names else positions
        )

    def no_order(self, found: str) -> ValueError:
        """Refuse to take a class by its position among inferred names."""
        return ValueError(
            f"{found}, but the classes ({listed(self.labels)}) were inferred from words, so "
            "nothing says which of them comes first. Use their names, or state their order with "
            "classes=[...]."
        )

    def refusal(self, value: Any, place: str) -> ValueError:
        """Say why a cell names no class."""
        value = int(value) if isinstance(value, float) and value.is_integer() else value
        number, found = as_number(value), f"{place} has the value {listed([value])}"
        if isinstance(value, set | frozenset | list | tuple | np.ndarray):
            return not_one_class(value, place)
        whole = not any(name % 1 for name in self._by_number)
        if whole and number is not None and math.isfinite(number) and number % 1:
            return ValueError(
                f"{found}, but a class must be a whole number or a name. Pass probabilities as "
                "Sources(soft=...) or Sources(attributes=...)."
            )
        if self.inferred and number is not None:
            return self.no_order(found)
        if self.names:
            return ValueError(
                f"{found}, which is none of the classes {listed(self.names)}. Mend it, add it to "
                "classes=[...], or have it abstain with Sources(..., abstain=[...]). Read a "
                "language model's answers with Sources.from_text."
            )
        return ValueError(
            f"{found}, but cardinality={self.count} allows classes 0 to {self.count - 1}. Write "
            f"{ABSTAIN} to abstain; if this is a real class, increase cardinality or name the "
            "classes with classes=[...]."
        )


def _checked_names(names: Any) -> tuple[Hashable, ...]:
    if isinstance(names, str | set | frozenset | Mapping) or not np.iterable(names):
        raise ValueError(f"classes is {names!r}, but it must be a list of names, in order.")
    names = tuple(map(plain, names))
    for name in names:
        if not isinstance(name, str | int | float) or name != name or not folded(name):
            raise ValueError(f"classes holds {name!r}, but a name must be a word or a number.")
    if twice := repeated(names):
        raise ValueError(f"classes repeats {listed(twice)}. Name each class once.")
    return names
