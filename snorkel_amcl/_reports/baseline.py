"""What a model remembers of its training rows, to tell later whether the sources have changed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from .._data.columns import OWN
from .._data.design import Design
from .._game.intervals.statistics import as_given
from .._utils.arrays import Array
from .matrices import by_row_and_source, opinions_of

MOST_PEERS = 30  # The busiest sources are compared with one by one, and all the rest as one peer.


@dataclass(frozen=True, eq=False)
class Baseline:
    """Sums over the rows. With each column's mean, which the fit has, they are all drift needs."""

    n_rows: float  # How many independent rows the sums are worth,
    n_votes: Array  # and how many each source's are.
    peers: Array  # The busiest sources.
    met: Array  # (sources, peers + 1): how often the source and the peer both speak,
    agreed: Array  # and how often they then agree.

    @classmethod
    def of(cls, rows: Design) -> Baseline:
        n_votes = votes_by_source(rows)
        peers = np.argsort(-n_votes, kind="stable")[:MOST_PEERS]
        return cls(rows.size, n_votes, peers, *Meetings(as_given(rows), peers).sums(rows.share))


def votes_by_source(rows: Design) -> Array:
    return np.bincount(rows.cells.source, rows.column_sizes)[OWN]


class Meetings:
    """Each vote meets every other on its row, and those meetings together count as one."""

    def __init__(self, rows: Design, peers: Array) -> None:
        cells, n_sources = rows.cells, rows.cells.layout.n_sources
        row, source, outputs = by_row_and_source(rows.matrix[:, OWN], cells.source)
        opinions = opinions_of(outputs, cells).tocoo()
        self._peer = np.full(n_sources, len(peers))
        self._peer[peers] = np.arange(len(peers))
        entries = np.ones(n_sources), (np.arange(n_sources), self._peer)
        self._to_peers = sp.csr_array(entries, shape=(n_sources, len(peers) + 1))

        # Two tables with a column for each source: by row, and by pair of a row and a class.
        means = opinions.sum(axis=1) > 0
        spoke = sp.csr_array((1.0 * means, (row, source)), shape=(len(rows), n_sources))
        pair = row[opinions.row].astype(np.int64) * cells.n_classes + opinions.col
        shape = len(rows) * cells.n_classes, n_sources
        self._tables = spoke, sp.csr_array((opinions.data, (pair, source[opinions.row])), shape)
        self._others = np.maximum(spoke.sum(axis=1) - 1, 1)

    def sums(self, share: Array) -> list[Array]:
        """`met` and `agreed` of `Baseline`, where each row has this share of the weight."""
        sums = []
        for table in self._tables:
            weights = np.repeat(share / self._others, table.shape[0] // len(share))
            total = (table.T @ (sp.diags_array(weights) @ (table @ self._to_peers))).toarray()
            total[np.arange(len(total)), self._peer] -= weights @ table.power(2)  # With itself.
            sums.append(np.maximum(total, 0))
        return sums
