"""How labels go together: the votes on a row's other labels shift the prior of each."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import logit

from ..._inputs.picked import Picked
from ..._utils.arrays import Array, Sparse
from .predictor import count_of_others, sigmoid
from .regression import by_label, fit_terms, sample_by

_NEIGHBOURS = 8
_SPREADS = {"links": 1.0, "count": 3.0, "intercept": 1.0}  # Of the coefficients' normal priors.
_BLOCK = 1000  # Labels that are compared with all the others at a time.


class Links(NamedTuple):
    """A shift of q @ weights + by_count log(1 + the sum of the other labels' q) + intercept."""

    weights: Sparse  # CSR, (labels, labels).
    by_count: float
    intercept: Array


def fit_links(logits: Array, prevalence: Array) -> Links:
    """The shift under which the votes are likeliest, from Dawid-Skene's (rows, labels) logits."""
    probs, n_labels = sigmoid(logits), logits.shape[1]
    (other, linked), count = _neighbours(probs), count_of_others(probs)
    mean, usual = probs.mean(axis=0), count.mean(axis=0)
    near = sp.csr_array((np.ones(len(other)), (other, linked)), (n_labels, n_labels))
    # Cells tell most where the label, or a neighbour of it, is likely.
    cells, weights = sample_by(probs + probs @ near / _NEIGHBOURS + mean, _NEIGHBOURS + 2)
    row, label = np.divmod(cells, n_labels)
    # A cell has a term for each link to its label: the other label's probability, less its mean.
    cell, link = by_label(1.0, linked, n_labels).T.tocsr()[label].nonzero()
    values = probs[row[cell], other[link]] - mean[other[link]]
    terms = {
        "links": sp.csr_array((values, (cell, link)), (len(cells), len(other))),
        "count": (count.take(cells) - usual[label])[:, None],
        "intercept": by_label(1.0, label, n_labels),
    }
    prior = logit(prevalence)[label]
    ratios, weights = np.exp((logits.take(cells) - prior).clip(-30, 30))[:, None], weights[:, None]

    def likelihood(priors: Array) -> tuple[float, Array]:
        """The votes' chance, over their chance without the label, is 1 - p + p x their ratio."""
        before = sigmoid(priors.clip(-30, 30))
        chance = 1 - before + before * ratios
        return -np.vdot(weights, np.log(chance)), weights * (before - before * ratios / chance)

    found = fit_terms(likelihood, prior, terms, _SPREADS, np.full(len(cells), Picked.RANDOM), [])
    links = sp.csr_array((found["links"], (other, linked)), near.shape)
    by_count = found["count"].item()
    return Links(links, by_count, found["intercept"] - mean @ links - by_count * usual)


def _neighbours(probs: Array) -> tuple[Array, Array]:
    """Pairs of labels, of which the first is among those most related to the second."""
    n_rows, n_labels = probs.shape
    probs, mean, found = probs.astype(np.float32), probs.mean(axis=0), []
    # Chance alone gives large scores among many labels. A few labels are all neighbours.
    least = np.sqrt(np.log(n_labels) / 2) * (n_labels > _NEIGHBOURS + 1)
    for start in range(0, n_labels, _BLOCK):
        own = np.arange(start, min(start + _BLOCK, n_labels))
        together = probs[:, start : start + _BLOCK].T @ probs
        # The square root of a count has a standard deviation of a half.
        scores = 2 * np.abs(np.sqrt(together) - np.sqrt(n_rows * np.outer(mean[own], mean)))
        scores[own - start, own] = -1
        best = np.argsort(-scores, axis=1, kind="stable")[:, :_NEIGHBOURS]
        label, rank = np.nonzero(np.take_along_axis(scores, best, 1) >= least)
        found.append((best[label, rank], own[label]))
    other, label = map(np.concatenate, zip(*found, strict=True))
    return other, label
