"""A fitted `Cascade` as a header and flat arrays, and back."""

from __future__ import annotations

from dataclasses import fields

import numpy as np

from .._data.columns import N_SHARED
from .._storage.files import Arrays, Header, require
from .._storage.models import pack_predictor, unpack_predictor
from .stages import Stages
from .stopping import Curve


def pack(stages: Stages, curve: Curve) -> tuple[Header, Arrays]:
    header, arrays = pack_predictor(stages.model)
    arrays |= {f"stages.{field.name}": getattr(stages, field.name) for field in fields(Stages)[1:]}
    arrays |= {f"curve.{f.name}": np.asarray(getattr(curve, f.name)) for f in fields(Curve)}
    return header, arrays


def unpack(header: Header, arrays: Arrays) -> tuple[Stages, Curve]:
    model, order = unpack_predictor(header, arrays), arrays["stages.order"]
    n_sources, n_classes = model.layout.n_sources, model.layout.classes.count
    require(np.array_equal(np.sort(order), np.arange(n_sources)), "order of sources")
    stages = Stages(
        model,
        order,
        arrays["stages.weights"].reshape(n_sources, model.layout.n_columns - N_SHARED, n_classes),
        arrays["stages.intercepts"].reshape(n_sources, n_classes),
        arrays["stages.feature_scales"].reshape(n_sources),
        arrays["stages.usual"].reshape(n_sources, n_classes),
    )
    n_rules = len(arrays["curve.cost"])
    curve = Curve(
        arrays["curve.thresholds"].reshape(n_rules, n_sources),
        arrays["curve.cost"],
        arrays["curve.extra_error"].reshape(n_rules),
        arrays["curve.full_error"].item(),
    )
    require(curve.extra_error[-1] == 0, "curve")
    return stages, curve
