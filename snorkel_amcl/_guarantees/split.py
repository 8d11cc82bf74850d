"""Split a labeled sample into rows to learn from and rows to test on."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass

import numpy as np

from .._utils.arrays import Array

# On real sets, labels past the first quarter tighten a bound more in the test than in the fit.
TRAINING_SHARE = 0.25
_LEAST_TO_SPLIT = 24  # Fewer labels teach next to nothing.
# With so few kinds of labeled row there are few likely samples, so their seeds do not average out.
_FEW_KINDS = 6


@dataclass(frozen=True, eq=False)
class Check:
    """Sampled rows to test on."""

    rows: Array  # Positions in the sample.
    share: float = 1.0  # Of delta, to test at.
    tie: float = 1.0  # A uniform draw that makes a test on a count exact, or else 1.


@dataclass(frozen=True, eq=False)
class Split:
    training: Array  # Positions in the sample.
    # The first is what makes a bound valid. Any second one holds all the rows, and the weaker
    # result is given, so that a lucky split claims no more than they show.
    checks: list[Check]

    @property
    def tested(self) -> Array:
        return self.checks[0].rows


def split_sample(keys: Array, share: float) -> Split:
    """Shuffle the sample, and cut off this share. A key hashes a unit and its label.

    The shuffle is seeded by the sorted keys alone. Neither the order in which the units came nor
    any unlabeled unit changes it, and there is no seed to choose.
    """
    order = np.argsort(keys, kind="stable")
    if not share or len(keys) < _LEAST_TO_SPLIT:
        return Split(order[:0], [Check(order)])
    digest = hashlib.sha256(keys[order].astype("<u8").tobytes()).digest()
    rng = np.random.default_rng(list(digest))
    training, tested = np.split(rng.permutation(order), [int(share * len(keys))])
    caution = 0.5 if len(np.unique(keys)) <= _FEW_KINDS else 1.0
    return Split(training, [Check(tested, tie=1 - rng.random()), Check(order, caution)])
