"""What becomes of gold labels that came without `picked=`.

If their rows' votes are like the others', they count as random, and otherwise as mistakes. If
they count as random but have nothing to do with the votes, they are refused.
"""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr

from .._inputs.picked import Picked
from .._utils.arrays import Array
from ..errors import warn

_LEVEL = 0.01  # The share of random samples that are taken for picked ones.
_MOST_LABELS = 500  # A larger sample counts as this many, so that a slight difference passes.
_LEAST_SLOPE = 0.2  # Of the labels on the estimate: 1 if it is calibrated, and 0 by chance.
_STANDARD_ERRORS = 2.0  # By which the slope must fall short of that.

_HOW_TO_DECLARE = 'picked="random", "votes", "class" or "mistakes"'


def traits_of(probs: Array) -> Array:
    """What picking by mistakes or by class would shift: the log of the doubt, and each class."""
    doubt = np.maximum(1 - probs.max(axis=1), 1e-9)
    return np.column_stack([np.log(doubt), probs])


def resolve_picked(
    picked: Array, weights: Array, traits: Array, all_weights: Array, all_traits: Array
) -> Array:
    """The labeled rows' codes, with RANDOM or MISTAKES in place of UNDECLARED.

    `traits` is (labeled rows, traits), and is computed without labels. `all_traits` is the same
    for all the rows, the labeled ones included. The first trait should measure doubt.
    """
    undeclared = picked == Picked.UNDECLARED
    if not undeclared.any():
        return picked
    p_values = _p_values(weights[undeclared], traits[undeclared], all_weights, all_traits)
    # Bonferroni's correction, with half of the level for the first trait.
    others = (len(p_values) - 1) * p_values[1:]
    alike = p_values[0] > _LEVEL / 2 and (others > _LEVEL / 2).all()
    return np.where(undeclared, Picked.RANDOM if alike else Picked.MISTAKES, picked).astype(
        picked.dtype
    )


def _p_values(weights: Array, traits: Array, all_weights: Array, all_traits: Array) -> Array:
    """Two-sided, of each trait's mean in a random sample of all the rows."""
    n_labels, share = weights.sum(), all_weights / all_weights.sum()
    size = min(n_labels / max(1 - n_labels / all_weights.sum(), 1e-9), _MOST_LABELS)
    mean = share @ all_traits
    centred = all_traits - mean
    squares = centred * centred
    spread = np.sqrt(share @ squares) + 1e-6
    score = (weights @ traits / n_labels - mean) / spread * np.sqrt(size)
    # Wilson and Hilferty's cube root removes the skewness, which is large for a rare class.
    skew = share @ (squares * centred) / spread**3 / np.sqrt(size)
    root = np.cbrt(1 + skew * score / 2)
    normal = 3 * score / (root**2 + root + 1) + skew / 6
    return 2 * ndtr(-np.abs(normal))


def check_undeclared(
    picked: Array, resolved: Array, weights: Array, gold: Array, expected: Array
) -> None:
    """Warn of undeclared labels that count as mistakes, and refuse those that look misaligned.

    `gold` is (labeled rows, columns), with values from 0 to 1, or NaN where it is unknown.
    `expected` is the label-free estimate of it.
    """
    undeclared = picked == Picked.UNDECLARED
    if (resolved[undeclared] == Picked.MISTAKES).any():
        warn(
            UserWarning(
                "The votes on the labeled rows differ from those on the other rows, so the labels "
                "are treated as corrections of mistakes, which teach the model less. Say how the "
                f"rows were chosen, with {_HOW_TO_DECLARE}."
            )
        )
    elif undeclared.any() and _unrelated(
        weights[undeclared], gold[undeclared], expected[undeclared]
    ):
        raise ValueError(
            "The gold labels agree with the sources little more than by chance, or less. They may "
            "be misaligned: check that each label is on the row of its votes, and that rows with "
            "no label are marked as missing. If the labels are right, say how their rows were "
            f"chosen, with {_HOW_TO_DECLARE}."
        )


def _unrelated(weights: Array, gold: Array, expected: Array) -> bool:
    """Whether the least-squares slope of the labels on the estimate is surely small."""
    weights = weights[:, None] * ~np.isnan(gold)
    mean = (weights * expected).sum(axis=0) / np.maximum(weights.sum(axis=0), 1e-9)
    centred = expected - mean
    squares = (weights * centred**2).sum(axis=0)
    covariance = np.vdot(weights * centred, np.nan_to_num(gold))
    # The factor 2 allows for columns that mirror each other, as those of two classes do.
    error = np.sqrt(2 * squares @ (mean * (1 - mean)))
    return bool(covariance + _STANDARD_ERRORS * error < _LEAST_SLOPE * squares.sum() - 1e-9)
