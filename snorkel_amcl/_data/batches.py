"""The rows of a fit, in a form to which `partial_fit` can add, in bounded memory.

Most rows are counted at once. A long table's are kept by item instead, because a later batch may
bring more of an item's votes, or its label.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._inputs.container import Sources
from .._inputs.frames import index_of
from .._inputs.labels import read_labels, read_weights
from .._inputs.long import join_long
from .._inputs.tables import as_column, by_item
from .._inputs.values import listed
from .._inputs.votes import is_long
from .._tasks.features.reader import Features
from .._tasks.features.weights import stack_features
from .._utils.arrays import Array
from .distinct import Rows, merge
from .labeled import set_apart, split_labeled
from .layout import Layout
from .reader import Reader
from .sampling import absorb, bounded, sample_rows, sample_size

_SAMPLES_OF_ITEMS = 40  # Items are kept up to this many times the size of a fit's sample.


@dataclass(frozen=True, eq=False)
class Counted:
    unlabeled: Rows  # A sample of them, or after `partial_fit` more than that.
    labeled: Rows
    n_unlabeled: float  # A sample only estimates this.

    @classmethod
    def of(cls, reader: Reader, labeled: Rows, weights: Array | None, how: str) -> Counted:
        """`how` is what to keep of the unlabeled rows: "none", a "sample", or "many"."""
        if how == "none":
            return cls(Rows.none(reader.layout.n_columns), labeled, 0.0)
        rows = sample_rows(reader, weights) if how == "sample" else absorb(None, reader, weights)
        return cls(rows, labeled, reader.n_rows if weights is None else weights.sum())

    def __add__(self, other: Counted | None) -> Counted:
        if other is None:
            return self
        unlabeled = bounded(_merged(self.unlabeled, other.unlabeled))
        labeled = _merged(self.labeled, other.labeled)
        return Counted(unlabeled, labeled, self.n_unlabeled + other.n_unlabeled)

    def widened(self, n_columns: int) -> Counted:
        unlabeled, labeled = self.unlabeled.widened(n_columns), self.labeled.widened(n_columns)
        return Counted(unlabeled, labeled, self.n_unlabeled)


@dataclass(frozen=True, eq=False)
class Items:
    """A long table's items with all their votes so far."""

    sources: Sources
    labels: Any  # A Series of class positions by item. Some items' votes may be yet to come.
    weights: Any  # A Series by item, or None.
    rate: float = 1.0  # The share of the unlabeled items that are kept, chosen by a hash.

    @classmethod
    def of(cls, reader: Reader, Y: Any, sample_weight: Any, argument: str, seen: Any) -> Items:
        """If `Y` names any of the items `seen` so far, it may name others that this batch lacks."""
        import pandas as pd

        classes, items = reader.layout.classes, reader.index
        labels, weights = pd.Series([], items[:0], np.int64), read_weights(sample_weight, reader)
        Y = by_item(Y, items)
        index = None if seen is None else _items_of(Y, reader)
        if index is not None and index.isin(seen).any():
            Y, here = pd.Series(Y) if index_of(Y) is None else Y, index.isin(items)
            others = pd.Series(read_labels(Y[~here], classes, argument), index[~here])
            labels, Y = others[others >= 0], Y[here]
        if Y is not None:
            own = pd.Series(read_labels(Y, classes, argument, reader), items)
            labels = _updated(labels, own[own >= 0])
        [part], features = reader.sources.parts, reader.sources.features
        forget: dict[str, Any] = {"lines": None}  # The user's table, with all its other columns.
        sources = Sources.of_parts([replace(part, **forget)], features)
        return cls(sources, labels, None if weights is None else pd.Series(weights, items))

    def joined(self, later: Items, layout: Layout) -> Items:
        part, features = join_long(self.sources.parts[0], later.sources.parts[0]), None
        if layout.features:
            both = [items.sources.features for items in (self, later)]
            table: Any = stack_features([f.matched(layout.features).read() for f in both if f])
            first = ~self.sources.index.append(later.sources.index).duplicated()
            features = Features(table[first], layout.features, part.index)
        labels, weights = _updated(self.labels, later.labels), _updated(self.weights, later.weights)
        return Items(Sources.of_parts([part], features), labels, weights, self.rate)

    def thinned(self, most: int) -> Items:
        """An item's hash decides, so one that is kept has been kept through every batch."""
        import pandas as pd

        items = self.sources.index
        if len(items) <= most and self.rate == 1:
            return self
        coins = pd.util.hash_pandas_object(items).to_numpy() / 2.0**64
        coins[items.isin(self.labels.index)] = 0
        surplus = np.count_nonzero(coins) - most
        rate = min(np.partition(coins, -surplus)[-surplus], self.rate) if surplus > 0 else self.rate
        sources = self.sources[coins < rate]
        weights = None if self.weights is None else self.weights.reindex(sources.index).dropna()
        return Items(sources, self.labels, weights, rate)

    def counted(self, layout: Layout, argument: str, how: str) -> Counted:
        reader, items = Reader(self.sources, layout, argument), self.sources.index
        labels = self.labels.reindex(items, fill_value=-1).to_numpy() if len(self.labels) else None
        weights = None if self.weights is None else self.weights.reindex(items, fill_value=1.0)
        labeled, weights = set_apart(
            reader, labels, None if weights is None else weights.to_numpy()
        )
        if self.rate < 1:
            weights = (np.ones(len(items)) if weights is None else weights) / self.rate
        return Counted.of(reader, labeled, weights, how)


