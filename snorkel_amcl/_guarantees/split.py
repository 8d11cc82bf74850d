"""Split a labeled sample into rows to learn from and rows to test on."""

from __future__ import annotations

import hashlib
from typing import NamedTuple

import numpy as np

from .._utils.arrays import Array

# On real sets, labels past the first quarter tighten a bound more in the test than in the fit.
TRAINING_SHARE = 0.25
# Fewer labels teach next to nothing, and their few possible samples would not mix the shuffle.
LEAST_TO_SPLIT = 24


class Split(NamedTuple):
    training: Array  # Positions in the sample.
    tested: Array
    tie: float  # A uniform draw that makes a test on a count exact; 1 if nothing is split off.


def split_sample(keys: Array, share: float = TRAINING_SHARE) -> Split:
    """Shuffle the sample, and cut off this share. A key hashes a unit and its label.

    The shuffle is seeded by the sorted keys alone. Neither the order in which the units came nor
    any unlabeled unit changes it, and there is no seed to choose.
    """
    order = np.argsort(keys, kind="stable")
    digest = hashlib.sha256(keys[order].astype("<u8").tobytes()).digest()
    rng = np.random.default_rng(list(digest))
    order = rng.permutation(order)
    n_training = int(share * len(keys)) if len(keys) >= LEAST_TO_SPLIT else 0
    return Split(order[:n_training], order[n_training:], 1 - rng.random() if n_training else 1.0)
