"""Checked sentences: what each source says of them, their words, and their gold tags."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._inputs.tags import Runs
from .._utils.arrays import Array, Matrix
from .features import stack_features

WORD, SHAPE, LOWER, PREFIX, SUFFIX = range(5)  # The columns of `Sentences.forms`.

_AFFIX = 3  # Letters in a prefix or a suffix.
_BLOCK = 1 << 19  # Bounds (tokens, tags) in a block, so that it stays in cache.


@dataclass(frozen=True, eq=False)
class Sentences:
    """Sentences laid end to end. Tags and kinds are numbered as in `_inputs.tags`."""

    lengths: Array
    n_sources: int
    n_types: int
    runs: Runs  # Where a source has no run, it abstains.
    gold: Array  # Each token's tag, or -1 throughout a sentence that has none.
    forms: Array | None = None  # (tokens, 5): hashes of each token's spelling.
    features: Matrix | None = None

    def __len__(self) -> int:
        return len(self.gold)

    @property
    def n_tags(self) -> int:
        return 2 * self.n_types + 1

    @cached_property
    def sentence(self) -> Array:
        """Each token's sentence."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @cached_property
    def first(self) -> Array:
        return first_tokens(self.lengths)

    @cached_property
    def spans(self) -> Runs:
        return self.runs.take(self.runs.kind > 0)

    @cached_property
    def outside(self) -> Runs:
        """The runs of O."""
        return self.runs.take(self.runs.kind == 0)

    @cached_property
    def labeled(self) -> Array:
        """Whether each sentence has gold tags."""
        return self.by_sentence(self.gold >= 0) > 0

    def by_sentence(self, values: Array) -> Array:
        return np.bincount(self.sentence, values, len(self.lengths))

    def by_source(self, runs: Runs, values: Array | None = None) -> Array:
        return np.bincount(runs.source, values, self.n_sources)

    def take(self, chosen: Array) -> Sentences:
        """The sentences in a mask."""
        kept = np.repeat(chosen, self.lengths)
        tokens, runs = np.flatnonzero(kept), self.runs.take(kept[self.runs.start])
        return self._part(chosen, tokens, _moved(runs, -np.cumsum(~kept)[runs.start]))

    def blocks(self) -> Iterator[Sentences]:
        """The same sentences, some at a time."""
        runs = self.runs.take(np.argsort(self.runs.start, kind="stable"))
        for sentences, tokens in block_slices(self.lengths, _BLOCK // self.n_tags):
            within = slice(*np.searchsorted(runs.start, np.int32([tokens.start, tokens.stop])))
            yield self._part(sentences, tokens, _moved(runs.take(within), -tokens.start))

    def _part(self, sentences: Array | slice, tokens: Array | slice, runs: Runs) -> Sentences:
        forms, features = (x if x is None else x[tokens] for x in (self.forms, self.features))
        counts = self.n_sources, self.n_types
        return Sentences(self.lengths[sentences], *counts, runs, self.gold[tokens], forms, features)

    def followed_by(self, other: Sentences) -> Sentences:
        forms = [x for x in (self.forms, other.forms) if x is not None]
        return Sentences(
            np.append(self.lengths, other.lengths),
            max(self.n_sources, other.n_sources),
            self.n_types,
            Runs.stacked([self.runs, _moved(other.runs, len(self))]),
            np.append(self.gold, other.gold),
            np.vstack(forms) if len(forms) == 2 else None,
            stack_features([self.features, other.features]),
        )

    def with_gaps_outside(self, sources: Array) -> Sentences:
        """The same, where the sources in a mask say O instead of abstaining."""
        if not sources.any():
            return self
        filled = np.flatnonzero(sources)
        ends = np.unique(np.append(0, np.cumsum(self.lengths)))
        marks = np.repeat(filled, len(ends)), *[np.tile(ends, len(filled))] * 2
        edges = Runs(*marks, np.zeros_like(marks[0]))  # Empty runs, between the sentences.
        known = Runs.stacked([edges, self.runs.take(sources[self.runs.source])])
        known = known.take(np.lexsort((known.stop, known.start, known.source)))
        gaps = Runs(known.source[1:], known.stop[:-1], known.start[1:], 0 * known.kind[1:])
        return replace(self, runs=Runs.stacked([self.runs, gaps.take(gaps.start < gaps.stop)]))


def first_tokens(lengths: Array) -> Array:
    """Whether each token is the first of its sentence."""
    first = np.zeros(lengths.sum(), bool)
    first[(np.cumsum(lengths) - lengths)[lengths > 0]] = True
    return first


def block_slices(lengths: Array, size: int) -> Iterator[tuple[slice, slice]]:
    """Sentences and their tokens, in blocks of about `size` tokens. There is at least one."""
    edges = np.append(0, np.cumsum(lengths))
    cuts = np.unique(np.searchsorted(edges, np.arange(size, edges[-1], size))).tolist()
    cuts = [0, *(cut for cut in cuts if edges[cut] < edges[-1]), len(lengths)]
    for start, stop in zip(cuts, cuts[1:], strict=False):
        yield slice(start, stop), slice(int(edges[start]), int(edges[stop]))


def forms_of(words: Sequence[str], first: Array) -> Array:
    """Hashes of each word, its shape, its lower case, and how that begins and ends."""
    numbers: dict[str, int] = {}
    ids = np.array([numbers.setdefault(word, len(numbers)) for word in words], np.intp)
    forms = np.array([_forms(word.strip()) for word in numbers], np.int64).reshape(-1, 5)[ids]
    forms[:, SHAPE] = 2 * forms[:, SHAPE] + first  # A capital says little at a sentence's start.
    return forms + (np.arange(5) << 32)  # No two columns share a value.


def _forms(word: str) -> tuple[int, ...]:
    lower = word.lower()
    cased = word[:1].isupper() + 2 * word.isupper() + 4 * word.islower()
    made_of = word.isalpha() + 2 * word.isalnum() + 4 * any(map(str.isdigit, word))
    shape = cased + 8 * made_of + 64 * ("-" in word)
    spellings = word, lower, lower[:_AFFIX], lower[-_AFFIX:]
    whole, *parts = (zlib.crc32(text.encode(errors="replace")) for text in spellings)
    return whole, shape, *parts


def _moved(runs: Runs, by: Array | int) -> Runs:
    return runs._replace(start=runs.start + by, stop=runs.stop + by)
