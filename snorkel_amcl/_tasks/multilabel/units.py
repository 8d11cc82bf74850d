"""The guarantees for several labels on a row: the units of an audit, and `certify`."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from ..._guarantees.assumptions import Traits, units_to_compare
from ..._guarantees.certificate import Certificate
from ..._guarantees.split import Labeled, certify_loss, check_form
from ..._guarantees.units import Findings, Measure, Units
from ..._inputs.alignment import aligned
from ..._inputs.frames import to_pandas
from ..._inputs.picked import Picked, read_picked
from ..._inputs.tables import as_floats
from ..._utils.arrays import Array, Sparse
from ..._utils.checks import check_choice
from ..._utils.optional import backend_of, is_frame
from .answers import SILENT, YES, Answers
from .gold import labeled_keys
from .label_sets import LabelSets, Part, as_gold, as_label_sets
from .model import Fit, as_lists, as_table, fit_labels
from .reader import Schema

MEASURES = {
    "f1": Measure("one minus the mean F1 of a row's labels"),
    "hamming": Measure("the share of wrong answers"),
    "subset": Measure("the share of rows with any wrong answer", binary=True),
}
_SLIGHT = 0.01  # Smaller probabilities are not stored.
_MOST_TRAITS = 30  # Labels whose yeses are compared between the labeled rows and the others.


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
        labels = _with_gold(self.chosen, table, rows)
        losses = _losses(self.chosen[rows].toarray() > 0, table, self.chosen.shape[1])
        shaped = self.shaped(labels, self.names, self.rows)
        return Findings((table == SILENT).any(axis=1), losses, table - 1, shaped, keys)


def _losses(chosen: Array, gold: Array, n_labels: int) -> dict[str, Array]:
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


def _with_gold(chosen: Sparse, gold: Array, rows: Array) -> Sparse:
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


def certify(
    model: Any,
    L: Any,
    L_dev: Any,
    Y_dev: Any,
    Y: Any,
    delta: float,
    held_out: bool,
    loss: str,
    picked: Any,
) -> Certificate:
    """The bound of `AMCLMultiLabelModel.certify`."""
    check_choice("loss", loss, MEASURES)
    check_form(L_dev, Y_dev, Y)
    fit, stated, apart = model._fitted, model.labels is not None, L_dev is not None
    given = {"L": L, "L_dev": L_dev} if apart else {"L": L}
    tables = {name: as_label_sets(table, name) for name, table in given.items()}
    name, Y, holder = ("Y_dev", Y_dev, tables["L_dev"]) if apart else ("Y", Y, tables["L"])
    schema, gold_sets = fit.schema.with_workers_of(*tables.values()), as_gold(Y, name)
    full = schema if stated else schema.with_labels_of(gold_sets)
    answers, gold = _read(schema, tables), full.read_gold(gold_sets, name, holder)
    codes = read_picked(picked, len(holder), holder.index, Y=Y)

    # A row of L_dev, or one with a word of its own in `picked`, was sampled even if it has no gold.
    declared = (codes != Picked.UNDECLARED) & (not isinstance(picked, str))
    at = np.flatnonzero((gold.sizes > 0) | apart | declared)
    rows, table = at + len(answers) - len(holder), gold[at].table()
    unlabeled = np.setdiff1d(np.arange(len(answers)), rows, assume_unique=True)

    def traits(positions: Array) -> Traits:
        own, others = units_to_compare(rows[positions], np.ones(len(unlabeled)))
        return _traits(answers[own], answers[unlabeled[others]], schema)

    keys, missing = labeled_keys(answers[rows], gold[at]), (table == SILENT).any(axis=1)
    labeled = Labeled.of(keys, codes[at], missing, traits, len(unlabeled), fit.labeled, held_out)

    def test(training: Array) -> tuple[Array, Any, Any]:
        tested, kept = model, np.arange(len(schema.labels))
        if not held_out:
            # The refit knows no label that only gold names, so the tested rows cannot add one.
            kept = kept if stated else _named_labels(schema, tables)
            own = replace(schema, labels=tuple(schema.labels[label] for label in kept))
            tested, seen = copy.copy(model), table[training][:, kept]
            tested._state = _refit(own, tables, rows[training], seen, labeled.picked[training])
        refit = tested._fitted.on(replace(schema, labels=tested._fitted.schema.labels))
        to_full = sp.eye_array(len(full.labels), dtype=np.int8, format="csr")[kept]
        chosen = refit.chosen(_read(refit.schema, tables), None) @ to_full
        losses = _losses(chosen[rows].toarray() > 0, table, len(kept))[loss]
        labels = _with_gold(chosen, table, rows)[: len(tables["L"])]
        return losses, tested, as_table(labels, full.labels, tables["L"])

    sizes = np.ones(len(rows)), np.ones(len(unlabeled))
    return certify_loss(
        test, labeled, *sizes, delta, measure=MEASURES[loss], unit="rows", learn=fit.n_labeled > 0
    )


def _read(schema: Schema, tables: dict[str, LabelSets]) -> Answers:
    return Answers.stacked([schema.read(sets, name) for name, sets in tables.items()])


def _named_labels(schema: Schema, tables: dict[str, LabelSets]) -> Array:
    """The positions of the labels that some source names."""
    found = [schema.positions(part, name) for name, sets in tables.items() for part in sets.parts]
    if not len(named := np.unique(np.concatenate(found))):
        raise ValueError("No source names any label. Check the input, or pass labels=[...].")
    return named


def _refit(
    schema: Schema, tables: dict[str, LabelSets], rows: Array, gold: Array, picked: Array
) -> Fit:
    """A fit to all the answers, and to the (rows, labels) table `gold` on some `rows`."""
    answers = _read(schema, tables)
    at = np.full(len(answers), -1)
    at[rows] = np.arange(len(rows))
    spread = Answers.of_codes(gold[:, None]).or_silent(at)
    return fit_labels(schema, answers, spread, np.append(picked, 0)[at])


def _traits(labeled: Answers, unlabeled: Answers, schema: Schema) -> Traits:
    """What picking easy, hard or crowded rows would shift, from the raw votes."""
    both, found = Answers.stacked([labeled, unlabeled]), []
    # Labels that only gold names have no vote, and so change none of these.
    yeses = np.bincount(both.entries.label, both.entries.said == YES, both.n_labels)
    common = np.argsort(-yeses, kind="stable")[: min(_MOST_TRAITS, np.count_nonzero(yeses))]
    sides = np.eye(2)[:, :, None, None] * np.ones((both.n_sources, both.n_labels))
    for _, block in both.blocks():
        no, yes = (block.total(side) for side in sides)
        counts = np.minimum(no, yes).sum(axis=1), yes.sum(axis=1), block.speaks().sum(axis=1)
        found.append(np.column_stack([*counts, yes[:, common]]))
    names = ["the number of outvoted answers", "the number of yeses", "the number of sources"]
    names += [f"the number of yeses on {schema.labels[label]!r}" for label in common]
    table = np.vstack(found)
    return Traits(table[: len(labeled)], table[len(labeled) :], names)
