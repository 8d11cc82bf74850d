"""Moved to `checks`."""

from .checks import (
    MAX_CLASSES,
    MAX_COLUMNS,
    MAX_LABELED,
    MAX_LP_ENTRIES,
    MAX_LP_VARIABLES,
    MAX_OUTPUT,
    MAX_TABLE,
    check_size,
)

__all__ = [
    "MAX_CLASSES",
    "MAX_COLUMNS",
    "MAX_LABELED",
    "MAX_TABLE",
    "MAX_OUTPUT",
    "MAX_LP_VARIABLES",
    "MAX_LP_ENTRIES",
    "check_size",
]
