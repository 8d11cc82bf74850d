"""A fitted model for several labels: its fit, its predictions, and its form in a file."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._data.sampling import sample_units
from ..._estimate.gate import load_gate
from ..._guarantees.assumptions import FittedLabels
from ..._inputs.frames import like_input
from ..._storage.files import Arrays, Header, pack_table, require, unpack_table
from ..._utils.arrays import Array, Sparse
from ..._utils.checks import check_between
from ..._utils.threads import one_blas_thread
from .answers import Answers
from .gold import corrected, labeled_keys, resolved
from .label_sets import LabelSets
from .predictor import LabelPredictor, Linear
from .reader import Schema, checked_labels
from .regression import MOST_CELLS
from .stack import GATE, Stack


@dataclass(frozen=True, eq=False)
class Fit:
    schema: Schema
    predictor: LabelPredictor
    n_rows: int
    n_labeled: int  # Rows with any gold label.
    labeled: FittedLabels | None = None  # Those rows' hashes, which a file does not keep.

    def on(self, schema: Schema) -> Fit:
        """The same with more sources, each of which counts as an average one."""
        return replace(self, schema=schema, predictor=self.predictor.widened(len(schema.sources)))

    def blocks(self, answers: Answers, gold: Answers | None) -> Iterator[tuple[slice, Array]]:
        """The place and the probabilities of each block of rows. They keep the labels in `gold`."""
        for rows, block in answers.blocks():
            known = None if gold is None else gold[rows].table()
            yield rows, self.predictor.probabilities(block, known)

    def chosen(self, answers: Answers, gold: Answers | None, threshold: float = 0.5) -> Sparse:
        """(rows, labels) as CSR, with a 1 where the probability is above `threshold`."""
        check_between("threshold", threshold, 0, 1)
        parts = [sp.csr_array(probs > threshold) for _, probs in self.blocks(answers, gold)]
        return sp.vstack(parts, format="csr").astype(np.int8)


@one_blas_thread
def fit_labels(schema: Schema, answers: Answers, gold: Answers, picked: Array) -> Fit:
    """`gold` and `picked` are on the same rows as `answers`, whose order does not matter."""
    stack = Stack(answers)
    predictor = stack.blended(load_gate(GATE))
    if not len(rows := np.flatnonzero(gold.sizes)):
        return Fit(schema, predictor, len(answers), 0)
    labeled = FittedLabels(labeled_keys(answers[rows], gold[rows]), picked[rows])
    rows = rows[sample_units(labeled.keys, MOST_CELLS // answers.n_labels)]
    own, table = answers[rows], gold[rows].table()
    ways = resolved(predictor, stack.sample, len(answers), own, table, picked[rows])
    predictor = corrected(predictor, own, table, ways)
    return Fit(schema, predictor, len(answers), len(labeled), labeled)


def as_table(chosen: Sparse, labels: Sequence[Hashable], rows: LabelSets) -> Any:
    """A CSR table of 1 and 0, in the form in which the `rows` came."""
    return chosen if rows.sparse else like_input(chosen.toarray(), list(labels), rows)


def as_lists(chosen: Sparse, labels: Sequence[Hashable], rows: LabelSets) -> Any:
    """The same as a list of names for each row."""
    names = np.array(labels, object)[chosen.sorted_indices().indices].tolist()
    spans = zip(chosen.indptr[:-1].tolist(), chosen.indptr[1:].tolist(), strict=True)
    lists: Array = np.fromiter((names[a:b] for a, b in spans), object, len(rows))
    result = like_input(lists, "labels", rows)
    return lists.tolist() if result is lists else result


def pack(fit: Fit) -> tuple[Header, Arrays]:
    schema, predictor = fit.schema, fit.predictor
    header = {
        "labels": schema.labels,
        "source_names": schema.sources,
        "named": schema.named,
        "inferred": schema.inferred,
        "drops": schema.drops,
        "n_rows": fit.n_rows,
        "n_labeled": fit.n_labeled,
    }
    return header, {
        "weights": predictor.first.weights,
        "intercept": predictor.first.intercept,
        "head.weights": predictor.own.weights,
        "head.intercept": predictor.own.intercept,
        "head.by_count": predictor.by_count,
        **pack_table("head.links", predictor.links),
        **({} if predictor.limits is None else {"head.limits": predictor.limits}),
    }


def unpack(header: Header, arrays: Arrays) -> Fit:
    labels, sources = checked_labels(header["labels"]) or (), tuple(header["source_names"])
    require(labels and 0 < len(set(sources)) == len(sources), "names")
    if header["format"] == 2:
        header, arrays = header | {"drops": False}, _from_format_2(header, arrays, len(labels))
    n_labels, shape = len(labels), (2, len(sources), len(labels))
    first, own = (
        Linear(arrays[f"{at}weights"].reshape(shape), arrays[f"{at}intercept"].reshape(n_labels))
        for at in ("", "head.")
    )
    if (limits := arrays.get("head.limits")) is not None:
        limits = limits.reshape(2, n_labels)
        require(((limits >= 0) & (limits <= 1)).all(), "probabilities")
    links = unpack_table("head.links", arrays, (n_labels, n_labels))
    predictor = LabelPredictor(first, own, links, arrays["head.by_count"].reshape(n_labels), limits)
    flags = (bool(header[flag]) for flag in ("named", "inferred", "drops"))
    counts = int(header["n_rows"]), int(header["n_labeled"])
    return Fit(Schema(labels, sources, *flags), predictor, *counts)


def _from_format_2(header: Header, arrays: Arrays, n_labels: int) -> Arrays:
    """Its head scaled the first logits, added extra weights, and mixed in a base rate as noise."""
    scale, noise, base = arrays["head.scale"], header["noise"], arrays["head.base"]
    scaled = (scale * arrays["weights"].reshape(-1, n_labels)).ravel()
    return arrays | {
        "head.weights": scaled + arrays.get("head.extra", 0),
        "head.intercept": scale * arrays["intercept"] + arrays["head.intercept"],
        "head.limits": np.stack([noise * base, 1 - noise * (1 - base)]),
    }
