"""Step 3: a posterior of each row's class. The intervals centre on it."""

from .choice import fit_estimate
from .interface import Estimate
from .votes import prior_directions

__all__ = ["Estimate", "fit_estimate", "prior_directions"]
