"""How the labeled rows were picked, as the user states it in `picked=`."""

from __future__ import annotations

from enum import IntEnum


class Picked(IntEnum):
    """A row's code. Users write the names in lower case."""

    UNDECLARED = 0
    RANDOM = 1
    VOTES = 2  # By looking at votes or features only, as `suggest_rows` does.
    CLASS = 3  # By the true class, such as equal counts of each.
    MISTAKES = 4  # Because a model or a majority vote is wrong on the row.
