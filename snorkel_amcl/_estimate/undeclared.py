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
_GOOD_KAPPA = 0.2  # Labels that agree this well with one source are believed.
_LIKELY = 2.0  # A departure by this many standard errors is not put down to chance.
_SURE = 3.0  # The same, where many tests are made or a miss is costly.
_TOO_EMPTY = 0.3  # Zeros may take the place of this share of the other labels that are expected.
_SUREST_SHARE = 0.1  # Of the rows, on which that is checked again.

# Labels that contradict the estimate count as picked if their rows' doubt rises by this many
# standard errors, plus as many for each one by which they agree with it more than by luck.
_DOUBT_SHIFT = 1.5

_HOW_TO_DECLARE = 'picked="random", "votes", "class" or "mistakes"'
_TINY = 1e-9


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
        unrelated, contrary = _relation(weights[at], gold[at], expected[at])
        random = resolved[at][0] == Picked.RANDOM
        _report(unrelated or (random and contrary), random)


def _check_filled(weights: Array, empty: Array, expected: Array) -> None:
    """Refuse gold on every row if far more rows are zeros than `expected`, their chance of it.

    Sources may overstate the other classes, so the rows least like zeros must show it too.
    """
    order = np.argsort(expected)
    bar = expected[order][np.searchsorted(weights[order].cumsum(), _SUREST_SHARE * weights.sum())]
    for among in (weights, weights * (expected <= bar)):
        others = among @ (1 - expected)
        if among @ (empty - expected) <= max(_TOO_EMPTY * others, _SURE * np.sqrt(others + 1)):
            return
    seen, usual = (np.average(each, weights=weights) for each in (empty, expected))
    raise ValueError(
        f"Every row has a gold label, and {seen:.0%} of them are 0 or empty, where the sources "
        f"suggest {usual:.0%}. Rows with no label must be marked as missing, with -1 or None. If "
        'the labels are right, pass picked="random".'
    )


def resolve_rows(
    labeled: Design, probs: Array, rows: Design, all_probs: Array, check: bool
) -> Array:
    """`resolve_picked` for rows with one class each, and the checks above if `check` is set."""
    at = np.flatnonzero(labeled.picked == Picked.UNDECLARED)
    if not len(at):
        return labeled.picked
    own, expected, ordinal = labeled.take(at), probs[at], rows.cells.layout.classes.ordinal
    n_labels, n_rows = own.weights.sum(), rows.weights.sum()
    kappa, error = _agreement_by_source(own)
    believed = (kappa - _SURE * error > _GOOD_KAPPA).any()
    # Nobody picks most of the rows, and ratings are often a step away from their estimate.
    limits = np.inf if believed or n_labels > n_rows / 2 or ordinal else _limits(own, expected)
    resolved = resolve_picked(
        labeled.picked, labeled.weights, _traits(probs), rows.weights, _traits(all_probs), limits
    )
    if not check:
        return resolved

    gold, random = own.gold(), resolved[at[0]] == Picked.RANDOM
    if n_labels > 0.9 * n_rows:  # Every row, as far as a sample of the rows can tell.
        _check_filled(own.weights, gold[:, 0], expected[:, 0])
    if ordinal:  # Lenient raters miss every class, but keep the order.
        gold, expected = _low_and_high(gold, own.share), _low_and_high(expected, own.share)
    unrelated, contrary = _relation(own.weights, gold, expected)
    # Labels of other rows would neither follow a source nor contradict it.
    misaligned = unrelated and (np.abs(kappa) < _SURE * error).all()
    _report(misaligned or (random and contrary and not believed), random)
    return resolved


def _traits(probs: Array) -> Array:
    """What picking by mistakes or by class would shift: the log of the doubt, and each class."""
    doubt = np.maximum(1 - probs.max(axis=1), _TINY)
    return np.column_stack([np.log(doubt), probs])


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
    """Lower limits on `_traits` if the labels are all one class, or contradict the estimate."""
    limits, first = np.full(1 + probs.shape[1], np.inf), labeled.labels[0]
    if (labeled.labels == first).all():
        voted = labeled.weights * (1 - labeled.silent)  # Rows with no vote can hold no surprise.
        if (voted @ probs[:, first] / (voted.sum() + _TINY)) ** voted.sum() < _LEVEL:
            limits[1 + first] = _LIKELY
        return limits

    gold, guesses, share = labeled.gold(), top_classes(probs), labeled.share
    size = min(labeled.weights.sum(), 100)  # The chances below are only that precise.

    def above(chance: float) -> float:
        """By how many standard errors the guesses are right more often than this."""
        right = share @ (guesses * gold).sum(axis=1)
        return (right - chance) / np.sqrt(chance * (1 - chance) / size + _TINY)

    claimed, by_luck = share @ probs.max(axis=1), (share @ guesses) @ (share @ gold)
    if above(claimed) < -_LIKELY:
        limits[0] = _DOUBT_SHIFT * (1 + above(by_luck))
    return limits


def _relation(weights: Array, gold: Array, expected: Array) -> tuple[bool, bool]:
    """Whether the labels are unrelated to their estimate, and whether they go against it.

    They are unrelated if their correlation may be 0, and is well below that of labels drawn from
    the estimate. The factors 2 allow for columns that mirror each other, as two classes do.
    """
    weights, gold = weights[:, None] * ~np.isnan(gold), np.nan_to_num(gold)
    counts = weights.sum(axis=0) + _TINY
    rate, mean = ((weights * table).sum(axis=0) / counts for table in (gold, expected))
    squares = (weights * (expected - mean) ** 2).sum(axis=0) + _TINY
    products, gold_squares = (
        np.vdot(weights * (expected - mean), gold),
        counts @ (rate * (1 - rate)),
    )

    correlation = abs(products) / np.sqrt(squares.sum() * gold_squares + _TINY)
    error = 1 / np.sqrt(2 * gold_squares + _TINY)
    claimed = min(np.sqrt(squares.sum() / (counts @ (mean * (1 - mean)) + 1)), 0.9)
    least = 0.6 * np.arctanh(claimed) - 0.2  # Nearly all real sets lie above this line.
    contrary = products < -_LIKELY * np.sqrt(2 * squares @ (mean * (1 - mean)) + _TINY)
    return bool(correlation < min(_SURE * error, least - error)), bool(contrary)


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
