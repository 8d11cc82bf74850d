"""Split the labeled units of a call into those that a refit learns from and those that test it."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._inputs.picked import Picked
from .._utils.arrays import Array
from .._utils.checks import check_between
from .assumptions import FittedLabels, Traits, check_random
from .certificate import Certificate, loss_bound, loss_sentence
from .sample import Sample
from .units import Measure
from .wording import split_conditions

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

    def tested(self, training_share: float) -> Array:
        """The random units, less this share of them. A refit may learn from all the other units.

        The shuffle is seeded by the sorted keys alone. Neither the order in which the units came
        nor any unlabeled unit changes it, and there is no seed to choose.
        """
        tested = self.random
        order = np.flatnonzero(tested)[np.argsort(self.keys[tested], kind="stable")]
        keys = self.keys[order]
        if not self.held_out and len(keys) >= _LEAST_TO_SPLIT and _has_many_likes(keys):
            seed = list(hashlib.sha256(keys.astype("<u8").tobytes()).digest())
            shuffled = np.random.default_rng(seed).permutation(order)
            tested[shuffled[: int(training_share * len(keys))]] = False
        return tested

    @property
    def counts(self) -> dict[str, Any]:
        """The fields that a result has on its random sample."""
        return {
            "n_labels": int(self.random.sum()),
            "n_missing": int(self.missing[self.random].sum()),
        }

    def conditions(self, unit: str) -> str:
        return split_conditions(**self.counts, unit=unit, held_out=self.held_out)


def _has_many_likes(keys: Array) -> bool:
    """Whether many samples are about as likely as this, by Stirling's formula for a multinomial."""
    counts = np.unique(keys, return_counts=True)[1]
    log_samples = (np.log(2 * np.pi * counts).sum() - np.log(2 * np.pi * len(keys))) / 2
    return bool(log_samples >= np.log(_LEAST_SEEDS))


def sample_of(counts: Array, tested: Array, *, with_labeled: bool = False) -> Sample:
    """Unlabeled units that stand for `counts` rows each, followed by the labeled ones.

    A promise covers the unlabeled rows, and the others only `with_labeled`.
    """
    labeled = np.arange(len(counts) + len(tested)) >= len(counts)
    drawn = np.append(np.zeros(len(counts), bool), tested)
    return Sample(np.append(counts, np.zeros(len(tested))), drawn, labeled & with_labeled)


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
    tested, n_rows = labeled.tested(TRAINING_SHARE * learn), len(unlabeled_sizes)
    losses, model, labels = test(np.flatnonzero(~tested))
    losses, sizes = np.append(np.zeros(n_rows), losses), np.append(unlabeled_sizes, sizes)
    sample, blank = sample_of(np.ones(n_rows), tested), np.zeros(len(sizes), bool)
    bound = loss_bound(sample, measure, losses, sizes, blank, delta)
    about = f"the {n_rows:,} unlabeled {unit} of `labels`"
    return Certificate(
        error_bound=bound,
        measure=measure.text,
        unit=unit,
        delta=float(delta),
        n_rows=n_rows,
        **labeled.counts,
        sentence=loss_sentence(measure, bound, about, delta, labeled.conditions(unit)),
        labels=labels,
        model=model,
        held_out=labeled.held_out,
    )
