"""Reports on single rows: each source's share in a prediction, and disputed labels."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._data.block import Block
from .._data.columns import OWN, SHARED
from .._data.layout import Layout
from .._data.reader import Reader
from .._inputs.frames import from_pandas
from .._inputs.labels import labels_of
from .._model.fitting import Fit
from .._predict.decisions import near_top, top_class
from .._predict.predictor import Predictor
from .._utils.arrays import Array, dense
from .._utils.checks import MAX_OUTPUT, check_size
from .._utils.threads import one_blas_thread
from .matrices import by_row_and_source
from .sample import read
from .wording import check_count

_MOST_SHARES = MAX_OUTPUT // 8  # As many bytes as `MAX_OUTPUT` has numbers.


@one_blas_thread
def explain(fit: Fit, L: Any) -> Any:
    """(rows, shares, classes): what each source, any features and the baseline add to each logit.

    The baseline is what no source adds: the classes' intercepts, and the rule for rows with no
    vote. Under the convex predictor the shares add up to the probabilities instead. If `L` is a
    frame, the result is one with (source, class) columns.
    """
    predictor, reader = read(fit, L)
    names, classes = share_names(predictor.layout), predictor.layout.classes
    size, remedy = len(names) * classes.count, "Explain fewer rows at a time, such as L[:1000]."
    check_size(reader.n_rows * size, _MOST_SHARES, "shares (rows x sources x classes)", remedy)
    shares = np.zeros((reader.n_rows, len(names), classes.count))
    for _ in reader.map(lambda block, span: write_shares(predictor, block, shares[span])):
        pass
    if reader.index is None and reader.backend is None:
        return shares
    # Plain levels in the given order, so that selecting a source needs no sorted index.
    levels, codes = (
        [pd.Index(names, tupleize_cols=False), classes.labels],
        np.divmod(range(size), classes.count),
    )
    columns = pd.MultiIndex(levels, codes, names=["source", "class"])
    frame = pd.DataFrame(shares.reshape(reader.n_rows, size), reader.index, columns, copy=False)
    if reader.backend:  # Those frames have one level of names.
        frame.columns = pd.Index(list(columns), tupleize_cols=False)
    return from_pandas(frame, reader.backend, keep_index=reader.index is not None)


def write_shares(predictor: Predictor, block: Block, shares: Array) -> None:
    """Fill in `shares`, which is (rows, shares, classes) and all 0."""
    layout, weights = predictor.layout, predictor.weights
    if predictor.feature_weights:
        shares[:, layout.n_sources] = predictor.feature_scores(block)
    if block.features_only:
        return
    matrix = block.matrix()
    rows, sources, outputs = by_row_and_source(matrix[:, OWN], layout.source)
    shares[rows, sources] = dense(outputs @ weights[OWN])
    shares[:, -1] = dense(matrix[:, SHARED] @ weights[SHARED])


def share_names(layout: Layout) -> list[Hashable]:
    """The sources, then "features" if any, and "baseline": in brackets if a source has the name."""
    names = list(layout.names)
    for name in ["features", "baseline"] if layout.features else ["baseline"]:
        while name in names:
            name = f"({name})"
        names.append(name)
    return names


def top_outputs(layout: Layout, block: Block) -> dict[int, Hashable]:
    """What each source that speaks says on a block's only row: its likeliest output."""
    row = block.matrix()[:, OWN]
    said: dict[int, Hashable] = {}
    for column in row.indices[np.argsort(-row.data, kind="stable")]:
        source = int(layout.source[column])
        if source not in said:
            said[source] = layout.outputs(source)[column - layout.starts[source]]
    return said


@dataclass(frozen=True, eq=False)
class Verdicts:
    """One entry for each of some rows."""

    position: Array
    label: Array  # The gold label, or -1.
    predicted: Array  # What `predict` gives: -1 where classes tie.
    likeliest: Array  # The first of the most probable classes,
    confidence: Array  # and its probability.
    label_probability: Array
    credit: Array  # 1 if the label is the most probable class; tied classes share that.
    voted: Array

    @classmethod
    @one_blas_thread
    def of(cls, predictor: Predictor, reader: Reader, labels: Array, rows: Array) -> Verdicts:
        gold, ordinal = labels[rows], reader.layout.classes.ordinal

        def judge(block: Block, span: slice) -> tuple[Array, ...]:
            probs, at = predictor.probabilities(block), np.arange(block.n_rows)
            top, tied, own = probs.argmax(axis=1), near_top(probs), (at, gold[span])
            credit = tied[own] / tied.sum(axis=1)
            return top_class(probs, ordinal), top, probs[at, top], probs[own], credit, block.voted()

        judged = reader.map(judge, rows if len(rows) < len(labels) else None)
        return cls(rows, gold, *map(np.concatenate, zip(*judged, strict=True)))

    @classmethod
    def on_labeled(cls, predictor: Predictor, reader: Reader, Y: Any) -> Verdicts:
        if Y is None:
            raise ValueError("Y is None, but this report is about gold labels. Pass those of L.")
        labels = labels_of(reader, Y)
        return cls.of(predictor, reader, labels, np.flatnonzero(labels >= 0))

    def disputed(self) -> Array:
        """The entries on which another class is likelier than the label, by most first."""
        at = np.flatnonzero((self.label >= 0) & (self.credit == 0))
        return at[np.argsort((self.label_probability - self.confidence)[at], kind="stable")]


def disputed_labels(fit: Fit, L: Any, Y: Any, n: int | None = 20) -> Any:
    """The `n` labeled rows on which the model prefers another class by most, or all if None.

    The frame has the index of `L`, or else the rows' positions.
    """
    if n is not None:
        check_count("n", n)
    predictor, reader = read(fit, L)
    seen = Verdicts.on_labeled(predictor, reader, Y)
    worst = seen.disputed()[:n]
    classes, position = reader.layout.classes, seen.position[worst]
    columns = {
        "position": position,
        "label": classes.named(seen.label[worst]),
        "predicted": classes.named(seen.likeliest[worst]),
        "label_probability": seen.label_probability[worst],
        "predicted_probability": seen.confidence[worst],
    }
    frame = pd.DataFrame(columns, position if reader.index is None else reader.index[position])
    return from_pandas(frame, reader.backend, keep_index=reader.index is not None)
