"""A fitted `AMCLMultiLabelModel` as a header and flat arrays, and back."""

from __future__ import annotations

from collections.abc import Hashable

from .._estimate.multilabel import Head, LabelPredictor
from .._inputs.multilabel import Schema, checked_labels
from .files import FilePath, read_file, write_file
from .values import Arrays, Header, pack_table, require, unpack_table

_MODEL = "AMCLMultiLabelModel"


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
        "scale": head.scale,
        "by_count": head.by_count,
        "noise": head.noise,
    }
    arrays = {
        "weights": fit.weights,
        "intercept": fit.intercept,
        "head.intercept": head.intercept,
        "head.base": head.base,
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
        float(header["scale"]),
        arrays["head.intercept"].reshape(len(labels)),
        unpack_table("head.links", arrays, (len(labels), len(labels))),
        float(header["by_count"]),
        float(noise),
        base.reshape(len(labels)),
        arrays["head.extra"].reshape(shape) if "head.extra" in arrays else None,
    )
    votes = arrays["weights"].reshape(shape), arrays["intercept"].reshape(len(labels))
    fit = LabelPredictor(schema, *votes, head, int(header["n_rows"]), int(header["n_labeled"]))
    given = checked_labels(header["settings"]["labels"])
    return fit, None if given is None else list(given)
