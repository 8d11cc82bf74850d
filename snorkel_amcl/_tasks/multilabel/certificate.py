"""`certify` for several labels on a row."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._guarantees.assumptions import Traits, units_to_compare
from ..._guarantees.certificate import Certificate
from ..._guarantees.split import Labeled, certify_loss, check_form
from ..._inputs.picked import read_picked
from ..._utils.arrays import Array
from ..._utils.checks import check_choice
from .answers import SILENT, YES, Answers
from .gold import labeled_keys
from .label_sets import LabelSets, as_gold, as_label_sets
from .model import Fit, as_table, fit_labels
from .reader import Schema
from .units import MEASURES, losses_of, with_gold

_MOST_TRAITS = 30  # Labels whose yeses are compared between the labeled rows and the others.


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
    fit, apart = model._fitted, L_dev is not None
    tables = {"L": as_label_sets(L, "L")} | (
        {"L_dev": as_label_sets(L_dev, "L_dev")} if apart else {}
    )
    name, Y, holder = ("Y_dev", Y_dev, tables["L_dev"]) if apart else ("Y", Y, tables["L"])
    schema, gold_sets = fit.schema.with_workers_of(*tables.values()), as_gold(Y, name)
    full = schema if model.labels is not None else schema.with_labels_of(gold_sets)
    answers, gold = _read(schema, tables), full.read_gold(gold_sets, name, holder)
    codes = read_picked(picked, len(holder), holder.index, Y=Y)

    # A row of L_dev, or one with a word of its own in `picked`, was sampled even if it has no gold.
    at = np.flatnonzero(gold.sizes + apart + (codes > 0) * (not isinstance(picked, str)))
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
            kept = _named_labels(full, tables, table[training], model.labels is not None)
            tested, seen = copy.copy(model), table[training][:, kept]
            own = replace(full, labels=tuple(full.labels[label] for label in kept))
            tested._state = _refit(own, tables, rows[training], seen, labeled.picked[training])
        refit = tested._fitted.on(replace(schema, labels=tested._fitted.schema.labels))
        to_full = sp.eye_array(len(full.labels), dtype=np.int8, format="csr")[kept]
        chosen = refit.chosen(_read(refit.schema, tables), None) @ to_full
        losses = losses_of(chosen[rows].toarray() > 0, table, len(kept))[loss]
        labels = with_gold(chosen, table, rows)[: len(tables["L"])]
        return losses, tested, as_table(labels, full.labels, tables["L"])

    sizes = np.ones(len(rows)), np.ones(len(unlabeled))
    return certify_loss(
        test, labeled, *sizes, delta, measure=MEASURES[loss], unit="rows", learn=fit.n_labeled > 0
    )


def _read(schema: Schema, tables: dict[str, LabelSets]) -> Answers:
    return Answers.stacked([schema.read(sets, name) for name, sets in tables.items()])


def _named_labels(schema: Schema, tables: dict[str, LabelSets], gold: Array, stated: bool) -> Array:
    """The labels that a refit may know of. One that only the tested rows' gold names is not one."""
    named = (gold == YES).any(axis=0) | stated
    for name, sets in tables.items():
        for part in sets.parts:
            positions = schema.positions(part, name)
            named[positions[positions >= 0]] = True
    if not named.any():
        raise ValueError("No source names any label. Check the input, or pass labels=[...].")
    return np.flatnonzero(named)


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
