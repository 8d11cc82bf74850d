"""Everything that a fit learns from, read and checked once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._inputs.classes import Classes
from .._inputs.container import Sources, as_sources
from .._inputs.inference import infer_classes
from .._inputs.labels import read_balance, read_labels, read_weights
from .._inputs.picked import WORDS, Picked, read_picked, split_picked
from .._inputs.votes import is_long
from .._utils.arrays import Array
from .._utils.optional import is_dask
from .distinct import Rows, distinct_rows, merge
from .layout import Layout, Scale
from .reader import Reader, new_workers
from .sampling import sample_of, sample_rows

Sampler = Callable[[Reader, Array | None], Rows]  # From rows and their weights to those to keep.


@dataclass(frozen=True, eq=False)
class Evidence:
    """The evidence of several tables adds up."""

    layout: Layout
    unlabeled: Rows  # All of them, or a weighted sample.
    labeled: Rows
    loose_labels: Array  # How many labels of each class came without their votes.
    balance: Array | None  # The user's `class_balance`.
    n_rows: float = 0.0  # How many rows there are, labeled or not. A sample only estimates that.
    weighted: bool = False  # Whether labels had a `sample_weight`, which hides how many there are.

    @classmethod
    def of(cls, layout: Layout, unlabeled: Rows, labeled: Rows, n_unlabeled: float) -> Evidence:
        n_rows = float(n_unlabeled + labeled.weights.sum())
        return cls(layout, unlabeled, labeled, np.zeros(layout.classes.count), None, n_rows)

    @classmethod
    def none(cls, layout: Layout) -> Evidence:
        no_rows = Rows.none(layout.n_columns)
        return cls.of(layout, no_rows, no_rows, 0)

    def __add__(self, later: Evidence) -> Evidence:
        return Evidence(
            self.layout,
            _merged(self.unlabeled, later.unlabeled),
            _merged(self.labeled, later.labeled),
            self.loose_labels + later.loose_labels,
            self.balance if later.balance is None else later.balance,
            self.n_rows + later.n_rows,
            self.weighted or later.weighted,
        )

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


def gather_evidence(
    classes: Classes | None,
    L_train: Any,
    *,
    Y_train: Any = None,
    L_dev: Any = None,
    Y_dev: Any = None,
    picked: Any = None,
    class_balance: Any = None,
    sample_weight: Any = None,
    scale: Scale = Scale.LINEAR,
    ordinal: bool = False,
) -> Evidence:
    """Read the arguments of `fit`."""
    train, dev = read_tables(L_train, L_dev, Y_dev)
    picked_train, picked_dev = split_picked(picked, Y_train, Y_dev)
    layout = layout_of(classes, train, Y_train, Y_dev, scale, ordinal)
    layout = with_new_workers(layout, train, dev)

    evidence = training_evidence(layout, train, Y_train, picked_train, sample_weight)
    check_has_rows(evidence)
    if Y_dev is not None:
        evidence += dev_evidence(layout, dev, Y_dev, picked_dev)
    return with_balance(evidence, class_balance)


def read_tables(L_train: Any, L_dev: Any, Y_dev: Any) -> tuple[Any, Sources | None]:
    """Both tables as `Sources`, but that a Dask collection stays one."""
    if L_dev is not None and Y_dev is None:
        raise ValueError("L_dev is given without Y_dev. Pass the labels of its rows too.")
    train = L_train if is_dask(L_train) else as_sources(L_train, "L_train")
    return train, None if L_dev is None else as_sources(L_dev, "L_dev")


def layout_of(
    classes: Classes | None, train: Any, Y_train: Any, Y_dev: Any, scale: Scale, ordinal: bool
) -> Layout:
    """The columns of the training table, with any classes that its votes or the labels name."""
    if is_dask(train):
        from .._dask.fitting import lazy_layout

        return lazy_layout(classes, train, Y_train, Y_dev, scale, ordinal)
    labels = {"Y_train": Y_train, "Y_dev": Y_dev}
    return Layout.of(train, infer_classes(classes, train, labels, ordinal=ordinal), scale)


def with_new_workers(layout: Layout, train: Any, *tables: Sources | None) -> Layout:
    """If `train` is a long table, the layout with the workers that only `tables` have."""
    if has_long_table(train):
        for table in tables:
            layout = layout if table is None else layout.with_voters(new_workers(table, layout))
    return layout


def has_long_table(table: Any) -> bool:
    return isinstance(table, Sources) and any(map(is_long, table.parts))


def training_evidence(
    layout: Layout, L: Any, Y: Any, picked: Any, sample_weight: Any, sampler: Sampler = sample_rows
) -> Evidence:
    """The labeled rows of `L_train`, and a sample of the others."""
    if is_dask(L):
        from .._dask.fitting import lazy_evidence

        evidence = lazy_evidence(layout, L, Y, picked, sample_weight)
    else:
        reader = Reader(L, layout, "L_train")
        evidence = with_sample(reader, *split_labeled(reader, Y, picked, sample_weight), sampler)
    return replace(evidence, weighted=sample_weight is not None and bool(len(evidence.labeled)))


def dev_evidence(layout: Layout, L: Sources | None, Y: Any, picked: Any) -> Evidence:
    """The labeled rows of `L_dev`. Without it, the labels only tell the classes' shares."""
    if L is not None:
        labeled, _ = split_labeled(Reader(L, layout, "L_dev"), Y, picked, None, "Y_dev")
        return Evidence.of(layout, Rows.none(layout.n_columns), labeled, 0)
    labels = read_labels(Y, layout.classes, "Y_dev")
    for code in read_picked(picked, len(labels))[labels >= 0].max(initial=0, keepdims=True):
        if code > Picked.RANDOM:
            raise ValueError(
                f"Y_dev without L_dev only tells the class balance, which rows picked by "
                f"{WORDS[code]!r} do not show. Pass their votes as L_dev, or leave them out."
            )
    counts = np.bincount(labels[labels >= 0], minlength=layout.classes.count)
    return replace(Evidence.none(layout), loose_labels=counts.astype(float))


