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
from .._utils.threads import one_blas_thread
from .accuracy import estimate_accuracy
from .copies import Copies
from .explanation import source_index
from .influence import influence
from .sample import Sample


@one_blas_thread
def summary(fit: Fit, L: Any, Y: Any = None) -> Any:
    """How each source does on the rows of `L`, of which `Y` may label some.

    The frame has these columns:

    coverage
        The share of the rows on which the source speaks.
    accuracy, lower, upper
        Its estimated accuracy there, and a range meant to hold the true one nine times in ten.
    labeled
        How many labeled rows it speaks on: in `Y` or in the fit, whichever has more.
    influence
        The share of the rows whose label would change without it.
    near_copies
        The names of the sources that say nearly the same.
    flag
        Any of "dead", "redundant" and "worse than chance", or "".
    """
    import pandas as pd

    layout = fit.predictor.layout
    reader = Reader(L, layout)
    labels, sample = labels_of(reader, Y), Sample.of(fit.predictor, reader)
    spoken = sum(reader.map(lambda block, _: block.column_sums()), np.zeros(layout.n_columns))
    coverage = np.bincount(layout.source, spoken)[OWN].round() / reader.n_rows
    accuracy = estimate_accuracy(fit, sample, reader, labels)
    copies, dead = Copies(Overlap.of(sample.design)), coverage == 0
    changed = influence(sample, copies)
    estimate, lower, upper = np.where(dead, np.nan, [accuracy.estimate, *accuracy.bounds()])
    flags = {
        "dead": dead,
        "redundant": copies.redundant(coverage, changed),
        "worse than chance": ~dead & accuracy.worse_than_chance(),
    }
    columns = {
        "coverage": coverage,
        "accuracy": estimate,
        "lower": lower,
        "upper": upper,
        "labeled": accuracy.labeled,
        "influence": changed,
        "near_copies": [[layout.names[at] for at in others] for others in copies.lists],
        "flag": [", ".join(compress(flags, own)) for own in zip(*flags.values(), strict=True)],
    }
    return pd.DataFrame(columns, source_index(list(layout.names)))
