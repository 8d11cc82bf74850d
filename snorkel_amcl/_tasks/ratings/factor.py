"""The one-factor model: rating = intercept + slope x level + noise, with a level for each row.

The levels have a flat prior. A rater is then lenient only beside others on the same rows, and a
team that rates a better batch is not taken for a lenient one.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from ..._estimate.em import run_em
from ..._utils.arrays import Array
from .raters import PRIOR_RATINGS, Raters

_ROUNDING = 1 / 12  # The variance that rounding to a step adds. No noise is taken to be less.
_SAME_SCALE = 1.6  # A rater is on the panel's scale within this factor of the median slope.
_LEAST_CHANCE = 1e-9  # It keeps logarithms finite.
_MAX_STEPS = 20


@dataclass(frozen=True, eq=False)
class Factor:
    """Arrays are by rater, and distances are in steps of the scale."""

    raters: Raters
    intercept: Array
    slope: Array
    noise: Array  # A variance.

    @classmethod
    def of_equals(cls, raters: Raters) -> Factor:
        """Raters who are all alike, so that a row's level is its mean rating."""
        ones = np.ones(len(raters))
        factor = cls(raters, 0 * ones, ones, ones)
        squares = raters.mean(factor.squared_misses(factor.levels()[:, 0]) / raters.n_ratings)
        freedom = 1 - raters.counts.sum() / raters.n_ratings.sum()
        # Bessel's correction is capped, since rows with one rating leave no degree of freedom.
        return replace(factor, noise=ones * (squares / max(freedom, 0.1) + _ROUNDING))

    def fitted(self) -> Factor:
        """Alternate between the levels and the raters, from this model."""
        raters = self.raters
        share = raters.counts / raters.counts.sum()
        standard_error = np.sqrt(self.noise.mean() / raters.counts.sum())
        return run_em(
            self.levels(),
            lambda levels: _regress_raters(raters, *levels.T),
            Factor.levels,
            share=share,
            max_steps=_MAX_STEPS,
            tolerance=standard_error / 10,
        )[0]

    def levels(self) -> Array:
        """(rows, 2): the mean and the standard deviation of each row's level."""
        raters, weight = self.raters, self.raters.novelty * self.slope / self.noise
        # As good as flat, but a row whose raters say nothing stays on the scale.
        middle, prior = raters.steps.mean(), 1 / len(raters.steps) ** 2 / 10
        precision = raters.spoke @ (weight * self.slope) + prior
        total = raters.rated @ weight - raters.spoke @ (weight * self.intercept) + prior * middle
        return np.array([total / precision, precision**-0.5]).T

    def squared_misses(self, level: Array) -> Array:
        """Each rater's sum of squared distances from the ratings that the levels imply."""
        raters, counts = self.raters, self.raters.counts
        first, second = (counts * level) @ raters.spoke, (counts * level**2) @ raters.spoke
        total, product = counts @ raters.rated, (counts * level) @ raters.rated
        implied = self.intercept * (self.intercept * raters.n_ratings + 2 * self.slope * first)
        implied += self.slope**2 * second
        cross = self.intercept * total + self.slope * product
        return np.maximum(counts @ raters.squared - 2 * cross + implied, 0)

    def weights(self, levels: Array) -> Array:
        """On the cells: the normal log likelihood of the level that each class stands for."""
        raters, rater = self.raters, self.raters.rater[:, None]
        misses = raters.values[:, None] - self.intercept[rater] - self.slope[rater] * levels
        return raters.weights(-(misses**2) / (2 * self.noise[rater]))

    def chances(self, levels: Array) -> Array:
        """(columns, levels): the chance that a score with logistic noise rounds to each rating.

        This is the graded response model (Samejima, 1969), in which the ends of the scale are open.
        """
        raters, rater = self.raters, self.raters.rater[:, None]
        variance = np.maximum(self.noise - _ROUNDING, _ROUNDING / 2)  # Before rounding.
        scale = np.sqrt(3 * variance)[rater] / np.pi
        score = self.intercept[rater] + self.slope[rater] * levels
        edges = np.r_[-np.inf, raters.steps[1:] - 0.5, np.inf][:, None]
        lower, upper = edges[raters.rating], edges[raters.rating + 1]
        return expit((upper - score) / scale) - expit((lower - score) / scale) + _LEAST_CHANCE


def _regress_raters(raters: Raters, level: Array, deviation: Array) -> Factor:
    """Each rater's ridge regression on the levels, drawn toward rating = level."""
    counts, size = raters.counts, raters.n_ratings
    moments = np.array([counts * level, counts * level**2, counts * deviation**2])
    centre, square, doubt = moments @ raters.spoke / size
    mean, product = np.array([counts, moments[0]]) @ raters.rated / size
    # The made-up ratings lie on the line of slope 1, and vary as the levels do.
    prior = PRIOR_RATINGS * (np.cov(level, aweights=counts, ddof=0) + _ROUNDING) / size
    slope = (product - mean * centre + prior) / (square - centre**2 + prior)
    leniency = (mean - centre) * size / (size + PRIOR_RATINGS)
    factor = Factor(raters, centre + leniency - slope * centre, slope, np.ones(len(size)))

    squares = factor.squared_misses(level) + size * slope**2 * doubt
    noise = (squares + PRIOR_RATINGS * raters.mean(squares / size)) / (size + PRIOR_RATINGS)
    return _on_the_common_scale(replace(factor, noise=np.maximum(noise, _ROUNDING)))


def _on_the_common_scale(factor: Factor) -> Factor:
    """Ratings cannot tell the level's origin and unit, so it takes those of the average rater.

    A rater who guesses, or who rates out of 10 where the others rate out of 100, has no say.
    """
    slope, say = factor.slope, factor.raters.novelty * factor.raters.n_ratings
    # Just above a half, so that the larger scale wins a tie.
    median = np.quantile(slope, 0.51, weights=say, method="inverted_cdf")
    if median <= 0:
        return factor
    say = say * (median / _SAME_SCALE <= slope) * (slope <= median * _SAME_SCALE)
    slope = slope / np.average(slope, weights=say)
    intercept = factor.intercept - slope * np.average(factor.intercept, weights=say)
    return replace(factor, intercept=intercept, slope=slope)
