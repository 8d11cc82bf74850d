"""The models of the votes, and what the gate needs to blend them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..._estimate.gate import load_gate
from ..._utils.arrays import Array
from .figures import label_figures, misfit_figures, one_coin_figures, panel_figures
from .latent import fit_latent
from .one_coin import OneCoin
from .panel import Panel
from .votes import distinct_vote, majority_vote, tilts

GATE = Path(__file__).with_name("gate.json")  # `python -m tools.fit_gate` writes it.
_FIRST_SHARPNESS = 3.0  # EM starts from nearly hard labels, as Dawid and Skene did.


@dataclass(frozen=True, eq=False)
class Stack:
    models: Array  # (models, cells): the two votes, the one-coin model and Dawid-Skene's forms.
    terms: Array  # (terms, cells)
    figures: Array
    margins: Array  # By model.

    @classmethod
    def of(cls, panel: Panel) -> Stack:
        majority, distinct = majority_vote(panel), distinct_vote(panel)
        one_coin = OneCoin(panel)
        first_guess = panel.weights(_FIRST_SHARPNESS * distinct[panel.own_cells], panel.log_balance)
        latent = fit_latent(panel, one_coin, first_guess)
        models = np.array([majority, distinct, *latent.weights])
        of_labels, margins = label_figures(panel, models)
        figures = [
            *panel_figures(panel),
            *one_coin_figures(panel, one_coin, latent.seen[0]),
            *of_labels,
            *misfit_figures(panel, latent.seen),
        ]
        return cls(models, np.array(tilts(panel, distinct)), np.array(figures, float), margins)

    def blend(self) -> Array:
        """The weights on the cells."""
        coefficients = load_gate(GATE).coefficients(self.figures, self.margins)
        return coefficients @ np.concatenate([self.models, self.terms])
