"""Bounds on the mean of a bounded loss, and `certify` for any model that has such a loss."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._utils.arrays import Array
from .split import TRAINING_SHARE, split_sample
from .wording import check_promise, percent_up, sentence

_SPREADS = np.array([0.5, 0.25, 0.125])  # One bet suits losses of each standard deviation.
_MOST_STAKE = 0.9


def most_loss(losses: Array, n_unlabeled: float, level: float) -> float:
    """Bound the unlabeled units' total loss, from those of a random sample. All are from 0 to 1.

    This is the betting bound of docs/proof.md. It fails with probability `level` at most.
    """
    stakes = np.minimum(np.sqrt(-2 * np.log(level) / len(losses)) / _SPREADS, _MOST_STAKE)[:, None]
    low, high = 0.0, 1.0
    for _ in range(30):
        mean = (low + high) / 2
        wealth = np.log1p(stakes * (mean - losses) / (1 - mean)).sum(axis=1)
        rejected = np.logaddexp.reduce(wealth) >= np.log(len(stakes) / level)
        low, high = (low, mean) if rejected else (mean, high)
    total = high * (len(losses) + n_unlabeled) - losses.sum()
    return float(np.clip(total, 0, n_unlabeled))


@dataclass(frozen=True, repr=False)
class LossCertificate:
    """A bound on the error of `model` on the unlabeled rows, with probability 1 - `delta`."""

    error_bound: float  # From 0 to 1.
    measure: str  # What is bounded, such as "the share of wrong tags".
    unit: str  # What was sampled, in the plural.
    delta: float
    n_rows: int  # Unlabeled units.
    n_labels: int  # Labeled units.
    n_incomplete: int  # Sampled units that lack some or all of their labels.
    held_out: bool
    model: Any = field(compare=False)  # The one that was tested.
    labels: Any = field(compare=False)  # Its predictions for the rows of `L`.

    def __repr__(self) -> str:
        claim = (
            f"{self.measure} in `labels` is at most {percent_up(self.error_bound)} on the "
            f"{self.n_rows:,} unlabeled {self.unit}"
        )
        sample = self.n_labels, self.n_incomplete, self.held_out, self.unit
        return sentence(self.delta, claim, *sample)


def certify_loss(
    test: Callable[[Array], tuple[Array, Any, Any]],
    keys: Array,
    sizes: Array,
    unlabeled_sizes: Array,
    delta: float,
    *,
    measure: str,
    unit: str = "rows",
    held_out: bool = False,
    learn: bool = True,
    n_incomplete: int = 0,
) -> LossCertificate:
    """Bound the unlabeled units' total loss over their total size. No loss passes its unit's size.

    `keys` (uint64, a hash of a unit's content and gold) and `sizes` are the sampled units'.
    `test(training)` fits a model and returns its loss on every sampled unit, the model, and its
    labels for `L`. That fit may see the gold of the sampled units at `training`, and the votes of
    all the units, but nothing else that tells the sampled ones from the rest, such as their order.
    `training` is empty unless `learn`, and if `held_out`, when the user's model may be returned.
    A missing label must count as the most loss that it could give.
    """
    check_promise(delta, held_out, len(keys), len(unlabeled_sizes))
    split = split_sample(keys, TRAINING_SHARE * (learn and not held_out))
    losses, model, labels = test(split.training)
    # A few long units would widen the range for all, so what passes a cap is counted as lost.
    pooled = np.concatenate([sizes, unlabeled_sizes])
    cap = max(np.quantile(pooled, max(1 + np.log(delta) / len(split.tested), 0.5)), 1e-12)
    capped = np.clip(losses / cap, 0, 1)
    n_unlabeled = len(unlabeled_sizes)
    total = max(most_loss(capped[c.rows], n_unlabeled, c.share * delta) for c in split.checks)
    total = cap * total + np.maximum(unlabeled_sizes - cap, 0).sum()
    bound = float(min(total / max(unlabeled_sizes.sum(), 1e-12), 1))
    counts = n_unlabeled, len(keys), n_incomplete
    return LossCertificate(
        bound, measure, unit, float(delta), *counts, bool(held_out), model, labels
    )
