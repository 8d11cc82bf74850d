"""The package's own errors and warnings. Bad input raises a plain ValueError or TypeError."""

import warnings


class NotFittedError(ValueError, AttributeError):
    """A model was used before `fit` or `load`."""


class SolverError(RuntimeError):
    """No solver gave an answer that passed our checks."""


class ConvergenceWarning(UserWarning):
    """A solver stopped with a duality gap above `tol`."""


class WidenedIntervalsWarning(UserWarning):
    """No labeling respected the intervals, so they were widened until one did."""


def warn(warning: Warning) -> None:
    """Warn from the line that calls this."""
    warnings.warn(warning, stacklevel=2)
