"""What a fitted `AMCLLabelModel` holds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .._data.batches import Batches
from .._data.evidence import Evidence
from .._predict.predictor import Predictor
from .fitting import Fit
from .labeler import Labeler


@dataclass(frozen=True, eq=False)
class State:
    """Replaced whole, so a fit that fails leaves the last one in place for every thread."""

    fit: Fit
    mu_eps: float
    evidence: Evidence | None = None  # What the fit learned from. A loaded model has none.
    batches: Batches | None = None  # What `partial_fit` goes on from.
    checkpoint: bool = False  # Whether `partial_fit` made it.

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds training rows only if it is a checkpoint of `partial_fit`."""
        rows = (self.evidence, self.batches, True) if self.checkpoint else ()
        return State, (self.fit, self.mu_eps, *rows)

    def __deepcopy__(self, memo: Any) -> State:
        return self


class HasState(Labeler[State]):
    def _fitted_labeling(self) -> Predictor | None:
        return self._state.fit.predictor if self._state else None
