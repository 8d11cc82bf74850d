"""Names and settings as JSON, which has no tuples, frames, or keys other than text."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from .._inputs.values import plain
from .._utils.optional import is_frame


def to_json(value: Any) -> Any:
    """Anything that JSON cannot hold, such as a date used as a name, is kept as its text."""
    value = plain(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if is_frame(value):
        return {"frame": to_json(value.astype(object).where(value.notna(), None).to_dict("list"))}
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
    return (
        dict(from_json(value["mapping"]))
        if "mapping" in value
        else tuple(from_json(value["tuple"]))
    )
