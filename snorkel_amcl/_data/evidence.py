"""Everything that a fit learns from, read and checked once."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._inputs.classes import Classes
from .._inputs.container import as_sources
from .._inputs.inference import infer_classes
from .._inputs.labels import read_balance, read_labels
from .._inputs.votes import is_long
from .._utils.arrays import Array
from .batches import Batches, Counted
from .distinct import Rows, merge
from .layout import Layout
from .reader import new_workers
from .sampling import sample_of
from .scale import Scale


@dataclass(frozen=True, eq=False)
class Evidence:
    layout: Layout
    held: Rows  # The unlabeled rows. After `partial_fit`, more than one fit needs.
    labeled: Rows
    loose_labels: Array  # How many labels of each class came without their votes.
    balance: Array | None  # The user's `class_balance`.
    n_rows: float = 0.0  # How many rows there are, labeled or not. A sample only estimates that.
    sampled: bool = True  # Whether `held` is already the sample.
    batches: Batches | None = None  # What `partial_fit` adds to.

    @cached_property
    def unlabeled(self) -> Rows:
        return self.held if self.sampled else sample_of(self.held, self.layout.classes.count)

    @cached_property
    def pooled(self) -> Rows:
        """The labeled and the unlabeled rows together, without their labels."""
        if not len(self.labeled):
            return self.unlabeled
        extra = sample_of(self.labeled.without_labels(), self.layout.classes.count)
        return merge([self.unlabeled, extra])

    @cached_property
    def prior(self) -> Array:
        """The balance, else the labels' frequencies (a missing class counts half), else even."""
        if self.balance is not None:
            return self.balance
        counts = np.bincount(self.labeled.labels, self.labeled.weights, len(self.loose_labels))
        counts = np.maximum(counts + self.loose_labels, 0.5)
        return counts / counts.sum()


class Partitioned:
    """Training rows that are not in memory, with their labels and weights."""

    def layout(self, classes: Classes | None, Y_dev: Any, scale: Scale, ordinal: bool) -> Layout:
        raise NotImplementedError

    def counted(self, layout: Layout) -> Counted:
        raise NotImplementedError


def gather_evidence(
    classes: Classes | None,
    L_train: Any,
    *,
    Y_train: Any = None,
    L_dev: Any = None,
    Y_dev: Any = None,
    class_balance: Any = None,
    sample_weight: Any = None,
    earlier: Evidence | None = None,
    streaming: bool = False,
    scale: Scale = Scale.LINEAR,
    ordinal: bool = False,
) -> Evidence:
    """Read the arguments of `fit`. If `streaming`, add them to the `earlier` evidence, if any."""
    if L_dev is not None and Y_dev is None:
        raise ValueError("L_dev is given without Y_dev. Pass the labels of its rows too.")
    if earlier and (earlier.layout.scale, earlier.layout.classes.ordinal) != (scale, ordinal):
        raise ValueError("partial_fit cannot go on with another kind of model. Call fit instead.")
    lazy = isinstance(L_train, Partitioned)
    train: Any = L_train if lazy else as_sources(L_train, "L_train")
    dev = None if L_dev is None else as_sources(L_dev, "L_dev")
    if earlier:
        layout = earlier.layout
    elif lazy:
        layout = train.layout(classes, Y_dev, scale, ordinal)
    else:
        labels = {"Y_train": Y_train, "Y_dev": Y_dev}
        layout = Layout.of(train, infer_classes(classes, train, labels, ordinal=ordinal), scale)
    if not lazy and any(map(is_long, train.parts)):  # New workers keep turning up.
        for table in ([train] if earlier else []) + ([] if dev is None else [dev]):
            layout = layout.with_voters(new_workers(table, layout))

    batches = earlier.batches.widened(layout) if earlier and earlier.batches else Batches(layout)
    if lazy:
        batches = batches.with_counted(train.counted(layout))
    else:
        batches = batches.with_rows(train, Y_train, sample_weight, False, streaming)
    loose = earlier.loose_labels if earlier else np.zeros(layout.classes.count)
    if dev is not None:
        batches = batches.with_rows(dev, Y_dev, None, True, streaming)
    elif Y_dev is not None:
        given = read_labels(Y_dev, layout.classes, "Y_dev")
        loose = loose + np.bincount(given[given >= 0], minlength=len(loose))
    balance = read_balance(class_balance, layout.classes)
    balance = earlier.balance if earlier and balance is None else balance

    rows = batches.counted()
    if not len(rows.unlabeled) and (Y_train is None and not earlier or not len(rows.labeled)):
        raise ValueError("L_train is empty: it needs at least one row, with a weight above 0.")
    n_rows = float(rows.n_unlabeled + rows.labeled.weights.sum())
    return Evidence(
        layout, rows.unlabeled, rows.labeled, loose, balance, n_rows, not streaming, batches
    )
