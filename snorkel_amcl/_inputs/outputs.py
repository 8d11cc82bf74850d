"""Sort what functions and classifiers returned into votes, soft votes, sets and attributes."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .._utils.optional import is_frame
from .classes import ABSTAIN, Classes
from .container import Sources
from .values import as_number, listed

_SETS = set, frozenset
_KEYED = Mapping, pd.Series
_LISTED = list, tuple, np.ndarray


def collect(
    outputs: Mapping[Hashable, Any], index: Any, backend: str | None, classes: Classes | None
) -> Sources:
    """`outputs` holds each source's results: a list, or a classifier's frame of probabilities.

    Where the classes have names, every output is given by name, so no model can misread it.
    """
    kinds: dict[str, dict[Hashable, Any]] = {}
    for name, results in outputs.items():
        kind, table = _sort(name, results, partial(_place, name, index), classes)
        kinds.setdefault(kind, {})[name] = table
    if classes is None:
        classes = _sorted_classes([r for r in outputs.values() if not is_frame(r)])
    parts = [replace(part, index=index, backend=backend) for part in Sources(**kinds).parts]
    told = [
        p if classes and classes.inferred and p.kind != "soft" else replace(p, classes=classes)
        for p in parts
    ]
    return Sources.of_parts(told)


def vote_frame(sources: Sources, classes: Classes | None) -> Any:
    """Votes as a frame whose dtypes do not depend on the rows."""
    for part in sources.parts:
        if part.kind != "vote":
            raise ValueError(
                f"The source {part.name(0)!r} returns probabilities or sets, which a Dask frame of "
                "votes cannot hold. Call apply(..., soft=True)."
            )
    if classes and classes.names:
        return sources.to_frame()
    return pd.DataFrame(sources.to_numpy().astype(np.int16), sources.index, sources.names)


def soft_frame(sources: Sources, classes: Classes) -> Any:
    """Every source's probabilities, as a frame with (source, class) columns."""
    tables = []
    for part in sources.parts:
        if part.kind == "attribute":
            raise ValueError(
                f"The classifier {part.name(0)!r} has classes of its own, which a Dask frame of "
                "soft votes cannot hold. Apply it by itself, and pass it as Sources(attributes=)."
            )
        table = part.read(slice(None), classes, "The output")
        if part.kind == "vote":
            table = table.T[:, :, None] == np.arange(1, classes.count + 1)
        tables.append(table.reshape(len(sources), part.n_sources * classes.count).astype(float))
    columns = pd.MultiIndex.from_product([sources.names, classes.labels])
    return pd.DataFrame(np.hstack(tables), sources.index, columns)


def _sorted_classes(outputs: list[list[Any]]) -> Classes | None:
    """The words that key the functions' probabilities, in an order that is only ours."""
    keyed = [r for r in outputs if any(issubclass(kind, _KEYED) for kind in set(map(type, r)))]
    found = _classes_in([result for results in keyed for result in results])
    return replace(found, inferred=True) if found.names else None


def _place(name: Hashable, index: Any, row: int) -> str:
    return f"The source {name!r} at row {listed([row if index is None else index[row]])}"


def _sort(name: Hashable, results: Any, place: Any, classes: Classes | None) -> tuple[str, Any]:
    if is_frame(results):
        return _from_classifier(name, results, classes)
    types = set(map(type, results))
    has_sets = any(issubclass(kind, _SETS) for kind in types)
    fractional = any(issubclass(kind, float | np.floating) for kind in types) and any(
        map(_is_fraction, results)
    )
    if (
        fractional
        or any(issubclass(kind, _KEYED + _LISTED) for kind in types)
        or (has_sets and classes)
    ):
        return "soft", _distributions(results, place, classes or _classes_in(results))
    column = pd.Series(results, dtype=None if results else np.int64)
    if has_sets or classes is None:
        return "sets" if has_sets else "votes", column
    positions = classes.encode(column.to_numpy(), place).astype(np.int64) - 1
    return "votes", pd.Series(classes.named(positions))


def _is_fraction(result: Any) -> bool:
    return isinstance(result, float | np.floating) and 0 < float(result) < 1


def _from_classifier(name: Hashable, probs: Any, classes: Classes | None) -> tuple[str, Any]:
    if classes is None:
        return "soft", probs
    positions = [classes.position(label) for label in probs.columns]
    if all(position is None for position in positions):
        return "attributes", probs
    table = np.zeros((len(probs), classes.count))
    for label, position in zip(probs.columns, positions, strict=True):
        if position is None or position == ABSTAIN:
            raise classes.refusal(label, f"The classifier {name!r}, in classes_,")
        table[:, position] += probs[label]
    return "soft", pd.DataFrame(table, columns=classes.labels)


def _classes_in(results: list[Any]) -> Classes:
    """The classes as one source's own probabilities show them."""
    keys = sorted({key for r in results if isinstance(r, _KEYED) for key in dict(r)}, key=str)
    numbers = [as_number(key) for key in keys]
    if None in numbers:
        return Classes(len(keys), tuple(keys))
    sizes = [
        len(result) for result in results if isinstance(result, _LISTED) and np.iterable(result)
    ]
    return Classes(max([2, *sizes, *(int(number or 0) + 1 for number in numbers)]))


def _distributions(results: list[Any], place: Any, classes: Classes) -> Any:
    """One source's probabilities. Where it returns a class or a set instead, that is shared."""
    table = np.zeros((len(results), classes.count))
    for row, result in enumerate(results):
        try:
            if _is_fraction(result) or isinstance(result, _LISTED):
                listing = [1 - result, result] if _is_fraction(result) else result
                table[row] = np.reshape(np.asarray(listing, float), classes.count)
                continue
            if not isinstance(result, _KEYED):
                said = result if isinstance(result, _SETS) else {result}
                members = [m for m in said if classes.position(m) != ABSTAIN]
                result = {member: 1 / len(members) for member in members}
            shares = [(label, classes.position(label), float(p)) for label, p in result.items()]
        except (TypeError, ValueError):
            raise ValueError(
                f"{place(row)} returned {listed([result])}, but probabilities are {classes.count} "
                "numbers, one for each class. Return several classes as a set."
            ) from None
        for label, position, share in shares:
            if position is None or position == ABSTAIN:
                raise classes.refusal(label, place(row))
            table[row, position] += share
    return pd.DataFrame(table, columns=classes.labels)
