"""Rows that the label-free estimate labels, to stand in for what a picked sample leaves out.

Labels that are not random cover only some kinds of rows, and a regression would carry their lesson
to all the others. A few *anchors*, drawn from all the rows, hold those in place. Mistakes also need
*controls*: only beside rows that are right do they show where the estimate errs. In the same way,
rows that were picked by class need controls from the classes that they lack.
"""

from __future__ import annotations

import numpy as np

from .._data.design import Design
from .._data.distinct import stack
from .._inputs.picked import Picked
from .._tasks.features.weights import stack_features
from .._utils.arrays import Array, systematic_counts
from .correction import top_classes

_DRAWS = 300
_WORTH = 25.0  # All the anchors together count for at most this many labels.


def with_anchors(labeled: Design, rows: Design, probs: Array) -> Design:
    """The labeled rows, then anchors and controls. `probs` is the estimate on all the `rows`."""
    n_picked = labeled.weights @ (labeled.picked != Picked.RANDOM)
    if not n_picked:
        return labeled
    draws = systematic_counts(_DRAWS * (rows.share * probs.T).cumsum())
    labels, at = np.divmod(np.flatnonzero(draws), len(rows))
    share = draws[draws > 0] / _DRAWS
    mistakes, by_class = (labeled.picked == way for way in (Picked.MISTAKES, Picked.CLASS))
    right = top_classes(probs[at])[np.arange(len(at)), labels]
    lacking = ~np.isin(labels, labeled.labels[by_class])
    groups = {
        Picked.VOTES: share * n_picked * min(1, _WORTH / labeled.weights.sum()),  # The anchors.
        Picked.MISTAKES: share * right * (labeled.weights @ mistakes),
        Picked.CLASS: share * lacking * (labeled.weights @ by_class),
    }
    weights = np.concatenate(list(groups.values()))
    picked, used = np.array(list(groups), np.int8).repeat(len(at)), weights > 0
    added = rows.take(np.tile(at, len(groups))[used])
    return Design(
        labeled.cells,
        stack([labeled.matrix, added.matrix]),
        np.append(labeled.weights, weights[used]),
        np.append(labeled.noise, np.zeros(len(added))),
        np.append(labeled.labels, np.tile(labels, len(groups))[used]),
        stack_features([labeled.features, added.features]),
        np.append(labeled.picked, picked[used]),
    )
