"""What a fitted `AMCLLabelModel` holds."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from .._data.evidence import Evidence
from .._predict.predictor import Predictor
from .fitting import Fit
from .labeler import Labeler


@dataclass(frozen=True, eq=False)
class State:
    """Replaced whole, so a fit that fails leaves the last one in place for every thread."""

    fit: Fit
    mu_eps: float
    evidence: Evidence | None  # What `partial_fit` goes on from; a loaded model has none.

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds training rows only if it is a checkpoint of `partial_fit`."""
        streaming = self.evidence is not None and not self.evidence.sampled
        fit = replace(self.fit, constraints=self.fit.intervals)
        return State, (fit, self.mu_eps, self.evidence if streaming else None)

    def __deepcopy__(self, memo: Any) -> State:
        return self


class HasState(Labeler[State]):
    def _fitted_labeling(self) -> Predictor | None:
        return self._state.fit.predictor if self._state else None
