"""What gold sentences change: a linear-chain CRF, whose prior mean is the label-free estimate."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from ..._estimate.correction import correct
from ..._estimate.directions import Columns, Directions, Tables
from ..._utils.arrays import Array, Sparse
from ..features.weights import linear_logits
from .chain import Chain
from .label_free import Terms, VoteModel
from .runs import VETO, is_inside, kind_of
from .sentences import LOWER, PREFIX, SHAPE, SUFFIX, WORD, Sentences
from .votes import Votes
from .words import OnFeatures, find

# The prior's standard deviations, and the other numbers that `tools/fit_tags.py` fits.
SPREADS_FILE = Path(__file__).with_name("spreads.json")
SPREADS: dict[str, float] = json.loads(SPREADS_FILE.read_text(encoding="utf-8"))

# The values of a token's columns, which scale their weights' spreads. Saved weights depend on them.
_VOTE = 1.5  # A source's tag.
_TAG = 1.0  # The label-free tag, and whether any source has a span.
_USAGE = 1.5  # How the word is tagged elsewhere.
_WORD = 2.0
_SPELLING = 1.0  # The word's shape, prefix and suffix.

# A sentence's tags share its labeler's slips. So that one wrong sentence moves few tags, the
# likelihood of this many is raised to the power 1/2.
_FEW_SENTENCES = 20
_N_SHARED_GROUPS = 3  # See `_groups`.
_MOST_STEPS = 40  # Of the optimiser. More change few tags.


@dataclass(frozen=True, eq=False)
class Correction:
    keys: Array  # Those of the labeled tokens' columns, in order.
    weights: Array  # (keys, 3 x tags): on a token's own tags, the next token's and the last one's.
    scales: Array  # On the label-free terms.
    slopes: Array | None = None  # (features + 1, tags), with the intercept last.
    limits: Array | None = None  # For wild values of the features.
    moves: Array | None = None  # (tags, tags). Only files of format 2 have them.
    least_usage: float = 0.01  # A rarer tag of a word has no column: many would be slow, and idle.

    def scores(self, model: VoteModel, votes: Votes, path: Array) -> Array:
        """(tokens, tags), given the label-free `path`."""
        sentences, columns = votes.sentences, _columns(model, votes, path, self)[0]
        own, to_next, to_last = np.hsplit(columns @ self.weights, 3)
        follows, scores = _follows(sentences), model.terms(votes).scores(self.scales)
        scores += own + follows @ to_next + follows.T @ to_last
        if self.slopes is not None and len(sentences):
            scores += linear_logits(sentences.features, self.slopes, self.limits)
        return scores


def fit_correction(
    model: VoteModel, labeled: Sentences, picked: Array, spreads: dict[str, float]
) -> Correction:
    """The most probable weights, given sentences that all have gold tags, and each one's code."""
    votes, gold, n_tags = model.read(labeled), labeled.gold, labeled.n_tags
    terms, path, chain = model.terms(votes), model.path(votes), Chain(labeled.first, n_tags)
    at_gold, groups = (np.arange(len(gold)), gold), _groups(n_tags, spreads)
    power = len(picked) / (len(picked) + _FEW_SENTENCES)

    def likelihood(scores: Array) -> tuple[float, Array]:
        errors, log_normaliser = chain.posterior(scores)
        errors[at_gold] -= 1
        return power * (log_normaliser - scores[at_gold].sum()), power * errors

    own, keys = _columns(model, votes, path)
    follows = spreads["neighbour"] * _follows(labeled)
    matrix = sp.hstack([own, follows @ own, follows.T @ own], format="csr")
    # Of the types, only those that a column was seen with get a weight, as in CRFsuite.
    seen = (groups[:, gold] + groups[:, path]).T
    seen[:, :_N_SHARED_GROUPS] = 1
    on_columns = _Grouped(Columns(matrix), groups, matrix.T @ seen > 0)
    on_terms = np.array([terms.scores(unit) for unit in spreads["scale"] * np.eye(Terms.COUNT)])
    directions: list[Directions] = [Tables(on_terms), on_columns]
    regression = None if labeled.features is None else OnFeatures(labeled.features)
    if regression and regression.explain(groups[:, gold].T):
        free = np.ones((len(regression.scaling.used), len(groups)), bool)
        directions.append(on_features := _Grouped(regression, groups, free))
    guesses, by_token = [1.0 * (path[:, None] == np.arange(n_tags))], picked[labeled.sentence]
    scales, point, *slopes = correct(
        likelihood, terms.scores(), directions, by_token, guesses, _MOST_STEPS
    )

    for_own, *for_neighbours = np.vsplit(on_columns.table(point) @ groups, 3)
    weights = np.hstack([for_own, *(spreads["neighbour"] * each for each in for_neighbours)])
    scales = 1 + spreads["scale"] * scales
    if not (regression and slopes):
        return Correction(keys, weights, scales)
    linear = regression.linear_model(on_features.table(slopes[0]) @ groups)
    return Correction(keys, weights, scales, linear, regression.scaling.limits)


