"""A bound on the predictor's Brier score.

Two linear constraints hold for the true labeling: a martingale limits the references' Brier losses,
and the predictor makes no more mistakes than its bound. The worst Brier score under both is an LP.
We evaluate its dual on a grid of multipliers, each of which gives a valid bound.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._utils.arrays import Array, brier_losses
from .references import Verdicts
from .rounds import Rounds

_TYPICAL_SPREAD = 0.47  # Of a row's Brier loss. It sets the rate, and so only the tightness.
_MISTAKE_PRICES = np.array([0, 0.1, 0.25, 0.5, 1, 2])


@dataclass(frozen=True, eq=False)
class BrierBound:
    rounds: Rounds
    n_unlabeled: int
    level: float

    @cached_property
    def _rate(self) -> float:
        n_tested = len(self.rounds.order) - self.rounds.starts[0]
        return float(np.sqrt(-2 * np.log(self.level) / n_tested) / _TYPICAL_SPREAD)

    @cached_property
    def _chances(self) -> list[Array]:
        """For each draw of each round, the chance of any one row that is left."""
        n_pooled = len(self.rounds.order) + self.n_unlabeled
        spans = zip(self.rounds.starts, self.rounds.ends, strict=True)
        return [1 / (n_pooled - np.arange(start, end)) for start, end in spans]

    @cached_property
    def _shares(self) -> Array:
        """What an unlabeled row weighs in each round."""
        return np.array([chances.sum() for chances in self._chances])

    @cached_property
    def _loss_prices(self) -> Array:
        return np.array([0, 0.5, 0.8, *(1 + self._rate * np.array([0, 0.25, 0.5, 0.8, 1.2]))])

    def _bent(self, losses: Array | float) -> Array:
        """The loss whose mean the martingale limits: a little less than `losses`."""
        return -np.expm1(-self._rate * losses) / self._rate

    def tally(self, rows: Verdicts) -> Array:
        """For each pair of prices, the sum over `rows` of the most that a row can add."""
        losses, shares = brier_losses(rows.predicted), self._shares / self._shares.sum()
        pairs = zip(shares, rows.references, strict=True)
        limited = sum(share * self._bent(brier_losses(probs)) for share, probs in pairs)
        classes = np.arange(losses.shape[1])[:, None]
        if rows.labels is not None:
            losses = np.where((classes == rows.labels).T, losses, -np.inf)
        right = (classes == rows.choices).T
        losses_if = np.where(right, losses, -np.inf), np.where(right, -np.inf, losses)
        sums = []
        for price in self._loss_prices:
            charged = price * limited
            if_right, if_wrong = ((own - charged).max(axis=1) for own in losses_if)
            sums.append(np.maximum(if_right, if_wrong - _MISTAKE_PRICES[:, None]) @ rows.weights)
        return np.array(sums)

    def mean(self, labeled: Verdicts, tally: Array, most_mistakes: int) -> float:
        """The bound, from the unlabeled rows' `tally`."""
        assert labeled.labels is not None
        seen, known = 0.0, 0.0
        for probs, start, chances in zip(
            labeled.references, self.rounds.starts, self._chances, strict=True
        ):
            left = self.rounds.order[start:]
            losses = brier_losses(probs)[left, labeled.labels[left]]
            seen += losses[: len(chances)].sum()
            known += chances @ np.cumsum(self._bent(losses)[::-1])[::-1][: len(chances)]
        n_tested = sum(map(len, self._chances))
        allowed = n_tested * self._bent((seen - np.log(self.level) / self._rate) / n_tested)
        budget = max(float(allowed) - known, 0) / self._shares.sum()
        bounds = tally + self._loss_prices[:, None] * budget + _MISTAKE_PRICES * most_mistakes
        return float(np.clip(bounds.min() / self.n_unlabeled + 1e-12, 0, 2))
