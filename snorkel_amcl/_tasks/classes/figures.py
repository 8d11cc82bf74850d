"""The figures that the gate reads: what kind of panel this is, and how well each model fits it.

Many are logarithms, with a small number added that keeps them finite. The gate standardises them,
so their scales do not matter, but it must be fitted again after any change to them.
"""

from __future__ import annotations

import numpy as np

from ..._utils.arrays import Array, dense, systematic_counts
from .latent import MOST_ROWS, logits_of
from .panel import TINY, Panel

_MOST_COLUMNS = 48  # The test of fit looks at those with most votes.
_MOST_LOGITS = 10_000  # The models' labels are compared on about this many rows times classes.


def panel_figures(panel: Panel, skills: Array) -> list[float | Array]:
    """The sizes, the kinds of source by their shares of the votes, and the one-coin `skills`."""
    share, voice = panel.vote_share, panel.voice + TINY
    mean_skill = share @ skills
    return [
        np.log(min(panel.size, MOST_ROWS)),
        np.log(panel.n_classes),
        np.log(panel.turnout),
        -np.log(share @ (share / voice)),  # The effective number of sources.
        share @ panel.coverage,
        share @ panel.rule,
        share @ panel.indirect,
        share @ panel.contrast,
        share @ (panel.novelty / voice),  # Near copies lower this...
        share @ voice,  # ...and exact ones this.
        panel.class_votes.max(),
        mean_skill,
        np.sqrt(share @ (skills - mean_skill) ** 2),
    ]


def balance_figures(panel: Panel) -> list[float]:
    """Whether it is known, how uneven it is, and how far a class's votes exceed its rows."""
    if panel.balance is None:
        return [0, 0, 0]
    voted = panel.voted_counts.sum() / panel.size
    surplus = np.log(voted * (panel.class_votes / panel.balance).max())
    return [1, panel.balance.max() - 1 / panel.n_classes, np.tanh(surplus)]


def label_figures(panel: Panel, models: Array) -> tuple[Array, Array]:
    """How far the learned models overrule majority vote, and each model's margin."""
    rows, share = panel.rows.quick, panel.voted_counts / panel.voted_counts.sum()
    size = max(_MOST_LOGITS // panel.n_classes, 200)
    if len(rows) > 2 * size:
        drawn = systematic_counts(share.cumsum() * size)
        rows, share = rows.take(np.flatnonzero(drawn)), drawn[drawn > 0] / size
    logits, share = logits_of(rows, models), share.astype(rows.matrix.dtype)
    margins = -(logits @ share).mean(axis=1).astype(float)
    labels = (logits[1:] > -1e-4).astype(share.dtype)
    labels /= labels.sum(axis=1, keepdims=True)  # A tie is shared among its classes.
    # By how much each model's label trails in the majority vote, beside an average class.
    overruled = -(labels * logits[0] @ share).sum(axis=1) / (margins[0] + TINY)
    # How far each model's commonest label exceeds the commonest vote.
    commonest = (labels @ share).max(axis=1) - panel.class_votes.max()
    return np.append(np.log(np.append(overruled, margins[[0, -1]]) + 0.01), commonest), margins


def misfit_figures(panel: Panel, seen: Array) -> list[float]:
    """Pearson's test of whether sources are independent given each latent model's classes.

    It compares how many rows each two outputs share with how many the model expects.
    """
    votes = panel.votes * panel.voice[panel.source] * (panel.votes > TINY)
    columns = np.argsort(-votes, kind="stable")[: min(np.count_nonzero(votes), _MOST_COLUMNS)]
    source, cells, size = panel.source[columns], panel.rows.cells, min(panel.size, MOST_ROWS)
    observed = panel.rows.products(columns)

    # (models, columns, columns): each pair's share of the rows less the model's, and its variance.
    joint = np.array([dense(cells.table(each)[columns]) for each in seen])
    class_rows = seen[:, None, cells.balance] + TINY
    rates, shares = np.minimum(joint / class_rows, 1), class_rows / panel.size
    residual = observed - (rates * shares) @ rates.transpose(0, 2, 1)
    spread, half_a_row = rates * (1 - rates), 0.5 / size
    variance = (spread * shares) @ spread.transpose(0, 2, 1) + half_a_row

    # What each pair counts for. Each is there twice. The one-coin model allows for near copies, so
    # its test leaves them out.
    apart, novelty = (source[:, None] != source) / 2, panel.novelty[source]
    distinct = np.outer(novelty, novelty) * (1 - panel.copies.among(panel.numbers[source]))
    pairs = np.array([apart * distinct, apart])
    freedom = (pairs * (1 - half_a_row / variance)).sum(axis=(1, 2))  # 0 if no rows are expected.
    precision = size * pairs / variance
    misfit = (precision * residual**2).sum(axis=(1, 2))
    # The same statistic for sources that are not related at all.
    mass = panel.votes[columns] / panel.size
    association = (precision * (observed - np.outer(mass, mass)) ** 2).sum(axis=(1, 2))
    # Whether outputs that mean the same come together more often than Dawid-Skene expects, or less.
    meaning = dense(cells.table(cells.meaning)[columns])
    alike = pairs[0] * (meaning @ meaning.T)
    excess = np.vdot(alike, residual[1]) / np.sqrt(np.vdot(alike, variance[1]) / size + TINY)
    return [
        *np.log((misfit + 1) / (freedom + 1)),
        *np.log((misfit + 1) / (association + 1)),
        np.log1p(freedom[1]),
        np.arcsinh(excess),
    ]
