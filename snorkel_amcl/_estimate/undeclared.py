"""What becomes of gold labels that came without `picked=`.

If their rows' votes are like the others', they count as random, and otherwise as mistakes. If they
have nothing to do with the votes, they are refused. `benchmarks.picked` measures these tests.
"""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

from .._data.design import Design
from .._inputs.picked import Picked
from .._utils.arrays import Array
from ..errors import warn
from .correction import top_classes

_LEVEL = 0.01  # The share of random samples whose votes are taken to differ from the others'.
_MOST_LABELS = 500  # A larger sample counts as this many, so that a slight difference passes.

# Where the labels themselves look picked, a shift of fewer standard errors in the votes is enough.
_CLASS_SHIFT = 1.0  # Toward the class that they all have.
_DOUBT_SHIFT = 1.5  # In doubt, plus as many for each standard error of agreement with the estimate.

_LEAST_SLOPE = 0.25  # Of true labels on the estimate. It is 1 if that is calibrated.
_GOOD_KAPPA = 0.2  # Labels that agree this well with one source are believed.
_STANDARD_ERRORS = 2.0  # A departure by this many is not put down to chance.
_SURE = 3.0  # The same, where many tests are made or a miss is costly.

_HOW_TO_DECLARE = 'picked="random", "votes", "class" or "mistakes"'
_TINY = 1e-9


def traits_of(probs: Array) -> Array:
    """What picking by mistakes or by class would shift: the log of the doubt, and each class."""
    doubt = np.maximum(1 - probs.max(axis=1), _TINY)
    return np.column_stack([np.log(doubt), probs])


def resolve_picked(
    picked: Array,
    weights: Array,
    traits: Array,
    all_weights: Array,
    all_traits: Array,
    limits: Array | float = np.inf,
) -> Array:
    """The labeled rows' codes, with RANDOM or MISTAKES in place of UNDECLARED.

    `traits` is (labeled rows, traits), and is computed without labels. `all_traits` is the same
    for all the rows, the labeled ones included. The first trait should measure doubt. A trait
    that rises by more than its `limits`, in standard errors, also shows that rows were picked.
    """
    undeclared = picked == Picked.UNDECLARED
    if not undeclared.any():
        return picked
    shifts = _shifts(weights[undeclared], traits[undeclared], all_weights, all_traits)
    # Bonferroni's correction, with half of the level for the first trait.
    n_others = len(shifts) - 1
    levels = _LEVEL / 2 / np.append(1, np.full(n_others, n_others))
    differ = (np.abs(shifts) > -ndtri(levels / 2)) | (shifts > limits)
    resolved = picked.copy()
    resolved[undeclared] = Picked.MISTAKES if differ.any() else Picked.RANDOM
    return resolved


def check_undeclared(
    picked: Array, resolved: Array, weights: Array, gold: Array, expected: Array
) -> None:
    """Refuse undeclared labels that look misaligned, and warn of those that count as mistakes.

    `gold` is (labeled rows, columns), with 0, 1, or NaN where it is unknown. `expected` is the
    label-free estimate of it.
    """
    at = picked == Picked.UNDECLARED
    if at.any():
        relation = _Relation(weights[at], gold[at], expected[at])
        random = resolved[at][0] == Picked.RANDOM
        _report(relation.uncorrelated() or (random and relation.flat()), random)


def resolve_rows(
    labeled: Design, probs: Array, rows: Design, all_probs: Array, check: bool
) -> Array:
    """`resolve_picked` for rows with one class each, and `check_undeclared` if `check` is set."""
    at = np.flatnonzero(labeled.picked == Picked.UNDECLARED)
    if not len(at):
        return labeled.picked
    undeclared, ordinal = labeled.take(at), rows.cells.layout.classes.ordinal
    kappa, error = _agreement_by_source(undeclared)
    believed = (kappa - _SURE * error > _GOOD_KAPPA).any()
    most_rows = undeclared.weights.sum() > rows.weights.sum() / 2  # Nobody picks that many.
    limits = np.inf if believed or most_rows or ordinal else _limits(undeclared, probs[at])
    traits, all_traits = traits_of(probs), traits_of(all_probs)
    resolved = resolve_picked(
        labeled.picked, labeled.weights, traits, rows.weights, all_traits, limits
    )
    if check:
        tables = [undeclared.gold(), probs[at]]
        if ordinal:  # Lenient raters miss every class, but keep the order.
            tables = [_low_and_high(table, undeclared.share) for table in tables]
        relation, random = _Relation(undeclared.weights, *tables), resolved[at[0]] == Picked.RANDOM
        # Labels of other rows would neither follow a source nor contradict it.
        misaligned = relation.uncorrelated() and (np.abs(kappa) < _SURE * error).all()
        _report(misaligned or (random and relation.flat() and not believed), random)
    return resolved


def _report(refused: bool | np.bool_, random: bool) -> None:
    if refused:
        raise ValueError(
            "The gold labels agree with the sources little more than by chance, or less. They may "
            "be misaligned: check that each label is on the row of its votes, and that rows with "
            "no label are marked as missing. If the labels are right, say how their rows were "
            f"chosen, with {_HOW_TO_DECLARE}."
        )
    if not random:
        message = (
            "The labeled rows do not look like a random sample, so their labels are treated as "
            "corrections of mistakes, which teach the model less. Say how the rows were chosen, "
            f"with {_HOW_TO_DECLARE}."
        )
        warn(UserWarning(message))


