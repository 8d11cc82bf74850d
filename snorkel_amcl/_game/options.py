"""The settings of the game, checked."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from .._data.scale import Scale
from .._utils.checks import check_between, check_choice, is_number
from .._utils.optional import is_frame

REGRET_MARK = "reference"  # In the `attrs` of a frame of intervals.


@dataclass(frozen=True)
class LpSettings:
    solver: str | None = None
    options: Mapping[str, Any] | None = None


@dataclass(frozen=True, eq=False)
class Options:
    predictor: str = "softmax"
    constraints: str = "cells"
    intervals: Any = "estimated"
    reference: str | None = "auto"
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
        if self.reference is not None and not (
            isinstance(self.reference, str) and self.reference in ("auto", "estimate")
        ):
            raise ValueError(
                f"reference={self.reference!r}, but it must be 'auto', 'estimate' or None."
            )
        check_between("delta", self.delta, 0, 1)
        check_between("tol", self.tol, 0, math.inf)
        if isinstance(self.intervals, str):
            check_choice("intervals", self.intervals, ("estimated", "exact", "hoeffding"))
        elif not self.stated and not (is_number(self.intervals) and self.intervals >= 0):
            raise ValueError(
                f"intervals={self.intervals!r}, but it must be 'estimated', 'exact', 'hoeffding', "
                "a radius of 0 or more, a frame like get_intervals(), or {source: accuracy}."
            )
        if self.max_iter is not None and not (
            isinstance(self.max_iter, numbers.Integral) and self.max_iter > 0
        ):
            raise ValueError(f"max_iter={self.max_iter!r}, but it must be None, or 1 or more.")
        if not isinstance(self.lp_solver, str | None):
            raise ValueError(f"lp_solver={self.lp_solver!r}, but it must be a name such as 'ECOS'.")
        if self.lp_options is not None and not (
            isinstance(self.lp_options, Mapping) and self.lp_solver
        ):
            raise ValueError(
                f"lp_options={self.lp_options!r}, but it must be a dict of one solver's settings, "
                "with that solver named in lp_solver."
            )

    def for_features(self) -> Options:
        """Features speak only through the estimate, so it must be the reference."""
        if self.reference is None or self.predictor == "convex":
            setting = "reference=None" if self.reference is None else "predictor='convex'"
            raise ValueError(
                f"L_train has features, which {setting} cannot use. Leave that setting at its "
                "default, or pass the sources without the features."
            )
        return replace(self, reference="estimate")

    @property
    def estimated(self) -> bool:
        return isinstance(self.intervals, str) and self.intervals == "estimated"

    @property
    def regret(self) -> bool:
        """Whether the game is played for regret against the estimate, and not for the loss."""
        if self.reference != "auto":
            return self.reference is not None
        # Intervals that were shown under regret are too wide to stand alone when given back.
        return self.estimated or self.stated and REGRET_MARK in getattr(self.intervals, "attrs", ())

    @property
    def by_lp(self) -> bool:
        return self.solver in ("lp", "subgradient")

    @property
    def stated(self) -> bool:
        """Whether the user wrote the intervals down."""
        return is_frame(self.intervals) or isinstance(self.intervals, Mapping)

    @property
    def scale(self) -> Scale:
        """The paper's variants and stated accuracies keep the probabilities as they are."""
        if is_frame(self.intervals):
            return Scale.marked_in(self.intervals)
        on_cells = (self.predictor, self.constraints) == ("softmax", "cells") and not self.stated
        return Scale.ROOT if on_cells and (self.estimated or self.regret) else Scale.LINEAR

    @property
    def lp(self) -> LpSettings:
        return LpSettings(self.lp_solver and self.lp_solver.upper(), self.lp_options)
