"""What each source means by O and by abstaining. A fit learns this once, for every later call."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from ..._utils.arrays import Array
from .runs import VETO, Runs
from .sentences import Sentences


@dataclass(frozen=True, eq=False)
class Conventions:
    """Masks by source. Their last entries are for any source that the fit never saw."""

    rules: Array  # It abstains where it finds nothing, as in Snorkel, so its O is a veto.
    stop_lists: Array  # It gives only vetoes, so it says nothing of the other tokens.
    patchy: Array  # It is no rule, but abstains on parts of sentences.

    @classmethod
    def of(cls, sentences: Sentences) -> Conventions:
        """A rule abstains more often than it says O, within the sentences where it speaks.

        So do workers who were given single tokens. But then most spans are by sources that say O.
        """
        runs, shape = sentences.runs, (sentences.n_sources, len(sentences.lengths))
        cells = runs.source, sentences.sentence[runs.start]
        tokens = sp.csr_array((np.ones(len(runs.start), bool), cells), shape) @ sentences.lengths
        n_outside, n_marked = map(sentences.n_tokens, (sentences.outside, sentences.spans))
        n_abstained = tokens - sentences.n_tokens(runs)
        rules = n_abstained > n_outside
        rules &= 2 * n_marked[rules & (n_outside > 0)].sum() <= n_marked.sum()
        vetoes = rules | (sentences.by_source(runs, runs.kind == VETO) > 0)
        masks = rules, vetoes & (n_marked == 0), ~rules & (n_abstained > 0)
        return cls(*(np.append(mask, False) for mask in masks))

    def apply(self, sentences: Sentences) -> Sentences:
        """The same sentences, in which O always means that a source looked and found nothing."""
        row = np.minimum(np.arange(sentences.n_sources), len(self.rules) - 1)
        rules, stop_lists, runs = self.rules[row], self.stop_lists[row], sentences.runs
        if rules.any():
            own, sources = rules[runs.source], np.flatnonzero(rules)
            runs = runs._replace(kind=np.where(own & (runs.kind == 0), VETO, runs.kind))
            edges = np.append(0, np.cumsum(sentences.lengths))
            source = np.repeat(sources, len(sentences.lengths))
            whole = Runs(source, *np.tile([edges[:-1], edges[1:]], len(sources)), 0 * source)
            runs = Runs.stacked([runs, whole.without(runs.take(own))])
        if stop_lists.any():
            runs = runs.take(~stop_lists[runs.source] | (runs.kind != 0))
        return replace(sentences, runs=runs)
