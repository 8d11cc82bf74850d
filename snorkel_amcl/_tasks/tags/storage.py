"""A fitted tagger as a header and flat arrays, and back."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..._data.layout import Layout
from ..._storage.files import Arrays, Header, pack_table, require, unpack_table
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
        for name, value in vars(part).items() if part else ():
            if isinstance(value, np.ndarray | np.generic | float | bool):
                arrays[f"{prefix}.{name}"] = np.asarray(value)
    return header, arrays


def unpack_tagger(header: Header, arrays: Arrays) -> tuple[Layout, SequenceEstimate]:
    if header["format"] == 2:
        arrays = _from_format_2(header, arrays)
    layout = unpack_layout(header, arrays)
    scheme = replace(Scheme.of(layout.classes.names), inferred=layout.classes.inferred)
    require(scheme.count == layout.classes.count, "tags")
    n_rows, n_types = layout.n_sources + 1, len(scheme.types)
    n_tags, width = 2 * n_types + 1, layout.features.width if layout.features else 0

    def part(prefix: str, **shapes: tuple[int, ...]) -> dict[str, Any]:
        """Those of a part's fields that were saved. The shape () gives a number."""
        saved = {name: arrays.get(f"{prefix}.{name}") for name in shapes}
        return {name: x.reshape(shapes[name])[()] for name, x in saved.items() if x is not None}

    keys = arrays["lexicon.keys"]
    counts = unpack_table("lexicon.counts", arrays, (len(keys) + 1, n_tags))
    tables = part(
        "lexicon",
        prior=(n_types + 1,),
        own_count=(),
        slopes=(width + 1, n_types + 1),
        limits=(-1, width),
    )
    lexicon = Lexicon(keys=keys, counts=counts, **tables)
    require((lexicon.prior > 0).all() and (counts.data >= 0).all(), "counts of words")

    shapes: dict[str, Any] = dict.fromkeys(BY_SOURCE, (n_rows,))
    shapes |= {"confusion": (n_rows, n_types, n_types), "type_bias": (n_types,)}
    weights = Weights(
        **part("weights", **shapes, plurality=(), word=(), word_type=(), split=(), opening=())
    )
    votes = VoteModel(
        weights,
        lexicon,
        Conventions(
            *(
                arrays[f"conventions.{name}"].reshape(n_rows) > 0
                for name in ("rules", "stop_lists", "patchy")
            )
        ),
        **part("votes", novelty=(n_rows,), silence=(n_rows,), missed=(3,)),
        **part("votes", missed_type=(), most_missed=(), obeys_votes=()),
    )
    correction = None
    if (keys := arrays.get("correction.keys")) is not None:
        correction = Correction(
            keys,
            **part("correction", weights=(len(keys), 3 * n_tags), scales=(Terms.COUNT,)),
            **part(
                "correction", slopes=(width + 1, n_tags), limits=(-1, width), moves=(n_tags, n_tags)
            ),
        )
    estimate = SequenceEstimate(
        votes, correction, **part("estimate", head_start=(), temperature=())
    )
    return replace(layout, classes=scheme), estimate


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
        "estimate.head_start": 1.0,
        "estimate.temperature": 4 / 3,
    }
    return arrays | {name: np.asarray(value) for name, value in migrated.items()}
