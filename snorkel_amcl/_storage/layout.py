"""A layout as a header and flat arrays, and back."""

from __future__ import annotations

from dataclasses import astuple, replace
from typing import Any, get_args

from .._data.columns import N_SHARED
from .._data.layout import Layout
from .._data.scale import Scale
from .._inputs.classes import Classes
from .._inputs.parts import Kind
from .._tasks.features.reader import FeatureColumns
from .values import Arrays, Header, pack_table, require, unpack_table

CLASS_FLAGS = ["ordinal", "ordered", "inferred"]


def pack_layout(layout: Layout) -> tuple[Header, Arrays]:
    header = {
        "n_classes": layout.classes.count,
        "class_names": layout.classes.names,
        **{flag: getattr(layout.classes, flag) for flag in CLASS_FLAGS},
        "source_names": layout.names,
        "named": layout.named,
        **layout.scale.mark,
        "n_orders": layout.n_orders,
        "kinds": layout.kinds,
        "own_outputs": layout.own_outputs,
        "features": layout.features and astuple(layout.features),
    }
    return header, pack_table("meaning", layout.meaning)


def unpack_layout(header: Header, arrays: Arrays) -> Layout:
    classes = Classes.given(header["n_classes"], header["class_names"]) or Classes(2)
    flags: dict[str, Any] = {flag: bool(header[flag]) for flag in CLASS_FLAGS}
    classes = replace(classes, **flags)
    if features := header["features"] and FeatureColumns(*header["features"]):
        require(features.width > 0 and len(features.names or ()) in (0, features.width), "features")
    names, kinds, own_outputs = header["source_names"], header["kinds"], header["own_outputs"]
    require(0 < len(names) == len(kinds) == len(own_outputs), "sources")
    require(len(set(names)) == len(names) and set(kinds) <= set(get_args(Kind)), "sources")
    n_columns = N_SHARED + sum(len(own) if own else classes.count for own in own_outputs)
    meaning = unpack_table("meaning", arrays, (n_columns, classes.count))
    named, scale = bool(header["named"]), Scale.marked_in(header)
    n_orders = int(header.get("n_orders", 0))  # Formats 1 and 2 had no pairs.
    return Layout(classes, names, named, kinds, own_outputs, meaning, scale, features, n_orders)