def with_balance(evidence: Evidence, class_balance: Any) -> Evidence:
    if class_balance is None:
        return evidence
    return replace(evidence, balance=read_balance(class_balance, evidence.layout.classes))


def check_has_rows(evidence: Evidence) -> None:
    if not len(evidence.unlabeled) and not len(evidence.labeled):
        raise ValueError("L_train is empty: it needs at least one row, with a weight above zero.")


def split_labeled(
    reader: Reader, Y: Any, picked: Any, sample_weight: Any, argument: str = "Y_train"
) -> tuple[Rows, Array | None]:
    """The labeled rows, and all the rows' weights with those of the labeled set to 0."""
    weights = read_weights(sample_weight, reader)
    if Y is None:
        return set_apart(reader, None, None, weights)
    labels = read_labels(Y, reader.classes, argument, reader)
    return set_apart(reader, labels, picked_on(reader, picked, Y), weights)


def picked_on(reader: Reader, picked: Any, Y: Any) -> Array:
    """Each row's `Picked` code."""
    tables = [getattr(part, "lines", None) for part in reader.sources.parts]
    lines = next(filter(None, tables), None)
    return read_picked(picked, reader.n_rows, reader.index, Y=Y, lines=lines)


def set_apart(
    reader: Reader, labels: Array | None, picked: Array | None, weights: Array | None
) -> tuple[Rows, Array | None]:
    """`split_labeled` for arrays that are already read."""
    if not reader.sources.parts:
        raise ValueError(
            f"{reader.argument} has features but no votes, so a fit would take its sources for "
            "silent. Pass Sources(votes=..., features=...)."
        )
    if labels is None or picked is None:
        return Rows.none(reader.layout.n_columns), weights
    known = np.flatnonzero(labels >= 0)
    own_weights = None if weights is None else weights[known]
    rows = distinct_rows(reader, known, own_weights, labels[known], picked=picked[known])
    return rows, (labels < 0) * (1.0 if weights is None else weights)


def with_sample(reader: Reader, labeled: Rows, weights: Array | None, sampler: Sampler) -> Evidence:
    """The evidence of one table, from what `split_labeled` gives."""
    n_unlabeled = reader.n_rows if weights is None else weights.sum()
    return Evidence.of(reader.layout, sampler(reader, weights), labeled, n_unlabeled)


def _merged(first: Rows, second: Rows) -> Rows:
    return merge([first, second]) if len(first) and len(second) else max(first, second, key=len)