def _columns(
    model: VoteModel, votes: Votes, path: Array, fitted: Correction | None = None
) -> tuple[Sparse, Array]:
    """What is known of each token, as (tokens, keys), and the keys: those `fitted`, or all."""
    sentences, lexicon = votes.sentences, model.lexicon
    every = np.arange(len(sentences))
    said = sentences.runs.take((sentences.runs.kind > 0) | (sentences.runs.kind == VETO))
    token, run, tag = said.tags()
    parts: list[tuple[Array, Array, Array | float]] = [
        (token, said.source[run] * sentences.n_tags + tag, _VOTE),
        (every, path, _TAG),
        (every, votes.voted, _TAG),
    ]
    if len(lexicon.keys) and (forms := sentences.forms) is not None:
        usage = lexicon.counts[find(lexicon.keys, forms[:, WORD])].tocoo()
        share = usage.data / (np.bincount(usage.row, usage.data)[usage.row] + 1)
        usual = share >= (fitted or Correction).least_usage
        parts.append((usage.row[usual], usage.col[usual], _USAGE * share[usual]))
        parts.append((every, forms[:, LOWER], _WORD))
        parts += [(every, forms[:, form], _SPELLING) for form in (SHAPE, PREFIX, SUFFIX)]
    token = np.concatenate([token for token, _, _ in parts])
    # The high bits tell the parts' keys apart.
    key = np.concatenate([key + np.int64(at << 40) for at, (_, key, _) in enumerate(parts)])
    value = np.concatenate([np.broadcast_to(value, len(token)) for token, _, value in parts])
    keys = np.unique(key) if fitted is None else fitted.keys
    column = find(keys, key)
    known = column < len(keys)
    entries = value[known], (token[known], column[known])
    return sp.csr_array(entries, shape=(len(sentences), len(keys))), keys


def _follows(sentences: Sentences) -> Sparse:
    """(tokens, tokens): 1 where the first comes right after the second, in one sentence."""
    later = np.flatnonzero(~sentences.first)
    return sp.csr_array((np.ones(len(later)), (later, later - 1)), shape=(len(sentences),) * 2)


def _groups(n_tags: int, spreads: dict[str, float]) -> Array:
    """(groups, tags): the tags that share a weight, times that weight's standard deviation.

    The groups are all entity tags, all B tags, all I tags, and then each type's two. So a label on
    one tag also teaches the related ones.
    """
    tags = np.arange(n_tags)
    prefixes = spreads["prefix"] * np.array([tags % 2 == 1, is_inside(tags)])
    types = spreads["type"] * (kind_of(tags) == np.arange(1, n_tags // 2 + 1)[:, None])
    return np.vstack([spreads["entity"] * (tags > 0), prefixes, types])


class _Grouped:
    """A regression that moves groups of tags. A point has the `free` of its (columns, groups)."""

    def __init__(self, regression: Directions, groups: Array, free: Array) -> None:
        self._regression, self._groups, self._free = regression, groups, free

    def table(self, point: Array) -> Array:
        table = np.zeros(self._free.shape)
        table[self._free] = point
        return table

    def times(self, point: Array) -> Array:
        return self._regression.times(self.table(point)) @ self._groups

    def total(self, table: Array) -> Array:
        return self._regression.total(table @ self._groups.T)[self._free]

    def curvature(self, table: Array) -> Array:
        return self._regression.curvature(table @ self._groups.T**2)[self._free]
