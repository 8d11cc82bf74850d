"""A drop-in for Snorkel's LabelModel that uses gold labels and bounds its own error."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._inputs.container import Sources
from ._predict.end_model import filter_unlabeled, to_training_set
from .errors import ConvergenceWarning, NotFittedError, SolverError, WidenedIntervalsWarning
from .label_model import AMCLLabelModel

if TYPE_CHECKING:
    from ._game.theorem8 import RiskTerms
    from ._guarantees.certificate import Certificate
    from ._inputs.applier import SourceApplier
    from .classifier import AMCLClassifier

__version__ = "0.1.0"

__all__ = [
    "AMCLClassifier",
    "AMCLLabelModel",
    "Certificate",
    "ConvergenceWarning",
    "NotFittedError",
    "RiskTerms",
    "SolverError",
    "SourceApplier",
    "Sources",
    "WidenedIntervalsWarning",
    "filter_unlabeled",
    "to_training_set",
]

# These need pandas or scikit-learn, which take longer to import than most fits take to run.
_ON_FIRST_USE = {
    "AMCLClassifier": ".classifier",
    "Certificate": "._guarantees.certificate",
    "RiskTerms": "._game.theorem8",
    "SourceApplier": "._inputs.applier",
}


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_ON_FIRST_USE[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
