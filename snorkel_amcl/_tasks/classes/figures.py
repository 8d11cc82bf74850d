"""The figures that the gate reads: what kind of panel this is, and how well each model fits it."""

from __future__ import annotations

import numpy as np

from ..._utils.arrays import Array, dense
from .latent import LatentModels
from .panel import TINY, Panel

_MOST_COLUMNS = 48  # The test of fit looks at those with most votes.
_MOST_ROWS = 4000  # A misfit that takes more rows to see does no harm.


def panel_figures(panel: Panel) -> list[float]:
    """The sizes, and the kinds of source by their shares of the votes."""
    share, n_votes = panel.vote_share, panel.spoken @ panel.meaningful
    return [
        np.log(min(panel.size, _MOST_ROWS)),
        np.log(panel.n_classes),
        np.log(n_votes / panel.voted_counts.sum()),
        -np.log(share @ share),  # The effective number of sources.
        np.log(min(share @ panel.spoken, _MOST_ROWS)),
        share @ panel.coverage,
        share @ panel.rule,
        share @ panel.indirect,
        share @ panel.contrast,
        share @ panel.novelty,
        share @ panel.variety,
        panel.class_votes.max(),
        panel.balance is not None,
        0 if panel.balance is None else panel.balance.max() - 1 / panel.n_classes,
    ]


def model_figures(panel: Panel, logits: Array, latent: LatentModels) -> list[float]:
    """How far the models agree with the majority and each other, and what they make of the sources.

    `logits` is (models, classes, rows), less each row's highest, with the majority vote first.
    """
    share = (panel.voted_counts / panel.voted_counts.sum()).astype(logits.dtype)
    margin = -(logits[0] @ share).mean() + TINY
    # How far the class that a model picks trails in the majority vote.
    picked = logits[1:] == 0
    overruled = -(picked * logits[0] @ share).sum(axis=1) / margin
    apart = (np.abs(latent.probs[1:] - latent.probs[:-1]) @ share).sum(axis=1)
    rarest = latent.seen[:, panel.rows.cells.balance].min(axis=1) / panel.size
    skill = panel.vote_share @ latent.skills
    return [
        np.log(margin + 0.01),
        *np.log(overruled + 0.01),
        *np.log(apart + 0.01),
        *np.log(panel.n_classes * rarest[:-1] + 0.01),
        skill,
        np.sqrt(panel.vote_share @ (latent.skills - skill) ** 2),
        latent.skills[panel.meaningful].min(),
    ]


def misfit_figures(panel: Panel, latent: LatentModels) -> list[float]:
    """Pearson's test of whether sources are independent given each model's classes.

    It compares how many rows each two outputs share with how many the model expects. In the test of
    a model that merges near copies, their pairs count less.
    """
    votes = panel.votes * panel.meaningful[panel.source]
    columns = np.argsort(-votes, kind="stable")[: min(np.count_nonzero(votes), _MOST_COLUMNS)]
    source, cells, size = panel.source[columns], panel.rows.cells, min(panel.size, _MOST_ROWS)
    observed = panel.rows.products(columns)

    seen = np.array([dense(cells.table(each)[columns]) for each in latent.seen[:3]])
    class_rows = latent.seen[:3, None, cells.balance] + TINY
    rates, shares = np.minimum(seen / class_rows, 1), class_rows / panel.size
    residual = observed - (rates * shares) @ rates.transpose(0, 2, 1)
    spread = rates * (1 - rates)
    variance = (spread * shares) @ spread.transpose(0, 2, 1) + 0.5 / size

    pairs = np.repeat([source[:, None] != source], 3, axis=0) / 2
    pairs[2] *= np.outer(panel.novelty[source], panel.novelty[source])
    freedom = np.einsum("mab,mab->m", pairs, 1 - 0.5 / size / variance)
    precision = size * pairs / variance
    misfit = np.einsum("mab,mab->m", precision, residual**2)
    mass = votes[columns] / panel.size
    association = precision.reshape(3, -1) @ ((observed - np.outer(mass, mass)) ** 2).ravel()
    # Whether outputs that mean the same come together more often than expected, or less.
    meaning = dense(cells.table(cells.meaning)[columns])
    alike = pairs[1] * (meaning @ meaning.T)
    excess = np.vdot(alike, residual[1]) / np.sqrt(np.vdot(alike, variance[1]) / size + TINY)
    return [
        *np.log((misfit + 1) / (freedom + 1)),
        *np.log((misfit + 1) / (association + 1)),
        *np.log1p(freedom[1:]),
        np.arcsinh(excess),
    ]
