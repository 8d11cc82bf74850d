"""From answers on several labels to each label's probability."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..._utils.arrays import Array, Sparse
from .answers import SILENT, YES, Answers


@dataclass(frozen=True, eq=False)
class Linear:
    """A logit for each label that is linear in the votes on it."""

    weights: Array  # (2, sources, labels): what a no and a yes add.
    intercept: Array

    def logits(self, answers: Answers) -> Array:
        """(rows, labels)."""
        logits = answers.total(self.weights)
        logits += self.intercept
        return logits

    def plus(self, other: Linear, times: float) -> Linear:
        """The sum with a multiple of another."""
        return Linear(
            self.weights + times * other.weights, self.intercept + times * other.intercept
        )

    def widened(self, n_sources: int) -> Linear:
        """The same with more sources, each of which counts as an average one."""
        added = (0, 0), (0, n_sources - self.weights.shape[1]), (0, 0)
        return Linear(np.pad(self.weights, added, mode="mean"), self.intercept)


@dataclass(frozen=True, eq=False)
class LabelPredictor:
    """With q the probabilities that `first` gives a row's labels, one label's logit is

    that of `own` + q @ links + by_count log(1 + the sum of q over the other labels).
    """

    first: Linear
    own: Linear
    links: Sparse  # CSR, (labels, labels).
    by_count: Array
    # Each label's least and greatest probability, (2, labels). Only release 0.2 fitted those.
    limits: Array | None = None

    def widened(self, n_sources: int) -> LabelPredictor:
        if n_sources == self.own.weights.shape[1]:
            return self
        return replace(self, first=self.first.widened(n_sources), own=self.own.widened(n_sources))

    def logits(self, answers: Answers, first: Array) -> Array:
        """(rows, labels), given the probabilities q."""
        logits = self.own.logits(answers)
        logits += first @ self.links
        logits += self.by_count * count_of_others(first)
        return logits

    def probabilities(self, answers: Answers, gold: Array | None = None) -> Array:
        """(rows, labels). Known labels stay as they are, and tell of the row's other labels."""
        probs = sigmoid(self.logits(answers, _keep(sigmoid(self.first.logits(answers)), gold)))
        if self.limits is not None:
            probs = self.limits[0] + (self.limits[1] - self.limits[0]) * probs
        return _keep(probs, gold)


def sigmoid(logits: Array) -> Array:
    """SciPy's `expit`, which takes several times as long on a large table."""
    with np.errstate(over="ignore"):
        odds = np.exp(-logits)
    odds += 1
    return np.reciprocal(odds, out=odds)


def count_of_others(probs: Array) -> Array:
    """(rows, labels): the log of one plus the row's expected number of other labels."""
    return np.log(1 + probs.sum(axis=1, keepdims=True) - probs)


def _keep(probs: Array, gold: Array | None) -> Array:
    return probs if gold is None else np.where(gold == SILENT, probs, gold == YES)
