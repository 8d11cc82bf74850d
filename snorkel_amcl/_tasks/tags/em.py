"""Learn the sources' reliability from their votes alone, by EM.

Whether a token is in an entity, and of which type, are two Dawid-Skene models. They are kept apart
because one model of all the tags, such as an HMM, finds a use for its rare states: they come to
mean "only this source speaks here", and the tags get worse with every round.

Dawid-Skene suits workers, who all try to find everything. Rules are written to find different
things, and EM would drop all but those that overlap. So as far as the sources look like rules,
which `trust` measures, their spans are taken on trust.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, logit

from ..._utils.arrays import Array, softmax
from ..._utils.limits import MAX_TABLE, check_size
from ..._utils.progress import tick
from . import constants
from .runs import is_inside, kind_of
from .sentences import Sentences
from .votes import Reliability, VoteModel, Votes, word_evidence
from .words import LexiconFit


def fit_votes(sentences: Sentences) -> VoteModel:
    size, remedy = sentences.n_sources * sentences.n_tags**2, "Fit groups of types separately."
    check_size(size, MAX_TABLE, "weights (sources x tags x tags)", remedy)
    spoke = sentences.by_source(sentences.spans) > 0
    never_outside = spoke & (sentences.by_source(sentences.outside) == 0)
    votes = Votes(sentences.with_gaps_outside(never_outside))
    words, weight = LexiconFit(sentences, votes.voted), _copy_weights(sentences)
    support = votes.types @ np.kron(weight[:, None], np.eye(sentences.n_types))
    n_tokens, n_outside = map(votes.sentences.n_tokens, (sentences.spans, votes.sentences.outside))
    trust = _trust(votes, weight, support, n_tokens + n_outside)

    entity = np.where(support.max(axis=1) > constants.TWO_SOURCES, 1, trust)
    probs, lift = _by_kind(entity, support / support.sum(axis=1)[:, None]), np.zeros(len(weight))
    for number in range(constants.ROUNDS):
        tick("sources")
        fitted = _reliability(votes, probs, n_outside, weight, trust)
        fitted = replace(fitted, for_entity=fitted.for_entity + trust * lift)
        if number == constants.ROUNDS // 2:
            words.learn_features(probs)
        odds = fitted.odds(votes)
        word_odds, logits = word_evidence(*words.left_out(probs))
        probs = _by_kind(expit(odds + word_odds), softmax(logits + fitted.type_logits(votes)))
        # The silence of other rules may overturn only so much of a rule.
        kept = (votes.hits(expit(odds)) + constants.PRECISION) / (n_tokens + 1)
        lift = np.maximum(lift + weight * (logit(constants.LEAST_KEPT) - logit(kept)), 0)

    typical = spoke if spoke.any() else ~spoke
    tables = {name: x for name, x in vars(fitted).items() if isinstance(x, np.ndarray)}
    tables = {name: np.concatenate([x, [x[typical].mean(axis=0)]]) for name, x in tables.items()}
    inside = np.bincount(votes.row, is_inside(votes.tag), len(probs)) > 0
    return VoteModel(
        Reliability(**tables, base_rate=fitted.base_rate, trust=trust),
        np.append(never_outside, False),
        words.lexicon(probs, inside),
    )


def _by_kind(entity: Array, types: Array) -> Array:
    return np.column_stack([1 - entity, entity[:, None] * types])


def _reliability(
    votes: Votes, probs: Array, n_outside: Array, weight: Array, trust: float
) -> Reliability:
    """The M step, from the voted tokens' probabilities by kind."""
    prior = constants.PRIOR_TOKENS
    entity = trust * constants.PRECISION + (1 - trust) * (1 - probs[:, 0])
    base_rate = float(logit((entity.sum() + 1) / (len(votes.sentences) + 2)))
    right, wrong, missed = votes.hits(entity), votes.hits(1 - entity), votes.misses(entity)
    precision = (right + prior * constants.PRECISION) / (right + wrong + prior)
    # A rule's own lone span does not show that it finds what others do.
    found = votes.hits(entity * np.where(votes.count > 1, 1, 1 - trust))
    against = np.log1p((found + 0.5) / (missed + 1.5)) - np.log1p(wrong / (n_outside - missed + 1))
    return Reliability(
        weight,
        weight * (logit(precision) - base_rate),
        weight * np.maximum(against, 0),
        weight[:, None, None] * _type_evidence(votes, probs[:, 1:], trust),
        base_rate,
        trust,
    )


def _type_evidence(votes: Votes, probs: Array, trust: float) -> Array:
    """(sources, the type it says, types): the log of the posterior over the prior."""
    n_types, share = probs.shape[1], np.interp(trust, [0, 1], constants.TYPE_TRUST)
    prior = (probs.sum(axis=0) + 1) / (probs.sum() + n_types)
    counts = (votes.types.T @ probs).reshape(-1, n_types, n_types)
    total = counts.sum(axis=2, keepdims=True)
    claimed = constants.PRECISION * np.eye(n_types) + (1 - constants.PRECISION) * prior
    posterior = (1 - share) * counts + (share * total + constants.PRIOR_TOKENS) * claimed
    return np.log(posterior / (total + constants.PRIOR_TOKENS) / prior)


def _copy_weights(sentences: Sentences) -> Array:
    """One over the number of sources that give much the same spans, itself included."""
    spans = sentences.spans
    keys = spans.start.astype(np.int64) * (len(sentences) + 1) + spans.stop
    distinct, which = np.unique(keys, return_inverse=True)
    entries = sentences.by_source(spans)[spans.source] ** -0.5, (which, spans.source)
    table = sp.csr_array(entries, shape=(len(distinct), sentences.n_sources))
    return 1 / np.maximum((table.T @ table).power(constants.COPY_POWER).sum(axis=1), 1)


def _trust(votes: Votes, weight: Array, support: Array, seen: Array) -> float:
    """Tell rules from workers, by how much the median source finds of what two others agree on.

    `support` is the weight of the sources for each type of each voted token, and `seen` is
    how many tokens each source has tagged.
    """
    agreed = support > constants.TWO_SOURCES
    n_agreed = agreed.sum(axis=1)
    own = votes.row, kind_of(votes.tag) - 1
    by_others = support[own] - weight[votes.source] > constants.TWO_SOURCES
    by_others |= n_agreed[votes.row] > agreed[own]
    found = np.bincount(votes.source, by_others, len(weight))
    every = np.ones(len(support))
    doubt = 2 + constants.DOUBT * (votes.hits(every) + votes.misses(every))
    recall = found / (found + votes.misses(n_agreed > 0) + doubt)
    order = np.argsort(recall)
    mass = np.cumsum((weight * seen)[order])
    median = recall[order[np.searchsorted(mass, mass[-1] / 2)]]
    return float(np.interp(median, constants.RECALL, [1, 0]))
