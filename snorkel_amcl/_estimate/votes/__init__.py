"""The estimate from votes."""

from .labels import prior_directions
from .model import Pilot

fit_votes = Pilot.fit

__all__ = ["fit_votes", "prior_directions"]
