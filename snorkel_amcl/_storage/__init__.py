"""Saved models. docs/saved-models.md describes the format."""

from .models import load_model, save_model

__all__ = ["load_model", "save_model"]
