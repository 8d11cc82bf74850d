"""A fitted model as a header and flat arrays, and back."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import fields
from typing import Any, get_args

import numpy as np
import scipy.sparse as sp

from .._data.columns import N_SHARED
from .._data.design import Cells
from .._data.layout import Layout
from .._data.scale import Scale
from .._game.intervals.feasible import ACCURACY, Intervals
from .._game.options import Options
from .._game.solvers.solution import Solution
from .._inputs.classes import Classes
from .._inputs.parts import Kind
from .._model.fitting import Fit
from .._predict.predictor import Predictor
from .._utils.arrays import Array, Sparse
from .files import damaged, parse, read_file, write_file
from .values import from_json, to_json

_GAME = [field.name for field in fields(Options)]
_SETTINGS = ["cardinality", "classes", *_GAME]  # Not `verbose` or `device`: those are the reader's.
_INTERVALS = [field.name for field in fields(Intervals)]


def save_model(
    path: str | os.PathLike[str], fit: Fit, mu_eps: float, settings: Mapping[str, Any]
) -> None:
    layout, solution, cells = fit.predictor.layout, fit.solution, fit.cells
    header = {
        "settings": {name: settings[name] for name in _SETTINGS},
        "n_classes": layout.classes.count,
        "class_names": layout.classes.names,
        "source_names": layout.names,
        "named": layout.named,
        **layout.scale.mark,
        "kinds": layout.kinds,
        "own_outputs": layout.own_outputs,
        "link": fit.predictor.link,
        "bounds": [solution.lower, solution.upper],
        "n_rows": fit.n_rows,
        "n_labels": fit.n_labels,
        "informed": fit.informed,
        "mu_eps": mu_eps,
    }
    arrays = {
        **_flatten("meaning", layout.meaning),
        **_flatten("weights", sp.csr_array(fit.predictor.weights)),
        **{f"intervals.{name}": getattr(fit.intervals, name) for name in _INTERVALS},
        "mixture": solution.parameters,
        "gaps": np.array(solution.gaps, float),
        "cells.columns": cells.columns,
        "cells.column": cells.column,
        "cells.label": cells.label,
        "cells.meaning": cells.meaning,
        "joint": fit.joint,
        "mass": fit.mass,
        "prior": fit.prior,
        "n_seen": fit.n_seen,
    }
    write_file(path, {name: to_json(value) for name, value in header.items()}, arrays)


def load_model(path: str | os.PathLike[str]) -> tuple[Fit, float, dict[str, Any]]:
    """The fit, `mu_eps`, and the constructor's settings."""
    content = read_file(path)
    try:
        raw, arrays = parse(*content)
        header = {name: from_json(value) for name, value in raw.items()}
        settings = {name: header["settings"][name] for name in _SETTINGS}
        Classes.given(settings["cardinality"], settings["classes"])
        Options(**{name: settings[name] for name in _GAME})
        return _fit(header, arrays), float(header["mu_eps"]), settings
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise damaged(path, error) from None


def _layout(header: Mapping[str, Any], arrays: Mapping[str, Array]) -> Layout:
    classes = Classes.given(header["n_classes"], header["class_names"]) or Classes(2)
    names, kinds, own_outputs = header["source_names"], header["kinds"], header["own_outputs"]
    _require(0 < len(names) == len(kinds) == len(own_outputs), "sources")
    _require(len(set(names)) == len(names) and set(kinds) <= set(get_args(Kind)), "sources")
    n_columns = N_SHARED + sum(len(own) if own else classes.count for own in own_outputs)
    meaning = _table("meaning", arrays, (n_columns, classes.count))
    return Layout(
        classes, names, bool(header["named"]), kinds, own_outputs, meaning, Scale.marked_in(header)
    )


def _fit(header: Mapping[str, Any], arrays: Mapping[str, Array]) -> Fit:
    _require(all(np.isfinite(array).all() for array in arrays.values()), "numbers")
    _require(header["link"] in ("softmax", "identity"), "link")
    layout = _layout(header, arrays)
    n_classes, columns = layout.classes.count, arrays["cells.columns"]
    for name, first, stop, like in [
        ("cells.columns", 0, layout.n_columns, "mass"),
        ("cells.column", 0, len(columns), "joint"),
        ("cells.label", 0, n_classes, "joint"),
        ("cells.meaning", 0, 2, "joint"),
        ("intervals.source", 0, layout.n_sources + N_SHARED, "intervals.lower"),
        ("intervals.output", ACCURACY, layout.sizes.max(), "intervals.upper"),
        ("intervals.label", -1, n_classes, "intervals.lower"),
    ]:
        within = ((first <= arrays[name]) & (arrays[name] < stop)).all()
        _require(within and len(arrays[name]) == len(arrays[like]), name)
    _require(len(arrays["prior"]) == n_classes, "prior")
    _require(len(arrays["n_seen"]) == layout.n_sources, "label counts")
    pairs = arrays["cells.column"], arrays["cells.label"], arrays["cells.meaning"]
    lower, upper = map(float, header["bounds"])
    return Fit(
        Predictor.of(layout, _table("weights", arrays, layout.meaning.shape), header["link"]),
        Intervals(*(arrays[f"intervals.{name}"] for name in _INTERVALS)),
        Solution(arrays["mixture"], upper, lower, tuple(arrays["gaps"].tolist())),
        Cells(columns, layout.source[columns], *pairs, n_classes, layout),
        arrays["joint"],
        arrays["mass"],
        arrays["prior"],
        float(header["n_rows"]),
        float(header["n_labels"]),
        arrays["n_seen"],
        bool(header["informed"]),
    )


def _flatten(name: str, table: Sparse) -> dict[str, Array]:
    return {f"{name}.{part}": getattr(table, part) for part in ("data", "indices", "indptr")}


def _table(name: str, arrays: Mapping[str, Array], shape: tuple[int, int]) -> Sparse:
    parts = tuple(arrays[f"{name}.{part}"] for part in ("data", "indices", "indptr"))
    table = sp.csr_array(parts, shape=shape)
    table.check_format(full_check=True)
    return table


def _require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"its {what} cannot be right")
