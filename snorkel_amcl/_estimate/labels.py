"""What gold labels change: a logistic regression whose prior is centred on the estimate so far."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Protocol

import numpy as np
import scipy.sparse as sp

from .._data.design import Design
from .._data.distinct import stack
from .._utils.arrays import Array, Sparse, softmax, softmax_with_normaliser
from .._utils.descent import Smooth, descend
from .._utils.progress import tick
from .selection import Selection

_MOST_STEPS = 100
_CLOSE = 0.005  # The squared gradient, in standard deviations of the posterior.
_FLAT = 20.0  # The standard deviation of a logit of which nothing is known.


class Directions(Protocol):
    """A linear map from standard normal coordinates to the logits of some rows."""

    def times(self, point: Array) -> Array:
        """(rows, classes)."""

    def total(self, table: Array) -> Array:
        """The transpose of `times`."""

    def curvature(self, table: Array) -> Array:
        """Roughly `total`, with the map's entries squared."""


class CellDirections:
    """Directions that move the weights on the cells by `basis @ point`."""

    def __init__(self, rows: Design, basis: Sparse) -> None:
        self.rows, self.basis, self.transposed = rows, basis, basis.T

    def times(self, point: Array) -> Array:
        return self.rows.spread(self.basis @ point)

    def total(self, table: Array) -> Array:
        return self.transposed @ self.rows.total(table)

    def curvature(self, table: Array) -> Array:
        return self.transposed.power(2) @ self.rows.total(table)


@dataclass(frozen=True, eq=False)
class Sample:
    """What the regression learns from: the labeled rows, and then any anchors."""

    rows: Design
    targets: Array  # (rows, classes): the labels, and the anchors' probabilities.
    selection: Selection
    shares_known: bool

    @classmethod
    def of(
        cls,
        rows: Design,
        logits: Array,
        labeled: Design,
        labeled_logits: Array,
        balance: Array | None,
        trust: float = 0.0,
    ) -> Sample:
        """From a label-free estimate's logits on all the rows, and on the labeled ones."""
        selection = Selection.of(rows, logits, labeled, labeled_logits, trust)
        targets = labeled.gold()
        if selection.by_mistake:  # Nothing says which ties were counted as mistakes.
            decided = selection.guesses.max(axis=1) == 1
            labeled = replace(labeled, weights=labeled.weights * decided)
        if len(at := np.flatnonzero(selection.anchors)):
            held, targets = rows.take(at), np.vstack([targets, softmax(logits[at])])
            join: Callable[..., Any] = stack if sp.issparse(rows.features) else np.vstack
            labeled = Design(
                rows.cells,
                stack([labeled.matrix, held.matrix]),
                np.append(labeled.weights, selection.anchors[at]),
                np.zeros(len(targets)),
                np.append(labeled.labels, held.labels),
                None if rows.features is None else join([labeled.features, held.features]),
            )
        return cls(labeled, targets, selection, balance is not None)

    def posterior_mode(self, centre: Array, directions: Directions) -> Array:
        """The likeliest point, if the rows' logits are `centre + directions.times(point)`.

        The labeled rows have offsets of their own, which stand for how they were picked. If the
        classes' shares are known, the caller sets the intercept afterwards.
        """
        guesses, weights, targets = self.selection.guesses, self.rows.weights, self.targets
        by_class = np.full(targets.shape[1], self.shares_known or not self.selection.random)
        spread = _FLAT * np.append(by_class, self.selection.by_mistake)
        labeled, own = slice(len(guesses)), slice(-len(spread))

        def on_offsets(table: Array) -> Array:
            return np.append(table[labeled].sum(axis=0), np.vdot(table[labeled], guesses))

        def objective(point: Array) -> tuple[float, Array]:
            logits, offsets = centre + directions.times(point[own]), spread * point[own.stop :]
            logits[labeled] += offsets[:-1] + offsets[-1] * guesses
            probs, normaliser = softmax_with_normaliser(logits)
            loss = weights @ (normaliser - np.einsum("rc,rc->r", logits, targets))
            slopes = (probs - targets) * weights[:, None]
            gradient = np.append(directions.total(slopes), spread * on_offsets(slopes))
            return loss + point @ point / 2, gradient + point

        halfway = (softmax(centre) + targets) / 2
        bends = halfway * (1 - halfway) * weights[:, None]
        curvature = 1 + np.append(directions.curvature(bends), spread**2 * on_offsets(bends))
        point = np.zeros(len(curvature))
        # The offsets explain what they can first. The loss is then too flat to undo other moves.
        if not self.selection.random:
            point = _minimum(
                objective,
                point,
                np.append(np.full(len(point) - len(spread), np.inf), curvature[own.stop :]),
            )
        return _minimum(objective, point, curvature)[own]


def _minimum(objective: Smooth, start: Array, curvature: Array) -> Array:
    for here in islice(descend(objective, start, curvature), _MOST_STEPS):
        tick("estimating")
        if here.gradient @ (here.gradient / curvature) < _CLOSE:
            break
    return here.point
