"""Gold sentences that came without `picked=`: the shared tests, put in terms of sentences."""

from __future__ import annotations

import numpy as np
from scipy.special import bdtrc

from ..._estimate.undeclared import check_undeclared, resolve_picked
from ..._inputs.picked import Picked
from ..._utils.arrays import Array
from .chain import Chain
from .label_free import VoteModel
from .runs import spans_of
from .sentences import Sentences

_EXCESS = 3.0  # Sources may be wrong this many times as often in sentences that have no entity.
_LEAST_SHARE = 0.25  # Of the spans that were found. Fewer in blank sentences do little harm.
_LEVEL = 1e-3  # The share of true gold samples that are refused, at most.


def resolved(model: VoteModel, sentences: Sentences) -> Array:
    """Each sentence's code, with none of the labeled ones undeclared. No gold tag is read."""
    picked, labeled = sentences.picked.copy(), sentences.labeled
    if (picked[labeled] == Picked.UNDECLARED).any():
        traits = np.log1p(model.read(sentences).traits())
        every = 1.0 * (sentences.lengths > 0)
        picked[labeled] = resolve_picked(
            picked[labeled], every[labeled], traits[labeled], every, traits
        )
    return picked


def check_gold(model: VoteModel, sentences: Sentences, picked: Array) -> None:
    """Refuse gold tags that are blanks for "not labeled", or undeclared and misaligned."""
    chosen = sentences.labeled & (sentences.picked == Picked.UNDECLARED)
    # If no sentence is left to label, blanks are suspect however the rest were picked.
    suspect = chosen if (sentences.gold < 0).any() else sentences.labeled
    if suspect.any():
        _check_blanks(model, sentences.take(suspect))
    if not chosen.any():
        return
    labeled = sentences.take(chosen)
    votes = model.read(labeled)
    # Where spans begin shows a shift by one token, which leaves most of their other tags right.
    probs = Chain(labeled.first, labeled.n_tags).posterior(model.terms(votes).scores())[0]
    begins = 1.0 * (labeled.gold[:, None] == np.arange(1, labeled.n_tags, 2))
    codes = labeled.picked[labeled.sentence], picked[chosen][labeled.sentence]
    check_undeclared(*codes, np.ones(len(labeled)), begins, probs[:, 1::2])


def _check_blanks(model: VoteModel, labeled: Sentences) -> None:
    """A binomial test of whether the false spans crowd into sentences with no gold span."""
    blank = (labeled.by_sentence(labeled.gold > 0) == 0)[labeled.sentence]
    found = spans_of(model.path(model.read(labeled)))
    false = found.start[found.sums(labeled.gold > 0) == 0]
    in_blanks = int(blank[false].sum())
    share = blank.sum() / max((labeled.gold == 0).sum(), 1)  # Of the tokens that are O.
    crowded = in_blanks * (1 - share) >= _EXCESS * (len(false) - in_blanks) * share
    # If all the sentences are blank, the spans are taken to be as likely right as wrong.
    surprise = bdtrc(in_blanks - 1, len(false), 0.5 if blank.all() else share)
    if crowded and in_blanks > _LEAST_SHARE * len(found.start) and surprise < _LEVEL:
        raise ValueError(
            f"The sources find {in_blanks:,} spans in sentences whose gold tags have no entity. An "
            "empty list or a row of O says that a sentence was labeled and has none: write None "
            "or -1 for one that was not labeled. If the gold tags are right, pass them as "
            "Y_dev, and say with picked= how their sentences were chosen."
        )
