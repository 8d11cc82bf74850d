"""The estimate for several labels from the votes alone: the plain models and the links, blended."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ..._data.sampling import sample_units
from ..._estimate.gate import Gate
from ..._utils.arrays import Array
from .answers import Answers
from .links import fit_links
from .models import Stack
from .predictor import LabelPredictor, Linear
from .regression import MOST_CELLS
from .votes import Votes

GATE = Path(__file__).with_name("gate.json")  # tools/multilabel_gate.py fits it.
_MOST_ANSWERS = 3_000_000  # Stored numbers in the sample of rows.


class Estimate:
    """Everything that is fitted before the gate says how much each part counts."""

    def __init__(self, answers: Answers) -> None:
        sample = answers[sample_units(answers.keys(), _MOST_ANSWERS, answers.sizes)]
        self.stack = Stack(Votes(sample))
        self.sample = sample[: MOST_CELLS // answers.n_labels]
        self.first = self.stack.usual.linear(self.stack.votes)
        self.links = fit_links(self.first.logits(self.sample), self.stack.usual.prevalence)

    def figures(self) -> Array:
        """Those of the models, and the links' sign: shared errors do not make labels exclusive."""
        links = self.links.weights
        return np.r_[self.stack.figures(), self.links.by_count, links.sum() / max(links.nnz, 1)]

    def blended(self, gate: Gate) -> LabelPredictor:
        return self.predictor(gate.coefficients(self.figures(), self.stack.margins))

    def predictor(self, coefficients: Array) -> LabelPredictor:
        """From a coefficient for each model, and then one for the links."""
        blend, links, scale = self.stack.blend(coefficients[:-1]), self.links, coefficients[-1]
        own = Linear(blend.weights, blend.intercept + scale * links.intercept)
        by_count = np.full(self.sample.n_labels, scale * links.by_count)
        return LabelPredictor(self.first, own, scale * links.weights, by_count)
