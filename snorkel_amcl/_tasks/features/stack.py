"""Ways to add the features to the votes, and the figures from which the gate weighs them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..._data.columns import OWN
from ..._data.design import Design
from ..._estimate.gate import Gate
from ..._utils.arrays import Array, by_column, softmax
from .regression import SIGNIFICANT, Evidence, Labels, regress
from .space import Space

GATE = Path(__file__).with_name("gate.json")  # Written by tools/fit_features.py.

# The features predict the class better than they predict the votes' noisy estimate of it. This is
# the most that they count for, beside their calibrated weight. The gate chooses how much less.
_BOOST = 4.0
_TEACHING_BOOST, SHARPNESS = 2.7, 2.0  # In the labels that the second round learns from.
_DECISIVE = 8.0  # Logits times this give all but hard labels, and still share a tie.


@dataclass(frozen=True, eq=False)
class Linear:
    """Logits that are the sum of weights on the cells and of the features' evidence."""

    weights: Array
    evidence: Evidence


class Stack:
    """The votes alone, and their sum with a self-trained regression, in three forms.

    A first regression learns from the rows with a vote, and a second from its sum with the votes on
    all the rows. The forms differ on the rows with no vote. Those start even, or from the classes'
    shares among the votes' decisions, or are moved so that no class leads on average.
    """

    def __init__(
        self, rows: Design, space: Space, votes: Array, taught: Labels, first: Evidence, known: bool
    ) -> None:
        """`known` says whether the classes' shares are, so that `votes` already holds them."""
        self.rows, self.taught, self.first, self.known = rows, taught, first, known
        self.said = by_column(rows.spread(votes))
        self.decisions = Labels(softmax(_DECISIVE * self.said), taught.weights)
        rate = self.decisions.class_shares

        def self_trained(weights: Array) -> Linear:
            logits = rows.spread(weights) + _TEACHING_BOOST * first.left_out
            labels = Labels(softmax(SHARPNESS * logits), rows.weights)
            # Calibrating against the votes keeps it from growing sure of its own labels.
            return Linear(weights, regress(space, labels, taught)[0] * _BOOST)

        even = lopsided = level = self_trained(votes)
        if rows.silent.any() and not known:
            lopsided = self_trained(votes + self._intercepts(silent=np.log(rate)))
            lean = _mean(even.evidence.left_out, rows.weights * rows.silent)
            level = Linear(votes - self._intercepts(silent=lean), even.evidence)
        self.models = [Linear(votes, first * 0), even, lopsided, level]
        # Cautious probabilities overstate a rare class, which this term can make up for.
        self.terms = [(not known) * self._intercepts(voted=np.log(rate / taught.class_shares))]
        self.margins = np.zeros(len(self.models))

    @classmethod
    def of(cls, rows: Design, space: Space, votes: Array, known: bool) -> Stack | None:
        """None if the features predict the votes' labels no better than chance.

        Silence tells of the class only if the classes' shares are known, and then only a little.
        It is the last resort, as where all the rules are for one class.
        """
        probs, voted = softmax(rows.spread(votes)), rows.weights * (rows.silent == 0)
        for weights in [voted, rows.weights] if known and rows.silent.any() else [voted]:
            if weights.any():
                first, significance = regress(space, taught := Labels(probs, weights))
                if significance > SIGNIFICANT:
                    return cls(rows, space, votes, taught, first, known)
        return None

    def blend(self, gate: Gate) -> Linear:
        coefficients = gate.coefficients(np.array(list(self.figures().values())), self.margins)
        weights = coefficients @ np.array([model.weights for model in self.models] + self.terms)
        first, *others = (
            model.evidence * c for model, c in zip(self.models, coefficients, strict=False)
        )
        return Linear(weights, sum(others, first))

    def figures(self) -> dict[str, float]:
        """What the gate reads."""
        rows, taught, evidence = self.rows, self.taught, self.first.left_out
        share, shares, rate = taught.share, taught.class_shares, self.decisions.class_shares
        n_classes, n_taught = len(shares), np.count_nonzero(taught.weights)
        guess, chosen = softmax(evidence + np.log(shares)), self.decisions.probs
        variance = _variance(taught.probs, share).sum()
        overruled = softmax(_DECISIVE * (self.said + _TEACHING_BOOST * evidence))
        source = rows.cells.source[OWN]
        n_outputs = np.bincount(source)
        return {
            "rows with a vote": np.log(n_taught),
            "classes": np.log(n_classes),
            "ratings": rows.cells.layout.classes.ordinal,
            "shares known": self.known,
            "silent rows": rows.share @ rows.silent,
            "votes of a row": np.log(rows.mass[OWN].sum() / (1.001 - rows.share @ rows.silent)),
            "rules": (n_outputs[source] == 1) @ rows.mass[OWN] / (rows.mass[OWN].sum() + 1e-12),
            "doubt of the votes": np.log(1.01 - share @ taught.probs.max(axis=1)),
            "variance of the votes": np.log(variance / (1 - shares @ shares) + 0.01),
            "largest class": (rate.max() - 1 / n_classes) / (1 - 1 / n_classes),
            "rows of other classes": np.log((1 - rate.max()) * n_taught),
            "explained": np.log(_variance(guess, share).sum() / variance + 0.003),
            "overruled": np.log(1.01 - share @ (overruled * chosen).sum(axis=1)),
            "novelty": self._novelty(),
            "dissent": self._dissent(),
            **self._silent_figures(),
        }

    def _novelty(self) -> float:
        """The share of the evidence's variance that is among rows with the same votes."""
        (first, pattern), evidence = self.rows.patterns, self.first.left_out
        sums = np.array([np.bincount(pattern, column) for column in evidence.T])
        within = (evidence**2).sum() - (sums**2 / np.bincount(pattern)).sum()
        whole = evidence.var(axis=0).sum() + 1e-12
        return float((within + whole) / (len(pattern) - len(first) + 1) / whole)

    def _dissent(self) -> float:
        """How far there are sources that the other sources bear out, and the features do not.

        That is the mark of a cue that the features share with some of the sources.
        """
        rows, cells, share = self.rows, self.rows.cells, self.taught.share
        source, n_sources = cells.source[cells.column], cells.source[-1] + 1
        meant = np.bincount(cells.column, cells.meaning)[cells.column]
        meaning = cells.meaning - meant / cells.n_classes
        votes = np.bincount(source, rows.mass[cells.column] * cells.meaning, n_sources)

        def support(logits: Array) -> Array:
            """For each source, the mean of the logits of what it says, beside all the sources'."""
            sums = meaning * rows.total((logits - share @ logits) * rows.share[:, None])
            sums = np.bincount(source, sums, n_sources)
            return sums / (votes + 1e-12) / (abs(sums.sum()) / (votes.sum() + 1e-12) + 1e-12)

        lost = support(self.said).clip(0, 1) - support(self.first.left_out).clip(0, 1)
        return float(np.sqrt(votes @ lost.clip(0) ** 2 / (votes.sum() + 1e-12)))

    def _silent_figures(self) -> dict[str, float]:
        """Whether the rows with no vote look like the votes' largest class, or like the rest."""
        rate, voted = self.decisions.class_shares, self.taught.weights
        silent = self.rows.weights * self.rows.silent
        silent = silent if silent.any() else voted
        lean = self.first.left_out @ (np.log(rate) - np.log(rate).mean())
        top = self.decisions.probs @ softmax(_DECISIVE * np.log(rate)[None])[0]
        spread, own_spread = (np.sqrt(_variance(lean, w / w.sum())) + 1e-9 for w in (voted, silent))
        others, leader = _mean(lean, voted * (1 - top)), _mean(lean, voted * top)
        return {
            "silent rows toward the largest": np.tanh(
                (_mean(lean, silent) - others) / max(leader - others, 1e-9) - 0.5
            ),
            "silent rows' lean": np.tanh((_mean(lean, silent) - _mean(lean, voted)) / spread),
            "silent rows' spread": np.tanh(np.log(own_spread / spread)),
        }

    def _intercepts(self, voted: Array | float = 0.0, silent: Array | float = 0.0) -> Array:
        """Weights on the cells that add one line to the rows with a vote, and one to the rest."""
        cells, weights = self.rows.cells, np.zeros(len(self.rows.cells))
        weights[cells.balance], weights[cells.silence] = voted, np.subtract(silent, voted)
        return weights


def _mean(values: Array, weights: Array) -> Array:
    return weights @ values / (weights.sum() + 1e-12)


def _variance(values: Array, share: Array) -> Array:
    return share @ (values - share @ values) ** 2
