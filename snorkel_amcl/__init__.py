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
    from ._guarantees.triage import Triage
    from ._inputs.applier import SourceApplier
    from ._reports.agreement import Agreement, agreement
    from ._tasks.multilabel.label_sets import LabelSets
    from ._tasks.tags.spans import Spans
    from .audit import Audit
    from .cascade import Cascade
    from .classifier import AMCLClassifier
    from .multilabel import AMCLMultiLabelModel
    from .tagger import AMCLTagger

__version__ = "0.3.0"
__all__ = [
    "AMCLClassifier",
    "AMCLLabelModel",
    "AMCLMultiLabelModel",
    "AMCLTagger",
    "Agreement",
    "Audit",
    "Cascade",
    "Certificate",
    "ConvergenceWarning",
    "LabelSets",
    "NotFittedError",
    "RiskTerms",
    "SolverError",
    "SourceApplier",
    "Sources",
    "Spans",
    "Triage",
    "WidenedIntervalsWarning",
    "agreement",
    "filter_unlabeled",
    "to_training_set",
]

# These load on first use. Some need pandas or scikit-learn, whose import outlasts most fits.
_ON_FIRST_USE = {
    "AMCLClassifier": ".classifier",
    "AMCLMultiLabelModel": ".multilabel",
    "AMCLTagger": ".tagger",
    "Agreement": "._reports.agreement",
    "Audit": ".audit",
    "Cascade": ".cascade",
    "Certificate": "._guarantees.certificate",
    "LabelSets": "._tasks.multilabel.label_sets",
    "RiskTerms": "._game.theorem8",
    "SourceApplier": "._inputs.applier",
    "Spans": "._tasks.tags.spans",
    "Triage": "._guarantees.triage",
    "agreement": "._reports.agreement",
}


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_ON_FIRST_USE[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
