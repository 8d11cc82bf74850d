"""The settings of the game, checked."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from .._data.layout import Scale
from .._utils.checks import check_between, check_choice, is_number
from .._utils.optional import is_frame

_KINDS = "auto", "estimated", "exact", "hoeffding"


@dataclass(frozen=True, eq=False)
class Options:
    predictor: str = "softmax"
    constraints: str = "cells"
    intervals: Any = "auto"
    reference: str | None = "estimate"
    solver: str = "auto"
    delta: float = 0.1
    tol: float = 1e-3
    max_iter: int | None = None
    lp_solver: str | None = None
    lp_options: Mapping[str, Any] | None = None

    @classmethod
    def of(cls, estimator: object) -> Options:
        """From an estimator's attributes of the same names. One that it lacks has its default."""
        names = [field.name for field in fields(cls) if hasattr(estimator, field.name)]
        return cls(**{name: getattr(estimator, name) for name in names})

    def __post_init__(self) -> None:
        check_choice("predictor", self.predictor, ("softmax", "convex"))
        check_choice("constraints", self.constraints, ("cells", "risk"))
        check_choice("solver", self.solver, ("auto", "dual", "lp", "subgradient"))
        if self.reference not in (None, "estimate", "auto"):
            raise ValueError(f"reference={self.reference!r}, but it must be 'estimate' or None.")
        check_between("delta", self.delta, 0, 1)
        check_between("tol", self.tol, 0, math.inf)
        if isinstance(self.intervals, str):
            check_choice("intervals", self.intervals, _KINDS)
        elif not self.stated and not (is_number(self.intervals) and self.intervals >= 0):
            raise ValueError(
                f"intervals={self.intervals!r}, but it must be one of {_KINDS}, a radius of 0 or "
                "more, a frame like get_intervals(), or {source: accuracy}."
            )
        if self.max_iter is not None and not (
            isinstance(self.max_iter, numbers.Integral) and self.max_iter > 0
        ):
            raise ValueError(f"max_iter={self.max_iter!r}, but it must be None, or 1 or more.")
        if not isinstance(self.lp_solver, str | None):
            raise ValueError(f"lp_solver={self.lp_solver!r}, but it must be a name, as 'SCIPY' is.")
        if self.lp_options is not None and not (
            isinstance(self.lp_options, Mapping) and self.lp_solver
        ):
            raise ValueError(
                f"lp_options={self.lp_options!r}, but it must be a dict of one solver's settings, "
                "with that solver named in lp_solver."
            )

    def with_intervals_chosen(self, has_random_labels: bool) -> Options:
        """With "auto" replaced by the intervals that it stands for.

        Exact intervals are wide, so they can correct the estimate but cannot stand in for it.
        """
        if not (isinstance(self.intervals, str) and self.intervals == "auto"):
            return self
        exact = has_random_labels and self.regret
        return replace(self, intervals="exact" if exact else "estimated")

    @property
    def regret(self) -> bool:
        """Whether the game is played for regret against the estimate, and not for the loss."""
        return self.reference is not None

    @property
    def estimated(self) -> bool:
        """Whether the intervals come from the estimate, or may until they are chosen."""
        return isinstance(self.intervals, str) and self.intervals in ("auto", "estimated")

    @property
    def stated(self) -> bool:
        """Whether the user wrote the intervals down."""
        return is_frame(self.intervals) or isinstance(self.intervals, Mapping)

    @property
    def by_lp(self) -> bool:
        return self.solver in ("lp", "subgradient")

    @property
    def scale(self) -> Scale:
        """The paper's game and its convex predictor read probabilities as they are given."""
        return Scale.ROOT if self.regret and self.predictor == "softmax" else Scale.LINEAR
