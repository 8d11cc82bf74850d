"""Group rows by a column of names, such as their segments or their systems."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._inputs.values import meaning, plain
from .._utils.arrays import Array


def group_names(values: Any) -> tuple[Array, list[Any]]:
    """Each value's group, or -1 if it is empty, and each group's name as it was first spelled.

    Letter case and stray spaces make no new group.
    """
    ids, spellings = pd.factorize(values)
    groups, _ = pd.factorize(np.array([*map(meaning, spellings), np.nan], object), sort=True)
    numbers, first = np.unique(groups, return_index=True)
    return groups[ids], [plain(spellings[at]) for at in first[numbers >= 0]]
