"""Intervals from a random labeled sample. All hold together with probability 1 - delta."""

from __future__ import annotations

import numpy as np

from ..._utils.arrays import Array


def hoeffding_radius(n_labeled: float, n_unlabeled: float, n_intervals: int, delta: float) -> float:
    """The paper's gamma for statistics from 0 to 1 (Lemmas 1 and 9)."""
    spread = (n_labeled + n_unlabeled) / (2 * n_labeled * n_unlabeled)
    return float(np.sqrt(spread * np.log(2 * n_intervals / delta)))


def binomial_bounds(
    seen: Array, drawn: Array, others: Array, binary: Array, risk: float
) -> tuple[Array, Array]:
    """Bound a sum over unlabeled rows of values from 0 to 1. Each bound fails with `risk` at most.

    The values sum to `seen` on `drawn` labeled rows, and there are `others` unlabeled ones.
    Clopper-Pearson limits bound the mean over both together; drawing without replacement only
    makes the tails thinner. Where the values are not `binary`, a tail is at most e times the
    binomial one (Bentkus, Annals of Probability 2004), and the sum is rounded outwards.
    """
    from scipy.special import betaincinv

    def lowest_mean(total: Array) -> Array:
        hits = np.floor(total + 1e-9)
        level = np.where(binary, risk, risk / np.e)
        limit = betaincinv(np.maximum(hits, 1), np.maximum(drawn - hits + 1, 1), level)
        return np.where(hits > 0, limit, 0)

    pool = drawn + others
    lower, upper = pool * lowest_mean(seen) - seen, pool * (1 - lowest_mean(drawn - seen)) - seen
    return np.clip(lower, 0, others), np.clip(upper, 0, others)


def share_bounds(balance: Array, n_rows: float, risk: float) -> tuple[Array, Array]:
    """Bound the classes' shares among rows that are drawn from a population with this `balance`."""
    from scipy.stats import binom

    count = max(round(n_rows), 1)
    lower, upper = binom.ppf(risk, count, balance) / count, binom.isf(risk, count, balance) / count
    return np.minimum(lower, balance), np.maximum(upper, balance)
