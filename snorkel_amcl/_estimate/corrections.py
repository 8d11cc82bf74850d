"""Whether rows were labeled because the estimate, or a majority vote, is wrong on them.

Labels that often contradict the estimate may be corrections, or a random sample that shows the
estimate to be poor. Each story is a model of the labeled rows, and the likelier one is taken.

In both, a row's class follows the estimate's logits times an unknown scale. Corrections are a
case-control sample, in which a mistake is some times as likely to be picked as another row. They
are then more doubtful than the rest, and among them the surer rows are still more often right.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from .._data.design import Design
from .._utils.arrays import Array, by_column, softmax
from . import constants
from .trait import Trait, log_normal, systematic

# The grids that the unknowns are summed over.
_SCALES = np.outer([1, -1], [0.04, 0.1, 0.2, 0.35, 0.6, 1, 1.7]).ravel()
_LIFTS = np.array([1, 4, 16, 64, 1e4])  # How many times as likely a mistake is to be picked.
_SCALE_SPREAD = 0.4  # Of the scale's log, where the votes bear the estimate out. Else thrice that.
_MOST_ROWS, _MOST_VALUES = 1000, 1 << 16  # Of each design, and of its (rows, classes).
_MOST_LABELS = 150  # Both models are rough, so no sample counts for more labels than this.


def find_corrections(
    rows: Design, logits: Array, labeled: Design, labeled_logits: Array, doubt: Trait, trust: float
) -> tuple[Array, bool]:
    """Guesses on the labeled rows, and whether the labels were picked to correct those.

    If not, they are the estimate's. The logits and the log `doubt` are a label-free estimate's,
    and `trust` is how far the votes bear it out.
    """
    upright = _SCALES > 0
    pool = _Pool(rows, logits, doubt.values, _SCALES[upright])
    sample = _Labeled(labeled, labeled_logits, doubt.labeled_values, _SCALES)
    n_labels = sample.design.weights.sum()
    if not n_labels or not pool.design.weights.any():
        return sample.guesses[0], False
    temper, rare = 1 / (1 + n_labels / _MOST_LABELS), np.log(constants.NEGLIGIBLE)
    regardless, as_doubtful = _doubt_likelihoods(pool, sample, trust)
    prior = _scale_prior(trust)
    fit = temper * sample.log_likelihoods() + prior[:, None]
    by_chance = temper * sample.by_chance()

    picked = fit[:, upright, 1:] + as_doubtful
    own, majority = (_log_sum(of) + np.log(constants.PICKED / picked[:, 0].size) for of in picked)
    # Labels of other rows are right by chance alone. Too few to refuse are taken as corrections.
    own = np.logaddexp(own, by_chance + np.log(constants.PICKED * trust**2 + 1e-9) + regardless)

    # A random sample may also show one source to be far better, or the estimate to be reversed.
    # That is likelier beside a good source, which the others may have outvoted.
    best, ever_right = _best_source(sample.design, temper), sample.ever_right()
    reversed_ = rare + np.clip(best, 0, -rare) * ever_right
    stories = [fit[0, upright, 0], by_chance + best + rare, fit[0, ~upright, 0] + reversed_]
    if ever_right:  # Or its classes' shares may be far off.
        stories.append(temper * sample.rebalanced(upright) + prior[upright] + rare)
    if (n_classes := logits.shape[1]) > 2:  # It may also favour wrong classes, as a low lift does.
        biased = np.log(constants.PICKED * (1 - 2 / n_classes) / 4)
        stories.append(fit[:, upright, 1:3].ravel() + biased)
    if np.logaddexp(own, majority) <= _log_sum(np.hstack(stories)) + regardless:
        return sample.guesses[0], False
    return sample.guesses[int(majority > own)], True


def _scale_prior(trust: float) -> Array:
    """In logs, for each sign. An estimate that the votes do not bear out is probably too sure."""
    logs = np.log(np.abs(_SCALES)) - (1 - trust) * np.log(constants.TEMPER)
    prior = log_normal(logs, (_SCALE_SPREAD * (3 - 2 * trust)) ** 2)
    return prior - _log_sum(prior[_SCALES > 0])


def _doubt_likelihoods(pool: _Pool, sample: _Labeled, trust: float) -> tuple[float, Array]:
    """In logs, of the sample's mean doubt: if its labels had no say, and for each lift above 1."""
    doubt = Trait(pool.design, pool.doubt, sample.design, sample.doubt)
    # Rows that were picked regardless of their labels are random ones, the closest calls, or any.
    closest = (pool.most_doubt(sample.design.weights.sum()) - doubt.mean) / doubt.error
    centres, variances = np.array([[0, closest, 0], [0, (closest / 3) ** 2, doubt.size]])
    ways = np.arange(3) * np.log(constants.PICKED)
    regardless = _log_sum(ways + log_normal(doubt.shift - centres, 1 + variances))
    reach = pool.shifts()[..., 1:] / doubt.error
    lifted = log_normal(doubt.shift - reach, 1 + (reach / 3) ** 2)
    # Most corrections hold nothing but mistakes. Weak votes need not show it in their doubt.
    unseen = np.log(constants.PICKED * (1 - trust + constants.NEGLIGIBLE))
    lifted[..., -1] = np.logaddexp(lifted[..., -1], unseen + regardless) - np.log(constants.PICKED)
    return regardless, lifted


def _top_classes(scores: Array) -> Array:
    """(rows, classes): 1 on each row's highest score, shared on a tie."""
    top = 1.0 * (scores >= scores.max(axis=1, keepdims=True) - 1e-9)
    return top / top.sum(axis=1, keepdims=True)


