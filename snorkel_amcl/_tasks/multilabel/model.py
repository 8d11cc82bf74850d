"""The predictor for several labels on a row, and its fit."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from scipy.special import expit

from ..._utils.arrays import Array, Sparse
from ..._utils.checks import check_between
from ..._utils.threads import one_blas_thread
from . import constants
from .answers import SILENT, YES, Answers
from .gold import learn
from .head import Head
from .links import fit_links
from .reader import Gold, LabelReader, Schema
from .sampling import sample_rows, survey
from .sources import fit_sources


@dataclass(frozen=True, eq=False)
class LabelPredictor:
    schema: Schema
    weights: Array  # (2, sources, labels): what a no and a yes add to the votes' logit.
    intercept: Array
    head: Head
    n_rows: int
    n_labeled: int  # Rows with any gold label.

    def on(self, schema: Schema) -> LabelPredictor:
        """The same on a schema with more sources, each of which counts as an average one."""
        n_new = len(schema.sources) - len(self.schema.sources)
        if not n_new:
            return self

        def widened(weights: Array) -> Array:
            return np.concatenate(
                [weights, weights.mean(axis=1, keepdims=True).repeat(n_new, 1)], 1
            )

        head = self.head
        head = head if head.extra is None else replace(head, extra=widened(head.extra))
        return replace(self, schema=schema, weights=widened(self.weights), head=head)

    def probabilities(self, answers: Answers, gold: Array | None = None) -> Array:
        """(rows, labels). Known labels stay as they are, and tell of the row's other labels."""
        votes = answers.total(self.weights) + self.intercept
        logits = self.head.logits(answers, votes, _keep(expit(votes), gold))
        return _keep(self.head.probabilities(logits), gold)

    def blocks(
        self, reader: LabelReader, gold: Gold | None = None
    ) -> Iterator[tuple[Array, Array]]:
        """The rows and the probabilities of each block."""
        for rows, answers in reader.blocks():
            yield rows, self.probabilities(answers, None if gold is None else gold.table(rows))

    def chosen(self, reader: LabelReader, gold: Gold | None, threshold: float = 0.5) -> Sparse:
        """(rows, labels) as CSR, with a 1 where the probability is above `threshold`."""
        check_between("threshold", threshold, 0, 1)
        parts = [sp.csr_array(probs > threshold) for _, probs in self.blocks(reader, gold)]
        return sp.vstack(parts, format="csr").astype(np.int8)


def _keep(probs: Array, gold: Array | None) -> Array:
    return probs if gold is None else np.where(gold == SILENT, probs, gold == YES)


@one_blas_thread
def fit_labels(readers: Sequence[LabelReader], golds: Sequence[Gold | None]) -> LabelPredictor:
    """Fit on the rows of all the readers, which share a schema. Their order does not matter."""
    schema = readers[0].schema
    keys, sizes = zip(*map(survey, readers), strict=True)
    every = [np.arange(len(reader)) for reader in readers]
    n_rows, few = sum(map(len, readers)), constants.MOST_CELLS // len(schema.labels)
    answers = sample_rows(readers, every, np.concatenate(keys), np.concatenate(sizes), n_rows)[0]
    model = fit_sources(answers)
    answers = answers.take(np.arange(min(len(answers), few)))
    head = fit_links(model, model.logits(answers))

    known = {at: gold for at, gold in enumerate(golds) if gold is not None}
    labeled = [(at, *gold.labeled()) for at, gold in known.items()]
    n_labeled = sum(len(rows) for _, rows, _ in labeled)
    if n_labeled:
        answers, order = sample_rows(
            [readers[at] for at, _, _ in labeled],
            [rows for _, rows, _ in labeled],
            np.concatenate([keys[at][rows] + 3 * own for at, rows, own in labeled]),
            np.concatenate([sizes[at][rows] for at, rows, _ in labeled]),
            few,
        )
        table = np.concatenate([known[at].table(rows) for at, rows, _ in labeled])[order]
        head = learn(head, model, answers, table)
    return LabelPredictor(schema, model.weights, model.intercept, head, n_rows, n_labeled)
