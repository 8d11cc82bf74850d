"""What an attribute's outputs say about the classes."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._utils.arrays import Array
from .._utils.optional import is_frame, is_series
from .classes import Classes
from .frames import to_pandas
from .parts import Part, names_of
from .tables import as_floats
from .values import NameIndex, listed


def with_signatures(parts: list[Part], signatures: Any) -> list[Part]:
    """The attributes, each with its own signature. Unnamed ones count from 0."""
    if signatures is None:
        return parts
    if not parts:
        raise ValueError("signatures describe attributes: pass attributes=... with them.")
    names, signatures = names_of(parts), to_pandas(signatures)
    if is_frame(signatures) or isinstance(signatures, Mapping):
        keys, given = list(signatures), [signature for _, signature in signatures.items()]
        numbered = names == list(range(len(names))) or keys == list(range(len(keys)))
        by_position = is_frame(signatures) and numbered and set(keys) != set(names)
    else:
        table = as_floats(signatures, "signatures")
        keys, given, by_position = [], list(table.T) if table.ndim == 2 else [], True
    if by_position and len(given) != len(names):
        raise ValueError(
            f"signatures has shape {np.shape(signatures)}, but it must be (classes, attributes), "
            f"with {len(names)} columns. Transpose it, or give a mapping from the attributes."
        )
    if not by_position:
        positions = NameIndex(names).match(keys, "signatures", "attributes", complete=False)
        given = list(map(dict(zip(positions, given, strict=True)).get, range(len(names))))
    own = iter(map(_as_table, given))
    return [replace(part, signatures=[next(own) for _ in range(part.n_sources)]) for part in parts]


def _as_table(signature: Any) -> Any:
    if isinstance(signature, Mapping):
        import pandas as pd

        return pd.Series(signature, dtype=object)
    if signature is None or is_frame(signature) or is_series(signature):
        return signature
    return np.atleast_1d(as_floats(signature, "signatures"))


def meaning_of(
    signature: Any, name: Hashable, outputs: Sequence[Hashable], classes: Classes
) -> Array:
    """(outputs, classes), all zero if there is no signature."""
    place = f"The signature of {name!r}"
    table = np.array(np.nan) if signature is None else as_floats(signature, place)
    if np.isnan(table).all():
        return np.zeros((len(outputs), classes.count))
    if (wrong := table[(table < 0) | (table > 1)]).size:
        raise ValueError(
            f"{place} has the value {listed(wrong[:1])}, but it must be 1 where a class has the "
            "attribute, 0 where it does not, a share between them, or NaN if unknown."
        )
    if table.ndim == 1 and len(outputs) == 2:
        table = np.column_stack([1 - table, table])
    if table.shape != (classes.count, len(outputs)):
        raise ValueError(
            f"{place} has shape {np.shape(signature)}, but there are {classes.count} classes and "
            f"{len(outputs)} outputs. Give it a row for each class, or set cardinality."
        )
    if is_frame(signature) or is_series(signature):
        table = table[np.argsort(classes.index.order(signature.index.tolist(), place, "classes"))]
    if is_frame(signature):
        order = NameIndex(outputs).order(signature.columns.tolist(), place, "outputs")
        table = table[:, np.argsort(order)]
    return np.where(np.isnan(table), 1 / len(outputs), table).T
