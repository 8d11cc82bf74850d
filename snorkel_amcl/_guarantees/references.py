"""The references that the rounds test, and what they and the predictor say about rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._data.columns import SILENT
from .._data.design import Design
from .._data.distinct import Rows, label_keys, merge
from .._estimate import Estimate
from .._predict.decisions import top_class
from .._utils.arrays import Array, by_column, softmax
from .rounds import Rounds


@dataclass(frozen=True, eq=False)
class Verdicts:
    """Rows as the bounds see them."""

    predicted: Array  # (rows, classes), by the predictor that is being certified.
    references: list[Array]  # The same by each round's reference.
    voted: Array
    weights: Array  # How many rows each stands for.
    labels: Array | None  # None if any class may be the true one.

    def take(self, at: Array, weights: Array, labels: Array | None) -> Verdicts:
        references = [probs[at] for probs in self.references]
        return Verdicts(self.predicted[at], references, self.voted[at], weights, labels)

    @cached_property
    def choices(self) -> Array:
        """The predictor's class for each row, or -1 on a tie."""
        return top_class(self.predicted)

    @cached_property
    def confidences(self) -> Array:
        return self.predicted.max(axis=1)

    @cached_property
    def guesses(self) -> Array:
        """(rounds, rows): each reference's class, or -1 on a tie."""
        return np.array([top_class(probs) for probs in self.references])

    @cached_property
    def reference_confidences(self) -> Array:
        return np.array([probs.max(axis=1) for probs in self.references])


def teach_references(
    pilot: Estimate, labeled: Rows, pooled: Design, rounds: Rounds
) -> list[Estimate]:
    """For each round, the label-free `pilot` after it has seen the labels before that round."""
    if rounds.reference == "predictor":
        return []
    keys = labeled.keys + label_keys(labeled.labels)
    pairs = Rows(keys, labeled.matrix, labeled.weights, labeled.noise, labeled.labels)
    lessons = (merge([pairs.take(rounds.order[:start])]) for start in rounds.starts)
    return [pilot.learn(Design.of(rows, pooled.cells)) if len(rows) else pilot for rows in lessons]


def verdicts_on(rows: Design, predicted: Array, references: list[Estimate]) -> Verdicts:
    """`rows` must be all labeled or all unlabeled. With no `references`, the predictor is one."""
    voted = rows.matrix @ (np.arange(rows.matrix.shape[1]) == rows.matrix.shape[1] + SILENT) == 0
    predicted = by_column(predicted)
    opinions = [by_column(softmax(reference.logits(rows))) for reference in references]
    labels = rows.labels if rows.labels[0] >= 0 else None
    return Verdicts(predicted, opinions or [predicted], voted, rows.weights, labels)
