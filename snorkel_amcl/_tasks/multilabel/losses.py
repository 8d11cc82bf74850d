"""`certify` for several labels on a row."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from ..._guarantees.losses import LossCertificate, certify_loss
from ..._utils.arrays import Array
from ..._utils.checks import check_choice
from .answers import SILENT, YES
from .label_sets import as_label_sets
from .model import fit_labels
from .reader import Gold, LabelReader

_MEASURES = {
    "f1": "one minus the mean F1 of a row's labels",
    "hamming": "the share of wrong answers",
    "subset": "the share of rows with any wrong answer",
}


def certify(
    model: Any, L: Any, L_dev: Any, Y_dev: Any, Y: Any, delta: float, held_out: bool, loss: str
) -> LossCertificate:
    """The bound of `AMCLMultiLabelModel.certify`."""
    check_choice("loss", loss, _MEASURES)
    apart = L_dev is not None
    if apart != (Y_dev is not None) or apart == (Y is not None):
        raise ValueError("certify needs labeled rows: pass either L_dev with Y_dev, or Y.")
    fit = model._fitted
    tables = [as_label_sets(L, "L"), *([as_label_sets(L_dev, "L_dev")] if apart else [])]
    schema = fit.schema.with_workers_of(tables[0]).with_workers_of(tables[-1])
    readers = [
        LabelReader(t, schema, name) for t, name in zip(tables, ("L", "L_dev"), strict=False)
    ]
    gold = Gold(Y_dev if apart else Y, readers[-1], "Y_dev" if apart else "Y")
    rows, keys = gold.labeled()
    n_unlabeled = len(readers[0]) - (not apart) * len(rows)
    if apart:  # Every row of L_dev was sampled, with or without its labels.
        rows, keys = np.arange(len(readers[-1])), gold.keys
    n_incomplete, hashes = 0, []
    for own, answers in readers[-1].blocks(rows):
        n_incomplete += int((gold.table(own) == SILENT).any(axis=1).sum())
        hashes.append(answers.keys())

    def test(training: Array) -> tuple[Array, Any, Any]:
        tested = model
        if not held_out:
            tested = copy.copy(model)
            tested._state = fit_labels(readers, [*[None] * apart, gold.only(rows[training])])
        predictor = tested._fitted.on(schema)
        losses = [
            _losses(predictor.probabilities(answers) > 0.5, gold.table(own), loss)
            for own, answers in readers[-1].blocks(rows)
        ]
        return np.concatenate(losses), tested, tested.predict(tables[0])

    return certify_loss(
        test,
        np.concatenate(hashes) + 3 * keys,
        np.ones(len(rows)),
        np.ones(n_unlabeled),
        delta,
        measure=_MEASURES[loss],
        held_out=held_out,
        learn=fit.n_labeled > 0,
        n_incomplete=n_incomplete,
    )


def _losses(chosen: Array, gold: Array, loss: str) -> Array:
    """Each row's loss. A label that the gold leaves open counts as wrong."""
    wrong = ((gold == SILENT) | (chosen != (gold == YES))).sum(axis=1)
    if loss == "f1":
        return wrong / np.maximum(wrong + 2 * (chosen & (gold == YES)).sum(axis=1), 1)
    return wrong / chosen.shape[1] if loss == "hamming" else 1.0 * (wrong > 0)
