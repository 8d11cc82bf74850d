"""Moved to `models`."""

from .models import pack_layout, unpack_layout

__all__ = ["pack_layout", "unpack_layout"]
