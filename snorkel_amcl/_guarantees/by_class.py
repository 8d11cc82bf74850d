"""`class_shares` and `class_report`: exact limits on two strata for each class."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._data.block import Block
from .._inputs.frames import from_pandas
from .._predict.decisions import top_class
from .._utils.arrays import Array
from .._utils.threads import one_blas_thread
from .counts import Stratum, joint_limits, most_marked
from .pool import Pool
from .split import TRAINING_SHARE, Check

# A report pays for each row on which the refit differs from the user's model, so it learns more.
_REPORT_TRAINING_SHARE = 0.5
_BINS = 64  # Of the square root of a probability, so that rare classes have some too.
_BIN_SCALE = _BINS - 0.01 * np.pi  # Keeps round probabilities off the edges.


@one_blas_thread
def class_shares(pool: Pool, delta: float) -> Any:
    # Labels are worth more in the test, unless nothing else says what the sources mean.
    trial = pool.trial(0 if pool.layout.meaning.nnz else TRAINING_SHARE)
    n_classes, gold = pool.layout.classes.count, pool.gold

    def bins_of(block: Block, _: slice) -> Array:
        return (np.sqrt(trial.predictor.probabilities(block)) * _BIN_SCALE).astype(np.uint8)

    def histogram(bins: Array, counts: Array) -> Array:
        places = (bins + _BINS * np.arange(n_classes)).ravel()
        sums = np.bincount(places, np.repeat(counts, n_classes), _BINS * n_classes)
        return sums.reshape(n_classes, _BINS)

    def count(block: Block, span: slice) -> Array:
        counts = pool.counts[span]
        if every := block.possible_rows(block.n_rows):
            block, counts = every, np.bincount(block.numbers(), counts, every.n_rows)
        return histogram(bins_of(block, span), counts)

    unlabeled = sum(pool.reader.map(count), np.zeros((n_classes, _BINS)))
    bins = np.vstack(list(pool.sample_reader.map(bins_of, pool.sampled)))
    tested = trial.split.tested
    cuts, means = _best_cuts(unlabeled + histogram(bins[tested], np.ones(len(tested))))
    likely = (unlabeled * (np.arange(_BINS) > cuts[:, None])).sum(axis=1)

    n_rows, table = pool.n_unlabeled + len(gold), []
    for label in range(n_classes):
        limits, inside = [], bins[:, label] > cuts[label]
        for check in trial.split.checks:
            at, level = check.rows, check.share * delta / 2
            strata = _strata(inside[at], gold[at], label, likely[label], pool.n_unlabeled)
            rest = np.delete(gold, at)
            most = np.add(*joint_limits(*strata, level)).max() + np.isin(rest, (label, -1)).sum()
            others = np.add(*joint_limits(strata[0].flipped(), strata[1].flipped(), level)).max()
            limits.append((n_rows - others - (rest != label).sum(), most))
        # In each stratum, the model's mean probability counts as one more label.
        estimate = sum(
            s.seen + (s.total - s.drawn + s.unknown) * (s.seen + mean) / (s.drawn - s.unknown + 1)
            for s, mean in zip(strata, means[label], strict=True)
        )
        table.append((estimate, np.min(limits, axis=0)[0], np.max(limits, axis=0)[1]))
    estimate, lower, upper = np.array(table).T
    lower, upper = lower / n_rows, upper / n_rows
    estimate = np.clip(estimate / estimate.sum(), lower, upper)
    return _frame({"estimate": estimate, "lower": lower, "upper": upper}, pool)


def _best_cuts(histograms: Array) -> tuple[Array, Array]:
    """Each class's last bin of the lower stratum, and the mean probabilities above and below.

    The cut explains most of the probabilities' variance, as in Otsu's method.
    """
    sizes = histograms.cumsum(axis=1)
    sums = (histograms * ((np.arange(_BINS) + 0.5) / _BINS) ** 2).cumsum(axis=1)
    sizes, sums = (np.stack([x[:, -1:] - x, x]) for x in (sizes, sums))
    means = sums / np.maximum(sizes, 1)
    cuts = (sizes.prod(axis=0) * (means[0] - means[1]) ** 2).argmax(axis=1)
    return cuts, means[:, np.arange(len(cuts)), cuts].T


@one_blas_thread
def class_report(pool: Pool, delta: float) -> Any:
    classes, gold = pool.layout.classes, pool.gold
    trial = pool.trial(_REPORT_TRAINING_SHARE * pool.fit.informed)

    def work(block: Block) -> tuple[Array, ...]:
        predictors = dict.fromkeys((pool.predictor, trial.predictor))
        return tuple(top_class(p.probabilities(block), classes.ordinal) for p in predictors)

    def by_class(labels: Array, weights: Array | None = None) -> Array:
        return np.bincount(labels + 1, weights, classes.count + 1)[1:]

    labels, guesses = pool.scan(work)  # Of the user's model first, and of the refit last.
    predicted, chosen = by_class(labels[0], pool.counts), by_class(labels[-1], pool.counts)
    shared = by_class(labels[0], pool.counts * (labels[0] == labels[-1]))

    def limits_of(label: int, check: Check) -> Array:
        inside, drawn = guesses[-1][check.rows] == label, gold[check.rows]
        strata = _strata(inside, drawn, label, chosen[label], pool.n_unlabeled)
        return _limits(*strata, shared[label], predicted[label], check.share * delta / 2)

    checks = trial.split.checks
    limits = np.array([[limits_of(c, check) for c in range(classes.count)] for check in checks])
    lower, upper = limits[..., 0].min(axis=0).T, limits[..., 1].max(axis=0).T
    right = by_class(gold, guesses[0] == gold)
    columns: dict[str, Array] = {}
    for at, name in enumerate(("precision", "recall")):
        cases = by_class(gold if at else guesses[0][gold >= 0])
        observed = np.clip(right / np.where(cases, cases, np.nan), lower[at], upper[at])
        columns |= {name: observed, f"{name}_lower": lower[at], f"{name}_upper": upper[at]}
    counts = {"n_predicted": predicted.astype(int), "n_labels": by_class(gold)}
    return _frame(columns | counts, pool)


def _limits(inside: Stratum, outside: Stratum, shared: int, predicted: int, level: float) -> Array:
    """(2, 2): the least and the most precision and recall of the user's model, on unlabeled rows.

    `inside` holds the rows that the refit gives the class. Of the unlabeled ones, the user's model
    gives it to `shared`, and in all it gives it to `predicted`.
    """
    chosen, passed = inside.total - inside.drawn, outside.total - outside.drawn
    dropped, added = chosen - shared, predicted - shared

    def unlabeled(marked: Array, stratum: Stratum) -> Array:
        return np.clip(marked - stratum.seen, 0, stratum.total - stratum.drawn)

    seen = inside.unknown + np.array([inside.flipped().seen, inside.seen])
    most_wrong, most_right = most_marked(seen, inside.drawn, inside.total, level) - seen
    right = np.array([max(shared - most_wrong, 0), min(most_right, shared) + added])
    precision = right / predicted if predicted else (0, 1)

    false, missed = joint_limits(inside.flipped(), outside, level, _against_recall)
    found, missed = chosen - unlabeled(false, inside.flipped()), unlabeled(missed, outside)
    least = (np.maximum(found - dropped, 0) / np.maximum(found + missed, 1)).min()
    found, others = joint_limits(inside, outside.flipped(), level, _for_recall)
    found, missed = unlabeled(found, inside), passed - unlabeled(others, outside.flipped())
    most = 1 - (np.maximum(missed - added, 0) / np.maximum(found + missed, 1)).min()
    return np.array([precision, (least, most)])


def _for_recall(found: Array, others: Array) -> tuple[Array, Array]:
    """The terms of the recall's log odds, from the shares that raise it."""
    return np.log(found), -np.log(np.maximum(1 - others, 1e-12))


def _against_recall(false: Array, missed: Array) -> tuple[Array, Array]:
    """The same from the shares that lower it."""
    return _for_recall(missed, false)[::-1]


def _strata(
    inside: Array, gold: Array, label: int, n_inside: int, n_unlabeled: int
) -> tuple[Stratum, Stratum]:
    """The rows inside a set and outside it, with the class marked. `n_inside` are unlabeled."""

    def stratum(drawn: Array, unlabeled: int) -> Stratum:
        seen, unknown = np.count_nonzero(drawn == label), np.count_nonzero(drawn < 0)
        return Stratum(int(seen), int(unknown), len(drawn), len(drawn) + int(unlabeled))

    return stratum(gold[inside], n_inside), stratum(gold[~inside], n_unlabeled - n_inside)


def _frame(columns: dict[str, Array], pool: Pool) -> Any:
    index = pd.Index(pool.layout.classes.labels, name="class", tupleize_cols=False)
    return from_pandas(pd.DataFrame(columns, index), pool.reader.backend, keep_index=True)
