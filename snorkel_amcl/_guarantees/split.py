"""Split the labeled units of a call into those that a refit learns from and those that test it."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._inputs.picked import Picked
from .._utils.arrays import Array
from .._utils.checks import check_between
from .assumptions import FittedLabels, Traits, check_random
from .certificate import Certificate, certificate_of, loss_bound
from .sample import Sample
from .units import Measure
from .wording import Basis

# On real sets, labels past the first quarter tighten a bound more in the test than in the fit.
TRAINING_SHARE = 0.25
_LEAST_TO_SPLIT = 24  # Fewer labels teach next to nothing.
_LEAST_SEEDS = 300  # A shuffle that is seeded by one of fewer likely samples is hardly random.


def check_form(L_dev: Any, Y_dev: Any, Y: Any) -> None:
    if (L_dev is None) != (Y_dev is None) or (Y is None) == (Y_dev is None):
        arguments = {"L_dev": L_dev, "Y_dev": Y_dev, "Y": Y}
        given = " and ".join(name for name, value in arguments.items() if value is not None)
        raise ValueError(
            f"The call got {given or 'no labels'}, but it needs one labeled sample with its votes: "
            "pass (L, L_dev, Y_dev), or (L, Y=y) with no label in y on the other rows."
        )


class Split(NamedTuple):
    tested: Array  # Among the labeled units.
    tie: float = 1.0  # As for `Sample`.

    def sample(self, counts: Array, *, with_labeled: bool = False) -> Sample:
        """Unlabeled units that stand for `counts` rows each, followed by the labeled ones.

        A promise covers the unlabeled rows, and the others only `with_labeled`.
        """
        unseen = np.append(counts, np.zeros(len(self.tested)))
        drawn = np.append(np.zeros(len(counts), bool), self.tested)
        labeled = np.arange(len(unseen)) >= len(counts)
        return Sample(unseen, drawn, labeled & with_labeled, tie=self.tie)


@dataclass(frozen=True, eq=False)
class Labeled:
    """The labeled units of a call, checked."""

    keys: Array  # A hash of each unit with its gold.
    picked: Array  # `Picked` codes. Undeclared labels that passed the checks are RANDOM.
    missing: Array  # Whether a unit lacks some or all of its gold.
    held_out: bool

    @classmethod
    def of(
        cls,
        keys: Array,
        picked: Array,
        missing: Array,
        traits: Callable[[Array], Traits],
        n_unlabeled: float,
        fitted: FittedLabels | None,
        held_out: Any,
    ) -> Labeled:
        """`traits` describes the labeled units at some positions, beside some unlabeled ones."""
        if not isinstance(held_out, bool | np.bool_):
            raise ValueError(f"held_out={held_out!r}, but it must be True or False.")
        if not n_unlabeled:
            raise ValueError(
                "L has no unlabeled row, so there is nothing to bound. Pass the rows whose labels "
                "are unknown too, or call score to measure the error on labeled rows."
            )
        if fitted and not held_out and not picked.any():
            picked = fitted.picked_of(keys, missing)
        random = picked <= Picked.RANDOM
        if not random.any():
            raise ValueError(
                "No row has a label that was picked at random, but a guarantee needs some. Call "
                "audit, which draws the rows to label; two hundred is a good start."
            )
        if fitted and held_out and fitted.overlap(keys[random & ~missing]):
            raise ValueError(
                "held_out=True, but the model was fitted on some or all of these labeled rows. "
                "Leave held_out out, so that a refit is tested, or call audit for fresh rows."
            )
        check_random(traits(np.flatnonzero(random)))
        picked = np.where(random, Picked.RANDOM, picked).astype(np.int8)
        return cls(keys, picked, missing, bool(held_out))

    @property
    def random(self) -> Array:
        return self.picked == Picked.RANDOM

    def split(self, training_share: float) -> Split:
        """Test on the random units, less this share of them. A refit may learn from all the others.

        The shuffle is seeded by the sorted keys alone. Neither the order in which the units came
        nor any unlabeled unit changes it, and there is no seed to choose.
        """
        tested = self.random
        order = np.flatnonzero(tested)[np.argsort(self.keys[tested], kind="stable")]
        keys, n_training = self.keys[order], int(training_share * len(order))
        if self.held_out or not n_training or not _can_be_shuffled(keys):
            return Split(tested)
        rng = np.random.default_rng(list(hashlib.sha256(keys.astype("<u8").tobytes()).digest()))
        tested[rng.permutation(order)[:n_training]] = False
        return Split(tested, 1 - rng.random())

    def basis(self, unit: str) -> Basis:
        n_missing = int(self.missing[self.random].sum())
        return Basis(int(self.random.sum()), n_missing, unit, False, self.held_out)


def _can_be_shuffled(keys: Array) -> bool:
    """The number of samples that are about as likely as this one is from Stirling's formula."""
    counts = np.unique(keys, return_counts=True)[1]
    log_samples = (np.log(2 * np.pi * counts).sum() - np.log(2 * np.pi * len(keys))) / 2
    return len(keys) >= _LEAST_TO_SPLIT and bool(log_samples >= np.log(_LEAST_SEEDS))


def certify_loss(
    test: Callable[[Array], tuple[Array, Any, Any]],
    labeled: Labeled,
    sizes: Array,
    unlabeled_sizes: Array,
    delta: float,
    *,
    measure: Measure,
    unit: str,
    learn: bool,
) -> Certificate:
    """Bound the unlabeled units' total loss over their total size. No loss passes its unit's size.

    `test(training)` fits a model, and returns its loss on every labeled unit, the model, and its
    labels for `L`. That fit may see the gold of the labeled units at the positions `training`, and
    the votes of all the units, but nothing else that tells the labeled ones from the rest, such as
    their order. It learns from random labels only if `learn`. With held-out labels, `test` returns
    the user's model.
    """
    check_between("delta", delta, 0, 1)
    split, n_rows = labeled.split(TRAINING_SHARE * learn), len(unlabeled_sizes)
    losses, model, labels = test(np.flatnonzero(~split.tested))
    losses, sizes = np.append(np.zeros(n_rows), losses), np.append(unlabeled_sizes, sizes)
    sample, blank = split.sample(np.ones(n_rows)), np.zeros(len(sizes), bool)
    bound = loss_bound(sample, measure, losses, sizes, blank, delta)
    return replace(
        certificate_of(measure, bound, n_rows, delta, labeled.basis(unit), labels), model=model
    )
