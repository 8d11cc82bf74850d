"""Saved models. docs/saved-models.md describes the format."""
