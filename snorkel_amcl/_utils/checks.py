"""Checks of single settings."""

from __future__ import annotations

import numbers
from collections.abc import Collection
from typing import Any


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
