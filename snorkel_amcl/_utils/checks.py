"""Checks of single settings, and limits on size."""

from __future__ import annotations

import numbers
from collections.abc import Collection
from typing import Any

# A request past one of these is refused before anything large is allocated.
MAX_CLASSES = 10_000
MAX_COLUMNS = 5_000_000  # Outputs of all the sources together.
MAX_LABELED = 5_000_000  # Distinct labeled rows gathered from Dask partitions.
MAX_TABLE = 100_000_000  # Numbers in any one table that the model builds for itself.
MAX_OUTPUT = 4_000_000_000  # Probabilities returned by one call.
MAX_LP_VARIABLES = 500_000  # Distinct rows x classes.
MAX_LP_ENTRIES = 20_000_000  # Coefficients in an LP's constraints.


def check_size(size: float, limit: int, what: str, remedy: str) -> None:
    """Raise ValueError if `size` of `what` is past `limit`."""
    if size > limit:
        raise ValueError(f"This needs {size:,.0f} {what}, past the limit of {limit:,}. {remedy}")


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(
            f"{name}={value!r}, but it must be one of {', '.join(map(repr, choices))}."
        )


def check_between(name: str, value: Any, low: float, high: float) -> None:
    if not (is_number(value) and low < value < high):
        raise ValueError(f"{name}={value!r}, but it must be a number above {low} and below {high}.")


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)
