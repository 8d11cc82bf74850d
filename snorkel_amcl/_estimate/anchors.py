"""Rows that the label-free estimate labels, to stand in for what a picked sample leaves out.

Labels that are not random cover only some kinds of rows, and a regression would carry their lesson
to all the others. *Anchors*, drawn from all the rows, hold those in place. Mistakes also need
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
_COVERED = 0.9  # Rows picked by their votes speak for others up to this quantile of confidence.


def with_anchors(labeled: Design, probs: Array, rows: Design, all_probs: Array) -> Design:
    """The labeled rows, then anchors and controls from `rows`, given the estimate on both."""
    if (labeled.picked == Picked.RANDOM).all():
        return labeled
    draws = systematic_counts(_DRAWS * (rows.share * all_probs.T).cumsum())
    labels, at = np.divmod(np.flatnonzero(draws), len(rows))
    share, drawn = draws[draws > 0] / _DRAWS, all_probs[at]

    counts = np.bincount(labeled.picked, labeled.weights, len(Picked))
    anchored = np.full(len(at), counts[Picked.CLASS] + counts[Picked.MISTAKES])
    if counts[Picked.VOTES]:
        covered = np.quantile(probs[labeled.picked == Picked.VOTES].max(axis=1), _COVERED)
        anchored += counts[Picked.VOTES] * (drawn.max(axis=1) > covered)
    right = top_classes(drawn)[np.arange(len(at)), labels]
    lacking = ~np.isin(labels, labeled.labels[labeled.picked == Picked.CLASS])
    # Anchors follow the model as it is. Controls share the offsets of the rows that they go with.
    groups = {
        Picked.VOTES: share * anchored * min(1, _WORTH / counts.sum()),
        Picked.MISTAKES: share * right * counts[Picked.MISTAKES],
        Picked.CLASS: share * lacking * counts[Picked.CLASS],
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
