"""A fitted `AMCLMultiLabelModel` as a header and flat arrays, and back."""

from __future__ import annotations

from collections.abc import Hashable

from ..._storage.files import FilePath, read_file, write_file
from ..._storage.values import Arrays, Header, pack_table, require, unpack_table
from .head import Head
from .model import LabelPredictor
from .reader import Schema, checked_labels

_MODEL = "AMCLMultiLabelModel"
_BY_LABEL = "scale", "intercept", "by_count", "base"


def save_model(path: FilePath, fit: LabelPredictor, labels: tuple[Hashable, ...] | None) -> None:
    """`labels` is the constructor's setting."""
    schema, head = fit.schema, fit.head
    header = {
        "settings": {"labels": labels and list(labels)},
        "labels": schema.labels,
        "source_names": schema.sources,
        "named": schema.named,
        "inferred": schema.inferred,
        "n_rows": fit.n_rows,
        "n_labeled": fit.n_labeled,
        "noise": head.noise,
    }
    arrays = {
        "weights": fit.weights,
        "intercept": fit.intercept,
        **{f"head.{name}": getattr(head, name) for name in _BY_LABEL},
        **pack_table("head.links", head.links),
        **({} if head.extra is None else {"head.extra": head.extra}),
    }
    write_file(path, _MODEL, header, arrays)


def load_model(path: FilePath) -> tuple[LabelPredictor, list[Hashable] | None]:
    """The fit, and the constructor's `labels`."""
    return read_file(path, _MODEL, _build)


def _build(header: Header, arrays: Arrays) -> tuple[LabelPredictor, list[Hashable] | None]:
    labels, sources = checked_labels(header["labels"]) or (), tuple(header["source_names"])
    require(labels and 0 < len(set(sources)) == len(sources), "names")
    schema = Schema(labels, sources, bool(header["named"]), bool(header["inferred"]))
    shape, base, noise = (2, len(sources), len(labels)), arrays["head.base"], header["noise"]
    require(0 <= noise <= 1 and ((base >= 0) & (base <= 1)).all(), "probabilities")
    head = Head(
        links=unpack_table("head.links", arrays, (len(labels), len(labels))),
        noise=float(noise),
        extra=arrays["head.extra"].reshape(shape) if "head.extra" in arrays else None,
        **{name: arrays[f"head.{name}"].reshape(len(labels)) for name in _BY_LABEL},
    )
    votes = arrays["weights"].reshape(shape), arrays["intercept"].reshape(len(labels))
    fit = LabelPredictor(schema, *votes, head, int(header["n_rows"]), int(header["n_labeled"]))
    given = checked_labels(header["settings"]["labels"])
    return fit, None if given is None else list(given)
