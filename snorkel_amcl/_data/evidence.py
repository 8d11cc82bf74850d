"""Everything that a fit learns from, read and checked once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._inputs.classes import Classes
from .._inputs.container import Sources, as_sources, has_long_table, lines_of
from .._inputs.inference import infer_classes
from .._inputs.labels import read_balance, read_labels, read_weights
from .._inputs.picked import WORDS, Picked, read_picked, split_picked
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

    @classmethod
    def sampled(
        cls, reader: Reader, labeled: Rows, weights: Array | None, sampler: Sampler = sample_rows
    ) -> Evidence:
        """The evidence of one table, from what `split_labeled` gives."""
        n_unlabeled = reader.n_rows if weights is None else weights.sum()
        return cls.of(reader.layout, sampler(reader, weights), labeled, n_unlabeled)

    def check_has_rows(self) -> None:
        if not len(self.unlabeled) and not len(self.labeled):
            raise ValueError("L_train is empty: it needs a row with a weight above zero.")

    def __add__(self, later: Evidence) -> Evidence:
        return Evidence(
            self.layout,
            merge([self.unlabeled, later.unlabeled]),
            merge([self.labeled, later.labeled]),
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
        extra = sample_of(self.labeled.without_labels(), self.layout)
        return merge([self.unlabeled, extra])

    @cached_property
    def prior(self) -> Array:
        """The balance, else the labels' frequencies (a missing class counts half), else even."""
        if self.balance is not None:
            return self.balance
        counts = np.bincount(self.labeled.labels, self.labeled.weights, len(self.loose_labels))
        counts = np.maximum(counts + self.loose_labels, 0.5)
        return counts / counts.sum()


@dataclass(frozen=True, eq=False)
class FitData:
    """The data that one call to `fit` or `partial_fit` was given."""

    L_train: Any  # `Sources`, or a Dask collection.
    Y_train: Any
    picked_train: Any
    sample_weight: Any
    L_dev: Sources | None
    Y_dev: Any
    picked_dev: Any
    class_balance: Any

    @classmethod
    def of(
        cls,
        L_train: Any,
        Y_dev: Any = None,
        class_balance: Any = None,
        L_dev: Any = None,
        Y_train: Any = None,
        picked: Any = None,
        sample_weight: Any = None,
    ) -> FitData:
        if L_dev is not None and Y_dev is None:
            raise ValueError("L_dev is given without Y_dev. Pass the labels of its rows too.")
        train = L_train if is_dask(L_train) else as_sources(L_train, "L_train")
        dev = None if L_dev is None else as_sources(L_dev, "L_dev")
        of_train, of_dev = (None, None) if picked is None else split_picked(picked, Y_train, Y_dev)
        return cls(train, Y_train, of_train, sample_weight, dev, Y_dev, of_dev, class_balance)

    def layout(self, classes: Classes | None, scale: Scale, ordinal: bool) -> Layout:
        """The columns of the votes, with any classes that they or the labels name."""
        if is_dask(self.L_train):
            from .._dask.fitting import lazy_layout

            return lazy_layout(self, classes, scale, ordinal)
        labels = {"Y_train": self.Y_train, "Y_dev": self.Y_dev}
        classes = infer_classes(classes, self.L_train, labels, ordinal=ordinal)
        return self.with_new_workers(Layout.of(self.L_train, classes, scale))

    def with_new_workers(self, layout: Layout) -> Layout:
        """If the votes are a long table, the layout with the workers that it lacks."""
        if has_long_table(self.L_train):
            for table in filter(None, (self.L_train, self.L_dev)):
                layout = layout.with_voters(new_workers(table, layout))
        return layout

    def evidence(self, layout: Layout) -> Evidence:
        """Set the labeled rows apart, and count or sample the rest."""
        evidence = self.train_evidence(layout)
        evidence.check_has_rows()
        if self.Y_dev is not None:
            evidence += self.dev_evidence(layout)
        return self.with_balance(evidence)

    def train_evidence(self, layout: Layout, sampler: Sampler = sample_rows) -> Evidence:
        if is_dask(self.L_train):
            from .._dask.fitting import lazy_evidence

            evidence = lazy_evidence(self, layout)
        else:
            reader = Reader(self.L_train, layout, "L_train")
            split = split_labeled(reader, self.Y_train, self.picked_train, self.sample_weight)
            evidence = Evidence.sampled(reader, *split, sampler)
        weighted = self.sample_weight is not None and len(evidence.labeled) > 0
        return replace(evidence, weighted=weighted)

    def dev_evidence(self, layout: Layout) -> Evidence:
        """The labeled rows of `L_dev`. Without it, the labels only tell the classes' shares."""
        if self.L_dev is not None:
            reader = Reader(self.L_dev, layout, "L_dev")
            labeled, _ = split_labeled(reader, self.Y_dev, self.picked_dev, None, "Y_dev")
            return Evidence.of(layout, Rows.none(layout.n_columns), labeled, 0)
        labels = read_labels(self.Y_dev, layout.classes, "Y_dev")
        picked = read_picked(self.picked_dev, len(labels))[labels >= 0].max(initial=0)
        if picked > Picked.RANDOM:
            raise ValueError(
                f"Y_dev without L_dev only tells the class balance, which rows picked by "
                f"{WORDS[picked]!r} do not show. Pass their votes as L_dev, or leave them out."
            )
        counts = np.bincount(labels[labels >= 0], minlength=layout.classes.count)
        return replace(Evidence.none(layout), loose_labels=counts.astype(float))

    def with_balance(self, evidence: Evidence) -> Evidence:
        if self.class_balance is None:
            return evidence
        return replace(evidence, balance=read_balance(self.class_balance, evidence.layout.classes))


def gather_evidence(
    classes: Classes | None,
    L_train: Any,
    *,
    scale: Scale = Scale.LINEAR,
    ordinal: bool = False,
    **arguments: Any,
) -> Evidence:
    """Read the `arguments` of a `fit`, as `FitData.of` names them."""
    data = FitData.of(L_train, **arguments)
    return data.evidence(data.layout(classes, scale, ordinal))


def split_labeled(
    reader: Reader, Y: Any, picked: Any, sample_weight: Any, argument: str = "Y_train"
) -> tuple[Rows, Array | None]:
    """The labeled rows, and all the rows' weights with those of the labeled set to 0."""
    if not reader.sources.parts:
        raise ValueError(
            f"{reader.argument} has features but no votes, so a fit would take its sources for "
            "silent. Pass Sources(votes=..., features=...)."
        )
    weights = None if sample_weight is None else read_weights(sample_weight, reader)
    if Y is None:
        return Rows.none(reader.layout.n_columns), weights
    labels = read_labels(Y, reader.classes, argument, reader)
    return set_apart(reader, labels, picked_on(reader, picked, Y), weights)


def picked_on(reader: Reader, picked: Any, Y: Any) -> Array:
    """Each row's `Picked` code."""
    return read_picked(picked, reader.n_rows, reader.index, Y=Y, lines=lines_of(reader.sources))


def set_apart(
    reader: Reader, labels: Array, picked: Array, weights: Array | None
) -> tuple[Rows, Array]:
    """`split_labeled` for arrays that are already read."""
    known = np.flatnonzero(labels >= 0)
    own_weights = None if weights is None else weights[known]
    rows = distinct_rows(reader, known, own_weights, labels[known], picked=picked[known])
    return rows, (labels < 0) * (1.0 if weights is None else weights)
