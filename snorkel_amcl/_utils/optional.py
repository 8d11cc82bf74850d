"""Tell other libraries' objects apart without importing those libraries, and load extras."""

from __future__ import annotations

import importlib
import sys
from dataclasses import dataclass
from types import ModuleType
from typing import Any


@dataclass(frozen=True, eq=False)
class LazySources:
    """What `Sources` gives for Dask collections: its arguments, to read a partition at a time."""

    tables: dict[str, Any]
    settings: dict[str, Any]  # The same for every partition.


def _is_instance(value: object, module: str, *names: str) -> bool:
    loaded = sys.modules.get(module)
    return loaded is not None and any(isinstance(value, getattr(loaded, n, ())) for n in names)


def is_frame(value: object) -> bool:
    return _is_instance(value, "pandas", "DataFrame")


def is_series(value: object) -> bool:
    return _is_instance(value, "pandas", "Series")


def is_dask(value: object) -> bool:
    return (
        isinstance(value, LazySources)
        or _is_instance(value, "dask.array", "Array")
        or _is_instance(value, "dask.dataframe", "DataFrame", "Series")
    )


def backend_of(value: object) -> str | None:
    """ "polars" or "pyarrow" for those libraries' tables and columns, and otherwise None."""
    if _is_instance(value, "polars", "DataFrame", "LazyFrame", "Series"):
        return "polars"
    arrow = _is_instance(value, "pyarrow", "Table", "RecordBatch", "Array", "ChunkedArray")
    return "pyarrow" if arrow else None


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that an extra provides, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module}, which comes with the '{extra}' extra. In your clone of "
            f'snorkel-amcl, run: pip install ".[{extra}]"'
        ) from error
