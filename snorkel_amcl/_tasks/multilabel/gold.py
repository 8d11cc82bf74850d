"""What gold labels change: a regression whose prior is centred on the label-free model."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, logit

from ..._utils.arrays import Array
from . import constants
from .answers import NO, SILENT, YES, Answers
from .head import Head, Regression, by_label, count_of_others, link_terms, with_values
from .sampling import sample_by
from .sources import SourceModel

_EMPTY_ROWS = 5  # A random sample that should have this many has none in under 1% of draws.


def learn(head: Head, model: SourceModel, answers: Answers, gold: Array) -> Head:
    """The likeliest head, given (rows, labels) gold on the rows of `answers`."""
    _, n_sources, n_labels = model.weights.shape
    votes = model.logits(answers)
    probs = expit(votes)
    logits = head.logits(answers, votes, probs)
    if _unrelated(gold, head.probabilities(logits)):
        raise ValueError(
            f"The gold labels of {len(gold):,} rows agree with the sources no more than by chance. "
            "They are probably misaligned: check that each is on the row of its answers, with the "
            "same order or index and the same order of labels, or fit without them."
        )
    if _picked_for_their_values(gold, head.probabilities(logits), model.prevalence):
        return head
    interest = (gold != SILENT) * (expit(logits) + (gold == YES) + model.prevalence)
    per_cell = 14 + 2 * (answers.listed.nnz + len(answers.row) / n_labels) / len(answers)
    cells, weights = sample_by(interest, int(constants.MOST_TERMS / per_cell))
    row, label = np.divmod(cells, n_labels)
    logits, truth, count = logits.ravel()[cells], gold.ravel()[cells] == YES, count_of_others(probs)
    usual = count.mean(axis=0, dtype=float)

    cast = answers.votes_on(cells).tocoo()
    side = (cast.data == YES) * n_sources + cast.col.astype(np.int64)
    places, pair = np.unique(side * n_labels + label[cast.row], return_inverse=True)
    strength = model.weights.ravel()[places][pair]
    terms = {
        "intercept": by_label(1.0, label, n_labels),
        "shift": np.ones((len(cells), 1)),
        "scale": logits[:, None],
        "label scale": by_label(logits, label, n_labels),
        "source": sp.csr_array((strength, (cast.row, side)), (len(cells), 2 * n_sources)),
        "pair": sp.csr_array((np.ones(len(pair)), (cast.row, pair)), (len(cells), len(places))),
        "links": link_terms(head.links, probs, model.prevalence, row, label),
        "count": (count.ravel()[cells] - usual[label])[:, None],
        "noise": np.zeros((len(cells), 1)),
    }
    spreads = model.spreads(constants.GOLD_SPREADS)
    for name in ("source", "pair"):
        spreads[name] *= np.clip(np.sqrt(len(gold) / constants.WIDEN_FROM), 1, constants.WIDEST)
    regression = Regression(terms, spreads)
    matrix, shifts = regression.matrix, regression.matrix[:, : n_labels + 1]
    base, noise = logit(head.base), logit(max(head.noise, constants.LEAST_NOISE))

    def loss(point: Array) -> tuple[float, Array]:
        chance = expit(noise + spreads["noise"] * point[-1])
        verdict = expit(logits + matrix @ point)
        rate = expit(base[label] + shifts @ point[: n_labels + 1])  # The intercepts move it too.
        p = np.clip(verdict + chance * (rate - verdict), 1e-12, 1 - 1e-12)
        slope = weights * np.where(truth, -1 / p, 1 / (1 - p))
        gradient = matrix.T @ (slope * (1 - chance) * verdict * (1 - verdict))
        gradient[: n_labels + 1] += shifts.T @ (slope * chance * rate * (1 - rate))
        gradient[-1] = spreads["noise"] * chance * (1 - chance) * (slope @ (rate - verdict))
        return -weights @ np.log(np.where(truth, p, 1 - p)), gradient

    found = regression.mode(loss, weights * expit(logits) * expit(-logits))
    shift, scale = found["intercept"] + found["shift"], 1 + found["scale"] + found["label scale"]
    extra = model.weights * found["source"].reshape(2, n_sources, 1)
    extra.flat[places] += found["pair"]
    links = with_values(head.links, found["links"])
    return Head(
        scale,
        scale * head.intercept + shift - model.prevalence @ links - found["count"] * usual,
        with_values(links, links.data + scale[links.indices] * head.links.data),
        scale * head.by_count + found["count"],
        float(expit(noise + found["noise"][0])),
        expit(base + shift),
        extra,
    )


def _picked_for_their_values(gold: Array, probs: Array, prevalence: Array) -> bool:
    """Whether labels were given for being present, absent, or wrongly predicted.

    Those say nothing of the labels that were left open, or of the other rows.
    """
    known, wrong = gold != SILENT, (gold == YES) != (probs > 0.5)
    if not known.all():
        one_sided = not ((gold == YES).any() and (gold == NO).any())
        return bool(one_sided or wrong[known].mean() > 0.5)
    # Every row has a label, though all the rows have so few that many must have none.
    if (gold == YES).any(axis=1).all() and len(gold) * (1 - prevalence.sum()) > _EMPTY_ROWS:
        return True
    # Mistakes come in clusters, so a random sample has this many flawless rows or more.
    flawless = len(gold) * np.prod(1 - wrong.mean(axis=0))
    return bool((~wrong.any(axis=1)).sum() < flawless / 2 - np.sqrt(flawless))


def _unrelated(gold: Array, probs: Array) -> bool:
    """Whether whole labeled rows surely follow the estimate by no more than chance.

    The slope of the gold on the probabilities is 1 if those are calibrated, and 0 by chance.
    """
    whole = (gold != SILENT).all(axis=1)
    if whole.sum() < constants.ROWS_TO_TELL:
        return False
    truth, probs = (table - table.mean(axis=0) for table in (gold[whole] == YES, probs[whole]))
    spread = (probs**2).sum(axis=0)
    if not (truth.any() and spread.sum() > 1):
        return False
    error = np.sqrt(spread @ (truth**2).mean(axis=0)) / spread.sum()
    slope = (truth * probs).sum() / spread.sum()
    return bool(abs(slope) < 2.5 * error and slope + 3 * error < constants.RELATED)
