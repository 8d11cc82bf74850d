"""Rows with several labels each, as the guarantees see them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from ..._guarantees.units import Findings, Measure, Units
from ..._inputs.alignment import aligned
from ..._inputs.frames import to_pandas
from ..._inputs.tables import as_floats
from ..._utils.arrays import Array, Sparse
from ..._utils.optional import backend_of, is_frame
from .answers import SILENT, YES, Answers
from .gold import labeled_keys
from .label_sets import LabelSets, Part, as_gold
from .model import Fit, as_lists, as_table
from .reader import Schema

MEASURES = {
    "f1": Measure("one minus the mean F1 of a row's labels"),
    "hamming": Measure("the share of wrong answers"),
    "subset": Measure("the share of rows with any wrong answer", binary=True),
}
_SLIGHT = 0.01  # Smaller probabilities are not stored.


@dataclass(frozen=True, eq=False)
class LabelUnits(Units):
    schema: Schema  # Its labels may go on past the columns of `chosen`.
    stated: bool  # Whether the user stated the labels, so that gold can name no other.
    chosen: Sparse  # CSC, (rows, labels), with a 1 for each label that a row was given.
    known: Array
    rows: LabelSets  # For the form of the results.
    shaped: Callable[[Sparse, Sequence[Hashable], LabelSets], Any] = as_table
    probs: Sparse | None = None  # CSC.
    doubt: Array | None = None
    answers: Answers | None = None  # The sources', if a model made the labels.
    measures = MEASURES

    @classmethod
    def predicted(
        cls, fit: Fit, stated: bool, answers: Answers, gold: Answers | None, rows: LabelSets
    ) -> Self:
        """What `predict` gives."""
        chosen, chances, doubt, known = [], [], np.empty(len(rows)), np.zeros(len(rows), bool)
        for span, probs in fit.blocks(answers, gold):
            chosen.append(sp.csr_array(probs > 0.5))
            chances.append(sp.csr_array(probs * (probs > _SLIGHT), dtype=np.float32))
            doubt[span] = np.minimum(probs, 1 - probs).sum(axis=1)
            known[span] = gold is not None and (gold[span].table() != SILENT).all(axis=1)
        labels, probs = (sp.vstack(parts, format="csc") for parts in (chosen, chances))
        return cls(fit.schema, stated, labels, known, rows, as_table, probs, doubt, answers)

    @classmethod
    def given(cls, labels: Any, probs: Any, classes: Any) -> Self:
        """The arguments of `Audit`. A label that is left open counts as not given."""
        rows = as_gold(labels, "labels")
        rows.backend = rows.backend or backend_of(labels)
        [part], parts = rows.parts, []
        if probs is not None:
            probs = to_pandas(aligned(probs, "probs", rows, "labels"))
            table = as_floats(probs, "probs")
            if table.ndim != 2 or not ((table >= 0) & (table <= 1)).all():
                raise ValueError("probs must hold a probability for each row and label.")
            parts = [Part(table[:, None], probs.columns.tolist() if is_frame(probs) else None)]
        schema = Schema.of(classes, False, [rows], parts)
        found = schema.read(rows, "labels").entries
        found = found.take(found.said == YES)
        entries, shape = (found.said > 0, (found.row, found.label)), (len(rows), len(schema.labels))
        shaped = as_table if part.is_grid or rows.sparse else as_lists
        unknown = np.zeros(len(rows), bool)
        units = cls(
            schema, classes is not None, sp.csc_array(entries, shape), unknown, rows, shaped
        )
        if probs is None:
            return units
        table = table @ np.eye(shape[1])[schema.positions(parts[0], "probs")]
        doubt = np.abs(table - units.chosen).sum(axis=1)
        return replace(units, probs=sp.csc_array(table), doubt=doubt)

    @property
    def names(self) -> Sequence[Hashable]:  # type: ignore[override]
        return self.schema.labels

    @property
    def index(self) -> Any:  # type: ignore[override]
        return self.rows.index

    @property
    def backend(self) -> str | None:  # type: ignore[override]
        return self.rows.backend

    def has(self, label: int) -> Array:
        return _column(self.chosen, label) > 0

    def chance(self, label: int) -> Array:
        return _column(self.chosen if self.probs is None else self.probs, label)

    def with_classes_of(self, gold: Any) -> Self:
        if self.stated:
            return self
        return replace(self, schema=self.schema.with_labels_of(as_gold(gold, "gold")))

    def check(self, gold: Any, rows: Array) -> Findings:
        sets = as_gold(gold, "gold")
        answers = self.schema.read_gold(sets, "gold", sets)
        keys = None if self.answers is None else labeled_keys(self.answers[rows], answers)
        table = answers.table()
        labels = with_gold(self.chosen, table, rows)
        losses = losses_of(self.chosen[rows].toarray() > 0, table, self.chosen.shape[1])
        shaped = self.shaped(labels, self.names, self.rows)
        return Findings((table == SILENT).any(axis=1), losses, table - 1, shaped, keys)


def losses_of(chosen: Array, gold: Array, n_labels: int) -> dict[str, Array]:
    """Each row's losses. A label that the gold leaves open counts as wrong.

    `gold` may have more columns than `chosen`. Hamming's loss is a share of `n_labels`, which must
    not depend on the labels that the sample happens to name.
    """
    chosen = np.pad(chosen, ((0, 0), (0, gold.shape[1] - chosen.shape[1])))
    wrong = ((gold == SILENT) | (chosen != (gold == YES))).sum(axis=1)
    return {
        "f1": wrong / np.maximum(wrong + 2 * (chosen & (gold == YES)).sum(axis=1), 1),
        "hamming": np.minimum(wrong / n_labels, 1),
        "subset": 1.0 * (wrong > 0),
    }


def with_gold(chosen: Sparse, gold: Array, rows: Array) -> Sparse:
    """The labels as CSR, with those that the (rows, labels) table `gold` knows in their place."""
    labels = sp.csr_array(chosen, dtype=np.int8, copy=True)
    labels.resize(labels.shape[0], gold.shape[1])
    change = np.where(gold == SILENT, 0, (gold == YES) - labels[rows].toarray())
    row, label = np.nonzero(change)
    return labels + sp.csr_array((change[row, label], (rows[row], label)), labels.shape)


def _column(table: Sparse, label: int) -> Array:
    if label >= table.shape[1]:
        return np.zeros(table.shape[0])
    return table[:, [label]].toarray().ravel().astype(float)
