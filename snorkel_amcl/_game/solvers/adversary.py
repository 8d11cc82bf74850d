"""The paper's inner step: an LP for the feasible labeling on which a predictor loses most."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from ..._utils.arrays import Array
from ..intervals.feasible import FeasibleSet
from ..options import LpSettings
from .programs import Program, run
from .size import FEW_INTERVALS, check_program_size

_RESIDUAL = 1e-6  # How far a reply may miss an interval, or its own dual bound.
_MARGIN = 1e-7  # Added to the least widening, as solvers fail on a set with no interior.


@dataclass(frozen=True, eq=False)
class Reply:
    labeling: Array
    bound: float  # No feasible labeling loses more. From the LP's multipliers, checked exactly.


class Adversary:
    """Compiles the LP once; the losses are its parameter."""

    def __init__(self, feasible: FeasibleSet, settings: LpSettings) -> None:
        check_program_size(feasible)
        self.feasible, self.settings = feasible, settings
        design = feasible.design
        self._shape = len(design), design.cells.n_classes
        self._share = np.repeat(design.share, self._shape[1])
        self._labeling = cp.Variable(len(self._share), nonneg=True)
        sums = sp.kron(sp.eye_array(len(design)), np.ones((1, self._shape[1])), format="csr")
        self._balance = cp.Variable(self._shape[1])
        means = sp.kron(design.share[None], sp.eye_array(self._shape[1]), format="csr")
        self._always = [sums @ self._labeling == 1, means @ self._labeling == self._balance]

        self._unit = np.where(feasible.scale > 0, feasible.scale, 1)
        own, shared = (sp.diags_array(1 / self._unit) @ part.T for part in feasible.coefficients)
        self._own, self._shared = sp.csr_array(own @ sp.diags_array(self._share)), shared.tocsr()
        self._preferred = "ECOS" if len(self._unit) <= FEW_INTERVALS else "SCIPY"
        self._losses = cp.Parameter(len(self._share))
        self._limits = self._within(0.0)
        constraints = [*self._always, *(limit for *_, limit in self._limits)]
        self._problem = Program(cp.Maximize(self._losses @ self._labeling), constraints)

    def _within(self, slack: Any) -> list[tuple[int, Array, Any]]:
        """For each side of the intervals: its sign, those that can bind, and the constraint."""
        feasible, limits = self.feasible, []
        sides = (1, feasible.upper, feasible.scale), (-1, feasible.lower, 0)
        for sign, end, harmless in sides:
            if (at := np.flatnonzero(sign * end < sign * harmless)).size:
                room = (sign * end[at] + slack * feasible.pliable[at]) / self._unit[at]
                seen = self._own[at] @ self._labeling + self._shared[at] @ self._balance
                limits.append((sign, at, sign * seen <= room))
        return limits

    def reply(self, losses: Array) -> Reply:
        """The worst labeling for these (rows, classes) losses."""
        feasible = self.feasible
        self._losses.value = losses.ravel() * self._share * len(losses)

        def read() -> Reply | None:
            labeling, multipliers = self._read_labeling(), np.zeros(len(self._unit))
            for sign, at, limit in self._limits:
                multipliers[at] += sign * limit.dual_value / self._unit[at] / len(losses)
            bound = feasible.bound(losses, multipliers)
            unexplained = abs(bound - self._share @ (losses * labeling).ravel())
            sound = unexplained <= 10 * _RESIDUAL * (1 + abs(bound))
            return (
                Reply(labeling, bound)
                if sound and self.feasible.miss(labeling) <= _RESIDUAL
                else None
            )

        unsure = feasible.inside is None
        return run(self._problem, read, self.settings, self._preferred, may_be_infeasible=unsure)

    def least_widening(self) -> tuple[float, Array]:
        """The least amount to widen the intervals by, and a labeling that is then feasible."""
        slack = cp.Variable(nonneg=True)
        constraints = [*self._always, *(limit for *_, limit in self._within(slack))]

        def read() -> tuple[float, Array] | None:
            labeling = self._read_labeling()
            miss = self.feasible.miss(labeling)
            if abs(miss - slack.value) > 10 * _RESIDUAL:
                return None
            return miss + _MARGIN, labeling

        return run(Program(cp.Minimize(slack), constraints), read, self.settings, self._preferred)

    def _read_labeling(self) -> Array:
        labeling = np.maximum(self._labeling.value.reshape(self._shape), 1e-300)
        return labeling / labeling.sum(axis=1, keepdims=True)
