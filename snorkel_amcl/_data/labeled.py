"""Whether gold labels are related to the votes on their rows."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from .._utils.arrays import Array, Sparse
from .columns import OWN
from .distinct import Rows
from .layout import Layout

_CHANCE = 0.01  # At most this often do labels of other rows seem to follow the votes.


def follow_the_votes(labeled: Rows, layout: Layout) -> bool:
    """Whether labels agree with any source, or with all together, more or less than by chance.

    Chernoff's inequality bounds each tail. With no votes to go by, the answer is yes.
    """
    matrix, meaning, weights = labeled.matrix, layout.meaning, labeled.weights
    if not (matrix @ meaning.sum(axis=1)).any():
        return True
    shape = len(labeled), layout.classes.count
    gold = sp.csr_array((weights, labeled.labels, np.arange(len(labeled) + 1)), shape)
    by_chance = meaning @ gold.sum(axis=0) / weights.sum()

    def by_column(labels: Sparse) -> Array:
        """Each column's weight, and how much of it agrees with the labels, and would by chance."""
        table = matrix.T @ labels
        mass = table.sum(axis=1)
        return np.array([mass, (table * meaning).sum(axis=1), mass * by_chance])

    # For all together, a row is one trial, which its votes share.
    n_spoken = matrix @ (layout.source < layout.n_sources)
    together = by_column(sp.diags_array(1 / np.maximum(n_spoken, 1)) @ gold)[:, OWN].sum(axis=1)
    alone = [np.bincount(layout.source, counts)[OWN] for counts in by_column(gold)]
    trials, hits, chance = np.column_stack([alone, together])
    found, expected = (np.maximum([count, trials - count], 1e-6) for count in (hits, chance))
    surprise = (found * np.log(found / expected)).sum(axis=0)
    surprise[:-1] -= np.log(layout.n_sources)
    return bool(surprise.max() > -np.log(_CHANCE))
