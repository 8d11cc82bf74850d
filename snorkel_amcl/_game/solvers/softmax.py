"""A softmax on columns or features, under the log loss."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from scipy.linalg import cho_factor, solve_triangular
from scipy.optimize import nnls

from ..._utils.arrays import Array, dense, softmax, softmax_with_normaliser
from ..._utils.checks import MAX_TABLE, check_size
from ..._utils.progress import tick
from ..features import Features, Restraint
from ..intervals.feasible import FeasibleSet
from .players import Scaling, usual_variance, whitening_of

_MOST_WEIGHTS = 4000  # The master problem takes Newton steps.
_NEWTON_STEPS = 50
_SETTLED = 1e-9
_MOST_WHITENED = 2048  # Features; their Gram matrix is factorised.
# These two change the solver's speed, and not its answer. See `Scaling`.
_TEMPERATURE = 0.1
_STIFFNESS = 0.1


class SoftmaxPlayer:
    """The parameters are a flattened (features, classes) table.

    Each row's label is its row of `fixed`, and the adversary gives the rest of it. The first rows
    are open to the adversary, and `open_share` is their share in the feasible set. `share` is every
    row's in the loss. The losses are regrets if `baseline` is set, or if the logits have an
    estimate's log-probabilities as their `offset`.
    """

    baseline: Array | float = 0.0

    def __init__(
        self,
        features: Features,
        share: Array,
        open_share: Array,
        fixed: Array,
        restraint: Restraint,
        offset: Array | float = 0.0,
    ) -> None:
        self.features, self.share, self.restraint, self.offset = features, share, restraint, offset
        self.shape = len(features.offset), fixed.shape[1]
        self.start = np.zeros(math.prod(self.shape))
        self.open, self.known = slice(len(open_share)), self._mean_products(fixed)
        self.freedom = 1 - fixed[self.open].sum(axis=1, keepdims=True)
        self.stakes = self.freedom * (share[self.open] / open_share)[:, None]
        self.diameter = 2 * math.sqrt(self.shape[1]) * restraint.bound
        self.lipschitz = self.shape[1] * math.sqrt(features.squared_norms.max())  # Lemma 7.
        if restraint.bound < math.inf:
            self.lipschitz += restraint.ridge * self.diameter / 2

    @classmethod
    def on_cells(cls, feasible: FeasibleSet) -> SoftmaxPlayer:
        """The label model's predictor, with a weight on each cell."""
        design, log_estimate = feasible.design, feasible.log_estimate
        features, share = Features.of(design.matrix), design.share
        return cls(features, share, share, 0 * log_estimate, Restraint(), log_estimate)

    def logits(self, parameters: Array) -> Array:
        return self.features.times(parameters.reshape(self.shape))

    def moments(self, labeling: Array) -> Array:
        closed = (0, len(self.share) - len(labeling)), (0, 0)
        return self._mean_products(np.pad(self.freedom * labeling, closed))

    def smooth(self, parameters: Array) -> tuple[float, Array]:
        _, probs, value = self._forward(parameters)
        return value, self._gradient(parameters, probs)

    def expand(self, parameters: Array) -> tuple[Array, Callable[[Array], Array]]:
        """The open rows' losses each carry the whole of what no labeling changes."""
        logits, residual, value = self._forward(parameters)

        def gradient_on(labeling: Array) -> Array:
            residual[self.open] -= self.freedom * labeling
            return self._gradient(parameters, residual)

        return value - self.stakes * logits[self.open] - self.baseline, gradient_on

    def scaling(self) -> Scaling:
        """Where the Gram matrix would cost more than the data do, only its diagonal is used."""
        features, count, freedom = self.features, self.shape[0], float(self.freedom.max())
        squares = features.mean_squares(self.share)
        stiffness = _STIFFNESS * math.sqrt(squares.mean() or 1) / self.restraint.bound
        bend = (1 + freedom / _TEMPERATURE) * usual_variance(self.shape[1])
        diagonal = bend * squares + self.restraint.ridge + stiffness
        if count <= _MOST_WHITENED and count**2 <= max(features.matrix.size, 1e5):
            hessian = bend * features.gram(self.share)
            np.fill_diagonal(hessian, diagonal)
            return Scaling(whitening_of(hessian), stiffness, _TEMPERATURE * freedom)
        scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
        return Scaling(sp.diags_array(scale), stiffness, _TEMPERATURE * freedom)

    def project(self, parameters: Array) -> Array:
        return self.restraint.project(parameters.reshape(self.shape)).ravel()

    def floor(self, moments: Array, near: Array) -> float:
        """The log loss lies above its tangent, and the restraint limits what a slope can gain."""
        if not self.restraint:
            return self.best_reply(moments[None], np.zeros(1), near)[1]
        value, gradient = self.smooth(near)
        slopes = gradient - self.restraint.ridge * near
        gain = self.restraint.best_gain((moments - slopes).reshape(self.shape))
        return float(value - self._penalty(near) - slopes @ near - gain)

    def best_reply(self, cuts: Array, baselines: Array, start: Array) -> tuple[Array, float]:
        """Newton's method on the smooth term, with the cuts kept exact in each step.

        As in Levenberg and Marquardt's, damping falls after a good step and rises after a bad one.
        """
        self.check_newton_size()

        def worst(point: Array) -> float:
            return self.smooth(point)[0] - (cuts @ point + baselines).min()

        point, damping, pressure = start, 1e-6, np.zeros(self.shape[1])
        for _ in range(_NEWTON_STEPS):
            tick("Newton")
            value, gradient = self.smooth(point)
            losses, slopes = value - cuts @ point - baselines, gradient - cuts
            hessian = self._hessian(point, damping, pressure)
            step, blend, pushes = _newton_step(hessian, slopes, losses, *self._walls(point))
            pressure = pushes if pushes.size else pressure
            # At a stationary point of the blended loss, no parameters do better on that blend.
            if settled := losses.max() - blend @ losses - blend @ slopes @ step < _SETTLED:
                break
            if worst(trial := self.project(point + step)) < losses.max():
                point, damping = trial, max(damping / 10, 1e-8)
            else:
                damping = min(damping * 30, 1e6)
        if self.restraint:  # Then there is a bound even if the steps have not settled.
            return point, self.floor(blend @ cuts, point) - blend @ baselines
        return point, float(blend @ losses) if settled else -math.inf

    def check_newton_size(self) -> None:
        size = len(self.start)
        remedy = "Use solver='auto', and for a classifier a ridge or a norm_bound."
        check_size(size, _MOST_WEIGHTS, "weights in Newton steps", remedy)
        check_size(size * len(self.share), MAX_TABLE, "pairs of a row and a weight", remedy)

    def _forward(self, parameters: Array) -> tuple[Array, Array, float]:
        """The logits, the probabilities, and the part of the loss that no labeling changes."""
        logits = self.logits(parameters)
        probs, normaliser = softmax_with_normaliser(logits + self.offset)
        value = self.share @ normaliser + self._penalty(parameters) - self.known @ parameters
        return logits, probs, value

    def _gradient(self, parameters: Array, residual: Array) -> Array:
        return self._mean_products(residual) + self.restraint.ridge * parameters - self.known

    def _mean_products(self, table: Array) -> Array:
        return self.features.total(table * self.share[:, None]).ravel()

    def _penalty(self, parameters: Array) -> float:
        return self.restraint.ridge * (parameters @ parameters) / 2

    def _walls(self, point: Array) -> tuple[Array, Array]:
        """For each class, the gradient and the value of (|weights|^2 - bound^2) / 2."""
        if math.isinf(self.restraint.bound):
            return np.zeros((0, len(point))), np.zeros(0)
        normals = np.tile(np.eye(self.shape[1]), self.shape[0]) * point
        return normals, (normals @ point - self.restraint.bound**2) / 2

    def _hessian(self, point: Array, damping: float, pressure: Array) -> Array:
        """Of the Lagrangian. `pressure` is the multiplier of each class's norm bound."""
        probs, (n_features, n_classes) = softmax(self.logits(point) + self.offset), self.shape
        rows = (dense(self.features.matrix) - self.features.offset) * np.sqrt(self.share)[:, None]
        outer = (rows[:, :, None] * probs[:, None, :]).reshape(len(probs), -1)
        hessian = -(outer.T @ outer)
        within = (rows.T @ outer).reshape(n_features, n_features, n_classes)
        for label in range(n_classes):
            hessian[label::n_classes, label::n_classes] += within[:, :, label]
        diagonal = np.add.outer(damping * self.features.mean_squares(self.share), pressure)
        hessian[np.diag_indices_from(hessian)] += diagonal.ravel() + self.restraint.ridge + 1e-12
        return hessian


