"""The labeled rows beside the model's opinion of them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._data.block import Block
from .._data.reader import Reader
from .._inputs.frames import from_pandas
from .._inputs.labels import labels_of
from .._model.fitting import Fit
from .._predict.decisions import near_top, top_class
from .._predict.predictor import Predictor
from .._utils.arrays import Array
from .._utils.threads import one_blas_thread
from .sample import read
from .wording import check_count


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

    def disputed(self) -> Array:
        """The entries on which another class is likelier than the label, by most first."""
        at = np.flatnonzero((self.label >= 0) & (self.credit == 0))
        return at[np.argsort((self.label_probability - self.confidence)[at], kind="stable")]


def verdicts(predictor: Predictor, reader: Reader, Y: Any) -> Verdicts:
    """On the labeled rows."""
    if Y is None:
        raise ValueError("Y is None, but this report is about gold labels. Pass those of L as Y.")
    labels = labels_of(reader, Y)
    return Verdicts.of(predictor, reader, labels, np.flatnonzero(labels >= 0))


def disputed_labels(fit: Fit, L: Any, Y: Any, n: int | None = 20) -> Any:
    """The `n` labeled rows on which the model prefers another class by most, or all if None.

    The frame has the index of `L`, or else the rows' positions.
    """
    if n is not None:
        check_count("n", n)
    predictor, reader = read(fit, L)
    seen = verdicts(predictor, reader, Y)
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
