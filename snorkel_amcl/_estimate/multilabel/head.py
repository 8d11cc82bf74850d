"""From the votes' logits to probabilities: how labels go together, and what gold labels change."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, logit

from ..._inputs.multilabel_answers import SILENT, YES, Answers
from ..._utils.arrays import Array, Sparse
from ..._utils.descent import descend
from ..._utils.progress import tick
from . import constants
from .sampling import sample_by
from .sources import SourceModel

_MOST_STEPS = 60
_SETTLED = 1e-4  # The squared gradient for each parameter, in the posterior's standard deviations.
_BLOCK = 1000  # Labels that are compared with all the others at a time.


@dataclass(frozen=True, eq=False)
class Head:
    """With z the votes' logits and q their probabilities, a label's logit is

        scale z + intercept + q @ links + by_count log(1 + the sum of q over the other labels)

    plus `extra` weights on the votes. With probability `noise` that verdict is beside the point,
    and the label is there at its `base` rate.
    """

    scale: float
    intercept: Array
    links: Sparse  # CSR, (labels, labels).
    by_count: float
    noise: float
    base: Array
    extra: Array | None = None  # (2, sources, labels)

    def logits(self, answers: Answers, votes: Array, probs: Array) -> Array:
        logits = self.scale * votes + self.intercept + self.by_count * _count(probs)
        if self.links.nnz:
            logits += probs @ self.links
        return logits if self.extra is None else logits + answers.total(self.extra)

    def probabilities(self, logits: Array) -> Array:
        return (1 - self.noise) * expit(logits) + self.noise * self.base


def _count(probs: Array) -> Array:
    return np.log1p(np.maximum(probs.sum(axis=1, keepdims=True) - probs, 0))


def fit_links(model: SourceModel, votes: Array) -> Head:
    """Let the votes on a row's other labels set the prior of each, by maximum likelihood."""
    probs, n_labels = expit(votes), votes.shape[1]
    near = _neighbours(probs)
    interest = probs + (probs @ near) / constants.NEIGHBOURS + probs.mean(axis=0) + 1e-6
    cells, weights = sample_by(interest, constants.MOST_TERMS // (constants.NEIGHBOURS + 2))
    row, label = np.divmod(cells, n_labels)
    count, mean = _count(probs), probs.mean(axis=0, dtype=float)
    usual = count.mean(axis=0, dtype=float)
    families = [
        constants.LINK_SPREAD * _link_terms(near, probs, mean, row, label),
        constants.COUNT_SPREAD * (count.ravel()[cells] - usual[label])[:, None],
        constants.LINK_SPREAD * _one_hot(label, n_labels),
    ]
    prior = logit(model.prevalence)[label]
    evidence = votes.ravel()[cells] - prior

    def loss(shift: Array) -> tuple[float, Array]:
        before, after = prior + shift, prior + shift + evidence
        value = weights @ (np.logaddexp(0, before) - np.logaddexp(0, after))
        return value, weights * (expit(before) - expit(after))

    share = np.maximum(expit(prior), probs.ravel()[cells] / 4)
    links, by_count, shift = _regress(families, loss, weights * share * (1 - share))
    links = _as_links(near, constants.LINK_SPREAD * links)
    by_count = constants.COUNT_SPREAD * by_count[0]
    intercept = constants.LINK_SPREAD * shift - mean @ links - by_count * usual
    noise = model.dependence * min(1 - model.reliability, constants.MOST_NOISE)
    return Head(1.0, intercept, links, by_count, noise, model.prevalence)


def learn(head: Head, model: SourceModel, answers: Answers, gold: Array) -> Head:
    """The likeliest head given (rows, labels) gold, under a normal prior around this one."""
    if not ((gold != SILENT) & (gold != YES)).any():  # Only yeses say nothing of how often.
        return head
    (n_sources, n_labels), known = model.weights.shape[1:], gold != SILENT
    votes = (answers.total(model.weights) + model.intercept).astype(np.float32)
    probs = expit(votes)
    logits = head.logits(answers, votes, probs)
    interest = known * (expit(logits) + (gold == YES) + model.prevalence).astype(np.float32)
    per_cell = 12 + 2 * (answers.listed.nnz + len(answers.row) / n_labels) / len(answers)
    cells, weights = sample_by(interest, int(constants.MOST_TERMS / per_cell))
    row, label = np.divmod(cells, n_labels)
    logits, truth = logits.ravel()[cells], gold.ravel()[cells] == YES

    cast = answers.votes_on(cells).tocoo()
    side = (cast.data == YES) * n_sources + cast.col.astype(np.int64)
    place = side * n_labels + label[cast.row]
    places, pair = np.unique(place, return_inverse=True)
    strength = model.weights.ravel()[place]
    near = sp.csr_array(
        (np.ones(head.links.nnz), head.links.indices, head.links.indptr), head.links.shape
    )
    spread = float(np.interp(model.dependence, (0, 1), constants.GOLD_INTERCEPT))
    mean = model.prevalence
    families = [
        spread * _one_hot(label, n_labels),
        np.full((len(cells), 1), constants.GOLD_SHIFT),
        constants.GOLD_SCALE * logits[:, None],
        constants.GOLD_SOURCE * _terms(strength, cast.row, side, (len(cells), 2 * n_sources)),
        constants.GOLD_PAIR * _terms(np.ones(len(pair)), cast.row, pair, (len(cells), len(places))),
        constants.GOLD_LINK * _link_terms(near, probs, mean, row, label),
    ]
    base, noise = logit(head.base)[label], logit(max(head.noise, constants.LEAST_NOISE))
    design = sp.hstack([sp.csr_array(family) for family in families], format="csr")
    n_shifts = n_labels + 1
    shifts = design[:, :n_shifts]  # These move the base rate too.

    def objective(point: Array) -> tuple[float, Array]:
        chance = expit(noise + constants.GOLD_NOISE * point[-1])
        verdict, rate = expit(logits + design @ point[:-1]), expit(base + shifts @ point[:n_shifts])
        p = np.clip(verdict + chance * (rate - verdict), 1e-12, 1 - 1e-12)
        slope = weights * np.where(truth, -1 / p, 1 / (1 - p))
        gradient = np.append(
            design.T @ (slope * (1 - chance) * verdict * (1 - verdict)),
            constants.GOLD_NOISE * chance * (1 - chance) * (slope @ (rate - verdict)),
        )
        gradient[:n_shifts] += shifts.T @ (slope * chance * rate * (1 - rate))
        return -weights @ np.log(np.where(truth, p, 1 - p)), gradient

    start = expit(logits)
    curvature = design.power(2).T @ (weights * start * (1 - start))
    point = _minimise(objective, np.append(curvature, 0.05 * weights @ truth))
    own, shared, scale, source, pairs, links, more_noise = _split(point, [*families, None])
    shift, scale = spread * own + constants.GOLD_SHIFT * shared, 1 + constants.GOLD_SCALE * scale[0]
    extra = model.weights * (constants.GOLD_SOURCE * source).reshape(2, n_sources, 1)
    extra.flat[places] += constants.GOLD_PAIR * pairs
    links = _as_links(near, constants.GOLD_LINK * links)
    return replace(
        head,
        scale=scale,
        intercept=scale * head.intercept + shift - mean @ links,
        links=scale * head.links + links,
        by_count=scale * head.by_count,
        noise=float(expit(noise + constants.GOLD_NOISE * more_noise[0])),
        base=expit(logit(head.base) + shift),
        extra=extra,
    )


def _neighbours(probs: Array) -> Sparse:
    """(labels, labels) CSR, with a 1 at [a, b] if a is among those most related to b."""
    n_rows, n_labels = probs.shape
    mean, found = probs.mean(axis=0), []
    for start in range(0, n_labels, _BLOCK):
        own = np.arange(start, min(start + _BLOCK, n_labels))
        together = probs[:, own[0] : own[-1] + 1].T @ probs
        # The square root of a count has a standard deviation of a half.
        scores = 2 * np.abs(np.sqrt(together) - np.sqrt(n_rows * np.outer(mean[own], mean)))
        scores[own - start, own] = 0
        best = np.argsort(-scores, axis=1, kind="stable")[:, : constants.NEIGHBOURS]
        label, rank = np.nonzero(
            np.take_along_axis(scores, best, 1) > np.sqrt(np.log(n_labels) / 2)
        )
        found.append((best[label, rank], own[label]))
    other, label = map(np.concatenate, zip(*found, strict=True))
    return sp.csr_array((np.ones(len(label), np.float32), (other, label)), (n_labels, n_labels))


def _link_terms(near: Sparse, probs: Array, mean: Array, row: Array, label: Array) -> Sparse:
    """(cells, links): each neighbour's probability on the cell's row, less its mean."""
    numbered = _as_links(near, np.arange(1.0, near.nnz + 1)).T.tocsr()[label].tocoo()
    values = probs[row[numbered.row], numbered.col] - mean[numbered.col]
    return _terms(values, numbered.row, numbered.data.astype(int) - 1, (len(row), near.nnz))


def _as_links(near: Sparse, values: Array) -> Sparse:
    return sp.csr_array((values, near.indices, near.indptr), near.shape)


def _terms(values: Array, row: Array, column: Array, shape: tuple[int, int]) -> Sparse:
    return sp.csr_array((values, (row, column)), shape)


def _one_hot(label: Array, n_labels: int) -> Sparse:
    return _terms(np.ones(len(label)), np.arange(len(label)), label, (len(label), n_labels))


def _regress(families: list, loss: Callable, variance: Array) -> list[Array]:
    design = sp.hstack([sp.csr_array(family) for family in families], format="csr")

    def objective(point: Array) -> tuple[float, Array]:
        value, slope = loss(design @ point)
        return value, design.T @ slope

    return _split(_minimise(objective, design.power(2).T @ variance), families)


def _split(point: Array, families: list) -> list[Array]:
    return np.split(point, np.cumsum([family.shape[1] for family in families[:-1]]))


def _minimise(loss: Callable[[Array], tuple[float, Array]], curvature: Array) -> Array:
    """The mode under a standard normal prior. `curvature` estimates the loss's."""

    def objective(point: Array) -> tuple[float, Array]:
        value, gradient = loss(point)
        return value + point @ point / 2, gradient + point

    for here in islice(descend(objective, np.zeros(len(curvature)), curvature + 1), _MOST_STEPS):
        tick("estimate")
        if np.mean(here.gradient**2 / (curvature + 1)) < _SETTLED:
            break
    return here.point
