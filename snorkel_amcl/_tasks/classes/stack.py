"""The four models of the votes, and their blend. Each is a table of weights on the cells."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..._estimate.gate import load_gate
from ..._utils.arrays import Array
from .figures import balance_figures, label_figures, misfit_figures, panel_figures
from .latent import fit_latent
from .one_coin import OneCoin
from .panel import TINY, Panel

GATE = Path(__file__).with_name("gate.json")  # `python -m tools.fit_gate` writes it.
_LONE_VOTE = 2.0  # The log odds of a vote on two classes that is 88% right.
_FIRST_SHARPNESS = 3.0  # EM starts from nearly hard labels, as Dawid and Skene did.


@dataclass(frozen=True, eq=False)
class Stack:
    models: Array  # (models, cells): the two votes, the one-coin model and Dawid-Skene.
    terms: Array  # (terms, cells)
    figures: Array
    margins: Array  # By model.

    @classmethod
    def of(cls, panel: Panel) -> Stack:
        majority, one_coin = _vote(panel, panel.voice), OneCoin(panel)
        guesses = [_first_guess(panel, voices) for voices in (panel.novelty, panel.voice)]
        weighted, latent = fit_latent(panel, one_coin, np.array(guesses))
        models = np.array([majority, weighted, *latent.weights])
        of_labels, margins = label_figures(panel, models)
        figures = [
            *panel_figures(panel, one_coin.skills(latent.seen[0])),
            *balance_figures(panel),
            *of_labels,
            *misfit_figures(panel, latent.seen),
        ]
        return cls(models, np.array(_biases(panel, majority)), np.array(figures, float), margins)

    def blend(self) -> tuple[Array, float]:
        """The weights on the cells, and the gate's trust: what the latent models count for."""
        coefficients = load_gate(GATE).coefficients(self.figures, self.margins)
        weights = coefficients @ np.concatenate([self.models, self.terms])
        return weights, float(coefficients[: len(self.models)][-2:].sum())


def _vote(panel: Panel, voices: Array) -> Array:
    """Count each source's vote in proportion to its voice.

    Votes err partly together, so a row's logits grow as the square root of their number. In the
    same way, attributes that describe one thing count as the square root of their number.
    """
    n_attributes = float(panel.coverage @ (panel.indirect & panel.meaningful))
    voices = panel.meaningful * voices / np.where(panel.indirect, max(n_attributes, 1) ** 0.5, 1)
    voices *= (panel.voice @ panel.spoken) / (voices @ panel.spoken)
    voices *= (_LONE_VOTE + np.log(panel.n_classes / 2)) / np.sqrt(panel.turnout)
    weights = panel.weights(voices[panel.cell_source] * panel.meaning)
    if panel.balance is None:
        return weights
    return panel.rows.cells.with_silent_rows_at(weights, panel.balance)


def _first_guess(panel: Panel, voices: Array) -> Array:
    """A sharp vote in which a source that says the same on most rows counts little."""
    vote = _vote(panel, voices * panel.variety * (1 - panel.rule * panel.coverage) + TINY)
    return panel.weights(_FIRST_SHARPNESS * vote[panel.own_cells], panel.log_balance)


def _biases(panel: Panel, vote: Array) -> list[Array]:
    """Terms that the gate may add to the rows that have a vote, with either sign.

    One is the `vote`'s mean, which may show a common class or a bias that the sources share. The
    other is the known balance.
    """
    sums = panel.votes[panel.column] * vote[panel.own_cells]
    mean = np.bincount(panel.label, sums, panel.n_classes) / panel.voted_counts.sum()
    biases = mean - mean.mean(), panel.log_balance
    return [panel.weights(0, bias, voted_only=True) for bias in biases]
