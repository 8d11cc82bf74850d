"""The models of the votes, and what the gate needs to blend them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..._estimate.gate import load_gate
from ..._utils.arrays import Array
from .figures import misfit_figures, model_figures, panel_figures
from .latent import fit_latent, logits_of
from .panel import Panel
from .votes import distinct_vote, majority_vote, tilts

GATE = Path(__file__).with_name("gate.json")  # `python -m tools.fit_gate` writes it.


@dataclass(frozen=True, eq=False)
class Stack:
    models: Array  # (models, cells): the two votes, the one-coin model and Dawid-Skene's forms.
    terms: Array  # (terms, cells)
    figures: Array
    margins: Array  # By model. Those of the votes are 0, since their scale is already modest.

    @classmethod
    def of(cls, panel: Panel) -> Stack:
        votes = np.array([majority_vote(panel), distinct_vote(panel)])
        latent = fit_latent(panel, votes[1])
        models = np.concatenate([votes, latent.weights])
        logits = logits_of(panel.rows.quick, models)
        share = (panel.voted_counts / panel.voted_counts.sum()).astype(logits.dtype)
        margins = -(logits[len(votes) :] @ share).mean(axis=1)
        figures = [
            *panel_figures(panel),
            *model_figures(panel, logits, latent),
            *misfit_figures(panel, latent),
            *np.log(margins + 0.01),
        ]
        terms = np.array(tilts(panel, votes[1]))
        return cls(models, terms, np.array(figures, float), np.append([0, 0], margins))

    def blend(self) -> Array:
        """The weights on the cells."""
        coefficients = load_gate(GATE).coefficients(self.figures, self.margins)
        return coefficients @ np.concatenate([self.models, self.terms])
