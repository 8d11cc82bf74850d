"""How good each source is, and the labels, for several labels on a row."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._reports.table import Rate, summary_table
from .answers import SILENT, YES, Answers
from .label_sets import LabelSets
from .model import Fit


def summary(fit: Fit, answers: Answers, gold: Answers | None, rows: LabelSets) -> Any:
    """How each source does on the rows, of which `gold` may label some."""
    n_sources, n_labels = answers.n_sources, answers.n_labels
    # Sums of 1, of the probability, and on labeled cells of 1, of the truth and of the probability.
    by_source, by_label = np.zeros((2, 5, n_sources)), np.zeros((5, n_labels))
    named, rows_seen = np.zeros((n_sources, n_labels), bool), np.zeros((2, n_sources))
    for span, block in answers.blocks():
        probs = fit.predictor.probabilities(block)
        tables, labeled = [np.ones_like(probs), probs], np.zeros(len(block), bool)
        if gold is not None:
            table = gold[span].table()
            known = table != SILENT
            tables, labeled = [*tables, known, table == YES, known * probs], known.any(axis=1)
        for at, values in enumerate(tables):
            by_source[:, at] += block.sums(values)
            by_label[at] += values.sum(axis=0)
        yeses = block.entries.take(block.entries.said == YES)
        named[yeses.source, yeses.label] = True
        rows_seen += np.stack([np.ones(len(block)), labeled]) @ block.speaks()

    no, yes = by_source
    said, right, checked, confirmed, foreseen = yes
    # A source that never says no answers for all the rows, on the labels that it names.
    n_cells, present, _, known_present, _ = np.where(no[0] > 0, no + yes, by_label @ named.T)
    recall = right / np.maximum(present, 1e-300)
    columns = {
        "coverage": rows_seen[0] / max(len(answers), 1),
        "labels": named.sum(axis=1),
        "precision": Rate(said, right, checked, confirmed - foreseen, present / n_cells.clip(1)),
        "recall": Rate(present, right, known_present, confirmed - recall * known_present),
        "labeled": rows_seen[1].astype(np.int64),
    }
    return summary_table(fit.schema.sources, columns, rows)


def micro_f1(fit: Fit, answers: Answers, gold: Answers | None) -> float:
    """Twice the right yeses, over the predicted and the true ones. It is 1 if there are none."""
    if gold is None or not len(labeled := np.flatnonzero(gold.sizes)):
        raise ValueError("Y has no label, so there is nothing to score. Label some rows.")
    right = total = 0
    for span, probs in fit.blocks(answers[labeled], None):
        table = gold[labeled[span]].table()
        chosen = (probs > 0.5) & (table != SILENT)
        right += int((chosen & (table == YES)).sum())
        total += int(chosen.sum() + (table == YES).sum())
    return 2 * right / total if total else 1.0