def _shifts(weights: Array, traits: Array, all_weights: Array, all_traits: Array) -> Array:
    """The departure of each trait's mean from that of all the rows, as a standard normal."""
    n_labels, share = weights.sum(), all_weights / all_weights.sum()
    size = min(n_labels / max(1 - n_labels / all_weights.sum(), _TINY), _MOST_LABELS)
    mean = share @ all_traits
    centred = all_traits - mean
    squares = centred * centred
    spread = np.sqrt(share @ squares + _TINY)
    score = (weights @ traits / n_labels - mean) / spread * np.sqrt(size)
    # Wilson and Hilferty's cube root removes the skewness, which is large for a rare class.
    skew = share @ (squares * centred) / spread**3 / np.sqrt(size)
    root = np.cbrt(1 + skew * score / 2)
    return 3 * score / (root**2 + root + 1) + skew / 6


def _limits(labeled: Design, probs: Array) -> Array:
    """Lower limits on `traits_of` if the labels are all one class, or contradict the estimate."""
    limits, first = np.full(1 + probs.shape[1], np.inf), labeled.labels[0]
    if (labeled.labels == first).all():
        voted = labeled.weights * (1 - labeled.silent)  # Rows with no vote can hold no surprise.
        if (voted @ probs[:, first] / (voted.sum() + _TINY)) ** voted.sum() < _LEVEL:
            limits[1 + first] = _CLASS_SHIFT
        return limits

    gold, guesses, share = labeled.gold(), top_classes(probs), labeled.share
    size = min(labeled.weights.sum(), 100)  # The chances below are only that precise.

    def above(chance: float) -> float:
        """By how many standard errors the guesses are right more often than this."""
        right = share @ (guesses * gold).sum(axis=1)
        return (right - chance) / np.sqrt(chance * (1 - chance) / size + _TINY)

    claimed, by_luck = share @ probs.max(axis=1), (share @ guesses) @ (share @ gold)
    if above(claimed) < -_STANDARD_ERRORS:
        # Even a poor estimate is right more often than by luck, and half as often as it claims.
        limits[0] = _DOUBT_SHIFT * (1 + above(max(by_luck, claimed / 2)))
    return limits


class _Relation:
    """How labels go with their estimate, from sums of squares and products in each column.

    The factors 2 in the standard errors allow for columns that mirror each other, as those of two
    classes do.
    """

    def __init__(self, weights: Array, gold: Array, expected: Array) -> None:
        weights, gold = weights[:, None] * ~np.isnan(gold), np.nan_to_num(gold)
        counts = weights.sum(axis=0) + _TINY
        rate, mean = ((weights * table).sum(axis=0) / counts for table in (gold, expected))
        squares = (weights * (expected - mean) ** 2).sum(axis=0) + _TINY
        self._products = np.vdot(weights * (expected - mean), gold)
        self._products_error = np.sqrt(2 * squares @ (mean * (1 - mean)) + _TINY)
        self._estimate_squares = squares.sum()
        self._gold_squares = counts @ (rate * (1 - rate)) + _TINY
        self._expected_squares = counts @ (mean * (1 - mean)) + 1  # Of labels that it would draw.

    def uncorrelated(self) -> bool:
        """Whether the correlation may be 0, and is well below that of a calibrated estimate.

        The least correlation is a line on Fisher's scale, above which nearly all real sets lie.
        """
        correlation = abs(self._products) / np.sqrt(self._estimate_squares * self._gold_squares)
        error = 1 / np.sqrt(2 * self._gold_squares)
        claimed = min(np.sqrt(self._estimate_squares / self._expected_squares), 0.9)
        least = 0.6 * np.arctanh(claimed) - 0.2
        return bool(correlation < min(_SURE * error, least - error))

    def flat(self) -> bool:
        """Whether the labels' slope on the estimate is surely negative, or slight if few differ.

        The latter is what zeros in place of missing labels look like.
        """
        most = (self._products + _STANDARD_ERRORS * self._products_error) / self._estimate_squares
        sameness = max(1 - self._gold_squares / self._expected_squares, 0)
        return bool(most < _LEAST_SLOPE * sameness)


def _agreement_by_source(labeled: Design) -> tuple[Array, Array]:
    """Each source's Cohen's kappa with the labels, and its standard error under chance."""
    cells, gold = labeled.cells, labeled.gold()
    source, votes = cells.source[cells.column], labeled.transposed @ labeled.weights
    spoken = np.bincount(cells.source, votes) + _TINY
    hits = np.bincount(source, labeled.total(gold * labeled.weights[:, None]) * cells.meaning)
    shares = (labeled.share @ gold)[cells.label]
    by_luck = np.bincount(source, votes[cells.column] * shares * cells.meaning)
    room = spoken - by_luck + 1
    return (hits - by_luck) / room, np.sqrt(by_luck * (1 - by_luck / spoken) + 1) / room


def _low_and_high(probs: Array, share: Array) -> Array:
    """(rows, 2): the chances that a rating is at most its mean over the rows, and above it."""
    steps = np.arange(probs.shape[1])
    high = probs @ (steps > share @ probs @ steps)
    return np.column_stack([1 - high, high])
