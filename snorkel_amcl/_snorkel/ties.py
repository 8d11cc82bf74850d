"""Snorkel's policies for classes that tie."""

from __future__ import annotations

import hashlib
from typing import Any

import numpy as np

from .._inputs.classes import ABSTAIN
from .._utils.arrays import Array
from .._utils.checks import check_choice

TIE = 1e-5  # Classes that are less than this below the top are tied.


def break_ties(tied: Array, positions: Array, policy: Any) -> Array | int:
    """A class for each row of the mask `tied`. `positions` are those rows' in the whole data."""
    check_choice("tie_break_policy", policy, ("abstain", "random", "true-random"))
    if policy == "abstain":
        return ABSTAIN
    counts = tied.sum(axis=1)
    if policy == "true-random":
        picks = np.random.randint(counts)
    else:
        sha1, picks = hashlib.sha1, np.zeros_like(counts)
        digests = b"".join([sha1(b"%d" % position).digest() for position in positions.tolist()])
        for word in np.frombuffer(digests, ">u4").reshape(-1, 5).T:
            picks = ((picks << 32) + word) % counts
    return np.nonzero(tied)[1][np.cumsum(counts) - counts + picks]
