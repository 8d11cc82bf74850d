"""Names and settings as JSON, and sparse tables as flat arrays."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import scipy.sparse as sp

from .._inputs.values import plain
from .._utils.arrays import Array, Matrix, Sparse
from .._utils.optional import is_frame

Header = dict[str, Any]
Arrays = dict[str, Array]


def require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"its {what} cannot be right")


def pack_table(name: str, table: Matrix) -> Arrays:
    table = sp.csr_array(table)
    return {f"{name}.{part}": getattr(table, part) for part in ("data", "indices", "indptr")}


def unpack_table(name: str, arrays: Arrays, shape: tuple[int, int]) -> Sparse:
    parts = tuple(arrays[f"{name}.{part}"] for part in ("data", "indices", "indptr"))
    table = sp.csr_array(parts, shape=shape)
    table.check_format(full_check=True)
    return table


def to_json(value: Any) -> Any:
    """Anything that JSON cannot hold, such as a date used as a name, is kept as its text."""
    value = plain(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if is_frame(value):
        columns = value.astype(object).where(value.notna(), None).to_dict("list")
        return {"frame": to_json(columns)}
    if isinstance(value, Mapping):
        return {"mapping": [[to_json(key), to_json(item)] for key, item in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": list(map(to_json, value))}
    if isinstance(value, Iterable) and not isinstance(value, bytes | frozenset):
        return list(map(to_json, value))
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def from_json(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(from_json, value))
    if not isinstance(value, dict):
        return value
    if "frame" in value:
        import pandas as pd

        return pd.DataFrame(from_json(value["frame"]))
    if "mapping" in value:
        return dict(from_json(value["mapping"]))
    return tuple(from_json(value["tuple"]))
