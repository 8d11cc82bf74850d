"""The estimate for ratings: classes that have an order. docs/ratings.md describes it."""

from .model import fit_ordinal

__all__ = ["fit_ordinal"]
