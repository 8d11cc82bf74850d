"""Which sources guess.

In the one-coin model, a source knows a row's class with a probability that is its skill, and
otherwise names a class at random. Each vote is judged by the gold label, or else by what the other
sources say of its row, so that no source vouches for itself. The skills' distribution is fitted to
all the sources (empirical Bayes), so that a few unlucky votes do not condemn one of a good crowd.
"""

from __future__ import annotations

import numpy as np

from .._data.columns import OWN
from .._data.design import Design
from .._estimate.em import run_em
from .._utils.arrays import Array, dense, softmax
from .matrices import by_row_and_source, hardened, in_batches, opinions_of
from .sample import Sample

_SKILLS = np.linspace(0.05, 0.95, 10)
_LOW_SKILL = 0.2  # Below it, a source of two even classes is right on less than 60% of its votes.
_SURE_ENOUGH = 0.5
_STANDARD_ERRORS = 4.0


def guessers(sample: Sample, labeled: Design) -> tuple[Array, Array]:
    """The sources whose skill is probably low, and those of them that are clearly below chance.

    `labeled` holds the gold labels that tell of the other rows.
    """
    design, n_sources = sample.design, sample.predictor.layout.n_sources
    shares = np.maximum(design.share @ sample.probabilities, 1e-9)
    log_likelihood = np.zeros((n_sources, len(_SKILLS)))
    lead, variance = np.zeros((2, n_sources))  # Of a source's right votes over a guesser's.

    def add(sources: Array, weights: Array, if_known: Array, if_guessed: Array) -> None:
        lead[:] += np.bincount(sources, weights * (if_known - if_guessed), n_sources)
        variance[:] += np.bincount(sources, weights * (if_known - if_guessed) ** 2, n_sources)
        ratio = if_known / np.maximum(if_guessed, 1e-300) + (if_guessed == 0)
        for at, skill in enumerate(_SKILLS):
            terms = weights * np.log1p(skill * (ratio - 1))
            log_likelihood[:, at] += np.bincount(sources, terms, n_sources)

    unlabeled = 1.0
    if labeled:
        matrix = hardened(labeled.matrix, design.cells.source)[:, OWN]
        rows, sources, outputs = by_row_and_source(matrix, design.cells.source)
        said = opinions_of(outputs, design.cells)
        right = said.multiply(labeled.gold()[rows]).sum(axis=1)
        add(sources, labeled.weights[rows], right, said @ shares)
        unlabeled = max(1 - labeled.weights.sum() / design.weights.sum(), 0)

    # A sampled row stands for many, but is the evidence of few.
    evidence = unlabeled * design.weights**2 / (design.weights + design.noise)
    for batch in in_batches(design):
        rows, sources, outputs = by_row_and_source(design.matrix[batch, OWN], design.cells.source)
        scores = sample.scores[batch][rows] - dense(outputs @ sample.predictor.weights[OWN])
        said = opinions_of(hardened(outputs, design.cells.source), design.cells)
        right = said.multiply(sample.predictor.linked(scores)).sum(axis=1)
        add(sources, evidence[batch][rows] * (np.bincount(rows)[rows] > 1), right, said @ shares)

    _, posterior = run_em(
        softmax(log_likelihood),
        lambda posterior: posterior.sum(axis=0) + 1,  # One more source at each skill smooths it.
        lambda counts: softmax(log_likelihood + np.log(counts)),
        share=np.full(n_sources, 1 / n_sources),
        max_steps=50,
        tolerance=1e-3,
    )
    low = _SKILLS < _LOW_SKILL
    # Its own votes must have doubled the chance too, or a poor crowd would condemn all its workers.
    own_evidence = softmax(log_likelihood) @ low > 2 * low.mean()
    guessing = own_evidence & (posterior @ low > _SURE_ENOUGH)
    return guessing, guessing & (lead < -_STANDARD_ERRORS * np.sqrt(variance))
