"""The estimate for entity tags. docs/tags.md describes it."""

from .model import SequenceEstimate

__all__ = ["SequenceEstimate"]
