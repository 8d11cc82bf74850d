"""Split a labeled sample into rows to learn from and rows to test on."""

from __future__ import annotations

import hashlib

import numpy as np

from .._utils.arrays import Array

# On real sets, labels past the first quarter tighten a bound more in the test than in the fit.
TRAINING_SHARE = 0.25
# Fewer labels teach next to nothing, and their few possible samples would not mix the shuffle.
LEAST_TO_SPLIT = 24


def split_sample(keys: Array, share: float = TRAINING_SHARE) -> tuple[Array, Array]:
    """Positions to learn from, and positions to test on. A key hashes a unit and its label.

    The shuffle is seeded by the sorted keys alone. Neither the order in which the units came nor
    any unlabeled unit changes it, and there is no seed to choose.
    """
    order = np.argsort(keys, kind="stable")
    digest = hashlib.sha256(keys[order].astype("<u8").tobytes()).digest()
    order = np.random.default_rng(list(digest)).permutation(order)
    n_training = int(share * len(keys)) if len(keys) >= LEAST_TO_SPLIT else 0
    return order[:n_training], order[n_training:]
