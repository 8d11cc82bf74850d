"""`AMCLLabelModel.summary`: how each source does on some rows."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from .._data.columns import OWN
from .._data.reader import Reader
from .._game.intervals.statistics import as_given
from .._game.options import Options
from .._inputs.labels import labels_of
from .._inputs.pairs import position_bias
from .._model.fitting import Fit
from .._model.state import State
from .._predict.predictor import Predictor
from .._utils.arrays import Array
from .._utils.threads import one_blas_thread
from .accuracy import Confusion
from .drift import drift_columns
from .frames import source_frame, storable
from .guessing import guessers
from .influence import Copies, influence
from .refits import Refits
from .sample import Sample, read
from .table import MODEL_WORTH, summary_columns

_FITTED_LABEL = 0.5  # What a label counts for if it is known only through the fit that it moved.
_MOSTLY = 0.75
_LEAST_INFLUENCE = 0.005  # A redundant source has less.
_HARMLESS = 0.0025  # The most that the error may be expected to rise without all of them,
_TOSS_UP = 0.1  # and the most as a share of the labels that would change.


def summary(state: State, L: Any, Y: Any, picked: Any) -> Any:
    """A frame of how each source does on the rows of `L`, of which `Y` may label some."""
    predictor, reader = read(state.fit, L, of_sources=True)
    columns = source_figures(state, predictor, reader, Y, picked)
    names = storable(reader.layout.names, reader)
    columns["near_copies"] = [[names[at] for at in others] for others in columns["near_copies"]]
    return source_frame(names, columns, reader)


@one_blas_thread
def source_figures(
    state: State, predictor: Predictor, reader: Reader, Y: Any, picked: Any = None
) -> dict[str, Any]:
    """The columns of the summary. Near copies are given by position."""
    fit, layout, sample = state.fit, reader.layout, Sample.of(predictor, reader)
    labels, telling = labels_of(reader, Y), sample.telling_labels(reader, Y, picked)
    refits = Refits(fit, Options(), reader, Y, picked, telling=bool((labels == telling).all()))
    coverage, thinned = _rows_with_output(reader) / reader.n_rows, sample.thinned()

    # What the fit learned of a source that has changed is out of date, so a new fit is the judge.
    changed, judge, fitted = np.zeros(layout.n_sources, bool), sample, np.zeros(layout.n_sources)
    if _are_the_fits_rows(fit, sample):
        fitted = fit.n_seen
    elif (changed := drift_columns(state, thinned.design, reader)["changed"]).any():
        judge = sample.refitted()

    confusion = Confusion.of(judge, reader, telling)
    accuracy = confusion.accuracy
    if fit.regret and predictor.link == "softmax":  # Other predictors may stay far from the labels.
        # The labels here may be those of the fit, so they do not add.
        accuracy = replace(accuracy, labeled=np.maximum(accuracy.labeled, _FITTED_LABEL * fitted))
    # The model may be wrong about a whole class, so it takes labels to condemn a source that mostly
    # names one. And among rules, naming one class only is no sign of guessing.
    judged = (accuracy.labeled >= MODEL_WORTH) | (confusion.commonest < _MOSTLY)
    unipolar = confusion.commonest > 1 - 1e-9
    rules = unipolar & (coverage @ unipolar > coverage.sum() / 2)
    guessing, contrary = guessers(judge.thinned(), judge.labeled(reader, telling).design)
    worse = judged & (accuracy.worse_than_chance() | contrary & (accuracy.estimate < 0.5))
    guessing &= ~rules & ~worse

    copies = Copies.of(sample)
    influences = influence(thinned, copies)
    merit = coverage * np.nan_to_num(np.abs(accuracy.estimate - accuracy.chance))
    redundant = copies.outdone(merit) & (influences <= _LEAST_INFLUENCE)
    # Sources that agree by being right are near copies too, and the fit knows them only by their
    # agreement. So the advice to drop copies stands only if a refit without them is no worse.
    # Each of the two fits would favour its own labels, so they have an equal say in that.
    if redundant.any():
        rise = refits.change(~redundant, say=0.5)
        redundant &= rise.estimate <= min(_HARMLESS, _TOSS_UP * rise.upper) + 1e-9

    columns: dict[str, Any] = {"coverage": coverage, "accuracy": accuracy}
    if layout.classes.ordinal:
        columns["leniency"], columns["noise"] = confusion.rating_errors(layout.classes.ratings)
    if (bias := position_bias(reader.sources)) is not None:
        columns["position_bias"] = np.full(layout.n_sources, np.nan)
        columns["position_bias"][reader.positions] = bias
    labeled = np.maximum(_rows_with_output(reader, np.flatnonzero(labels >= 0)), fitted)
    columns["labeled"] = labeled.round().astype(np.int64)
    columns |= {"influence": influences, "near_copies": copies.lists()}
    flags = {"worse than chance": worse, "guessing": guessing, "redundant": redundant}
    return summary_columns(columns, flags | {"changed": changed & (coverage > 0)})


def _rows_with_output(reader: Reader, rows: Array | None = None) -> Array:
    """On how many of all the rows, or of these, each source speaks."""
    sums = reader.map(lambda block, _: block.column_sums(), rows)
    total = sum(sums, np.zeros(reader.layout.n_columns))
    return np.bincount(reader.layout.source, total)[OWN].round()


def _are_the_fits_rows(fit: Fit, sample: Sample) -> bool:
    """Whether every output is as frequent as in the fit. Only then do its labels speak of them."""
    if sample.predictor.layout is not fit.predictor.layout:
        return False
    return np.allclose(as_given(sample.design).mass[fit.cells.columns], fit.mass, 1e-9, 0)
