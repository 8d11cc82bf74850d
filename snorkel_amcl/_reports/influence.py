"""What would change without each source, judged without fitting again."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from .._data.layout import Layout
from .._predict.decisions import best_classes, top_class
from .._utils.arrays import Array, Sparse, dense
from .copies import Copies
from .refits import GUESS_ROWS, rise_in_loss
from .sample import Sample
from .tables import by_row_and_source

_SCORES_AT_ONCE = 1 << 20


def influence(sample: Sample, copies: Copies) -> Array:
    """The share of the rows whose label changes, to another class or none, without each source."""
    layout = sample.predictor.layout
    ordinal, changed = layout.classes.ordinal, np.zeros(layout.n_sources)
    before = top_class(sample.probabilities, ordinal)
    for rows, sources, probs in _removals(sample, copies):
        differs = top_class(probs, ordinal) != before[rows]
        changed += np.bincount(sources, differs * sample.design.share[rows], len(changed))
    return changed


def rough_changes(sample: Sample, labeled: Sample | None) -> Array:
    """Each source's `Change.estimate`, without refits."""
    copies = Copies.of(sample)
    guess, size, _, _ = rough_sums(sample.thinned(), copies)
    if labeled is None or not len(labeled.design):
        return guess
    _, seen, surplus, _ = labeled.design.weights.sum() * rough_sums(labeled.thinned(), copies)
    return guess + size * surplus / (GUESS_ROWS + seen)


def rough_sums(sample: Sample, copies: Copies) -> Array:
    """Four means over the rows for each source, were it to go.

    They are the expected rise in the loss, the size of the change of label, what the rows' gold
    labels add to that rise, and the squared shift of the probabilities.
    """
    design, layout = sample.design, sample.predictor.layout
    ordinal, sums = layout.classes.ordinal, np.zeros((4, layout.n_sources))
    before = best_classes(sample.probabilities, ordinal)
    for rows, sources, probs in _removals(sample, copies):
        old, terms = sample.probabilities[rows], np.zeros((4, len(rows)))
        at, rise = rise_in_loss(before[rows], best_classes(probs, ordinal), ordinal)
        terms[0, at], terms[1, at] = np.einsum("rc,rc->r", rise, old[at]), np.ptp(rise, axis=1) / 2
        terms[2, at] = rise[np.arange(len(at)), design.labels[rows[at]]] - terms[0, at]
        terms[3] = np.einsum("rc,rc->r", probs - old, probs - old)
        sums += [
            np.bincount(sources, term, layout.n_sources) for term in terms * design.share[rows]
        ]
    return sums


def _removals(sample: Sample, copies: Copies) -> Iterator[tuple[Array, Array, Array]]:
    """In batches: rows, a source that speaks on each, and the row's probabilities without it.

    Nothing is fitted again, but a source's weights pass to its nearest copy, if it has one, as
    they would in a new fit.
    """
    predictor, matrix = sample.predictor, sample.design.matrix
    layout, removal = predictor.layout, _removal(predictor.layout, copies)
    silence = dense(predictor.weights[layout.silent :])[0]
    speakers = min(matrix.nnz / matrix.shape[0], layout.n_sources)
    step = max(int(_SCORES_AT_ONCE / (speakers * layout.classes.count)), 1)
    for start in range(0, matrix.shape[0], step):
        block = matrix[start : start + step]
        rows, sources, changes = by_row_and_source(block @ removal, layout.source)
        scores = sample.scores[start + rows] + dense(changes @ predictor.weights)
        spoken = block[:, : layout.silent].sum(axis=1)[rows] + changes.sum(axis=1)
        scores[spoken < 1e-9] += silence
        yield start + rows, sources, predictor.linked(scores)


def _removal(layout: Layout, copies: Copies) -> Sparse:
    """(columns, columns): from a row to the change in each source's columns, were it to go."""
    own, (taken, taker) = np.arange(layout.silent), copies.stand_ins()
    values = np.repeat([-1.0, 1.0], [len(own), len(taken)])
    cells = np.concatenate([own, taker]), np.concatenate([own, taken])
    return sp.csr_array((values, cells), shape=(layout.n_columns, layout.n_columns))
