"""Step 3: a posterior of each row's class. The intervals centre on it."""

from .alignment import look_misaligned
from .choice import fit_estimate
from .interface import Estimate
from .votes import prior_directions

__all__ = ["Estimate", "fit_estimate", "look_misaligned", "prior_directions"]
