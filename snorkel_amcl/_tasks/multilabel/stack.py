"""The models for several labels, and the figures from which the gate weighs them.

They are the vote on each label, and three forms of Dawid-Skene. The links between labels are a term
that is added to their blend.
"""

from __future__ import annotations

from pathlib import Path

import numpy as np
from scipy.special import logit

from ..._data.sampling import sample_units
from ..._estimate.gate import Gate
from ..._utils.arrays import Array
from .answers import Answers
from .dawid_skene import Form, fit_dawid_skene
from .links import fit_links
from .predictor import LabelPredictor, Linear, sigmoid
from .regression import MOST_CELLS
from .votes import NO_RULE, SILENCE, YES_RULE, Votes

GATE = Path(__file__).with_name("gate.json")  # Written by tools/fit_multilabel.py.

_MOST_ANSWERS = 3_000_000  # Stored numbers in the sample of rows.
_DECISIVE = 20.0  # Logits times this give all but hard labels, and still share a tie.
_FORMS = (
    Form(0.5, 0.3, steps=100, doubts_rules=True),  # It stands for them all where one is enough.
    Form(0.5, 0.3, steps=1),  # It stays near the vote.
    Form(1.0, 1.0, steps=15),  # Nearly a model for each label.
)


class Stack:
    """Everything that is fitted before the gate says how much each part counts."""

    def __init__(self, answers: Answers) -> None:
        sample = answers[sample_units(answers.keys(), _MOST_ANSWERS, answers.sizes)]
        self.votes = votes = Votes(sample)
        self.fits = [fit_dawid_skene(votes, form) for form in _FORMS]
        self.sample = sample[: MOST_CELLS // answers.n_labels]
        self.first = self.fits[0].linear(votes)
        self.links = fit_links(self.first.logits(self.sample), self.fits[0].prevalence)

        ones = np.ones(len(votes.source))
        self._yeses, self._cast = votes.total(0 * ones, ones), votes.total(ones, ones)
        # The gate's figures are means over the cells with a yes, which decide precision and recall.
        self._share = _shares(votes.weight * (self._yeses > 0))
        # A vote's lead is scaled as if the votes erred partly together.
        self._vote_scale = 2 / np.sqrt((self._share @ self._cast).clip(1))
        # A label's rules settle a tie, such as that of no votes, by their silence.
        self._silence = -SILENCE * (votes.n_rules(YES_RULE) > 0)
        vote = self._vote_scale * (votes.total(-ones, ones) + self._silence[votes.label])
        self._logits = np.array([vote, *(fit.logits(votes) for fit in self.fits)])
        self.margins = np.abs(self._logits) @ self._share

    def blended(self, gate: Gate) -> LabelPredictor:
        figures = np.array(list(self.figures().values()))
        return self.predictor(gate.coefficients(figures, self.margins))

    def predictor(self, coefficients: Array) -> LabelPredictor:
        """From a coefficient for each model, and then one for the links."""
        votes, links, (of_vote, *of_fits, linked) = self.votes, self.links, coefficients
        vote = of_vote * self._vote_scale
        weights = np.multiply.outer([-vote, vote], np.ones((votes.n_sources, votes.n_labels)))
        weights[0].flat[votes.ignored_pairs] = 0
        own = Linear(weights, vote * self._silence + linked * links.intercept)
        for coefficient, fit in zip(of_fits, self.fits, strict=True):
            own = own.plus(fit.linear(votes), coefficient)
        by_count = np.full(votes.n_labels, linked * links.by_count)
        return LabelPredictor(self.first, own, linked * links.weights, by_count)

    def figures(self) -> dict[str, float]:
        """What the gate reads: sizes, agreement, the fitted rates, and how the models differ."""
        votes, share, usual, links = self.votes, self._share, self.fits[0], self.links
        said_no, said_yes = votes.by_pair(np.ones(len(share)))
        by_yeses, by_votes = _shares(said_yes), _shares(said_no + said_yes)
        false_yes, true_yes = logit(usual.rates)
        skill = true_yes - false_yes
        chosen = sigmoid(_DECISIVE * self._logits) * (self._cast > 0)
        counts = chosen @ votes.weight + 1
        overruled = np.abs(chosen - chosen[0]) @ votes.weight / counts[0]
        figures = {
            "rows": np.log(min(votes.n_rows, 5000)),
            "labels": np.log(min(votes.n_labels, 100)),
            "votes on a cell": np.log1p(share @ self._cast),
            "yeses of a source": np.log1p(said_yes.sum() / votes.n_sources),
            "share of yeses": np.log((said_yes.sum() + 1) / (said_no.sum() + said_yes.sum() + 2)),
            "agreement": share @ (self._yeses / np.maximum(self._cast, 1)),
            "seconded": share @ (self._yeses > 1),
            "rules that say yes": by_yeses @ (votes.kind == YES_RULE),
            "rules that say no": by_votes @ (votes.kind == NO_RULE),
            "novelty": by_votes @ votes.novelty[votes.source],
            "false yeses": by_yeses @ false_yes,
            "true yeses": by_yeses @ true_yes,
            "spread of skill": np.sqrt(by_yeses @ (skill - by_yeses @ skill) ** 2),
            # Shared errors can make labels seem to go together, but not to exclude each other.
            "link to the count": links.by_count,
            "mean link": links.weights.sum() / max(links.weights.nnz, 1),
        }
        for model in range(1, len(self.margins)):
            figures[f"margin {model}"] = np.log(self.margins[model] + 0.1)
            figures[f"yeses {model}"] = np.log(counts[model] / counts[0])
            figures[f"overruled {model}"] = np.log(overruled[model] + 0.02)
        return figures


def _shares(weights: Array) -> Array:
    return weights / max(weights.sum(), 1e-9)
