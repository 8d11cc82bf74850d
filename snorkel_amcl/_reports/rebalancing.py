"""Weights that take new rows back to the old mix of classes, with no model of the sources."""

from __future__ import annotations

import numpy as np
from scipy.special import logsumexp, softmax

from .._data.columns import OWN
from .._data.design import Design
from .._estimate.optimiser import minimise
from .._utils.arrays import Array, Sparse

_RIDGE = 0.01  # Keeps the weights finite where none would restore the old mix.


def rebalanced(rows: Design, old_mass: Array) -> Array:
    """Each row's new share. `old_mass` is each output's old mean, or 0 to leave the output out."""
    meaning = rows.cells.layout.meaning[OWN] * (old_mass > 0)[:, None]
    half_a_row = 0.5 / rows.size
    by_output = np.log((rows.mass[OWN] + half_a_row) / (old_mass + half_a_row))
    growth = _shared_growth(meaning.tocoo(), old_mass, by_output)
    growth -= np.clip(0, growth.min(), growth.max())  # No new balance makes every class grow.
    votes = (rows.matrix[:, OWN] @ meaning.tocsr()).tocsc()
    named = np.flatnonzero(np.diff(votes.indptr))
    return _tilted(rows.share, votes[:, named], (rows.share @ votes / np.exp(growth))[named])


def _shared_growth(meaning: Sparse, old: Array, growth: Array) -> Array:
    """For each class, the growth that outputs with two thirds of its old votes all show, or 0.

    `meaning` is COO, (outputs, classes). No output vouches for a class on its own.
    """
    shared = np.zeros(meaning.shape[1])
    used = np.flatnonzero(meaning.data)
    output, label = meaning.row[used], meaning.col[used]
    order = np.lexsort([growth[output], label])
    output, label, votes = output[order], label[order], (meaning.data[used] * old[output])[order]
    labels, place = np.unique(label, return_inverse=True)
    shares = votes / np.bincount(place, votes)[place]
    running = np.cumsum(shares)  # Each class adds 1.
    low, high = np.searchsorted(running, np.add.outer([1 / 3, 2 / 3], np.arange(len(labels))))
    shared[labels] = np.clip(0, growth[output[low]], growth[output[high]])
    shared[label[shares > 2 / 3]] = 0
    return shared


def _tilted(share: Array, votes: Sparse, target: Array) -> Array:
    """The shares nearest to `share` under which the mean of `votes` is `target`.

    This is entropy balancing (Hainmueller, Political Analysis 2012), with a small ridge.
    """
    if np.allclose(share @ votes, target):
        return share
    log_share, ridge = np.log(share), _RIDGE * target

    def dual(tilt: Array) -> tuple[float, Array]:
        logits = log_share + votes @ tilt
        value = logsumexp(logits) - target @ tilt + ridge @ tilt**2 / 2
        return value, softmax(logits) @ votes - target + ridge * tilt

    tilt = minimise(dual, np.zeros(len(target)), share @ votes.power(2), tolerance=1e-3)
    return softmax(log_share + votes @ tilt)
