"""The former place of `Estimator`."""

from .estimator import Estimator

__all__ = ["Estimator"]
