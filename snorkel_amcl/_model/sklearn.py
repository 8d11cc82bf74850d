"""What scikit-learn asks of an estimator, without importing scikit-learn until it asks."""

from __future__ import annotations

import inspect
import sys
from typing import Any, Generic, Self, TypeVar

from ..errors import NotFittedError

Learned = TypeVar("Learned")


class Estimator(Generic[Learned]):
    """The constructor stores each argument under its own name. `_state` is None until a fit."""

    _state: Learned | None = None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, as they were given."""
        names = list(inspect.signature(type(self).__init__).parameters)[1:]
        return {name: getattr(self, name) for name in names}

    def set_params(self, **params: Any) -> Self:
        """Change arguments of the constructor. They take effect at the next fit."""
        known = self.get_params()
        if unknown := sorted(set(params) - set(known)):
            raise ValueError(f"Invalid parameters {unknown}. Choose from {list(known)}.")
        type(self)(**{**known, **params})  # Checks them before anything changes.
        for name, value in params.items():
            setattr(self, name, value)
        return self

    @property
    def _fitted(self) -> Learned:
        if self._state is None:
            raise self._not_fitted()
        return self._state

    def _not_fitted(self) -> NotFittedError:
        return NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=False),
            classifier_tags=ClassifierTags(),
            input_tags=InputTags(allow_nan=True, categorical=True, string=True),
        )


def asked_by_sklearn() -> bool:
    """Whether scikit-learn called the method that calls this.

    Its `y` always labels the given rows, and it needs a number from `score` and an array from
    `predict_proba`. Other callers are promised Snorkel's `Y_dev` and dict, and a frame for a frame.
    """
    return sys._getframe(2).f_globals.get("__name__", "").startswith("sklearn.")


def asked_by_a_scorer() -> bool:
    """Whether scikit-learn's metrics called it, perhaps through a pipeline. They sort classes."""
    frame: Any = sys._getframe(2)
    while frame and (module := frame.f_globals.get("__name__", "")).startswith("sklearn."):
        if module.startswith("sklearn.metrics."):
            return True
        frame = frame.f_back
    return False
