"""The labeled rows, shuffled and cut into rounds, each to be tested on a reference of its own."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from typing import Literal

import numpy as np

from .._data.distinct import Rows, label_keys
from .._utils.arrays import Array

# What is tested: pilots that learn from the earlier rounds, the label-free pilot, or the predictor
# itself, if the labels were held out from it.
Reference = Literal["taught", "label-free", "predictor"]

# Where each round starts, as a share of the labeled rows. Those before the first only teach.
_STARTS = (0.1, 0.25, 0.4, 0.55, 0.7, 0.85)
# Later references have seen more labels and are closer to the predictor, so they weigh more.
_LATENESS = 0.7


@dataclass(frozen=True, eq=False)
class Rounds:
    """Round r tests `order[starts[r]:ends[r]]` on a reference taught by `order[:starts[r]]`."""

    reference: Reference
    order: Array  # Positions among the labeled rows.
    starts: Array
    ends: Array
    weights: Array  # Their squares sum to 1.
    ties: Array  # A uniform draw for each round, which makes a test on a count exact.

    def __len__(self) -> int:
        return len(self.starts)


def plan_rounds(labeled: Rows, n_unlabeled: int, reference: Reference) -> Rounds:
    """Unless the references are taught, one round tests all the rows.

    The generator is seeded by the rows' content: a call repeats, while different samples are
    shuffled independently.
    """
    content = (labeled.keys + label_keys(labeled.labels)).astype("<u8").tobytes()
    generator = np.random.default_rng([n_unlabeled, *hashlib.sha256(content).digest()])

    shares = np.array(_STARTS if reference == "taught" else [0])
    starts = np.unique((len(labeled) * shares).astype(int))
    ends = np.append(starts[1:], len(labeled))
    n_pooled = len(labeled) + n_unlabeled
    information = (ends - starts) / (n_pooled - ends) / (n_pooled - starts)
    weights = np.sqrt(information) * (starts + ends) ** _LATENESS
    order, ties = generator.permutation(len(labeled)), 1 - generator.random(len(starts))
    return Rounds(reference, order, starts, ends, weights / np.linalg.norm(weights), ties)
