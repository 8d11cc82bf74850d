"""Intervals on statistics of the labeling. Together they make the feasible set."""
