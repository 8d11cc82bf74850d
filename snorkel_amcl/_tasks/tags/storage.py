"""A fitted tagger as a header and flat arrays, and back."""

from __future__ import annotations

from dataclasses import fields, replace
from typing import Any

import numpy as np

from ..._data.layout import Layout
from ..._storage.files import (
    Arrays,
    Header,
    pack_fields,
    pack_table,
    require,
    unpack_fields,
    unpack_table,
)
from ..._storage.models import pack_layout, unpack_layout
from ..._utils.arrays import Array
from .gold import Correction
from .label_free import BY_SOURCE, Terms, VoteModel
from .model import SequenceEstimate
from .scheme import Scheme
from .votes import Conventions, Weights
from .words import Lexicon


def pack_tagger(layout: Layout, estimate: SequenceEstimate) -> tuple[Header, Arrays]:
    """Every array and number of every part goes under the part's name and its own."""
    votes = estimate.votes
    header, arrays = pack_layout(layout)
    arrays |= pack_table("lexicon.counts", votes.lexicon.counts)
    parts = {
        "estimate": estimate,
        "votes": votes,
        "conventions": votes.conventions,
        "weights": votes.weights,
        "lexicon": votes.lexicon,
        "correction": estimate.correction,
    }
    for prefix, part in parts.items():
        arrays |= pack_fields(prefix, part) if part else {}
    return header, arrays


def unpack_tagger(header: Header, arrays: Arrays) -> tuple[Layout, SequenceEstimate]:
    if header["format"] == 2:
        arrays = _from_format_2(header, arrays)
    layout = unpack_layout(header, arrays)
    scheme = replace(Scheme.of(layout.classes.names), inferred=layout.classes.inferred)
    require(scheme.count == layout.classes.count, "tags")
    n_rows, n_types = layout.n_sources + 1, len(scheme.types)
    n_tags, width = 2 * n_types + 1, layout.features.width if layout.features else 0

    keys = arrays["lexicon.keys"]
    counts = unpack_table("lexicon.counts", arrays, (len(keys) + 1, n_tags))
    shapes: dict[str, Any] = {"prior": (n_types + 1,), "slopes": (width + 1, n_types + 1)}
    tables = unpack_fields("lexicon", arrays, **shapes, own_count=(), limits=(-1, width))
    lexicon = Lexicon(keys=keys, counts=counts, **tables)
    require((lexicon.prior > 0).all() and (counts.data >= 0).all(), "counts of words")

    shapes = {field.name: (n_rows,) if field.name in BY_SOURCE else () for field in fields(Weights)}
    shapes |= {"confusion": (n_rows, n_types, n_types), "type_bias": (n_types,)}
    weights = Weights(**unpack_fields("weights", arrays, **shapes))
    masks = (arrays[f"conventions.{f.name}"].reshape(n_rows) > 0 for f in fields(Conventions))
    shapes = {"novelty": (n_rows,), "silence": (n_rows,), "missed": (3,)}
    rest = unpack_fields("votes", arrays, **shapes, missed_type=(), most_missed=(), obeys_votes=())
    votes, correction = VoteModel(weights, lexicon, Conventions(*masks), **rest), None

    if "correction.keys" in arrays:
        keys = arrays["correction.keys"]
        shapes = {"weights": (len(keys), 3 * n_tags), "scales": (Terms.COUNT,), "least_usage": ()}
        shapes |= {"slopes": (width + 1, n_tags), "limits": (-1, width), "moves": (n_tags, n_tags)}
        correction = Correction(keys, **unpack_fields("correction", arrays, **shapes))
    decoding = unpack_fields("estimate", arrays, temperature=(), head_start=(), firmness=())
    return replace(layout, classes=scheme), SequenceEstimate(votes, correction, **decoding)


def _from_format_2(header: Header, arrays: Arrays) -> Arrays:
    """Release 0.2 had the same linear model. The numbers here are those that it fixed in code."""
    novelty, against = arrays["sources.weight"], arrays["sources.against"]
    migrated: dict[str, Array | float] = {
        "weights.base": header["base_rate"] * novelty,
        "weights.span": arrays["sources.for_entity"],
        "weights.outside": against,
        "weights.veto": against,
        "weights.word": 0.75,
        "weights.confusion": arrays["sources.for_type"],
        "weights.type_bias": np.log(arrays["lexicon.prior"][1:]),
        "weights.word_type": 0.75,
        "weights.edge": 0 * novelty,
        "weights.join": (1.5 + header["trust"]) * novelty,
        "weights.cut": 0.7 * np.minimum(against, novelty),
        "weights.split": 0.3,
        "conventions.rules": arrays["votes.never_outside"],
        "conventions.stop_lists": 0 * novelty,
        "conventions.patchy": 0 * novelty,
        "lexicon.own_count": 0.0,
        "votes.novelty": novelty,
        "votes.silence": against,
        "votes.missed": np.array([header["base_rate"], 0.75, 1.0]),
        "votes.missed_type": 0.75,
        "votes.most_missed": -2.0,
        "votes.obeys_votes": False,
        "correction.least_usage": 0.0,
        "estimate.head_start": 1.0,
        "estimate.temperature": 4 / 3,
    }
    return arrays | {name: np.asarray(value) for name, value in migrated.items()}
