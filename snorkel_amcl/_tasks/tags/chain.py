"""Forward-backward and Viterbi for a linear chain, on many sentences at once.

A path's score is the sum of `scores[token, tag]` and of `moves[tag before, tag]`, which is -inf
for a move that is not allowed. A sentence starts as if after tag 0, and any tag may lead to tag 0.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..._utils.arrays import Array, by_column, normalise

_STRIDE = 48  # A long sentence is swept in pieces of this many tokens.
_SETTLED = 1e-10  # A message that changes by a smaller share has not changed.
_FLOOR = -200.0  # No tag counts as further below a token's best, so that no total underflows.
_NEVER = -1e30  # Stands for -inf where differences are taken.


@dataclass(frozen=True, eq=False)
class Posterior:
    """What follows if a path's probability is proportional to the exponential of its score."""

    probs: Array  # (tokens, tags)
    moves: Array  # (tags, tags): how often each move is expected.
    log_normaliser: float  # Summed over the sentences.


class Chain:
    """Sentences laid end to end. `first` is True at the first token of each."""

    def __init__(self, first: Array) -> None:
        self.first, self.last = first, np.roll(first, -1)
        tokens = np.arange(len(first))
        self._cuts = ~first & ((tokens - np.maximum.accumulate(tokens * first)) % _STRIDE == 0)

    def posterior(self, scores: Array, moves: Array) -> Posterior:
        top = by_column(scores).max(axis=1, keepdims=True)
        local, step = np.exp(np.maximum(scores - top, _FLOOR)), np.exp(moves)

        def forward(before: Array, at: Array) -> Array:
            normalise(message := (before @ step) * local.take(at, axis=0))
            return message

        def backward(after: Array, at: Array) -> Array:
            normalise(message := (after * local.take(at, axis=0)) @ step.T)
            return message

        before = self._sweep(forward, np.eye(len(moves))[0], 1)
        ahead = local * self._sweep(backward, np.ones(len(moves)), -1)
        reached = before @ step
        probs = reached * ahead
        ahead /= normalise(probs)[:, None]
        log_normaliser = np.log(np.einsum("tk,tk->t", reached, local)).sum() + top.sum()
        return Posterior(probs, (before.T @ ahead) * step, float(log_normaliser))

    def best_path(self, scores: Array, moves: Array) -> Array:
        """Each sentence's tags of highest score. A tie goes to the earlier tag."""
        columns, column_of = np.unique(moves.T, axis=0, return_inverse=True)  # Many are alike.
        allowed = [(np.flatnonzero(np.isfinite(c)), c[np.isfinite(c), None]) for c in columns]

        def forward(before: Array, at: Array) -> Array:
            before = before.T.copy()
            best = np.array([(before[tags] + gains).max(axis=0) for tags, gains in allowed])
            best = best[column_of.ravel()] + scores.take(at, axis=0).T
            return np.maximum(best - best.max(axis=0), _NEVER).T

        def backward(tags: Array, at: Array) -> Array:
            return (before.take(at, axis=0) + moves.T[tags[:, 0]]).argmax(axis=1)[:, None]

        before = self._sweep(forward, np.where(np.arange(len(moves)), _NEVER, 0), 1)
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
