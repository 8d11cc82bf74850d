"""Each source's share in a prediction."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from .._data.block import Block, vote_entries
from .._data.layout import Layout
from .._data.reader import Reader
from .._model.fitting import Fit
from .._predict.predictor import Predictor
from .._utils.arrays import Array, dense
from .._utils.limits import MAX_OUTPUT, check_size
from .._utils.threads import one_blas_thread

_MOST_SHARES = MAX_OUTPUT // 8  # As many bytes as `MAX_OUTPUT` has numbers.


@one_blas_thread
def explain(fit: Fit, L: Any) -> Any:
    """(rows, sources + 1, classes): what each source adds to each logit, and last the baseline.

    The baseline is what no source adds: the classes' intercepts, and the rule for rows with no
    vote. Under the convex predictor the shares add up to the probabilities instead. If `L` has an
    index, the result is a frame with that index and (source, class) columns.
    """
    layout = fit.predictor.layout
    reader = Reader(L, layout)
    shape = reader.n_rows, layout.n_sources + 1, layout.classes.count
    remedy = "Explain fewer rows at a time, such as L[:1000]."
    what = "shares (rows x sources x classes)"
    check_size(shape[0] * shape[1] * shape[2], _MOST_SHARES, what, remedy)
    shares = np.zeros(shape)
    for _ in reader.map(lambda block, span: write_shares(fit.predictor, block, shares[span])):
        pass
    if reader.index is None:
        return shares
    import pandas as pd

    # Plain levels in the given order, so that selecting a source needs no sorted index.
    levels = [source_index([*layout.names, baseline_name(layout)]), layout.classes.labels]
    codes = np.divmod(np.arange(shape[1] * shape[2]), shape[2])
    columns = pd.MultiIndex(levels, codes, names=["source", "class"])
    return pd.DataFrame(shares.reshape(shape[0], len(columns)), reader.index, columns, copy=False)


def write_shares(predictor: Predictor, block: Block, shares: Array) -> None:
    """Fill in `shares`, which is (rows, sources + 1, classes), contiguous and all 0."""
    layout, weights = predictor.layout, predictor.weights
    flat = shares.reshape(-1, layout.classes.count)
    for codes, starts in block.votes:
        rows, columns, _ = vote_entries(codes, starts)
        flat[rows * (layout.n_sources + 1) + layout.source[columns]] = dense(weights[columns])
    for values, columns in block.scores:
        sources = layout.source[columns]
        for source in np.unique(sources):
            own = sources == source
            shares[:, source] = values[:, own] @ weights[columns[own]]
    silent, constant = dense(weights[layout.silent :])
    shares[:, -1] = np.where(block.voted()[:, None], constant, constant + silent)


def baseline_name(layout: Layout) -> str:
    """The word "baseline", in as many brackets as it takes to be no source's name."""
    name = "baseline"
    while name in layout.names:
        name = f"({name})"
    return name


def source_index(names: list[Hashable]) -> Any:
    """A flat pandas index, even if the names are tuples."""
    import pandas as pd

    return pd.Index(names, name="source", tupleize_cols=False)
