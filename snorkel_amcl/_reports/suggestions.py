"""Which rows to label next.

A row's *margin* is the difference of the logits of its two likeliest classes. Under the estimate's
Gaussian prior on the weights, the margins of rows with like votes or like features move together,
so a label on one row tells about others. Each pick is the row whose label would most reduce the
variance of the margins where it matters: on common rows that are close calls. That reduction does
not depend on what the label is, so a batch allows for its own earlier picks, and spreads out.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._data.block import Block
from .._data.design import Cells, Design
from .._data.distinct import Rows, group, read_rows
from .._data.reader import Reader
from .._inputs.labels import labels_of
from .._model.fitting import Fit
from .._predict.predictor import Predictor
from .._tasks.classes.gold import Prior
from .._tasks.classes.panel import Panel
from .._tasks.features.gold import feature_directions
from .._utils.arrays import Array, Matrix, Sparse, dense
from .._utils.threads import one_blas_thread
from .matrices import gram
from .sample import Sample, read
from .wording import check_count

_CLOSE = 0.3  # A lead of this much probability makes a row e times less of a close call.
_SILENT = 0.1  # What a row with no vote counts for, since end models are seldom trained on those.

_HORIZON = 50  # The rows are chosen for a model that will have about this many labels.
_CANDIDATES = 400  # Distinct rows that are weighed against each other.
_MOST_PICKS = 200  # The rest of a larger batch is drawn at random, favouring close calls.
_MOST_LABELED = 600  # A sample of this many stands for all the labeled rows.


@dataclass(frozen=True, eq=False)
class _Calls:
    """For each row, its two likeliest classes and their probabilities."""

    classes: Array  # (rows, 2).
    probs: Array  # (rows, 2).
    voted: Array  # With features, every row counts as one with a vote.
    keys: Array

    @classmethod
    def of(cls, predictor: Predictor, reader: Reader) -> _Calls:
        def call(block: Block, _: slice) -> tuple[Array, ...]:
            probs = np.ascontiguousarray(predictor.probabilities(block))
            classes, top = np.empty((len(probs), 2), np.int32), np.empty((len(probs), 2))
            for rank in range(2):
                classes[:, rank] = probs.argmax(axis=1)
                at = np.arange(len(probs)), classes[:, rank]
                top[:, rank], probs[at] = probs[at], -1
            return classes, top, block.voted() | (block.features is not None), block.keys()

        return cls(*map(np.concatenate, zip(*reader.map(call), strict=True)))

    def importance(self, rows: Array) -> Array:
        """How much it matters to know each row's margin better."""
        closeness = np.exp((self.probs[rows, 1] - self.probs[rows, 0]) / _CLOSE)
        return closeness * np.where(self.voted[rows], 1, _SILENT)

    def noise(self, rows: Array) -> Array:
        """The variance with which one label measures its row's margin."""
        return (1 / np.maximum(self.probs[rows], 1e-3)).sum(axis=1)


@one_blas_thread
def suggest_rows(fit: Fit, L: Any, n: int = 10, Y: Any = None) -> Array:
    """The positions of `n` unlabeled rows, best first; of all of them if there are no more.

    The same model, rows and labels give the same answer.
    """
    check_count("n", n)
    predictor, reader = read(fit, L)
    labeled, calls = labels_of(reader, Y) >= 0, _Calls.of(predictor, reader)
    random = np.random.default_rng(np.count_nonzero(labeled))
    known, free = (random.permutation(np.flatnonzero(rows)) for rows in (labeled, ~labeled))
    if not (n and len(free)):
        return free[:0]

    first, pattern = group(calls.keys[free])
    counts, patterns = np.bincount(pattern), free[first]
    chosen, importance = _draw(counts * calls.importance(patterns), random)
    sample = Sample.of(predictor, reader).thinned()
    covariance = _covariance(sample, reader, calls, patterns[chosen], known)
    noise = calls.noise(patterns[chosen])
    picks = chosen[_pick(covariance, noise, importance, counts[chosen], min(n, _MOST_PICKS))]
    taken = np.zeros(len(picks), np.int64)
    for each in np.unique(picks):
        taken[picks == each] = np.flatnonzero(pattern == each)[: np.count_nonzero(picks == each)]
    if len(taken) == n:
        return free[taken]
    rest = np.delete(free, taken)
    rank = random.exponential(size=len(rest)) / calls.importance(rest)
    return np.concatenate([free[taken], rest[np.lexsort([rank, ~calls.voted[rest]])]])[:n]


