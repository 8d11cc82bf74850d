"""The estimate from votes. docs/estimate.md describes it."""

from .model import fit_votes
from .prior import prior_directions

__all__ = ["fit_votes", "prior_directions"]
