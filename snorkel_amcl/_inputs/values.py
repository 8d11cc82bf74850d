"""Read single cells and names as people type them."""

from __future__ import annotations

import math
import numbers
import os.path
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

_INVISIBLE = dict.fromkeys(map(ord, "\0\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}"))
_TRUTH = {"false": 0.0, "true": 1.0}


def plain(value: Any) -> Any:
    """A NumPy scalar as the Python value that it holds."""
    if type(value) is tuple:
        return tuple(map(plain, value))
    return value.item() if isinstance(value, np.generic) else value


def trimmed(value: Any) -> str:
    """The value as text, without stray spaces."""
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    if not text.isascii() or "\0" in text:
        text = unicodedata.normalize("NFC", text).translate(_INVISIBLE)
    return " ".join(text.split())


def folded(value: Any) -> str:
    """The value as text, without stray spaces or letter case."""
    return unicodedata.normalize("NFKC", trimmed(value)).casefold()


def as_number(value: Any) -> float | None:
    """The number that a cell holds or spells, NaN if it is empty, and None for anything else."""
    if isinstance(value, str | bytes):
        text = folded(value).replace("\N{MINUS SIGN}", "-")
        try:
            return _TRUTH[text] if text in _TRUTH else float(text or "nan")
        except ValueError:
            return None
    if isinstance(value, numbers.Number | np.bool_) and not isinstance(value, complex):
        return float(value)  # type: ignore[arg-type]
    return math.nan if value is None or type(value).__name__ in ("NAType", "NaTType") else None


def rounded(number: float) -> float:
    """Without the error that arithmetic or a float32 leaves: 0.1 + 0.2 is 0.3."""
    return float(number) if number % 1 == 0 else float(f"{round(number, 12):.6g}")


def meaning(value: Any) -> float | str:
    """What two spellings of one vote have in common. NaN for an empty cell."""
    number = as_number(value)
    return folded(value) if number is None else number


def as_list(values: Any) -> list[Any]:
    """Several values, or one, as a list."""
    several = np.iterable(values) and not isinstance(values, str | bytes)
    return list(values) if several else [values]


def listed(values: Iterable[Any], most: int = 8) -> str:
    """A few of the values, for a message."""
    shown = [repr(plain(value))[:60] for value in values]
    rest = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def counted(counts: Mapping[Any, int], most: int = 20) -> str:
    """Values with how often each occurs, for a message."""
    shown = [f"{listed([value])} ({count:,})" for value, count in list(counts.items())[:most]]
    return ", ".join(shown) + (f" and {len(counts) - most:,} more" if len(counts) > most else "")


def unprefixed(names: Sequence[Hashable]) -> list[Hashable]:
    """Column names such as "p_ham" and "p_spam", without what they share."""
    prefix = re.match(r".*[_.: ]", os.path.commonprefix([str(name) for name in names]))
    return [str(name)[prefix.end() :] for name in names] if prefix else list(names)


def repeated(values: Iterable[Hashable]) -> list[Hashable]:
    return [value for value, count in Counter(values).items() if count > 1]


class NameIndex:
    """Finds a name's position: as written, else despite spaces and case where one name fits."""

    def __init__(self, names: Sequence[Hashable]) -> None:
        self._exact = {name: position for position, name in enumerate(names)}

    @cached_property
    def _loose(self) -> list[tuple[Callable[[Any], str], dict[str, int]]]:
        loose: list[Any] = []
        for form in (trimmed, folded):
            forms = [(form(name), at) for name, at in self._exact.items()]
            shared = set(repeated(text for text, _ in forms))
            loose.append((form, {text: at for text, at in forms if text not in shared}))
        return loose

    def find(self, name: Hashable) -> int | None:
        if name in self._exact:
            return self._exact[name]
        for form, positions in self._loose:
            if form(name) in positions:
                return positions[form(name)]
        return None

    def order(self, names: Sequence[Hashable], place: str, what: str) -> list[int]:
        """As `match`, but headers that only count 0, 1, ... and name nothing go by position."""
        counting = list(names) == list(range(len(self._exact)))
        if counting and not all(self.find(name) is not None for name in names):
            return list(range(len(names)))
        return self.match(names, place, what)

    def match(
        self, names: Sequence[Hashable], place: str, what: str, *, complete: bool = True
    ) -> list[int]:
        """Each name's position. None may be unknown and, if `complete`, none left out."""
        found = [self.find(name) for name in names]
        positions = [at for at in found if at is not None]
        present, twice = set(positions), set(repeated(positions))
        given, needed = list(zip(names, found, strict=True)), self._exact if complete else {}
        faults = {
            f"lacks the {what}": [name for name, at in needed.items() if at not in present],
            f"has the unknown {what}": [name for name, at in given if at is None],
            f"repeats the {what}": [name for name, at in given if at in twice],
        }
        if said := [f"{fault} {listed(which)}" for fault, which in faults.items() if which]:
            raise ValueError(
                f"{place} {' and '.join(said)}. Add, drop or rename to match these "
                f"{len(self._exact)}: {listed(self._exact)}."
            )
        return positions
