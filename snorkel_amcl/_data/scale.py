"""Moved to `layout`."""

from .layout import Scale

__all__ = ["Scale"]
