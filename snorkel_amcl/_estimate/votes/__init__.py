"""The estimate from votes. docs/estimate.md describes it."""

from .labels import prior_directions
from .model import fit_votes

__all__ = ["fit_votes", "prior_directions"]
