"""A report's table, in the library that the user's rows came from."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from .._inputs.frames import Form, from_pandas


def source_index(names: Sequence[Hashable]) -> Any:
    """A flat pandas index, even if the names are tuples."""
    import pandas as pd

    return pd.Index(list(names), name="source", tupleize_cols=False)


def source_frame(
    names: Sequence[Hashable], columns: Mapping[str, Any], like: Form | None = None
) -> Any:
    """A row for each source. Polars and Arrow have no index, so there the names are a column."""
    import pandas as pd

    frame = pd.DataFrame(columns, source_index(names))
    return from_pandas(frame, None if like is None else like.backend, keep_index=True)


def storable(names: Sequence[Hashable], like: Form) -> list[Any]:
    """Names that fit in one column: for Polars and Arrow, as text unless all are whole numbers."""
    plain = like.backend is None or all(isinstance(name, int) for name in names)
    return list(names if plain else map(str, names))
