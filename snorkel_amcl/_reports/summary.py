"""`AMCLLabelModel.summary`: how each source does on some rows.

Only the labels of those rows count. The fit's labels were of other rows, and vouch for nothing.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._data.columns import CONSTANT, N_SHARED, OWN
from .._data.design import Cells, Design
from .._data.reader import Reader
from .._estimate.em import run_em
from .._game.intervals.feasible import first_columns
from .._inputs.labels import labels_of
from .._inputs.pairs import position_bias
from .._model.source_tables import by_source, credit
from .._model.state import State
from .._utils.arrays import Array, dense, softmax
from .._utils.threads import one_blas_thread
from .drift import drift_columns
from .influence import Copies, influence
from .matrices import by_row_and_source, hardened, opinions_of
from .sample import Sample, read
from .table import MODEL_WORTH, Rate, source_frame, storable, summary_columns

# How often a source with one output is right depends on the class balance, of which the votes say
# little. So the model's figure is then worth only this many labels.
_UNIPOLAR_WORTH = 1.5
_MOSTLY = 0.75  # A source mostly names one class if this share of its votes do.
_HARMLESS = 0.01  # The share of the labels that may change if near copies go.
_EXACT_COPY = 0.9999  # A correlation of 1, but for rounding.
_SKILLS = np.linspace(0.05, 0.95, 10)
_LOW_SKILL = 0.2  # Below it, a source of two even classes is right on less than 60% of its votes.
_STANDARD_ERRORS = 4.0  # Among thousands of guessers, none is this far below chance.


def summary(state: State, L: Any, Y: Any, picked: Any) -> Any:
    predictor, reader = read(state.fit, L, of_sources=True)
    columns = source_figures(state, Sample.of(predictor, reader), reader, Y, picked)
    names = storable(reader.layout.names, reader)
    columns["near_copies"] = [[names[at] for at in others] for others in columns["near_copies"]]
    return source_frame(names, columns, reader)


@one_blas_thread
def source_figures(
    state: State, sample: Sample, reader: Reader, Y: Any, picked: Any = None
) -> dict[str, Any]:
    """The columns of the summary. Near copies are given by position."""
    layout, coverage = reader.layout, _rows_with_output(reader) / reader.n_rows

    # What the fit learned of a source that has changed is out of date, so a new fit is the judge.
    changed = drift_columns(state, sample.design, reader)["changed"]
    judge = sample.refitted() if changed.any() else sample
    labels = sample.telling_labels(reader, Y, picked)
    labeled = judge.labeled(reader, labels)
    # If every row has a label, another sample of the rows would only add noise.
    confusion = _Confusion.of(labeled if (labels >= 0).all() else judge, labeled)
    accuracy = confusion.accuracy

    guessing, contrary = _guessers(judge.thinned(), labeled)
    worse = accuracy.worse_than_chance() | contrary & (accuracy.estimate < 0.5)
    # The model may be wrong about a whole class, so it takes labels to condemn a source that mostly
    # names one.
    worse &= (accuracy.labeled >= MODEL_WORTH) | (confusion.commonest < _MOSTLY)
    # A rule for one class looks like a guesser among others of its kind, or beside weak sources. So
    # it is excused where most sources are such rules, or if its estimated accuracy shows skill.
    unipolar = np.isclose(confusion.commonest, 1)
    mostly_rules = coverage @ unipolar > coverage.sum() / 2
    excused = unipolar & (mostly_rules | accuracy.kappa_above(_LOW_SKILL))
    guessing &= ~worse & ~excused

    copies = Copies.of(sample)
    influences = influence(sample, copies)[0]
    merit = coverage * np.nan_to_num(np.abs(accuracy.estimate - accuracy.chance))
    redundant = Copies.of(sample, _EXACT_COPY).outdone(merit)
    spare = redundant | copies.outdone(merit) & (influences <= _HARMLESS)
    if (spare != redundant).any() and _changed_by_refit(sample, ~redundant, ~spare) <= _HARMLESS:
        redundant = spare

    columns: dict[str, Any] = {"coverage": coverage, "accuracy": accuracy}
    if layout.classes.ordinal:
        columns["leniency"], columns["noise"] = confusion.rating_errors()
    if (bias := position_bias(reader.sources)) is not None:
        columns["position_bias"] = np.full(layout.n_sources, np.nan)
        columns["position_bias"][reader.positions] = bias
    columns["labeled"] = _rows_with_output(reader, np.flatnonzero(labels_of(reader, Y) >= 0))
    columns |= {"influence": influences, "near_copies": copies.lists()}
    flags = {"worse than chance": worse, "guessing": guessing, "redundant": redundant}
    return summary_columns(columns, flags | {"changed": changed & (coverage > 0)})


def _rows_with_output(reader: Reader, rows: Array | None = None) -> Array:
    """On how many of all the rows, or of these, each source speaks."""
    total = sum(reader.map(lambda block, _: block.column_sums(), rows))
    return np.bincount(reader.layout.source, total)[OWN].round().astype(np.int64)


def _changed_by_refit(sample: Sample, first: Array, second: Array) -> float:
    """The share of the labels that differ between fits on two choices of the sources.

    Sources that agree by being right are near copies too, and a fit knows them only by their
    agreement. So only a refit can tell whether near copies are spare.
    """
    one, other = (sample.only(kept).refitted().probabilities for kept in (first, second))
    return float(sample.design.share @ (one.argmax(axis=1) != other.argmax(axis=1)))


@dataclass(frozen=True, eq=False)
class _Confusion:
    """How the sources' outputs and the classes go together. A soft source counts by its top one."""

    cells: Cells
    counts: Array  # Each column's rows.
    expected: Array  # Each cell's rows, under the model's probabilities.
    labeled: Array  # Each column's labeled rows.
    surplus: Array  # Each cell's labeled rows, less what the model expects.

    @classmethod
    def of(cls, sample: Sample, labeled: Sample) -> _Confusion:
        every, known = _hardened(sample.design), _hardened(labeled.design)
        return cls(
            every.cells,
            every.weights @ every.matrix,
            every.total(every.weights[:, None] * sample.probabilities),
            known.weights @ known.matrix,
            known.total(known.weights[:, None] * (known.gold() - labeled.probabilities)),
        )

    @cached_property
    def commonest(self) -> Array:
        """The share of each source's votes that its commonest output has."""
        most = np.zeros(self.cells.layout.n_sources + N_SHARED)
        np.maximum.at(most, self.cells.source, self.counts)
        return (most / np.maximum(np.bincount(self.cells.source, self.counts), 1e-300))[OWN]

    @cached_property
    def accuracy(self) -> Rate:
        cells, right = self.cells, credit(self.cells, self.expected)
        n_votes = np.bincount(cells.source, self.counts)[OWN]
        shares = self.expected[cells.balance] / self.counts[CONSTANT]
        shares += self.surplus[cells.balance] / (self.labeled[CONSTANT] + MODEL_WORTH)
        by_luck = by_source(cells, right * self.counts[cells.column] * shares[cells.label])
        worth = np.interp(self.commonest, [0.5, 1], [MODEL_WORTH, _UNIPOLAR_WORTH])
        return Rate(
            n_votes,
            by_source(cells, right * self.expected),
            np.bincount(cells.source, self.labeled)[OWN].round(),
            by_source(cells, right * self.surplus),
            chance=np.clip(by_luck / np.maximum(n_votes, 1e-300), 0, 1),
            worth=np.minimum(worth, np.maximum(n_votes.round(), 1)),
        )

    def rating_errors(self) -> tuple[Array, Array]:
        """The mean and the standard deviation of each source's rating less the true one."""
        cells, layout, rate = self.cells, self.cells.layout, self.accuracy
        ratings = layout.classes.ratings
        output = cells.columns - first_columns(layout)[cells.source]
        excess = ratings.take(output[cells.column], mode="clip") - ratings[cells.label]
        is_rater = np.isin(layout.kinds, ["vote", "soft"]) & (rate.cases > 0)
        mean, square = (
            by_source(cells, moment * self.expected) / np.where(is_rater, rate.cases, np.nan)
            + by_source(cells, moment * self.surplus) / (rate.worth + rate.labeled)
            for moment in (excess, excess**2)
        )
        return mean, np.sqrt(np.maximum(square - mean**2, 0))


