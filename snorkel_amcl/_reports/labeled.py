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
from .._predict.decisions import near_top
from .._predict.predictor import Predictor
from .._utils.arrays import Array
from .._utils.threads import one_blas_thread
from .sample import read
from .wording import check_count


@dataclass(frozen=True, eq=False)
class Verdicts:
    """One entry for each labeled row."""

    position: Array
    label: Array
    predicted: Array  # The first of the most probable classes.
    label_probability: Array
    confidence: Array  # The probability of `predicted`.
    credit: Array  # 1 if the label is the most probable class; tied classes share that.


@one_blas_thread
def verdicts(predictor: Predictor, reader: Reader, Y: Any) -> Verdicts:
    if Y is None:
        raise ValueError("Y is None, but this report is about gold labels. Pass those of L as Y.")
    labels = labels_of(reader, Y)
    known = np.flatnonzero(labels >= 0)
    gold = labels[known]

    def judge(block: Block, span: slice) -> tuple[Array, ...]:
        probs, rows = predictor.probabilities(block), np.arange(block.n_rows)
        top, tied, own = probs.argmax(axis=1), near_top(probs), (rows, gold[span])
        return top, probs[own], probs[rows, top], tied[own] / tied.sum(axis=1)

    judged = reader.map(judge, known if len(known) < len(labels) else None)
    return Verdicts(known, gold, *map(np.concatenate, zip(*judged, strict=True)))


def disputed_labels(fit: Fit, L: Any, Y: Any, n: int | None = 20) -> Any:
    """The `n` labeled rows on which the model prefers another class by most, or all if None.

    The frame has the index of `L`, or else the rows' positions.
    """
    if n is not None:
        check_count("n", n)
    predictor, reader = read(fit, L)
    seen = verdicts(predictor, reader, Y)
    lead = seen.confidence - seen.label_probability
    disputed = np.flatnonzero(seen.credit == 0)
    worst = disputed[np.argsort(-lead[disputed], kind="stable")[:n]]
    classes, position = reader.layout.classes, seen.position[worst]
    columns = {
        "position": position,
        "label": classes.named(seen.label[worst]),
        "predicted": classes.named(seen.predicted[worst]),
        "label_probability": seen.label_probability[worst],
        "predicted_probability": seen.confidence[worst],
    }
    frame = pd.DataFrame(columns, position if reader.index is None else reader.index[position])
    return from_pandas(frame, reader.backend, keep_index=reader.index is not None)
