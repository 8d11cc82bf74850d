"""All that the game, the guarantees and the reports know of an estimate."""

from __future__ import annotations

from typing import Protocol

from .._data.design import Design
from .._tasks.features.weights import FeatureWeights
from .._utils.arrays import Array


class Estimate(Protocol):
    """A posterior of each row's class, whose logits are linear in the row. It never changes."""

    @property
    def weights(self) -> Array:
        """On the cells: what each column adds to each class's logit."""

    @property
    def feature_weights(self) -> FeatureWeights | None:
        """What the rows' features add to the logits of `weights`. None without features."""

    def logits(self, rows: Design) -> Array:
        """(rows, classes), for any rows on the same cells."""

    def learn(self, labeled: Design) -> Estimate:
        """This label-free estimate, moved by labeled rows on the same cells."""

    def with_class_counts(self, counts: Array) -> Estimate:
        """This estimate, moved by how many labels of each class a sample without votes has."""

    def with_silent_prior(self, prior: Array) -> Estimate:
        """This estimate, where a row's having no vote is no evidence against `prior`."""
