"""The estimate for several labels on a row. docs/multilabel.md describes it."""

from .head import Head
from .model import LabelPredictor, fit_labels

__all__ = ["Head", "LabelPredictor", "fit_labels"]
