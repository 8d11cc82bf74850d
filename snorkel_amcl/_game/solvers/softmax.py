"""A softmax on columns or features, under the log loss."""

from __future__ import annotations

import math

import numpy as np
from scipy.linalg import cho_factor, solve_triangular
from scipy.optimize import nnls

from ..._utils.arrays import Array, Matrix, softmax, softmax_with_normaliser
from ..._utils.limits import MAX_TABLE, check_size
from ..._utils.progress import tick
from ..classifier.features import Features, Restraint
from ..intervals.feasible import FeasibleSet

MAX_WEIGHTS = 4000  # The master problem takes Newton steps.
_NEWTON_STEPS = 50
_SETTLED = 1e-9
_UNRESTRAINED = Restraint()


class SoftmaxPlayer:
    """The parameters are a flattened (features, classes) table.

    With the estimate's log-probabilities as the `offset` of its logits, its losses are regrets.
    """

    remedy = "Use solver='auto', or fewer sources."
    baseline: Array | float = 0.0

    def __init__(
        self,
        features: Features | Matrix,
        share: Array,
        start: Array,
        restraint: Restraint = _UNRESTRAINED,
        offset: Array | float = 0.0,
    ) -> None:
        self.offset = offset
        self.features = features if isinstance(features, Features) else Features.of(features)
        self.share, self.shape, self.restraint = share, start.shape, restraint
        self.start = start.ravel()
        self.diameter = 2 * math.sqrt(self.shape[1]) * restraint.bound
        self.lipschitz = self.shape[1] * self.features.largest_norm()  # Lemma 7.
        if restraint.bound < math.inf:
            self.lipschitz += restraint.ridge * self.diameter / 2

    @classmethod
    def on_cells(cls, feasible: FeasibleSet) -> SoftmaxPlayer:
        """The label model's predictor, with a weight on each cell."""
        design, cells = feasible.design, feasible.design.cells
        size = len(cells.columns) * cells.n_classes
        check_size(size, MAX_WEIGHTS, "weights in Newton steps", cls.remedy)
        start = np.zeros((len(cells.columns), cells.n_classes))
        return cls(design.matrix, design.share, start, offset=feasible.log_estimate)

    def logits(self, parameters: Array) -> Array:
        return self.features.times(parameters.reshape(self.shape))

    def losses(self, parameters: Array) -> Array:
        logits = self.logits(parameters)
        normaliser = softmax_with_normaliser(logits + self.offset)[1]
        return normaliser[:, None] - logits + self._penalty(parameters)

    def moments(self, labeling: Array) -> Array:
        return self._mean_products(labeling)

    def smooth(self, parameters: Array) -> tuple[float, Array]:
        probs, normaliser = softmax_with_normaliser(self.logits(parameters) + self.offset)
        gradient = self._mean_products(probs) + self.restraint.ridge * parameters
        return self.share @ normaliser + self._penalty(parameters), gradient

    def project(self, parameters: Array) -> Array:
        return self.restraint.project(parameters.reshape(self.shape)).ravel()

    def floor(self, moments: Array, near: Array) -> float:
        """A lower bound on any parameters' loss on a labeling, tight if `near` is the best reply.

        The log loss lies above its tangent, and the restraint limits what a slope can gain.
        """
        if not self.restraint:
            return self.best_reply(moments[None], np.zeros(1), near)[1]
        value, gradient = self.smooth(near)
        slopes = gradient - self.restraint.ridge * near
        gain = self.restraint.best_gain((moments - slopes).reshape(self.shape))
        return float(value - self._penalty(near) - slopes @ near - gain)

    def best_reply(self, cuts: Array, baselines: Array, start: Array) -> tuple[Array, float]:
        """Newton's method on the smooth term, with the cuts kept exact in each step."""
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
        if self.restraint:
            return point, self.floor(blend @ cuts, point) - blend @ baselines
        return point, float(blend @ losses) if settled else -math.inf

    def check_newton_size(self) -> None:
        size = len(self.start)
        check_size(size, MAX_WEIGHTS, "weights in Newton steps", self.remedy)
        check_size(size * len(self.share), MAX_TABLE, "pairs of a row and a weight", self.remedy)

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
        tilted = self.features.dense()[:, :, None] * np.sqrt(self.share)[:, None, None]
        outer = (tilted * probs[:, None, :]).reshape(len(probs), -1)
        hessian = -(outer.T @ outer)
        within = (tilted[:, :, 0].T @ outer).reshape(n_features, n_features, n_classes)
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
    root, cuts = cho_factor(hessian, lower=True, check_finite=False)[0], slice(len(losses))
    whitened = solve_triangular(
        root, np.vstack([slopes, normals]).T, lower=True, check_finite=False
    )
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
