"""Everything that a fit learns from, read and checked once."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._inputs.classes import Classes
from .._inputs.container import Sources, as_sources
from .._inputs.inference import infer_classes
from .._inputs.labels import read_balance, read_labels
from .._inputs.votes import is_long
from .._utils.arrays import Array
from .._utils.optional import is_dask
from .distinct import Rows, merge
from .labeled import split_labeled
from .layout import Layout
from .reader import Reader
from .sampling import absorb, sample_of, sample_rows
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

    def widened(self, layout: Layout) -> Evidence:
        """The same in a layout to which sources were added."""
        held, labeled = (rows.widened(layout.n_columns) for rows in (self.held, self.labeled))
        return replace(self, layout=layout, held=held, labeled=labeled)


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
    if earlier and earlier.layout.scale != scale:
        raise ValueError("partial_fit cannot go on with another kind of game. Call fit instead.")
    given_labels = {"Y_train": Y_train, "Y_dev": Y_dev}
    if is_dask(L_train):
        from .._dask.fitting import layout_of, summarise

        layout = earlier.layout if earlier else layout_of(L_train, classes, given_labels, scale)
        layout = (
            replace(layout, classes=replace(layout.classes, ordinal=True)) if ordinal else layout
        )
        held, labeled, n_rows = summarise(L_train, layout, Y_train, sample_weight)
        held = merge([earlier.held, held]) if earlier else held
    else:
        sources = as_sources(L_train, "L_train")
        if earlier:
            layout = earlier.layout
        else:
            layout = Layout.of(sources, infer_classes(classes, sources, given_labels), scale)
        if ordinal:
            layout = replace(layout, classes=replace(layout.classes, ordinal=True))
        if layout.named and _is_long_table(sources):  # New workers keep turning up.
            for table in filter(_is_long_table, (sources, L_dev)):
                layout = layout.with_voters(table.names)
            earlier = earlier and earlier.widened(layout)
        reader = Reader(sources, layout, "L_train")
        labeled, weights = split_labeled(reader, Y_train, sample_weight)
        n_rows = reader.n_rows if weights is None else weights.sum()
        if streaming:
            held = absorb(earlier.held if earlier else None, reader, weights)
        else:
            held = sample_rows(reader, weights)

    loose = np.zeros(layout.classes.count)
    if L_dev is not None:
        dev = split_labeled(Reader(L_dev, layout, "L_dev"), Y_dev, None, "Y_dev")[0]
        labeled = merge([labeled, dev]) if len(labeled) else dev
    elif Y_dev is not None:
        labels = read_labels(Y_dev, layout.classes, "Y_dev")
        loose += np.bincount(labels[labels >= 0], minlength=len(loose))
    balance = read_balance(class_balance, layout.classes)
    n_rows += labeled.weights.sum() + (earlier.n_rows if earlier else 0)
    if earlier:
        labeled, loose = merge([earlier.labeled, labeled]), loose + earlier.loose_labels
        balance = earlier.balance if balance is None else balance
    if not len(held) and (Y_train is None and not earlier or not len(labeled)):
        raise ValueError("L_train is empty: it needs at least one row, with a weight above 0.")
    return Evidence(layout, held, labeled, loose, balance, float(n_rows), sampled=not streaming)


def _is_long_table(L: Any) -> bool:
    return isinstance(L, Sources) and all(map(is_long, L.parts))
