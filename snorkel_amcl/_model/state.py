"""What a fitted `AMCLLabelModel` holds."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .._data.batches import Batches
from .._data.design import Design
from .._data.evidence import Evidence
from .._predict.predictor import Predictor
from .._reports.baseline import Baseline
from .fitting import Fit
from .labeler import Labeler


@dataclass(frozen=True, eq=False)
class State:
    """Replaced whole, so a fit that fails leaves the last one in place for every thread."""

    fit: Fit
    mu_eps: float
    evidence: Evidence | None = None  # What the fit learned from. A loaded model has none.
    batches: Batches | None = None  # What `partial_fit` goes on from, if more than `evidence`.
    checkpoint: bool = False  # Whether `partial_fit` made it.
    saved_baseline: Baseline | None = None  # Of a loaded model, unless its file is from before 0.3.

    @cached_property
    def baseline(self) -> Baseline | None:
        """What `drift` compares with. It is summed when first needed, so a fit does not pay."""
        if self.evidence is None:
            return self.saved_baseline
        return Baseline.of(Design.of(self.evidence.pooled, self.fit.cells))

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds training rows only if it is a checkpoint of `partial_fit`."""
        rows = (self.evidence, self.batches, True) if self.checkpoint else (None, None, False)
        return State, (self.fit, self.mu_eps, *rows, self.baseline)

    def __deepcopy__(self, memo: Any) -> State:
        return self


class HasState(Labeler[State]):
    def _fitted_labeling(self) -> Predictor | None:
        return self._state.fit.predictor if self._state else None
