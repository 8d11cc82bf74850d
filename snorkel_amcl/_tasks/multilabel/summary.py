"""A table with a row for each source of a multi-label model."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._reports.accuracy import rate_with_range
from ..._reports.frames import source_frame, storable
from ..._utils.arrays import Array
from .answers import NO, SILENT, YES, Answers
from .model import LabelPredictor
from .reader import Gold, LabelReader


def summary(predictor: LabelPredictor, reader: LabelReader, gold: Gold | None) -> Any:
    """How each source does on the rows, of which `gold` may label some."""
    n_sources, n_labels = len(reader.schema.sources), len(reader.schema.labels)
    # Sums of 1, of the probability, and on labeled cells of 1, of the truth and of the probability.
    by_source, by_label = np.zeros((2, 5, n_sources)), np.zeros((5, n_labels))
    named, rows_seen = np.zeros((n_sources, n_labels), bool), np.zeros((2, n_sources))
    for rows, answers in reader.blocks():
        probs = predictor.probabilities(answers)
        tables, labeled = [np.ones_like(probs), probs], np.zeros(len(rows), bool)
        if gold is not None:
            table = gold.table(rows)
            known = table != SILENT
            tables, labeled = [*tables, known, table == YES, known * probs], known.any(axis=1)
        for at, values in enumerate(tables):
            by_source[:, at] += _sums(answers, values)
            by_label[at] += values.sum(axis=0)
        said_yes = answers.said == YES
        named[answers.source[said_yes], answers.label[said_yes]] = True
        rows_seen += np.stack([np.ones(len(rows)), labeled]) @ answers.speaks()

    no, yes = by_source
    # A source that never says no answers for all the rows, on the labels that it names.
    answered = np.where(no[0] > 0, no + yes, by_label @ named.T)
    precision = rate_with_range(_ratio(yes[1], yes[0]), yes[3] - yes[4], yes[2])
    guess = _ratio(yes[1], answered[1])
    recall = rate_with_range(guess, yes[3] - guess * answered[3], answered[3])
    columns: dict[str, Any] = {
        "coverage": rows_seen[0] / max(len(reader), 1),
        "labels": named.sum(axis=1),
    }
    for name, figures, n in (("precision", precision, yes[0]), ("recall", recall, answered[0])):
        for suffix, figure in zip(("", "_lower", "_upper"), figures, strict=True):
            columns[name + suffix] = np.where(n > 0, figure, np.nan)
    dead, worse = rows_seen[0] == 0, columns["precision_upper"] < _ratio(answered[1], answered[0])
    columns["labeled"] = rows_seen[1].astype(np.int64)
    columns["flag"] = np.select([dead, worse], ["dead", "worse than chance"], "").tolist()
    columns["keep"] = ~dead
    return source_frame(storable(reader.schema.sources, reader), columns, reader)


def micro_f1(predictor: LabelPredictor, reader: LabelReader, gold: Gold | None) -> float:
    """Twice the right yeses, over the predicted and the true ones. It is 1 if there are none."""
    if gold is None or not len(rows := gold.labeled()[0]):
        raise ValueError("Y has no label, so there is nothing to score. Label some rows.")
    right = total = 0
    for own, answers in reader.blocks(rows):
        table = gold.table(own)
        chosen = (predictor.probabilities(answers) > 0.5) & (table != SILENT)
        right += int((chosen & (table == YES)).sum())
        total += int(chosen.sum() + (table == YES).sum())
    return 2 * right / total if total else 1.0


def _sums(answers: Answers, values: Array) -> Array:
    """(2, sources): the sum of a (rows, labels) table over each source's nos, and its yeses."""
    own, n_sources = values[answers.row, answers.label] * 1.0, answers.n_sources
    changed = (answers.said == NO) - 1.0 * (answers.default == NO)
    no = values.sum(axis=1) @ answers.listed + np.bincount(answers.source, own * changed, n_sources)
    return np.stack([no, np.bincount(answers.source, own * (answers.said == YES), n_sources)])


def _ratio(part: Array, whole: Array) -> Array:
    return part / np.maximum(whole, 1e-300)
