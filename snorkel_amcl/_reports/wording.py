"""Names and counts, as the reports print and check them."""

from __future__ import annotations

import numbers
from collections.abc import Hashable
from typing import Any

_JOINERS = "\u200c\u200d"  # They print nothing, but Persian, Hindi and emoji need them.


def shortened(name: Hashable, width: int = 30) -> str:
    """A name on one line. A long one loses its middle, since names often differ only at the end."""
    text = "".join(c if c.isprintable() or c in _JOINERS else " " for c in str(name))
    if len(text) <= width:
        return text
    head = (width - 3) // 2
    return f"{text[:head]}...{text[head + 3 - width :]}"


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if round(count) == 1 else 's'}"


def check_count(name: str, value: Any, least: int = 0) -> None:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool) or value < least:
        raise ValueError(f"{name}={value!r}, but it must be a whole number, {least} or more.")