def _draw(importance: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """A priority sample of candidates, and the importance that each then stands for."""
    if len(importance) <= _CANDIDATES:
        return np.arange(len(importance)), importance
    rank = (1 - random.random(len(importance))) / importance
    order = np.argpartition(rank, _CANDIDATES)
    chosen = np.sort(order[:_CANDIDATES])
    return chosen, np.maximum(importance[chosen], 1 / rank[order[_CANDIDATES]])


def _covariance(sample: Sample, reader: Reader, calls: _Calls, picks: Array, known: Array) -> Array:
    """Of the margins of the candidate `picks`, once the `known` rows have been labeled."""
    seen, count = known[:_MOST_LABELED], len(picks)
    rows = np.concatenate([picks, seen])
    prior = _prior(sample, *read_rows(reader, rows), calls.classes[rows])
    noise = np.diag(calls.noise(seen) * len(seen) / max(len(known), 1))
    across = prior[count:, :count]
    return prior[:count, :count] - across.T @ np.linalg.solve(prior[count:, count:] + noise, across)


def _prior(sample: Sample, matrix: Sparse, features: Matrix | None, classes: Array) -> Array:
    """The covariance of some rows' margins before any label, given their two likeliest classes."""
    design, layout, ones = sample.design, sample.predictor.layout, np.ones(len(classes))
    guessed = replace(Rows.none(layout.n_columns), matrix=matrix, labels=classes[:, 0])
    cells = Cells.of(layout, replace(guessed, matrix=design.matrix), guessed)
    weights = sample.predictor.weights[cells.columns[cells.column], cells.label]
    design = replace(design, cells=cells, matrix=design.matrix[:, cells.columns])
    directions = Prior.of(Panel(design), weights).basis(_HORIZON)
    entries, flat = matrix[:, cells.columns].tocoo(), cells.column * cells.n_classes + cells.label

    def logit(label: Array) -> Sparse:
        wanted = entries.col.astype(np.int64) * cells.n_classes + label[entries.row]
        at = np.searchsorted(flat, wanted)
        found = flat.take(at, mode="clip") == wanted
        parts = entries.data[found], (entries.row[found], at[found])
        return sp.csr_array(parts, shape=(len(classes), len(cells)))

    margins = (logit(classes[:, 0]) - logit(classes[:, 1])) @ directions
    prior = dense(gram(margins.T, np.ones(margins.shape[1])))
    if features is not None:  # Each class's logit moves by itself, and alike on like rows.
        rows = Design(cells, entries.tocsr(), ones, 0 * ones, classes[:, 0], features)
        coordinates, signs = feature_directions(rows), (1, -1)
        shared = sum(
            signs[a] * signs[b] * (classes[:, a, None] == classes[:, b])
            for a, b in np.ndindex(2, 2)
        )
        prior += shared * (coordinates @ coordinates.T)
    return prior


def _pick(covariance: Array, noise: Array, importance: Array, supply: Array, n: int) -> Array:
    """Up to `n` candidates, one by one. Each may come up as many times as its `supply`."""
    picks, times = np.zeros(min(n, supply.sum()), np.int64), np.zeros(len(supply))
    for turn in range(len(picks)):
        variance = covariance.diagonal() + noise
        # Repeats are damped: this costs no accuracy, and keeps a batch varied.
        gain = importance @ covariance**2 / variance / (1 + times)
        picks[turn] = best = np.where(times < supply, gain, -1).argmax()
        times[best] += 1
        covariance = covariance - np.outer(covariance[best], covariance[best] / variance[best])
    return picks
