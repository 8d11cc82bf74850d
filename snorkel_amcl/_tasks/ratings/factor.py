"""A continuous level behind the ratings: rating = leniency + slope x level + noise.

This is the one-factor model, fitted by expectation maximisation. The raters' mean leniency is 0
and their mean slope is 1, which puts the level on the ratings' own scale.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._data.columns import CONSTANT
from ..._utils.arrays import Array
from . import constants
from .raters import Raters


@dataclass(frozen=True, eq=False)
class Factor:
    """Arrays are by rater, and distances are in steps of the scale."""

    raters: Raters
    centre: float  # The mean level.
    leniency: Array
    slope: Array
    precision: Array  # One over the noise's variance. Copies share theirs.
    doubt: float  # The mean variance of a row's level, given its ratings.
    disagreement: float  # The mean squared distance of a rating from the level.

    @classmethod
    def fit(cls, raters: Raters) -> Factor:
        novelty, n, prior = raters.novelty, raters.n_ratings, constants.PRIOR_RATINGS
        mass = raters.rows.mass[raters.columns] * novelty[raters.rater]
        centre = float(np.average(raters.soft.values, weights=mass))
        spoke, rated = raters.by_row(np.ones(len(mass))), raters.by_row(raters.soft.values - centre)
        counts = raters.counts * (spoke @ novelty > 0)
        total, squares = counts @ rated, counts @ (rated * rated)

        variance = novelty @ squares / (novelty @ n) / 2 + constants.LEAST_NOISE
        leniency, slope, precision = np.zeros(len(n)), np.ones(len(n)), novelty / variance
        for _ in range(constants.FACTOR_PASSES):
            weight = precision * slope
            doubt = 1 / (spoke @ (weight * slope) + 1 / variance)
            level = doubt * (rated @ weight - spoke @ (weight * leniency))
            moments = counts * level, counts * (level**2 + doubt)
            first, second, product = moments[0] @ spoke, moments[1] @ spoke, moments[0] @ rated
            variance = moments[1].sum() / counts.sum() + constants.LEAST_NOISE

            # Each rater's ridge regression on the level, drawn toward leniency 0 and slope 1.
            size, spread = n + prior, second + prior * variance
            drawn, determinant = product + prior * variance, size * spread - first**2
            leniency = (spread * total - first * drawn) / determinant
            slope = (size * drawn - first * total) / determinant
            misses = squares - 2 * (leniency * total + slope * product)
            misses += leniency**2 * n + 2 * leniency * slope * first + slope**2 * second
            common = novelty @ misses / (novelty @ n)
            noise = (misses + prior * common) / size + constants.LEAST_NOISE
            precision = novelty / (noise + constants.COMMON_NOISE * (common - noise))

        # A rater who does not follow the level has no say in the scale.
        signal = np.maximum(slope, 1e-9) ** 2 * variance
        say = novelty * n * signal / (signal + constants.FAINT * noise)
        shift = np.average(leniency, weights=say)
        stretch = max(np.average(slope, weights=n * precision * np.sqrt(signal)), 1e-3)
        distances = noise + (leniency - shift) ** 2 + (slope - stretch) ** 2 * variance
        slope = slope / stretch
        information = np.maximum(spoke @ (precision * slope**2), 1 / variance)
        doubt = np.average(1 / information, weights=counts)
        disagreement = np.average(distances, weights=say)
        return cls(raters, centre + shift, leniency - shift, slope, precision, doubt, disagreement)

    def weights(self, shift: float = 0.0) -> Array:
        """(used columns, classes): the log likelihood that the level plus `shift` is each class."""
        raters, rater = self.raters, self.raters.rater
        level = np.arange(raters.n_classes) - self.centre - shift
        said = raters.soft.values - self.centre - self.leniency[rater]
        misses = said[:, None] - self.slope[rater, None] * level
        return raters.weights(-self.precision[rater, None] * misses**2 / 2, 0.0)

    def hedged(self, shift: float = 0.0) -> Array:
        """The same for a truth that is as far from the level as a rating is.

        The classes at the ends take enough of the tails for the median to be the rounded level.
        """
        variance = self.doubt + self.disagreement
        weights = self.weights(shift) * (self.doubt / variance)
        steps = np.arange(1, self.raters.n_classes)
        weights[CONSTANT, [0, -1]] += np.log(np.exp(-steps * (steps - 1) / (2 * variance)).sum())
        return weights
