"""Checked sentences: what each source says of them, their words, and their gold tags."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._utils.arrays import Array, Matrix
from ..features.weights import stack_features
from .runs import Runs, first_tokens

WORD, SHAPE, LOWER, PREFIX, SUFFIX = range(5)  # The columns of `Sentences.forms`.

_AFFIX = 3  # Letters in a prefix or a suffix.
_BLOCK = 1 << 19  # Bounds (tokens, tags) in a block, so that it stays in cache.


@dataclass(frozen=True, eq=False)
class Sentences:
    """Sentences laid end to end. Tags and kinds are numbered as in `runs`."""

    lengths: Array
    n_sources: int
    n_types: int
    runs: Runs  # Where a source has no run, it abstains.
    gold: Array  # Each token's tag, or -1 throughout a sentence that has none.
    picked: Array  # Each sentence's `Picked` code.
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

    def n_tokens(self, runs: Runs) -> Array:
        """By source."""
        return self.by_source(runs, runs.stop - runs.start)

    def take(self, chosen: Array) -> Sentences:
        """The sentences in a mask."""
        kept = np.repeat(chosen, self.lengths)
        tokens, runs = np.flatnonzero(kept), self.runs.take(kept[self.runs.start])
        return self._part(chosen, tokens, runs.moved(-np.cumsum(~kept)[runs.start]))

    def blocks(self) -> Iterator[tuple[slice, Sentences]]:
        """The same sentences, some at a time, each time with the place of their tokens."""
        runs = self.runs.take(np.argsort(self.runs.start, kind="stable"))
        for sentences, tokens in block_slices(self.lengths, _BLOCK // self.n_tags):
            ends = np.array([tokens.start, tokens.stop], runs.start.dtype)
            within = slice(*np.searchsorted(runs.start, ends))
            yield tokens, self._part(sentences, tokens, runs.take(within).moved(-tokens.start))

    def _part(self, sentences: Array | slice, tokens: Array | slice, runs: Runs) -> Sentences:
        forms, features = (x if x is None else x[tokens] for x in (self.forms, self.features))
        counts = self.n_sources, self.n_types
        return Sentences(
            self.lengths[sentences],
            *counts,
            runs,
            self.gold[tokens],
            self.picked[sentences],
            forms,
            features,
        )

    def followed_by(self, other: Sentences) -> Sentences:
        forms = [x for x in (self.forms, other.forms) if x is not None]
        return Sentences(
            np.append(self.lengths, other.lengths),
            max(self.n_sources, other.n_sources),
            self.n_types,
            Runs.stacked([self.runs, other.runs.moved(len(self))]),
            np.append(self.gold, other.gold),
            np.append(self.picked, other.picked),
            np.vstack(forms) if len(forms) == 2 else None,
            stack_features([self.features, other.features]),
        )


def block_slices(lengths: Array, size: int) -> Iterator[tuple[slice, slice]]:
    """Sentences and their tokens, in blocks of about `size` tokens. There is at least one."""
    edges = np.append(0, np.cumsum(lengths))
    cuts = np.unique(np.searchsorted(edges, np.arange(size, edges[-1], size))).tolist()
    cuts = [0, *(cut for cut in cuts if edges[cut] < edges[-1]), len(lengths)]
    for start, stop in zip(cuts, cuts[1:], strict=False):
        yield slice(start, stop), slice(int(edges[start]), int(edges[stop]))


def forms_of(words: Sequence[str], first: Array) -> Array:
    """Hashes of each word, its shape, its lower case, and how that begins and ends."""
    numbers = {word: number for number, word in enumerate(dict.fromkeys(words))}
    ids = np.fromiter(map(numbers.__getitem__, words), np.intp, len(words))
    distinct = [word.strip() for word in numbers]
    lower = [word.lower() for word in distinct]
    table = np.empty((len(distinct), 5), np.int64)
    table[:, WORD], table[:, LOWER] = _hashes(distinct), _hashes(lower)
    table[:, PREFIX] = _hashes([word[:_AFFIX] for word in lower])
    table[:, SUFFIX] = _hashes([word[-_AFFIX:] for word in lower])
    table[:, SHAPE] = [2 * _shape(word) for word in distinct]
    forms = (table + (np.arange(5) << 32)).take(ids, axis=0)  # No two columns share a value.
    forms[:, SHAPE] += first  # A capital says little at a sentence's start.
    return forms


def _hashes(words: list[str]) -> list[int]:
    return [zlib.crc32(word.encode(errors="replace")) for word in words]


def _shape(word: str) -> int:
    cased = word[:1].isupper() + 2 * word.isupper() + 4 * word.islower()
    if word.isalpha():
        return cased
    return cased + 8 + 16 * word.isalnum() + 32 * any(map(str.isdigit, word)) + 64 * ("-" in word)
