"""What gold labels change: a logistic regression whose prior is centred on the estimate."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import scipy.sparse as sp

from ..._estimate.correction import bernoulli_likelihood
from ..._estimate.undeclared import check_undeclared, resolve_picked
from ..._inputs.picked import Picked
from ..._utils.arrays import Array, scramble
from .answers import NO, SILENT, YES, Answers
from .links import NEIGHBOURS
from .predictor import LabelPredictor, Linear, count_of_others, sigmoid
from .regression import MOST_CELLS, by_label, fit_terms, link_terms, sample_by, with_values

_OFFSET_SPREAD = 3.0  # Of how far picking rows by their labels may raise one label's log odds.
_MOST_ROWS = 5000  # With which the labeled rows are compared.
_TOO_EMPTY = 0.15  # The share of rows that may have no label beyond what the votes suggest.


def labeled_keys(answers: Answers, gold: Answers) -> Array:
    """A hash of each row's answers and gold."""
    return answers.keys() + scramble(gold.keys())


def resolved(
    predictor: LabelPredictor,
    sample: Answers,
    n_rows: int,
    answers: Answers,
    gold: Array,
    picked: Array,
) -> Array:
    """How the labeled rows count as picked. `sample` is a random one of all `n_rows` rows."""
    if not (picked == Picked.UNDECLARED).any():
        return picked
    probs, usual = (predictor.probabilities(rows) for rows in (answers, sample[:_MOST_ROWS]))
    known = gold != SILENT
    if len(gold) == min(n_rows, MOST_CELLS // answers.n_labels) and known.all():
        _check_empty_rows(gold, probs)
    traits, all_traits = _traits(probs, known, usual), _traits(usual, np.ones(usual.shape), usual)
    ones, all_weights = np.ones(len(gold)), np.full(len(usual), n_rows / len(usual))
    found = resolve_picked(picked, ones, traits, all_weights, all_traits)
    # The check halves its evidence for columns that mirror each other, which labels do not.
    check_undeclared(picked, found, 2 * ones, np.where(known, gold == YES, np.nan), probs)
    return found


def _traits(probs: Array, known: Array, usual: Array) -> Array:
    """A row's expected mistakes and labels on its `known` cells, as standard scores."""
    doubts = np.minimum(probs, 1 - probs), np.minimum(usual, 1 - usual)
    return np.column_stack(
        [
            (known * (own - every.mean(axis=0))).sum(axis=1)
            / np.sqrt(known @ every.var(axis=0) + 1e-9)
            for own, every in (doubts, (probs, usual))
        ]
    )


def _check_empty_rows(gold: Array, probs: Array) -> None:
    """Refuse gold on every row in which the unlabeled rows seem to be filled with zeros."""
    empty, expected = (gold == NO).all(axis=1).sum(), (1 - probs).prod(axis=1).sum()
    if empty - expected > max(_TOO_EMPTY * len(gold), 1.5 * np.sqrt(len(gold))):
        raise ValueError(
            f"The gold labels say that {empty / len(gold):.0%} of the rows have no label, where "
            f"the sources suggest {expected / len(gold):.0%}. A row of zeros or an empty list "
            "means that no label applies: mark unlabeled rows with -1 or None. If the gold is "
            'right, pass picked="random".'
        )


def corrected(
    predictor: LabelPredictor,
    answers: Answers,
    gold: Array,
    picked: Array,
    spreads: Mapping[str, float],
) -> LabelPredictor:
    """The likeliest predictor, given (rows, labels) `gold` on the rows of `answers`.

    `spreads` are the standard deviations of the normal priors on each family of terms.
    """
    n_sources, n_labels = answers.n_sources, answers.n_labels
    first = sigmoid(predictor.first.logits(answers))
    logits, count = predictor.logits(answers, first), count_of_others(first)
    mean, usual = first.mean(axis=0), count.mean(axis=0)
    interest = (gold != SILENT) * (sigmoid(logits) + (gold == YES) + mean + 1e-3)
    n_votes = (answers.listed.nnz + answers.exceptions.nnz / n_labels) / len(answers)
    cells, weights = sample_by(interest, NEIGHBOURS + 6 + 2 * n_votes)
    row, label = np.divmod(cells, n_labels)
    logits, cast = logits.take(cells), answers.votes_on(cells).tocoo()

    # A source's no and yes may each count more or less, in general and on one label.
    answer = (cast.data == YES) * n_sources + cast.col.astype(np.int64)
    places, pair = np.unique(answer * n_labels + label[cast.row], return_inverse=True)
    # Dividing by these keeps the priors in logits, however sure the estimate or large the panel.
    margin, voices = max(np.abs(logits).mean(), 1), np.sqrt(max(len(pair) / len(cells), 1))
    ones = np.ones(len(pair)) / voices
    # Rows that were picked by their labels misstate each label's share, and how labels go together.
    biased, others = picked[row] >= Picked.CLASS, count.take(cells) - usual[label]
    terms = {
        "shift": np.ones((len(cells), 1)),
        "label shift": by_label(1.0, label, n_labels),
        "scale": logits[:, None] / margin,
        "label scale": by_label(logits / margin, label, n_labels),
        "source": sp.csr_array((ones, (cast.row, answer)), (len(cells), 2 * n_sources)),
        "pair": sp.csr_array((ones, (cast.row, pair)), (len(cells), len(places))),
        "links": link_terms(predictor.links, first, mean, row, label) * ~biased[:, None],
        "count": (others * ~biased)[:, None],
        "offset": by_label(biased, label, n_labels),  # These two are fitted, and left out.
        "count offset": (others * biased)[:, None],
    }
    likelihood = bernoulli_likelihood((gold.take(cells) == YES)[:, None], weights[:, None])
    guesses = [np.sign(logits), np.sign(np.bincount(cast.row, cast.data - 1.5, len(cells)))]
    spreads = {**spreads, "offset": _OFFSET_SPREAD, "count offset": _OFFSET_SPREAD}
    found = fit_terms(likelihood, logits, terms, spreads, picked[row], guesses)

    scale = 1 + (found["scale"] + found["label scale"]) / margin
    links = with_values(predictor.links, found["links"])
    added = found["source"].reshape(2, n_sources, 1).repeat(n_labels, axis=2)
    added.flat[places] += found["pair"]
    shift = found["shift"] + found["label shift"] - mean @ links - found["count"] * usual
    return LabelPredictor(
        predictor.first,
        Linear(added / voices, shift).plus(predictor.own, scale),
        with_values(links, links.data + scale[links.indices] * predictor.links.data),
        scale * predictor.by_count + found["count"],
    )