def _guessers(sample: Sample, labeled: Sample) -> tuple[Array, Array]:
    """The sources whose skill is probably low, and those of them that are clearly below chance.

    In the one-coin model, a source knows a row's class with a probability that is its skill, and
    otherwise guesses. The skills' distribution is fitted to all the sources (empirical Bayes), so
    that a few unlucky votes do not condemn one of a good crowd.
    """
    n_sources, votes = sample.predictor.layout.n_sources, _judged_votes(sample, labeled)
    sources, weights, right, by_luck = map(np.concatenate, zip(*votes, strict=True))

    def total(terms: Array) -> Array:
        return np.bincount(sources, weights * terms, n_sources).astype(float)

    lead = right - by_luck
    lift = lead / np.maximum(by_luck, 1e-300)
    log_likelihood = np.column_stack([total(np.log1p(skill * lift)) for skill in _SKILLS])
    alone = softmax(log_likelihood)
    _, posterior = run_em(
        alone,
        lambda posterior: posterior.sum(axis=0) + 1,  # One more source at each skill smooths it.
        lambda counts: softmax(log_likelihood + np.log(counts)),
        share=np.full(n_sources, 1 / n_sources),
        max_steps=50,
        tolerance=1e-3,
    )
    # Its own votes must have doubled the chance too, or a poor crowd would condemn all its workers.
    low = _SKILLS < _LOW_SKILL
    guessing = (posterior @ low > 0.5) & (alone @ low > 2 * low.mean())
    return guessing, guessing & (total(lead) < -_STANDARD_ERRORS * np.sqrt(total(lead**2)))


def _judged_votes(sample: Sample, labeled: Sample) -> Iterator[tuple[Array, ...]]:
    """Batches of votes: their sources, their weights, and their chances of being right or lucky.

    The judge is the gold label, or else the other sources, so that none vouches for itself.
    """
    design, known, cells = sample.design, _hardened(labeled.design), sample.design.cells
    shares = np.maximum(design.share @ sample.probabilities, 1e-9)
    rows, sources, outputs = by_row_and_source(known.matrix[:, OWN], cells.source)
    said = opinions_of(outputs, cells)
    right = dense(said[np.arange(len(rows)), known.labels[rows]])
    yield sources, known.weights[rows], right, said @ shares

    unlabeled = max(1 - known.weights.sum() / design.weights.sum(), 0)
    # A sampled row stands for many, but is the evidence of few.
    weights = unlabeled * design.weights**2 / (design.weights + design.noise)
    for rows, sources, outputs, probs in sample.removals(design.matrix[:, OWN]):
        said, has_peers = opinions_of(hardened(outputs, cells.source), cells), np.bincount(rows) > 1
        yield sources, (weights[rows] * has_peers[rows]), (said * probs).sum(axis=1), said @ shares


def _hardened(rows: Design) -> Design:
    return replace(rows, matrix=hardened(rows.matrix, rows.cells.source))
