"""A fitted tagger as a header and flat arrays, and back."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..._data.layout import Layout
from ..._storage.files import FilePath, read_file, write_file
from ..._storage.layout import pack_layout, unpack_layout
from ..._storage.values import Arrays, Header, pack_table, require, unpack_table
from ..._utils.arrays import Array
from .labels import Correction
from .model import SequenceEstimate
from .scheme import Scheme
from .votes import Reliability, Terms, VoteModel
from .words import Lexicon

_MODEL = "AMCLTagger"


def save_tagger(path: FilePath, layout: Layout, estimate: SequenceEstimate, tags: Any) -> None:
    votes = estimate.votes
    header, arrays = pack_layout(layout)
    arrays |= pack_table("lexicon.counts", votes.lexicon.counts)
    parts = {
        "votes": votes,
        "sources": votes.reliability,
        "lexicon": votes.lexicon,
        "correction": estimate.correction,
    }
    for prefix, part in parts.items():
        fields = vars(part).items() if part else ()
        arrays |= {f"{prefix}.{name}": x for name, x in fields if isinstance(x, np.ndarray)}
    header |= {
        "tags": tags,
        "base_rate": votes.reliability.base_rate,
        "trust": votes.reliability.trust,
    }
    write_file(path, _MODEL, header, arrays)


def load_tagger(path: FilePath) -> tuple[Layout, SequenceEstimate, Any]:
    """The layout, the estimate, and the constructor's `tags`."""
    return read_file(path, _MODEL, _build)


def _build(header: Header, arrays: Arrays) -> tuple[Layout, SequenceEstimate, Any]:
    layout = unpack_layout(header, arrays)
    scheme = replace(Scheme.of(layout.classes.names), inferred=layout.classes.inferred)
    require(scheme.count == layout.classes.count, "tags")
    if header["tags"] is not None:
        Scheme.of(header["tags"])
    n_rows, n_types = layout.n_sources + 1, len(scheme.types)
    n_tags = 2 * n_types + 1

    def table(name: str, *shape: int) -> Array:
        return arrays[name].reshape(shape)

    def slopes(name: str, width: int) -> Array | None:
        return table(name, layout.features.width + 1, width) if layout.features else None

    keys = arrays["lexicon.keys"]
    counts = unpack_table("lexicon.counts", arrays, (len(keys) + 1, n_tags))
    prior = table("lexicon.prior", n_types + 1)
    require((prior > 0).all() and (counts.data >= 0).all(), "counts of words")
    reliability = Reliability(
        table("sources.weight", n_rows),
        table("sources.for_entity", n_rows),
        table("sources.against", n_rows),
        table("sources.for_type", n_rows, n_types, n_types),
        float(header["base_rate"]),
        float(header["trust"]),
    )
    lexicon = Lexicon(prior, keys, counts, slopes("lexicon.slopes", n_types + 1))
    votes = VoteModel(reliability, table("votes.never_outside", n_rows) > 0, lexicon)
    correction = None
    if "correction.keys" in arrays:
        keys = arrays["correction.keys"]
        correction = Correction(
            keys,
            table("correction.weights", len(keys), 3 * n_tags),
            slopes("correction.slopes", n_tags),
            table("correction.moves", n_tags, n_tags),
            table("correction.scales", Terms.COUNT),
        )
    return replace(layout, classes=scheme), SequenceEstimate(votes, correction), header["tags"]
