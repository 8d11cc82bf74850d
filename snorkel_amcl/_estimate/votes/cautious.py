"""The opinion for sources that may depend on each other in any way."""

from __future__ import annotations

import numpy as np

from ..._utils.arrays import Array, softmax
from ..._utils.progress import tick
from .confidence import confidence_factor
from .confusion import ConfusionEstimator
from .panel import TINY, Panel, ramp
from .tally import with_lean

_PASSES = 5
_SHARPNESS = 3.0  # Near-hard guesses keep the tables close to what the consensus says.
_TEMPER = 0.5  # The share of its log likelihood that a vote is granted, among eight sources.
_PER_SOURCES = 0.1  # The more sources there are, the less each two depend.
_FLOOR = 0.15  # Over the number of classes: no output is thought rarer than this.
_BALANCE = 0.15  # The share of the estimated balance's log odds that is believed.
_JUDGES = 2.0, 4.0  # Over this range of their number, sources that choose get to vet the others.
_SOUND_SKILL = 0.3  # A vetted source with this much skill keeps all its weight.
_BENEFIT_OF_DOUBT = 2.0  # Made-up votes with that skill.


def cautious_weights(panel: Panel, votes: Array, balance: Array | None) -> Array:
    """Sources that choose among outputs get tempered confusion tables; the rest keep `votes`.

    The rest are rules, whose tables would only echo their own votes, and soft sources, which
    already say how sure they are.
    """
    known, weights = panel.known(balance), with_lean(panel, votes)
    choosing = (1 - panel.ruleness) * (1 - panel.softness) * panel.meaningful
    if (choosers_share := panel.over_votes(choosing)) > 1e-9:
        column = panel.cells.column
        chosen = votes * choosing[column]
        kept = (votes - chosen) * _vetted(panel, chosen, choosing)[column]
        weights, kept = with_lean(panel, chosen + kept), with_lean(panel, kept)

        n_sources = panel.habit @ (panel.novelty * panel.meaningful)
        temper = min(_TEMPER * (n_sources / 8) ** _PER_SOURCES, 1)
        trust = (temper * panel.standing * choosing)[column]
        # A pack's discount is undone while guessing, or the guesses would be too soft.
        undone = panel.over_votes(panel.novelty / np.maximum(panel.standing, 1e-9))
        skew = _BALANCE * choosers_share / undone * (balance is None)
        estimate = ConfusionEstimator(panel, panel.voted_counts)
        for _ in range(_PASSES):
            tick("pilot")
            sharpened = _SHARPNESS * undone * weights + known
            confusion = estimate(softmax(panel.rows.spread(sharpened)))
            weights = kept + trust * confusion.weights(_FLOOR / panel.n_classes)
            weights += panel.intercept(skew * np.log(confusion.balance), voted_only=True)
    return confidence_factor(panel, weights) * weights + known


def _vetted(panel: Panel, chosen: Array, choosing: Array) -> Array:
    """For each column, from 0 to 1: how far it follows `chosen`, the choosing sources' count.

    This tells a rule from a crowd worker who always gives the same answer.
    """
    judges = ramp(panel.habit @ (panel.standing * choosing), *_JUDGES)
    if not judges or panel.rules_share < 1e-3:
        return np.ones(len(choosing))
    counts, probs = panel.voted_counts, softmax(panel.rows.spread(chosen))
    shares = counts @ probs / counts.sum()
    surplus = (probs - shares) * counts[:, None]
    gain = panel.on_meaning(surplus)
    # What it would gain if it were always right, and the count's probabilities were too.
    best = panel.fitting((surplus * probs).sum(axis=0)) / np.maximum(panel.fitting(shares), TINY)
    room = panel.rate * best
    sound = (gain / _SOUND_SKILL + _BENEFIT_OF_DOUBT) / (room + _BENEFIT_OF_DOUBT)
    return 1 - judges * panel.ruleness * (1 - np.clip(sound, 0, 1))
