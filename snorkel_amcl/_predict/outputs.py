"""Moved to `results`."""

from .results import labels_like, probs_like

__all__ = ["labels_like", "probs_like"]
