"""What every model here has: its settings, its fitted state, and one way to save and load both."""

from __future__ import annotations

import inspect
import os
from typing import Any, ClassVar, Generic, Self, TypeVar

from .._storage.files import Arrays, Header, read_file, write_file
from ..errors import NotFittedError

Learned = TypeVar("Learned")


class Estimator(Generic[Learned]):
    """The constructor stores each argument under its own name. `_state` is None until a fit."""

    _state: Learned | None = None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, as they were given."""
        names = list(inspect.signature(type(self).__init__).parameters)[1:]
        return {name: getattr(self, name) for name in names if hasattr(self, name)}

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


class SavedEstimator(Estimator[Learned]):
    """A subclass names its kind of file, and turns itself into a header and arrays, and back."""

    _saved_as: ClassVar[str]

    def _pack(self) -> tuple[Header, Arrays]:
        """What to save of the settings and of the fitted state."""
        raise NotImplementedError

    @staticmethod
    def _unpack(header: Header, arrays: Arrays) -> tuple[Any, dict[str, Any]]:
        """The fitted state and the settings. `header["format"]` is the file's version.

        It checks what it reads. Any error that it raises is reported as damage to the file.
        """
        raise NotImplementedError

    def save(self, destination: str | os.PathLike[str]) -> None:
        """Write the model, atomically. The file is not a pickle, and holds no training rows."""
        write_file(destination, self._saved_as, *self._pack())

    def load(self, source: str | os.PathLike[str]) -> Self:
        """Become the saved model, settings included. A bad file changes nothing."""
        state, settings = read_file(source, self._saved_as, self._unpack)
        for name, value in settings.items():
            setattr(self, name, value)
        self._state = state
        return self
