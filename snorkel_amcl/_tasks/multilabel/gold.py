"""What gold labels change: a logistic regression whose prior is centred on the estimate."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from ..._estimate.correction import bernoulli_likelihood
from ..._estimate.undeclared import check_undeclared, resolve_picked
from ..._inputs.picked import Picked
from ..._utils.arrays import Array, scramble
from .answers import NO, SILENT, YES, Answers
from .predictor import LabelPredictor, Linear, count_of_others, sigmoid
from .regression import MOST_CELLS, by_label, fit_terms, sample_by

# The prior standard deviations of what labels may change. tools/fit_multilabel.py fits them.
SPREADS_FILE = Path(__file__).with_name("spreads.json")
SPREADS: dict[str, float] = json.loads(SPREADS_FILE.read_text(encoding="utf-8"))

_OFFSET_SPREAD = 3.0  # Of how far picking rows by their labels may raise one label's log odds.
_MOST_ROWS = 5000  # With which the labeled rows are compared.
_TOO_EMPTY = 0.2  # Of the rows that seem to have a label, the share that gold may leave with none.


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
    on_every_row = len(gold) == min(n_rows, MOST_CELLS // answers.n_labels)
    if on_every_row and known.all():
        _check_empty_rows(gold, probs)
    traits, all_traits = _traits(probs, known, usual), _traits(usual, np.ones(usual.shape), usual)
    ones, all_weights = np.ones(len(gold)), np.full(len(usual), n_rows / len(usual))
    found = resolve_picked(picked, ones, traits, all_weights, all_traits)
    check_undeclared(picked, found, ones, np.where(known, gold == YES, np.nan), probs)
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
    others = len(gold) - expected
    if empty - expected > max(_TOO_EMPTY * others, 3 * np.sqrt(others + 1)):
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
    spreads: Mapping[str, float] = SPREADS,
) -> LabelPredictor:
    """The likeliest predictor, given (rows, labels) `gold` on the rows of `answers`.

    `spreads` are the standard deviations of the normal priors on each family of terms.
    """
    n_sources, n_labels = answers.n_sources, answers.n_labels
    first = sigmoid(predictor.first.logits(answers))
    logits, count = predictor.logits(answers, first), count_of_others(first)
    # Cells tell most where the label is there, or seems to be.
    interest = (gold != SILENT) * (sigmoid(logits) + (gold == YES) + first.mean(axis=0) + 1e-3)
    cells, weights = sample_by(interest, 6 + 2 * answers.votes_per_cell)
    row, label = np.divmod(cells, n_labels)
    logits, cast = logits.take(cells), answers.votes_on(cells).tocoo()
    usual = count.mean(axis=0)
    others = count.take(cells) - usual[label]

    # A source's no and yes may each be scaled, and then shifted on one label.
    answer = (cast.data == YES) * n_sources + cast.col.astype(np.int64)
    places, pair = np.unique(answer * n_labels + label[cast.row], return_inverse=True)
    worth = predictor.own.weights.take(places)[pair]
    # Dividing by these keeps the priors in logits, however sure the estimate or large the panel.
    margin, voices = max(np.abs(logits).mean(), 1), np.sqrt(max(len(pair) / len(cells), 1))
    # Picking rows by their labels raises each label's odds, and most where the row has no other.
    biased, truth = picked[row] >= Picked.CLASS, gold.take(cells) == YES
    alone = (gold == YES).sum(axis=1)[row] == truth
    terms = {
        "shift": np.ones((len(cells), 1)),
        "label": by_label(1.0, label, n_labels),
        "scale": logits[:, None] / margin,
        "source": sp.csr_array((worth, (cast.row, answer)), (len(cells), 2 * n_sources)),
        "pair": sp.csr_array((np.ones(len(pair)), (cast.row, pair)), (len(cells), len(places)))
        / voices,
        "count": (others * ~biased)[:, None],
        "offset": by_label(biased, label, n_labels),  # These two are fitted, and left out.
        "alone": (biased & alone)[:, None],
    }
    likelihood = bernoulli_likelihood(truth[:, None], weights[:, None])
    guesses = [np.sign(logits), np.sign(np.bincount(cast.row, cast.data - 1.5, len(cells)))]
    spreads = {**spreads, "offset": _OFFSET_SPREAD, "alone": _OFFSET_SPREAD}
    found = fit_terms(likelihood, logits, terms, spreads, picked[row], guesses)

    scale, by_count = 1 + found["scale"].item() / margin, found["count"]
    added = predictor.own.weights * found["source"].reshape(2, n_sources, 1)
    added.flat[places] += found["pair"] / voices
    own = Linear(added, found["shift"] + found["label"] - by_count * usual).plus(
        predictor.own, scale
    )
    links = scale * predictor.links
    return LabelPredictor(predictor.first, own, links, scale * predictor.by_count + by_count)
