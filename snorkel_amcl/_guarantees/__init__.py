"""Bounds on a fitted predictor's error. docs/guarantee.md has the proof."""
