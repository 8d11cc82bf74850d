"""Tags as numbers, and stretches of tokens.

The entity types are numbered from 1 as *kinds*, and kind 0 is "no entity". Tag 0 is O, and kind k
has the tags 2k - 1 (B, which begins a span) and 2k (I, which goes on with it). A *path* is a row of
tags in which every I follows its own kind.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..._utils.arrays import Array

VETO = -1  # The kind of a rule's "no entity here". A plain O may only mean that it found nothing.


class Runs(NamedTuple):
    """Stretches of tokens, each with one source's verdict: a span of some kind, O, or a veto."""

    source: Array
    start: Array
    stop: Array  # One past the last token.
    kind: Array

    def take(self, chosen: Any) -> Runs:
        return Runs(*(column[chosen] for column in self))

    @classmethod
    def of(cls, start: Array, stop: Array, kind: Array | int) -> Runs:
        """Those of source 0."""
        return cls(np.zeros_like(start), start, stop, np.zeros_like(start) + kind)

    @classmethod
    def stacked(cls, parts: Iterable[Runs]) -> Runs:
        return cls(*(np.concatenate(column, dtype=np.int32) for column in zip(*parts, strict=True)))

    def moved(self, by: Array | int) -> Runs:
        return self._replace(start=self.start + by, stop=self.stop + by)

    def among(self, chosen: Array) -> Runs:
        """The same runs, counted in the tokens of a mask. Those that have none are left out."""
        before = np.append(0, np.cumsum(chosen))
        runs = self._replace(start=before[self.start], stop=before[self.stop])
        return runs.take(runs.start < runs.stop)

    def without(self, holes: Runs) -> Runs:
        """What is left of these runs, as O. Each of the `holes` lies within one of its source."""
        source = np.append(self.source, holes.source)
        start, stop = np.append(self.start, holes.stop), np.append(self.stop, holes.start)
        start, stop = (at[np.lexsort((at, source))] for at in (start, stop))
        return Runs(np.sort(source), start, stop, np.zeros_like(start)).take(start < stop)

    def tokens(self) -> tuple[Array, Array]:
        """Every token of every run, and which run it is in."""
        sizes = self.stop - self.start
        run = np.repeat(np.arange(len(sizes)), sizes)
        return np.arange(len(run)) + (self.stop - np.cumsum(sizes))[run], run

    def tags(self) -> tuple[Array, Array, Array]:
        """The same, with each token's tag."""
        token, run = self.tokens()
        return token, run, np.maximum(2 * self.kind[run] - (token == self.start[run]), 0)

    def path(self, n_tokens: int, elsewhere: int = 0) -> Array:
        """Each token's tag, if no two runs overlap."""
        path, (token, _, tag) = np.full(n_tokens, elsewhere), self.tags()
        path[token] = tag
        return path

    def totals(self, weights: Array, n_tokens: int) -> Array:
        """For each token, the total weight of the sources whose runs have it."""
        weights = weights[self.source]
        start, stop = (np.bincount(at, weights, n_tokens + 1) for at in (self.start, self.stop))
        return np.cumsum(start - stop)[:-1]

    def sums(self, values: Array) -> Array:
        """The sum of the tokens' values over each run."""
        running = np.append(0, np.cumsum(values))
        return running[self.stop] - running[self.start]

    def found_in(self, path: Array) -> Array:
        """Whether the path has each of these spans, with the same ends and kind."""
        inside = np.append(is_inside(path), False)
        whole = self.sums(inside[:-1]) == self.stop - self.start - 1
        return (path[self.start] == 2 * self.kind - 1) & whole & ~inside[self.stop]


def kind_of(tags: Array) -> Array:
    return (tags + 1) // 2


def is_inside(tags: Array) -> Array:
    return (tags > 0) & (tags % 2 == 0)


def spans_of(path: Array) -> Runs:
    """The spans in a path, as those of source 0."""
    start = np.flatnonzero((path > 0) & ~is_inside(path))
    stop = np.flatnonzero((path > 0) & ~np.append(is_inside(path[1:]), False)) + 1
    return Runs.of(start, stop, kind_of(path[start]))


def first_tokens(lengths: Array) -> Array:
    """Whether each token is the first of its sentence."""
    first = np.zeros(lengths.sum(), bool)
    first[(np.cumsum(lengths) - lengths)[lengths > 0]] = True
    return first
