"""The figures that the gate reads: what kind of panel this is, and how well each model fits it.

Most are logarithms, with a small number added that keeps them finite. The gate standardises them,
so their scales do not matter, but it must be fitted again after any change to them.
"""

from __future__ import annotations

import numpy as np

from ..._data.design import Design
from ..._utils.arrays import Array, dense, systematic_counts
from .dawid_skene import DISTINCT
from .duplicates import UNRELATED
from .latent import MOST_ROWS, logits_of
from .one_coin import OneCoin
from .panel import TINY, Panel

_MOST_COLUMNS = 48  # The test of fit looks at those with most votes.
_MOST_LOGITS = 15_000  # The models' labels are compared on about this many rows times classes.
_ONE_COIN, _DISTINCT = 0, 1 + DISTINCT  # Their places among the latent models.


def panel_figures(panel: Panel) -> list[float]:
    """The sizes, and the kinds of source by their shares of the votes."""
    share, voice = panel.vote_share, panel.voice + TINY
    voted = panel.voted_counts.sum() / panel.size
    return [
        np.log(min(panel.size, MOST_ROWS)),
        np.log(panel.n_classes),
        np.log(panel.turnout),
        -np.log(share @ (share / voice)),  # The effective number of sources.
        np.log(min(share @ panel.spoken, MOST_ROWS)),  # The votes of a typical source.
        share @ panel.coverage,
        share @ panel.rule,
        share @ panel.indirect,
        share @ panel.contrast,
        share @ (panel.novelty / voice),  # Near copies lower this...
        share @ voice,  # ...and exact ones this.
        np.log(1.005 - panel.copies.pairs.correlation.max(initial=UNRELATED)),
        share @ panel.variety,
        panel.class_votes.max(),
        np.log(voted),
        *_balance_figures(panel, voted),
    ]


def _balance_figures(panel: Panel, voted: float) -> list[float]:
    """Whether it is known, how uneven it is, and how far a class's votes exceed its rows."""
    if panel.balance is None:
        return [0, 0, 0]
    surplus = np.log(voted * (panel.class_votes / panel.balance).max())
    return [1, panel.balance.max() - 1 / panel.n_classes, np.tanh(surplus)]


def one_coin_figures(panel: Panel, one_coin: OneCoin, seen: Array) -> list[float]:
    """The mean, spread and least of the sources' skills, and how far skills explain the outputs.

    The last is Pearson's statistic for how often each source gives each output.
    """
    skills, cells = one_coin.skills_in(seen), panel.rows.cells
    mean = panel.vote_share @ skills
    spread = np.sqrt(panel.vote_share @ (skills - mean) ** 2)

    skill, spoken = np.maximum(skills, 0)[panel.source], panel.spoken[panel.source]
    fitting = panel.by_column(panel.meaning * seen[cells.balance][panel.label]) / panel.size
    expected = spoken * (skill * fitting + (1 - skill) * panel.chance) + 1
    tested = (panel.voice * (1 - panel.rule))[panel.source]
    bias = tested @ ((panel.votes + 1 - expected) ** 2 / expected) * min(MOST_ROWS / panel.size, 1)
    return [
        mean,
        spread,
        max(skills[panel.meaningful].min(), -1),
        np.log(bias / (tested.sum() + 1) + 0.3),
    ]


def label_figures(panel: Panel, models: Array) -> tuple[list[float], Array]:
    """How far the models' labels differ from the first's and the last's, and each one's margin."""
    rows, share = _voted_sample(panel)
    logits = logits_of(rows, models)
    margins = -(logits @ share).mean(axis=1).astype(float)
    labels = (logits[1:] > -1e-4).astype(share.dtype)
    labels /= labels.sum(axis=1, keepdims=True)  # A tie is shared among its classes.
    # By how much each model's label trails in the majority vote, beside an average class.
    overruled = -(labels * logits[0] @ share).sum(axis=1) / (margins[0] + TINY)
    apart = (np.abs(labels[:-1] - labels[-1]) @ share).sum(axis=1)
    # How far each model's commonest label exceeds the commonest vote.
    commonest = (labels @ share).max(axis=1) - panel.class_votes.max()
    logs = np.log(np.concatenate([margins + 0.01, overruled + 0.01, apart + 0.02]))
    return [*logs, *commonest], margins


def _voted_sample(panel: Panel) -> tuple[Design, Array]:
    """The rows with a vote and their shares. Of many, a systematic sample is enough."""
    rows, share = panel.rows.quick, panel.voted_counts / panel.voted_counts.sum()
    size = max(_MOST_LOGITS // panel.n_classes, 200)
    if len(rows) > 2 * size:
        drawn = systematic_counts(share.cumsum() * size)
        at = np.flatnonzero(drawn)
        rows, share = rows.take(at), drawn[at] / size
    return rows, share.astype(rows.matrix.dtype)


def misfit_figures(panel: Panel, seen: Array) -> list[float]:
    """Pearson's test of whether sources are independent given each model's classes.

    It compares how many rows each two outputs share with how many the model expects. Only the full
    Dawid-Skene model takes copies for independent, so only its test counts their pairs.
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
    spread = rates * (1 - rates)
    variance = (spread * shares) @ spread.transpose(0, 2, 1) + 0.5 / size

    # What each pair counts for. Each is there twice, and one with no rows to expect has no freedom.
    pairs = np.repeat([source[:, None] != source], len(seen), axis=0) / 2
    novelty, unlike = panel.novelty[source], 1 - panel.copies.among(panel.numbers[source])
    pairs[[_ONE_COIN, _DISTINCT]] *= np.outer(novelty, novelty) * unlike
    freedom = np.einsum("mab,mab->m", pairs, 1 - 0.5 / size / variance)
    precision = size * pairs / variance
    misfit = np.einsum("mab,mab->m", precision, residual**2)
    # The same statistic for sources that are not related at all.
    mass = panel.votes[columns] / panel.size
    association = np.einsum("mab,ab->m", precision, (observed - np.outer(mass, mass)) ** 2)
    # Whether outputs that mean the same come together more often than expected, or less.
    meaning = dense(cells.table(cells.meaning)[columns])
    alike = pairs[_DISTINCT] * (meaning @ meaning.T)
    noise = np.sqrt(np.vdot(alike, variance[_DISTINCT]) / size + TINY)
    excess = np.vdot(alike, residual[_DISTINCT]) / noise
    return [
        *np.log((misfit + 1) / (freedom + 1)),
        *np.log((misfit + 1) / (association + 1)),
        *np.arcsinh((misfit - freedom) / np.sqrt(2 * freedom + 1))[1:],  # As a z-score.
        *np.log1p(freedom[1:]),
        np.arcsinh(excess),
        *np.log(panel.n_classes * shares.min(axis=2).ravel() + 0.01),  # The rarest class.
    ]
