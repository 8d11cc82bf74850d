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
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Linear:
    """Logits that are the sum of weights on the cells and of the features' evidence."""

    weights: Array
    evidence: Evidence


class Stack:
    """The votes alone, and their sum with a self-trained regression, in three forms.

    A first regression learns from the rows with a vote, and a second from its sum with the votes on
    all the rows. The forms differ on the rows with no vote. Those start even, or from the classes'
    shares among the votes' decisions, or are moved so that no class leads on the median one.
    """

    def __init__(
        self, rows: Design, space: Space, votes: Array, taught: Labels, first: Evidence, known: bool
    ) -> None:
        """`known` says whether the classes' shares are, so that `votes` already holds them."""
        self.rows, self.taught, self.first, self.known = rows, taught, first, known
        self.said = by_column(rows.spread(votes))
        self.decisions = Labels(softmax(_DECISIVE * self.said), taught.weights)

        def self_trained(weights: Array) -> Linear:
            logits = rows.spread(weights) + _TEACHING_BOOST * first.left_out
            labels = Labels(softmax(SHARPNESS * logits), rows.weights)
            # Calibrating against the votes keeps it from growing sure of its own labels.
            return Linear(weights, regress(space, labels, taught)[0] * _BOOST)

        def on_silent_rows(logits: Array) -> Array:
            weights = votes.copy()
            weights[rows.cells.silence] += logits
            return weights

        even = lopsided = level = self_trained(votes)
        if rows.silent.any() and not known:
            lopsided = self_trained(on_silent_rows(np.log(self.decisions.class_shares)))
            lean = np.median(even.evidence.left_out[rows.silent > 0], axis=0)
            level = Linear(on_silent_rows(-lean), even.evidence)
        self.models = [Linear(votes, first * 0), even, lopsided, level]
        self.margins = np.zeros(len(self.models))  # The votes' own gate has damped them.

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
        weights = coefficients @ np.array([model.weights for model in self.models])
        first, *others = (m.evidence * c for m, c in zip(self.models, coefficients, strict=True))
        return Linear(weights, sum(others, first))

    def figures(self) -> dict[str, float]:
        """What the gate reads."""
        rows, taught, evidence = self.rows, self.taught, self.first.left_out
        share, shares, rate = taught.share, taught.class_shares, self.decisions.class_shares
        n_classes, n_taught = len(shares), np.count_nonzero(taught.weights)
        guess = softmax(evidence + np.log(shares))
        of_votes, of_guess = ((share @ (p - share @ p) ** 2).sum() for p in (taught.probs, guess))
        overruled = softmax(_DECISIVE * (self.said + _TEACHING_BOOST * evidence))
        source, mass = rows.cells.source[OWN], rows.mass[OWN]
        silent = rows.share @ rows.silent
        return {
            "rows with a vote": np.log(n_taught),
            "classes": np.log(n_classes),
            "ratings": rows.cells.layout.classes.ordinal,
            "shares known": self.known,
            "silent rows": silent,
            "votes of a row": np.log(mass.sum() / (1.001 - silent)),
            "rules": (np.bincount(source)[source] == 1) @ mass / (mass.sum() + _TINY),
            "doubt of the votes": np.log(1.01 - share @ taught.probs.max(axis=1)),
            "variance of the votes": np.log(of_votes / (1 - shares @ shares) + 0.01),
            "largest class": (rate.max() - 1 / n_classes) / (1 - 1 / n_classes),
            "rows of other classes": np.log((1 - rate.max()) * n_taught),
            "explained": np.log(of_guess / of_votes + 0.003),
            "overruled": np.log(1.01 - share @ (overruled * self.decisions.probs).sum(axis=1)),
            "novelty": self._novelty(),
            "dissent": self._dissent(),
            "lean of the silent rows": self._silent_lean(),
        }

    def _novelty(self) -> float:
        """The share of the evidence's variance that is among rows with the same votes.

        It is small if the features only repeat the votes. One made-up row has all the variance.
        """
        (first, pattern), evidence = self.rows.patterns, self.first.left_out
        sums = np.array([np.bincount(pattern, column) for column in evidence.T])
        within = (evidence**2).sum() - (sums**2 / np.bincount(pattern)).sum()
        whole = evidence.var(axis=0).sum() + _TINY
        return float((within + whole) / (len(pattern) - len(first) + 1) / whole)

    def _silent_lean(self) -> float:
        """Near 1 if the rows with no vote look like the votes' largest class, and -1 if unlike."""
        rows, rate = self.rows, self.decisions.class_shares
        if not rows.silent.any():
            return 0.0
        largest = softmax(_DECISIVE * np.log(rate)[None])[0]
        lean, led = self.first.left_out @ (largest - largest.mean()), self.decisions.probs @ largest
        silent, leader, others = (
            weights @ lean / (weights.sum() + _TINY)
            for weights in (rows.weights * rows.silent, *(self.taught.weights * [led, 1 - led]))
        )
        return float(np.tanh((2 * silent - leader - others) / max(leader - others, _TINY)))

    def _dissent(self) -> float:
        """How far there are sources that the other sources bear out, and the features do not.

        That is the mark of a cue that the features share with some of the sources.
        """
        rows, cells, share = self.rows, self.rows.cells, self.taught.share
        source, n_sources = cells.source[cells.column], cells.source[-1] + 1
        meant = np.bincount(cells.column, cells.meaning)[cells.column]
        meaning = cells.meaning - meant / cells.n_classes
        votes = np.bincount(source, rows.mass[cells.column] * cells.meaning, n_sources) + _TINY

        def support(logits: Array) -> Array:
            """For each source, the mean of the logits of what it says, beside all the sources'."""
            by_cell = meaning * rows.total((logits - share @ logits) * rows.share[:, None])
            sums = np.bincount(source, by_cell, n_sources)
            return sums / votes / (abs(sums.sum()) / votes.sum() + _TINY)

        lost = support(self.said).clip(0, 1) - support(self.first.left_out).clip(0, 1)
        return float(np.sqrt(np.average(lost.clip(0) ** 2, weights=votes)))
