"""Moved to `files`."""

from .files import Arrays, Header, pack_table, require, unpack_table

__all__ = ["Arrays", "Header", "pack_table", "require", "unpack_table"]
