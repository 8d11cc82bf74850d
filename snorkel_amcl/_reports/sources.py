"""A table with a row for each source."""

from __future__ import annotations

from itertools import compress
from typing import Any

import numpy as np

from .._data.columns import OWN
from .._data.overlap import Overlap
from .._data.reader import Reader
from .._inputs.labels import labels_of
from .._model.fitting import Fit
from .._predict.predictor import Predictor
from .._utils.threads import one_blas_thread
from .accuracy import Confusion
from .copies import Copies
from .frames import source_frame, storable
from .influence import influence
from .sample import Sample, read


def summary(fit: Fit, L: Any, Y: Any = None) -> Any:
    """A frame of how each source does on the rows of `L`, of which `Y` may label some."""
    predictor, reader = read(fit, L)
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
    confusion = Confusion.of(fit, sample, reader, labels)
    copies, dead = Copies(Overlap.of(sample.design)), coverage == 0
    changed = influence(sample, copies)
    figures = dict(zip(("accuracy", "lower", "upper"), confusion.accuracy, strict=True))
    if layout.classes.ordinal:
        figures["leniency"], figures["noise"] = confusion.rating_errors(
            np.arange(layout.classes.count)
        )
    merit = coverage * np.abs(figures["accuracy"] - confusion.chance)
    flags = {
        "dead": dead,
        "redundant": copies.redundant(merit, changed),
        "worse than chance": ~dead & confusion.worse_than_chance(),
    }
    return {
        "coverage": coverage,
        **{name: np.where(dead, np.nan, figure) for name, figure in figures.items()},
        "labeled": confusion.labeled,
        "influence": changed,
        "near_copies": copies.lists,
        "flag": [", ".join(compress(flags, own)) for own in zip(*flags.values(), strict=True)],
        "keep": ~(dead | flags["redundant"]),
    }
