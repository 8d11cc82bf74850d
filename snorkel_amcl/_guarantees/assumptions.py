"""Tests of what a guarantee assumes: that the labeled units are random, and unseen by any fit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._inputs.picked import Picked
from .._utils.arrays import Array
from .counts import lower_tail

LEVEL = 2e-5  # Of each test: the most that it refuses a sample that is in order.
_RATIO = 20  # Unlabeled units that are compared with each labeled one,
_MOST_UNITS = 10_000  # within this limit on each kind.
_QUANTILES = np.array([0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98])
_ROUNDING = 1e-6  # Keeps equal units on the same side of a threshold.
_MOST_KEYS = 200  # So many repeated keys are enough to show an overlap.
_BATCH = 100  # Of random splits.


class Traits(NamedTuple):
    """(units, traits): numbers that need no gold label, the most telling first."""

    labeled: Array
    unlabeled: Array
    names: Sequence[str]  # Such as "the number of votes".


def units_to_compare(labeled: Array, counts: Array) -> tuple[Array, Array]:
    """A bounded number of the `labeled` positions, and of units that stand for `counts` rows."""
    rng, ends = np.random.default_rng(0), np.cumsum(counts)
    labeled = np.sort(rng.permutation(labeled)[:_MOST_UNITS])
    rows = rng.choice(int(ends[-1]), int(min(_RATIO * len(labeled), _MOST_UNITS, ends[-1])), False)
    return labeled, np.searchsorted(ends, np.sort(rows), side="right")


def check_random(traits: Traits) -> None:
    """Raise ValueError if the labeled units plainly differ from the unlabeled ones.

    Sets of units are cut at the quantiles of each trait. In a random sample, the number of labeled
    units in each set is hypergeometric. The j-th trait gets 1 / (j (j + 1)) of the level.
    """
    mixed = np.vstack([traits.labeled, traits.unlabeled])
    drawn, total = len(traits.labeled), len(mixed)
    cuts = np.quantile(mixed, _QUANTILES, axis=0, method="lower")
    sets = [mixed < cut for cut in (*(cuts - _ROUNDING), *(cuts + _ROUNDING))]
    seen, marked = (np.array([inside[:n].sum(axis=0) for inside in sets]) for n in (drawn, total))
    # A set whose count is within two of its mean cannot be unlikely enough.
    at = np.abs(seen - marked * drawn / total) > 2
    too_few = lower_tail(seen[at], drawn, marked[at], total)
    too_many = lower_tail(drawn - seen[at], drawn, total - marked[at], total)
    trait = np.nonzero(at)[1]
    n_sets = 1 + np.count_nonzero(np.diff(np.sort(marked, axis=0), axis=0), axis=0)
    adjusted = 2 * np.minimum(too_few, too_many) * n_sets[trait] * (trait + 1) * (trait + 2)
    if adjusted.min(initial=1) <= LEVEL:
        worst = trait[adjusted.argmin()]
        raise ValueError(
            f"The labeled rows are not a random sample: {traits.names[worst]} averages "
            f"{traits.labeled[:, worst].mean():.3g} on them, and "
            f"{traits.unlabeled[:, worst].mean():.3g} on the unlabeled rows. Say with picked= "
            "which were drawn at random, or call audit, which draws the rows to label."
        )


@dataclass(frozen=True, eq=False)
class FittedLabels:
    """The labeled units that a fit learned from. A saved model does not keep them."""

    keys: Array  # A hash of each unit with its gold.
    picked: Array  # As declared.

    def __len__(self) -> int:
        return len(self.keys)

    def picked_of(self, keys: Array, missing: Array) -> Array:
        """How labels that came without `picked=` were chosen, as far as the fit was told."""
        picked, at = np.zeros(len(keys), np.int8), np.flatnonzero(np.isin(keys, self.keys))
        if self._are(keys[at]) and missing.sum() >= len(keys) - len(at):
            picked[at[np.argsort(keys[at])]] = self.picked[np.argsort(self.keys)]
        elif (self.picked > Picked.RANDOM).any():
            raise ValueError(
                "The model was fitted on labels that were not picked at random, and this call's "
                "labels differ from the fit's. Say how its rows were chosen, with picked=."
            )
        return picked

    def _are(self, keys: Array) -> bool:
        return np.array_equal(np.sort(keys), np.sort(self.keys))

    def hold(self, keys: Array) -> bool:
        """Whether the fit used all of these units, and that is no coincidence."""
        return bool(np.isin(keys, self.keys).all()) and self.overlap(keys)

    def overlap(self, keys: Array) -> bool:
        """Whether more of these units are among the fit's than a fresh sample would have.

        Rows with the same votes look alike, so this is a permutation test. It stops at the first
        random split of both samples whose parts have as much in common.
        """
        if self._are(keys):
            return True
        both = np.append(keys, self.keys)
        _, kind, counts = np.unique(both, return_inverse=True, return_counts=True)
        repeated = np.flatnonzero(counts > 1)[:_MOST_KEYS]
        given = np.bincount(kind[: len(keys)], minlength=len(counts))[repeated]
        counts = counts[repeated]
        observed = np.minimum(given, counts - given).sum()
        rng, colours = np.random.default_rng(0), np.append(counts, len(kind) - counts.sum())
        for _ in range(int(1 / LEVEL) // _BATCH):
            splits = rng.multivariate_hypergeometric(colours, len(keys), _BATCH)[:, :-1]
            if (np.minimum(splits, counts - splits).sum(axis=1) >= observed).any():
                return False
        return True
