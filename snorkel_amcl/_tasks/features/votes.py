"""Self-training without labels: the votes teach the features, and then both teach them again."""

from __future__ import annotations

import numpy as np

from ..._data.design import Design
from ..._estimate.interface import Estimate
from ..._utils.arrays import Array, by_column, softmax
from . import constants
from .regression import Regression, regress, shares_of
from .space import Space
from .worth import regress_with_worth, rise

_DECISIVE = 8  # Logits times this give all but hard labels, and still share a tie.


def learn_from_votes(
    rows: Design, space: Space, votes: Estimate, shares_known: bool
) -> tuple[float, float, Array, Regression]:
    """The features' worth and boost, the votes' weights beside them, and the regression."""
    weights = votes.weights
    said, silent = by_column(rows.spread(weights)), rows.silent > 0
    # Silence tells of the class only if the classes' shares are known, and then only a little.
    # It is the last resort, as where all the rules are for one class.
    for teachers in [~silent, np.ones_like(silent)][: 1 + (shares_known and silent.any())]:
        targets = softmax(said), rows.weights * teachers
        if teachers.any():
            found, worth = regress_with_worth(space, *targets, rows, space)
            if worth:
                break
    else:
        return 0.0, constants.BOOST, weights, Regression.none(space, rows.cells.n_classes)
    boost, hold = _boost_and_hold(found, *targets, votes.trust)
    evidence = worth * boost * found.left_out
    if not shares_known:
        held = _with_base_rate(rows, weights, said, evidence, hold)
        weights = weights + worth * (held - weights)
    probs = softmax(constants.SHARPNESS * (rows.spread(weights) + evidence))
    # Calibrating against the votes keeps the regression from growing sure of its own labels.
    return worth, boost, weights, regress(space, probs, rows.weights, targets).scaled(worth)


def _boost_and_hold(
    found: Regression, probs: Array, weights: Array, trust: float
) -> tuple[float, float]:
    """Strong features may overrule the votes. Weak ones count for no more than they have shown."""
    share, shares = weights / weights.sum(), shares_of(probs, weights)
    guess = softmax(found.left_out + np.log(shares))
    explained, variance = (np.sum(share @ (table - share @ table) ** 2) for table in (guess, probs))
    strength = rise(explained / variance, constants.STRONG)
    # Calibrated labels attenuate a slope by the share of the class's variance that they hold.
    attenuation = constants.SATURATION * (1 - shares @ shares) / variance
    least = 1 + trust * (min(attenuation, constants.BOOST) - 1)
    return float(least + strength * (constants.BOOST - least)), strength * constants.HOLD


def _with_base_rate(
    rows: Design, weights: Array, said: Array, evidence: Array, hold: float
) -> Array:
    """Weights that keep a rare class rare, and give silent rows a prior.

    Cautious probabilities overstate a rare class, and sharper ones would keep their mean. So the
    base rate is that of the votes' decisions. But a class may lead only because its rules are
    broader, so silent rows get a lopsided rate only if their features bear it out.
    """
    cells, silent, weights = rows.cells, rows.silent > 0, weights.copy()
    voted, decisions = rows.weights * ~silent, softmax(_DECISIVE * said)
    rate = shares_of(decisions, voted)
    # If nearly all the votes are for one class, the rules for the others may simply be missing.
    known = rise((1 - rate.max()) * np.count_nonzero(voted), constants.OUTSIDERS)
    understated = known * np.log(rate / shares_of(softmax(said), voted))
    weights[cells.balance] += hold / (cells.n_classes - 1) * understated
    if silent.any():
        lean, top = evidence @ (np.log(rate) - np.log(rate).mean()), decisions[:, rate.argmax()]
        rate = rate ** max(known * _alike(lean, voted, top, rows.weights * silent), 1 - rate.max())
    return cells.with_silent_rows_at(weights, rate / rate.sum())


def _alike(lean: Array, voted: Array, top: Array, silent: Array) -> float:
    """From 0 to 1: whether silent rows `lean` as the top class does, or as all voted rows do."""

    def moments(weights: Array) -> tuple[float, float]:
        share = weights / (weights.sum() + 1e-12)
        return share @ lean, np.sqrt(share @ (lean - share @ lean) ** 2) + 1e-12

    (mean, spread), (own_mean, own_spread) = moments(voted), moments(silent)
    others, leader = moments(voted * (1 - top))[0], moments(voted * top)[0]
    toward_top = rise((own_mean - others) / max(leader - others, 1e-12), constants.ALIKE)
    apart = np.hypot((own_mean - mean) / spread, np.log(own_spread / spread))
    return max(toward_top, 1 - rise(apart, constants.APART))
