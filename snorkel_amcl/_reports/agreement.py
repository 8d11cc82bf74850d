"""How far the sources agree with each other beyond chance. No model is fitted."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._data.columns import OWN
from .._data.distinct import distinct_rows
from .._data.layout import Layout
from .._data.reader import Reader
from .._inputs.classes import Classes
from .._inputs.container import Sources, as_sources
from .._inputs.frames import from_pandas
from .._inputs.inference import infer_classes
from .._utils.arrays import Array, Sparse
from .._utils.checks import MAX_TABLE, check_size
from .._utils.threads import one_blas_thread
from .matrices import gram, hardened
from .table import source_frame, storable
from .wording import check_count, counted


@dataclass(frozen=True, eq=False, repr=False)
class Agreement:
    """Agreement beyond chance: 1 is perfect, 0 is chance, and NaN means that nothing varied."""

    alpha: float  # Krippendorff's: ordinal for ratings, and otherwise nominal.
    ordinal: bool
    n_rows: int  # Those with two votes or more. The others say nothing of agreement.
    by_class: Any  # A frame: each class that has votes, with its alpha against all the others.
    by_source: Any  # A frame: each source's rows, agreement and kappa with the other votes there.
    pairs: Any  # A frame: the same for each two sources that share a row.

    def __repr__(self) -> str:
        kind, rows = "ordinal" if self.ordinal else "nominal", counted(self.n_rows, "row")
        return (
            f"Krippendorff's alpha ({kind}) is {self.alpha:.3f}, on {rows} with two votes or more. "
            "See by_class, by_source and pairs."
        )


@one_blas_thread
def agreement(
    L: Any,
    classes: Sequence[Hashable] | None = None,
    *,
    ordinal: bool = False,
    max_sources: int = 200,
) -> Agreement:
    """Krippendorff's alpha, overall and by class, and Cohen's kappa, by source and by pair.

    Parameters
    ----------
    L
        Votes in any form that `fit` takes, in memory. A soft vote counts as its top class.
    classes
        The classes' names, in order. By default they follow from the votes.
    ordinal
        Whether the classes are ratings. Alpha is then ordinal, and kappa has quadratic weights.
    max_sources
        `pairs` covers this many sources: those that share most rows with others.
    """
    import pandas as pd

    check_count("max_sources", max_sources)
    reader = _read(L, classes, ordinal)
    layout, n_classes = reader.layout, reader.layout.classes.count
    rows = distinct_rows(reader)
    votes = hardened(rows.matrix, layout.source)[:, OWN]
    votes.data[votes.data < 1] = 0  # A tie is no vote.
    votes.eliminate_zeros()
    others = np.diff(votes.indptr) - 1
    weights = rows.weights * (others > 0)

    # Each vote meets every other on its row, and those meetings together count as one.
    meaning, each = layout.meaning[OWN], weights / np.maximum(others, 1)
    meetings = votes.T @ (sp.diags_array(each) @ (votes @ meaning))
    meetings = sp.coo_array(meetings - sp.diags_array(each @ votes) @ meaning)
    source, said = np.divmod(meetings.row, n_classes)
    met = said, meetings.col, np.maximum(meetings.data, 0)
    names = storable(layout.names, reader)
    by_source = _kappa(source, layout.n_sources, *met, layout.classes)
    alpha, by_class = _alpha(*met, layout.classes)

    busiest = np.sort(np.argsort(-by_source["rows"], kind="stable")[:max_sources])
    pairs = _pairs(votes, weights, busiest, layout.classes)
    for column in ("source", "other"):
        pairs[column] = pd.Index(names, tupleize_cols=False)[pairs[column]]
    labels = pd.Index(storable(layout.classes.labels, reader), name="class", tupleize_cols=False)
    by_class = pd.DataFrame(by_class, labels)[by_class["votes"] > 0]
    return Agreement(
        alpha,
        layout.classes.ordinal,
        round(weights.sum()),
        from_pandas(by_class, reader.backend, keep_index=True),
        source_frame(names, by_source, reader),
        from_pandas(pd.DataFrame(pairs), reader.backend, keep_index=False),
    )


def _read(L: Any, classes: Sequence[Hashable] | None, ordinal: bool) -> Reader:
    sources = Sources.of_parts(as_sources(L).parts)  # Without any features.
    for part in sources.parts:
        if part.kind not in ("vote", "soft"):
            raise ValueError(
                f"The source {part.name(0)!r} is of the kind '{part.kind}', but agreement is among "
                "sources that name a class. Leave it out, with L.drop(...)."
            )
    known = infer_classes(Classes.given(None, classes), sources, {}, ordinal=ordinal)
    return Reader(sources, Layout.of(sources, known))


def _alpha(said: Array, met: Array, counts: Array, classes: Classes) -> tuple[float, Any]:
    """From the entries of the coincidence matrix: alpha, and the columns of the table by class."""
    votes = np.bincount(said, counts, classes.count)
    total, differing = votes.sum(), np.bincount(said, counts * (said != met), classes.count)
    observed, expected = differing.sum(), votes @ (total - votes)
    if classes.ordinal:  # Two classes are as far apart as the middle ranks of their votes.
        ranks = np.cumsum(votes) - votes / 2 - total / 2
        observed, expected = counts @ (ranks[said] - ranks[met]) ** 2, 2 * total * votes @ ranks**2
    by_class = _beyond_chance((total - 1) * differing, votes * (total - votes))
    alpha = float(_beyond_chance((total - 1) * observed, expected))
    return alpha, {"votes": votes.round().astype(np.int64), "alpha": by_class}


def _kappa(
    table: Array, n_tables: int, first: Array, second: Array, counts: Array, classes: Classes
) -> dict[str, Array]:
    """From the entries of contingency tables: each one's rows, raw agreement and Cohen's kappa."""
    rows, same = (np.bincount(table, counts * part, n_tables) for part in (1, first == second))
    shape = n_tables, classes.count
    one, other = (sp.csr_array((counts, (table, side)), shape) for side in (first, second))
    observed, expected = rows - same, rows**2 - one.multiply(other).sum(axis=1)
    if classes.ordinal:
        steps = np.arange(classes.count)
        observed = np.bincount(table, counts * (first - second) ** 2.0, n_tables)
        expected = rows * ((one + other) @ steps**2) - 2 * (one @ steps) * (other @ steps)
    return {
        "rows": rows.round().astype(np.int64),
        "agreement": same / np.where(rows > 0.5, rows, np.nan),
        "kappa": _beyond_chance(observed * rows, expected * (expected > 1e-12 * rows**2)),
    }


def _pairs(votes: Sparse, weights: Array, sources: Array, classes: Classes) -> dict[str, Any]:
    """The columns of the table of pairs among these sources, which are given by position."""
    votes = votes[:, (sources[:, None] * classes.count + np.arange(classes.count)).ravel()]
    size = min(votes.shape[1] ** 2, (np.diff(votes.indptr) ** 2.0).sum())
    check_size(size, MAX_TABLE, "cells for the pairs of sources", "Lower max_sources.")
    tables = sp.coo_array(gram(votes, weights))
    (one, first), (other, second) = (np.divmod(at, classes.count) for at in tables.coords)
    kept = one < other
    pairs, table = np.unique(
        (one.astype(np.int64) * len(sources) + other)[kept], return_inverse=True
    )
    figures = _kappa(table, len(pairs), first[kept], second[kept], tables.data[kept], classes)
    one, other = np.divmod(pairs, max(len(sources), 1))
    return {"source": sources[one], "other": sources[other], **figures}


def _beyond_chance(observed: Array, expected: Array) -> Array:
    """From disagreements. NaN where chance could give none."""
    return 1 - observed / np.where(expected > 1e-6, expected, np.nan)