def _newton_step(
    hessian: Array, slopes: Array, losses: Array, normals: Array, overshoot: Array
) -> tuple[Array, Array, Array]:
    """Minimise step' H step / 2 + max(losses + slopes @ step), within the walls.

    Those are overshoot + normals @ step <= 0. Also give the multipliers of the cuts and of the
    walls. The dual is a QP over them, which non-negative least squares solves.
    """
    root, cuts = cho_factor(hessian, lower=True)[0], slice(len(losses))
    whitened = solve_triangular(root, np.vstack([slopes, normals]).T, lower=True)
    # A constant adds nothing on the simplex, and a heavy one holds the cuts' sum to 1.
    heavy = 1e3 * max(np.abs(whitened[:, cuts]).max(axis=0).min(), 1e-3) ** 2
    quadratic = whitened.T @ whitened
    quadratic[cuts, cuts] += heavy
    diagonal = quadratic.diagonal()
    np.fill_diagonal(quadratic, np.where(diagonal > 0, diagonal * (1 + 1e-12), 1))
    factor = np.linalg.cholesky(quadratic)
    linear = np.append(losses - losses.max() + heavy, overshoot)
    target = solve_triangular(factor, linear, lower=True)
    blend, _ = nnls(factor.T, target, maxiter=50 * len(linear))
    blend /= blend[cuts].sum()
    step = -solve_triangular(root, whitened @ blend, lower=True, trans="T")
    return step, blend[cuts], blend[len(losses) :]
