"""Results in the form of the input: arrays for arrays, and frames for frames."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._data.reader import Reader
from .._inputs.classes import ABSTAIN
from .._inputs.frames import like_input
from .._utils.arrays import Array


def probs_like(probs: Array, reader: Reader) -> Any:
    return like_input(probs, reader.classes.labels, reader)


def labels_like(labels: Array, reader: Reader) -> Any:
    """A series for a frame. An array names the classes in the way that its votes did."""
    classes = reader.classes
    if reader.index is not None or reader.backend:
        return like_input(classes.named(labels), "label", reader)
    worded = not all(part.numeric for part in reader.sources.parts)
    if not classes.names or (classes.positional and not worded):
        return labels
    whole = all(type(name) is int and name != ABSTAIN for name in classes.names)
    names = np.array([*classes.names, ABSTAIN]) if whole else np.array([*classes.names, None])
    return names[labels]
