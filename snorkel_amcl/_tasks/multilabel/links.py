"""How labels go together: the votes on a row's other labels set the prior of each."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, logit

from ..._utils.arrays import Array, Sparse
from . import constants
from .head import Head, Regression, by_label, count_of_others, link_terms, with_values
from .sampling import sample_by
from .sources import SourceModel

_BLOCK = 1000  # Labels that are compared with all the others at a time.


def fit_links(model: SourceModel, votes: Array) -> Head:
    """The head under which the votes are likeliest, from their (rows, labels) logits."""
    probs, n_labels = expit(votes), votes.shape[1]
    near, count = _neighbours(probs), count_of_others(probs)
    mean, usual = probs.mean(axis=0, dtype=float), count.mean(axis=0, dtype=float)
    interest = probs + (probs @ near) / constants.NEIGHBOURS + mean.astype(np.float32)
    cells, weights = sample_by(interest, constants.MOST_TERMS // (constants.NEIGHBOURS + 2))
    row, label = np.divmod(cells, n_labels)
    terms = {
        "links": link_terms(near, probs, mean, row, label),
        "count": (count.ravel()[cells] - usual[label])[:, None],
        "intercept": by_label(1.0, label, n_labels),
    }
    regression = Regression(terms, model.spreads(constants.LINK_SPREADS))
    prior = logit(model.prevalence)[label]
    evidence = votes.ravel()[cells] - prior

    def loss(point: Array) -> tuple[float, Array]:
        before = prior + regression.matrix @ point
        value = weights @ (np.logaddexp(0, before) - np.logaddexp(0, before + evidence))
        return value, regression.matrix.T @ (weights * (expit(before) - expit(before + evidence)))

    share = np.maximum(expit(prior), probs.ravel()[cells] / 4)
    found = regression.mode(loss, weights * share * (1 - share))
    links, by_count = with_values(near, found["links"]), np.repeat(found["count"], n_labels)
    intercept = found["intercept"] - mean @ links - by_count * usual
    noise = model.dependence * min(1 - model.reliability, constants.MOST_NOISE)
    return Head(np.ones(n_labels), intercept, links, by_count, noise, model.prevalence)


def _neighbours(probs: Array) -> Sparse:
    """(labels, labels) CSR, with a 1 at [a, b] if a is among those most related to b."""
    n_rows, n_labels = probs.shape
    mean, found = probs.mean(axis=0), []
    # Chance alone gives large scores among many labels. A few labels are all neighbours.
    least = np.sqrt(np.log(n_labels) / 2) * (n_labels > constants.NEIGHBOURS + 1)
    for start in range(0, n_labels, _BLOCK):
        own = np.arange(start, min(start + _BLOCK, n_labels))
        together = probs[:, start : start + _BLOCK].T @ probs
        # The square root of a count has a standard deviation of a half.
        scores = 2 * np.abs(np.sqrt(together) - np.sqrt(n_rows * np.outer(mean[own], mean)))
        scores[own - start, own] = -1
        best = np.argsort(-scores, axis=1, kind="stable")[:, : constants.NEIGHBOURS]
        label, rank = np.nonzero(np.take_along_axis(scores, best, 1) >= least)
        found.append((best[label, rank], own[label]))
    other, label = map(np.concatenate, zip(*found, strict=True))
    return sp.csr_array((np.ones(len(label), np.float32), (other, label)), (n_labels, n_labels))
