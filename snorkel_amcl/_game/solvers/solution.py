"""What every solver returns."""

from __future__ import annotations

from dataclasses import dataclass

from ..._utils.arrays import Array
from ..._utils.progress import tick

# Where the gap is nearly all the predictor's own excess loss, a solver goes on to this share of
# `tol`. The softmax's dual need not, since its gap is mostly slack in the lower bound.
SPARE = 0.05


@dataclass(frozen=True, eq=False)
class Solution:
    """A predictor's parameters, with bounds on the value V = min_p max_y loss(p, y)."""

    parameters: Array
    upper: float  # What these parameters can lose at most, so V is no higher.
    lower: float  # What the best reply to a feasible labeling loses, so V is no lower.
    gaps: tuple[float, ...]  # The gap after each step.

    @property
    def gap(self) -> float:
        """How much lower any other predictor's worst loss could be, at most."""
        return max(self.upper - self.lower, 0.0)


class Bounds:
    """The best bounds that a solver has found so far. The value is known to be `least` or more."""

    def __init__(self, parameters: Array, stage: str, least: float = 0.0) -> None:
        self.parameters, self.stage = parameters, stage
        self.upper, self.lower = float("inf"), least
        self.gaps: list[float] = []

    def record(self, parameters: Array, upper: float, lower: float) -> float:
        """Take in one step's bounds, and return the gap."""
        if upper < self.upper:
            self.parameters, self.upper = parameters, float(upper)
        self.lower = max(self.lower, float(lower))
        self.gaps.append(max(self.upper - self.lower, 0.0))
        tick(self.stage, self.gaps[-1])
        return self.gaps[-1]

    def solution(self) -> Solution:
        return Solution(self.parameters, self.upper, min(self.lower, self.upper), tuple(self.gaps))
