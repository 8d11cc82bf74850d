"""A fitted label model as a header and flat arrays, and back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import astuple, fields, replace
from typing import Any, get_args

import numpy as np

from .._data.columns import N_SHARED
from .._data.design import Cells
from .._data.layout import Layout, Scale
from .._game.intervals.feasible import ACCURACY, Intervals
from .._game.options import Options
from .._game.solvers.solution import Solution
from .._inputs.classes import Classes
from .._inputs.parts import Kind
from .._model.fitting import Fit
from .._model.state import State
from .._predict.predictor import Predictor
from .._reports.baseline import Baseline
from .._tasks.features.reader import FeatureColumns
from .._tasks.features.weights import FeatureWeights
from .files import Arrays, Header, pack_fields, pack_table, require, unpack_fields, unpack_table

_GAME = [field.name for field in fields(Options)]
# Not `verbose` or `device`: those are the reader's.
_SETTINGS = ["cardinality", "classes", "ordinal", *_GAME]
_CLASS_FLAGS = ["ordinal", "ordered", "inferred"]
_FIT_FLAGS = ["informed", "regret", "estimated"]
_CELLS = ["columns", "column", "label", "meaning"]
_INTERVALS = [field.name for field in fields(Intervals)]


def pack_model(state: State, settings: Mapping[str, Any]) -> tuple[Header, Arrays]:
    header, arrays = pack_fit(state.fit)
    if state.baseline:
        arrays |= pack_fields("baseline", state.baseline)
    header |= {"settings": {name: settings[name] for name in _SETTINGS}, "mu_eps": state.mu_eps}
    return header, arrays


def unpack_model(header: Header, arrays: Arrays) -> tuple[State, dict[str, Any]]:
    """The fitted state, and the constructor's settings."""
    header = header if "model" in header else _from_format_1(header)
    settings = {name: header["settings"][name] for name in _SETTINGS}
    if header["format"] < 3 and settings["reference"] == "auto":  # It went by the intervals.
        settings["reference"] = "estimate" if header["regret"] or header["estimated"] else None
    Classes.given(settings["cardinality"], settings["classes"])
    Options(**{name: settings[name] for name in _GAME})
    fit = unpack_fit(header, arrays)
    baseline = _unpack_baseline(arrays, fit.predictor.layout.n_sources)
    return State(fit, float(header["mu_eps"]), saved_baseline=baseline), settings


def _unpack_baseline(arrays: Arrays, n_sources: int) -> Baseline | None:
    if "baseline.met" not in arrays:  # Formats 1 and 2 had none.
        return None
    n_rows, n_votes, peers, *sums = (arrays[f"baseline.{each.name}"] for each in fields(Baseline))
    require(len(n_votes) == n_sources and np.isin(peers, range(n_sources)).all(), "baseline")
    tables = (table.reshape(n_sources, len(peers) + 1) for table in sums)
    return Baseline(n_rows.item(), n_votes, peers.astype(int), *tables)


def _from_format_1(header: Header) -> Header:
    """Add what format 1 lacks, with the values under which its models give the same results."""
    settings = {"ordinal": False, "reference": "auto"} | header["settings"]
    estimated = isinstance(settings["intervals"], str) and settings["intervals"] == "estimated"
    added = {"features": None, "regret": False, "estimated": estimated, "settings": settings}
    return dict.fromkeys(_CLASS_FLAGS, False) | header | added


def pack_layout(layout: Layout) -> tuple[Header, Arrays]:
    header = {
        "n_classes": layout.classes.count,
        "class_names": layout.classes.names,
        **{flag: getattr(layout.classes, flag) for flag in _CLASS_FLAGS},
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
    flags: dict[str, Any] = {flag: bool(header[flag]) for flag in _CLASS_FLAGS}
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


def pack_predictor(predictor: Predictor) -> tuple[Header, Arrays]:
    header, arrays = pack_layout(predictor.layout)
    arrays |= pack_table("weights", predictor.weights)
    if weights := predictor.feature_weights:
        arrays |= pack_fields("features", weights)
    return header | {"link": predictor.link}, arrays


def unpack_predictor(header: Header, arrays: Arrays) -> Predictor:
    require(header["link"] in ("softmax", "identity"), "link")
    layout, feature_weights = unpack_layout(header, arrays), None
    if layout.features:
        shape = layout.features.width + 1, layout.classes.count
        shapes = {"with_votes": shape, "alone": shape, "limits": (-1, layout.features.width)}
        feature_weights = FeatureWeights(**unpack_fields("features", arrays, **shapes))
    weights = unpack_table("weights", arrays, layout.meaning.shape)
    return Predictor.of(layout, weights, header["link"], feature_weights)


def pack_fit(fit: Fit) -> tuple[Header, Arrays]:
    solution = fit.solution
    header, arrays = pack_predictor(fit.predictor)
    header |= {
        "bounds": [solution.lower, solution.upper],
        "n_rows": fit.n_rows,
        "n_labels": fit.n_labels,
        **{flag: getattr(fit, flag) for flag in _FIT_FLAGS},
    }
    arrays |= {
        **pack_fields("intervals", fit.intervals),
        **{f"cells.{name}": getattr(fit.cells, name) for name in _CELLS},
        "mixture": solution.parameters,
        "gaps": np.array(solution.gaps, float),
        "joint": fit.joint,
        "mass": fit.mass,
        "prior": fit.prior,
        **({} if fit.balance is None else {"balance": fit.balance}),
    }
    return header, arrays


def unpack_fit(header: Header, arrays: Arrays) -> Fit:
    predictor = unpack_predictor(header, arrays)
    layout, prior = predictor.layout, arrays["prior"]
    n_classes, columns = layout.classes.count, arrays["cells.columns"]
    # Each array's range of values, and another that must be as long.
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
        require(within and len(arrays[name]) == len(arrays[like]), name)
    require(len(prior) == len(arrays.get("balance", prior)) == n_classes, "prior")
    pairs = arrays["cells.column"], arrays["cells.label"], arrays["cells.meaning"]
    lower, upper = map(float, header["bounds"])
    return Fit(
        predictor,
        Intervals(*(arrays[f"intervals.{name}"] for name in _INTERVALS)),
        Solution(arrays["mixture"], upper, lower, tuple(arrays["gaps"].tolist())),
        Cells(columns, layout.source[columns], *pairs, n_classes, layout),
        arrays["joint"],
        arrays["mass"],
        prior,
        float(header["n_rows"]),
        float(header["n_labels"]),
        balance=arrays.get("balance"),
        **{flag: bool(header[flag]) for flag in _FIT_FLAGS},
    )