def _guesses_of(rows: Design, logits: Array) -> Array:
    """(rows, classes): the estimate's label, shared on a tie."""
    if rows.cells.layout.classes.ordinal:  # The label of a rating is the median.
        logits = np.diff(softmax(logits).cumsum(axis=1) >= 0.5, axis=1, prepend=0.0)
    # Until there are labels, a row with no vote is a tie.
    return _top_classes(logits * (1 - rows.silent[:, None] * (rows.features is None)))


class _Rows:
    """The rows on which the estimate has no tie, and its guesses and a majority vote's."""

    def __init__(self, rows: Design, logits: Array, doubt: Array, scales: Array) -> None:
        logits, n_classes = by_column(logits), logits.shape[1]
        votes = by_column(rows.spread(rows.cells.meaning))
        self.guesses = _guesses_of(rows, logits), _top_classes(votes)
        self.design = replace(rows, weights=rows.weights * (self.guesses[0].max(axis=1) == 1))
        self.doubt = doubt
        weights = systematic(self.design.weights, min(_MOST_ROWS, _MOST_VALUES // n_classes + 50))
        self._at = at = np.flatnonzero(weights)
        self._weights, self._guesses = weights[at], np.array([table[at] for table in self.guesses])
        scaled = np.multiply.outer(scales, logits[at]).reshape(-1, n_classes)
        # (scales, rows, classes). No row is taken to be certain.
        self._probs = softmax(scaled).reshape(len(scales), -1, n_classes)
        self._probs = self._probs + constants.NEGLIGIBLE * (1 / n_classes - self._probs)
        self._right = np.einsum("src,grc->gsr", self._probs, self._guesses)


class _Labeled(_Rows):
    """How likely the labels are under each story."""

    def log_likelihoods(self) -> Array:
        """(guesses, scales, lifts): of which guesses each label bears out, given its row.

        Which other class a label names is left out, since the estimate is often far off in that.
        """
        probs = np.einsum("src,rc->sr", self._probs, self._alike)
        picked = np.log(_lifted(self._hits[:, None])) - np.log(_lifted(self._right))
        return picked @ self._weights + (np.log(probs) @ self._weights)[:, None]

    def rebalanced(self, scales: Array) -> Array:
        """The same with no lift, for some scales, were the intercepts fitted to the labels.

        The Bayesian information criterion charges for those.
        """
        probs, n_classes = self._probs[scales], self._probs.shape[2]
        counts = np.bincount(self.design.labels[self._at], self._weights, n_classes) + 0.5
        for _ in range(3):
            probs = probs * (counts / (self._weights @ probs + 0.5))[:, None]
            probs /= np.einsum("src->sr", probs)[..., None]
        charge = (n_classes - 1) / 2 * np.log(counts.sum() / n_classes + 1)
        return np.log(np.einsum("src,rc->sr", probs, self._alike)) @ self._weights - charge

    @cached_property
    def _hits(self) -> Array:
        """(guesses, rows): each guess's share of the label."""
        return self._guesses[:, np.arange(len(self._at)), self.design.labels[self._at]]

    @cached_property
    def _alike(self) -> Array:
        """(rows, classes): 1 on the classes that both guesses treat as they do the label."""
        return 1.0 * (self._guesses == self._hits[..., None]).all(axis=0)

    def by_chance(self) -> float:
        """The log likelihood of labels that are drawn evenly."""
        return float(np.log(self._alike.mean(axis=1)) @ self._weights)

    def ever_right(self) -> bool:
        """Whether each of the two guesses is right on some row."""
        return bool((self._hits == 1).any(axis=1).all())


class _Pool(_Rows):
    """How doubtful the rows would be that each story picks from all of them."""

    def most_doubt(self, n_rows: float) -> float:
        """The mean doubt of so many closest calls."""
        order = np.argsort(-self.doubt)
        taken = np.diff(np.minimum(self.design.weights[order].cumsum(), n_rows), prepend=0)
        return float(taken @ self.doubt[order] / taken.sum())

    def shifts(self) -> Array:
        """(guesses, scales, lifts): how much more doubtful the picked rows are on average."""
        share, doubt = self._weights / self._weights.sum(), self.doubt[self._at]
        covariance = self._right @ (share * (doubt - share @ doubt))
        return covariance[..., None] * (1 - _LIFTS) / _lifted(self._right @ share).swapaxes(1, 2)


def _lifted(right: Array) -> Array:
    """(..., lifts, rows): the chance of being picked, from the guess's chance of being right."""
    return right[..., None, :] + _LIFTS[:, None] * (1 - right[..., None, :])


def _best_source(labeled: Design, temper: float) -> float:
    """The log odds, against chance, that the labels follow a source that is drawn at random."""
    cells, weights = labeled.cells, labeled.weights[:, None]
    source, seen = cells.source[cells.column], labeled.total(labeled.gold() * weights)
    even = (labeled.transposed @ labeled.weights)[cells.column] / cells.n_classes
    hits, lucky, spoken = (
        np.bincount(source, values) for values in (seen * cells.meaning, even * cells.meaning, even)
    )
    if not (known := lucky > 0).any():
        return -np.inf
    skills = constants.SKILL * np.array([[1], [1 / 2]])
    right = np.log1p(skills * (spoken[known] / lucky[known] - 1))
    odds = hits[known] * right + (spoken - hits)[known] * np.log(1 - skills)
    return _log_sum(temper * odds) - np.log(odds.size)


def _log_sum(logs: Array) -> float:
    return float(np.logaddexp.reduce(logs, axis=None))
