"""Forward-backward and Viterbi for a linear chain, on many sentences at once.

A path's score is the sum of `scores[token, tag]`, and of `moves[tag before, tag]` if there are any.
An I tag must follow its own type. A sentence starts as if after an O.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

import numpy as np

from ..._utils.arrays import Array, by_column, normalise
from .runs import is_inside, kind_of

_STRIDE = 48  # A long sentence is swept in pieces of this many tokens.
_SETTLED = 1e-10  # A message that changes by a smaller share has not changed.
_FLOOR = -200.0  # No tag counts as further below a token's best, so that no total underflows.
_NEVER = -1e30  # Stands for -inf where differences are taken.
_FEW_TAGS = 32  # Up to this many, a product with a table of all the moves is quickest.


class _AnyMoves:
    """One step of each algorithm, for messages of (tokens, tags), with a score for each move."""

    def __init__(self, moves: Array) -> None:
        tags = np.arange(len(moves))
        illegal = is_inside(tags) & (kind_of(tags)[:, None] != kind_of(tags))
        self.scores = np.where(illegal, -np.inf, moves)
        self._factors = np.exp(self.scores)

    def forward(self, before: Array) -> Array:
        return before @ self._factors

    def backward(self, after: Array) -> Array:
        return after @ self._factors.T

    def best(self, before: Array) -> Array:
        return reduce(np.maximum, (before[:, [tag]] + row for tag, row in enumerate(self.scores)))


class _LegalMoves(_AnyMoves):
    """The same where all legal moves score 0. Its time grows only linearly with the tags."""

    def forward(self, before: Array) -> Array:
        if before.shape[1] <= _FEW_TAGS:
            return super().forward(before)
        return self._reached(before, np.add)

    def backward(self, after: Array) -> Array:
        if after.shape[1] <= _FEW_TAGS:
            return super().backward(after)
        opening = after[:, :1] + after[:, 1::2].sum(axis=1, keepdims=True)
        return np.hstack([opening, np.repeat(opening + after[:, 2::2], 2, axis=1)])

    def best(self, before: Array) -> Array:
        return self._reached(by_column(before), np.maximum)

    def _reached(self, before: Array, combine: np.ufunc) -> Array:
        """O and B follow any tag, and I follows the B or the I of its type."""
        reached = np.empty_like(before)
        reached[:] = combine.reduce(before, axis=1, keepdims=True)
        reached[:, 2::2] = combine(before[:, 1::2], before[:, 2::2])
        return reached


class Chain:
    """Sentences laid end to end. `first` is True at the first token of each."""

    def __init__(self, first: Array, n_tags: int, moves: Array | None = None) -> None:
        self.first, self.last = first, np.roll(first, -1)
        self._moves = _LegalMoves(np.zeros((n_tags, n_tags))) if moves is None else _AnyMoves(moves)
        self._is_outside = np.arange(n_tags) == 0
        tokens = np.arange(len(first))
        self._cuts = ~first & ((tokens - np.maximum.accumulate(tokens * first)) % _STRIDE == 0)

    def posterior(self, scores: Array) -> tuple[Array, float]:
        """Each token's probabilities, and the log of the sum of exp(score) over all paths."""
        top = by_column(scores).max(axis=1, keepdims=True)
        local, moves = np.exp(np.maximum(scores - top, _FLOOR)), self._moves

        def forward(before: Array, at: Array) -> Array:
            normalise(message := moves.forward(before) * local.take(at, axis=0))
            return message

        def backward(after: Array, at: Array) -> Array:
            normalise(message := moves.backward(after * local.take(at, axis=0)))
            return message

        probs = moves.forward(self._sweep(forward, 1.0 * self._is_outside, 1)) * local
        log_normaliser = np.log(normalise(probs)).sum() + top.sum()
        probs *= self._sweep(backward, np.ones(scores.shape[1]), -1)
        normalise(probs)
        return probs, float(log_normaliser)

    def best_path(self, scores: Array) -> Array:
        """Each sentence's tags of highest score. A tie goes to the earlier tag."""
        into = self._moves.scores.T.copy()

        def forward(before: Array, at: Array) -> Array:
            best = by_column(self._moves.best(before) + scores.take(at, axis=0))
            return np.maximum(best - best.max(axis=1, keepdims=True), _NEVER)

        def backward(tags: Array, at: Array) -> Array:
            return (before.take(at, axis=0) + into[tags[:, 0]]).argmax(axis=1)[:, None]

        before = self._sweep(forward, np.where(self._is_outside, 0, _NEVER), 1)
        ends, last = np.zeros((len(scores), 1), np.intp), np.flatnonzero(self.last)
        ends[last, 0] = forward(before[last], last).argmax(axis=1)
        return self._sweep(backward, ends, -1)[:, 0]

    def _sweep(self, step: Callable[[Array, Array], Array], start: Array, way: int) -> Array:
        """The message that reaches each token from before it (`way` is 1) or after it (-1).

        `step(messages, tokens)` gives the messages that those tokens pass on. All the sentences
        advance together. So that one long document is no slower, its pieces do too, each from a
        guess. A piece then runs on into the next, and corrects it until nothing changes any more,
        which takes a few tokens because the chain forgets. So the result is exact.
        """
        begins, ends = (self.first, self.last)[::way]
        messages = np.array(np.broadcast_to(start, (len(begins), start.shape[-1])), order="C")
        written = begins | self._cuts
        at = np.flatnonzero(written)
        while len(at := at[~ends[at]]):
            new = step(messages.take(at, axis=0), at)
            at = at + way
            changed = ~written[at]
            if len(again := np.flatnonzero(~changed)):
                old = messages[at[again]]
                changed[again] = (np.abs(new[again] - old) > _SETTLED * np.abs(old)).any(axis=1)
            messages[at], written[at] = new, True
            at = at[changed]
        return messages
