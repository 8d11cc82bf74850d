"""Dawid-Skene for ratings: raters are independent given the class, and each has a table.

Few raters give enough ratings to fill a table. So a table is first a mixture of three ways to rate,
in shares of the rater's own: to know the step, to come near it, and to guess. With knowing and
guessing alone, this is MACE (Hovy et al., 2013). The mixture is then the prior of a free table.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..._estimate.em import run_em
from ..._utils.arrays import Array, softmax
from .raters import PRIOR_RATINGS, Raters

_CLASS_ROWS = 5.0  # Made-up rows of each class, in the estimate of the classes' shares.
_LEAST_CHANCE = 1e-4  # So that no single rating rules a class out.
_MAX_STEPS = 15
_MOST_WORK = 200  # Steps of EM times steps of the scale. A fine scale gains little from tables.


@dataclass(frozen=True, eq=False)
class Tables:
    raters: Raters
    chances: Array  # (columns, steps): the chance of each rating in each class.
    shares: Array  # Of the classes.

    def weights(self) -> Array:
        """On the cells, by Bayes's rule."""
        return self.raters.weights(np.log(self.chances), np.log(self.shares))

    def posterior(self) -> Array:
        return softmax(self.raters.rows.spread(self.weights()))

    def freed(self) -> Tables:
        """Tables of any shape, under a Dirichlet prior that is centred on these."""
        raters = self.raters
        strength = PRIOR_RATINGS + len(raters.steps)

        def chances(seen: Array) -> Array:
            total = raters.by_rater(seen)[raters.rater]
            return (seen + strength * self.chances) / (total + strength)

        return _fit(raters, self.posterior(), chances)

    def gain_from_half_steps(self) -> float:
        """The mean gain in a row's log likelihood if a third of the rows lie between two classes.

        Raters who share a continuous level show such rows. That level may be off, so their
        agreement proves less.
        """
        raters = self.raters
        halfway = np.sqrt(self.chances[:, 1:] * self.chances[:, :-1])
        both = np.hstack([self.chances, halfway])
        both /= raters.by_rater(both)[raters.rater]
        own = np.log(both) * raters.novelty[raters.rater, None]
        likelihood = softmax(raters.rows.operand[:, raters.columns] @ own) + 1e-9
        whole = likelihood[:, : len(self.shares)] @ self.shares
        between = likelihood[:, len(self.shares) :] @ (self.shares[1:] + self.shares[:-1])
        between /= 2 - self.shares[0] - self.shares[-1]
        return float(np.average(np.log((2 + between / whole) / 3), weights=raters.counts))


def fit_mixture(raters: Raters, exact: Array, near: Array, start: Array) -> tuple[Tables, float]:
    """The tables, and the share of the ratings that were given by knowing the step.

    `exact` and `near` are the chances under the first two ways, and `start` is a posterior.
    """
    habit = raters.uses / raters.n_ratings[raters.rater]
    by_way = np.array(np.broadcast_arrays(exact, near, habit[:, None])) + _LEAST_CHANCE
    ways = np.full((len(by_way), len(raters)), 1 / len(by_way))

    def mixture() -> Array:
        return np.einsum("wc,wcs->cs", ways[:, raters.rater], by_way)

    def chances(seen: Array) -> Array:
        used = ways * raters.by_rater(np.einsum("wcs,cs->cw", by_way, seen / mixture())).T
        usual = used.sum(axis=1, keepdims=True) / used.sum()
        ways[:] = (used + PRIOR_RATINGS * usual) / (raters.n_ratings + PRIOR_RATINGS)
        return mixture()

    tables = _fit(raters, start, chances)
    return tables, raters.mean(ways[0])


def _fit(raters: Raters, start: Array, chances: Callable[[Array], Array]) -> Tables:
    """EM. `chances` makes the tables from how often each rating was given in each class."""

    def maximise(posterior: Array) -> Tables:
        weighted = posterior * raters.counts[:, None]
        seen, sizes = (raters.rows.transposed @ weighted)[raters.columns], weighted.sum(axis=0)
        return Tables(raters, chances(seen), (sizes + _CLASS_ROWS) / (sizes + _CLASS_ROWS).sum())

    size = raters.counts.sum()
    return run_em(
        start,
        maximise,
        Tables.posterior,
        share=raters.counts / size,
        max_steps=int(np.clip(_MOST_WORK // len(raters.steps), 1, _MAX_STEPS)),
        tolerance=0.2 / np.sqrt(size),  # A fraction of the sampling error.
    )[0]
