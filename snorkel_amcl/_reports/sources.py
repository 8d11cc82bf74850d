"""A table with a row for each source."""

from __future__ import annotations

from itertools import compress
from typing import Any

import numpy as np

from .._data.columns import OWN
from .._data.reader import Reader
from .._game.options import Options
from .._inputs.labels import labels_of
from .._model.fitting import Fit
from .._predict.predictor import Predictor
from .._utils.threads import one_blas_thread
from .accuracy import Confusion
from .copies import Copies
from .frames import source_frame, storable
from .influence import influence
from .refits import Refits
from .sample import Sample, read

_NEGLIGIBLE = 0.005  # The most influence that a redundant source has.
_HARMLESS = 0.0015  # The most that the error may be expected to rise without all of them,
_AT_WORST = 0.02  # and the most that it could.


def summary(fit: Fit, L: Any, Y: Any = None) -> Any:
    """A frame of how each source does on the rows of `L`, of which `Y` may label some."""
    predictor, reader = read(fit, L, of_sources=True)
    columns, names = (
        source_figures(fit, predictor, reader, Y),
        storable(reader.layout.names, reader),
    )
    columns["near_copies"] = [[names[at] for at in others] for others in columns["near_copies"]]
    return source_frame(names, columns, reader)


@one_blas_thread
def source_figures(fit: Fit, predictor: Predictor, reader: Reader, Y: Any) -> dict[str, Any]:
    """The columns of the summary. Near copies are given by position."""
    layout, labels, sample = predictor.layout, labels_of(reader, Y), Sample.of(predictor, reader)
    spoken = sum(reader.map(lambda block, _: block.column_sums()), np.zeros(layout.n_columns))
    coverage = np.bincount(layout.source, spoken)[OWN].round() / reader.n_rows
    telling = sample.is_told_by(reader, labels)
    confusion = Confusion.of(fit, sample, reader, labels, telling)
    copies, dead = Copies.of(sample), coverage == 0
    changed = influence(sample.thinned(), copies)
    figures = dict(zip(("accuracy", "lower", "upper"), confusion.accuracy, strict=True))
    if layout.classes.ordinal:
        figures["leniency"], figures["noise"] = confusion.rating_errors(layout.classes.ratings)
    merit = coverage * np.abs(figures["accuracy"] - confusion.chance)
    redundant = copies.outdone(merit) & (changed <= _NEGLIGIBLE)
    # Sources that agree by being right are near copies too, and the fit knows them only by their
    # agreement. So the advice to drop copies stands only if a refit without them is no worse.
    if redundant.any():
        rise = Refits(fit, Options(), reader, Y, telling).change(~redundant)
        redundant &= rise.estimate <= _HARMLESS and rise.upper <= _AT_WORST
    flags = {
        "dead": dead,
        "redundant": redundant,
        "worse than chance": ~dead & confusion.worse_than_chance(),
    }
    return {
        "coverage": coverage,
        **{name: np.where(dead, np.nan, figure) for name, figure in figures.items()},
        "labeled": confusion.labeled,
        "influence": changed,
        "near_copies": copies.lists(),
        "flag": [", ".join(compress(flags, own)) for own in zip(*flags.values(), strict=True)],
        "keep": ~(dead | redundant),
    }
