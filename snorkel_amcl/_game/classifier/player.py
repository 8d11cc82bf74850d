"""AMCL-LR as the solvers see it."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from ..._utils.arrays import Array, entropy, softmax_with_normaliser
from ..solvers.players import Scaling, whitening_of
from ..solvers.softmax import SoftmaxPlayer
from .features import Features, Restraint

_MOST_WHITENED = 2048  # Features; their Gram matrix is factorised.
_TEMPERATURE = 0.1


class ClassifierPlayer(SoftmaxPlayer):
    """Each row's label is its row of `fixed`, and the adversary gives the rest of it.

    The first rows are open to the adversary, and `open_share` is their share in the feasible set.
    `share` is every row's in the loss. With an `estimate` of the open rows' labels, of which their
    rows of `fixed` are a multiple, the losses are regrets against it.
    """

    remedy = "Use solver='auto' with a ridge or a norm_bound, or fewer features."

    def __init__(
        self,
        features: Features,
        share: Array,
        open_share: Array,
        fixed: Array,
        restraint: Restraint,
        estimate: Array | None,
    ) -> None:
        start = np.zeros((len(features.offset), fixed.shape[1]))
        super().__init__(features, share, start, restraint)
        self.open, self.known = slice(len(open_share)), self._mean_products(fixed)
        self.freedom = 1 - fixed[self.open].sum(axis=1, keepdims=True)
        self.stakes = self.freedom * (share[self.open] / open_share)[:, None]
        if estimate is not None:
            on_fixed = share[self.open] @ ((1 - self.freedom[:, 0]) * entropy(estimate))
            self.baseline = on_fixed - self.stakes * np.log(np.maximum(estimate, 1e-300))

    def losses(self, parameters: Array) -> Array:
        """The open rows' losses. Each carries the whole of what no labeling changes."""
        return self.expand(parameters)[0]

    def moments(self, labeling: Array) -> Array:
        closed = (0, len(self.share) - len(labeling)), (0, 0)
        return self._mean_products(np.pad(self.freedom * labeling, closed))

    def smooth(self, parameters: Array) -> tuple[float, Array]:
        value, gradient = super().smooth(parameters)
        return value - self.known @ parameters, gradient - self.known

    def expand(self, parameters: Array) -> tuple[Array, Callable[[Array], Array]]:
        logits = self.logits(parameters)
        residual, normaliser = softmax_with_normaliser(logits)
        value = self.share @ normaliser + self._penalty(parameters) - self.known @ parameters

        def gradient_on(labeling: Array) -> Array:
            residual[self.open] -= self.freedom * labeling
            return self._mean_products(residual) + self.restraint.ridge * parameters - self.known

        return value - self.stakes * logits[self.open] - self.baseline, gradient_on

    def scaling(self) -> Scaling:
        """Where the Gram matrix would cost more than the data do, only its diagonal is used."""
        features, count, freedom = self.features, self.shape[0], float(self.freedom.max())
        squares = features.mean_squares(self.share)
        stiffness = 0.1 * math.sqrt(squares.mean() or 1) / self.restraint.bound
        bend = (1 + freedom / _TEMPERATURE) * 0.3 / self.shape[1]  # A class's usual variance.
        diagonal = bend * squares + self.restraint.ridge + stiffness
        if count <= _MOST_WHITENED and count**2 <= max(features.matrix.size, 1e5):
            hessian = bend * features.gram(self.share)
            np.fill_diagonal(hessian, diagonal)
            return Scaling(whitening_of(hessian), stiffness, _TEMPERATURE * freedom)
        scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
        return Scaling(sp.diags_array(scale), stiffness, _TEMPERATURE * freedom)
