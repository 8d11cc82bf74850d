"""The estimate from votes and the rows' features together."""

from .labels import feature_directions
from .model import FeatureEstimate

__all__ = ["FeatureEstimate", "feature_directions"]