@dataclass(frozen=True, eq=False)
class Batches:
    layout: Layout
    closed: Counted | None = None  # The rows to which nothing can be added.
    items: tuple[Items | None, Items | None] = None, None  # Of `L_train`, and of `L_dev`.
    recent: Any = None  # The latest items that are in `closed`, as they came with other sources.

    def widened(self, layout: Layout) -> Batches:
        """The same in a layout to which sources were added."""
        if layout is self.layout:
            return self
        return replace(
            self, layout=layout, closed=self.closed and self.closed.widened(layout.n_columns)
        )

    def with_counted(self, counted: Counted) -> Batches:
        return replace(self, closed=counted + self.closed)

    def with_rows(
        self, L: Sources, Y: Any, sample_weight: Any, dev: bool, streaming: bool
    ) -> Batches:
        reader = Reader(L, self.layout, "L_dev" if dev else "L_train")
        argument, most = "Y_dev" if dev else "Y_train", _SAMPLES_OF_ITEMS * sample_size(reader)
        if len(L.parts) == 1 and is_long(L.parts[0]):
            earlier = self.items[dev]
            seen = L.index.append(earlier.sources.index) if earlier else L.index
            items = Items.of(reader, Y, sample_weight, argument, seen if streaming else None)
            if earlier:
                items = earlier.joined(items, self.layout)
            items = items.thinned(most) if streaming else items
            return replace(self, items=(self.items[0], items) if dev else (items, self.items[1]))
        how = "none" if dev else "many" if streaming else "sample"
        counted = Counted.of(reader, *split_labeled(reader, Y, sample_weight, argument), how)
        if dev or not any(map(is_long, L.parts)):
            return self.with_counted(counted)
        if self.recent is not None and len(again := L.index.intersection(self.recent)):
            raise ValueError(
                f"The items {listed(again[:3])} came in an earlier batch too. partial_fit joins an "
                "item's votes only if the long table is the sole source, so batch by item."
            )
        recent = L.index if self.recent is None else self.recent.append(L.index)
        return replace(self.with_counted(counted), recent=recent[-most:])

    def counted(self) -> Counted:
        total: Any = self.closed
        for items, argument, how in zip(
            self.items, ("L_train", "L_dev"), ("sample", "none"), strict=True
        ):
            total = items.counted(self.layout, argument, how) + total if items else total
        return total


def _items_of(Y: Any, reader: Reader) -> Any:
    """The items that labels name. None if they go by position, or by the long table's lines."""
    if Y is None or (index := as_column(Y, "The labels")[1]) is None:
        return None
    lines = None if index_of(Y) is None else getattr(reader.sources.parts[0], "lines", None)
    return None if lines and lines.rows_of(Y, len(index), index) is not None else index


def _merged(first: Rows, second: Rows) -> Rows:
    return merge([first, second]) if len(first) and len(second) else max(first, second, key=len)


def _updated(earlier: Any, later: Any) -> Any:
    """Two Series by item as one, in which the later value stands."""
    import pandas as pd

    if earlier is None or later is None or not len(earlier):
        return earlier if later is None else later
    both = pd.concat([earlier, later])
    return both[~both.index.duplicated(keep="last")]
